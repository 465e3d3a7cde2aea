"""Plan with the approximate engine: price the resources, let the parts bid, and tune the tolls by simulation.

Where parts depend on each other, this goes round a few times, each with what a simulation of the last plan showed of
their surroundings. The best round is kept.
"""

import math
import operator
from dataclasses import replace

import numpy as np

from tempo.arrays import Floats
from tempo.engines.approximate import field, prices
from tempo.engines.approximate.bids import Bids
from tempo.engines.approximate.ending import ending_rewards
from tempo.engines.approximate.layout import make_market
from tempo.engines.approximate.market import supply
from tempo.engines.approximate.parts import Unsplittable
from tempo.engines.approximate.stack import Solution, Stack
from tempo.engines.approximate.trade import Trade
from tempo.execution.planned import NO_TABLE
from tempo.execution.policy import Policy
from tempo.planning.parts import Fleet
from tempo.planning.rehearsal import Rehearsal
from tempo.planning.tolls import Tolls, best_start, tuned
from tempo.progress import checkpoint

_SLIGHT_DISCOUNT = 1e-5  # over the longest delay, where it stands in for the average
_DISCOUNT_TO_THE_END = 0.05  # over the longest delays of all parts in turn, where it stands in for the total
_RUNG = 0.05  # the price at which the ladder turns logarithmic, as a share of what a resource earns
_ROUNDS, _ROUNDS_WITH_STORES, _MOST_REFOCUSINGS, _ECHOES, _BARGAINS = 4, 2, 4, 3, 4
_CAUTION, _CAUTIONS = 0.5, 6  # the first weight of a shortage in a store's model, and how many more are tried


