"""A real system, followed by what is reported of it and advised by the simulator's own controller.

A session never changes: a report gives a new one. So one that is refused, or cannot be stored, leaves no trace.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tempo import wording
from tempo.compiler.dynamics import Dynamics, Kind, evaluator
from tempo.errors import InputError, Place, TempoError
from tempo.execution import times
from tempo.execution.decision import Decision, Outlook, look_out, readings, switched_on
from tempo.execution.situation import situation
from tempo.execution.stage import Conflict, Scene, Stage
from tempo.execution.times import Time
from tempo.execution.world import SAME_INSTANT
from tempo.model.domain import Value

_RESYNC = "If the session is out of step, report the true state and ages"


@dataclass(frozen=True, eq=False)
class Session:
    """`time` is that of the last report, and `notes` are the warnings about that report."""

    stage: Stage
    time: Time
    scene: Scene
    notes: tuple[str, ...] = ()
    _outlooks: dict[float, Outlook] = field(default_factory=dict, repr=False)  # by delay: 0, and the latest asked for

    @staticmethod
    def start(
        stage: Stage,
        time: Time | str,
        state: Mapping[str, Value] | None = None,
        ages: Mapping[str, float] | None = None,
        on: Iterable[str] | None = None,
        seed: int = 0,
    ) -> "Session":
        """Whatever is left out has its initial value."""
        moment = times.read_time(time)
        times.between(moment, moment, stage.dynamics.domain.time_unit)  # refuses a timestamp without a unit
        codes, given = _situation(stage.dynamics, state, ages, on, stage.dynamics.initial)
        stage.set(Scene(seed, codes, given, [0] * len(given), []))
        stage.set(stage.scene._replace(draws=stage.live.run.clocks["alive"].astype(int).tolist()))
        session = Session._as_staged(stage, moment)
        if isinstance(outlook := session._outlook_at(0.0), _NoAdvice):
            raise outlook.error
        return session

    def after(
        self,
        time: Time | str,
        *,
        event: str | None = None,
        action: str | None = None,
        off: str | None = None,
        outcome: int | None = None,
    ) -> "Session":
        """The session after one thing has happened, advised or not. A timed action ends as an `event`."""
        named = [(at, name) for at, name in (("event", event), ("action", action), ("off", off)) if name is not None]
        if len(named) != 1:
            raise InputError("A report tells of one thing", "Give one of event, action and off, or a state and ages")
        stage, moment = self.stage, times.read_time(time, self.time)
        number, delay = stage.number(*named[0]), self._delay(moment)
        move = stage.dynamics.moves[number]
        stage.set(self.scene)
        # A fixed delay that is due in the same instant comes before the events without a delay.
        is_tied = move.kind == Kind.FIRE and not delay and self._is_due(number)
        pending = None if is_tied else stage.settle(before=number)
        if pending is not None and pending != number:
            name = stage.dynamics.moves[pending].name
            raise Conflict(f"{name} happens first, and its outcome is not known", f"Report {name} with its outcome")
        if move.kind != Kind.FORCED:  # which took no time, however late it is reported
            stage.wait(delay)
        if obstacle := stage.obstacle(number):
            where = stage.dynamics.describe(stage.live.state)
            raise Conflict(f"{move.name} is impossible in {where}: {obstacle}", _RESYNC)
        if (branch := stage.branch(number, outcome)) is None:
            raise InputError(f"{move.name} has several outcomes", "Give its outcome, counting from 0", Place("outcome"))
        notes = self._surprise(number) if move.kind == Kind.FIRE else ()
        stage.make(number, branch)
        if move.kind == Kind.FORCED:
            stage.wait(delay)
        return Session._as_staged(stage, moment, notes)

    def corrected(
        self,
        time: Time | str,
        state: Mapping[str, Value] | None = None,
        ages: Mapping[str, float] | None = None,
        on: Iterable[str] | None = None,
    ) -> "Session":
        """The session, back in step. What is left out stays as the session has it; a clock that starts is new."""
        stage, dynamics, moment = self.stage, self.stage.dynamics, times.read_time(time, self.time)
        self._stage_at(self._delay(moment))
        before, draws = stage.live.ages, stage.live.run.clocks["draws"].copy()
        codes, given = _situation(dynamics, state, ages, on, stage.live.state, np.fmax(before, 0.0).tolist())
        value = evaluator(codes)
        draws += np.isnan(before) & np.array([value(clock.alive) == 1 for clock in dynamics.clocks], bool)
        stage.set(Scene(self.scene.seed, codes, given, draws.tolist(), []))
        return Session._as_staged(stage, moment)

    def decision(self, time: Time | str | None = None) -> Decision:
        """The advice at a time, if nothing has happened since the last report. By default, at the time of that."""
        outlook, delay = self.outlook(time)
        return outlook.decision(delay)

    def outlook(self, time: Time | str | None = None) -> tuple[Outlook, float]:
        """The outlook that holds at a time, and how long it has held."""
        delay, outlook = self._delay_until(time), self._outlook_at(0.0)
        if not delay:
            return replace(outlook, notes=(*self.notes, *outlook.notes)) if self.notes else outlook, 0.0
        if delay < outlook.review and not outlook.steps:
            return outlook, delay
        if interval := self.stage.policy.update_interval:  # as in a simulation, reviews are counted from the last event
            slack = self._slack(delay, self.time)
            reviewed = max(0.0, delay - (delay + slack) % interval + slack)
            outlook = self._outlook_at(reviewed)
            if not outlook.steps:
                return outlook, max(0.0, delay - reviewed)
        return self._outlook_at(delay), 0.0

    def situation(self, time: Time | str | None = None) -> dict[str, Any]:
        """The `state`, `ages` and timed actions that are `on`, and the reports that are `possible` next."""
        stage = self.stage
        self._stage_at(self._delay_until(time))
        variables = zip(stage.dynamics.domain.variables, stage.live.state, strict=False)
        return {
            "state": {variable.name: variable.label(code) for variable, code in variables},
            "ages": {gauge.name: age for gauge, age, _ in readings(stage.live, stage.gauges)},
            "on": switched_on(stage.live),
            "possible": stage.possible(),
        }

    def to_json(self) -> dict[str, Any]:
        return {"time": times.written(self.time), "notes": self.notes, **self.scene._asdict()}

    @staticmethod
    def from_json(stage: Stage, stored: Mapping[str, Any]) -> "Session":
        scene = Scene(*(stored[name] for name in Scene._fields))
        return Session(stage, times.read_time(stored["time"]), scene, tuple(stored["notes"]))

    @staticmethod
    def _as_staged(stage: Stage, time: Time, notes: tuple[str, ...] = ()) -> "Session":
        """The scene leaves out the events without a delay that follow, since they may yet be reported."""
        session = Session(stage, time, stage.scene._replace(moves=list(stage.scene.moves)), notes)
        stage.settle()
        session._outlooks[0.0] = session._look_out(0.0)
        return session

    def _outlook_at(self, delay: float) -> Outlook:
        if delay not in self._outlooks:
            if len(self._outlooks) > 1:
                self._outlooks.popitem()
            self._stage_at(delay)
            self._outlooks[delay] = self._look_out(delay)
        return self._outlooks[delay]

    def _look_out(self, delay: float) -> Outlook:
        """From the stage, which is set for this delay."""
        live, gauges = self.stage.live, self.stage.gauges
        try:
            return look_out(live, gauges)
        except TempoError as error:
            self._stage_at(delay)
            unit, cause = self.stage.dynamics.domain.time_unit, error.with_traceback(None)
            return _NoAdvice(
                unit,
                readings(live, gauges),
                on=switched_on(live),
                reasons=[str(cause)],
                notes=(str(cause),),
                error=cause,
            )

    def _stage_at(self, delay: float) -> None:
        self.stage.set(self.scene)
        self.stage.settle()
        self.stage.live.advance(delay)

    def _delay_until(self, time: Time | str | None) -> float:
        return 0.0 if time is None else self._delay(times.read_time(time, self.time))

    def _delay(self, time: Time) -> float:
        """Since the last report. Someone who comes back when told to is on time, whatever the rounding."""
        delay = times.between(self.time, time, self.stage.dynamics.domain.time_unit)
        if delay < 0:
            cause = f"The time {times.written(time)} is older than the last report, at {times.written(self.time)}"
            raise Conflict(cause, f"Report things in the order in which they happened. {_RESYNC}", Place("time"))
        review = self._outlook_at(0.0).review
        return review if 0 < delay < review <= delay + self._slack(delay, time) else delay

    def _slack(self, delay: float, time: Time) -> float:
        return SAME_INSTANT * delay + times.resolution(time, self.stage.dynamics.domain.time_unit)

    def _is_due(self, clock: int) -> bool:
        law, age = self.stage.dynamics.clocks[clock].law, self.stage.live.ages[clock]
        return law is not None and bool(age + self._slack(age, self.time) >= law.support[1])

    def _surprise(self, clock: int) -> tuple[str, ...]:
        """A note on a clock that ends when the model says it cannot, or hardly."""
        gauge, age = self.stage.gauges[clock], float(self.stage.live.ages[clock])
        slack, law = self._slack(age, self.time), gauge.clock.law
        if law is None or law.support[0] - slack <= age <= gauge.unlikely_beyond + slack:
            return ()
        words = wording.duration(age, self.stage.dynamics.domain.time_unit)
        return (f"The model finds it very unlikely that {gauge.name} ends at an age of {words}.",)


def _situation(
    dynamics: Dynamics,
    state: Mapping[str, Value] | None,
    ages: Mapping[str, float] | None,
    on: Iterable[str] | None,
    known: list[int],
    known_ages: list[float] | None = None,
) -> tuple[list[int], list[float]]:
    """A list of the timed actions that are on says that the others are off. Without it, one that has an age is on."""
    ages, own = ages or {}, len(dynamics.domain.variables)
    if on is None:
        timed = {switch.name for switch in dynamics.variables[own:]}
        on = [name for name, age in ages.items() if age and name.replace(" ", "") in timed]
    else:
        known = known[:own] + [0] * (len(known) - own)
    return situation(dynamics, state or {}, ages, [on] if isinstance(on, str) else on, known, known_ages)


@dataclass(kw_only=True)
class _NoAdvice(Outlook):
    """Reality has left the plan. The session follows it all the same, and advises again once it is back."""

    error: TempoError

    def decision(self, delay: float = 0.0, with_beliefs: bool = True) -> Decision:
        return replace(super().decision(delay, with_beliefs), advice="No advice.")
