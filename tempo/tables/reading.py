"""A file to rows of cells: its separator, its header and the lines above that."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice, repeat, zip_longest

import numpy as np
import pandas as pd

from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.tables.table import MOST_BYTES, Rows, Table, check_size, distinct, words
from tempo.tables.workbooks import is_workbook, sheet_rows
from tempo.timestamps import is_timestamp
from tempo.units import unit_named

_HEAD = 50  # rows that decide the separator and the header
_SPLIT_HERE = 1000  # lines
_VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d\s.,:/'+-]*(?:[eET][\d:.+-]+)?\s*(?:Z|UTC|[AP]M)?")
_UNIT = re.compile(r"[^\W\d]+")
_DURATION = re.compile(rf"(\d[\d.,]* ?{_UNIT.pattern},? ?)+(\d\d?:[\d:.]+)?")
_LONGEST_VALUE = 100  # characters
_MISTYPED = re.compile(r"(?i)[-+<>~]?[.,]?\d\S*|nan|n/?a|#\S+[!?]|#n/a|-?inf")  # a bad value, and so no header


def read_rows(path: PathLike, sheet: str | None = None, decimal: str | None = None) -> tuple[str, Rows]:
    """The separator, and the cells of each row that is not empty."""
    if is_workbook(path):
        return "", sheet_rows(path, sheet)
    return _text_rows(_text(path), decimal, Place(str(path)))


def _text(path: PathLike) -> str:
    """Without the fence that closes a block of Markdown. The one that opens it passes as a title."""
    return read_text(path, MOST_BYTES).rstrip("\n").removesuffix("\n```")


def _rows_and_rest(path: PathLike, sheet: str | None, decimal: str | None) -> tuple[str, Rows, list[str]]:
    """As `read_rows`, but where each line is one row, those after the first `_SPLIT_HERE` are left as lines."""
    if is_workbook(path):
        return *read_rows(path, sheet, decimal), []
    text, place = _text(path), Place(str(path))
    if '"' not in text and "\0" not in text and len(lines := text.split("\n")) > 2 * _SPLIT_HERE:
        separator, rows = _text_rows("\n".join(lines[:_SPLIT_HERE]), decimal, place)
        if separator != " " and len(rows) > 4 * _HEAD:
            return separator, rows, lines[_SPLIT_HERE:]
    return *_text_rows(text, decimal, place), []


def _split(lines: list[str], separator: str, width: int) -> pd.DataFrame:
    """pandas splits many lines much faster than the csv module, and stores a repeated cell once."""
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    cells = pd.read_csv(io.BytesIO("\n".join(lines).encode()), sep=separator, names=range(width), **options)
    cells.index += _SPLIT_HERE + 1
    empty = cells
    for column in cells:
        empty = empty[np.fromiter(map(str.strip, empty[column].to_numpy()), object) == ""]
    return cells.drop(empty.index)


def read_table(
    path: PathLike, known: Collection[str] = (), sheet: str | None = None, decimal: str | None = None
) -> Table:
    """`known` holds words that are likely in the header, to tell it from a title."""
    place = Place(str(path))
    separator, rows, rest = _rows_and_rest(path, sheet, decimal)
    if not rows:
        raise InputError("The file is empty", "Put one row in it for each observation", place)
    header = _header_row(rows[:_HEAD], known)
    body = rows if header is None else rows[header + 1 :]
    if not body:
        raise InputError("The file has no rows of data", "Put one row in it for each observation", place)
    width = 1 + max(map(str.count, rest, repeat(separator)), default=0)
    check_size(len(body) + len(rest), max(width, *(len(row) for _, row in rows)), place)
    columns = zip_longest(*(row for _, row in body), fillvalue="")
    cells = pd.DataFrame(dict(enumerate(columns)), index=np.array([line for line, _ in body]), dtype=object)
    if any(rest):
        cells = pd.concat([cells, more := _split(rest, separator, width)])
        cells = cells.fillna("") if more.shape[1] != max(len(row) for _, row in body) else cells
    names = [""] * cells.shape[1] if header is None else rows[header][1]
    if separator and (beyond := cells.iloc[:, len(names) :].map(str.strip).ne("").any(axis=1)).any():
        raise InputError(
            f"Row {beyond.idxmax()} has more cells than the header",
            f"Put quotes around any value that holds '{separator}'",
            Place(place.source, int(beyond.idxmax())),
        )
    cells = cells.reindex(columns=range(len(names)), fill_value="").set_axis(distinct(names), axis=1)
    used = [bool(name.strip()) or (cells[label] != "").any() for name, label in zip(names, cells, strict=True)]
    return Table(cells.loc[:, used], place.source, separator, tuple(line for line, _ in rows[: header or 0]))


def _is_value(cell: str) -> bool:
    text = " ".join(cell.split())
    return len(text) <= _LONGEST_VALUE and bool(_VALUE.fullmatch(text) or _is_time(text))


def _is_time(text: str) -> bool:
    """A timestamp, or a duration such as 2d 3h."""
    return is_timestamp(text) or bool(_DURATION.fullmatch(text) and all(map(unit_named, _UNIT.findall(text))))


def _header_row(head: Rows, known: Collection[str]) -> int | None:
    """The widest row of words that comes before any row of values alone."""
    ranks: list[tuple[int, bool, int]] = []
    for k, (_, row) in enumerate(head):
        filled = [cell for cell in row if cell.strip()]
        values = sum(map(_is_value, filled))
        mistyped = len(filled) == 1 and not ranks and _MISTYPED.fullmatch(filled[0].strip())
        if mistyped or values == len(filled) or (values and ranks and max(ranks)[:2] >= (len(filled), True)):
            break
        if not values:
            likely = any(word in known and len(words(cell)) <= 4 for cell in filled for word in words(cell))
            ranks.append((len(filled), likely, k if len(filled) == 1 else -k))
    return abs(max(ranks)[2]) if ranks else None


def _text_rows(text: str, decimal: str | None, place: Place) -> tuple[str, Rows]:
    head = [
        line[:100_000] for line in islice(io.StringIO(text), 4 * _HEAD) if line.strip() and not line.startswith("#")
    ]
    try:
        separator = _separator(head[:_HEAD], decimal, place)
    except csv.Error as error:
        raise InputError(f"The first rows cannot be split into cells ({error})", "Check their quotes", place) from None
    lines = io.StringIO(text) if separator != " " else (" ".join(line.split()) for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows: Rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(
            f"The row cannot be split into cells ({error})", "Check its quotes", Place(place.source, reader.line_num)
        ) from None
    if len(rows) == 1 and all(map(_is_value, rows[0][1])):  # a list on one line
        return separator, [(rows[0][0], [cell]) for cell in rows[0][1]]
    return separator, rows


def _separator(head: list[str], decimal: str | None, place: Place) -> str:
    """The first mark that splits the lines evenly. A single column gets one that splits nothing."""
    for mark in "\t;|, ":
        lines = [" ".join(line.split()) if mark == " " else line for line in head]
        rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
        with_digits = [row for row in rows if any(map(_is_value, row))] or rows
        width = Counter(map(len, reversed(with_digits))).most_common(1)[0][0] if rows else 1
        stray = bool(rows) and len(rows[-1]) == 1 and 2 * sum(len(row) > 1 for row in rows) < len(rows)  # in some text
        if width == 1 or stray or (mark == decimal and not any('"' in line for line in head)):
            continue
        titles = [row for row in rows if not any(map(_is_value, row))]
        one_name = bool(titles) and len(titles[-1]) == 1 and all(len(row) != width for row in titles)
        pairs = mark == "," and width == 2 and decimal != "."
        if pairs and all(re.fullmatch(r"-?[\d. ]+(,\d+)?", ",".join(row)) for row in with_digits):
            fractions = [row[-1] if len(row) == 2 else "" for row in with_digits]
            if one_name or (not titles and "" in fractions):
                continue
            if not titles and not any("." in row[0] for row in rows):
                is_numbered = len(rows) > 2 and all(row[0] == str(k) for k, row in enumerate(rows, 1))
                if is_numbered or all(len(fraction) == 1 for fraction in fractions):
                    raise InputError(
                        f"'{head[0].strip()}' could be one number or two columns",
                        "Add a header line, or give --decimal , for one number",
                        place,
                    )
                if len(rows) > 1:
                    continue
        if mark != " " or not (one_name or all(_is_one_time(" ".join(row)) for row in with_digits[-2:])):
            return mark
    return "\x1f"


def _is_one_time(line: str) -> bool:
    """Whether the spaces are within one value. A date and a plain number are two."""
    return re.search(r"[:a-zA-Z]", line) is not None and _is_time(line)
