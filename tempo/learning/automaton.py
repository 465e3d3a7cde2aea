"""A probabilistic real-time automaton, for people and as a file.

In each state the next symbol and the bin of its delay are drawn independently. The edge whose guard holds the delay
gives the next state, and there the case ends or goes on.
"""

import json
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from tempo import wording
from tempo.arrays import Floats, Ints
from tempo.files import PathLike, write_text
from tempo.learning.positions import ENDS, FIRST_SYMBOL, Blocks
from tempo.learning.transitions import Transitions

FORMAT, VERSION = "tempo-automaton", 1

_MOST_ROWS = 30


@dataclass(frozen=True)
class Edge:
    """Taken if `low <= delay < high`. `probability` is its share of the log's moves out of `source`."""

    source: int
    symbol: str
    low: float
    high: float | None
    target: int
    probability: float
    count: int

    @property
    def guard(self) -> str:
        low, high = wording.number(self.low), wording.number(self.high or 0)
        if self.high is None:
            return f"{low} or more" if self.low else ""
        return f"{low} to {high}" if self.low else f"under {high}"


@dataclass(frozen=True)
class Automaton:
    """State 0 is the start.

    By state, `ends` counts the cases that ended there after an event, and `delay_counts` the delays in each bin.
    A symbol that a state has no edge for leads to its `usual_targets`. `prior` is added to each state's counts of
    going on, ending, each symbol, any other symbol and each bin, so that nothing is impossible.
    `columns`, `data_unit` and `time_zone` say how the log was read, so that another like it is scored in the same way.
    """

    symbols: tuple[str, ...]
    edges: tuple[Edge, ...]
    ends: tuple[int, ...]
    usual_targets: tuple[int, ...]
    bin_edges: tuple[float, ...]
    delay_counts: tuple[tuple[int, ...], ...]
    prior: tuple[float, ...]
    time_unit: str | None
    cases: int
    test: str
    significance: float
    columns: dict[str, str]
    notes: tuple[str, ...]
    seconds: float = field(compare=False)
    data_unit: str | None = None
    time_zone: str | None = None

    @property
    def states(self) -> int:
        return len(self.ends)

    @property
    def events(self) -> int:
        return sum(edge.count for edge in self.edges)

    @property
    def blocks(self) -> Blocks:
        return Blocks((2, len(self.symbols) + 1, len(self.bin_edges) + 1))

    @property
    def counts(self) -> Floats:
        """By state, in the order of `prior`."""
        counts, codes = np.zeros((self.states, self.blocks.sizes.sum())), self._codes()
        for edge in self.edges:
            counts[edge.target, 0] += edge.count
            counts[edge.source, FIRST_SYMBOL + codes[edge.symbol]] += edge.count
        counts[:, 0] -= self.ends
        counts[:, ENDS], counts[:, self.blocks.firsts[2] :] = self.ends, self.delay_counts
        return counts

    @property
    def end_probabilities(self) -> list[float]:
        """By state, the share of the log's moves into it that were the last of their case."""
        return self.blocks.shares(self.counts)[:, ENDS].tolist()

    @property
    def cuts(self) -> Floats:
        return np.unique([edge.low for edge in self.edges if edge.low])

    def _codes(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    def table(self) -> Transitions:
        """For the cells between `cuts`. An unknown symbol, the last, changes nothing."""
        cuts, codes = self.cuts, self._codes()
        table = Transitions.by_symbol(np.array([*self.usual_targets, 0]), self.states, len(cuts) + 1)
        table.rows[-1], guarded = np.arange(self.states), list[Ints]()
        for (source, symbol), edges in groupby(self.edges, lambda edge: (edge.source, edge.symbol)):
            lows, targets = zip(*((edge.low, edge.target) for edge in edges), strict=True)
            table.rows[codes[symbol], source] = targets[0] if len(targets) == 1 else self.states + len(guarded)
            if len(targets) > 1:
                guarded.append(np.array(targets)[np.searchsorted(lows[1:], np.append(0, cuts), "right")])
        return Transitions.of(table.rows, np.vstack([table.targets, *guarded]))

    def to_json(self) -> dict[str, Any]:
        derived = {"states": self.states, "events": self.events, "end_probabilities": self.end_probabilities}
        return {"format": FORMAT, "version": VERSION, **derived, **json.loads(json.dumps(asdict(self)))}

    def save(self, path: PathLike) -> None:
        """Write the file that `tempo.load_automaton` reads."""
        write_text(path, json.dumps(self.to_json(), allow_nan=False, indent=1) + "\n")

    def __str__(self) -> str:
        sizes = f"{wording.plural(self.cases, 'case')} and {wording.plural(self.events, 'event')}"
        facts = [f"{sizes}.", columns_read(self.columns), self.time_unit and f"Time unit: {self.time_unit}."]
        shown = set(sorted(self.edges, key=lambda edge: -edge.count)[:_MOST_ROWS])
        ending = self.end_probabilities
        rows = [
            [
                str(edge.source),
                printable(edge.symbol),
                edge.guard or "any",
                str(edge.target),
                f"{edge.probability:.1%}",
                f"{edge.count:,}",
                f"{ending[edge.target]:.1%}",
            ]
            for edge in self.edges
            if edge in shown
        ]
        rest = f" These are the {len(shown)} most used." * (len(shown) < len(self.edges))
        lines = [
            " ".join(filter(None, facts)),
            f"{wording.plural(self.states, 'state')} and {wording.plural(len(self.edges), 'edge')}.{rest}",
            "",
            wording.columns([["From", "Activity", "Delay", "To", "Share", "Events", "Then ends"], *rows]),
        ]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])


def columns_read(columns: dict[str, str]) -> str:
    listed = ", ".join(f"{role} '{name}'" for role, name in columns.items())
    return listed and f"Columns: {listed}."


def printable(text: str, most: int = 60) -> str:
    """A user's label on one line, with no control characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else text[: most - 1] + "…"
