"""Logs in each format, as they really come."""

import gzip
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tempo
from tempo.learning.options import Reading
from tempo.learning.reading import read_log
from tempo.tables import read_table

RECEIPT = Path(__file__).parents[3] / "shared" / "corpus" / "logs" / "receipt.csv"
XES = """<?xml version="1.0" encoding="UTF-8"?>
<log xmlns="http://www.xes-standard.org/">
  <global scope="event"><string key="concept:name" value="__INVALID__"/></global>
  <trace>
    <event>
      <string key="concept:name" value="a &amp; b"><string key="concept:name" value="nested"/></string>
      <date key="time:timestamp" value="2024-03-31T01:30:00.000+01:00"/>
      <string key="lifecycle:transition" value="start"/>
    </event>
    <event>
      <date key="time:timestamp" value="2024-03-31T03:30:00.000+02:00"/>
      <string key="concept:name" value="a &amp; b"/><string key="lifecycle:transition" value="COMPLETE"/>
    </event>
    <string key="concept:name" value="NA"/>
  </trace>
  <trace/>
</log>"""


@pytest.fixture
def read(tmp_path):
    """The events of each case."""

    def read(content, name="log.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        log = read_log(tmp_path / name, Reading(**options))
        symbols = [log.symbols[code] for code in log.codes]
        events = iter(symbols if log.delays is None else zip(symbols, log.delays.round(9).tolist(), strict=True))
        return {case: [next(events) for _ in range(size)] for case, size in zip(log.cases, log.lengths, strict=True)}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "case,activity,delay\nNA,b,\nx,b,0\nNA,a,0\nNA,null,1.5\n",
        "\ufeffExport of 2024\r\n\r\nCase ID;Activity;Delay (h)\r\nNA;b;0\r\n;;\r\nNA;a;0\r\nNA;null;1,5\r\nx;b;0\r\n",
        "trace\tevent\ttime\nNA\tb\t0.1\nNA\ta\t0.1\nNA\tnull\t1.6\nx\tb\t7\n",
        "case:concept:name,case:deadline,concept:name,time:timestamp\nNA,2030-01-01,null,2024-10-27 02:30:00+01:00\n"
        "NA,2030-01-01,b,2024-10-27 02:00:00+02:00\nx,2030-01-02,b,2024-01-01 00:00Z\n"
        "NA,2030-01-01,a,2024-10-27 00:00:00Z\n",
        "ticket,date,status,due,start time\nNA,2024-01-01,b,2024-02-01,2024-01-13 10:00\n"
        "NA,2024-01-01,a,2024-02-03,2024-01-13 10:00\nNA,2024-01-01,null,2024-02-01,2024-01-13 11:30\n"
        "x,2024-01-02,b,2024-02-01,2024-01-13 10:00\n",
        "case,activity,date,time\nNA,b,13/01/2024,23:00\nNA,a,13/01/2024,23:00\nNA,null,14/01/2024,0:30\n"
        "x,b,14/01/2024,0:30\n",
    ],
)
def test_one_log_in_many_spellings(read, text):
    assert read(text) == {"NA": [("b", 0), ("a", 0), ("null", 1.5)], "x": [("b", 0)]}


@pytest.mark.parametrize("dates", ["2024-02-28 2024-03-01", "20240228 20240301", "28.02.2024 01.03.2024"])
def test_dates_with_no_time_keep_their_order(read, dates):
    early, late = dates.split()
    text = f"case,activity,date\n1,z,{late}\n1,y,{late}\n1,b,{early}\n1,a,{early}\n"
    assert read(text, time_unit="day") == {"1": [("b", 0), ("a", 0), ("z", 2), ("y", 0)]}


def test_a_time_zone_brings_daylight_saving(read):
    text = "case,activity,timestamp\n1,a,2024-03-31 01:30\n1,b,2024-03-31 03:30\n"
    assert read(text)["1"][1] == ("b", 2)
    assert read(text, time_zone="Europe/Amsterdam")["1"][1] == ("b", 1)
    with pytest.raises(tempo.InputError, match="clocks skip"):
        read(text.replace("03:30", "02:30"), time_zone="Europe/Amsterdam")


def test_units_are_converted(read):
    assert read("case,activity,delay_ms\n1,a,1500\n", time_unit="s") == {"1": [("a", 1.5)]}
    assert read("case,activity,ts\n1,a,1700000000\n1,b,1700000090\n", data_unit="s", time_unit="min")["1"][1][1] == 1.5


def test_dates_as_numbers_need_their_unit(read):
    with pytest.raises(tempo.InputError, match="--data-unit"):
        read("case,activity,timestamp\n1,a,45000.5\n1,b,45001\n", time_unit="hour")


def test_a_semicolon_in_one_label_is_no_separator(read):
    assert read("case,activity,delay\n1,a&nbsp;,0\n1,b,2\n") == {"1": [("a&nbsp;", 0), ("b", 2)]}


