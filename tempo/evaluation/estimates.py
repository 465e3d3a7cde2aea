"""Intervals from independent runs, and how they are told."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from tempo import wording
from tempo.arrays import Floats
from tempo.model.domain import Domain

PLANNED, UNCONTROLLED = "planned", "uncontrolled"


@dataclass(frozen=True)
class Interval:
    """A mean and its 95% interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def of_mean(samples: Floats) -> "Interval":
        return Interval._student(float(samples.mean()), samples.std(ddof=1) / np.sqrt(len(samples)), len(samples))

    @staticmethod
    def of_difference(later: Floats, earlier: Floats) -> "Interval":
        """Of two means, where runs of the same number may share random numbers and one side may have more runs."""
        short, long = sorted([earlier, later], key=len)
        pairs = len(short)
        paired = (short / pairs - long[:pairs] / len(long)).var(ddof=1)
        variance = pairs * paired + (len(long) - pairs) * long.var(ddof=1) / len(long) ** 2
        return Interval._student(float(later.mean() - earlier.mean()), np.sqrt(variance), pairs)

    @staticmethod
    def _student(mean: float, error: float, runs: int) -> "Interval":
        from scipy.special import stdtrit

        half = float(stdtrit(runs - 1, 0.975) * error) + 1e-12 * abs(mean)
        return Interval(mean, mean - half, mean + half)

    @staticmethod
    def of_share(outcomes: Floats) -> "Interval":
        """For outcomes of 0 or 1, by Clopper and Pearson: it keeps its width where an event was never seen."""
        from scipy.special import betaincinv

        hits, runs = round(outcomes.sum()), len(outcomes)
        low = float(betaincinv(hits, runs - hits + 1, 0.025)) if hits else 0.0
        return Interval(hits / runs, low, float(betaincinv(hits + 1, runs - hits, 0.975)) if hits < runs else 1.0)

    @staticmethod
    def of_ratio(integrals: Floats, durations: Floats) -> "Interval":
        """By the delta method. Runs that all take no time have no time average, and count as 0."""
        mean_duration = durations.mean() or 1.0
        ratio = integrals.mean() / mean_duration
        return Interval.of_mean(ratio + (integrals - ratio * durations) / mean_duration)

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2

    def show(self, sign: int = 1) -> str:
        digits = (
            int(np.clip(np.log10(abs(self.value) / self.half_width) + 2.5, 2, 7))
            if self.value and self.half_width
            else 4
        )
        noise = wording.number(self.half_width, 2) if self.half_width > 2e-12 * abs(self.value) else "0"
        return f"{wording.number(sign * self.value, digits)} ± {noise}"


@dataclass(frozen=True)
class Estimate(Interval):
    """The value of one policy: rewards minus costs."""

    measures: Mapping[str, float]
    measure_intervals: Mapping[str, Interval]


def value_name(domain: Domain) -> tuple[int, str]:
    """What people call the value, and the sign that they give it."""
    if domain.objective.question:
        return 1, domain.objective.question.text
    sign, noun = (-1, "cost") if domain.costs_only else (1, "value")
    kind = domain.objective.kind
    return sign, f"{noun} per {domain.time_unit or 'time unit'}" if kind == "average" else f"{kind} {noun}"


def amount_of(gap: Interval, whole: float, domain: Domain) -> str:
    """The size of a difference in value, also as a share of the whole."""
    share = f" ({wording.number(abs(100 * gap.value / whole), 2)}%)" if whole else ""
    return f"{gap.show(-1 if gap.value < 0 else 1)}{share} in {value_name(domain)[1]}"


def is_rounding(gap: Interval, whole: float) -> bool:
    """Whether a difference is surely less than the solver's usual tolerance."""
    return max(-gap.low, gap.high) <= 1e-6 * abs(whole)


@dataclass(frozen=True)
class Evaluation:
    """`savings` holds, for each other policy, the paired difference by which the first one is better."""

    domain: Domain
    policies: Mapping[str, Estimate]
    savings: Mapping[str, Interval]
    runs: int
    horizon: float | None
    events: int
    seconds: float
    seed: int
    warnings: tuple[str, ...] = ()
    values: Mapping[str, Floats] = field(default_factory=dict, repr=False, compare=False)  # of each run, by policy

    def to_json(self) -> dict[str, Any]:
        return {
            "policies": {name: asdict(estimate) for name, estimate in self.policies.items()},
            "savings": {name: asdict(saving) for name, saving in self.savings.items()}
            if PLANNED in self.policies
            else {},
            **{key: getattr(self, key) for key in ("runs", "horizon", "events", "seconds", "seed")},
            "warnings": list(self.warnings),
        }

    @property
    def best_baseline(self) -> str | None:
        """The plan's closest rival; None if either is missing."""
        rivals = self.savings if PLANNED in self.policies else {}
        return min(rivals, key=lambda name: rivals[name].value, default=None)

    @property
    def is_beaten(self) -> bool:
        """Whether the best baseline does better than the plan, beyond noise."""
        if (best := self.best_baseline) is None:
            return False
        return self.savings[best].high < 0 and not is_rounding(self.savings[best], self.policies[best].value)

    def verdict(self) -> str:
        """The plan against the best baseline, in a sentence; empty if either is missing."""
        if (best := self.best_baseline) is None:
            return ""
        saving, theirs = self.savings[best], self.policies[best].value
        amount = amount_of(saving, theirs, self.domain)
        if is_rounding(saving, theirs):
            return f"The plan does no better than the baseline {best}, and no worse. Keep your rule."
        if saving.high < 0:
            return f"The plan does worse than the baseline {best}, by {amount}. Keep your rule."
        if saving.low <= 0:
            return f"The plan does no better than the baseline {best}, as far as simulation can tell. Keep your rule."
        return f"The plan beats the {'best ' * (len(self.savings) > 1)}baseline, {best}, by {amount}."

    def table(self) -> str:
        sign, name = value_name(self.domain)
        is_paired = self.best_baseline is not None
        rows = [["policy", name, *["the plan's gain"] * is_paired, *(measure.name for measure in self.domain.measures)]]
        for policy, estimate in self.policies.items():
            gain = [self.savings[policy].show() if policy in self.savings else ""] * is_paired
            rows.append([policy, estimate.show(sign), *gain, *(m.show() for m in estimate.measure_intervals.values())])
        method = f"95% intervals from {self.runs:,} runs on the true delays ({self.events:,} events, seed {self.seed})."
        return "\n".join([wording.columns(rows), method])

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.verdict(), self.table()]))
