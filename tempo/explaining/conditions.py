"""Learn one condition from weighted examples, by adding one clause at a time.

A clause grows by the test that most raises sqrt(hits) - sqrt(false alarms), as in SLIPPER (Cohen and Singer 1999).
For a rare action that leads into small pockets, so a second clause is grown by the gain of FOIL (Quinlan 1990).
What is kept minimizes the weight of the mistakes plus a price for each test.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from tempo.arrays import Bools, Floats
from tempo.explaining.features import NO_AGE
from tempo.explaining.rules import Clause, Feature, Test

_MOST_CLAUSES, _MOST_TESTS = 5, 3
_Cut = tuple[int, bool, int]  # a column, whether "at least", and a rank among the column's values
_Score = Callable[[Floats, Floats, float], Floats]


@dataclass(frozen=True)
class Condition:
    clauses: tuple[Clause, ...]
    loss: float
    is_exact: bool  # no example contradicts it


def _purity(hits: Floats, alarms: Floats, _: float) -> Floats:
    return np.sqrt(hits) - np.sqrt(alarms)


def _information(hits: Floats, alarms: Floats, share: float) -> Floats:
    """`share` is that of the hits before the test."""
    return xlogy(hits, hits / (hits + alarms)) - xlogy(hits, share)


def _balance(hits: Floats, alarms: Floats, _: float) -> Floats:
    return hits - alarms


class Learner:
    """`values` has a row for each feature and a column for each example."""

    def __init__(self, features: Sequence[Feature], values: Sequence[Floats]) -> None:
        found = [(f, *np.unique(row, return_inverse=True)) for f, row in zip(features, values, strict=True)]
        self.columns = [column for column in found if len(column[1]) > 1]

    def learn(self, wanted: Floats, unwanted: Floats, share: float) -> Condition:
        """From the weights of the examples for and against. A test must gain `share` of the weight for."""
        price, clauses = share * wanted.sum(), list[list[_Cut]]()
        while len(clauses) < _MOST_CLAUSES and [] not in clauses:
            rest = ~self._covers(clauses, len(wanted))
            grown = [self._grow(wanted * rest, unwanted * rest, price, score) for score in (_purity, _information)]
            clause = max(grown, key=lambda pair: pair[1])[0]
            if clause is None:
                break
            clauses.append(clause)
        if [] in clauses:
            clauses = [[]]
        for position in range(len(clauses) - 1):  # later clauses have relieved it of some examples
            rest = ~self._covers(clauses[:position] + clauses[position + 1 :], len(wanted))
            clauses[position] = self._refit(clauses[position], wanted * rest, unwanted * rest)
        covered = self._covers(clauses, len(wanted))
        mistakes = float(wanted[~covered].sum() + unwanted[covered].sum())
        tests = tuple(tuple(map(self._test, clause)) for clause in clauses)
        return Condition(tests, mistakes + price * sum(map(len, clauses)), mistakes == 0)

    def _holds(self, clause: Sequence[_Cut], size: int) -> Bools:
        holds = np.ones(size, bool)
        for column, at_least, rank in clause:
            holds &= (self.columns[column][2] >= rank) == at_least
        return holds

    def _covers(self, clauses: Sequence[Sequence[_Cut]], size: int) -> Bools:
        return np.any([np.zeros(size, bool), *(self._holds(clause, size) for clause in clauses)], axis=0)

    def _grow(self, wanted: Floats, unwanted: Floats, price: float, score: _Score) -> tuple[list[_Cut] | None, float]:
        """A clause, if one gains anything, and its gain."""
        grown: list[_Cut] = []
        best, best_gain = None, 0.0
        while True:
            clause = self._refit(grown, wanted, unwanted)
            holds = self._holds(clause, len(wanted))
            gain = wanted[holds].sum() - unwanted[holds].sum() - price * len(clause)
            if gain > best_gain:
                best, best_gain = clause, gain
            if len(grown) == _MOST_TESTS or wanted.sum() - price * (len(grown) + 1) <= best_gain:
                return best, best_gain
            cut = self._best_cut(grown, range(len(self.columns)), wanted, unwanted, score)
            if cut is None:
                return best, best_gain
            grown.append(cut)

    def _refit(self, clause: Sequence[_Cut], wanted: Floats, unwanted: Floats) -> list[_Cut]:
        """Move each threshold to where it makes the fewest mistakes."""
        cuts = list(clause)
        for position, cut in enumerate(clause):
            others = cuts[:position] + cuts[position + 1 :]
            cuts[position] = self._best_cut(others, [cut[0]], wanted, unwanted, _balance) or cut
        return cuts

    def _best_cut(
        self,
        given: Sequence[_Cut],
        columns: Sequence[int],
        wanted: Floats,
        unwanted: Floats,
        score: _Score,
    ) -> _Cut | None:
        rows = np.flatnonzero(self._holds(given, len(wanted)) & (wanted + unwanted > 0))
        best, best_score, weights = None, -np.inf, (wanted[rows], unwanted[rows])
        share = weights[0].sum() / (np.sum(weights) or 1)
        for column in columns:
            feature, levels, ranks = self.columns[column]
            sums = np.array([np.bincount(ranks[rows], own, len(levels)) for own in weights])
            seen = np.flatnonzero(sums.any(axis=0))
            sums = sums[:, seen]
            sides = sums.cumsum(axis=1)[:, :-1], sums[:, ::-1].cumsum(axis=1)[:, -2::-1]
            # Whether a clock exists is better said by the state.
            first = int(feature.kind == "age" and len(seen) > 0 and levels[seen[0]] == NO_AGE)
            for at_least in (True, False) if len(seen) > first + 1 else ():
                scores = score(sides[at_least][0], sides[at_least][1], share)[first:]
                if scores.max() > best_score + 1e-9 * abs(scores.max()):
                    best, best_score = (column, at_least, int(seen[first + 1 + scores.argmax()])), scores.max()
        return best

    def _test(self, cut: _Cut) -> Test:
        column, at_least, rank = cut
        feature, levels, _ = self.columns[column]
        threshold = float(levels[rank])
        if feature.kind == "real" and float(f"{threshold:.4g}") != threshold:
            # the shortest number that separates the same values
            roundings = (float(f"{(levels[rank - 1] + threshold) / 2:.{digits}g}") for digits in range(1, 13))
            threshold = next((number for number in roundings if levels[rank - 1] < number <= threshold), threshold)
        return Test(feature, at_least, threshold).moved(threshold)
