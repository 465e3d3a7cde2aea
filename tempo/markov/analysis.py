"""Everything that `tempo chain` says about a chain, for programs and for people."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tempo.arrays import Bools, Floats
from tempo.errors import LimitError
from tempo.markov.chain import Hitting, MarkovChain
from tempo.markov.evolution import SamplePath, distribution_after, mixing_time, sample_path
from tempo.markov.matrices import Orientation, Reading
from tempo.markov.spectra import Spectrum, spectrum
from tempo.progress import log
from tempo.wording import plural

MIXED = 0.01  # in total variation
_MOST_LISTED = 10_000_000
_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Questions:
    """Where the chain starts, and what to find besides its long run."""

    start: Floats
    duration: float | None = None
    targets: Bools | None = None
    sample: int | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class ChainAnalysis:
    """Times are in steps, or in continuous time in the unit of the rates. What is None is explained in `warnings`."""

    chain: MarkovChain
    orientation: Orientation
    asked: Questions
    absorption: Floats
    absorption_time: float
    time_average: Floats
    limit: Floats | None
    spectrum: Spectrum | None
    mixing_steps: float | None
    mixing_estimate: float | None
    distribution: Floats | None
    hitting: Hitting | None
    path: SamplePath | None
    warnings: Sequence[str]

    @property
    def stationary(self) -> Floats:
        return self.chain.stationary()

    @property
    def eigenvalues(self) -> np.ndarray | None:
        """The leading ones, as complex numbers."""
        return self.spectrum.leading if self.spectrum else None

    @property
    def classes(self) -> list[dict[str, Any]]:
        chain, names = self.chain, np.array(self.chain.names, dtype=object)
        return [
            {"states": names[members].tolist(), "closed": closed, "period": period or None, "absorption": chance}
            for members, closed, period, chance in zip(
                chain.classes.members,
                chain.classes.closed.tolist(),
                (chain.periods * (not chain.continuous)).tolist(),
                self.absorption.tolist(),
                strict=True,
            )
        ]

    def to_json(self) -> dict[str, Any]:
        chain, names = self.chain, np.array(self.chain.names, dtype=object)
        second = self.spectrum.second if self.spectrum else None
        found = {
            "states": names.tolist(),
            "time": "continuous" if chain.continuous else "discrete",
            "orientation": self.orientation,
            "classes": self.classes,
            "stationary": self.stationary.tolist() if _can_list_stationary(chain) else None,
            "stationary_in_class": chain.shares.tolist(),
            "converges": chain.converges,
            "start": self.asked.start.tolist(),
            "limit": None if self.limit is None else self.limit.tolist(),
            "time_average": self.time_average.tolist(),
            "absorption_time": finite(self.absorption_time),
            "eigenvalues": None if self.eigenvalues is None else [[z.real, z.imag] for z in self.eigenvalues.tolist()],
            "second_eigenvalue": None if second is None else [second.real, second.imag],
            "mixing_steps": self.mixing_steps,
            "mixing_estimate": self.mixing_estimate,
            "warnings": list(self.warnings),
        }
        if self.distribution is not None:
            found["distribution"] = self.distribution.tolist()
        if self.hitting:
            found["hitting"] = {
                "probability": self.hitting.probability.tolist(),
                "mean": [finite(mean) for mean in self.hitting.mean.tolist()],
            }
        if self.path:
            found["path"] = {"times": self.path.times.tolist(), "states": names[self.path.states].tolist()}
            found["seed"] = self.asked.seed
        return found

    def __str__(self) -> str:
        chain = self.chain
        kind, total = ("continuous", 0) if chain.continuous else ("discrete", 1)
        head = f"{plural(len(chain), 'state')} in {kind} time; the {self.orientation} sum to {total}."
        parts = [[head], self._about_classes(), self._about_start(), self._about_mixing()]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _about_classes(self) -> list[str]:
        chain, classes = self.chain, self.chain.classes
        closed, lines = np.flatnonzero(classes.closed), []
        for label in closed[:_SHOWN]:
            members, period = classes.members[label], chain.periods[label]
            title = "Irreducible" if len(classes.closed) == 1 else f"Closed class {self._listed(members)}"
            if len(members) == 1:
                lines.append(f"Absorbing state {chain.names[members[0]]}")
                continue
            lines.append(title + ("" if chain.continuous else f", period {period}" if period > 1 else ", aperiodic"))
            lines.append(f"  stationary: {self._spread(chain.shares * (classes.label == label))}")
        if len(closed) > _SHOWN:
            lines.append(f"... and {len(closed) - _SHOWN:,} more closed classes")
        if not classes.recurrent.all():
            lines.append(f"Transient {self._listed(np.flatnonzero(~classes.recurrent))}")
        return lines

    def _about_start(self) -> list[str]:
        chain, start = self.chain, self.asked.start
        lines = [f"From {chain.names[int(start.argmax())] if start.max() == 1 else self._spread(start)}"]
        if self.limit is None:
            lines.append(f"  no limit, as it keeps cycling; time average: {self._spread(self.time_average)}")
        else:
            lines.append(f"  limit: {self._spread(self.limit)}")
        if self.absorption_time > 0:
            lines.append(f"  mean time to reach a closed class: {self._span(self.absorption_time)}")
        if (self.absorption > 0).sum() > 1:
            lines.append("  the long run depends on luck:")
            for label in np.argsort(-self.absorption, kind="stable")[: min(_SHOWN, (self.absorption > 0).sum())]:
                members = self._listed(chain.classes.members[label])
                lines.append(f"    ends in {members} with probability {self.absorption[label]:.6g}")
        if self.distribution is not None:
            lines.append(f"  after {self._span(self.asked.duration or 0)}: {self._spread(self.distribution)}")
        if self.hitting and self.asked.targets is not None:
            mean = float(start[start > 0] @ self.hitting.mean[start > 0])
            lines.append(
                f"  reaches {self._listed(np.flatnonzero(self.asked.targets))} with probability "
                f"{start @ self.hitting.probability:.6g}"
                + (f", in {self._span(mean)} on average" * math.isfinite(mean))
            )
        if self.path:
            visits = (
                f"{chain.names[state]} at {time:.4g}" if chain.continuous else chain.names[state]
                for time, state in zip(self.path.times, self.path.states, strict=True)
            )
            lines.append(f"  sample path (seed {self.asked.seed}): {', '.join(visits)}")
        return lines

    def _about_mixing(self) -> list[str]:
        lines = []
        if self.spectrum:
            second = self.spectrum.second
            text = "none" if second is None else f"{second.real:.6g}"
            if second is not None and abs(second.imag) > 1e-12:
                text += f" +/- {abs(second.imag):.6g}i" + (
                    "" if self.chain.continuous else f", modulus {abs(second):.6g}"
                )
            lines.append(f"Second eigenvalue: {text}")
        if not self.chain.converges:
            lines.append("Mixing: never, because a closed class is periodic")
        if self.mixing_steps is not None:
            lines.append(f"Mixing to total variation {MIXED} from the worst start: {self._span(self.mixing_steps)}")
        if self.mixing_estimate is not None:
            lines.append(f"Mixing estimated from the second eigenvalue: {self._span(self.mixing_estimate)}")
        return lines

    def _span(self, time: float) -> str:
        number = (
            "over 1e308" if math.isinf(time) else f"{time:,.0f}" if time % 1 == 0 and time < 1e15 else f"{time:.6g}"
        )
        return f"{number} {'time unit' if self.chain.continuous else 'step'}{'s' * (time != 1)}"

    def _listed(self, states: Iterable[int]) -> str:
        states = list(states)
        rest = [f"and {len(states) - _SHOWN:,} more"] if len(states) > _SHOWN else []
        return "{" + ", ".join([*(self.chain.names[state] for state in states[:_SHOWN]), *rest]) + "}"

    def _spread(self, distribution: Floats) -> str:
        """Every state with some probability, or else the most likely ones."""
        states = np.flatnonzero(distribution)
        if len(states) > _SHOWN:
            states = states[np.argsort(-distribution[states], kind="stable")]
        rest = f", {len(states) - _SHOWN:,} others: {distribution[states[_SHOWN:]].sum():.6g}" * (len(states) > _SHOWN)
        return ", ".join(f"{self.chain.names[state]}: {distribution[state]:.6g}" for state in states[:_SHOWN]) + rest


def analyse(reading: Reading, asked: Questions) -> ChainAnalysis:
    chain, start, warnings = reading.chain, asked.start, list(reading.warnings)
    absorption = chain.absorption(start)
    if (endings := (absorption > 0).sum()) > 1:
        warnings.append(
            f"The long run depends on luck: the chain can end in any of {endings:,} closed classes. "
            "The limit averages over them, but a single run stays in one"
        )
    if not _can_list_stationary(chain):
        warnings.append("There are too many stationary distributions to list in JSON. Use stationary_in_class")
    modes = steps = estimate = None
    try:
        modes = spectrum(chain)
        estimate = _estimate(chain, modes, warnings)
    except LimitError as error:
        warnings.append(error.cause)
    try:
        steps = finite(mixing_time(chain, MIXED))
    except LimitError as error:
        warnings.append(error.cause)
    for warning in warnings:
        log.warning(warning)
    return ChainAnalysis(
        chain,
        reading.orientation,
        asked,
        absorption,
        float(chain.time_before_absorption(start).sum()),
        chain.time_average(start),
        chain.limit(start),
        modes,
        steps,
        estimate,
        None if asked.duration is None else distribution_after(chain, start, asked.duration),
        None if asked.targets is None else chain.hitting(asked.targets),
        None if asked.sample is None else sample_path(chain, start, asked.sample, np.random.default_rng(asked.seed)),
        warnings,
    )


def finite(number: float) -> float | None:
    """JSON has no infinity."""
    return number if math.isfinite(number) else None


def _estimate(chain: MarkovChain, modes: Spectrum, warnings: list[str]) -> float | None:
    if modes.second is None or not chain.converges:
        return None
    if modes.decay < 100 * modes.doubt:
        warnings.append(f"The spectral gap is lost in rounding (about {modes.doubt:.0e}), so it gives no mixing time")
        return None
    if modes.doubt > 1e-6 * (abs(modes.second) if chain.continuous else 1):
        warnings.append(f"The second eigenvalue is sensitive to rounding, and may be off by {modes.doubt:.0e} or more")
    return modes.mixing_time(MIXED)


def _can_list_stationary(chain: MarkovChain) -> bool:
    return int(chain.classes.closed.sum()) * len(chain) <= _MOST_LISTED
