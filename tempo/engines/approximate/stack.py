"""The phase models of all kinds of part, side by side, solved together by policy iteration.

With prices p on the resources, a part earns its reward rate less p times what it holds. Every objective is solved as a
discounted one: under `average` and `total` the rate is tiny, which also copes with a part that is best left broken.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from tempo.arrays import Bools, Floats, Ints
from tempo.engines.approximate.graphs import Edges, PartGraph
from tempo.engines.approximate.parts import Unsplittable
from tempo.errors import InputError, TempoError
from tempo.progress import checkpoint

WAIT = -1
_TIE = 2e-13  # of a kind's largest value
_MOST_ROUNDS, _MOST_PASSES = 300, 2000


@dataclass(frozen=True, eq=False)
class Solution:
    prices: Floats
    policy: Ints  # the option taken in each row, or WAIT
    values: Floats
    usage: Floats  # of each resource, discounted, from each row on
    ties: Floats


def _matrix(parts: Sequence[Edges], sources: Ints, targets: Ints) -> sparse.csr_array:
    """`sources` and `targets` hold where each part begins, and at their end the size."""
    rows = np.concatenate([edges.sources + first for edges, first in zip(parts, sources, strict=False)])
    columns = np.concatenate([edges.targets + first for edges, first in zip(parts, targets, strict=False)])
    weights = np.concatenate([edges.weights for edges in parts])
    return sparse.csr_array((weights, (rows, columns)), shape=(sources[-1], targets[-1]))


class Stack:
    """`shift_rates` has the rates of each graph's shifts. Without them, a part may shift its signals at will."""

    def __init__(self, graphs: Sequence[PartGraph], discount: float, shift_rates: Sequence[Floats] | None) -> None:
        self.graphs, self.discount = graphs, discount
        self.firsts = firsts = np.cumsum([0, *map(len, graphs)])
        self.size, self.waits = int(firsts[-1]), np.concatenate([graph.waits for graph in graphs])
        self.start = np.concatenate([graph.start * len(graph.kind.members) for graph in graphs])
        self.holds = self.by_row(graph.kind.holds for graph in graphs)
        self.rewards = np.concatenate([graph.rewards for graph in graphs])
        self.own_jumps = self.jumps = _matrix([graph.jumps for graph in graphs], firsts, firsts)
        self.first_options = np.cumsum([0, *(len(graph.option_rows) for graph in graphs)])
        self.outcomes = _matrix([graph.outcomes for graph in graphs], self.first_options, firsts)
        self.rows = np.concatenate([graph.option_rows + first for graph, first in zip(graphs, firsts, strict=False)])
        self.lumps = np.concatenate([graph.option_rewards for graph in graphs])
        if shift_rates:
            shifts = [replace(g.shifts, weights=rates) for g, rates in zip(graphs, shift_rates, strict=True)]
            self.jumps = self.jumps + _matrix(shifts, firsts, firsts)
        else:  # each shift is one more option
            sources = np.concatenate([g.shifts.sources + first for g, first in zip(graphs, firsts, strict=False)])
            targets = np.concatenate([g.shifts.targets + first for g, first in zip(graphs, firsts, strict=False)])
            self.outcomes = sparse.vstack([self.outcomes, sparse.eye_array(self.size, format="csr")[targets]], "csr")
            self.rows, self.lumps = np.append(self.rows, sources), np.append(self.lumps, np.zeros(len(sources)))
        self.jumps.eliminate_zeros()
        self.pace = self.jumps.sum(axis=1) + discount
        self._steps = sparse.vstack([sparse.diags_array(1 / self.pace) @ self.jumps, self.outcomes], format="csr")
        self._order = self._by_age()
        self._ranks = np.argsort(self._order)
        self.policy = self._first_policy()  # where the next solve starts

    def span(self, number: int) -> slice:
        """The rows of one kind."""
        return slice(self.firsts[number], self.firsts[number + 1])

    def options(self, number: int) -> slice:
        """Those of one kind."""
        return slice(self.first_options[number], self.first_options[number + 1])

    def by_row(self, tables: Iterable[Floats]) -> Floats:
        """From a table for each kind, by situation."""
        return np.concatenate([table[graph.situations] for graph, table in zip(self.graphs, tables, strict=True)])

    def worst(self, vector: Floats) -> Floats:
        """The largest entry of each kind."""
        return np.maximum.reduceat(vector, self.firsts[:-1])

    def _best(self, worth: Floats) -> tuple[Floats, Ints]:
        """For each row, the most that an option is worth, and the first that is."""
        most, best = np.full(self.size, -np.inf), np.full(self.size, WAIT)
        np.maximum.at(most, self.rows, worth)
        winners = np.flatnonzero(worth == most[self.rows])[::-1]
        best[self.rows[winners]] = winners
        return most, best

    def _by_age(self) -> Ints:
        """Old rows first, and last the few to which a renewal leads back. This keeps the factors of a system sparse."""
        ages, steps = np.concatenate([graph.phases.sum(axis=1) for graph in self.graphs]), self._steps.tocoo()
        sources, is_renewed = np.append(np.arange(self.size), self.rows)[steps.row], np.zeros(self.size, bool)
        is_renewed[steps.col[ages[steps.col] < ages[sources]]] = True
        return np.lexsort([-ages, is_renewed, np.repeat(np.arange(len(self.graphs)), np.diff(self.firsts))])

    def _first_policy(self) -> Ints:
        policy, rests = np.full(self.size, WAIT), self.waits.copy()
        while not rests.all():
            chance, best = self._best(self.outcomes @ rests.astype(float))
            if not (found := ~rests & (chance > 0)).any():
                raise self._trouble(~rests, "Time can never pass", "Make each step turn its own condition false")
            policy[found], rests = best[found], rests | found
        return policy

    def _trouble(self, rows: Bools, cause: str, remedy: str) -> TempoError:
        row = int(rows.argmax())
        number = int(np.searchsorted(self.firsts, row, side="right")) - 1
        graph = self.graphs[number]
        moves = graph.option_moves[graph.option_rows == row - self.firsts[number]]
        transition = graph.kind.dynamics.moves[moves[0] if len(moves) else 0].transition
        if graph.kind.levels:
            return Unsplittable(f"{cause.lower()} around {transition.name} for some state of the other parts", remedy)
        return InputError(f"{cause}, through {transition.name}", remedy, transition.place)

    def _chosen(self, policy: Ints) -> sparse.csr_array:
        return self._steps[np.where(policy == WAIT, np.arange(self.size), self.size + policy)]

    def _check_ends(self, policy: Ints, steps: sparse.csr_array) -> None:
        """A policy that never comes to wait can only have been chosen for what its loop gains."""
        rests = policy == WAIT
        while not rests.all():
            if not (found := ~rests & (steps @ rests.astype(float) > 0)).any():
                raise self._trouble(~rests, "A loop gains value in no time", "Give one of its steps a delay or a cost")
            rests = rests | found

    def at_rest(self, policy: Ints, vectors: Floats) -> Floats:
        """From each row, the expected entries at the row where the policy comes to wait."""
        steps, rests = self._chosen(policy), (policy == WAIT)[:, None]
        for _ in range(_MOST_PASSES):
            if np.allclose(vectors, vectors := np.where(rests, vectors, steps @ vectors)):
                break
        return vectors

    def until_idle(self, policy: Ints, held: Floats) -> Floats:
        """From each row, the integral of what is held until the part waits with nothing, if no work is broken off."""
        policy = np.where(self.waits & (held > 0), WAIT, policy)
        goes_on = sparse.diags_array(1.0 * ((policy != WAIT) | (held > 0)))
        return self._sum(goes_on @ self._chosen(policy), (policy == WAIT) * held / self.pace)

    def _factors(self, steps: sparse.csr_array) -> SuperLU:
        """Of the transposed system, in `_order`. Its diagonal dominates, so it needs no pivoting."""
        ordered = steps[self._order]
        ordered = sparse.csr_array((ordered.data, self._ranks[ordered.indices], ordered.indptr), steps.shape)
        system = sparse.eye_array(self.size, format="csr") - ordered
        return splu(system.T, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)

    def _sum(self, steps: sparse.csr_array, earned: Floats) -> Floats:
        """The expected sum along the steps."""
        return self._factors(steps).solve(earned[self._order], trans="T")[self._ranks]

    def visits(self, policy: Ints) -> Floats:
        """How often the fleet's parts enter each row, by unit of time."""
        return self.discount * self._factors(self._chosen(policy)).solve(self.start[self._order])[self._ranks]

    def solve(
        self, rewards: Floats, prices: Floats, holds: Floats | None = None, spends: Floats | None = None
    ) -> Solution:
        """The best policy at these prices, starting from the last one found. Each option pays for what it `spends`."""
        holds, policy = self.holds if holds is None else holds, self.policy
        spends = np.zeros((len(self.lumps), len(prices))) if spends is None else spends
        lumps = self.lumps - spends @ prices
        rates = np.column_stack([rewards - holds @ prices, holds]) / self.pace[:, None]
        for _ in range(_MOST_ROUNDS):
            checkpoint(f"Solving the parts: {self.size:,} states")
            steps, acts = self._chosen(policy), policy != WAIT
            self._check_ends(policy, steps)
            earned = rates * ~acts[:, None]
            earned[acts, 0], earned[acts, 1:] = lumps[policy[acts]], spends[policy[acts]]
            solved = self._sum(steps, earned)
            ties = _TIE * np.repeat(self.worst(np.abs(solved[:, 0]) + np.abs(earned[:, 0])), np.diff(self.firsts))
            values = solved[:, 0]
            waiting = np.where(self.waits, rates[:, 0] + self.jumps @ values / self.pace, -np.inf)
            most, best = self._best(lumps + self.outcomes @ values)
            better = np.maximum(waiting, most) > values + ties
            if not better.any():
                break
            policy = np.where(better, np.where(waiting >= most, WAIT, best), policy)
        self.policy = policy
        return Solution(prices, policy, values, solved[:, 1:], ties)

    def gains(self, rewards: Floats, solution: Solution) -> tuple[Floats, Floats]:
        """For each option, the rate at which putting it off loses value; and how that grows with each price."""
        solved = np.column_stack([solution.values, -solution.usage])
        rates = np.column_stack([rewards - self.holds @ solution.prices, -self.holds])
        worth = self.outcomes @ solved
        worth[:, 0] += self.lumps - 4 * solution.ties[self.rows]
        gains = self.pace[self.rows, None] * worth - (rates + self.jumps @ solved)[self.rows]
        return np.where(self.waits[self.rows], gains[:, 0], np.inf), gains[:, 1:]

    def losses(self, rewards: Floats, solution: Solution) -> tuple[Floats, Floats]:
        """Against a solution: the rate at which waiting in each row loses value, and what each option loses."""
        values, paid = solution.values, self.holds @ solution.prices
        late = np.where(solution.policy == WAIT, 0, self.pace * values - self.jumps @ values - rewards + paid)
        return late - paid, values[self.rows] - self.lumps - self.outcomes @ values

    def ceiling(self, rates: Floats, lumps: Floats, values: Floats, is_average: bool) -> float:
        """No policies of the parts earn more in sum, whatever `values` are (MacQueen 1966, Odoni 1969)."""
        for _ in range(_MOST_PASSES):
            most = self._best(lumps + self.outcomes @ values)[0]
            if not (most > values + 4e-16 * np.abs(values)).any():
                break
            values = np.maximum(values, most)
        residual = rates + self.jumps @ values - (self.pace - is_average * self.discount) * values
        rounding = 4e-15 * (np.abs(rates) + 2 * self.pace * np.abs(values))
        members = [len(graph.kind.members) for graph in self.graphs]
        excess = float(self.worst(np.where(self.waits, residual + rounding, -np.inf)) @ members)
        return excess if is_average else float(self.start @ values) + excess / self.discount