class _Setting:
    """The parts' phase models, and what is known so far of their surroundings and their stores."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.graphs, self.fields = fleet, fleet.graphs(), list(map(field.unseen, fleet.kinds))
        coupling, objective = fleet.coupling, fleet.dynamics.domain.objective
        self.trades = [Trade(coupling, store, self.graphs) for store in coupling.stores.values()]
        self.caution = _CAUTION
        slight = _SLIGHT_DISCOUNT if objective.kind == "average" else _DISCOUNT_TO_THE_END / len(coupling.parts)
        self.discount = objective.discount_rate or slight / fleet.times.max()
        self._joint = [kind.table(kind.joint) for kind in fleet.kinds]

    def observe(self, fields: list[field.Field]) -> None:
        self.fields = fields
        for trade in self.trades:
            trade.observe(fields[trade.home].dwell)

    def stacked(self, only: int | None = None) -> tuple[Stack, Floats]:
        """All kinds or one store, with the reward rates that they answer for."""
        coupling, pace = self.fleet.coupling, 1 / float(np.median(self.fleet.times))
        numbers = range(len(self.graphs)) if only is None else [only]
        rates = {n: field.shift_rates(coupling, self.graphs[n], self.fields[n], pace) for n in numbers}
        homes = [trade for trade in self.trades if trade.home in rates]
        rates |= {trade.home: trade.shift_rates(rates[trade.home]) for trade in homes}
        stack = Stack([self.graphs[n] for n in numbers], self.discount, list(rates.values()))
        rewards = stack.rewards + stack.by_row(self._joint[n] for n in numbers)
        for trade in homes:
            rewards[stack.span(numbers.index(trade.home))] -= trade.shortage(self.caution)
        for trade in self.trades if only is None else ():
            paid, lumps = trade.demand.amounts(stack, trade.prices)
            rewards, stack.lumps = rewards - paid, stack.lumps - lumps
        if coupling.dynamics.domain.objective.kind == "total":
            rewards = ending_rewards(coupling, stack, rewards)
        return stack, rewards

    def bargain(self, stack: Stack, rewards: Floats, charges: Floats, solution: Solution) -> tuple[Stack, Floats]:
        """Let each store set its prices for the demand in this solution."""
        visits = stack.visits(solution.policy)
        for trade in self.trades:
            trade.demand.follow(stack, rewards, solution, visits)
            alone, earned = self.stacked(trade.home)
            trade.set_prices(alone, earned + charges[stack.span(trade.home)], solution.prices)
        stack, rewards = self.stacked()
        stack.policy = solution.policy
        return stack, rewards


def check_parts(fleet: Fleet) -> int:
    """Raise the errors that the parts show. Returns the number of their states."""
    stack, rewards = _Setting(fleet).stacked()
    stack.solve(rewards, np.zeros(stack.holds.shape[1]))
    return stack.size


class _Round:
    """The parts, solved in given surroundings."""

    def __init__(self, setting: _Setting) -> None:
        self.fleet, coupling, (stack, own) = setting.fleet, setting.fleet.coupling, setting.stacked()
        self.worth, usage = prices.worth_of_resources(stack, own)
        rewards, solution = own, prices.best_prices(stack, own, self.worth, coupling.units)
        echoes = _BARGAINS if setting.trades else _ECHOES if any(view.felt for view in coupling.views) else 0
        for _ in range(echoes):
            charges = field.charges(coupling, stack, setting.fields, solution.values)
            if setting.trades:
                stack, own = setting.bargain(stack, own, charges, solution)
            rewards = own + charges
            solution = prices.best_prices(stack, rewards, self.worth, coupling.units)
        self.stack, self.solution, self.laws = stack, solution, tuple(self.fleet.phases)
        # Prices move together, in proportion to how scarce each resource is.
        scarcity = solution.prices / self.worth + 0.1 * np.clip(usage / np.maximum(coupling.units, 1), 0.03, 1) ** 2
        self.bids = Bids(stack, rewards, _RUNG * self.worth * scarcity / scarcity.max(initial=0))
        self._drafts: dict[float, Policy] = {}

    def draft(self, level: float) -> Policy:
        """Without tolls. The parts choose between their own moves at this level of price."""
        if level not in self._drafts:
            fleet, options, domain = self.fleet, self.fleet.options, self.fleet.dynamics.domain
            figures = {"parts": len(fleet.coupling.parts), "kinds_of_part": len(fleet.kinds)}
            market = make_market(fleet.coupling, self.bids, level, self.solution)
            self._drafts[level] = Policy(
                *(domain, self.laws, NO_TABLE, (), "approximate", self.stack.size, -math.inf, math.inf, figures),
                approximation=options.method,
                update_interval=options.update_interval,
                seed=options.seed,
                market=market,
                prices=dict(zip(supply(market, domain), self.solution.prices.tolist(), strict=True)),
            )
        return self._drafts[level]

    @property
    def levels(self) -> list[float]:
        """Of price: none, on both sides of that which clears the market on average, and one between."""
        if not self.bids.signs.any() or self.fleet.dynamics.domain.objective.kind == "total":
            return [0.0]
        clearing = math.asinh((self.solution.prices / self.bids.unit).max())
        return [0.0, max(clearing - 1, 1), max(clearing - 0.1, 2), *[clearing + 0.1] * (clearing > 0)]


def _rounds(fleet: Fleet) -> tuple[_Setting, _Round, Tolls, Rehearsal]:
    """The last setting and round, and the best plan."""
    setting, coupling = _Setting(fleet), fleet.coupling
    is_coupled, rehearsal = any(view.signals for view in coupling.views), None
    tried: list[tuple[float, Tolls]] = []
    rounds, refocusings = (_ROUNDS_WITH_STORES if setting.trades else _ROUNDS if is_coupled else 1), _MOST_REFOCUSINGS
    while True:
        checkpoint(f"Pricing the resources: round {len(tried) + 1}")
        solved = _Round(setting)
        rehearsal = rehearsal or Rehearsal(Tolls(solved.draft).policy, float(fleet.times.min()), is_coupled)
        if is_coupled and len(tried) % 2 == 0:  # every other round makes do with the settings of the one before
            tolls = replace(tried[-1][1], draft=solved.draft) if tried else Tolls(solved.draft)
            tried.append((float(rehearsal.scores(tolls.policy).mean()), tolls))
        else:
            tried.append(best_start(Tolls(solved.draft), solved.levels, rehearsal))
        if len(tried) == rounds:
            return setting, solved, max(tried, key=lambda entry: entry[0])[1], rehearsal
        seen = field.observed(coupling, fleet.kinds, rehearsal.diary(tried[-1][1].policy))
        if refocusings and field.refocus(coupling, seen):
            fleet.split()
            setting, tried, refocusings = _Setting(fleet), [], refocusings - 1  # their signals have other levels now
        else:  # the first plan of all knew nothing of its surroundings
            setting.observe(seen if len(tried) <= 2 else list(map(operator.add, setting.fields, seen)))


def _best_caution(setting: _Setting, tolls: Tolls, rehearsal: Rehearsal) -> Tolls:
    """A store's model does not know how far work can be put off, so simulation finds the weight of a shortage."""
    plans, scores = {0.0: tolls}, {0.0: float(rehearsal.scores(tolls.policy).mean())}
    for _ in range(_CAUTIONS):
        setting.caution = _CAUTION * 2 ** (power := _next_to_try(scores))
        plans[power] = replace(tolls, draft=_Round(setting).draft)
        scores[power] = float(rehearsal.scores(plans[power].policy).mean())
    return plans[max(scores, key=scores.__getitem__)]


def _next_to_try(scores: dict[float, float]) -> float:
    """Outwards while the best lies at an end, and then into the wider gap beside it. Many points may share the best."""
    points = sorted(scores)
    best = [place for place, point in enumerate(points) if scores[point] == max(scores.values())]
    stride = max(1.0, (points[-1] - points[0]) / 2)
    ends = [points[0] - stride] * (best[0] == 0) + [points[-1] + stride] * (best[-1] == len(points) - 1)
    if ends:
        return min(ends, key=abs)
    low, high = max(points[best[0] - 1 : best[0] + 1], points[best[-1] : best[-1] + 2], key=np.ptp)
    return (low + high) / 2


def plan_fleet(fleet: Fleet) -> Policy:
    setting, solved, tolls, rehearsal = _rounds(fleet)
    if setting.trades:
        tolls = _best_caution(setting, tolls, rehearsal)
    policy = (tolls if fleet.options.controller == "belief" else tuned(tolls, rehearsal)).policy
    if reason := prices.why_no_bound(fleet.coupling):
        return replace(policy, unbounded=reason)
    checkpoint("Bounding the optimum")
    try:
        stack = Stack(setting.graphs, setting.discount, None) if any(k.levels for k in fleet.kinds) else solved.stack
        return replace(policy, upper=prices.bound(fleet.coupling, stack, solved.worth, setting.trades))
    except Unsplittable:
        return replace(policy, unbounded="a part that could choose the state of the others would gain without limit")
