"""Ask the controller what it would do next, and next after that, if work took no time and nothing else happened.

First it acts as in `decide`. Then the work under way ends, one job at a time and the oldest first, while no time
passes: what the controller starts then was waiting. Then ages grow, up to each moment at which the controller acts, and
that work ends at once too, so that no due time is put off for lack of a resource. Of other events, only those with a
fixed delay happen, such as the end of a shift.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from tempo_sim.protocols import Act, Wait

from tempo.arrays import Floats
from tempo.compiler.dynamics import Dynamics, Kind, Move, evaluator
from tempo.execution import world
from tempo.execution.decision import possible_branches
from tempo.execution.driver import Driver
from tempo.execution.live import Live
from tempo.execution.races import is_work
from tempo.execution.situation import situation
from tempo.model.domain import Index, Member, Value
from tempo.progress import checkpoint

NOW, WAITING, LATER = "now", "waiting", "later"
Key = tuple[tuple[str, ...], Index]

_SURE_HAZARD = -math.log(1e-4)  # with this much more, a clock has all but surely fired
_MOST_ENDS = 20  # of one job in one instant, for work that fails again and again or serves an endless queue
_LEAST_STEPS, _STEPS_PER_MEMBER = 5000, 100


def key_of(member: Member) -> Key:
    return member.axes, member.index


@dataclass(frozen=True)
class Choice:
    move: Move
    status: str
    time: float
    waits_for: str | None


class Projection:
    """`choices` holds the first time of each action that follows from today's states and ages.

    `reach` is how far ahead the others are known not to be due: infinity if the controller would wait for ever.
    """

    def __init__(
        self, driver: Driver, state: Mapping[str, Value], ages: Mapping[str, float], on: Iterable[str], seed: int
    ) -> None:
        self._dynamics, self._clocks = driver.dynamics, driver.dynamics.clocks
        codes, given = situation(self._dynamics, state, ages, on)
        start = world.start_from(self._dynamics, driver.start.registers, codes, given)
        self._live = live = Live(driver, seed, start=start)
        self._ages, self._draws = live.ages, live.run.clocks["draws"].copy()
        self.members = list(dict.fromkeys(key_of(action) for action in self._dynamics.domain.actions))
        self._aging: dict[Key, list[int]] = {}
        for number, clock in enumerate(self._clocks):
            if clock.law and not is_work(clock):
                self._aging.setdefault(key_of(clock.transition), []).append(number)
        self._work = {number for number, clock in enumerate(self._clocks) if is_work(clock)}
        self._wear = _families_alive_at_first(self._dynamics)
        self._work |= {number for number in range(len(self._clocks)) if self._is_on_order(number, codes)}
        self._fixed = np.flatnonzero(driver.machine.clocks["fixed"])
        running = [number for number in sorted(self._work) if live.run.clocks["speed"][number] > 0]
        self.under_way = sorted(running, key=lambda number: -self._ages[number])
        self._jobs = dict.fromkeys(self.under_way)  # the work that runs, oldest first
        self.awaited = self._awaited(codes)
        self.choices: list[Choice] = []
        self.by_chance = False  # whether a random outcome had to be drawn
        self._open, self._listed = set(self.members), set[str]()
        self._ends = Counter[int]()
        self._steps = _LEAST_STEPS + _STEPS_PER_MEMBER * len(self.members)

        review = self._ask(NOW)
        may_last = bool(self._jobs) and review < self._next_fixed()[0] and not self.by_chance
        self.reach = self._project(review)
        if may_last:
            self._no_later_than(review, Live(driver, seed, start=start))

    @property
    def left_the_model(self) -> bool:
        return bool(self._live.planner.status[0]["unknown"])

    def _awaited(self, today: Sequence[int]) -> list[str]:
        """The shared events, such as a change of weather, that come at random and would allow further actions."""
        clocks, found, actions = self._live.run.clocks, [], self._dynamics.of_kind(Kind.TAKE, Kind.ON)
        for number, clock in enumerate(self._clocks):
            if clock.transition.index or number in self._work or number in self._fixed or not clocks["speed"][number]:
                continue
            before, move = evaluator(today), self._dynamics.moves[number]
            for branch in move.branches:
                changed = {variable: before(new) for variable, new in branch.updates.items()}
                after = evaluator(dict(enumerate(today)) | changed)  # type: ignore[arg-type]
                if any(after(action.enabled) == 1 != before(action.enabled) for action in actions):
                    found.append(move.name)
                    break
        return found

    def _project(self, review: float) -> float:
        live, horizon = self._live, self._horizon()
        while self._open and not live.ended:
            checkpoint("Listing the work")
            if self._steps <= 0 or self.left_the_model:
                return live.time
            if (number := next((job for job in self._jobs if self._ends[job] < _MOST_ENDS), None)) is not None:
                review = self._end(number)
                continue
            due, fixed = self._next_fixed()
            if (time := min(review, due)) > horizon or time == math.inf:
                return time
            self._ends.clear()
            live.advance(time)
            if due <= review:
                self.by_chance |= _is_random(live, fixed)
                self._act(fixed)
            review = self._ask(LATER)
        return math.inf if live.ended else live.time

    def _next_fixed(self) -> tuple[float, int]:
        """When the next fixed delay that is no job ends, and its clock."""
        dues = self._live.run.clocks["due"][self._fixed].tolist()
        pairs = zip(dues, self._fixed.tolist(), strict=True)
        return min((pair for pair in pairs if pair[1] not in self._work), default=(math.inf, -1))

    def _horizon(self) -> float:
        """By then every clock that runs today will have fired, unless none has an age to go by."""
        ends = [
            law.age_at(law.cumulative_hazard(self._ages[[number]]) + _SURE_HAZARD)[0] - self._ages[number]
            for numbers in self._aging.values()
            for number in numbers
            if (law := self._clocks[number].law) and not math.isnan(self._ages[number])
        ]
        return float(max(ends, default=math.inf)) * (1 + world.SAME_INSTANT)

    def _end(self, job: int) -> float:
        self._ends[job] += 1
        is_random, move = _is_random(self._live, job), self._act(job)
        self._close(move)
        if is_random:
            self._leave_to_chance(move)
        return self._ask(LATER) if self._live.time else self._ask(WAITING, move)

    def _leave_to_chance(self, move: Move) -> None:
        """What this member needs next is not known today."""
        self.by_chance = True
        self._open.discard(key_of(move.transition))

    def _act(self, number: int) -> Move:
        """Make a move, and keep up the queue of jobs."""
        move, clocks = self._dynamics.moves[number], self._live.run.clocks
        touched = sorted({clock for branch in move.branches for clock in branch.touched})
        before, was_alive = self._live.run.registers.copy(), clocks["alive"][touched]
        self._live.act(number)
        if move.kind == Kind.FIRE:
            self._jobs.pop(number, None)
        for clock, is_old in zip(touched, was_alive, strict=True):
            if move.kind == Kind.TAKE and not is_old and clocks["alive"][clock] and self._undoes(clock, before):
                self._work.add(clock)
            if clock in self._work and clocks["speed"][clock] > 0:
                self._jobs[clock] = None
            else:
                self._jobs.pop(clock, None)
        return move

    def _ask(self, status: str, after: Move | None = None) -> float:
        """Let the controller act until it waits. Returns the time at which it would act again."""
        live, made, found = self._live, list[Move](), list[Choice]()
        while not isinstance(step := _next_step(live), Wait):
            is_random = _is_random(live, step.action)
            made.append(move := self._act(step.action))
            is_chosen = move.kind in (Kind.TAKE, Kind.ON) or (move.kind == Kind.OFF and status == NOW)
            if is_chosen and (not move.transition.index or self._is_new(move)):
                found.append(
                    Choice(move, status, live.time, _hindrance(after, move, self._dynamics) if after else None)
                )
            if is_random:
                self._leave_to_chance(move)
                status, after = (WAITING, move) if status == NOW else (status, after)  # `decide` stops here
        # A shared step, such as opening the machine, is listed again with each member that needs it.
        if any(choice.move.transition.index or choice.move.name not in self._listed for choice in found):
            self.choices += found
            self._listed |= {choice.move.name for choice in found}
        for move in made:
            self._close(move)
        self._steps -= 1 + len(made)
        return step.until

    def _is_new(self, move: Move) -> bool:
        return move.name not in self._listed and key_of(move.transition) in self._open

    def _undoes(self, clock: int, before: Floats) -> bool:
        """Whether a clock that an action has just started puts back a value that the action changed.

        A failure does that to a replacement too, and is no job.
        """
        now, values = self._live.run.registers, _constants_set_by(self._dynamics.moves[clock])
        is_wear = self._clocks[clock].transition.family in self._wear
        return not is_wear and any(value == before[variable] != now[variable] for variable, value in values)

    def _is_on_order(self, clock: int, today: Sequence[int]) -> bool:
        """Whether a shared clock, such as a delivery, undoes an action that was taken before today."""
        if self._clocks[clock].transition.index or math.isnan(self._ages[clock]):
            return False
        before = np.array(today, float)
        for variable, value in _constants_set_by(self._dynamics.moves[clock]):
            before[variable] = value
        held = evaluator(before.tolist())
        return self._undoes(clock, before) and any(
            value == today[variable] != before[variable] and held(move.transition.when) == 1
            for move in self._dynamics.of_kind(Kind.TAKE)
            for variable, value in _constants_set_by(move)
        )

    def _close(self, move: Move) -> None:
        """A member is done with once it has begun a new life: it ages, but by no clock of today's."""
        clocks, key = self._live.run.clocks, key_of(move.transition)
        alive = [number for number in self._aging.get(key, ()) if clocks["alive"][number]]
        if alive and all(clocks["draws"][number] != self._draws[number] for number in alive):
            self._open.discard(key)

    def _no_later_than(self, review: float, live: Live) -> None:
        """Should the work under way last, the controller acts at `review`. It may then want more than otherwise."""
        while not isinstance(step := _next_step(live), Wait):
            live.act(step.action)
        live.advance(review)
        while not isinstance(step := _next_step(live), Wait):
            move = self._dynamics.moves[step.action]
            if move.kind in (Kind.TAKE, Kind.ON) and not any(c.move is move and c.time <= review for c in self.choices):
                self.choices = [choice for choice in self.choices if choice.move is not move]
                self.choices.append(Choice(move, LATER, review, None))
            if _is_random(live, step.action):
                break
            live.act(step.action)
        self.choices.sort(key=lambda choice: choice.time)


