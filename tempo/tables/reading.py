"""Tables as people save them: CSV with any separator, TSV, xlsx or a bare list.

`read_table` finds the separator and the header, and keeps the cells as they were written, indexed by their line. A
`Table` then reads a column as numbers or as timestamps. What could be read in two ways is refused with its line.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, repeat, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from tempo.arrays import Bools, Floats, Ints
from tempo.errors import InputError, Place, suggest
from tempo.files import PathLike, read_text
from tempo.timestamps import read_timestamps

MOST_BYTES = 200_000_000  # of text, or of a workbook once unpacked
_UNREADABLE = ".xls", ".ods", ".numbers"
_MOST_CELLS = 50_000_000
_HEAD = 50  # rows that decide the separator and the header
_SPLIT_HERE = 1000  # lines
_MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-")
_VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d\s.,:/'+-]*(?:[eET][\d:.+-]+)?\s*(?:Z|UTC|[AP]M)?")
_MISTYPED = re.compile(r"(?i)[-+<>~]?[.,]?\d\S*|nan|n/?a|#\S+[!?]|#n/a|-?inf")  # a bad value, and so no header
_CODED_DATES = (2e4, 8e4), (1e8, 1e19)  # spreadsheet serials, and Unix times in any unit

Rows = list[tuple[int, Sequence[str]]]


def words(name: str) -> tuple[str, ...]:
    """The words of a column's name, however they are joined or capitalized."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower()))


