"""The scheduler."""

import heapq
import math
from collections.abc import Generator

import simpy

from tempo_sim.protocols import Act, Controller, World


class _Agenda:
    """A time for each clock, of which the earliest is quick to find."""

    def __init__(self) -> None:
        self._times: dict[int, float] = {}
        self._heap: list[tuple[float, int]] = []  # with outdated entries too

    def set(self, clock: int, time: float) -> None:
        self._times[clock] = time
        if time < math.inf:
            heapq.heappush(self._heap, (time, clock))

    def first(self) -> tuple[float, int]:
        while self._heap and self._times[self._heap[0][1]] != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0] if self._heap else (math.inf, -1)


class Simulation:
    """Pass your own `env` to run other SimPy processes beside this one."""

    def __init__(self, world: World, controller: Controller, env: simpy.Environment | None = None) -> None:
        self.world, self.controller, self.env = world, controller, env or simpy.Environment()
        self.time = 0.0  # since the start, free of the rounding in SimPy's sums of delays
        self._dues, self._openings = _Agenda(), _Agenda()  # from its opening on, a clock counts as due
        self._open: set[int] = set()
        self._review = math.inf

    def step(self) -> bool:
        """Do the next thing that is to happen in this instant. False once the controller waits."""
        self._read_timers()
        if self._open:
            self._open.remove(clock := min(self._open))
            self._dues.set(clock, math.inf)
            self.world.fire(clock)
        elif not self.world.fire_instant():
            decision = self.controller.decide(self.time)
            if not isinstance(decision, Act):
                self._review = decision.until
                return False
            self.world.act(decision.action)
        return True

    def _read_timers(self) -> None:
        for timer in self.world.changed_timers():
            self._open.discard(timer.clock)
            self._dues.set(timer.clock, timer.due)
            self._openings.set(timer.clock, timer.due - timer.slack)
        while (first := self._openings.first())[0] <= self.time:
            self._open.add(first[1])
            self._openings.set(first[1], math.inf)

    def process(self, horizon: float = math.inf) -> Generator[simpy.Event, None, None]:
        """The SimPy process. It ends with the world, at the horizon, or when nothing more can happen."""
        while not self.world.ended:
            if self.step():
                continue
            wake = min(horizon, self._review, self._dues.first()[0])
            if self.time >= horizon or wake == math.inf:
                return
            yield self.env.timeout(wake - self.time)
            self.time = wake
            self.world.advance(wake)

    def run(self, horizon: float = math.inf) -> None:
        self.env.run(self.env.process(self.process(horizon)))
