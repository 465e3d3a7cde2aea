"""XES (IEEE 1849) logs, plain or gzipped. They are streamed, and a document type, which could expand, is refused."""

import gzip
import zlib
from dataclasses import replace
from pathlib import Path
from xml.parsers import expat

import numpy as np
import pandas as pd

from tempo.errors import InputError, Place
from tempo.files import PathLike
from tempo.learning.events import MOST_EVENTS, EventLog
from tempo.learning.options import Reading
from tempo.learning.tabular import from_events
from tempo.progress import checkpoint
from tempo.tables import Table

_NAME, _TIME, _LIFECYCLE = "concept:name", "time:timestamp", "lifecycle:transition"
_MOST_BYTES, _CHUNK, _DEEPEST = 2_000_000_000, 1 << 22, 100


class _Collector:
    """Keeps the attributes `keys` of each event. Nested attributes and global defaults describe no event."""

    def __init__(self, source: str, keys: list[str]) -> None:
        self.source, self.parser = source, expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.StartDoctypeDeclHandler = self._doctype
        self.open: list[str] = []
        self.names: list[str] = []
        self.cases: list[int] = []
        self.lines: list[int] = []
        self.values: dict[str, list[str]] = {key: [] for key in keys}

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, Place(self.source, self.parser.CurrentLineNumber))

    def _doctype(self, *_: object) -> None:
        raise self.error("XES has no document type, and tempo expands no entities", "Remove the <!DOCTYPE ...>")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        path, tag = self.open, tag.rpartition(":")[2]
        depth = len(path)
        path.append(tag)
        if depth == 3 and path[2] == "event" and path[1] == "trace":
            if (values := self.values.get(attributes.get("key", ""))) is not None:
                values[-1] = attributes.get("value", "")
        elif depth == 2 and path[1] == "trace":
            if tag == "event":
                self.cases.append(len(self.names) - 1)
                self.lines.append(self.parser.CurrentLineNumber)
                for values in self.values.values():
                    values.append("")
            elif attributes.get("key") == _NAME:
                self.names[-1] = attributes.get("value", "")
        elif depth == 1 and tag == "trace":
            self.names.append(str(len(self.names) + 1))
        elif depth == 1 and tag == "event":
            raise self.error("This event is in no trace", "Export the log with its events grouped into traces")
        elif depth == 0 and tag != "log":
            raise self.error(f"The file starts with <{tag[:40]}>, and XES with <log>", "Export it as XES or CSV")
        elif depth > _DEEPEST:
            raise self.error(f"Elements are nested over {_DEEPEST} deep", "Export it without nested attributes")

    def _end(self, _: str) -> None:
        self.open.pop()

    def read(self, path: Path) -> None:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            while chunk := file.read(_CHUNK):
                self.parser.Parse(chunk)
                checkpoint(f"Reading: {len(self.cases):,} events")
                if file.tell() > _MOST_BYTES or len(self.cases) + len(self.names) > MOST_EVENTS:
                    cause = f"The log is over {_MOST_BYTES / 1e9:g} GB or {MOST_EVENTS:,} events"
                    raise self.error(cause, "Learn from a sample of its cases")
                if file.tell() - self.parser.CurrentByteIndex > 4 * _CHUNK:
                    raise self.error(f"One element is over {4 * _CHUNK >> 20} MB", "Export the log without it")
            self.parser.Parse(b"", True)


def _keys(reading: Reading) -> tuple[str, str]:
    return reading.activity_column or _NAME, reading.delay_column or reading.time_column or _TIME


def read_xes(path: PathLike, reading: Reading) -> EventLog:
    """The options that name columns name attributes of events here."""
    place, earlier = Place(str(path)), replace(reading.earlier or Reading(), case_column=None)
    if reading.case_column is not None:
        raise InputError("The cases of an XES log are its traces", "Leave out --case-column", place)
    found = _Collector(place.source, [*_keys(reading), *_keys(earlier), _LIFECYCLE])
    try:
        found.read(Path(path))
    except expat.ExpatError as error:
        raise found.error(f"The file is not XML ({expat.ErrorString(error.code)})", "Export it again") from None
    except (LookupError, UnicodeError):
        raise InputError("The file's encoding is not known", "Export it as UTF-8", place) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("The file is not whole gzip data", "Fetch or pack it again", place) from None
    except OSError as error:
        raise InputError(f"The file cannot be read ({error.strerror})", "Check the path", place) from None
    if not found.cases:
        raise InputError("The log has no events", "Export it with at least one", place)
    reading = replace(reading, earlier=earlier).like_earlier(
        [key for key, values in found.values.items() if any(values)]
    )
    activity, timing = _keys(reading)
    if timing == _TIME:
        reading = replace(reading, time_column=_TIME if any(found.values[_TIME]) else "none")
    values = {key: found.values[key] for key in (activity, timing, _LIFECYCLE)}
    table = Table(pd.DataFrame(values, index=found.lines, dtype=object), place.source)
    return from_events(table, np.array(found.cases), found.names, replace(reading, activity_column=activity), [])
