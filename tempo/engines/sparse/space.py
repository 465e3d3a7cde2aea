"""The sparse engine's side of the `Space` interface. Its vectors are numpy arrays."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tempo.arrays import Bools, Floats, Ints
from tempo.engines.space import Sweep
from tempo.engines.sparse import backups
from tempo.engines.sparse.backups import ROUNDING, WAIT
from tempo.engines.sparse.graph import DROPPED, GOAL, PASSING, WAITS, Exploration, Sources
from tempo.engines.sparse.iteration import PolicyIteration
from tempo.engines.sparse.linear import LinearSolver
from tempo.engines.table import ValueTable, keyed_table
from tempo.errors import LimitError
from tempo.progress import checkpoint, reserve
from tempo.threads import in_halves

_FAR_BELOW = 1e9
_MANY_PASSES, _MOST_VISITS = 10_000, 5e8  # a loop in no time may pass either, but not both
_WORKING_BYTES_PER_STATE = 150


class SparseSpace:
    def __init__(self, exploration: Exploration) -> None:
        self.exploration, self.mdp, self.graph = exploration, exploration.mdp, exploration.graph
        self.size = len(self.graph.status)
        reserve(_WORKING_BYTES_PER_STATE * self.size + 6 * len(self.graph.target), f"solving for {self.size:,} states")
        self.states = np.ones(self.size, bool)
        self.waits, self.goal = self.graph.status == WAITS, self.graph.status == GOAL
        self.reward_rate, self.exit_rate = self.graph.reward_rate, self.graph.exit_rate
        self.largest_lump = float(np.abs(self._numbers("reward")).max(initial=0))
        self.has_outcomes = bool((self._numbers("probability") < 1).any())
        self._backward, self._is_ordered = self._direction()
        self.linear = LinearSolver(self.size, exploration.width)
        self.policy = np.full(self.size, WAIT, np.int32)
        self.rounds = self._passes = 0
        self._must_act: Bools | bool = False  # goal states that are no end to the controller, and where it cannot wait

    def _direction(self) -> tuple[bool, bool]:
        """Whether most choices lead to later states, and whether one pass against them settles every sequence."""
        targets, has_choices = self.graph.choices["target"], np.diff(self.graph.first_choice) > 0
        is_later = targets > self._owners(self.graph.first_choice)
        backward = bool(2 * np.count_nonzero(is_later) > len(targets))
        return backward, not (has_choices[targets] & (is_later != backward)).any()

    def _numbers(self, field: str) -> Floats:
        """The distinct probabilities or rewards of the choices."""
        is_used = np.zeros(len(self.graph.numbers), bool)
        is_used[self.graph.choices[field]] = True
        return self.graph.numbers[is_used]

    def where(self, condition: Bools, then: Floats | float, otherwise: Floats | float) -> Floats:
        return np.where(condition, then, otherwise)

    def span(self, vector: Floats, over: Bools) -> tuple[float, float]:
        entries = vector[over]
        return float(entries.min(initial=np.inf)), float(entries.max(initial=-np.inf))

    def at_start(self, vector: Floats) -> float:
        return float(vector[: len(self.exploration.start)] @ self.exploration.start)

    def example(self, states: Bools) -> list[int] | None:
        return self.exploration.layout.unpack(self.exploration.keys[states.argmax()]).tolist() if states.any() else None

    def leads_to(self, target: Bools, within: Bools, timed: bool) -> Bools:
        reached = target & within
        self.attract(reached, within, timed, self.policy.copy(), False)
        return reached

    def attract(self, reached: Bools, within: Bools, timed: bool, policy: Ints, fixed: bool) -> None:
        """Add to `reached` all states that can get there: by any policy, or by the given one if it is `fixed`."""
        if not backups.attract(self.graph, reached, within, timed, policy, fixed):
            queue = np.empty(self.size, np.int32)
            backups.attract_sources(self.graph, reached, within, timed, policy, fixed, self._sources, queue)

    @cached_property
    def _sources(self) -> Sources:
        graph, shape = self.graph, (self.size, self.size)
        lists = (graph.target, graph.first_jump), (graph.choices["target"].copy(), graph.first_choice)
        jumps, choices = (csr_array((np.ones(len(ends), bool), ends, firsts), shape).tocsc() for ends, firsts in lists)
        edges = jumps + choices
        return Sources(edges.indptr.astype(np.int64), edges.indices.astype(np.int32, copy=False))

    def avoids(self, target: Bools) -> Bools:
        from tempo.engines.sparse.avoiding import confine

        inside = self.states & ~target
        confine(self.graph, inside)
        return inside

    def end(self, states: Bools) -> None:
        graph, counts = self.graph, np.diff(self.graph.first_choice)
        self._must_act = states & ~self.waits & ~self.goal
        self.goal, self.waits = self.goal | states, self.waits & ~states
        self.graph = graph._replace(
            status=np.where(states, GOAL, graph.status).astype(graph.status.dtype),
            first_choice=np.append(0, np.cumsum(counts * ~states)),
            choices=graph.choices[np.repeat(~states, counts)],
        )

    def keep(self, states: Bools, waits: Bools) -> None:
        self.waits = waits & states & (self.drift(np.zeros(self.size), (~states).astype(float)) == 0)
        if not states.all():
            choosers, commands = self._owners(self.graph.first_choice), self.graph.choices["command"]
            groups = np.cumsum(np.append(False, (np.diff(choosers) != 0) | (np.diff(commands) != 0)))[: len(commands)]
            is_safe = np.bincount(groups, ~states[self.graph.choices["target"]])[groups] == 0
            self.states = self.reached(self._edges(self.waits, is_safe))
            self.waits, self.goal = self.waits & self.states, self.goal & self.states
        self.graph.status[:] = np.select([~self.states, self.goal, self.waits], [DROPPED, GOAL, WAITS], PASSING)

    def gaining_loop(self) -> Bools:
        values, policy = np.zeros(self.size), np.full(self.size, WAIT, np.int32)
        if (self._numbers("reward") > 0).any():
            passes = 8
            while True:  # with leave to stop anywhere, a policy that never stops is gaining
                checkpoint("Looking for loops that gain value in no time")
                used = backups.close(
                    self.graph, values, policy, 1.0, 16 * self.grain(values[:0]), False, passes, self._backward
                )
                stops = policy == WAIT
                self.attract(stops, self.states, False, policy, True)
                if not stops.all():
                    state = int(stops.argmin())
                    for _ in range(min(self.size, 1000)):  # walk into the loop itself
                        state = self.graph.choices["target"][self.graph.first_choice[state] + policy[state]]
                    return np.arange(self.size) == state
                if used < passes:
                    break
                passes *= 2
        return ~self.states

    def grain(self, values: Floats) -> float:
        """Gains below this are rounding."""
        return ROUNDING * self.largest_lump + 1e-25 * float(values.max(initial=0))

    def raise_values(self, values: Floats, policy: Ints, grain: float, earn: bool = True, fixed: bool = False) -> None:
        if self._is_ordered:
            backups.close(self.graph, values, policy, float(earn), grain, fixed, 1, self._backward)
            self._passes = 1
            return
        chunk, self._passes = 2 + 10**7 // self.size, 0
        while (
            used := backups.close(self.graph, values, policy, float(earn), grain, fixed, chunk, self._backward)
        ) == chunk:
            self._passes += used
            checkpoint("Solving: following a loop that takes no time")
            if self._passes > max(_MANY_PASSES, _MOST_VISITS / self.size):
                cause = "A loop of random steps that take no time repeats too often to be solved"
                raise LimitError(cause, "Give one of its steps a delay or a cost, or try --engine add")
        self._passes += used

    def closed(self, waiting: Floats, earn: bool) -> tuple[Floats, Ints]:
        """The result of `close`, and a policy that attains it."""
        rests, policy = self.waits | self.goal, np.full(self.size, WAIT, np.int32)
        values, grain = waiting.copy(), ROUNDING * self.largest_lump * earn
        if not rests.all():
            # Random loops in no time converge only from a finite floor.
            low, high = self.span(waiting, rests)
            values[~rests] = low - _FAR_BELOW * (high - low + self.largest_lump * earn)
            values[~self.states], grain = -np.inf, grain + 1e-25 * (high - low)
        self.raise_values(values, policy, grain, earn)
        return values, policy

    def close(self, waiting: Floats, earn: bool = True) -> Floats:
        return self.closed(waiting, earn)[0]

    def follow(self, waiting: Floats, payoff: Floats) -> Floats:
        policy = self.closed(waiting, earn=True)[1]
        rests = self.waits & (policy == WAIT)
        low, high = self.span(payoff, rests)
        values = np.where(rests, payoff, low)
        self.raise_values(values, policy, 1e-25 * (high - low), earn=False, fixed=True)
        return values

    def _drift(self, waiting: Floats, values: Floats) -> tuple[Floats, Floats]:
        drift, sizes = np.empty(self.size), np.empty(self.size)
        in_halves(lambda *span: backups.drift(self.graph, waiting, values, drift, sizes, *span), self.size)
        return drift, sizes

    def drift(self, waiting: Floats, values: Floats) -> Floats:
        return self._drift(waiting, values)[0]

    def sweep(self, waiting: Floats, reward_rate: Floats) -> Sweep:
        values, discount = self.close(waiting), self.mdp.dynamics.domain.objective.discount_rate
        drift, sizes = self._drift(waiting, values)
        drift += reward_rate - discount * waiting
        sizes += (self.exit_rate + discount) * (np.abs(waiting) + self.largest_lump)
        sizes += np.abs(reward_rate)
        sizes *= ROUNDING * (2 + self._passes)
        return Sweep(waiting, values, drift, sizes)

    def sweeps(self, reward_rate: Floats, guess: Sweep | None) -> Iterator[Sweep]:
        if guess is None:  # start from a policy that lets time pass, and under `total` ends
            is_total = self.mdp.dynamics.domain.objective.kind == "total"
            ends = self.goal.copy() if is_total else self.waits.copy()
            self.attract(ends, self.states, is_total, self.policy, False)
        iteration = PolicyIteration(self, reward_rate, guess)
        yield from iteration.sweeps()
        if not len(self.graph.choices):
            yield from self._refined(np.where(self.states, iteration.relative, 0.0), reward_rate)

    def _refined(self, base: Floats, reward_rate: Floats) -> Iterator[Sweep]:
        """With rates 1e10 apart, one float cannot hold a value finely enough. So solve for what the first leaves."""
        drift, sizes = self._drift(base, base)
        decay = self.mdp.dynamics.domain.objective.discount_rate * base
        rounding = 4 * ROUNDING * (sizes + np.abs(reward_rate) + np.abs(decay))
        for rest in PolicyIteration(self, np.where(self.waits, reward_rate + drift - decay, 0.0), None).sweeps():
            yield replace(rest, waiting=base + rest.waiting, values=base + rest.values, slack=rest.slack + rounding)

    def greedy(self, waiting: Floats) -> tuple[Ints, csr_array]:
        """The command that the best policy takes in each state, or -1; and its rates or probabilities of moving."""
        graph, policy, commands = self.graph, self.closed(waiting, earn=True)[1], np.full(self.size, -1)
        commands[policy != WAIT] = graph.choices["command"][(graph.first_choice[:-1] + policy)[policy != WAIT]]
        chosen = commands[self._owners(graph.first_choice)] == graph.choices["command"]
        return commands, self._edges(self.waits & (policy == WAIT), chosen)

    def reached(self, edges: csr_array) -> Bools:
        """The states that the edges lead to from the start."""
        from scipy.sparse.csgraph import dijkstra

        starts = np.arange(len(self.exploration.start))
        return np.isfinite(dijkstra(edges, indices=starts, unweighted=True, min_only=True))

    def _owners(self, firsts: Ints) -> Ints:
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(firsts))

    def _edges(self, waiting: Bools, chosen: Bools) -> csr_array:
        """The jumps of some states, and some entries of the choices."""
        graph, jumpers = self.graph, self._owners(self.graph.first_jump)
        jumps = waiting[jumpers]
        sources = np.concatenate([jumpers[jumps], self._owners(graph.first_choice)[chosen]])
        targets = np.concatenate([graph.target[jumps], graph.choices["target"][chosen]])
        weights = graph.numbers[np.concatenate([graph.rate[jumps], graph.choices["probability"][chosen]])]
        return csr_array((weights, (sources, targets)), shape=(self.size, self.size))

    def sharpened(self, sweep: Sweep, tolerance: float) -> tuple[float, float, Sweep] | None:
        from tempo.engines.sparse.relative import relative_bounds

        if (found := relative_bounds(self, tolerance)) is None:
            return None
        sign, (*ends, values) = self.mdp.dynamics.domain.objective.sign, found
        lower, upper = sorted(sign * end for end in ends)
        return lower, upper, sweep if values is None else replace(sweep, waiting=sign * values, values=sign * values)

    def table(self, sweep: Sweep) -> ValueTable:
        rests = (self.waits | self.goal) ^ self._must_act
        values = np.column_stack([np.where(rests, sweep.waiting, -np.inf), sweep.values])
        return keyed_table(values, self.exploration.layout, self.exploration.keys, self.exploration.buckets)

    def figures(self) -> dict[str, int]:
        return {"transitions": len(self.graph.target) + len(self.graph.choices), "policies_evaluated": self.rounds}
