"""Compare policies by independent runs, with common random numbers across policies.

Under `average`, each run discards a warm-up of random length. Runs are lengthened until they hold many firings of the
slowest clock or rarest outcome, and until the second half of the warm-up no longer differs from what follows.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tempo import wording
from tempo.arrays import Bools, Floats, Ints
from tempo.compiler.dynamics import Dynamics
from tempo.errors import LimitError
from tempo.evaluation.estimates import PLANNED, Estimate, Evaluation, Interval
from tempo.evaluation.replication import Replicate, replicate_here
from tempo.execution.driver import Driver
from tempo.execution.world import DURATION, MEASURES, VALUE
from tempo.model.domain import Domain

MOST_EVENTS = 40_000_000  # at a precision of 1%; a finer one raises it in proportion to the runs that it needs
_EVER_MOST_EVENTS = 4_000_000_000
_PLANNED_COST = 5  # an event under a plan counts as this many, or more if its controller looks at many phases
_LEAST_EVENTS = 300_000  # so that rare costs show, which the intervals rely on
_LEAST_RUNS, _MOST_RUNS = 32, 4_000_000
# Short runs are biased. A fleet's run averages over its members, so where events are scarce, few long runs will do.
_LEAST_LONG_RUNS, _CLOCKS_OF_A_FLEET = 8, 100
_CLOCKS_OF_A_LARGE_DOMAIN = 600  # beyond this, the limit on events grows in step, so that runs stay as long
_DISCOUNTED_SPANS = 16  # what is earned later weighs 1e-7
_EVENTS_IN_A_RUN, _SLOWEST_FIRINGS = 2000, 40


class _Runs:
    """The runs so far, all of one length. `cut` has shorter ones for the policies under which events run away."""

    def __init__(
        self, drivers: Sequence[Driver], seed: int, horizon: float, cut: Mapping[str, float] | None = None
    ) -> None:
        self.drivers, self.seed, self.horizon, self.cut = drivers, seed, horizon, dict(cut or {})
        self.is_average = drivers[0].dynamics.domain.objective.kind == "average"
        self.totals = np.zeros((len(drivers), 0, 3 if self.is_average else 1, len(drivers[0].machine.rates)))
        self.events = np.zeros(len(drivers), np.int64)
        self.slowest, self.met_unknown = 0.0, False
        self.costs = np.array([_PLANNED_COST if driver.policy else 1 for driver in drivers])

    def __len__(self) -> int:
        return self.totals.shape[1]

    def extend(self, runs: int, replicate: Replicate = replicate_here) -> "_Runs":
        marks = np.full((runs - len(self), 1), self.horizon)
        if self.is_average:  # a random warm-up keeps a periodic system from being cut at one point of its cycle
            warm_up = np.random.default_rng(self.seed).uniform(0.15, 0.25, runs)[len(self) :] * self.horizon
            marks = np.column_stack([warm_up / 2, warm_up, warm_up + 0.75 * self.horizon])
        own_marks = [marks * self.cut[d.name] / self.horizon if d.name in self.cut else marks for d in self.drivers]
        batches = replicate(self.drivers, self.seed, len(self), own_marks)
        self.totals = np.concatenate([self.totals, [batch.totals for batch in batches]], axis=1)
        self.events += [batch.events for batch in batches]
        self.met_unknown |= any(batch.met_unknown for batch in batches)
        if len(self) == 2:  # these depend on how runs are shared out, and the first two are always made apart
            efforts = np.array([batch.effort for batch in batches]) / (self.events + 100)
            self.costs = np.maximum(self.costs, 4 ** np.floor(np.log2(1 + efforts / 4) / 2))
            self.slowest = max(batch.slowest for batch in batches)
        return self

    @property
    def work(self) -> float:
        return float((self.events + len(self)) @ self.costs)

    @property
    def busiest(self) -> int:
        """The most events under a policy whose runs have the full length, if there is one."""
        whole = [n for d, n in zip(self.drivers, self.events, strict=True) if d.name not in self.cut]
        return int(max(whole or self.events))

    @property
    def counted(self) -> Floats:
        return self.totals[:, :, 2] - self.totals[:, :, 1] if self.is_average else self.totals[:, :, 0]

    @property
    def values(self) -> Floats:
        return self.counted[..., VALUE] / (self.counted[..., DURATION] if self.is_average else 1)

    @property
    def savings(self) -> Floats:
        """Of the first policy over each, in each run. A difference that is only rounding is none."""
        values = self.values
        return np.where(np.abs(values[0] - values) > 1e-11 * np.abs(values), values[0] - values, 0.0)

    @property
    def gaps(self) -> Floats:
        """Under `average`, how the second half of the warm-up differs from the rest of its run."""
        early = self.totals[:, :, 1] - self.totals[:, :, 0]
        return early[..., VALUE] / early[..., DURATION] - self.values

    def _named(self, which: Bools) -> list[str]:
        return [d.name for d, holds in zip(self.drivers, which, strict=True) if holds and d.name not in self.cut]

    def running_away(self, before: Ints, most_work: float) -> list[str]:
        """The policies whose events have outgrown those of runs a quarter as long, and will soon be too many."""
        rise = self.events / np.maximum(before, 1)
        return self._named((rise > 6) & (self.events * rise * _LEAST_RUNS / len(self) > most_work / 8))

    def down_to_luck(self) -> list[str]:
        """The policies whose runs differ far more from each other than within themselves."""
        if not self.is_average or len(self) < _LEAST_LONG_RUNS:
            return []
        spread = self.values.std(axis=1) - 1e-9 * np.abs(self.values).max(axis=1)
        return self._named(spread > 2 * self.gaps.std(axis=1))

    def always_zero(self) -> list[str]:
        """The policies under which much happened, and none of it counted."""
        return self._named(~self.values.any(axis=1) & (self.events > _LEAST_EVENTS / 10))

    def drifting(self, precision: float) -> list[str]:
        """The policies whose value is still moving when the warm-up ends."""
        if not self.is_average:
            return []
        gaps = self.gaps
        noise = 3 * gaps.std(axis=1, ddof=1) / math.sqrt(len(self))
        moves = np.abs(gaps.mean(axis=1)) > noise + precision / 100 * np.abs(self.values).mean(axis=1)
        return self._named(moves)

    def shortfall(self, precision: float) -> float:
        """How many times the runs so far it would take for every value to have the precision."""
        pairs = zip(self.drivers, self.values, strict=True)
        intervals = [_interval(d.dynamics.domain, own) for d, own in pairs if d.name not in self.cut]
        widest = max((i.half_width / (precision * abs(i.value) or 1e-100) for i in intervals), default=0)
        return min(widest, 1e100) ** 2

    def is_settled(self, precision: float) -> bool:
        """Whether the first policy is clearly better or worse than the best other, or equal for all purposes."""
        if len(self.drivers) == 1 or not self.drivers[0].policy:
            return True
        values = self.values
        saving = Interval.of_mean(self.savings[1 + values[1:].mean(axis=1).argmax()])
        # Wider than the interval that is shown, since we look several times.
        return abs(saving.value) > 2 * saving.half_width or saving.half_width <= precision / 10 * abs(values[0].mean())


def _interval(domain: Domain, values: Floats) -> Interval:
    """Of the values of runs, with the sign in which results are reported."""
    signed = domain.objective.sign * values + 0.0
    return Interval.of_share(signed) if domain.objective.asks("probability", "bounded") else Interval.of_mean(signed)


def _mean_waits(dynamics: Dynamics) -> list[float]:
    """How long each clock runs, on average, until it fires and until it takes each of its outcomes."""
    waits = []
    for clock in dynamics.clocks:
        if clock.law or (clock.rate.is_constant and clock.rate.value):
            mean = clock.law.mean if clock.law else 1 / clock.rate.value
            chances = [o.probability.value for o in clock.transition.outcomes if o.probability.is_constant]
            waits += [mean / chance for chance in (1, *chances) if chance > 0]
    return waits


def _first_runs(
    drivers: Sequence[Driver], seed: int, horizon: float | None, most_work: float, fewest: int
) -> tuple[_Runs, float]:
    """Two runs of the right length, and the mean of the slowest clock that should fire in them."""
    dynamics = drivers[0].dynamics
    objective = dynamics.domain.objective
    means = _mean_waits(dynamics)
    if horizon is not None or objective.kind == "total":
        return _Runs(drivers, seed, horizon or math.inf).extend(2), max(means, default=0.0)
    pilot = _Runs(drivers, seed, 1e-200).extend(2)
    means += [pilot.slowest] if pilot.slowest else []
    # Where a clock keeps its age, events may come ever faster. Start shorter, to see that before it gets costly.
    may_run_away = objective.kind == "average" and any(clock.transition.keeps_age for clock in dynamics.clocks)
    length, idle = (0.5 if may_run_away else 8) * min(means, default=1), 0
    while True:
        wanted = _DISCOUNTED_SPANS / objective.discount_rate if objective.discount_rate else math.inf
        before, busiest = pilot.events, pilot.busiest
        pilot = _Runs(drivers, seed, min(length, wanted), pilot.cut).extend(2)
        means.append(pilot.slowest)
        if may_run_away:
            pilot.cut |= dict.fromkeys(pilot.running_away(before, most_work), length)
        idle = idle + 1 if pilot.busiest <= busiest else 0  # all runs may have come to rest
        is_long = length >= _SLOWEST_FIRINGS * max(means) and (pilot.busiest >= 2 * _EVENTS_IN_A_RUN or idle > 2)
        if length >= wanted or (is_long and objective.kind == "average"):
            return pilot, max(means)
        if objective.kind == "average":
            if pilot.work * 4 * (_LEAST_RUNS if may_run_away else fewest) / 2 > most_work:
                return pilot, max(means)
        elif 4 * (work := pilot.work * _LEAST_RUNS / 2) > most_work and work * wanted / length > _EVER_MOST_EVENTS:
            events = wording.count(pilot.events.max() / 2 * wanted / length)
            cause = f"The discount is so slight that a run needs {events} events"
            raise LimitError(cause, "Use the average objective, or give --horizon")
        length *= 4 if objective.kind == "average" else 16


def compare(
    drivers: Sequence[Driver],
    seed: int,
    precision: float = 0.01,
    runs: int | None = None,
    horizon: float | None = None,
    effort: float = 1.0,
    replicate: Replicate = replicate_here,
) -> Evaluation:
    """`effort` scales the limit on events. Savings are those of the first driver over the others.

    `replicate` makes all runs but the pilots. Where it makes them changes nothing in the result.
    """
    started, domain = time.perf_counter(), drivers[0].dynamics.domain
    most_work = effort * MOST_EVENTS * min(max(1, 0.01 / precision), math.sqrt(_EVER_MOST_EVENTS / MOST_EVENTS)) ** 2
    for_length = most_work * max(1, len(domain.clocks) / _CLOCKS_OF_A_LARGE_DOMAIN)
    is_fleet = domain.objective.kind == "average" and len(domain.clocks) >= _CLOCKS_OF_A_FLEET
    fewest = _LEAST_LONG_RUNS if is_fleet and not (runs or horizon) else _LEAST_RUNS
    done, slowest = _first_runs(drivers, seed, horizon, for_length, fewest)
    discarded = 0
    while True:
        if len(done) < (least := runs or int(np.clip(most_work * len(done) / done.work, fewest, _LEAST_RUNS))):
            done.extend(least, replicate)
        if horizon is None and done.drifting(precision) and 4 * done.work * (runs or fewest) / len(done) <= for_length:
            discarded += int(done.events.sum())
            done = _Runs(drivers, seed, 4 * done.horizon, done.cut).extend(2)
            continue
        growth = max(done.shortfall(precision), effort * _LEAST_EVENTS / (done.busiest + 8 * len(done)))
        if growth <= 1 and not done.is_settled(precision):
            growth = min(2, most_work / 3 / done.work)
        room = min(most_work / done.work, _MOST_RUNS / len(done))
        if runs or growth <= 1 or room < 1.1:
            break
        done.extend(math.ceil(len(done) * min(max(1.15 * growth, 1.25), 16, room)), replicate)

    values, policies = done.values, {}
    for driver, own, counted in zip(drivers, values, done.counted, strict=True):
        measures = {
            measure.name: Interval.of_ratio(counted[:, MEASURES + i], counted[:, DURATION])
            for i, measure in enumerate(domain.measures)
        }
        means = {name: interval.value for name, interval in measures.items()}
        estimate = _interval(domain, own)
        policies[driver.name] = Estimate(**vars(estimate), measures=means, measure_intervals=measures)
    return Evaluation(
        domain,
        policies,
        {driver.name: Interval.of_mean(own) for driver, own in zip(drivers[1:], done.savings[1:], strict=True)},
        len(done),
        done.horizon if done.horizon < math.inf else None,
        discarded + int(done.events.sum()),
        time.perf_counter() - started,
        seed,
        tuple(_warnings(done, slowest, precision, is_counted=bool(runs))),
        dict(zip(policies, domain.objective.sign * values, strict=True)),
    )


def _warnings(done: _Runs, slowest: float, precision: float, is_counted: bool) -> Iterator[str]:
    """`is_counted` says whether the user set the number of runs."""
    domain, drifting = done.drivers[0].dynamics.domain, done.drifting(precision)
    if drifting or (done.is_average and done.horizon < _SLOWEST_FIRINGS * slowest):
        length = wording.duration(done.horizon, domain.time_unit)
        sign = f": the value of {wording.listing(drifting)} has not settled" if drifting else ""
        yield f"Runs of {length} may be too short to show the long run{sign}. Give a longer --horizon."
    if (rate := domain.objective.discount_rate) and (lost := math.exp(-done.horizon * rate)) > 1e-4:
        share = wording.number(100 * lost, 2)
        yield f"The horizon leaves out {share}% of the discounted time. Leave out --horizon to count it."
    if not is_counted and done.shortfall(precision) > 1:
        wanted = f"a precision of {100 * precision:g}%"
        yield f"The limit on events came before {wanted}. Give --runs for narrower intervals."
    if done.cut:
        yield (
            f"Under {wording.listing(list(done.cut))}, events come ever faster as a clock that keeps its age grows old."
            " The value shown is that of short runs: there may be no long-run average."
        )
    if lucky := [name for name in done.down_to_luck() if name not in drifting]:
        yield (
            f"Under {wording.listing(lucky)} the long run depends on luck: runs settle at different levels, and the"
            " value is their mean."
        )
    if not domain.objective.question and (blank := done.always_zero()):
        yield f"Under {wording.listing(blank)}, every run came to exactly 0. If a rare cost is possible, no run met it."
    if done.met_unknown:
        yield f"The {PLANNED} policy met situations that its model does not have, and waited in them."
