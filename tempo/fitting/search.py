"""The search for the best law of a structure: many starts race on condensed data, and the winner is refined."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from tempo.errors import InputError, LimitError, suggest
from tempo.fitting import starts, structures
from tempo.fitting.condensing import condense
from tempo.fitting.durations import Durations
from tempo.fitting.em import Ascent, Model, Problem

MOST_PHASES = {"coxian": 100, "acyclic": 100, "hyper-erlang": 100, "general": 20}
ORDERS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32)

_HEATS = ((20, 5), (50, 3), (150, 1))  # steps, and how many runs go on after them
_MOST_STEPS = 2000
_MISSES = 3  # orders in a row that do not improve the criterion
_MOST_PHASES_PAST = 8
_BY_LIKELIHOOD = attrgetter("log_likelihood")


@dataclass(frozen=True, eq=False)
class Found:
    """A model in the data's own unit, and its log-likelihood on all of them."""

    model: Model
    log_likelihood: float
    parameters: int
    converged: bool


def aic(log_likelihood: float, parameters: int) -> float:
    return 2 * parameters - 2 * log_likelihood


def check_order(structure: str, phases: int | None) -> None:
    if structure not in MOST_PHASES:
        raise InputError(f"There is no structure '{structure}'", suggest(structure, MOST_PHASES))
    if phases is not None and not (isinstance(phases, int | np.integer) and 1 <= phases <= MOST_PHASES[structure]):
        raise InputError(
            f"EM cannot fit {phases!r} phases of the {structure} structure",
            f"Give a whole number from 1 to {MOST_PHASES[structure]}",
        )


