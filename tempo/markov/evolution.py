"""How a chain moves: its distribution at a later time, how long it takes to mix, and sample paths.

Everything is a sum of products of probabilities. Rows are rescaled to sum to 1 after each squaring, so a chance of
1e-130 per step is not lost beside the chance of staying.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array, diags_array

from tempo.arrays import Floats, Ints
from tempo.errors import LimitError
from tempo.markov.chain import MarkovChain
from tempo.progress import checkpoint

LARGEST_SQUARED = 2500
_MOST_WORK = 3e10  # in sparse multiplications; dense ones are far cheaper
_DENSE_ADVANTAGE = 30
_CALL_OVERHEAD = 5000
_SETTLED = 1e-12


@dataclass(frozen=True, eq=False)
class SamplePath:
    """The chain enters `states[i]` at `times[i]`."""

    times: Floats
    states: Ints


def distribution_after(chain: MarkovChain, start: Floats, duration: float) -> Floats:
    """After a number of steps, or in continuous time after a time."""
    step, pace = _uniformized(chain)
    jumps = duration * pace
    if jumps == 0:
        return start
    squaring = len(chain) ** 3 * (math.log2(jumps + 1) + 20 * chain.continuous) / _DENSE_ADVANTAGE
    if len(chain) <= LARGEST_SQUARED and squaring < jumps * (step.nnz + _CALL_OVERHEAD):
        return _by_squaring(step, start, jumps if chain.continuous else int(duration), chain.continuous)
    first, weights = _poisson(jumps) if chain.continuous else (int(duration), np.ones(1))
    limit = chain.limit(start) if first > 1000 else None
    forward, now, mixed = step.T.tocsr(), start, np.zeros(len(chain))
    for count in range(first + len(weights)):
        if count >= first:
            mixed += weights[count - first] * now
        elif count % 100 == 0 and limit is not None and np.abs(now - limit).sum() < _SETTLED:
            return limit  # the distance to a stationary distribution never grows
        if count % 100 == 0:
            checkpoint(f"Stepping the chain: {count:,} of about {jumps:,.0f}")
        if count * (step.nnz + _CALL_OVERHEAD) > _MOST_WORK:
            raise LimitError(f"The chain has not settled after {count:,} steps", "Ask for an earlier time")
        now = forward @ now
    return mixed / mixed.sum()


def mixing_time(chain: MarkovChain, distance: float) -> float:
    """The first time at which every start is within this total variation of its own limit; infinite if never.

    The worst distance never grows, so squaring brackets the time and the stored powers bisect it.
    """
    if not chain.converges:
        return math.inf
    if len(chain) > LARGEST_SQUARED:
        raise LimitError(
            f"The mixing time by total variation is found for up to {LARGEST_SQUARED:,} states",
            "Use the estimate from the second eigenvalue",
        )
    limits = chain.absorption_matrix() @ chain.stationary()

    def is_far(power: Floats) -> bool:
        return bool(np.abs(power - limits).sum(axis=1).max() / 2 > distance * (1 + 1e-12))

    if not is_far(np.eye(len(chain))):
        return 0
    step, pace = _uniformized(chain)
    tick = 2.0**-20
    span, power = (tick / pace, _brief(step, tick)) if chain.continuous else (1, step.toarray())
    powers: deque[tuple[float, Floats]] = deque(maxlen=26 if chain.continuous or len(chain) > 1000 else 53)
    while is_far(power):
        if span > 1e300:
            raise LimitError("The mixing time is beyond 1e300", "Treat the chain as reducible")
        powers.append((span, power))
        span, power = 2 * span, _product(power, power)
    if not powers:
        return span
    time, power = powers.pop()
    span = time
    for span, factor in reversed(powers):
        if is_far(later := _product(power, factor)):
            time, power = time + span, later
    return time + span


def sample_path(chain: MarkovChain, start: Floats, moves: int, random: np.random.Generator) -> SamplePath:
    """So many steps, or in continuous time so many jumps, unless an absorbing state comes first."""
    matrix = chain.rates if chain.continuous else chain.matrix

    @cache
    def choices(state: int) -> tuple[Ints, Callable[[float], int]]:
        row = slice(matrix.indptr[state], matrix.indptr[state + 1])
        return matrix.indices[row], (np.cumsum(matrix.data[row])[:-1] / matrix.data[row].sum()).searchsorted

    states = [int(random.choice(len(chain), p=start))]
    for draw in random.random(moves):
        targets, pick = choices(states[-1])
        if not len(targets):
            break
        states.append(int(targets[pick(draw)]))
    with np.errstate(over="ignore"):
        stays = random.exponential(1 / chain.outflow[states[:-1]]) if chain.continuous else np.ones(moves)
        times = np.append(0, np.cumsum(stays))
    return SamplePath(times[times < np.inf], np.array(states)[times < np.inf])


def _uniformized(chain: MarkovChain) -> tuple[csr_array, float]:
    """A step matrix, and the steps per unit of time. The slack keeps it aperiodic."""
    if not chain.continuous:
        return chain.matrix, 1
    pace = 1.02 * float(chain.outflow.max()) or 1.0
    return (chain.rates / pace + diags_array(1 - chain.outflow / pace)).tocsr(), pace


def _poisson(mean: float) -> tuple[int, Floats]:
    """The first count that matters, and the weights from there on."""
    if mean > _MOST_WORK:
        return int(mean), np.ones(1)  # out of reach in any case: the chain settles first, or the limit is met
    reach = 10 * math.sqrt(mean) + 30
    counts = np.arange(max(0, int(mean - reach)), int(mean + reach))
    logs = np.append(0, np.cumsum(np.log(mean / counts[1:])))
    weights = np.exp(logs - logs.max())
    return int(counts[0]), weights / weights.sum()


def _brief(step: csr_array, jumps: float) -> Floats:
    """The transition matrix over a time with at most 2^-12 expected jumps, where five terms are exact."""
    dense, power = step.toarray(), np.eye(step.shape[0])
    for order in range(4, 0, -1):
        power = np.eye(len(dense)) + jumps / order * (dense @ power)
    return power / power.sum(axis=1, keepdims=True)


def _by_squaring(step: csr_array, start: Floats, jumps: float, continuous: bool) -> Floats:
    if continuous:
        halvings = max(0, math.ceil(math.log2(jumps)) + 12)
        count, power = 2**halvings, _brief(step, math.ldexp(jumps, -halvings))
    else:
        count, power = int(jumps), step.toarray()
    while count > 1:
        if count % 2:
            start = start @ power
        count, power = count // 2, _product(power, power)
    return start @ power


def _product(first: Floats, second: Floats) -> Floats:
    checkpoint("Multiplying transition matrices")
    product = first @ second
    return product / product.sum(axis=1, keepdims=True)
