"""What a store and its customers see of each other."""

from collections.abc import Mapping, Sequence, Set

import numpy as np

from tempo.arrays import Floats
from tempo.compiler.dynamics import Dynamics
from tempo.engines.approximate.parts import Part, state_number, tabulate
from tempo.engines.approximate.signals import Signal
from tempo.engines.approximate.stocks import Draw, draws_of, is_work, written
from tempo.model import expression as ex
from tempo.model.domain import Transition
from tempo.model.expression import Expr

_BANDS = 5  # of a stock, each with a price of its own
_BACKLOGS, _LEAST_BACKLOG = 7, 7  # the levels from 3 on, and the least that they reach


class Store:
    """Customers watch the `signal`, whose levels tell apart all that they `read`, and a few bands of each stock.

    The store watches the `backlog` of customers that need a draw. Only their solutions show which those are.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        number: int,
        part: Part,
        own: Set[int],
        others: Mapping[int, Transition],
        doers: Mapping[int, int],
        read: Sequence[Expr],
    ) -> None:
        self.number, self.part, self.variables = number, part, dynamics.variables
        self.draws_of = {  # for each outcome
            at: tuple(draws_of(transition, part.stocks, own))
            for at, transition in others.items()
            if written(transition) & part.stocks or (is_work(transition) and ex.reads(transition.when) & own)
        }
        self.draws: list[Draw] = list(dict.fromkeys(d for each in self.draws_of.values() for d in each if d.is_real))
        self.customers = dict.fromkeys(doers[at] for at in self.draws_of)
        self.stocks = sorted(part.stocks)
        taken = [draw.taken(self.variables, stock) for draw in self.draws for stock in self.stocks]
        self.signal = self._signal([*read, *taken])
        count = len(self.customers)
        levels = np.unique(
            np.append([0, 1, 2], np.geomspace(3, max(count / 3, _LEAST_BACKLOG), _BACKLOGS).round()).clip(0, count)
        )
        self.backlog = Signal({}, {}, levels, is_of_a_store=True)

    def _signal(self, read: Sequence[Expr]) -> Signal:
        variables = self.variables
        chosen = tuple(sorted(ex.reads(*read) | self.part.stocks))
        columns = [tabulate(each, chosen, variables) for each in read]
        for stock in self.stocks:
            if any((tabulate(draw.taken(variables, stock), chosen, variables) > 0).any() for draw in self.draws):
                left = tabulate(ex.variable(stock) - variables[stock].low, chosen, variables)
                edges = np.geomspace(1, max(_BANDS, left.max() / 2), _BANDS - 1).round()
                columns.append(np.digitize(left, edges).astype(float))
        _, codes, levels = np.unique(np.column_stack(columns), axis=0, return_index=True, return_inverse=True)
        share = ex.table(state_number(chosen, variables), levels.ravel().astype(float))
        tables, every = {self.number: self.table(share)}, np.arange(len(codes), dtype=float)
        return Signal({self.number: share}, tables, every, chosen, codes, is_of_a_store=True)

    def table(self, expression: Expr) -> Floats:
        """By the store's own state."""
        return tabulate(expression, self.part.variables, self.variables)
