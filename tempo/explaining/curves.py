"""The value of a list of rules against each of its main thresholds."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tempo.arrays import Floats
from tempo.evaluation.estimates import Interval
from tempo.explaining.advice import ThresholdCurve
from tempo.explaining.rules import Position, RuleList, Test
from tempo.explaining.trials import Trials, difference

NEARLY = 0.01
_MOST_CURVES = 3
_FACTORS = np.array([0.35, 0.55, 0.75, 0.88, 1.15, 1.35, 1.8, 2.6])
_WIDENINGS, _WIDER = 5, 2.5
_SPLITS = 3
_NEVER = 1e300


class _Curve:
    def __init__(self, rules: RuleList, position: Position, trials: Trials) -> None:
        self.rules, self.position, self.trials, self.test = rules, position, trials, rules.tests[position]
        self.is_age = self.test.feature.kind == "age"
        self.points: dict[float, Floats] = {}
        for threshold in (self.test.threshold, *_grid(self.test)):
            self.add(threshold)

    def add(self, threshold: float) -> None:
        if not self.is_age:
            threshold = float(np.clip(round(threshold), *self.test.feature.bounds))
        moved = self.rules.with_threshold(self.position, threshold)
        if (values := self.trials.of_rules(moved)) is not None:
            self.points[moved.tests[self.position].threshold] = values

    @property
    def best(self) -> float:
        """Of equally good thresholds, the nearest to the chosen one."""
        return max(self.points, key=lambda at: (self.points[at].mean(), -abs(at - self.test.threshold)))

    def margin(self, values: Floats) -> float:
        """By how much the values are better than they need be."""
        best = self.points[self.best].mean()
        return float(values.mean() - best + NEARLY * abs(best))

    def edge(self, upward: bool) -> tuple[float, float | None]:
        """The last threshold on one side of the best that is nearly as good, and the first that is not."""
        side = sorted((at for at in self.points if at == self.best or (at > self.best) == upward), reverse=not upward)
        return next(((a, b) for a, b in pairwise(side) if self.margin(self.points[b]) < 0), (side[-1], None))

    def end(self, upward: bool) -> float:
        inside, outside = self.edge(upward)
        if outside is None or not self.is_age:
            return inside
        above, below = self.margin(self.points[inside]), self.margin(self.points[outside])
        return self.test.moved(inside + (outside - inside) * above / (above - below)).threshold

    def is_open_above(self) -> bool:
        if self.edge(True)[1] is not None:
            return False
        values = self.trials.of_rules(self.rules.with_threshold(self.position, _NEVER))
        return values is not None and self.margin(values) >= 0

    def find_peak(self) -> None:
        """It may hide between the best point and a neighbour, as it does just before a cliff."""
        for _ in range(_SPLITS):
            ordered, best = sorted(self.points), self.best
            place, allowed = ordered.index(best), self.margin(self.points[best])
            for neighbour in ordered[max(0, place - 1) : place + 2]:
                self.add((best + neighbour) / 2)
            if self.margin(self.points[best]) >= 0.95 * allowed or self.trials.is_spent:
                return

    def refine(self, upward: bool) -> None:
        for _ in range(0 if upward and self.is_open_above() else _WIDENINGS):
            inside, outside = self.edge(upward)
            if outside is None:
                self.add(inside * _WIDER if upward else inside / _WIDER)
        for _ in range(_SPLITS):
            inside, outside = self.edge(upward)
            if outside is None or self.trials.is_spent:
                return
            drop = self.margin(self.points[inside]) - self.margin(self.points[outside])
            if not self.is_age or drop > self.margin(self.points[self.best]):
                self.add((inside + outside) / 2)

    def noise(self) -> float:
        """Of the loss at the ends of the range, as a share of the loss that is allowed."""
        best = self.points[self.best]
        ends = [at for upward in (False, True) for at in self.edge(upward) if at is not None]
        return min(
            max(difference(best, self.points[at]).half_width for at in ends) / (self.margin(best) or 1e-300), 1e9
        )


def _grid(test: Test) -> list[float]:
    if test.feature.law is None:
        step = max(1, round(abs(test.threshold) / 6))
        return [test.threshold + step * steps for steps in (-4, -2, -1, 1, 2, 4, 7)]
    # Around a threshold far in the tail nothing changes, so show the ages that the clock does reach.
    reached = float(test.feature.law.age_at(np.array([5.0]))[0])
    return (_FACTORS * min(test.threshold, reached)).tolist()


def curves(rules: RuleList, trials: Trials, time_unit: str) -> Iterator[tuple[ThresholdCurve, bool]]:
    """Each curve, and whether noise blurs its range. Each rule's first threshold comes before any rule's second."""
    positions = sorted((at for at, test in rules.tests.items() if test.can_move), key=lambda at: (at[2], at[1]))
    for number, position in enumerate(positions[:_MOST_CURVES]):
        if number and trials.is_spent:
            return
        curve = _Curve(rules, position, trials)
        curve.find_peak()
        curve.refine(False)
        curve.refine(True)
        group, thresholds = rules.rules[position[0]].group, tuple(sorted(curve.points))
        found = ThresholdCurve(
            label=f"{group.name}: {curve.test.feature.label}" + " below" * (not curve.test.at_least),
            unit=time_unit if curve.is_age else "",
            chosen=curve.test.threshold,
            thresholds=thresholds,
            values=tuple(Interval.of_mean(curve.points[at]) for at in thresholds),
            nearly_as_good=(curve.end(False), math.inf if curve.is_open_above() else curve.end(True)),
        )
        if len(thresholds) > 1:
            yield found, curve.noise() > 1
