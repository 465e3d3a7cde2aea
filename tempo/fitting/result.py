"""What a fit gives, for people and as a file."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tempo.arrays import Floats
from tempo.delays.laws import MUCH_BEYOND, Law
from tempo.delays.phase_type import PhaseType
from tempo.delays.stored import law_to_json, named_from_json
from tempo.errors import InputError
from tempo.files import PathLike, write_text
from tempo.fitting.parametric import Alternative, fit_alternatives
from tempo.fitting.sample import Sample
from tempo.fitting.search import aic
from tempo.fitting.stored import FORMAT, PHASE_TYPE, VERSION, check_law_name
from tempo.wording import duration

_CLEARLY_LOWER = 2.0
_WILD = 3.0  # times the phase-type mean


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted phase-type law. `orders` has the AIC of each number of phases tried, if that was left open."""

    law: PhaseType
    structure: str
    log_likelihood: float
    parameters: int
    converged: bool
    orders: dict[int, float]
    sample: Sample
    seed: int
    seconds: float

    @property
    def initial(self) -> Floats:
        return self.law.initial

    @property
    def generator(self) -> Floats:
        return self.law.generator

    @property
    def mean(self) -> float:
        return self.law.mean

    @property
    def observations(self) -> float:
        return self.sample.rows

    @property
    def censored(self) -> float:
        return self.sample.censored

    @property
    def aic(self) -> float:
        return aic(self.log_likelihood, self.parameters)

    @cached_property
    def alternatives(self) -> tuple[Alternative, ...]:
        """The Weibull, lognormal and gamma fits, made when first asked for."""
        return fit_alternatives(self.sample.durations)

    @cached_property
    def best(self) -> str:
        """The law to plan with: a named one if its AIC is clearly lower, unless its mean rests on a wild tail."""
        better = [other for other in self.alternatives if other.aic < self.aic - _CLEARLY_LOWER]
        tame = [other for other in better if _mean(other.law) < _WILD * self.law.mean]
        return min(tame, key=lambda other: other.aic).family if tame else PHASE_TYPE

    def law_named(self, name: str) -> Law:
        check_law_name(name)
        for other in self.alternatives if name != PHASE_TYPE else ():
            if other.family == name:
                return named_from_json(law_to_json(other.law) | {"data_end": self.law.data_end})
        if name != PHASE_TYPE:
            raise InputError(f"No {name} law fits these data", "Leave out 'law'")
        return self.law

    @property
    def beyond_data(self) -> float:
        """The share of delays that, by the fit, outlast the greatest age in the data."""
        return float(self.law.survival(np.array(self.law.data_end)))

    @property
    def notes(self) -> list[str]:
        """What to know before relying on the fit."""
        notes = self.notes_on(self.law)
        if self.best != PHASE_TYPE:
            domain = f"a domain whose time_unit is {self.sample.time_unit}" if self.sample.time_unit else "a domain"
            better = self.law_named(self.best)
            notes.append(f"By AIC the data are better served by {better}, which {domain} can use as written.")
        return notes

    def notes_on(self, law: Law) -> list[str]:
        notes, data = list(self.sample.notes), self.sample.durations
        if len(data.times) == 1 and not data.censored.any():
            notes.append(f"All durations are equal. Phases can only blur that: write fixed({data.times[0]:.6g}).")
        if data.failures < 10 and data.total >= self.sample.rows:
            notes.append(f"The fit rests on only {data.failures:g} observed end(s), and is very uncertain.")
        if self.orders and data.total < len(data.times) / 3:
            notes.append(f"Weights are counts, and these sum to only {data.total:.3g}. Scale them up or give --phases.")
        if len(data.times) > 10 and data.times[-1] > 100 * data.times[-2]:
            notes.append(
                f"The longest duration, {data.times[-1]:g}, is over 100 times the next. Check that it is real."
            )
        ages = np.append(0, np.geomspace(1e-9, 1, 2000)) * law.data_end
        survival = law.survival(ages)
        unseen = 1 - float(np.trapezoid(survival, ages)) / law.mean
        if data.censored.any() and max(survival[-1], unseen) > MUCH_BEYOND:
            notes.append(
                f"{survival[-1]:.0%} of delays outlast the data, and {unseen:.0%} of the mean is extrapolated."
            )
        if (early := 1 - float(law.survival(np.array([data.first_watched]))[0])) > MUCH_BEYOND:
            age = f"{data.first_watched:.5g}"
            notes.append(f"Nothing was watched before age {age}. That {early:.0%} of delays end sooner is a guess.")
        if law is self.law and not self.converged:
            notes.append("EM reached its limit of steps while still gaining. Go on from the saved fit with --initial.")
        return notes

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            **self.law.to_json(),
            "time_unit": self.sample.time_unit,
            "structure": self.structure,
            "phases": self.law.phases,
            "mean": self.mean,
            "log_likelihood": self.log_likelihood,
            "aic": self.aic,
            "converged": self.converged,
            "orders": [{"phases": phases, "aic": score} for phases, score in self.orders.items()],
            "alternatives": [
                {
                    "family": other.family,
                    "parameters": law_to_json(other.law)["parameters"],
                    "delay": str(other.law),
                    "log_likelihood": other.log_likelihood,
                    "aic": other.aic,
                }
                for other in self.alternatives
            ],
            "best": self.best,
            "observations": self.observations,
            "censored": self.censored,
            "columns": self.sample.columns.used,
            "beyond_data": self.beyond_data,
            "notes": self.notes,
            "seed": self.seed,
            "seconds": self.seconds,
        }

    def save(self, path: PathLike) -> None:
        """Write the file that `fitted(...)` reads."""
        write_text(path, json.dumps(self.to_json(), allow_nan=False, indent=1) + "\n")

    def __str__(self) -> str:
        sample, law = self.sample, self.law
        name = f"{self.structure}, {law.phases} phase{'s' * (law.phases > 1)}"
        rows = [(name, law, self.log_likelihood, self.aic)]
        laws = [*rows, *((str(other.law), other.law, other.log_likelihood, other.aic) for other in self.alternatives)]
        width = max(len(row[0]) for row in laws)
        lines = [
            str(sample),
            "",
            f"{'Delay':{width}}  {'Median':>10}  {'Log-likelihood':>14}  {'AIC':>12}",
            *(
                f"{text:{width}}  {each.age_at(np.log([2.0]))[0]:10.5g}  {likelihood:14.2f}  {score:12.2f}"
                for text, each, likelihood, score in laws
            ),
            "",
        ]
        if self.orders:
            lines.append(
                f"The order has the least AIC of {', '.join(map(str, self.orders))} phases (seed {self.seed})."
            )
        unit = sample.time_unit
        mean, end = (duration(time, unit, 5) if unit else f"{time:.5g}" for time in (law.mean, law.data_end))
        lines.append(f"The mean is {mean}. The data end at {end}; beyond that age the fit is a guess.")
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])


def _mean(law: Law) -> float:
    try:
        return law.mean
    except OverflowError:
        return math.inf
