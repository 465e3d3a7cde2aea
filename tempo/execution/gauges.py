"""What the age of a clock tells: the belief about its phase, and whether the model has cause to doubt it.

A session reads these at every request, so whatever depends only on the law is worked out once.
"""

import json
import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from itertools import zip_longest

import numpy as np

from tempo.arrays import Floats
from tempo.compiler.dynamics import Clock
from tempo.delays.coxian import Coxian
from tempo.delays.laws import Law
from tempo.execution.beliefs import SAMPLED, TRACKED
from tempo.execution.driver import Driver
from tempo.execution.live import Live
from tempo.execution.planned import Planner
from tempo.execution.world import SAME_INSTANT

_UNLIKELY = 1e-4


@dataclass(frozen=True)
class Gauge:
    """The age tells the phase by the `edges` at which phases start, unless it gives only a `mixture` of them."""

    clock: Clock
    name: str
    edges: Sequence[float] = (0.0,)
    mixture: Callable[[float], list[float]] | None = None
    data_end: float = math.inf
    unlikely_beyond: float = math.inf
    impossible_beyond: float = math.inf

    def belief(self, age: float) -> list[float]:
        if self.mixture:
            return self.mixture(age)
        belief: list[float] = [0] * len(self.edges)  # whole numbers are half as long in JSON
        belief[bisect_right(self.edges, age * (1 + SAME_INSTANT)) - 1] = 1
        return belief

    def belief_json(self, age: float) -> str:
        """As a member of an object. Writing out each zero would take longer than a fleet's decision does."""
        if self.mixture:
            return self._key + json.dumps(self.mixture(age), separators=(",", ":"))
        started = bisect_right(self.edges, age * (1 + SAME_INSTANT))
        return f"{self._key}[{'0,' * (started - 1)}1{',0' * (len(self.edges) - started)}]"

    @cached_property
    def _key(self) -> str:
        return json.dumps(self.name) + ":"


def _transient(law: Coxian, age: float) -> list[float]:
    return law.beliefs(np.array([age]))[0].tolist()


def _interpolated(grid: Sequence[float], table: Floats, age: float) -> list[float]:
    point = min(bisect_right(grid, age), len(grid) - 1)
    share = min(1.0, (age - grid[point - 1]) / (grid[point] - grid[point - 1]))
    before, after = table[point - 1 : point + 1].tolist()
    return [(1 - share) * a + share * b for a, b in zip(before, after, strict=True)]


def _unlikely_beyond(law: Law) -> float:
    return float(law.age_at(np.array([-math.log(_UNLIKELY)]))[0]) * (1 + SAME_INSTANT)


@lru_cache(maxsize=4)
def gauges_of(driver: Driver) -> list[Gauge]:
    """One for each clock."""
    laws, beyond, gauges = driver.policy.readings if driver.policy else (), cache(_unlikely_beyond), []
    for clock, phases in zip_longest(driver.dynamics.clocks, laws):
        gauge = Gauge(clock, clock.transition.name)
        if phases and phases.edges is None:
            gauge = replace(gauge, mixture=partial(_transient, phases))
        elif phases and phases.edges is not None:
            gauge = replace(gauge, edges=phases.edges.tolist())
        if clock.law:
            limit = math.inf if clock.transition.keeps_age else beyond(clock.law)
            longest = clock.law.support[1] * (1 + SAME_INSTANT)
            gauge = replace(gauge, data_end=clock.law.data_end, unlikely_beyond=limit, impossible_beyond=longest)
        gauges.append(gauge)
    return gauges


def quick_gauges(driver: Driver) -> list[Gauge]:
    """Transient analysis takes milliseconds. These read its results from the controller's own tables."""
    gauges, beliefs = list(gauges_of(driver)), driver.beliefs
    grid_at = cache(lambda start, points: beliefs.grids[start : start + points].tolist())
    for reader in beliefs.readers[beliefs.readers["mode"] == TRACKED]:
        table = beliefs.tables[reader["table"] :][: reader["points"] * reader["phases"]].reshape(reader["points"], -1)
        mixture = partial(_interpolated, grid_at(reader["grid"], reader["points"]), table)
        gauges[reader["clock"]] = replace(gauges[reader["clock"]], mixture=mixture)
    return gauges


def as_sampled(gauges: Sequence[Gauge], live: Live) -> Sequence[Gauge]:
    """The sampled controller draws the ages at which phases end. Until it has, a clock is in its first phase."""
    if not (live.driver.policy and live.driver.policy.controller == "sampled" and isinstance(live.planner, Planner)):
        return gauges
    beliefs, run, found = live.planner.beliefs, live.run, list(gauges)
    for reader in beliefs.readers[beliefs.readers["mode"] == SAMPLED]:
        edges = beliefs.grids[reader["grid"] :][: reader["points"]].tolist()
        is_drawn = (reader["seed"], reader["draws"]) == (run.status[0]["seed"], run.clocks[reader["clock"]]["draws"])
        edges = edges if is_drawn else [0] + [math.inf] * (len(edges) - 1)
        found[reader["clock"]] = replace(gauges[reader["clock"]], edges=edges, mixture=None)
    return found
