"""The formats of grammatical inference: a line with the numbers of strings and symbols, then one string on each line.

pautomac    length symbol ...
abbadingo   label length symbol ...
rti         length symbol delay ...    or, as in the older RTI, with a label first
"""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np

from tempo import wording
from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.learning.events import LONGEST_DELAY, EventLog
from tempo.learning.options import Reading

HEADER = re.compile(r"\s*(\d{1,18})[ \t]+\d+[ \t]*\n")
_MOST_BYTES = 200_000_000

Lines = dict[int, str]  # split only when they are needed, since all cells at once take twenty times the memory


@dataclass(frozen=True)
class _Layout:
    name: str
    labelled: bool
    timed: bool

    def misfit(self, lines: Lines) -> int | None:
        """The first line whose stated length is not its length."""
        for line, text in lines.items():
            cells = text.split()
            events, odd = divmod(len(cells) - 1 - self.labelled, 1 + self.timed)
            if odd or events < 0 or cells[self.labelled] != str(events):
                return line
        return None


_LAYOUTS = (
    _Layout("pautomac", False, False),
    _Layout("abbadingo", True, False),
    _Layout("rti", False, True),
    _Layout("rti", True, True),
)
FORMATS = tuple(dict.fromkeys(layout.name for layout in _LAYOUTS))


def read_strings(path: PathLike, reading: Reading, negatives: bool) -> EventLog:
    """Cases are named after their lines. Without `negatives`, strings with the label 0 are left out."""
    text, source = read_text(path, _MOST_BYTES), str(path)
    if not (header := HEADER.match(text)):
        cause = "The first line must have the number of strings and the number of symbols"
        raise InputError(cause, "Add a line such as '100 4'", Place(source, 1))
    reading = reading.like_earlier(())
    first = header[0].count("\n") + 1
    lines = {line: each for line, each in enumerate(text[header.end() :].split("\n"), first) if each.strip()}
    if len(lines) != int(header[1]):
        cause = f"The first line announces {int(header[1]):,} strings, but there are {len(lines):,}"
        raise InputError(cause, "Check that the file is whole, or correct the number", Place(source, first - 1))
    layout, notes = _layout(lines, source, reading.format), []
    if layout.labelled and not negatives and set(map(_label, lines.values())) - {"-1"} == {"0", "1"}:
        lines = {line: each for line, each in lines.items() if _label(each) != "0"}
        notes.append(f"Left out as negative examples: {wording.plural(int(header[1]) - len(lines), 'string')}.")
    start, step, is_timed = 1 + layout.labelled, 1 + layout.timed, layout.timed and reading.time_column != "none"
    numbers, lengths, codes, delays = defaultdict[str, int](count().__next__), [], array("q"), array("d")
    for line, each in lines.items():
        cells = each.split()
        lengths.append((len(cells) - start) // step)
        codes.extend(map(numbers.__getitem__, cells[start::step]))
        if is_timed:
            delays.extend([_delay(token, source, line) for token in cells[start + 1 :: 2]])
    symbols = sorted(numbers)
    ranks = np.argsort([numbers[symbol] for symbol in symbols])
    times, unit = reading.converted(np.array(delays), reading.data_unit) if is_timed else (None, None)
    names = [f"line {line}" for line in lines]
    return EventLog(
        names, np.array(lengths), tuple(symbols), ranks[np.array(codes)], times, source, unit, notes=tuple(notes)
    )


def _label(text: str) -> str:
    return text.split(maxsplit=1)[0]


def _layout(lines: Lines, source: str, wanted: str | None) -> _Layout:
    misfits = {layout: layout.misfit(lines) for layout in _LAYOUTS if wanted in (None, layout.name)}
    fitting = [layout for layout, line in misfits.items() if line is None]
    if not lines:
        raise InputError("The file has no strings", "Put one on each line", Place(source))
    if not fitting:
        layout = max(misfits, key=lambda layout: misfits[layout] or 0)
        cause = f"In the {layout.name} format, this string does not have the length that it states"
        raise InputError(cause, "Correct the line, or name the format with --format", Place(source, misfits[layout]))
    if len(names := list(dict.fromkeys(layout.name for layout in fitting))) > 1:
        raise InputError(f"The file fits the formats {wording.listing(names)}", "Choose with --format", Place(source))
    return fitting[0]


def _delay(token: str, source: str, line: int) -> float:
    try:
        if 0 <= (delay := float(token)) < LONGEST_DELAY:
            return delay
    except ValueError:
        pass
    raise InputError(f"'{token[:40]}' is not a delay", "Give a number such as 2.5, 0 or more", Place(source, line))
