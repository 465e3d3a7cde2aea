"""The rows of one sheet of an Excel workbook, as text."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from tempo.errors import InputError, Place, suggest
from tempo.files import PathLike
from tempo.tables.table import MOST_BYTES, Rows, check_size

_UNREADABLE = ".xls", ".ods", ".numbers"
_MOST_ROWS = 2**20  # of a sheet, in Excel


def is_workbook(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm", *_UNREADABLE)


def sheet_rows(path: PathLike, sheet: str | None) -> Rows:
    from openpyxl import load_workbook

    place = Place(str(path))
    if Path(path).suffix.lower() in _UNREADABLE:
        raise InputError("This kind of spreadsheet cannot be read", "Save it as .xlsx or .csv", place)
    try:
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and other extras
            if sum(part.file_size for part in ZipFile(file).infolist()) > MOST_BYTES:
                raise InputError(f"The workbook unpacks to over {MOST_BYTES / 1e6:g} MB", "Save it as .csv", place)
            rows, width = [], 0
            for line, row in _filled_rows(_chosen(load_workbook(file, read_only=True, data_only=True), sheet, place)):
                rows.append((line, row))
                check_size(len(rows), width := max(width, len(row)), place)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"The file cannot be read ({error.strerror})", "Check the path", place) from None
        raise InputError("The file is not an Excel workbook", "Save it as .xlsx or .csv", place) from None
    return [(line, row + [""] * (width - len(row))) for line, row in rows]


def _chosen(book: Any, name: str | None, place: Place) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is not None:
        if name not in sheets:
            raise InputError(f"There is no sheet '{name}'", suggest(name, sheets), place)
        return sheets[name]
    filled = [title for title, sheet in sheets.items() if any(_filled_rows(sheet))]
    if len(filled) > 1:
        raise InputError(f"The workbook has the sheets {', '.join(filled)}", "Choose one with --sheet", place)
    return sheets[filled[0]] if filled else book.worksheets[0]


def _filled_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # what a file says of its size is often wrong
    for line, values in zip(range(1, _MOST_ROWS + 1), sheet.iter_rows(values_only=True), strict=False):
        row = [_text(value) for value in values]
        while row and not row[-1].strip():
            row.pop()
        if row:
            yield line, row


def _text(value: object) -> str:
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
