"""Short lists of rules, and how they are written as a baseline."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tempo.delays.laws import Law


@dataclass(frozen=True)
class Feature:
    """Something that a user can observe. Each pair is for "below" and "at least", with {} for the threshold."""

    kind: Literal["flag", "whole", "real", "age"]
    label: str
    code: tuple[str, str]
    words: tuple[str, str]
    clock: str = ""  # for an age: one clock that it may be read from
    law: Law | None = None
    bounds: tuple[float, float] = (0, np.inf)


@dataclass(frozen=True)
class Test:
    feature: Feature
    at_least: bool
    threshold: float

    @property
    def code(self) -> str:
        return self.feature.code[self.at_least].format(f"{self.threshold:.12g}")

    @property
    def can_move(self) -> bool:
        """Whether the threshold is a quantity, rather than a way to say "any" or "none"."""
        low, high = self.feature.bounds
        return self.feature.kind == "age" or (self.feature.kind == "whole" and high - low > 2)

    def moved(self, threshold: float) -> "Test":
        """With the threshold rounded to three digits, or to more where the clock is so regular that they matter."""
        law = self.feature.law
        if law is None:
            return replace(self, threshold=float(threshold))
        roundings = np.array([float(f"{threshold:.{digits}g}") for digits in range(3, 13)])
        hazards = np.minimum(law.cumulative_hazard(roundings), 1e300)
        is_close = np.abs(hazards - hazards[-1]) <= 0.05 * hazards[-1] + 1e-6
        return replace(self, threshold=float(roundings[is_close.argmax()]))


Clause = tuple[Test, ...]


@dataclass(frozen=True)
class Group:
    """The actions that one rule is for: a whole family, or a single action."""

    family: str
    key: str  # in a baseline
    words: str
    scope: str  # opens the sentence of a whole family
    actions: tuple[int, ...]  # positions in `domain.actions`
    is_timed: bool

    @property
    def name(self) -> str:
        return self.family if len(self.actions) > 1 else self.key


@dataclass(frozen=True)
class Rule:
    """It applies when all the tests of some clause hold: never without a clause, and always with an empty one."""

    group: Group
    clauses: tuple[Clause, ...]

    @property
    def is_always(self) -> bool:
        return () in self.clauses

    @property
    def code(self) -> str:
        if self.is_always:
            return "true"
        parts = [" and ".join(test.code for test in clause) for clause in self.clauses]
        return " or ".join(
            f"({part})" if len(parts) > 1 and len(clause) > 1 else part
            for part, clause in zip(parts, self.clauses, strict=True)
        )


Position = tuple[int, int, int]  # of a rule, a clause in it, and a test in that


@dataclass(frozen=True)
class RuleList:
    rules: tuple[Rule, ...]  # in order of priority

    @property
    def baseline(self) -> dict[str, str]:
        return {rule.group.key: rule.code for rule in self.rules if rule.clauses}

    @property
    def size(self) -> int:
        return len(self.baseline) + len(self.tests)

    @property
    def tests(self) -> dict[Position, Test]:
        return {
            (r, c, t): test
            for r, rule in enumerate(self.rules)
            for c, clause in enumerate(rule.clauses)
            for t, test in enumerate(clause)
        }

    def with_threshold(self, position: Position, threshold: float) -> "RuleList":
        r, c, t = position
        clause = self.rules[r].clauses[c]
        return self._with_clauses(r, c, (*clause[:t], clause[t].moved(threshold), *clause[t + 1 :]))

    def shortenings(self) -> Iterator["RuleList"]:
        """Each list that has one clause or one test less, the least used first."""
        for r, rule in enumerate(self.rules):
            for c, clause in reversed(list(enumerate(rule.clauses))):
                if clause:
                    yield self._with_clauses(r, c)
                for t in reversed(range(len(clause))):
                    yield self._with_clauses(r, c, clause[:t] + clause[t + 1 :])

    def _with_clauses(self, r: int, c: int, *instead: Clause) -> "RuleList":
        rule = self.rules[r]
        clauses = ((),) if () in instead else (*rule.clauses[:c], *instead, *rule.clauses[c + 1 :])
        return RuleList((*self.rules[:r], Rule(rule.group, clauses), *self.rules[r + 1 :]))
