"""A part sees the rest of the fleet only through signals.

A signal is a sum of shares, each a function of one part's own state: either the state of a single neighbour, or a pool
such as the number of stopped pumps.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.model.expression import Expr

_MOST_LEVELS, _LEAST_LEVELS, _USUAL_CONTEXTS = 12, 4, 150
_MOST_VALUES = 20_000


@dataclass(eq=False)
class Signal:
    """A watcher reads the sum of the other parts' shares, as the nearest of the `levels`."""

    shares: dict[int, Expr]
    tables: dict[int, Floats]  # each share, in each own state of its part
    levels: Floats
    variables: tuple[int, ...] | None = None  # of a neighbour, those that the levels number; None for a pool
    codes: Ints | None = None  # of a store, whose levels each stand for several states: one of those
    is_of_a_store: bool = False
    most_levels: int = _MOST_LEVELS
    terms: list[Expr] = field(default_factory=list)  # of the reward, those that read this pool and nothing else

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The least and the most that a watcher may see."""
        lows, highs = (np.array([end(table) for table in self.tables.values()]) for end in (np.min, np.max))
        return lows.sum() - max(0, lows.max()), highs.sum() - min(0, highs.min())

    @cached_property
    def is_whole(self) -> bool:
        return all((table % 1 == 0).all() for table in self.tables.values())

    @property
    def is_exact(self) -> bool:
        """Whether each value has a level of its own."""
        low, high = self.reach
        return self.variables is not None or (self.is_whole and len(self.levels) > high - low)

    @property
    def is_anonymous(self) -> bool:
        """Whether parts that watch two such signals can be one kind. Others may differ in their prices or levels."""
        return not (self.terms or self.is_of_a_store) and self.is_exact

    @cached_property
    def rounding(self) -> float:
        """More than what adding the shares in another order can change."""
        return 0.0 if self.is_whole else 1e-9 * sum(np.abs(table).max() for table in self.tables.values())

    def rest_of(self, other: "Signal") -> float | None:
        """The constant that two pools of whole numbers add up to, if they do."""
        if self.tables.keys() != other.tables.keys() or other.is_of_a_store or not (self.is_whole and other.is_whole):
            return None
        sums = [table + other.tables[part] for part, table in self.tables.items()]
        return None if any(np.ptp(each) for each in sums) else float(sum(each[0] for each in sums))

    def narrow(self, low: float, high: float) -> None:
        levels = np.linspace(low, high, self.most_levels)
        self.levels = np.unique(levels.round() if self.is_whole else levels)

    def values(self) -> Floats | None:
        """All the values of the sum, unless there are very many."""
        found = np.zeros(1)
        for table in self.tables.values():
            sums = np.unique(np.add.outer(found, np.unique(table)))
            found = sums[np.diff(sums, prepend=-np.inf) > self.rounding / len(self.tables)]
            if len(found) > _MOST_VALUES:
                return None
        return found


def contexts(signals: Iterable[Signal]) -> int:
    return math.prod(len(signal.levels) for signal in signals)


def coarsen(signals: Sequence[Signal]) -> None:
    """A part that watches several pools sees fewer levels of each."""
    pools = [signal for signal in signals if signal.variables is None and not signal.is_of_a_store]
    while pools and contexts(signals) > _USUAL_CONTEXTS:
        finest = max(pools, key=lambda pool: len(pool.levels))
        if len(finest.levels) <= _LEAST_LEVELS:
            return
        finest.most_levels = len(finest.levels) - 1
        finest.narrow(*finest.reach)
