"""Tables and timestamps as people save them. All data here is synthetic."""

import csv
import io
from datetime import UTC, datetime, timedelta
from random import Random
from zipfile import ZipFile
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from openpyxl import Workbook

from tempo import InputError
from tempo.tables import Table, read_table
from tests.fuzzing import capped, fuzz


@pytest.fixture
def table(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_table(tmp_path / "table.csv", ("hours",), **options)

    return read


def seconds(*cells, **options):
    return Table.of(pd.DataFrame({"time": cells}), "times").seconds(["time"], **options)[0].tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M:%S,%f", "%Y/%m/%d %H:%M:%S", "%Y%m%d%H%M%S", "%Y-%m-%d_%H-%M-%S"],
        *["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y, %H.%M.%S", "%d-%b-%y %I.%M.%S.%f %p", "%c"],
        *["%d%b%y:%H:%M:%S", "%Y-%m-%d-%H:%M:%S", "%Y-%m-%d %-H:%-M:%-S", "%A, %B %d, %Y at %I:%M:%S %p"],
        *["%Y-%m-%d %H:%M:%S%z", "%Y%m%dT%H%M%S%z", "%d/%b/%Y:%H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %z"],
        *["%Y-%m-%d %H:%M:%S %Z", "%a %b %e %H:%M:%S %Z %Y", "%a %b %d %H:%M:%S %Y %z", "%F %T %z %Z"],
        "%a %b %d %Y %H:%M:%S GMT%z (%Z)",
    ],
)
def test_every_spelling_of_a_time_gives_the_same_seconds(spelling):
    random, start = Random(spelling), datetime(1990, 1, 13, tzinfo=UTC)
    gaps = [0, *(random.randrange(10**9) for _ in range(60))]
    zones = ["Europe/Berlin", "America/Chicago", "America/Denver", "Europe/London", "Australia/Adelaide"]
    zones = zones if "%z" in spelling.lower() else ["UTC"]
    times = [(start + timedelta(seconds=gap)).astimezone(ZoneInfo(random.choice(zones))) for gap in gaps]
    assert seconds(*(time.strftime(spelling) for time in times)) == gaps


def test_two_digit_years_have_one_century_in_every_spelling():
    assert seconds("31-Mar-70", "31/03/70", "1970-03-31") == [0, 0, 0]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *[(cell, "not a date") for cell in ("2024.5", "31/03/2024 14:30-15:30", "Mar 31 14:10:00", "30 Feb 2024")],
        *[(cell, "stand-in for no date") for cell in ("9999-12-31", "31/12/9999", "0001-01-01", "1899-12-30")],
        *[(f"2024-03-31 14:30 {name}", "not the name of one time zone") for name in ("IST", "CST", "ca")],
        ("2024-03-31 14:30 CEST", "has no time zone"),
    ],
)
def test_a_doubtful_time_is_refused(cell, cause):
    with pytest.raises(InputError, match=cause):
        seconds("2024-01-01", cell)


@pytest.mark.parametrize(
    ("text", "column", "decimal", "expected"),
    [("hours\n950\n1.200\n800\n", "hours", ",", [950, 1200, 800]), ("1,48\n2,120\n3,24\n", "2", ".", [48, 120, 24])],
)
def test_a_doubtful_mark_must_be_named(table, text, column, decimal, expected):
    with pytest.raises(InputError, match="--decimal"):
        table(text).numbers(column)
    assert table(text, decimal=decimal).numbers(column, decimal).tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hours\n120.125\n250\n310.375", [120.125, 250, 310.375]),
        ("hours\n1.234\n12.500\n100", [1.234, 12.5, 100]),
        ("pump,hours\na,950\nb,1.200", [950, 1.2]),
        ("state count hours\nidle 1 12\nbusy 2 2024", [12, 2024]),
        ("```csv\npump,hours\na,3\nb,4\n```\n", [3, 4]),
    ],
)
def test_a_plain_table_needs_no_option(table, text, expected):
    assert table(text).numbers("hours").tolist() == expected


def test_another_number_settles_the_mark(table):
    assert table("hours\n950\n1.200\n7.5\n").numbers("hours").tolist() == [950, 1.2, 7.5]


@pytest.mark.parametrize("cells", [["2 days", "120 h"], ["2d 0h", "5d 3h"], ["17 days 01:51:27", "0 days 02:00:00"]])
def test_a_duration_is_no_header(table, cells):
    assert table("\n".join(["uptime", *cells])).text("uptime").tolist() == cells