def could_be_dates(numbers: Floats) -> bool:
    return any(((low <= numbers) & (numbers < high)).all() for low, high in _CODED_DATES)


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` is indexed by line. Without a header, the columns are named 1, 2 and so on."""

    cells: pd.DataFrame
    source: str
    separator: str = ""
    title_lines: tuple[int, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, source: str) -> "Table":
        """From a frame in memory, whose rows are counted from 1."""
        return cls(frame.set_axis(range(1, len(frame) + 1)).set_axis(_distinct(frame.columns), axis=1), source)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def named(self, name: str) -> str:
        matches = [name] if name in self.names else [known for known in self.names if words(known) == words(name)]
        if len(matches) != 1:
            raise InputError(f"There is no column '{name}'", suggest(name, self.names), Place(self.source))
        return matches[0]

    def refuse(self, bad: Bools, column: str, cause: str, remedy: str) -> None:
        """Raise for the first bad row, if there is one. `cause` follows the cell's text."""
        if np.any(bad):
            row, others = int(np.argmax(bad)), int(np.sum(bad)) - 1
            line, text = int(self.cells.index[row]), self.text(column).iloc[row][:40]
            cell = f"In row {line}, " + (f"'{text}'" if text else "the empty cell") + f" in column '{column}'"
            more = f" ({others:,} more row{'s are' if others > 1 else ' is'} like it)" if others else ""
            raise InputError(f"{cell} {cause}{more}", remedy, Place(self.source, line))

    def text(self, column: str) -> pd.Series:
        return self.cells[column].astype("string").fillna("").str.strip()

    def head(self) -> "Table":
        """Enough rows to judge what a column holds."""
        return Table(self.cells.head(1000), self.source)

    def holds_numbers(self, column: str) -> bool:
        """Whether most of the first filled cells look like numbers."""
        if self.cells[column].dtype.kind in "iuf":
            return True
        head = self.head().text(column)
        head = head[~head.str.lower().isin(_MISSING)]
        return bool(2 * head.str.fullmatch(r"[-+\u2212]?[.,]?\d[\d\s,']*(\.[\d,]*)?([eE][-+]?\d+)?").sum() > len(head))

    def numbers(self, column: str, decimal: str | None = None) -> Floats:
        """NaN stands for an empty cell. `decimal` is the decimal mark, where the column does not show it."""
        if pd.api.types.is_numeric_dtype(self.cells[column]):
            return self.cells[column].to_numpy(dtype=float, na_value=np.nan)
        if decimal != "," and self.separator != ";" and self.cells[column].dtype.kind == "O":
            try:
                return np.array(self.cells[column].tolist(), dtype=float)
            except (TypeError, ValueError):
                pass  # not all plain numbers
        text = self.text(column).str.replace("\u2212", "-")
        mark = decimal or self._decimal_mark(text, column)
        group = r"[\s'\u2019" + ("." if mark == "," else ",") + "]"
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+(\{mark}\d*)?")
        text = text.mask(grouped, text[grouped].str.replace(group, "", regex=True))
        readable = text.str.fullmatch(rf"(?i)[-+]?((\d+\{mark}?\d*|\{mark}\d+)(e[-+]?\d+)?|inf(inity)?)")
        bad = ~readable & ~text.str.lower().isin(_MISSING)
        if bad.any():
            remedy = "Write the number alone, and add a column 'censored' with 1 for such rows and 0 for the others"
            self.refuse(text.str.fullmatch(r">.*\d|\d.*\+").to_numpy(bool), column, "is only a lower bound", remedy)
        self.refuse(bad.to_numpy(bool), column, "is not a number", f"Write it like 12{mark}5, or remove the row")
        return np.array(text.where(readable, "nan").str.replace(",", ".").tolist(), dtype=float)

    def _decimal_mark(self, text: pd.Series, column: str) -> str:
        either = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
        clear = text[~either]
        commas = clear.str.fullmatch(r"[^,]*,\d*([eE].*)?|\d+(\.\d{3}){2,}").sum()
        points = clear.str.fullmatch(r"[^.]*\.\d*([eE].*)?|\d+(,\d{3}){2,}").sum()
        if commas or points:
            return "," if commas > points else "."
        doubtful = either & (text.str.contains(",") | (self.separator == ";"))
        remedy = "Name the decimal mark with --decimal . or --decimal ,"
        self.refuse(doubtful.to_numpy(bool), column, "could have decimals or thousands", remedy)
        return "."

    def seconds(
        self, columns: Sequence[str], dates: str | None = None, zone: str | None = None, cases: Ints | None = None
    ) -> list[Floats]:
        """Timestamps as seconds since the earliest, with NaN for an empty cell.

        The columns share one spelling. `dates` is "dmy" or "mdy", where they do not show which comes first.
        `zone` is the time zone of those that name none. Without it, no day has a change of clocks.
        `cases` numbers the rows that belong together, whose order can tell apart the hours that come twice.
        """
        text = pd.concat([self.text(column) for column in columns], ignore_index=True)
        text = text.mask(text.str.lower().isin(_MISSING), "")

        def refuse(bad: pd.Series, cause: str, remedy: str) -> None:
            for column, part in zip(columns, np.split(bad.to_numpy(bool), len(columns)), strict=True):
                self.refuse(part, column, cause, remedy)

        stamps = read_timestamps(text, dates, zone, cases, refuse)
        return np.split((stamps - stamps.min()).dt.total_seconds().to_numpy(float, na_value=np.nan), len(columns))


def is_workbook(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm", *_UNREADABLE)


def read_rows(path: PathLike, sheet: str | None = None, decimal: str | None = None) -> tuple[str, Rows]:
    """The separator, and the cells of each row that is not empty."""
    if is_workbook(path):
        return "", _sheet_rows(path, sheet)
    return _text_rows(read_text(path, MOST_BYTES), decimal, Place(str(path)))


def _rows_and_rest(path: PathLike, sheet: str | None, decimal: str | None) -> tuple[str, Rows, list[str]]:
    """As `read_rows`, but where each line is one row, those after the first `_SPLIT_HERE` are left as lines."""
    if is_workbook(path):
        return *read_rows(path, sheet, decimal), []
    text, place = read_text(path, MOST_BYTES), Place(str(path))
    if '"' not in text and "\0" not in text and len(lines := text.split("\n")) > 2 * _SPLIT_HERE:
        separator, rows = _text_rows("\n".join(lines[:_SPLIT_HERE]), decimal, place)
        if separator != " " and len(rows) > 4 * _HEAD:
            return separator, rows, lines[_SPLIT_HERE:]
    return *_text_rows(text, decimal, place), []


def _split(lines: list[str], separator: str, width: int) -> pd.DataFrame:
    """pandas splits many lines much faster than the csv module, and stores a repeated cell once."""
    options = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    cells = pd.read_csv(io.StringIO("\n".join(lines)), sep=separator, names=range(width), **options)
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
    if max(width, *(len(row) for _, row in rows)) * (len(body) + len(rest)) > _MOST_CELLS:
        raise InputError(f"The table has over {_MOST_CELLS:,} cells", "Remove the columns that are not needed", place)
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
    cells = cells.reindex(columns=range(len(names)), fill_value="").set_axis(_distinct(names), axis=1)
    used = [bool(name.strip()) or (cells[label] != "").any() for name, label in zip(names, cells, strict=True)]
    return Table(cells.loc[:, used], place.source, separator, tuple(line for line, _ in rows[: header or 0]))


def _distinct(names: Collection[Any]) -> list[str]:
    labels = [" ".join(str(name).split()) or str(k + 1) for k, name in enumerate(names)]
    return [label if labels.index(label) == k else f"{label} ({k + 1})" for k, label in enumerate(labels)]


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell.strip()) is not None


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
    head = [line for line in islice(io.StringIO(text), 4 * _HEAD) if line.strip() and not line.startswith("#")]
    separator = _separator(head[:_HEAD], decimal, place)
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
        lines = [" ".join(line.split()) if mark == " " else line[:100_000] for line in head]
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
                if all(len(fraction) == 1 for fraction in fractions):
                    raise InputError(
                        f"'{head[0].strip()}' could be one number or two columns",
                        "Add a header line, or give --decimal , for one number",
                        place,
                    )
                if len(rows) > 1:
                    continue
        if mark != " " or not one_name:
            return mark
    return "\x1f"


def _sheet_rows(path: PathLike, sheet: str | None) -> Rows:
    place = Place(str(path))
    if Path(path).suffix.lower() in _UNREADABLE:
        raise InputError("This kind of spreadsheet cannot be read", "Save it as .xlsx or .csv", place)
    try:
        with ZipFile(path) as archive:
            too_large = sum(part.file_size for part in archive.infolist()) > MOST_BYTES
        sheets = (
            {} if too_large else pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
        )
    except OSError as error:
        raise InputError(f"The file cannot be read ({error.strerror})", "Check the path", place) from None
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError("The file is not an Excel workbook", "Save it as .xlsx or .csv", place) from None
    if too_large:
        raise InputError(f"The workbook unpacks to over {MOST_BYTES / 1e6:g} MB", "Save it as .csv", place)
    filled = [name for name, frame in sheets.items() if frame.size]
    if sheet is None and len(filled) > 1:
        raise InputError(f"The workbook has the sheets {', '.join(filled)}", "Choose one with --sheet", place)
    if sheet is not None and sheet not in sheets:
        raise InputError(f"There is no sheet '{sheet}'", suggest(sheet, sheets), place)
    rows = sheets[sheet or filled[0]].fillna("#N/A").to_numpy().tolist() if filled else []
    return [(line, row) for line, row in enumerate(rows, 1) if "".join(row).strip()]
