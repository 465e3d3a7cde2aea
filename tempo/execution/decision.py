"""What the controller makes of one moment: its moves now, and when it will next think otherwise."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import compress
from typing import Any

from tempo_sim.protocols import Act, Wait

from tempo import wording
from tempo.compiler.dynamics import Kind, Move, evaluator
from tempo.errors import InputError
from tempo.execution import world
from tempo.execution.driver import Driver
from tempo.execution.gauges import Gauge, as_sampled, gauges_of
from tempo.execution.live import Live
from tempo.execution.races import lost_races
from tempo.execution.reasons import ages_in_words, reason_to_act, step_in_words
from tempo.execution.situation import situation
from tempo.model.domain import Value

FIELDS = {Kind.FIRE: "event", Kind.FORCED: "event", Kind.TAKE: "action", Kind.ON: "action", Kind.OFF: "off"}


@dataclass(frozen=True)
class Decision:
    take: list[str]  # instant actions, in order, up to the first random outcome
    on: list[str]  # the timed actions that should be on
    moves: list[dict[str, str]]  # takes and switches in their order, each as a session would be told of it
    review_in: float | None  # the time until the decision changes, if nothing happens first
    why: str
    beliefs: dict[str, list[float]]
    advice: str
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join([self.advice, f"Why: {self.why}", *(f"Note: {warning}" for warning in self.warnings)])


Reading = tuple[Gauge, float, float]  # of a clock that exists: its age, and its speed, which is 1 or, if paused, 0


@dataclass
class Outlook:
    """Without `steps`, it holds until `review` has passed. `then` is what pays at that time, in words."""

    unit: str
    readings: list[Reading]
    steps: list[Move] = field(default_factory=list)
    on: list[str] = field(default_factory=list)
    review: float = math.inf
    reasons: list[str] = field(default_factory=list)
    then: str | None = None
    outlasting: list[Reading] = field(default_factory=list)  # after the steps: clocks that may outlast their data
    notes: tuple[str, ...] = ()  # warnings that come first

    def decision(self, delay: float = 0.0, with_beliefs: bool = True) -> Decision:
        """The decision after `delay`, in which nothing has happened."""
        left, why, later = self.review - delay, " ".join(self.reasons), ""
        if 0 < left < math.inf:
            span = wording.duration(left, self.unit, 3)
            later = f" Ask again in {span}, or when something happens."
            why += f" In {span}, {self.then}." if self.then else f" The decision is next reviewed in {span}."
        beliefs, warnings = {}, list(self.notes)
        for gauge, age, speed in self.readings:
            age += delay * speed
            if with_beliefs:
                beliefs[gauge.name] = gauge.belief(age)
            if age > gauge.impossible_beyond:
                most = wording.duration(gauge.impossible_beyond, self.unit)
                warnings.append(f"{gauge.name} is overdue: in the model it never takes longer than {most}.")
            elif age > gauge.data_end:
                reach = wording.duration(gauge.data_end, self.unit)
                warnings.append(f"{gauge.name} is older than anything in its data, which end at {reach}.")
            elif age > gauge.unlikely_beyond:
                warnings.append(f"The model finds it very unlikely that {gauge.name} lasts this long.")
        if self.outlasting:
            warnings += self._data_warnings(delay)
        waiting = f"leave {wording.listing(self.on, 4)} on, and wait" if self.on else "wait"
        return Decision(
            take=[step.name for step in self.steps if step.kind == Kind.TAKE],
            on=list(self.on),
            review_in=None if left == math.inf else left,
            why=why,
            beliefs=beliefs,
            advice=f"Now: {', then '.join(map(step_in_words, self.steps)) or waiting}.{later}",
            warnings=warnings,
            moves=[{FIELDS[step.kind]: step.transition.name} for step in self.steps if step.kind != Kind.FORCED],
        )

    def beliefs_json(self, delay: float) -> str:
        return "{" + ",".join([gauge.belief_json(age + delay * speed) for gauge, age, speed in self.readings]) + "}"

    def _data_warnings(self, delay: float) -> list[str]:
        """For the clocks that may well pass the end of their data before the plan looks again."""
        names: dict[float, list[str]] = {}
        for gauge, age, _ in self.outlasting:
            clock, age = gauge.clock, age + delay
            if clock.law and age <= gauge.data_end and (clock.transition.keeps_age or clock.law.may_outlast_data(age)):
                names.setdefault(gauge.data_end, []).append(gauge.name)
        return [
            f"Waiting this long rests on ages beyond the data: those of {wording.listing(clocks)} end at "
            f"{wording.duration(end, self.unit)}."
            for end, clocks in names.items()
        ]


def decide(
    driver: Driver, state: Mapping[str, Value], ages: Mapping[str, float], on: Iterable[str], seed: int
) -> Decision:
    codes, given = situation(driver.dynamics, state, ages, on)
    live = Live(driver, seed, start=world.start_from(driver.dynamics, driver.start.registers, codes, given))
    return look_out(live, gauges_of(driver), is_strict=True).decision()


def possible_branches(live: Live, move: Move) -> list[int]:
    """The positions of the branches that have a chance in the present state."""
    if len(move.branches) == 1:
        return [0]
    if all(branch.probability.is_constant for branch in move.branches):
        return list(range(len(move.branches)))
    value = evaluator(live.state)
    return [position for position, branch in enumerate(move.branches) if value(branch.probability) > 0]


def readings(live: Live, gauges: Sequence[Gauge]) -> list[Reading]:
    clocks, ages, speeds = live.existing()
    return list(zip(map(as_sampled(gauges, live).__getitem__, clocks), ages, speeds, strict=True))


def switched_on(live: Live) -> list[str]:
    dynamics = live.driver.dynamics
    if (own := len(dynamics.domain.variables)) == len(dynamics.variables):
        return []
    switches = live.run.registers[own : len(dynamics.variables)].tolist()
    return [switch.name for switch, is_on in zip(dynamics.variables[own:], switches, strict=True) if is_on]


def look_out(live: Live, gauges: Sequence[Gauge], is_strict: bool = False) -> Outlook:
    """Follow the controller from the present until it waits or meets a random outcome. That uses the run up.

    An urgent action that was left too long leads out of the plan's states, and taking it leads back. Unless
    `is_strict`, that is the advice, and only waiting in such a state is refused.
    """
    dynamics, start = live.driver.dynamics, live.time
    choice = _next_choice(live, is_strict)
    outlook = Outlook(dynamics.domain.time_unit, readings(live, gauges))
    while not live.ended:
        if not isinstance(choice, Act):
            outlook.on, outlook.review = switched_on(live), choice.until - start
            outlook.notes = tuple(lost_races(live, outlook.steps)) if outlook.steps else ()
            _explain_waiting(live, gauges, outlook, choice.until)
            return outlook
        move = dynamics.moves[choice.action]
        if move.kind != Kind.FORCED and not outlook.reasons:
            outlook.reasons.append(reason_to_act(live))
        outlook.steps.append(move)
        if len(possible_branches(live, move)) > 1:
            outlook.on, outlook.review = switched_on(live), 0.0
            outlook.reasons.append(f"What follows depends on the outcome of {move.name}: ask again once it is known.")
            return outlook
        live.act(choice.action)
        choice = _next_choice(live, is_strict)
    outlook.on = switched_on(live)
    outlook.reasons.append("The run has reached its end.")
    return outlook


def _next_choice(live: Live, is_strict: bool) -> Act | Wait:
    """In the order of an instant: events without a delay come before the controller."""
    if live.ended:
        return Wait()
    if (forced := live.next_instant()) is not None:
        return Act(forced)
    status = live.planner.status[0]
    unknown, choice = status["unknown"], live.decide(live.time)
    if status["unknown"] > unknown and (is_strict or not isinstance(choice, Act)):
        where = live.driver.dynamics.describe(live.state)
        cause = f"The plan does not cover {where} at these ages, since it cannot be reached"
        raise InputError(cause, "Check the situation, or plan again with it as the initial state")
    return choice


def _explain_waiting(live: Live, gauges: Sequence[Gauge], outlook: Outlook, until: float) -> None:
    opening = "After that, nothing beats waiting" if outlook.reasons else "No action beats waiting now"
    enabled, fits = (live.run.registers.take(live.driver.starting_guards) == 1).tolist()
    has_choice = any(compress(fits, enabled))
    if until == math.inf and not has_choice and any(enabled):
        outlook.reasons.append(
            f"{'Any further' if outlook.reasons else 'All'} work must wait until a resource is free."
        )
        return
    if has_choice and any(gauge.data_end < math.inf for gauge in gauges):
        outlook.outlasting = [
            (gauge, age, speed)
            for gauge, age, speed in (readings(live, gauges) if outlook.steps else outlook.readings)
            if speed and gauge.data_end < age + outlook.review
        ]
    if until == math.inf:
        outlook.reasons.append(f"{opening}, and age alone will not change that.")
        return
    outlook.reasons.append(f"{opening}.")
    live.advance(until)
    if isinstance(choice := live.decide(until), Act):
        step = step_in_words(live.driver.dynamics.moves[choice.action])
        outlook.then = f"once {ages_in_words(live)}, it pays to {step}"
