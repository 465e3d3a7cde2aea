"""The value of a plan and of lists of rules, run by run, on common random numbers and within a budget of events."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from tempo import threads
from tempo.arrays import Floats
from tempo.errors import Place, TempoError
from tempo.evaluation.batch import Job
from tempo.evaluation.estimates import Evaluation, Interval
from tempo.execution.driver import Driver
from tempo.execution.policy import Policy
from tempo.explaining.rules import RuleList
from tempo.model.builder import rebuild
from tempo.progress import checkpoint

_NAME = "draft"
_LEAST_RUNS, _LEAST_PLANNED_RUNS, _MOST_RUNS = 12, 6, 200_000
_LONGEST_RUN = 100_000  # events, where the objective leaves the choice
_OVERRUN = 12  # rules that need this many times the plan's events are given up
_EVENTS_PER_BUILT_MOVE = 3000  # what it costs to make rules ready to run
_MOVES_OF_A_SMALL_DOMAIN = 16
_DISCOUNTED_SPANS = 10  # what is earned later weighs 5e-5
_LOOKS_PER_EVENT = 8  # of a trial's events, how much of the plan's searching may stand for each


def driver_of(policy: Policy, baseline: Mapping[str, str]) -> Driver:
    """Rules run from their text, so what is measured is what a user would paste."""
    written = rebuild(policy.domain.source, Place("the advice"), baselines={_NAME: dict(baseline)})
    return Driver.of_rules(policy.domain, _NAME, written.baselines[_NAME])


def look_cost(driver: Driver) -> float:
    """The plan's search takes longer over each state that it looks at, the larger the domain is."""
    return max(1, len(driver.dynamics.moves) / _MOVES_OF_A_SMALL_DOMAIN)


def difference(first: Floats, second: Floats) -> Interval:
    """Paired, over the runs that both have made."""
    runs = min(len(first), len(second))
    return Interval.of_mean(first[:runs] - second[:runs])


def run_length(evaluation: Evaluation) -> tuple[float, float]:
    """The time that a run lasts, and about how many events it has."""
    events = evaluation.events / evaluation.runs / len(evaluation.policies) + 4
    if evaluation.domain.objective.kind == "total" or evaluation.horizon is None:
        return math.inf, events
    rate = evaluation.domain.objective.discount_rate
    share = min(1, _DISCOUNTED_SPANS / rate / evaluation.horizon if rate else _LONGEST_RUN / events)
    return evaluation.horizon * share, events * share


class Trials:
    """Each trial has about `events` events. `budget` counts trials of that size, and is for callers to heed."""

    def __init__(self, policy: Policy, evaluation: Evaluation, seed: int, events: float, budget: float) -> None:
        self.policy, self.seed, self.events, self.left = policy, seed, events, budget * events
        horizon, self.run_events = run_length(evaluation)
        runs = int(np.clip(events / self.run_events, _LEAST_RUNS, _MOST_RUNS))
        self.marks = np.full((runs, 1), horizon)
        if policy.domain.objective.kind == "average":
            warm_up = np.random.default_rng(seed).uniform(0.1, 0.2, runs) * horizon
            self.marks = np.column_stack([warm_up, warm_up + 0.8 * horizon])
        self.failures: list[TempoError] = []
        self._known: dict[object, Floats | None] = {}

    @property
    def is_spent(self) -> bool:
        return self.left <= 0

    @cached_property
    def of_plan(self) -> Floats:
        """A plan that searches much makes fewer of the runs."""
        pilot = max(2, len(self.marks) // 50)
        first = self._finish(Job(self.policy.driver, self.seed, 0, self.marks[:pilot]))
        work = (first.planner.status[0]["looks"] + first.events + 1) * look_cost(self.policy.driver)
        runs = max(_LEAST_PLANNED_RUNS, int(pilot * _LOOKS_PER_EVENT * self.events / work))
        rest = Job(self.policy.driver, self.seed, pilot, self.marks[pilot:runs])
        return np.concatenate([first.values, self._finish(rest).values])

    def of_rules(self, rules: RuleList) -> Floats | None:
        """None if they cannot run: they never wait, leave an urgent action, or never reach the end."""
        key = tuple(rules.baseline.items())
        if key not in self._known:
            self._known[key] = self._try(driver_of(self.policy, rules.baseline))
        return self._known[key]

    def of_baseline(self, name: str) -> Floats | None:
        if name not in self._known:
            self._known[name] = self._try(Driver.of_baseline(self.policy.domain, name))
        return self._known[name]

    def _finish(self, job: Job) -> Job:
        while job.resume():
            checkpoint(f"Measuring the plan: {job.events:,} events")
        return job

    def _try(self, driver: Driver) -> Floats | None:
        """Always in two halves, so that the events which it spends are the same on any machine."""
        half = len(self.marks) // 2
        jobs = pending = [Job(driver, self.seed, 0, self.marks[:half]), Job(driver, self.seed, half, self.marks[half:])]
        jobs[0].compile()
        failures: list[TempoError] = []
        while pending and not failures and _events(jobs) <= _OVERRUN * self.run_events * len(self.marks):
            checkpoint(f"Trying simple rules: list {len(self._known) + 1}")
            outcomes = threads.each(_resume, pending)
            failures = [outcome for outcome in outcomes if isinstance(outcome, TempoError)]
            pending = list(compress(pending, outcomes))  # those that failed too
        self.failures += failures[:1]
        self.left -= _events(jobs) + _EVENTS_PER_BUILT_MOVE * len(driver.dynamics.moves)
        return None if pending else np.concatenate([job.values for job in jobs])


def _events(jobs: Sequence[Job]) -> int:
    return sum(job.events for job in jobs)


def _resume(job: Job) -> bool | TempoError:
    try:
        return job.resume()
    except TempoError as failure:
        return failure
