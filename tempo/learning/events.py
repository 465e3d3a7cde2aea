"""An event log in memory."""

import unicodedata
from dataclasses import dataclass, field

from tempo.arrays import Floats, Ints

MOST_EVENTS, MOST_SYMBOLS = 20_000_000, 1000
SHORTEST_DELAY, LONGEST_DELAY = 1e-30, 1e30  # one that is shorter counts as 0, since no law could be fitted to it


def plain(label: str) -> str:
    """One spelling for labels that nobody could tell apart."""
    return label if label.isascii() else unicodedata.normalize("NFC", label).replace("\xa0", " ")


@dataclass(frozen=True, eq=False)
class EventLog:
    """The events of one case after another. `codes` index `symbols`, and an untimed log has no `delays`.

    `columns` says what was read for each role, and `notes` what was done about the log's oddities.
    """

    cases: list[str]
    lengths: Ints
    symbols: tuple[str, ...]
    codes: Ints
    delays: Floats | None
    source: str
    time_unit: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
