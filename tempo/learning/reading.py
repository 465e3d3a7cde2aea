"""Read a log in any of its formats."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tempo.errors import InputError, Place, suggest
from tempo.files import PathLike
from tempo.learning import strings
from tempo.learning.events import MOST_EVENTS, EventLog
from tempo.learning.options import Reading

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("table", "xes", *strings.FORMATS)


def read_log(source: "PathLike | pd.DataFrame", reading: Reading, negatives: bool = False) -> EventLog:
    """`negatives` keeps the strings that an Abbadingo file labels as outside the language."""
    if reading.format not in (None, *FORMATS):
        raise InputError(f"There is no format '{reading.format}'", suggest(str(reading.format), FORMATS))
    log = _read(source, reading, negatives)
    if not len(log.codes):
        raise InputError("The log has no events", "Give at least one", Place(log.source))
    if len(log.codes) > MOST_EVENTS:
        raise InputError(f"The log has over {MOST_EVENTS:,} events", "Use a sample of its cases", Place(log.source))
    return log


def _read(source: "PathLike | pd.DataFrame", reading: Reading, negatives: bool) -> EventLog:
    """Strings are read without pandas, which takes more time and memory than most of them do."""
    if not isinstance(source, str | os.PathLike):
        from tempo.learning.tabular import from_frame

        return from_frame(source, reading)
    name, kind = Path(source).name.lower(), reading.format
    if kind == "xes" or (kind is None and name.removesuffix(".gz").endswith((".xes", ".xml"))):
        from tempo.learning.xes import read_xes

        return read_xes(source, reading)
    if name.endswith((".gz", ".zip")):
        raise InputError("Only XES is read packed, as .xes.gz", "Unpack the file", Place(str(source)))
    if kind in strings.FORMATS or (not (kind or name.endswith((".csv", ".tsv"))) and _starts_as_strings(source)):
        return strings.read_strings(source, reading, negatives)
    from tempo.learning.tabular import from_file

    return from_file(source, reading)


def _starts_as_strings(path: PathLike) -> bool:
    with suppress(OSError):
        if Path(path).is_file():  # a pipe can be read only once
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return bool(strings.HEADER.match(file.read(1000)))
    return False  # the reader of tables says what is wrong
