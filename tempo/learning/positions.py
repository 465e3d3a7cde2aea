"""A log as the search sees it: small whole numbers, which do not depend on the unit of time.

A case of n events has n + 1 positions, and the automaton is in some state at each. A position shows up to three
features, one from each block: whether the case ends, the next symbol, and the bin of its delay. The first position of a
case says nothing about ending, or else a start state that cases return to would look like two states.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tempo.arrays import Bools, Floats, Ints
from tempo.learning.events import EventLog

GOES_ON, ENDS, FIRST_SYMBOL = 0, 1, 2


def even_cuts(ascending: Floats, parts: int) -> Floats:
    """Cuts halfway between distinct values, into parts of about equal size. Zero is a part of its own."""
    steps = np.flatnonzero(np.diff(ascending)) + 1
    if len(steps) >= parts:
        wanted = ascending[np.arange(1, parts) * len(ascending) // parts]
        first, beyond = (np.searchsorted(ascending, wanted, side) for side in ("left", "right"))
        common = beyond[(beyond - first) * parts >= len(ascending)]
        steps = np.intersect1d(steps, [*first, *common, np.searchsorted(ascending, 0, "right")])
    return (ascending[steps - 1] + ascending[steps]) / 2


@dataclass(frozen=True, eq=False)
class Positions:
    """`symbols` is -1 where a case ends. Guards lie on `cuts`, which part the delays into `cells`.

    `features` has a column for each block, with `width` where the position shows nothing of that block.
    """

    symbols: Ints
    cells: Ints
    features: Ints
    starts: Ints
    alphabet: int
    cuts: Floats
    bins: int

    @classmethod
    def of(cls, log: EventLog, cuts: Floats, bin_edges: Floats) -> "Positions":
        alphabet, bins = len(log.symbols), len(bin_edges) + 1
        size, width = len(log.codes) + len(log.lengths), FIRST_SYMBOL + alphabet + bins
        starts = np.cumsum(log.lengths + 1) - log.lengths - 1
        symbols, cells = np.zeros(size, np.int16), np.zeros(size, np.int16)
        symbols[starts + log.lengths] = -1
        events = symbols == 0
        symbols[events] = log.codes
        features = np.full((size, 3), width, np.int16)
        features[:, 0] = np.where(events, GOES_ON, ENDS)
        features[starts, 0] = width
        features[events, 1] = FIRST_SYMBOL + log.codes
        features[events, 2] = FIRST_SYMBOL + alphabet
        if log.delays is not None:
            cells[events] = np.searchsorted(cuts, log.delays, "right")
            features[events, 2] += np.searchsorted(bin_edges, log.delays, "right")
        return cls(symbols, cells, features, starts, alphabet, cuts, bins)

    @property
    def width(self) -> int:
        return FIRST_SYMBOL + self.alphabet + self.bins

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints]:
        """As the kernels take them."""
        return self.symbols, self.cells, self.features

    @cached_property
    def blocks(self) -> "Blocks":
        return Blocks((2, self.alphabet, self.bins))


class Blocks:
    """Arithmetic on counts whose last axis holds the three blocks of features side by side."""

    def __init__(self, sizes: tuple[int, int, int]) -> None:
        self.sizes = np.array(sizes)
        self.firsts = np.cumsum(self.sizes) - self.sizes

    def sums(self, values: Floats | Bools) -> Floats:
        return np.add.reduceat(values, self.firsts, axis=-1, dtype=float)

    def spread(self, per_block: Floats) -> Floats:
        return np.repeat(per_block, self.sizes, axis=-1)

    def shares(self, counts: Floats) -> Floats:
        return counts / self.spread(np.maximum(self.sums(counts), 1e-300))

    def narrowed(self, shown: Bools) -> tuple[Ints, "Blocks"]:
        """For each row, features that include all that it shows and few other symbols; and the blocks of those."""
        symbols = shown[:, self.firsts[1] : self.firsts[2]]
        kept = max(1, int(symbols.sum(axis=1).max()))
        features = np.tile(np.r_[: FIRST_SYMBOL + kept, self.firsts[2] : shown.shape[1]], (len(shown), 1))
        features[:, FIRST_SYMBOL:][:, :kept] = FIRST_SYMBOL + np.argsort(~symbols, axis=1, kind="stable")[:, :kept]
        return features, Blocks((2, kept, self.sizes[2]))
