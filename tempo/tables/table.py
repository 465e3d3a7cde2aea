"""Cells as they were written, and their columns as numbers or timestamps."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tempo.arrays import Bools, Floats, Ints
from tempo.errors import InputError, Place, suggest
from tempo.timestamps import read_timestamps

MOST_BYTES = 200_000_000  # of text, or of a workbook once unpacked
_MOST_CELLS = 50_000_000
_MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-")
_CODED_DATES = (2e4, 8e4), (1e8, 1e19)  # spreadsheet serials, and Unix times in any unit


Rows = list[tuple[int, Sequence[str]]]  # each with its line


def check_size(rows: int, columns: int, place: Place) -> None:
    if rows * columns > _MOST_CELLS:
        raise InputError(f"The table has over {_MOST_CELLS:,} cells", "Remove the columns that are not needed", place)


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
        return cls(frame.set_axis(range(1, len(frame) + 1)).set_axis(distinct(frame.columns), axis=1), source)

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
        return self._head

    @cached_property
    def _head(self) -> "Table":
        return Table(self.cells.head(1000), self.source)  # its cost grows with the columns, and each column asks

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
            with suppress(TypeError, ValueError):  # not all plain numbers
                plain = np.array(self.cells[column].tolist(), dtype=float)
                if decimal or not self._may_have_thousands(plain, column):
                    return plain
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

    def _may_have_thousands(self, plain: Floats, column: str) -> bool:
        """As in 950, 1.200, 800, where the values with a point are far the smaller.

        Commas between the cells show that the point is the decimal mark, and a workbook holds true numbers.
        """
        if self.separator in (",", "") or (plain >= 1000).any() or not (plain >= 100).any():
            return False
        pointed = np.array(["." in cell for cell in self.cells[column].tolist()])
        bare = ~pointed & (plain > 0)
        return bool(pointed.any() and bare.any() and np.median(plain[bare]) > 20 * np.median(np.abs(plain[pointed])))

    def _decimal_mark(self, text: pd.Series, column: str) -> str:
        either = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
        clear = text[~either]
        commas = clear.str.fullmatch(r"[^,]*,\d*([eE].*)?|\d+(\.\d{3}){2,}").sum()
        points = clear.str.fullmatch(r"[^.]*\.\d*([eE].*)?|\d+(,\d{3}){2,}").sum()
        if commas or points:
            return "," if commas > points else "."
        plain = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
        doubtful = either & (
            text.str.contains(",") | (self.separator == ";" or self._may_have_thousands(plain, column))
        )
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


def distinct(names: Collection[Any]) -> list[str]:
    labels: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        label = " ".join(str(name).split()) or str(position)
        while label in labels:
            label += f" ({position})"
        labels[label] = None
    return list(labels)
