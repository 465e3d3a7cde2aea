"""Files as people save them. With one phase, the mean is the exposure over the failures."""

import json
import os
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tempo
from tempo.fitting import fit_file, read_fit
from tests.fuzzing import fuzz


@pytest.fixture
def fit(tmp_path):
    def fit_text(text, **options):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return tempo.fit(tmp_path / "data.csv", phases=1, **options)

    return fit_text


# 1200.5 and 36 hours ended, and 12 hours are still running.
SPELLINGS = [
    "time,event\n1200.5,1\n36,1\n12,0\n",
    "\ufeffDuration\tObserved\r\n1200.5\tTRUE\r\n\r\n36\tTRUE\r\n12\tFALSE",
    "Pump log, north site\n\nid;Lifetime (h);Censored\n1;1.200,5;no\n;;\n2;36;no\n3;12;yes\n",
    'Export,,\nname,hours,status\n"a, b","1,200.5",Failed\nc,36,failed\nd,12,still running\n',
    "time  is_censored\n1200.5  0\n36  0\n12  1\n",
    ",x,died\n0,1.2005e3,1\n1,36,1\n2,12,0\n",
    "time,event,censored,count\n1200.5,1,0,2\n36,1,0,2\n12,0,1,2\n",
    "entry,exit,event\n0,1200.5,1\n4,40,1\n100,112,0\n",
    "Operating hours,Suspended (Y/N)\n1200.5,N\n36,N\n12,Y\n",
    "n,Failure time,Failed (1 = yes)\n1,1200.5,1\n2,36,1\n3,12,0\n",
    "pump,Flow (m3/h),RUNHOURS,crashed\na,7,1200.5,ja\nb,8,36,ja\nc,9,12,nein\n",
    "job,Time to second failure,exit,failed\na,1200.5,137,1\nb,36,1,1\nc,12,0,0\n",
    "host,uptime,failed\na,50 days 00:30:00,1\nb,1d 11h 60m,1\nc,12:00:00,0\n",
    'Startup,Uptime,End\n2024-01-01,"50 days, 00:30:00",failed\n2024-03-01,36:00:00,failed\n2024-04-01,12 h,running\n',
    "name,Hours to date,Serviced,failed\nSeparator 1,1200.5,2024-01-01,1\nDecanter 2,36,,1\nMarine 3,12,,0\n",
    "start,end,days,event\n2024-01-01,2024-02-20T00:30,50,1\n2024-03-01,2024-03-02 12:00,1.5,1\n"
    "2024-03-01,2024-03-01 12:00,0.5,0\n",
    "Start date,Start time,End date,End time,failed\n2024-01-01,0:00,2024-02-20,0:30,1\n"
    "2024-03-01,1:00 PM,2024-03-03,1:00 AM,1\n2024-03-01,06:15,2024-03-01,18:15,0\n",
    "operation,service,event,duration,observed\nread,api,login,1200.5,1\nwrite,db,logout,36,1\nread,db,login,12,0\n",
    "life,unit,failed\n1200.5,hours,1\n1.5,days,1\n720,min,0\n",
    "Commissioned,Failure date,Removed,Repair duration\n2024-01-01,2024-02-20 00:30,2024-02-23,3\n"
    "2024-03-01,2024-03-02 12:00,,4\n2024-03-01,,2024-03-01 12:00,0\n",
    "boot,crash,pid\n2024-01-01,2024-02-20 00:30,7\n2024-03-01,,9\n2024-03-01 12:00,2024-03-03,4\n",
    "host,Booted at,Crashed at\nb,2024-01-01,2024-02-20 00:30\na,2024-02-01 12:00,2024-02-03\na,2024-02-01,\n",
    "lower,upper\n1200.5,1200.5\n36,36\n12,\n",
    "start,end,failed\n2024-01-01,2024-02-20T00:30,1\n2024-03-01,2024-03-02 12:00,1\n2024-03-01,2024-03-01 12:00,0\n",
    "Installed;Removed;Running\n1.1.24;20.2.24 00:30;0\n1.3.24;2.3.24 12:00;0\n1.3.24;1.3.24 12:00;1\n",
    "start,end,event\n1/1/2024,2/20/2024 12:30 AM,1\n3/1/2024,3/2/2024 12:00 PM,1\n1 Mar 2024,1 Mar 2024 12:00,0\n",
    "start,end,event\n2024-01-01T00:00Z,2024-02-20T01:30+01:00,1\n2024-03-30T12:00+01:00,2024-04-01T01:00+02:00,1\n"
    "2024-03-01T00:00Z,2024-03-01T12:00Z,0\n",
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_every_spelling_gives_the_same_fit(fit, text):
    result = fit(text)
    assert (result.sample.rows, result.sample.censored) == (3, 1)
    assert result.law.mean == pytest.approx(1248.5 / 2)


@pytest.mark.parametrize(
    "text", ["1.25\n2.5\n6\n", "1,25\n2,5\n6\n", "1.25, 2.5, 6", "1.25 2.5 6", "My list\nwait\n1,25\n2,50\n6,00\n"]
)
def test_a_bare_list(fit, text):
    assert fit(text).law.mean == pytest.approx(3.25)


@pytest.mark.parametrize(
    "text, message",
    [
        ("time\n1\n\n-2\n", r"csv:4: In row 4, '-2' in column 'time' is negative"),
        ("time\nabc\n1\n2\n", "row 2, 'abc' .* is not a number"),
        ("1.2x\n1\n2\n", "row 1, '1.2x' .* is not a number"),
        ("time,event\n1,1\n,1\n", "row 3, the empty cell"),
        ("time,event\n1,1\n2,2\n", "row 3, '2' .* whether the duration ended"),
        ("time\n1\n2+\n", "row 3, .* lower bound.*'censored'"),
        ("Life (1000 h)\n1\n2\n", "multiple of a unit"),
        ("time\n1\ninf\n", "row 3, 'inf' .* outside the range"),
        ("time,event\n1,1\n2,1\n2,5,1\n", "Row 4 has more cells"),
        ("pump,time\na,1\nb,2\nTotal,3\n", "row 4, 'Total' .* summary"),
        ("pump,time\n1,1\n2,2\nMTBF,1.5\n", "row 4, 'MTBF' .* summary"),
        ("site,time\nN,1\nN,2\nN Total,3\nS,7\n", "row 4, 'N Total' .* summary"),
        ("pump,time\na,1\nb,2\n,3\n", "row 4, '3' .* a total"),
        ("time\n1.5\n2\n3\n4\n5\n15.5\n3.1\n", "row 7, '15.5' .* a total"),
        ("time\n1704067200\n1704240000\n", "may be a Unix time"),
        ("Failure date\n45000\n45030\n", "No durations"),
        ("pump,Year installed,failed\na,2001,1\nb,2011,0\n", "No durations"),
        ("pump,failed\n101,1\n102,1\n103,0\n", "No durations"),
        ("Bought,Sold,Downtime (h)\n2024-01-01,2024-01-03,3\n", "No durations"),
        ("run,when\n1,2024-01-01\n1,2024-01-02\n2,2024-01-02\n3,2024-01-03\n", "tempo learn"),
        ("start,end,crashed\n2024-01-01,2024-01-02,1\n2024-01-01,2024-01-03,2\n", "'2' .* whether the duration ended"),
        ("when,event\n2024-01-01,boot\n2024-01-03,crash\n", "tempo learn"),
        ("start,end\n2024-01-01,2024-01-03\n2024-01-01,9999-12-31\n", "row 3, .* stand-in for no date"),
        ("boot,shutdown\n2024-01-01,\n2024-01-05,2024-01-06\n", "row 2, .* a later one began"),
        ("start,end\n0,\n" + "".join(f"{k},{k}.5\n" for k in range(1, 8)), "row 2, .* a later one began"),
        ("time,failed,left censored\n2,1,0\n3,1,1\n", "unknown age"),
        ("host,life\na,3 h\nb,4 h\nc,5 m\n", "row 4, '5 m' .* not a length of time"),
        ("time,event,censored\n1,1,1\n", "contradicts"),
        ("entry,time\n5,3\n", "not before"),
        ("lower,upper\n5,3\n", "below the lower end"),
        ("start,end\n2024-02-01,2024-01-01\n", "before its start"),
        ("start,end\n2024-01-01,2024-02-30\n", "is not a date"),
        ("start,end\n13/01/2024,02/14/2024\n", "is not a date"),
        ("start,end\n2024-01-01 10:00Z,2024-01-02 10:00\n", "no time zone"),
        ("time,event\n1,0\n2,0\n", "All 2 durations are censored"),
        ("0\n0\n", "No duration is known to be above 0"),
        ("time,weight\n1,0\n", "No row has a weight"),
        ("name,colour\na,b\n", "No durations were found"),
        ("time\n", "no rows of data"),
        ("", "empty"),
    ],
)
def test_bad_input_is_refused_with_its_row(fit, text, message):
    with pytest.raises(tempo.InputError, match=message):
        fit(text)


@pytest.mark.parametrize(
    "text, flag, answer, mean",
    [
        ("time,status\n2,1\n3,1\n4,0\n", "--observed-column", {"observed_column": "Status"}, 4.5),
        ("time,cens\n2,1\n3,1\n4,0\n", "--censored-column", {"censored_column": "cens"}, 9),
        ("time,night\n2,1\n3,1\n4,0\n", "--all-observed", {"all_observed": True}, 3),
        ("time,type\n2,F\n3,F\n4,S\n", "only F", {"observed_column": "type"}, 4.5),
        ("time,no failure\n2,0\n3,0\n4,1\n", "--censored-column", {"censored_column": "no failure"}, 4.5),
        ("time,censored (0=yes)\n2,1\n4,0\n", "--observed-column", {"observed_column": "censored (0=yes)"}, 6),
        ("time,work\n2,leak\n4,preventive swap\n", "--all-observed", {"all_observed": True}, 3),
        ("time,test\n2,failed\n4,completed\n", "--all-observed", {"all_observed": True}, 3),
        ("time,failed,No. of units\n2,1,2\n4,0,3\n", "--weight-column", {"weight_column": "No. of units"}, 8),
        ("from,to,count\n0,2,3\n2,,3\n", "--upper-column", {"column": "from", "upper_column": "to"}, 2 / np.log(2)),
        ("time,type\n2,crash\n3,panic\n4,reboot\n", "type=crash,panic", {"observed_column": "type=Crash, panic"}, 4.5),
        ("time,mode\n2,seal\n3,shaft\n4,\n", "'mode='", {"censored_column": "mode="}, 4.5),
        ("time,status\n2,2\n3,2\n4,1\n", "'1' and '2'", {"observed_column": "status=2"}, 4.5),
        ("time,\n2,\n3,\n4,+\n", "'2='", {"censored_column": "2=+"}, 4.5),
        ("time,note\n2,leak\n4,running fine\n", "note=a,b", {"observed_column": "note=leak"}, 6),
        ("time,Removed\n2,2024-01-01\n4,\n", "'Removed='", {"censored_column": "Removed="}, 6),
        ("Failure time\n08:30:00\n09:30:00\n", "times of day", {"column": "Failure time"}, 9),
        ("time\n1.5\n1.5\n3\n4\n5\n15\n", "a total", {"column": "time"}, 5),
        ("km,Repair time\n200,1\n400,3\n", "--column", {"column": "km"}, 300),
        ("hours,Hours left\n2,7\n4,5\n", "--column", {"column": "hours"}, 3),
        ("hours,High\n2,50\n4,60\n", "--upper-column", {"upper_column": "none"}, 3),
        ("Entry,hours\n1,10\n2,20\n3,60\n", "--entry-column", {"entry_column": "none"}, 30),
        ("pump,Hour meter\na,2\nb,4\n", "--column", {"column": "Hour meter"}, 3),
        ("Fitted,Replaced,Hours\n2024-01-01,2024-01-02,5\n", "--start-column", {"column": "Hours"}, 5),
        ("host,boot,crash\na,2024-01-01,\nb,2024-01-02,2024-01-03\n", "--as-of", {"as_of": "2024-01-04"}, 96),
        ("start,end\n2024-01-01,2024-01-02\n2024-01-01,running\n", "--as-of", {"as_of": "2024-01-03"}, 72),
        ("time,age\n2,50\n4,60\n", "--column", {"column": "time"}, 3),
        ("day,wait\n1,2\n2,4\n", "--column", {"column": "wait"}, 3),
        ("id;time\n1;1.200\n2;800\n", "--decimal", {"decimal": ","}, 1000),
        ("2,5\n3,5\n", "--decimal", {"decimal": ","}, 3),
        ("start,end\n01/02/2024,01/03/2024\n", "--dates", {"dates": "dmy", "time_unit": "days"}, 29),
        ("start,end\n2024-01-01,2024-01-02\n2024-01-01,\n", "--as-of", {"as_of": "2024-01-03"}, 72),
        ("start,end\n45000,45002\n", "--data-unit", {"data_unit": "day", "time_unit": "hour"}, 48),
    ],
)
def test_a_doubt_is_a_question_with_an_answer(fit, text, flag, answer, mean):
    with pytest.raises(tempo.InputError, match=flag):
        fit(text)
    assert fit(text, **answer).law.mean == pytest.approx(mean)


@pytest.mark.parametrize(
    "name, hours", [("hrs to failure", 2), ("Hours this year", 2), ("Days to second failure", 48), ("Life (h) min", 2)]
)
def test_the_unit_in_a_name(fit, name, hours):
    assert fit(f"id,{name}\na,2\n", time_unit="minute").law.mean == pytest.approx(60 * hours)


@pytest.mark.parametrize("name, unit", [("life (km)", "h"), ("Dauer (Tage)", "h"), ("cycles", "h"), ("hours", "shift")])
def test_a_unit_that_cannot_be_converted_is_not_ignored(fit, name, unit):
    with pytest.raises(tempo.InputError, match="cannot be converted"):
        fit(f"id,{name}\na,2\n", time_unit=unit)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEMPO_MUTANTS", 15))))
def test_a_random_sheet_is_read_as_it_was_written(fit, seed):
    """Synthetic runs, under any of the usual names, with other columns beside them and in any order."""
    random = np.random.default_rng(seed)
    pick, rows = lambda *options: options[random.integers(len(options))], int(random.integers(12, 60))
    hours, failed = random.integers(1, 9000, rows) / 4, np.append(True, random.random(rows - 1) < 0.6)
    start = pd.Timestamp("2021-03-25") + pd.to_timedelta(np.append(0, random.integers(0, 900, rows - 1)), "D")
    end, style = start + pd.to_timedelta(hours, "h"), pick("%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p")
    start, end = start.strftime(style), end.strftime(style)
    yes, no = pick((1, 0), ("Yes", "No"), (True, False), ("Y", "N"))
    flag = pick(
        {pick("Failed", "event", "is_crashed"): np.where(failed, yes, no)},
        {pick("Censored", "Still running?", "suspended"): np.where(failed, no, yes)},
        {pick("Status", "How"): np.where(failed, pick("Failed", "crash"), pick("running", "In service"))},
    )
    columns = pick(
        {pick("Hours", "uptime_h", "Time to failure [hrs]", "age"): hours} | flag,
        {pick("Life (min)", "minutes"): hours * 60} | flag,
        {pick("Installed", "start_time"): start, pick("Removed", "End date"): end} | flag,
        {"Commissioned": start, "Failed on": end.where(failed, ""), "Last seen": end.where(~failed, "")},
    )
    others = {"Serial no": random.integers(1, 10**6, rows), "Site": "North, 2", "Pump": np.arange(rows)}
    frame = pd.DataFrame(columns | {name: cells for name, cells in others.items() if pick(True, False)})
    separator, decimal = pick(",.", ";,", "\t.", "|.")
    text = frame[random.permutation(frame.columns)].to_csv(index=False, sep=separator, decimal=decimal)
    result = fit(pick("", "Pumps\n\n") + pick(text, text.upper()), time_unit="hour")
    assert result.law.mean == pytest.approx(hours.sum() / failed.sum(), rel=1e-5)


def test_fuzz_durations(fit):
    def read(text):
        result = fit(text)
        json.dumps(result.to_json(), allow_nan=False)
        assert str(result)

    fuzz(read, SPELLINGS, count=40)


def test_fuzz_stored_fits(tmp_path):
    def read(text):
        (path := tmp_path / "fit.json").write_text(text, encoding="utf-8")
        law = read_fit(path, "day")
        assert 0 < law.mean < np.inf
        assert law.survival(law.age_at(np.log([2.0]))) == pytest.approx(0.5, rel=1e-4)
        json.dumps(tempo.fit([1, 2, 4, 9], initial=path).to_json(), allow_nan=False)

    samples = [
        '{"version": 1, "initial": [0.5, 0.5], "generator": [[-2, 1], [0.5, -3]], "data_end": 9, "time_unit": "hour"}',
        '{"initial": [1, 0], "generator": {"rows": [0, 0, 1], "columns": [0, 1, 1], "values": [-1, 1, -0.5]}}',
    ]
    fuzz(read, samples, count=60)


@pytest.mark.parametrize("name", ["number", "run", "reading", "duration"])
@pytest.mark.parametrize("values", [[2, 1, 3, 4, 5, 15], [1, 1, 2, 1, 3, 8, 2, 4, 5, 3]])
def test_plain_numbers_raise_no_doubt(fit, name, values):
    assert fit("\n".join(map(str, [name, *values]))).law.mean == pytest.approx(np.mean(values))


def test_no_row_goes_without_a_word(fit):
    notes = " ".join(fit("Pumps\ntime,count\n2,1\n0,1\n9,0\n").notes)
    assert "Line 1 is taken as a title" in notes
    assert "Weight 0 leaves 1 row" in notes
    assert "A duration of 0, in 1 row" in notes
    assert "No value is given in 1 row" in str(fit("1\n\n2\n"))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    rows = ["Pumps"], [], ["Start", "End", "Failed"], [datetime(2024, 1, 2), datetime(2024, 1, 3, 6), True]
    for row in (*rows, [datetime(2024, 1, 2), datetime(2024, 1, 2, 1, 30), False]):
        book.active.append(row)
    book.save(path := tmp_path / "pumps.xlsx")
    assert tempo.fit(path, phases=1).law.mean == pytest.approx(31.5)
    book.create_sheet("More").append([2.5])
    book.save(path)
    with pytest.raises(tempo.InputError, match="--sheet"):
        tempo.fit(path)
    assert tempo.fit(path, phases=1, sheet="More").law.mean == pytest.approx(2.5)


def test_frames_and_arrays():
    frame = pd.DataFrame({"start": pd.to_datetime(["2024-01-01"] * 2), "end": pd.to_datetime(["2024-01-02", None])})
    assert tempo.fit(frame, phases=1, as_of="2024-01-04", time_unit="day").law.mean == pytest.approx(4)
    assert tempo.fit([1, 1, 0.5], observed=[True, False, True], phases=1).law.mean == pytest.approx(1.25)
    frame = pd.DataFrame({"life": pd.to_timedelta([1, 50], "h"), "status": [2.0, 1.0], "tags": [["a"], []]})
    assert tempo.fit(frame, phases=1, observed_column="status=2").law.mean == pytest.approx(51)
    with pytest.raises(tempo.InputError, match="row 2"):
        tempo.fit(np.array([1, np.nan]))
    with pytest.raises(tempo.InputError, match="shapes"):
        tempo.fit([1, 2], observed=[1])


def test_units_follow_the_domain(tmp_path):
    (data := tmp_path / "data.csv").write_text("Lifetime (days)\n1\n3\n")
    assert fit_file(data, "hour", phases=1).mean == pytest.approx(48)
    tempo.fit(data, phases=1).save(tmp_path / "fit.json")
    law = read_fit(tmp_path / "fit.json", "hours")
    assert (law.mean, law.data_end) == pytest.approx((48, 72))
    with pytest.raises(tempo.InputError, match="'phases'"):
        fit_file(data, "hour", phase=1)


def test_a_fit_of_another_version_is_refused(tmp_path):
    (path := tmp_path / "fit.json").write_text(json.dumps({"version": 2, "initial": [1], "generator": [[-1]]}))
    with pytest.raises(tempo.InputError, match="version 1"):
        read_fit(path)


def test_failure_modes_are_no_status_unless_one_means_none(tmp_path):
    (path := tmp_path / "modes.csv").write_text("hours,mode\n2,seal\n3,shaft\n4,seal\n")
    assert tempo.fit(path, phases=1).mean == pytest.approx(3)
    path.write_text("hours,mode\n2,seal\n3,shaft\n4,none\n")
    with pytest.raises(tempo.InputError, match="'mode' may say"):
        tempo.fit(path, phases=1)
