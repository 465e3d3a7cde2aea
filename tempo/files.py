"""Reading users' files, and writing ours whole or not at all."""

import csv
import errno
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO
from uuid import uuid4

from tempo.errors import InputError, LimitError, Place

PathLike = str | os.PathLike[str]


def read_text(path: PathLike, most_bytes: int) -> str:
    place = Place(str(path))
    if "\0" in place.source:
        raise InputError("The name of the file holds a null character", "Write the path with / between folders", place)
    try:
        if Path(path).stat().st_size > most_bytes:
            raise InputError(f"The file is over the limit of {most_bytes / 1e6:g} MB", "Make it smaller", place)
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"The file cannot be read ({error.strerror})", "Check the path", place) from None
    except UnicodeDecodeError as error:
        place = Place(str(path), 1 + error.object.count(b"\n", 0, error.start))
        raise InputError("The file is not UTF-8 text", "Save it as UTF-8 (in Excel, as 'CSV UTF-8')", place) from None


def _unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(f"The file cannot be written ({error.strerror})", "Choose another path", Place(str(path)))


def _target(path: PathLike) -> Path:
    """The file to replace: what a link points to, and never a folder, a socket or a disk."""
    if Path(path).exists() and not Path(path).is_file():
        raise OSError(errno.EINVAL, os.strerror(errno.EISDIR) if Path(path).is_dir() else "It is not a plain file")
    return Path(os.path.realpath(path))


def _stream(path: PathLike) -> PathLike | int | None:
    """What to write through and never replace: a pipe, /dev/null, or our own output, even if that goes to a file."""
    with suppress(OSError):
        own = (number for number in (1, 2) if os.path.samestat(os.stat(path), os.fstat(number)))
        return next(own, path if Path(path).is_fifo() or Path(path).is_char_device() else None)
    return None


def _is_same(path: PathLike, other: PathLike) -> bool:
    try:
        return os.path.samefile(path, other)  # names that differ in letter case may be one file
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def check_writable(path: PathLike, others: Iterable[object] = ()) -> None:
    """Fail before long work if `whole_file` would fail after it, or replace a path among `others`."""
    if _stream(path):
        return
    if any(isinstance(other, str | os.PathLike) and _is_same(path, other) for other in others):
        raise InputError("The output would replace a file of the command", "Choose another name", Place(str(path)))
    try:
        TemporaryFile(dir=next(folder for folder in _target(path).parents if os.path.lexists(folder))).close()
    except OSError as error:
        raise _unwritable(path, error) from None


def whole_file(path: PathLike) -> AbstractContextManager[BinaryIO]:
    """A binary file that reaches `path` only if the block ends well."""
    return _passed_on(path, stream) if (stream := _stream(path)) else _replacing(path)


@contextmanager
def _passed_on(path: PathLike, stream: PathLike | int) -> Iterator[BinaryIO]:
    """By way of a draft, since writers of archives seek."""
    with TemporaryDirectory() as folder:
        with _replacing(draft := Path(folder, "draft")) as file:
            yield file
        try:
            sys.stdout.flush()
            with draft.open("rb") as whole, open(stream, "wb", closefd=not isinstance(stream, int)) as out:
                shutil.copyfileobj(whole, out)
        except BrokenPipeError:  # the reader has seen enough, as `head` does
            pass
        except OSError as error:
            raise _unwritable(path, error) from None


@contextmanager
def _replacing(path: PathLike) -> Iterator[BinaryIO]:
    try:
        target = _target(path)
        draft = target.parent / f".{target.name[:40]}.{uuid4().hex}"
        target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
    except OSError as error:
        raise _unwritable(path, error) from None
    try:
        with file:
            if target.exists():  # a private file stays private
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        raise LimitError(
            f"The file could not be written ({error.strerror})",
            "Free some space or choose another path",
            Place(str(path)),
        ) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with whole_file(path) as file:
        file.write(text.encode())


def write_csv(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    with whole_file(path) as file, TextIOWrapper(file, encoding="utf-8", newline="") as text:
        csv.writer(text).writerows(map(inert, row) for row in rows)
