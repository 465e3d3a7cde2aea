"""Policy iteration, with each evaluation only as exact as the policy deserves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tempo.arrays import Bools, Floats, Ints
from tempo.engines.space import Sweep, Unbounded
from tempo.engines.sparse import backups, classes
from tempo.engines.sparse.backups import WAIT
from tempo.engines.sparse.chain import PolicyChain, policy_chain, room_for_chains
from tempo.engines.sparse.components import settled_values
from tempo.engines.sparse.system import System
from tempo.progress import checkpoint
from tempo.threads import in_halves

if TYPE_CHECKING:
    from tempo.engines.sparse.space import SparseSpace

_WARM_UP_SWEEPS, _PLAIN_ROUNDS, _MOST_ROUNDS = 2, 12, 10_000
_WORTH_SEARCHING, _WORTH_ROUGHNESS = 20_000, 100_000  # states
_ROUGH_DIGITS, _FINE_DIGITS, _MOST_DIGITS = 0.8, 2.0, 6.0  # by which an evaluation cuts the residual
_SETBACK, _HARMLESS_SETBACKS, _SETBACKS_TO_START_OVER = 0.05, 3, 9
_ROUGH_RELAPSES, _MOST_RELAPSES, _MOST_STALLS = 3, 40, 4
_MOST_STAKES, _DAMPED_STAKES = 1e12, 1e8  # values, in units of the most that one jump can earn
_FIRST_DAMPINGS, _GENTLE_DAMPINGS = (3e-2, 2e-3), (3e-2, 2e-3, 1e-4, 1e-5, 1e-6)  # as shares of a typical exit rate
_NEARLY_SETTLED, _WORTH_FINE_DIGITS, _WORTH_BOUNDING = 0.03, 3e-3, 3e-5  # shares of the states whose choice changes
_HORIZONS, _SHORTER_HORIZONS = (1e3, 1e5, 1e7, 1e9), (3e-2, 1e-3, 3e-5)


@dataclass
class _Progress:
    least: float = np.inf  # spread of the residual, under one policy
    stalls: int = 0  # evaluations in a row that have hardly cut it


class PolicyIteration:
    """Under `average`, a policy may have several classes. Their gains then enter the values, times a long horizon.

    A poor policy may take so long to leave some region that iteration cannot find its values, or floats hold them. So
    the first policies of a large model, and any such runaway, are evaluated with an extra discount, the `damping`.
    """

    def __init__(self, space: "SparseSpace", reward_rate: Floats, guess: Sweep | None) -> None:
        self.space, self.graph, self.reward_rate = space, space.graph, reward_rate
        objective = space.mdp.dynamics.domain.objective
        self.kind, self.discount = objective.kind, objective.discount_rate
        pace = space.exit_rate + self.discount
        self.pace = np.where(pace > 0, pace, pace.max(initial=0) or 1.0)
        self.values = np.where(space.states, 0.0, -np.inf) if guess is None else guess.values.copy()
        self.level = -self.values[space.goal][:1] if self.kind == "total" else np.zeros(1)
        self.gains: Floats | float = 0.0
        self.relative, self.horizons = self.values, list(_HORIZONS)
        self.lift: Floats | float = 0.0  # the gains, scaled to the size of the relative values
        self.room = room_for_chains(self.graph)
        has_choices = len(self.graph.choices) > 0
        starts_rough = guess is None and has_choices and space.size > _WORTH_ROUGHNESS
        self.recurrent, self.digits = 0, _ROUGH_DIGITS if starts_rough else _FINE_DIGITS
        self.has_one_class = False  # known of the present policy
        self.damping, self.dampings_left = 0.0, 0 if self.kind == "discounted" else 3
        self.stages: list[float] = []
        self.levels: dict[float, float] = {}  # the last one under each damping
        self.setbacks = 0
        self.is_settled = False
        if guess is None and space.linear.iterates and space.waits.any():
            self.is_settled = self.settle_components()
            if not self.is_settled and has_choices:
                self.warm_up(_FIRST_DAMPINGS)
        self.stake = space.largest_lump + np.abs(reward_rate).max() / self.pace.min()

    def settle_components(self) -> bool:
        """Start from nearly the best values, if the components of a large model are small enough to give them."""
        space = self.space
        if self.kind != "total" or space.size < _WORTH_SEARCHING:
            return False
        if (values := settled_values(self.graph, self.reward_rate, self.values)) is None:
            return False
        self.start_from(self.waiting(values, space.waits), 1.0)
        return True

    def warm_up(self, shares: tuple[float, ...]) -> None:
        """A few sweeps of value iteration give a better first policy than always waiting, with a smaller chain."""
        space = self.space
        typical = float(np.median(self.pace[space.waits][:: 1 + space.size // 10_000]))
        shares = shares[self.kind == "total" :]  # a strong one would put off the end
        self.stages = [share * typical for share in shares if share * typical > 15 * self.discount]
        self.damping = self.stages[0] if self.stages else 0.0
        rate = self.discount + self.damping
        values = np.where(space.states, self.reward_rate / rate, -np.inf)
        inputs = self.graph, self.reward_rate, self.pace + self.damping, rate
        for count in range(_WARM_UP_SWEEPS):
            values = space.close(values) if count else values
            backups.improve(*inputs, values, values, space.policy.copy(), -np.inf, 0, space.size)
        self.start_from(values, 1.0 if self.kind == "total" else rate)

    def start_from(self, waiting: Floats, level_per_value: float) -> None:
        space = self.space
        values, policy = space.closed(waiting, earn=True)
        space.policy[:] = self.ending(np.where((policy == WAIT) & ~space.waits, space.policy, policy))
        self.values[:] = values - values[0]
        self.level = np.array([values[0] * level_per_value])

    @property
    def has_classes(self) -> bool:
        return isinstance(self.gains, np.ndarray)

    def sweeps(self) -> Iterator[Sweep]:
        space, progress, relapses = self.space, _Progress(), 0
        if self.is_settled:
            yield self.sweep(self.values)
        for count in range(_MOST_ROUNDS):
            checkpoint(f"Solving: policy {count + 1}")
            space.rounds += 1
            had_classes, is_exact = self.has_classes, self.evaluate()
            damping = self.damping
            # The long horizon magnifies any error in the gains, and classes then open and close in turn.
            relapses += had_classes and not self.has_classes
            if relapses > _MOST_RELAPSES:
                return
            if relapses > _ROUGH_RELAPSES:
                self.digits = max(self.digits, _FINE_DIGITS)
                space.linear.prefer_factors(space.size)
            policy, changes = self.next_policy(may_travel=count >= _PLAIN_ROUNDS and count % 2 == 1)
            if self.stages:
                if changes <= _NEARLY_SETTLED * space.size or count % 8 == 7:
                    self.stages.pop(0)
                    self.damping = self.stages[0] if self.stages else 0.0
            elif changes <= _WORTH_BOUNDING * space.size or count % 16 == 15 or progress.stalls:
                yield from self.measured(progress, changes)
                self.digits = max(self.digits, _FINE_DIGITS)
                if progress.stalls > _MOST_STALLS or (not changes and (is_exact or self.damping)):
                    if self.damping:
                        self.damping = 0.0
                    elif self.has_classes and len(self.horizons) > 1:
                        yield from self.shorter_horizons()
                    else:
                        return
                    progress = _Progress()
            if changes <= _WORTH_FINE_DIGITS * space.size and not self.stages:
                self.digits = max(self.digits, _FINE_DIGITS)
            self.has_one_class &= np.array_equal(space.policy, policy)
            space.policy[:] = policy
            self.heed_setback(damping)

    def next_policy(self, may_travel: bool) -> tuple[Ints, int]:
        """Also gives the number of changes. A policy that creeps along a chain is helped by letting gains travel."""
        policy = self.improved(travel=False)
        changes = int(np.count_nonzero(policy != self.space.policy))
        if changes and may_travel and not self.has_classes:
            travelled = self.improved(travel=True)
            if np.count_nonzero(travelled != self.space.policy) > changes:
                policy = travelled
        return policy, changes

    def measured(self, progress: _Progress, changes: int) -> Iterator[Sweep]:
        """Yield the present sweep and, if it was not good enough, note whether the residual still falls."""
        yield (sweep := self.sweep(self.values))
        chosen = self.space.waits & (sweep.values <= sweep.waiting)
        spread = np.abs(sweep.residual - self.gains)[chosen].max(initial=0)
        if changes and spread > 100 * sweep.slack.max():  # a new policy starts afresh, unless rounding made it
            progress.least, progress.stalls = np.inf, 0
        else:
            progress.stalls = progress.stalls + 1 if spread >= 0.7 * progress.least else 0
            progress.least = min(progress.least, spread)

    def shorter_horizons(self) -> Iterator[Sweep]:
        """These have less rounding, if they still show the same policy to be the best. Then go on to a longer one."""
        for share in (1, *_SHORTER_HORIZONS):
            sweep = self.sweep(self.relative + share * self.horizons[0] * self.lift)
            yield from (sweep, sweep)  # an unchanged residual is the cue to bound each class
        self.horizons.pop(0)

    def evaluate(self) -> bool:
        """Set the values to those of the policy. Returns whether they are exact to rounding."""
        chain = policy_chain(self.graph, self.space.policy, self.reward_rate, self.room)
        x, level, gains, is_exact = self.solve(chain)
        is_sound = np.abs(x).max(initial=0) <= _MOST_STAKES * self.stake or isinstance(gains, np.ndarray)
        if not np.isfinite(x).all() or (not is_sound and self.dampings_left and not self.damping):
            self.damping, self.dampings_left = self.pace.min() / _DAMPED_STAKES, max(0, self.dampings_left - 1)
            x, level, gains, is_exact = self.solve(chain)
        self.level, self.gains = level, gains
        self.values, self.lift = np.take(np.append(x, -level), chain.row, out=self.relative, mode="wrap"), 0.0
        self.values += chain.lump
        self.values[~self.space.states] = -np.inf
        if isinstance(gains, np.ndarray) and np.ptp(gains) > 1e-11 * np.abs(gains).max():
            stake = np.ptp(x) + self.space.largest_lump + np.abs((self.reward_rate - gains.max()) / self.pace).max()
            self.lift = (gains - gains[0]) * (stake / np.ptp(gains))
            self.values = self.relative + self.horizons[0] * self.lift
        return is_exact

    def heed_setback(self, damping: float) -> None:
        """Exact policy iteration never loses value. If this often does, poor evaluations lead it in circles."""
        level, before = float(self.level[0]), self.levels.get(damping, -np.inf)
        self.levels[damping] = level
        if level >= before - _SETBACK * abs(before):
            return
        self.setbacks += 1
        if self.setbacks > _HARMLESS_SETBACKS:
            self.digits = min(self.digits + 1, _MOST_DIGITS)
        if self.setbacks == _SETBACKS_TO_START_OVER and self.space.linear.iterates:
            self.levels, self.has_one_class, self.gains = {}, False, 0.0
            self.space.linear.prefer_factors(self.space.size)
            self.warm_up(_GENTLE_DAMPINGS)

    def solve(self, chain: PolicyChain) -> tuple[Floats, Floats, Floats | float, bool]:
        """The values of the rows, the level, the gain of each state, and whether they are exact."""
        x = self.values[chain.states]
        if not len(x):
            return x, self.level, 0.0, True
        if self.kind == "average" and not self.damping and (labels := self.closed_classes(chain)) is not None:
            x, gains = classes.evaluate(chain, labels, self.from_scratch)
            return x, self.level, gains[chain.row], self.digits >= _FINE_DIGITS
        loss = (self.discount + self.damping) * chain.time + chain.to_goal
        reference = np.array([max(chain.row[0], 0)])
        system = System(
            chain.weights,
            loss,
            loss if self.kind == "total" else chain.time,
            references=reference,
            outflow=chain.outflow,
        )
        x, level, is_exact = self.space.linear.solve(system, chain.income, (x, self.level), self.digits)
        return x, level, float(level[0]) * (self.damping if self.kind == "total" else 1), is_exact

    def reaching(self, target: Bools, policy: Ints, timed: bool) -> Bools:
        self.space.attract(target, self.space.states, timed, policy, True)
        return target

    def closed_classes(self, chain: PolicyChain) -> Ints | None:
        """For each row its closed class, or -1. None if there is one class only."""
        space = self.space
        if self.has_one_class or self.reaching(np.arange(space.size) == self.recurrent, space.policy, timed=True).all():
            self.has_one_class = True
            return None
        labels = classes.closed(chain)
        self.recurrent, self.has_one_class = int(chain.states[labels.argmax()]), labels.max() <= 0
        return None if self.has_one_class else labels

    def from_scratch(self, system: System, income: Floats) -> tuple[Floats, Floats]:
        x, level = np.zeros(system.size), np.zeros(len(system.references))
        for _ in range(1 if self.digits == _ROUGH_DIGITS and self.kind == "average" else 3):
            x, level, is_exact = self.space.linear.solve(system, income, (x, level), 5)
            if is_exact:
                break
        return x, level

    def improved(self, travel: bool) -> Ints:
        space, income, policy = self.space, self.reward_rate - self.gains, self.space.policy.copy()
        values, grain = self.values.copy(), space.grain(self.values)
        inputs = self.graph, income, self.pace, self.discount + self.damping, self.values
        if travel:
            backups.improve(*inputs[:-1], values, values, policy, grain, 0, space.size)
        else:
            in_halves(lambda *span: backups.improve(*inputs, values, policy, grain, *span), space.size)
        space.raise_values(values, policy, grain)
        return policy if np.array_equal(policy, space.policy) else self.ending(policy)

    def ending(self, policy: Ints) -> Ints:
        """Inexact values can make a loop look like a gain. Keep the old choices wherever the new ones never end."""
        space = self.space
        if space.has_outcomes:
            stuck = ~self.reaching((policy == WAIT) | ~space.states, policy, timed=False)
            policy[stuck] = space.policy[stuck]
        if (
            self.kind == "total"
            and (stuck := space.states & ~self.reaching(space.goal.copy(), policy, timed=True)).any()
        ):
            self.refuse_gaining_classes(policy)
            policy[stuck] = space.policy[stuck]
        return policy

    def refuse_gaining_classes(self, policy: Ints) -> None:
        chain = policy_chain(self.graph, policy, self.reward_rate, self.room)
        labels = classes.closed(chain)
        x, gains = classes.gains(chain, labels, self.from_scratch)
        inside = chain.states[labels >= 0]
        sizes = np.abs(chain.income[labels >= 0]) + self.pace[inside] * (np.abs(x) + self.space.largest_lump)
        noise = np.zeros(len(gains))
        np.maximum.at(noise, labels[labels >= 0], backups.ROUNDING * sizes)
        if (gaining := (gains > noise)[labels[labels >= 0]]).any():
            raise Unbounded(np.isin(np.arange(self.space.size), inside[gaining]))

    def waiting(self, values: Floats, where: Bools) -> Floats:
        """The values, with those of waiting for one jump in their place in some states."""
        space, values = self.space, np.where(self.space.states, values, 0.0)
        rise = (self.reward_rate - self.gains + space.drift(values, values) - self.discount * values) / self.pace
        return np.where(where, values + rise, values)

    def sweep(self, values: Floats) -> Sweep:
        space = self.space
        sweep = space.sweep(self.waiting(values, space.waits & (space.policy != WAIT)), self.reward_rate)
        return replace(sweep, gains=self.gains) if self.has_classes else sweep
