"""One run in SimPy, with a record of what happened."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from typing import Any

import numpy as np
from tempo_sim import Simulation

from tempo import wording
from tempo.compiler.dynamics import Kind, Move
from tempo.errors import LimitError
from tempo.evaluation.estimates import value_name
from tempo.execution.driver import Driver
from tempo.execution.gauges import Gauge, as_sampled, gauges_of
from tempo.execution.live import Live
from tempo.execution.world import DURATION, MEASURES, VALUE
from tempo.model.domain import Domain
from tempo.progress import checkpoint

MOST_STEPS = 2_000_000
_KINDS = {Kind.FIRE: "event", Kind.FORCED: "event", Kind.TAKE: "action", Kind.ON: "on", Kind.OFF: "off"}


@dataclass(frozen=True)
class Step:
    """What happened, and the situation just after it. `earned` is the running total, discounted if the objective is.

    The situation is spelled out only when asked for: the beliefs of a fleet would take megabytes a step.
    """

    time: float
    kind: str  # start, event, action, on or off
    name: str
    outcome: int | None
    earned: float
    _numbers: bytes = field(repr=False)  # the codes of the domain's variables, and then the ages
    _gauges: Sequence[Gauge] = field(repr=False, compare=False)
    _driver: Driver = field(repr=False, compare=False)

    @property
    def state(self) -> dict[str, str]:
        pairs = zip(self._driver.dynamics.domain.variables, np.frombuffer(self._numbers).tolist(), strict=False)
        return {variable.name: variable.show(int(code)) for variable, code in pairs}

    def _aged(self) -> list[tuple[Gauge, float]]:
        ages = np.frombuffer(self._numbers)[len(self._driver.dynamics.domain.variables) :].tolist()
        return [(gauge, age) for gauge, age in zip(self._gauges, ages, strict=True) if not math.isnan(age)]

    @property
    def ages(self) -> dict[str, float]:
        return {gauge.name: age for gauge, age in self._aged()}

    @property
    def beliefs(self) -> dict[str, list[float]]:
        return {gauge.name: gauge.belief(age) for gauge, age in self._aged()} if self._driver.policy else {}


@dataclass(frozen=True)
class SimulatedRun:
    """Under `average`, the value is the mean over the whole run, start-up included."""

    domain: Domain
    policy: str
    value: float
    measures: Mapping[str, float]
    duration: float
    events: int
    seed: int
    steps: tuple[Step, ...]

    def rows(self) -> Iterator[list[object]]:
        """The steps as a table. A belief lists only the phases that have a chance, as JSON."""
        variables, clocks = [v.name for v in self.domain.variables], [clock.name for clock in self.domain.clocks]
        first = "time", "policy", "kind", "name", "outcome", "earned"
        yield [*first, *variables, *(f"age({clock})" for clock in clocks), "beliefs"]
        for step in self.steps:
            beliefs = {clock: _likely(belief) for clock, belief in step.beliefs.items()}
            situation = *map(_cell, step.state.values()), *map(step.ages.get, clocks), json.dumps(beliefs)
            yield [step.time, self.policy, step.kind, step.name, step.outcome, step.earned, *situation]

    def to_json(self) -> dict[str, Any]:
        keys = "policy", "value", "duration", "events", "seed"
        return {key: getattr(self, key) for key in keys} | {"measures": dict(self.measures)}

    def __str__(self) -> str:
        sign, name = value_name(self.domain)
        rows = [[name, wording.number(sign * self.value)], *([k, wording.number(v)] for k, v in self.measures.items())]
        length = wording.duration(self.duration, self.domain.time_unit)
        heading = f"One run of {self.policy}: {length}, {wording.plural(self.events, 'event')}, seed {self.seed}."
        return f"{heading}\n{wording.columns(rows)}\nOne run is noisy: `tempo evaluate` gives intervals."


def _likely(belief: list[float]) -> dict[int, float]:
    return {phase: round(belief[phase], 6) for phase in compress(count(), belief) if belief[phase] >= 5e-7}


def _cell(text: str) -> object:
    """Negative numbers must stay numbers in a spreadsheet."""
    return json.loads(text) if text.startswith("-") else text


def simulate_once(driver: Driver, horizon: float, seed: int, record: bool) -> SimulatedRun:
    domain, gauges = driver.dynamics.domain, gauges_of(driver) if record else []
    steps: list[Step] = []

    def note(kind: str, name: str, outcome: int | None) -> None:
        numbers, earned = np.append(live.run.registers[: len(domain.variables)], live.ages), live.run.totals[VALUE]
        steps.append(
            Step(live.time, kind, name, outcome, float(earned), numbers.tobytes(), as_sampled(gauges, live), driver)
        )

    def watch(move: Move, branch: int) -> None:
        if live.moves % 1024 == 0:
            checkpoint(f"Simulating: time {live.time:.6g} of {horizon:g}")
        if record:
            if len(steps) * (1 + (len(domain.variables) + len(gauges)) // 30) > MOST_STEPS:
                raise LimitError(f"The trace has grown to {len(steps):,} steps", "Shorten --horizon")
            note(
                _KINDS[move.kind],
                move.transition.name,
                move.branches[branch].outcome if len(move.branches) > 1 else None,
            )

    live = Live(driver, seed, watch=watch)
    if record:
        note("start", "", None)
    Simulation(live, live).run(horizon)
    if domain.objective.kind == "total" and not live.ended:
        raise LimitError(f"The run had not reached 'until' at time {live.time:g}", "Raise --horizon")
    totals = live.run.totals.tolist()
    value = totals[VALUE] / (totals[DURATION] if domain.objective.kind == "average" else 1)
    measures = {m.name: totals[MEASURES + i] / (totals[DURATION] or 1) for i, m in enumerate(domain.measures)}
    return SimulatedRun(
        domain, driver.name, domain.objective.sign * value + 0.0, measures, live.time, live.moves, seed, tuple(steps)
    )
