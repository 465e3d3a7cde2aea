"""A chain from a file: a table with or without names, a list of moves, or Matrix Market."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tempo.arrays import Floats
from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.markov.market import is_matrix_market, parse_matrix_market
from tempo.markov.matrices import Written
from tempo.tables import MOST_BYTES, Rows, Table, is_workbook, read_rows, words

_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d\s.,'/]*([eE][-+]?\d+)?\s*%?")
_FROM, _TO = {"from", "source", "src", "origin", "current"}, {"to", "target", "dst", "destination", "next"}
_AMOUNTS = {"probability", "prob", "p", "rate", "weight", "value"}
_FILLER = {"state", "node", "transition"}
_TOTALS = {"total", "totals", "sum"}


def read_matrix(path: PathLike, decimal: str | None = None, sheet: str | None = None) -> Written:
    source = str(path)
    if decimal not in (None, ".", ","):
        raise InputError(f"'{decimal}' is no decimal mark", "Give . or ,", Place("--decimal"))
    if not is_workbook(path) and is_matrix_market(text := read_text(path, MOST_BYTES)):
        return parse_matrix_market(text, source)
    separator, rows = read_rows(path, sheet, decimal or ".")  # a matrix is never one column with decimal commas
    header, rows = _split_header([(line, _tidied(row)) for line, row in rows if not _is_comment(row)])
    if not rows:
        raise InputError("The file holds no numbers", "Give a matrix, or columns from, to and rate", Place(source))
    width = max(len(row) for _, row in rows)
    if width * len(rows) > MOST_BYTES:
        raise InputError("The rows are of very different lengths", "Give each the same number of cells", Place(source))
    grid = np.array([(*row, *[""] * (width - len(row))) for _, row in rows], dtype=object)
    return _Grid(grid, [line for line, _ in rows], header, Place(source), separator, decimal).written()


def _tidied(row: Sequence[str]) -> tuple[str, ...]:
    """A tuple, since the garbage collector would scan millions of lists again and again."""
    return tuple(map(str.strip, row if "".join(row).isascii() else (normalize("NFKC", cell) for cell in row)))


def _is_comment(row: Sequence[str]) -> bool:
    return row[0].startswith("#") and (row[0][1:2] in ("", " ") or not any(map(_NUMBER.fullmatch, row)))


def _column(header: Sequence[str], known: set[str]) -> int | None:
    gists = ([word for word in words(name) if word not in _FILLER] for name in header)
    return next((k for k, gist in enumerate(gists) if len(gist) == 1 and gist[0] in known), None)


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """The header is the last row of names before the numbers. Lines of one cell around the table are titles."""
    header: list[str] = []
    for at, (_, row) in enumerate(rows):
        lists_moves = _column(header, _FROM) is not None and _column(header, _TO) is not None
        if lists_moves or any(map(_NUMBER.fullmatch, row)) or row[0] in filter(None, header[1:]):
            return header, [
                (line, row) for line, row in rows[at:] if any(row[1:]) or _NUMBER.fullmatch(row[0]) or row[0] in header
            ]
        if sum(map(bool, row)) > 1:
            header = list(row)
    return header, []


class _Grid:
    """Cells as they were written, without empty rows and columns."""

    def __init__(
        self, cells: np.ndarray, lines: list[int], header: list[str], place: Place, separator: str, decimal: str | None
    ) -> None:
        if len(header) == cells.shape[1] - 1 and all(header) and cells[:, -1].any():
            header = ["", *header]  # R leaves out the corner
        names = np.array([*header, *[""] * cells.shape[1]][: cells.shape[1]], dtype=object)
        used = (cells != "").any(axis=0) | (names != "")
        self._cells, self._lines, self._header = cells[:, used], lines, names[used].tolist()
        self._place, self._separator, self._decimal = place, separator, decimal

    def written(self) -> Written:
        header, first_two = self._header, self._cells[:, :2].ravel()
        origin, target = _column(header, _FROM), _column(header, _TO)
        if origin is not None and target is not None and header[target] not in self._cells[:, 0]:
            others = [k for k in range(len(header)) if k not in (origin, target)]
            amount = others[0] if len(others) == 1 else _column(header, _AMOUNTS)
            if amount is None:
                raise InputError("No column holds the amounts", "Name it probability or rate", self._place)
            return self._moves(origin, target, amount)
        if len(header) == 3 and all(cell and not _NUMBER.fullmatch(cell) for cell in first_two):
            if any(header):
                raise InputError(
                    "This looks like a list of moves", "Head its columns from, to and rate or probability", self._place
                )
            return self._moves(0, 1, 2)
        return self._table()

    def _moves(self, origin: int, target: int, amount: int) -> Written:
        ends, amounts = self._cells[:, [origin, target]], self._numbers(self._cells[:, [amount]], self._lines)[:, 0]
        if (blank := (self._cells[:, [origin, target, amount]] == "").any(axis=1)).any():
            place = Place(self._place.source, self._lines[blank.argmax()])
            raise InputError("This move has an empty cell", "Fill it in, or remove the row", place)
        codes, names = pd.factorize(ends.ravel())
        self._check_spelling(ends)
        if all(name.isdecimal() and len(name) < 18 for name in names):
            order = np.argsort(names.astype(np.int64))
            codes, names = np.argsort(order)[codes], names[order]
        rows, columns = codes.reshape(-1, 2).T
        continuous = bool({"rate", "rates"} & set(words(self._header[amount]))) or None
        if continuous:
            amounts[(rows == columns) & (amounts > 0)] = 0  # a loop changes nothing in continuous time
        lines = np.zeros(len(names), int)
        lines[columns[::-1]] = self._lines[::-1]
        lines[rows[::-1]] = self._lines[::-1]
        entries = csr_array((amounts, (rows, columns)), shape=(len(names), len(names)))
        return Written(entries, self._place.source, lines.tolist(), list(names), list(names), "rows", None, continuous)

    def _table(self) -> Written:
        cells, lines, header = self._cells, self._lines, self._header
        if not all(header[1:]) or not any(header):
            header = []  # only a title
        if not header and self._starts_with_numbered_header():
            header, cells, lines = cells[0].tolist(), cells[1:], lines[1:]
        if header and header[-1].casefold() in _TOTALS:
            header, cells = header[:-1], cells[:, :-1]
        if len(cells) > 1 and cells[-1, 0].casefold() in _TOTALS:
            cells, lines = cells[:-1], lines[:-1]
        first = cells[:, 0].tolist()
        wordy = sum(bool(cell.strip("-")) and not _NUMBER.fullmatch(cell) for cell in first)
        row_names = None
        if 2 * wordy > len(first) or (header and (not header[0] or len(header) == len(first) + 1)):
            row_names, header, cells = first, header[1:], cells[:, 1:]
        values = self._numbers(cells, lines)
        for names in (row_names, header):
            self._check_distinct(names or [])
        if row_names and len(row_names) == len(header):
            values, header = self._aligned(values, row_names, header), row_names
        written = Written.of_array(values, self._place.source)
        return replace(written, lines=lines, row_names=row_names, column_names=header or None)

    def _starts_with_numbered_header(self) -> bool:
        top, side = self._cells[0].tolist(), self._cells[1:, 0].tolist()
        if len(top) > 2 and not _NUMBER.fullmatch(top[0]) and len(set(top[1:])) == len(top) - 1:
            return sorted(top[1:]) == sorted(side) or (not top[0] and not any(map(_NUMBER.fullmatch, side)))
        return len(top) == len(side) and any(top == [str(k + base) for k in range(len(top))] for base in (0, 1))

    def _aligned(self, values: Floats, row_names: list[str], header: list[str]) -> Floats:
        """Put the columns in the order of the rows. Names with nothing in common are taken to be in order."""
        for spelled in (str, str.casefold):
            columns = {spelled(name): k for k, name in enumerate(header)}
            missing = [name for name in row_names if spelled(name) not in columns]
            if not missing and len(columns) == len(set(map(spelled, row_names))) == len(header):
                return values[:, [columns[spelled(name)] for name in row_names]]
        if len(missing) < len(row_names):
            raise InputError(
                f"The row {(missing or row_names)[0]!r} has no column", "Name rows and columns alike", self._place
            )
        return values

    def _check_distinct(self, names: Sequence[str]) -> None:
        for name, count in Counter(names).items():
            if count > 1 or not name:
                cause = f"Two states are named {name!r}" if name else "A state has no name"
                raise InputError(cause, "Give each state one name of its own", self._place)

    def _check_spelling(self, ends: np.ndarray) -> None:
        """Aa and AA may be two states, but a near twin that is only ever left or entered is likely a slip."""
        origins, targets = (set(column) for column in ends.T)
        twins: dict[str, str] = {}
        for name in dict.fromkeys(ends.ravel()):
            twin = twins.setdefault(name.casefold().rstrip("."), name)
            if twin != name and not {twin, name} <= origins & targets:
                place = Place(self._place.source, self._lines[(ends == name).any(axis=1).argmax()])
                raise InputError(f"{name!r} and {twin!r} may be one state", "Spell them alike, or rename one", place)

    def _numbers(self, cells: np.ndarray, lines: list[int]) -> Floats:
        """An empty cell or a dash is 0, and 1/4 and 25% are numbers too."""
        above, below = cells.ravel().tolist(), {}
        for at, cell in enumerate(above):
            if cell in ("", "-"):
                above[at] = "0"
            elif cell.endswith("%"):
                above[at], below[at] = cell[:-1], 100.0
            elif "/" in cell and (fraction := re.fullmatch(r"(.+)/\s*([1-9][0-9]{0,15})", cell)):
                above[at], below[at] = fraction[1], float(fraction[2])
        frame = pd.DataFrame({"entries": above}, index=np.repeat(lines, cells.shape[1]), dtype=object)
        try:
            values = Table(frame, self._place.source, self._separator).numbers("entries", self._decimal)
        except InputError as error:
            raise InputError(error.cause.replace(" in column 'entries'", ""), error.remedy, error.place) from None
        values[list(below)] /= list(below.values())
        return values.reshape(cells.shape)
