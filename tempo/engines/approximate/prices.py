"""Prices for the resources, and the bound that they give.

No policy holds more of a resource than there is. So for any prices p >= 0, the optimum is at most p times the units
plus the sum of what each part can earn alone if it pays p for what it holds (Whittle 1988; Adelman and Mersereau 2008).
A reward f(S) of a pool S is priced in the same way: the parts pay m for their shares, and max f(S) + m S is added.
So is a stock: its customers pay for what they draw, and its store may sell as much as it likes.
Kelley's cutting planes find the prices at which the bound is least.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats
from tempo.compiler.dynamics import Kind, evaluator
from tempo.engines.approximate.coupling import Coupling
from tempo.engines.approximate.parts import Unsplittable
from tempo.engines.approximate.signals import Signal
from tempo.engines.approximate.stack import Solution, Stack
from tempo.engines.approximate.stocks import written
from tempo.engines.approximate.trade import Trade
from tempo.model import expression as ex

_MOST_CUTS, _CLOSE = 80, 1e-5
_PROHIBITIVE, _DEAREST = 1e3, 200


class _Pool(NamedTuple):
    values: Floats
    rewards: Floats
    dearest: float  # its price lies within this of 0


def _mean(stack: Stack, solved: Floats) -> Floats:
    """For the whole fleet, by unit of time."""
    return stack.discount * (stack.start @ solved)


def worth_of_resources(stack: Stack, rewards: Floats) -> tuple[Floats, Floats]:
    """What a unit of each earns by unit of time in use, and how many are in use, when all are free of charge."""
    count = stack.holds.shape[1]
    free = stack.solve(rewards, np.zeros(count))
    usage, worth = _mean(stack, free.usage), np.zeros(count)
    stakes = np.abs(_mean(stack, np.abs(free.values))) + np.abs(rewards).max() or 1.0
    for resource in np.flatnonzero(usage > 0):
        dear = stack.solve(rewards, np.eye(count)[resource] * _PROHIBITIVE * stakes / usage[resource])
        lost = _mean(stack, free.values - dear.values - dear.usage @ dear.prices)
        spared = usage[resource] - _mean(stack, dear.usage)[resource]
        worth[resource] = lost / spared if spared > 1e-9 * usage[resource] else 0.0
    return np.where(worth > 0, worth, worth.max(initial=0) or np.abs(rewards).max() or 1.0), usage


def best_prices(
    stack: Stack,
    rewards: Floats,
    worth: Floats,
    supply: Floats,
    holds: Floats | None = None,
    pools: Sequence[_Pool] = (),
    spends: Floats | None = None,
) -> Solution:
    """After the resources, `holds` and `spends` have a column for each pool."""
    slopes = [pool.dearest or 1.0 for pool in pools]
    scales, count = np.append(worth, slopes), len(worth)
    best = solution = stack.solve(rewards, np.zeros(len(scales)), holds, spends)
    if not pools and (_mean(stack, solution.usage) <= supply).all():
        return solution
    from scipy.optimize import linprog

    # The unknowns are the prices over their scales, the parts' earnings, and the best of each pool.
    size, least = abs(_mean(stack, solution.values)) + float(worth @ supply) or 1.0, math.inf
    cost = np.concatenate([supply * worth / size, np.zeros(len(pools)), np.ones(1 + len(pools))])
    box = [(0, _DEAREST)] * count + [(-1, 1)] * len(pools) + [(None, None)] * (1 + len(pools))
    rows, limits = [], []
    for number, pool in enumerate(pools):
        block = np.zeros((len(pool.values), len(cost)))
        block[:, count + number], block[:, len(scales) + 1 + number] = pool.values * slopes[number] / size, -1
        rows += list(block)
        limits += list(-pool.rewards / size)
    for _ in range(_MOST_CUTS):
        earned, usage = _mean(stack, solution.values), _mean(stack, solution.usage)
        if (dual := float(earned) + _takings(solution.prices, supply, pools)) < least:
            best, least = solution, dual
        rows.append(np.concatenate([-usage * scales / size, [-1], np.zeros(len(pools))]))
        limits.append(-(earned + usage @ solution.prices) / size)
        found = linprog(cost, np.array(rows), limits, bounds=box)
        if not found.success or least - found.fun * size <= _CLOSE * abs(least) + 1e-7 * size:
            break
        prices = found.x[: len(scales)] * scales
        prices[:count] = np.maximum(prices[:count], 0)
        try:
            solution = stack.solve(rewards, prices, holds, spends)
        except Unsplittable:  # at this price, a store could buy and sell in no time
            break
    return best


def _takings(prices: Floats, supply: Floats, pools: Sequence[_Pool]) -> float:
    of_pools = ((pool.rewards + m * pool.values).max() for pool, m in zip(pools, prices[len(supply) :], strict=True))
    return float(prices[: len(supply)] @ supply + sum(of_pools))


def why_no_bound(coupling: Coupling) -> str:
    """Empty if there is one. It lets each part choose its signals, which must then cover all that can happen."""
    dynamics = coupling.dynamics
    if dynamics.domain.objective.kind == "total":
        return "the length of a run is not known in advance"
    forced = {move.transition.name for move in dynamics.of_kind(Kind.FORCED)}
    for number, (part, view) in enumerate(zip(coupling.parts, coupling.views, strict=True)):
        pools = {*(signal for signal in view.felt if signal.variables is None), *coupling.reads(view.counted)[1]}
        if not all(pool.is_exact for pool in pools):
            return "its parts depend on a sum over the fleet that is modelled only roughly"
        transitions = [dynamics.domain.transitions[at] for at in part.transitions]
        draws = any(written(transition) - set(part.variables) for transition in transitions)
        if (view.felt or draws) and any(transition.name in forced for transition in transitions):
            return "parts that depend on each other have events without a delay"
        # A part's model has one thing change at a time, and might lose a clock between two that truly change at once.
        conditions = (each for t in transitions if t.delay is not None for each in (t.when, t.paused))
        sees_more = len(view.signals) > 1 or any(coupling.owner[variable] != number for variable in part.variables)
        changes_twice = draws or (sees_more and (pools or any(signal.is_of_a_store for signal in view.signals)))
        if changes_twice and ex.reads(*conditions) - set(part.variables):
            return "parts that share a stock or a sum also start or stop each other's clocks"
    if any(pool.terms and _tabulated(coupling, pool) is None for pool in coupling.pools):
        return "a shared cost depends on a sum with too many values, or is undefined for some"
    return ""


def _tabulated(coupling: Coupling, pool: Signal) -> _Pool | None:
    if (values := pool.values()) is None:
        return None
    position, reward = len(coupling.dynamics.variables) + coupling.pools.index(pool), ex.total(pool.terms)
    # The fleet adds the shares in another order, so a threshold on a sum of fractions may fall on either side.
    nudges = [0.0] if pool.is_whole else [-pool.rounding, 0.0, pool.rounding]
    rewards = np.max([[evaluator({position: value + by})(reward) for value in values] for by in nudges], axis=0)
    if not np.isfinite(rewards).all():
        return None
    return _Pool(values, rewards, np.abs(np.diff(rewards) / np.diff(values)).max(initial=0))


def bound(coupling: Coupling, stack: Stack, worth: Floats, trades: Sequence[Trade]) -> float:
    """On the optimum of the whole phase model. In this stack the parts shift their signals at will."""
    kinds, priced = [graph.kind for graph in stack.graphs], [pool for pool in coupling.pools if pool.terms]
    rewards = stack.rewards + stack.by_row(kind.table(kind.counted) for kind in kinds)
    shares = [
        stack.by_row(np.resize(pool.tables.get(kind.members[0], np.zeros(1)), kind.situations) for kind in kinds)
        for pool in priced
    ]
    pools = [table for pool in priced if (table := _tabulated(coupling, pool))]
    spent = [np.zeros((len(stack.lumps), len(worth) + len(pools)))]
    for trade in trades:
        for rates, lumps in trade.flows(stack):
            shares.append(rates)
            spent.append(lumps)
            pools.append(_Pool(np.zeros(1), np.zeros(1), np.abs(trade.prices).max()))
    holds, spends = np.column_stack([stack.holds, *shares]), np.column_stack(spent)
    solution = best_prices(stack, rewards, worth, coupling.units, holds, pools, spends)
    is_average = coupling.dynamics.domain.objective.kind == "average"
    rest = coupling.constant + _takings(solution.prices, coupling.units, pools)
    rates, lumps = rewards - holds @ solution.prices, stack.lumps - spends @ solution.prices
    earned = stack.ceiling(rates, lumps, solution.values, is_average)
    return earned + (rest if is_average else rest / stack.discount)