@pytest.mark.parametrize("spelling", ["%d-%b-%Y", "%F %T", "%F %H:%M CEST", "%a %b %d %H:%M:%S %Y"])
def test_a_date_with_words_is_no_header(table, spelling):
    cells = [datetime(2024, 5, day).strftime(spelling) for day in (11, 12, 13)]
    assert table("\n".join(["went down", *cells])).text("went down").tolist() == cells


def test_repeated_names_stay_apart(table):
    assert len(set(table("a (3),a,a\n1,2,3\n").names)) == 3


@pytest.mark.parametrize("seed", range(40))
def test_how_a_table_is_saved_does_not_matter(table, seed):
    random = Random(seed)
    values = [0.25, *(round(random.lognormvariate(4, 3), 2) for _ in range(random.choice([3, 30, 2500])))]
    mark, separator = random.choice(".,"), random.choice(",;\t|")
    rows = [["pump", "hours", "note"]]
    rows += [
        [f"P{k}", str(value).replace(".", mark), random.choice(["", "worn seal"])] for k, value in enumerate(values)
    ]
    order = random.sample(range(3), 3)
    rows = [[row[k] for k in order] for row in rows]
    rows.insert(random.randrange(len(rows)), random.choice([[], ["", "", ""]]))
    quoting, end = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), random.choice(["\n", "\r\n", "\r"])
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=end).writerows(rows)
    above = random.choice(["", "\ufeff", f"Pump failures{end}{end}", f"sep={separator}{end}"])
    assert table(above + text.getvalue()).numbers("hours").tolist() == values


@pytest.mark.parametrize(
    "text", ["a,b\n" + "x" * 300_000 + ",1", '"' + ("x" * 9000 + "\n") * 40], ids=["cell", "quote"]
)
def test_a_huge_cell_is_refused(table, text):
    with pytest.raises(InputError, match="cannot be split"):
        table(text)


def workbook(path, *rows, **cells):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for name, value in cells.items():
        book.active[name] = value
    book.save(path)
    return path


def test_an_error_in_a_cell_is_not_an_empty_cell(tmp_path):
    found = read_table(workbook(tmp_path / "book.xlsx", ["pump", "hours"], ["a", 2.5], ["b", "#DIV/0!"]))
    with pytest.raises(InputError, match="In row 3, '#DIV/0!'"):
        found.numbers("hours")


def test_a_stray_cell_in_the_far_corner_does_not_fill_the_memory(tmp_path):
    with capped():
        found = read_table(workbook(tmp_path / "book.xlsx", ["hours"], [2.5], XFD200000="x"))
    assert found.cells.shape == (2, 2)


def test_fuzz_workbooks(tmp_path):
    path = workbook(tmp_path / "book.xlsx", ["hours", "start"], [2.5, datetime(2024, 3, 31)], [7, None, True])
    whole, sheet = path.read_bytes(), "xl/worksheets/sheet1.xml"
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}

    def read_sheet(text):
        with ZipFile(path, "w") as archive:
            for name, content in (parts | {sheet: text}).items():
                archive.writestr(name, content)
        read_table(path)

    fuzz(read_sheet, [parts[sheet].decode()], count=15)
    fuzz(
        lambda text: (path.write_bytes(text.encode("latin-1", "replace")), read_table(path)),
        [whole.decode("latin-1")],
        15,
    )


def test_fuzz_tables(table):
    def read(text):
        found = table(text)
        for name in found.names[:4]:
            column = found.numbers(name) if found.holds_numbers(name) else found.seconds([name], zone="Europe/Paris")[0]
            assert len(column) == len(found.cells)

    samples = [
        "hours,failed\n12.5,1\n7,0\n1e3,1\n",
        'Pumps\n\nhours;start\n"1.234,5";31.03.2024 14:30\n7,25;01.04.2024 9:05\n;13.04.2024\n',
        "start\tend\n2024-03-30T14:30:00.5+02:00\tMar 31, 2024 2:30 PM CEST\n",
        "time\nSun Oct 27 02:30:00 2024\n20241027T023100\n27-Oct-24\n10/28/2024 12:00:00.123456789 AM\n",
        "3 4.5\n6 7\n",
    ]
    fuzz(read, samples, count=60)