class Search:
    """Works in units of the mean time to failure, so that the fit does not depend on the user's unit."""

    def __init__(self, data: Durations, seed: int) -> None:
        self.data, self.unit = data, data.exposure / data.failures
        self._rng = np.random.default_rng(seed)

    def of_order(self, structure: str, phases: int) -> Found:
        return self._finish(self._best(structure, phases).model, structure)

    def rough_hyper_erlang(self, phases: int) -> Found:
        """From few starts and on coarse data, for one who needs many laws and will adjust them."""
        problem = self._problem(phases, 1)
        field = starts.hyper_erlangs(problem.data, phases, 2, 120, self._rng, only_close=True)
        run = _race(replace(problem, tolerance=20 * problem.tolerance), field)
        model = run.model.scaled(self.unit)
        return Found(model, self.data.log_likelihood(model.law()), _parameters(model, "hyper-erlang"), run.converged)

    def of_best_order(self, structure: str) -> tuple[Found, dict[int, float]]:
        """The fit with the least AIC, and the AIC of each order tried. Only the best order gets the whole search."""
        scores: dict[int, float] = {}
        models: dict[int, Model] = {}
        model = None
        for phases in (order for order in ORDERS if order <= MOST_PHASES[structure]):
            model = models[phases] = self._best(structure, phases, model, rough=True).model
            scores[phases] = aic(self._height(model) - self._shift, _parameters(model, structure))
            best = min(scores, key=lambda order: scores[order])
            if sum(order > best for order in scores) >= _MISSES or phases >= best + _MOST_PHASES_PAST:
                break
        model = max(models[best], self._best(structure, best, models[best]).model, key=self._height)
        found = self._finish(model, structure)
        return found, scores | {best: aic(found.log_likelihood, found.parameters)}

    def from_start(self, start: Model) -> Found:
        start = start.scaled(1 / self.unit)
        run = Ascent(self._problem(start.chain.size, 1), start)
        if run.log_likelihood == -math.inf:
            raise InputError(
                "The data are impossible, or nearly so, under the initial law",
                f"Give rates that suit durations of about {self.unit:.3g}",
            )
        return self._finish(run.advance(_MOST_STEPS).model, "given")

    @property
    def _shift(self) -> float:
        """What the change of unit adds to a log-likelihood."""
        return float(self.data.ended.sum()) * math.log(self.unit)

    def _problem(self, phases: int, fineness: float) -> Problem:
        width = 1 / math.sqrt(max(phases, 4)) / fineness / (4 if self.data.has_late_entries else 1)
        data = condense(self.data, width, self.unit)
        # The data cannot tell rates beyond these bounds from 0 or infinity, where EM would otherwise take them.
        slowest = 0.05 / max(data.failures, 1)
        fastest = max(100 * phases / data.times[data.times > 0][0], 100.0)
        weight = min(1.0, data.total / len(self.data.times))
        return Problem(data, slowest, fastest, max(1e-3 * weight, 2e-8 * data.total))

    def _height(self, model: Model) -> float:
        return self._problem(model.chain.size, 4).expect(model).log_likelihood

    def _best(self, structure: str, phases: int, earlier: Model | None = None, rough: bool = False) -> Ascent:
        """`earlier` is a fit of this or a lower order, to start from as well."""
        problem, rng = self._problem(phases, 1), self._rng
        if rough:
            problem = replace(problem, tolerance=20 * problem.tolerance)
        if phases == 1:
            return _race(problem, [structures.series(np.ones(1), np.ones(1))])
        if structure == "hyper-erlang":
            return _race(problem, starts.hyper_erlangs(problem.data, phases, 10, 1000, rng, only_close=True))
        mixtures = starts.hyper_erlangs(problem.data, phases, 3 if rough else 6, 300, rng)
        field = [starts.loosened(structures.canonical(mixture), rng) for mixture in mixtures]
        field += starts.spread_series(problem.data, phases)
        if earlier is not None and earlier.chain.only_forward:
            field.append(starts.lengthened(earlier, phases, rng))
        run = _race(problem, field)
        for _ in range(0 if rough else 3):
            leader = structures.canonical(run.model)  # rates that have crossed leave room which this form can use
            rivals = [starts.loosened(leader, rng), *starts.with_moved_phase(leader, problem.data, 7, rng)]
            again = _race(problem, rivals)
            gain, run = again.log_likelihood - run.log_likelihood, max(run, again, key=_BY_LIKELIHOOD)
            if gain < 100 * problem.tolerance:
                break
        if structure == "general":
            cyclic = [starts.with_cycles(run.model, by, rng) for by in (1e-3, 0.01, 0.1, 0.3)]
            cyclic += [starts.with_cycles(model, 0.3, rng) for model in field]
            run = max(run, _race(problem, cyclic), key=_BY_LIKELIHOOD)
        return run

    def _finish(self, start: Model, structure: str) -> Found:
        """Refine on ever finer data, until they give the log-likelihood of the whole."""
        for fineness in (4, 16, 64):
            run = Ascent(self._problem(start.chain.size, fineness), start).advance(_MOST_STEPS)
            start, model = run.model, run.model.scaled(self.unit)
            if structure in ("coxian", "acyclic"):
                # Whatever entered late had survived so far, so a phase may matter however rarely it is entered.
                least = 0 if self.data.has_late_entries else 1e-4 * run.problem.tolerance / self.data.total
                model = structures.without_idle_phases(structures.canonical(model), least)
            log_likelihood = self.data.log_likelihood(model.law())
            if abs(log_likelihood - run.log_likelihood + self._shift) < 50 * run.problem.tolerance:
                break
        if log_likelihood == -math.inf:
            raise LimitError("No law was found under which the data are possible", "Check for extreme durations")
        return Found(model, log_likelihood, _parameters(model, structure), run.converged)


def _race(problem: Problem, field: list[Model]) -> Ascent:
    runs = [Ascent(problem, model) for model in field]
    for steps, kept in _HEATS:
        runs = sorted((run.advance(steps) for run in runs), key=_BY_LIKELIHOOD, reverse=True)[:kept]
    return runs[0].advance(_MOST_STEPS)


def _parameters(model: Model, structure: str) -> int:
    """A law of n phases has at most 2n - 1 degrees of freedom. A hyper-Erlang's lengths count as parameters."""
    size, groups = model.chain.size, len(model.totals)
    free = 3 * groups - 2 if structure == "hyper-erlang" else len(model.shares) + size - 1
    return min(free, 2 * size - 1)
