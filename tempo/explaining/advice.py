"""What a plan comes to, for people."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from tempo import wording
from tempo.evaluation.estimates import Interval

_MOST_FACTS = 12


@dataclass(frozen=True)
class ThresholdCurve:
    """The value of the rules (rewards minus costs) as one of their thresholds moves, and the others stay."""

    label: str
    unit: str  # the domain's unit of time for an age; empty for a whole number
    chosen: float
    thresholds: tuple[float, ...]  # ascending
    values: tuple[Interval, ...]
    nearly_as_good: tuple[float, float]  # within 1% of the best value; the upper end may be infinite

    def to_json(self) -> dict[str, Any]:
        """JSON has no infinity, so an open end is null."""
        return asdict(self) | {"nearly_as_good": [end if math.isfinite(end) else None for end in self.nearly_as_good]}


@dataclass(frozen=True)
class Occasion:
    """When an approximate plan makes one move of one member, and of those like it, in one situation."""

    family: str
    action: str
    clock: str = ""  # whose age counts; empty if none does
    age: float | None = None  # from which it takes the last free unit; None for never
    age_if_free: float | None = None  # the same while all units are free
    until: float | None = None  # the age at which it stops doing so, if it does, and no other age counts
    until_if_free: float | None = None
    is_simple: bool = True  # it is the best move at all later ages too, and no other age counts
    if_others_new: bool = False  # other ages count, but while they are 0 it is made from `age` on
    needs: tuple[str, ...] = ()
    ranks: tuple[tuple[float, float], ...] = ()  # from each age on; the highest rank goes first
    alike: int = 1
    facts: tuple[str, ...] = ()  # what tells this case from the others of the same move

    @property
    def situation(self) -> str:
        return wording.listing(self.facts, _MOST_FACTS)

    @property
    def in_words(self) -> str:
        return self.action + f" when {self.situation}" * bool(self.situation)

    def to_json(self) -> dict[str, Any]:
        keys = "action", "alike", "situation", "clock", "age", "age_if_free", "until", "until_if_free", "is_simple"
        return {key: getattr(self, key) for key in keys} | {"rank": self.ranks[0][1] if self.ranks else None}


@dataclass(frozen=True)
class Advice:
    sentences: tuple[str, ...]  # in order of priority
    rules: Mapping[str, str] | None = None  # the same as a baseline; None if no short list comes near the plan
    is_whole: bool = False  # the rules are the policy itself, not a simplification
    simplifying_cost: Interval | None = None  # the plan's value minus the rules', paired
    curves: tuple[ThresholdCurve, ...] = ()
    notes: tuple[str, ...] = ()
    occasions: tuple[Occasion, ...] = ()  # of an approximate plan
    baseline: str | None = None  # whose rules these are, if they are the user's own

    def to_json(self) -> dict[str, Any]:
        return {
            "sentences": list(self.sentences),
            "rules": None if self.rules is None else dict(self.rules),
            "baseline": self.baseline,
            "is_whole": self.is_whole,
            "simplifying_cost": asdict(self.simplifying_cost) if self.simplifying_cost else None,
            "curves": [curve.to_json() for curve in self.curves],
            "notes": list(self.notes),
            "occasions": [occasion.to_json() for occasion in self.occasions],
        }

    def __str__(self) -> str:
        is_list = len(self.sentences) > 1
        lines = [f"{rank}. " * is_list + sentence for rank, sentence in enumerate(self.sentences, 1)]
        return "\n".join([*lines, *self.notes])
