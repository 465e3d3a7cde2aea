"""Examples of what a plan decides, taken from runs on the true delays.

A run shows an action at the very age at which it starts to pay, and only if the clock lives that long. So wherever the
plan waits for an age, a copy of the run is aged to that point or beyond and asked again. Such an example weighs as
much as the chance that the clocks last so long.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from tempo_sim import Simulation
from tempo_sim.protocols import Act, Wait

from tempo.arrays import Bools, Floats, Ints
from tempo.compiler.dynamics import Kind
from tempo.errors import InputError
from tempo.evaluation.batch import Job
from tempo.execution import world
from tempo.execution.baseline import WAIT
from tempo.execution.driver import Driver
from tempo.execution.live import Live
from tempo.execution.policy import Policy
from tempo.explaining.trials import look_cost
from tempo.progress import checkpoint

_MOST_DECISIONS, _MOST_LOOKS, _MOST_CELLS = 3000, 1_500_000, 600_000
_ENOUGH_ACTS, _MOST_PATIENCE = 400, 5  # a plan that seldom acts is watched for up to so many times as long
_LONG_RUNS, _MOST_RUNS, _CORRECTIONS = 8, 400, 48
_LONGEST_SEQUENCE = 200
_EXACT_SHARE = 0.25  # of the copies, those that are asked at the very moment of the review
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True)
class Samples:
    """One row for each decision. Actions are numbered as in `domain.actions`."""

    states: Floats  # the variables, and then the switches
    formulas: dict[str, Floats]
    ages: Floats  # NaN for a clock that does not exist
    available: Bools  # for each action, whether it could be taken or switched on
    chosen: Ints  # WAIT, or an action
    is_off: Bools  # the chosen action was switched off
    instants: Ints  # equal for the decisions of one instant
    weights: Floats


class _Recorder:
    """A controller that follows the plan, and notes what it does."""

    def __init__(self, driver: Driver, seed: int) -> None:
        self.driver, self.random = driver, np.random.default_rng(seed)
        self.live, self.copy = Live(driver, seed), Live(driver, seed)
        formulas = driver.machine.rates[world.MEASURES :]
        self.columns = [np.arange(len(driver.dynamics.variables)), formulas, *driver.starting_guards]
        self._read = np.concatenate(self.columns).astype(int)
        self.rows: list[tuple[Floats, Floats, Floats, int, int]] = []
        self.instant = self.acts = self._earlier_looks = 0

    @property
    def looks(self) -> int:
        return self._earlier_looks + sum(int(live.planner.status[0]["looks"]) for live in (self.live, self.copy))

    def decide(self, time: float) -> Act | Wait:
        live, ages = self.live, self.live.ages
        choice = self._ask(live, ages)
        if isinstance(choice, Wait):
            span = choice.until - time
            shift = self.random.uniform(0, 0.5) * span
            # The plan waits at all ages up to its review, so that needs no asking.
            waited = span - shift if span < math.inf else self.random.random() * (live.run.clocks["due"].min() - time)
            if 0 < waited < math.inf:
                self._note(live, ages + waited * live.run.clocks["running"], ages, WAIT)
            if span < math.inf:
                self._look_ahead(choice.until + shift * (self.random.random() > _EXACT_SHARE), ages)
        return choice

    def _ask(self, live: Live, reached: Floats) -> Act | Wait:
        choice = live.decide(live.time)
        self._note(live, live.ages, reached, choice.action if isinstance(choice, Act) else WAIT)
        return choice

    def _note(self, live: Live, ages: Floats, reached: Floats, move: int) -> None:
        self.rows.append((live.run.registers[self._read], ages, reached, move, self.instant))
        self.instant += move == WAIT
        self.acts += move != WAIT
        if len(self.rows) % 256 == 0:
            checkpoint(f"Watching the plan: {len(self.rows):,} decisions")

    def _look_ahead(self, time: float, reached: Floats) -> None:
        copy = self.copy
        world.copy_run(self.live.run, copy.run)
        copy.advance(time)
        for _ in range(_LONGEST_SEQUENCE):
            if copy.ended:
                break
            if not copy.fire_instant():
                choice = self._ask(copy, reached)
                if isinstance(choice, Wait):
                    break
                copy.act(choice.action)
        self.instant += 1

    def follow(self, seed: int, number: int, start: world.Start, horizon: float) -> Iterator[object]:
        """One run, which yields whenever time passes."""
        self._earlier_looks += int(self.live.planner.status[0]["looks"])
        self.live = Live(self.driver, seed, number, start)
        self.instant += 1
        return Simulation(self.live, self).process(horizon)


class Sampler:
    def __init__(self, policy: Policy, horizon: float, seed: int) -> None:
        # As measures, the formulas are worked out by the simulator.
        domain = replace(policy.domain, measures=tuple(f for f in policy.domain.formulas if not f.value.partial))
        self.driver, self.seed = Driver.of_policy(domain, replace(policy, update_interval=None)), seed
        self.recorder, rate = _Recorder(self.driver, seed), domain.objective.discount_rate
        self.span = min(horizon, 3 / rate) if rate else horizon
        self.most = min(_MOST_DECISIONS, max(300, _MOST_CELLS // len(self.driver.dynamics.moves)))

    def along_the_plan(self) -> Samples:
        for number in range(_MOST_RUNS):
            if self._spent >= 1:
                break
            start = self._start_within(self.driver, number) if 0 < number < _LONG_RUNS else self.driver.start
            self._watch(number, start, 1 / _LONG_RUNS if self.span < math.inf else 1 - self._spent)
        return _tabulate(self.recorder)

    def after_rules(self, leaders: Sequence[Driver]) -> Samples:
        """Add what the plan would do where rules lead: a mistake that is rare may still leave them stuck for good."""
        for number in range(_CORRECTIONS):
            start = self._start_within(leaders[number % len(leaders)], number)
            self._watch(_MOST_RUNS + number, start, 1 / _CORRECTIONS / 4)
        return _tabulate(self.recorder)

    @property
    def _spent(self) -> float:
        recorder, seen = self.recorder, len(self.recorder.rows) / self.most
        seen = min(seen, max(recorder.acts / _ENOUGH_ACTS, seen / _MOST_PATIENCE))
        return max(seen, recorder.looks * look_cost(self.driver) / _MOST_LOOKS)

    def _watch(self, number: int, start: world.Start, share: float) -> None:
        end = self._spent + share
        for _ in self.recorder.follow(self.seed + 1, number, start, self.span):
            if self._spent >= end:
                return

    def _start_within(self, leader: Driver, number: int) -> world.Start:
        """Compiled code gets further into a run than Python could, and so meets the slow clocks at all their ages."""
        if self.span == math.inf:
            return self.driver.start
        time = self.recorder.random.random() * self.span
        job = Job(leader, self.seed, number, np.array([[time]]))
        try:
            while job.resume():
                checkpoint(f"Watching the plan: {job.events:,} events into a run")
        except InputError:  # rules may fail where their trial happened not to
            return self.driver.start
        clocks = job.run.clocks
        ages = (clocks["age"] + (time - clocks["since"]) * clocks["running"]) * clocks["alive"]
        return world.start_from(leader.dynamics, self.driver.start.registers, leader.state(job.run), ages.tolist())


def _tabulate(recorder: _Recorder) -> Samples:
    dynamics, rows = recorder.driver.dynamics, recorder.rows
    widths = [len(columns) for columns in recorder.columns]
    registers = np.reshape([row[0] for row in rows], (len(rows), sum(widths)))
    ages, reached = (np.reshape([row[i] for row in rows], (len(rows), len(dynamics.clocks))) for i in (1, 2))
    moves, instants = (np.array([row[i] for row in rows], int) for i in (3, 4))

    hazards = np.zeros(len(rows))
    for clock, age, before in zip(dynamics.clocks, ages.T, reached.T, strict=True):
        if clock.law and (aged := age > before).any():
            hazards[aged] += clock.law.cumulative_hazard(age[aged]) - clock.law.cumulative_hazard(before[aged])
    possible = hazards < math.inf

    states, formulas, enabled, fits = np.split(registers[possible], np.cumsum(widths)[:-1], axis=1)
    numbers = {action.name: i for i, action in enumerate(dynamics.domain.actions)}
    actions = np.array([*(numbers.get(move.transition.name, WAIT) for move in dynamics.moves), WAIT])
    offs = np.array([*(move.kind == Kind.OFF for move in dynamics.moves), False])
    return Samples(
        states,
        {formula.name: values for formula, values in zip(dynamics.domain.measures, formulas.T, strict=True)},
        ages[possible],
        (enabled == 1) & (fits == 1),
        actions[moves[possible]],
        offs[moves[possible]],
        instants[possible],
        np.maximum(np.exp(-hazards[possible]), _LEAST_WEIGHT),
    )
