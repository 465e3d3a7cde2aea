"""A run that is set up anew for every request, and is told its outcomes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from numba import typeof

from tempo.execution import world
from tempo.execution.bidding import Bidder, follow_bids
from tempo.execution.driver import Driver
from tempo.execution.live import Live
from tempo.execution.planned import follow_plan


def _bound(kernel: Any, arguments: tuple[object, ...], *samples: object) -> Callable[..., Any]:
    """The kernel on these arguments, and on further ones that have the types of the samples.

    An ordinary call works out the type of every array again, which takes several times as long as the kernel itself.
    """
    return partial(kernel.compile(tuple(map(typeof, (*arguments, *samples)))), *arguments)


class Replay(Live):
    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, 0)
        self.machine = self.machine._replace(moves=self.machine.moves.copy())  # see `act_with`
        self._start, own = world.Start(*(array.copy() for array in driver.start)), (self.machine, self.run)
        self._restart = _bound(world.restart, (*own, self._start), 0, 0)
        self._advance, self._apply = _bound(world.advance, own, 0.0), _bound(world.apply, own, 0)
        self._forced_move = _bound(world.forced_move, (self.machine, self.run.registers))
        follow = follow_bids if isinstance(self.planner, Bidder) else follow_plan
        self._follow = _bound(follow, (*own, self.planner, math.inf))

    def restart(self, seed: int, codes: list[int], ages: list[float], draws: list[int]) -> None:
        self._start.registers[: len(codes)], self._start.ages[:] = codes, ages
        self._restart(seed, 0)
        self.run.clocks["draws"] = draws

    def act_with(self, action: int, branch: int) -> None:
        """The world would draw an outcome, so for this once the move has only the one that was seen."""
        if len(self.driver.dynamics.moves[action].branches) == 1:
            return self.act(action)
        move = self.machine.moves[action]
        first, end = move["branches"], move["branches_end"]
        move["branches"], move["branches_end"] = first + branch, first + branch + 1
        try:
            self.act(action)
        finally:
            move["branches"], move["branches_end"] = first, end