def test_spellings_of_one_activity_get_a_note():
    log = read_log(pd.DataFrame({"case": 1, "activity": ["Fix", "fix", "a", "A"]}), Reading())
    assert log.notes == ("'Fix' and 'fix' count as different activities.",)


def test_times_are_not_left_out_in_silence():
    [note] = read_log(pd.DataFrame({"case": 1, "activity": ["a", "b"], "dauer": [1, 2]}), Reading()).notes
    assert "--delay-column" in note


def test_equal_gaps_stay_equal():
    log = pd.DataFrame({"case": 1, "activity": "a", "time": 1000 + np.arange(50) / 10})
    assert len(set(read_log(log, Reading()).delays[1:])) == 1


def test_a_frame_with_typed_columns():
    times = pd.to_datetime(["2024-01-01 10:00", "2024-01-01 12:00"]).tz_localize("Asia/Tokyo")
    log = read_log(pd.DataFrame({"case": [7, 7], "activity": pd.Categorical(["a", "b"]), "time": times}), Reading())
    assert (log.cases, log.delays.tolist()) == (["7"], [0, 2])
    log = read_log(pd.DataFrame({"case": 7, "activity": "a", "delay": pd.to_timedelta([None, "90min"])}), Reading())
    assert (log.time_unit, log.delays.tolist()) == ("hour", [0, 1.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,activity\nx,a\n", "--case-column"),
        ("case,activity\nx,a\n,b\n", r"log.csv:3: .* names no case"),
        ("case,activity,delay\nx,a,1\nx,b,-1\n", r":3: .* negative"),
        ("case,activity,delay\nx,a,1\nx,b,\n", r":3: .* gives no time"),
        ("case,activity,timestamp\nx,a,2024-01-01\nx,b,\n", r":3: .* gives no time"),
        ("case,activity,timestamp\nx,a,01/02/2024\nx,b,01/03/2024\n", "--dates"),
        ("case,activity,due,changed\nx,a,2024-01-01,2024-01-01\nx,b,2024-01-02,2024-01-02\n", "'due' and 'changed'"),
        ("case,activity,time\nx,a,5\nx,b,1\nx,a,7\nx,b,2\n", "times or delays"),
        ("case,activity,time\nx,a,10:00\nx,b,11:00\n", "no dates"),
    ],
)
def test_doubts_are_named(read, text, message):
    with pytest.raises(tempo.InputError, match=message):
        read(text)


def test_a_long_table_is_split_like_a_short_one(tmp_path):
    """A quote makes the csv module split all lines."""
    rng = random.Random(0)
    odd = ["", " ", ",,", "x", "x, NA ,", ",y", "1,2,3,", "#,é,\t"]
    lines = [rng.choice(odd) if rng.random() < 0.1 and k > 900 else f"{k},a b,{k / 7}" for k in range(2500)]
    for name, header in ("plain.csv", "case,activity,delay"), ("quoted.csv", '"case",activity,delay'):
        (tmp_path / name).write_text("\n".join([header, *lines, ""]), encoding="utf-8")
    pd.testing.assert_frame_equal(*(read_table(tmp_path / name).cells for name in ("plain.csv", "quoted.csv")))


def test_xes(read):
    expected = {"NA": [("a & b (start)", 0), ("a & b", 1)], "2": []}
    assert read(XES, "log.xes") == read(gzip.compress(XES.encode()), "log.xes.gz") == expected
    assert read(XES.replace("time:timestamp", "other"), "log.xes")["NA"] == ["a & b (start)", "a & b"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (XES.replace("<log", '<!DOCTYPE log [<!ENTITY a "b">]><log'), "log.xes", "no entities"),
        (XES[:-20], "log.xes", "not XML"),
        (XES.replace("UTF-8", "klingon"), "log.xes", "encoding"),
        ("<html/>", "log.xes", "<log>"),
        ("<log>" + "<a>" * 200, "log.xes", "nested"),
        (XES.replace("2024-03-31T03", "soon"), "log.xes", "log.xes:10"),
        (gzip.compress(XES.encode())[:-30], "log.xes.gz", "gzip"),
    ],
    ids=range(7),
)
def test_bad_xes(read, content, name, message):
    with pytest.raises(tempo.InputError, match=message):
        read(content, name)


def test_the_formats_of_strings(read):
    assert list(read("3 2\n2 0 1\n0\n1 1\n", "1.pautomac.train").values()) == [["0", "1"], [], ["1"]]
    assert read("3 2\r\n1 2 a b\r\n0 1 a\r\n\r\n1 1 b\r\n", "train.a") == {"line 2": ["a", "b"], "line 5": ["b"]}
    assert read("1 2\n2 a 5 b 0.5\n", "data") == read("1 2\n1 2 a 5 b 0.5\n", "data", format="rti")
    assert read("1 2\n2 a 5 b 0.5\n", "data") == {"line 2": [("a", 5), ("b", 0.5)]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2\n1 a\n", "announces 3"),
        ("3 2\n1 a\n2 a b\n4 a\n", "data:4"),
        ("1 2\n2 1 0\n", "pautomac and abbadingo"),
        ("1 2\n2 a 5 b -1\n", "not a delay"),
        ("0 2\n", "no strings"),
    ],
)
def test_bad_strings(read, text, message):
    with pytest.raises(tempo.InputError, match=message):
        read(text, "data")


