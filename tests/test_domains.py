"""Bundled domains beside their true optimum, which numpy and scipy find without phases."""

import numpy as np
import pytest
from scipy import optimize, stats

import tempo


def assert_costs(domain, best, **baselines):
    """The plan is within 0.5% of the best, and each baseline has its true cost, beyond twice the noise."""
    policies = tempo.evaluate(domain, tempo.plan(domain), precision=0.005).policies
    for name, cost in {"planned": best, **baselines}.items():
        found = policies[name]
        slack = found.high - found.low + (0.005 * cost if name == "planned" else 0)
        assert -found.value == pytest.approx(cost, abs=slack), name


def kiln_cost(enough, capacity=8, room=20, rate=0.4):
    """Fire once there are enough loads: a semi-Markov chain on the number that each firing leaves behind."""
    counts, lengths = np.arange(room + 1), np.linspace(5, 7, 201)
    moves, costs, times = np.zeros((room + 1, room + 1)), np.zeros(room + 1), np.zeros(room + 1)
    for left in counts:
        ends = stats.poisson.pmf(counts[:, None] - left, rate * lengths).mean(axis=1)
        ends[-1] += 1 - ends.sum()
        # Leaving out the limit of room here overstates the wait only where the chain hardly ever is.
        costs[left], times[left] = 60 + 2 * np.mean(left * lengths + rate * lengths**2 / 2), 6
        for waiting, chance in enumerate(ends):
            costs[left] += chance * 2 * sum(range(waiting, enough)) / rate
            times[left] += chance * max(enough - waiting, 0) / rate
            moves[left, max(max(waiting, enough) - capacity, 0)] += chance
    shares = np.linalg.matrix_power(moves, 1000)[0]
    return shares @ costs / (shares @ times)


def hedging_cost(age, step=0.02):
    """The mean of the earlier reply, and the price times the chance that the copy is sent."""
    law = stats.lognorm(1.2, scale=np.exp(3))
    times = np.arange(step / 2, 5000, step)
    return step * law.sf(times) @ law.sf(times - age) + 20 * law.sf(age)


def reagent_cost(order_at=None, steps=1000):
    """Each delivery starts afresh, so ordering is a stopping problem in stock and age, solved backwards on a grid."""
    stock, step = np.arange(7), 5 / steps
    sigma = np.sqrt(np.log(1 + (0.5 / 1.5) ** 2))
    lead = stats.lognorm(sigma, scale=1.5 * np.exp(-(sigma**2) / 2))
    times = (np.arange(steps) + 0.5) * step
    # By the shelf life that is left and the stock: the demands that are met before the delivery
    met = np.cumsum(lead.sf(times)[:, None] * stats.poisson.cdf(stock - 1, times[:, None]), axis=0) * step

    def excess(rate):
        """The cost of a cycle, less `rate` for each day of it."""
        when_out = 120 + (100 - rate) * 1.5
        value = np.full(7, when_out)
        for ordering in when_out - 100 * met:
            waiting = value + step * (np.roll(value, 1) - value - rate)
            orders = ordering < waiting if order_at is None else stock <= order_at
            value = np.where(orders | (stock == 0), ordering, waiting)
        return value[-1]

    return optimize.brentq(excess, 0, 100, xtol=1e-4)


def test_kiln(bundled):
    best = min(map(kiln_cost, range(1, 9)))
    assert_costs(bundled("kiln"), best, at_once=kiln_cost(1), when_full=kiln_cost(8))


def test_hedged_request(bundled):
    best = optimize.minimize_scalar(hedging_cost, bounds=(5, 200), options={"xatol": 0.1}).fun
    never = np.exp(3 + 1.2**2 / 2)
    assert_costs(bundled("hedged_request"), best, never=never, at_95th_percentile=hedging_cost(145))


def test_reagent(bundled):
    assert_costs(bundled("reagent"), reagent_cost(), when_out=reagent_cost(0), reorder_point=reagent_cost(2))