def _constants_set_by(move: Move) -> list[tuple[int, float]]:
    updates = (update for branch in move.branches for update in branch.updates.items())
    return [(variable, value.value) for variable, value in updates if value.is_constant]


def _families_alive_at_first(dynamics: Dynamics) -> set[str]:
    """Those of which most clocks exist in the domain's initial state, as wear does and repairs do not."""
    value, votes = evaluator(dynamics.initial), Counter[str]()
    for clock in dynamics.clocks:
        votes[clock.transition.family] += 1 if value(clock.alive) == 1 else -1
    return {family for family, lead in votes.items() if lead >= 0}


def _hindrance(before: Move, move: Move, dynamics: Dynamics) -> str:
    """What a move was waiting for, given the move that let it start."""
    if before.kind != Kind.FIRE:
        return f"the outcome of {before.name}"
    is_own = before.transition.index and key_of(before.transition) == key_of(move.transition)
    touched = (dynamics.clocks[clock] for branch in move.branches for clock in branch.touched)
    needed = {resource for clock in touched for resource in clock.transition.uses}
    freed = [resource for resource in dict.fromkeys(before.transition.uses) if resource in needed]
    return before.name if is_own or not freed else " and ".join(freed)


def _is_random(live: Live, move: int) -> bool:
    return len(possible_branches(live, live.driver.dynamics.moves[move])) > 1


def _next_step(live: Live) -> Act | Wait:
    """An event that takes no time, or else the controller's choice."""
    if live.ended:
        return Wait(math.inf)
    return live.decide(live.time) if (forced := live.next_instant()) is None else Act(forced)