@pytest.mark.skipif(not RECEIPT.is_file(), reason="the public receipt log is not here")
def test_the_receipt_log():
    log = read_log(RECEIPT, Reading())
    assert (len(log.cases), len(log.codes), log.columns["time"]) == (1434, 8577, "time:timestamp")


@pytest.mark.parametrize(
    "times",
    [
        ("Sun Oct 29 2023 01:50:00 GMT+0200 (Summer Time)", "Sun Oct 29 2023 02:50:00 GMT+0100 (Standard Time)"),
        ("2023-10-29 01:50:00 UTC+02:00", "2023-10-29 02:50:00 UTC+01:00"),
        ("2023-11-05 00:50 GMT-4", "2023-11-05 01:50 GMT-5"),
        ("29/Oct/2023:01:50:00 +0200", "29/Oct/2023:02:50:00 +0100"),
        ("20231029015000", "20231029035000"),
    ],
)
def test_two_hours_in_the_spellings_of_servers(read, times):
    assert read("case,activity,time\n1,a,{}\n1,b,{}\n".format(*times)) == {"1": [("a", 0), ("b", 2)]}


def test_the_order_of_rows_settles_the_hour_that_comes_twice(read, tmp_path):
    times = pd.date_range("2023-10-28 23:50", periods=8, freq="20min", tz="UTC").tz_convert("Europe/Berlin")
    rows = [f"x;e{k};{time:%d.%m.%Y %H:%M}\n" for k, time in enumerate(times)]
    text = "".join(["case;activity;time\n", *rows, "y;a;29.10.2023 01:30\ny;b;29.10.2023 02:30\n"])
    assert read(text, time_zone="Europe/Berlin", time_unit="min") == {
        "x": [(f"e{k}", 20 * (k > 0)) for k in range(8)],
        "y": [("a", 0), ("b", 60)],
    }
    assert "--time-zone" in read_log(tmp_path / "log.csv", Reading()).notes[0]
    with pytest.raises(tempo.InputError, match="gives no time"):
        read(text + "y;c;\n", time_zone="Europe/Berlin")


def test_ties_in_a_log_with_the_newest_first_get_a_note():
    [note] = read_log(pd.DataFrame({"case": 1, "activity": list("cba"), "timestamp": [5, 5, 1]}), Reading()).notes
    assert "reverse its rows" in note


def test_a_machine_is_the_case_only_where_nothing_else_could_be(read):
    rows = ["1,{},s1,come,1", "2,{},s1,go,2", "3,{},s1,come,4", "4,{},s1,go,7"]
    text = "\n".join(["row,{},server,event,time", *rows])
    assert list(read(text.format("site", *"aaaa"))) == ["s1"]
    with pytest.raises(tempo.InputError, match="which column holds the case"):
        read(text.format("customer", *"aabb"))


def test_a_log_with_no_cases_is_one_case(read):
    text = "time,event\n1,up\n9,down\n"
    assert read(text, case_column="none") == {"all": [("up", 0), ("down", 8)]}
    with pytest.raises(tempo.InputError, match="--case-column none"):
        read(text)


def test_durations_of_states_get_a_note():
    [note] = read_log(pd.DataFrame({"case": 1, "state": ["up", "down"], "duration": [99, 1]}), Reading()).notes
    assert "the end of its row's 'state'" in note


def test_a_lifecycle_is_known_by_what_it_holds(read):
    assert read("case,activity,kind,time\n1,a,START,1\n1,a,Complete,3\n") == {"1": [("a (start)", 0), ("a", 2)]}


def test_times_of_day_go_with_their_own_dates(tmp_path):
    days = {"Date": "2024-01-01", "End date": pd.to_datetime(["2024-01-02", "2024-01-03"])}
    table = pd.DataFrame({"case": 1, "activity": ["a", "b"], **days, "End time": ["23:00", "01:30"]})
    table.to_excel(tmp_path / "log.xlsx", index=False)
    assert read_log(tmp_path / "log.xlsx", Reading()).delays.tolist() == [0, 2.5]


def test_negative_strings_are_left_out_beside_unlabelled_ones(read):
    assert read("3 2\n1 1 a\n0 1 b\n-1 2 a a\n", "data") == {"line 2": ["a"], "line 4": ["a", "a"]}


def test_labels_that_look_the_same_are_the_same(read):
    assert read("case,activity,delay\n\xe9,f\xfcr a,1\ne\u0301,fu\u0308r\xa0a,2\n") == {
        "é": [("für a", 1), ("für a", 2)]
    }
