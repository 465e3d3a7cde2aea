"""Where an automaton goes next, as the search holds it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tempo.arrays import Ints

Numbers = Ints | Sequence[int]


def most_states(alphabet: int) -> int:
    """The search adds none beyond these."""
    return max(250, 2 * alphabet)


@dataclass(frozen=True, eq=False)
class Transitions:
    """A move is a state and a symbol. For a delay in some cell, it leads to `targets[rows[symbol, state], cell]`.

    Few moves have guards, and the others share their rows. So the size does not grow with states, symbols and cells
    all at once. Both arrays are contiguous and of 32 bits, since the kernels are compiled for those.
    """

    rows: Ints
    targets: Ints

    @classmethod
    def of(cls, rows: Ints, targets: Ints) -> "Transitions":
        return cls(np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(targets, np.int32))

    @classmethod
    def by_symbol(cls, targets: Ints, states: int, cells: int) -> "Transitions":
        """Each symbol leads to its target from all states. Row k always leads to state k."""
        return cls.of(np.repeat(targets[:, None], states, axis=1), np.repeat(np.arange(states)[:, None], cells, axis=1))

    @property
    def states(self) -> int:
        return self.rows.shape[1]

    @property
    def cells(self) -> int:
        return self.targets.shape[1]

    def changed(self, symbols: Numbers, sources: Numbers, targets: Ints | Sequence[Ints]) -> "Transitions":
        """These moves get new `targets`, by move and cell."""
        rows = self.rows.copy()
        rows[symbols, sources] = len(self.targets) + np.arange(len(targets))
        return Transitions.of(rows, np.vstack([self.targets, np.reshape(targets, (-1, self.cells))]))

    def with_copy(self, state: int) -> "Transitions":
        """One more state, which nothing leads to yet."""
        return Transitions.of(np.column_stack([self.rows, self.rows[:, state]]), self.targets)
