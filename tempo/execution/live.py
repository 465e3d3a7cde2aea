"""One run, a step at a time: the world and the controller that `tempo_sim` schedules."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from tempo_sim.protocols import Act, Timer, Wait

from tempo.arrays import Floats
from tempo.compiler.dynamics import Move
from tempo.execution import world
from tempo.execution.baseline import WAIT
from tempo.execution.driver import Driver
from tempo.execution.world import Start


class Live:
    """Actions are numbers of moves. `watch` hears of each move after it is made, and of the outcome that it took."""

    def __init__(
        self,
        driver: Driver,
        seed: int,
        number: int = 0,
        start: Start | None = None,
        watch: Callable[[Move, int], None] | None = None,
    ) -> None:
        self.driver, self.machine, self.watch = driver, driver.machine, watch
        self.run, self.planner = world.new_run(driver.machine, driver.start), driver.new_planner()
        # Views that are made once, since looking up a field by its name is much of what a session's decision costs.
        self._flags = {name: int(driver.machine.header[0][name]) for name in ("ended", "deciding", "waits", "faulty")}
        self._status = {name: self.run.status[name] for name in ("now", "moves", "in_instant", "refused")}
        self._alive, self._age, self._since, self._running = (
            self.run.clocks[name] for name in ("alive", "age", "since", "running")
        )
        self._dues = np.full(len(self.run.clocks), math.inf)
        self._advance: Callable[[float], None] = partial(world.advance, self.machine, self.run)
        self._apply: Callable[[int], int] = partial(world.apply, self.machine, self.run)
        self._forced_move: Callable[[], int] = partial(world.forced_move, self.machine, self.run.registers)
        self._follow: Callable[[], tuple[int, float]] = partial(driver.follow, self.run, self.planner, math.inf)
        world.restart(self.machine, self.run, start or driver.start, seed, number)
        self._check()

    @property
    def time(self) -> float:
        return self._status["now"].item()

    @property
    def moves(self) -> int:
        return self._status["moves"].item()

    @property
    def state(self) -> list[int]:
        """The domain's variables, and then the switches of its timed actions."""
        return self.driver.state(self.run)

    @property
    def ages(self) -> Floats:
        """Of each clock; NaN for one that does not exist."""
        return np.where(self._alive, self._age + (self.time - self._since) * self._running, np.nan)

    def existing(self) -> tuple[list[int], list[float], list[float]]:
        """The clocks that exist, their ages, and their speeds, which are 1 or, if paused, 0."""
        clocks, ages = self._alive.nonzero()[0], self._age + (self.time - self._since) * self._running
        return clocks.tolist(), ages[clocks].tolist(), self._running[clocks].tolist()

    @property
    def ended(self) -> bool:
        return self._holds("ended")

    def changed_timers(self) -> Iterator[Timer]:
        dues = self.run.clocks["due"]
        for clock in np.flatnonzero(dues != self._dues).tolist():
            self._dues[clock] = dues[clock]
            yield Timer(clock, float(dues[clock]), float(self.run.clocks["slack"][clock]))

    def advance(self, time: float) -> None:
        self._advance(float(time))

    def fire(self, clock: int) -> None:
        self._dues[clock] = math.inf
        self.act(clock)

    def next_instant(self) -> int | None:
        move = -1 if self._holds("deciding") else self._forced_move()
        return None if move < 0 else move

    def fire_instant(self) -> bool:
        if (move := self.next_instant()) is not None:
            self.act(move)
        return move is not None

    def act(self, action: int) -> None:
        branch = self._apply(action)
        self._check()
        if self.watch:
            self.watch(self.driver.dynamics.moves[action], branch - int(self.machine.moves[action]["branches"]))

    def decide(self, time: float) -> Act | Wait:
        move, review = self._follow()
        if move == WAIT and not self._holds("waits"):
            raise self.driver.failure(self.run)
        return Wait(review) if move == WAIT else Act(move)

    def _holds(self, flag: str) -> bool:
        return self.run.registers.item(self._flags[flag]) == 1

    def _check(self) -> None:
        is_stuck = self._status["in_instant"].item() > self.driver.most_in_instant
        if is_stuck or self._status["refused"].item() or self._holds("faulty"):
            raise self.driver.failure(self.run)
