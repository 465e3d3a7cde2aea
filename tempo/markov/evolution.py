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
_BRIEF = 2.0**-12  # expected jumps, so few that five terms of the series are exact
_LIFT = 2.0**511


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
    most = _MOST_WORK / (step.nnz + _CALL_OVERHEAD)
    if limit is None and first > max(most, 1000):
        raise LimitError("The chain keeps cycling, and so many steps are too many to follow", "Ask for fewer")
    forward, now, mixed = step.T.tocsr(), start, np.zeros(len(chain))
    for count in range(first + len(weights)):
        if count >= first:
            mixed += weights[count - first] * now
        elif count % 100 == 0 and limit is not None and np.abs(now - limit).sum() < _SETTLED:
            return limit  # the distance to a stationary distribution never grows
        if count % 100 == 0:
            checkpoint(f"Stepping the chain: {count:,} of about {jumps:,.0f}")
        if count > most:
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

    def gaps(rows: Floats, starts: Ints | slice = slice(None)) -> Floats:
        return np.abs(rows - limits[starts]).sum(axis=1) / 2 - distance * (1 + 1e-12)

    if gaps(np.eye(len(chain))).max() <= 0:
        return 0
    step, pace = _uniformized(chain)
    span, power = (_BRIEF / pace, _brief(step, _BRIEF)) if chain.continuous else (1, step.toarray())
    rungs = 14 if chain.continuous else 26 if len(chain) > 1000 else 53
    powers: deque[tuple[float, Floats]] = deque(maxlen=rungs)
    time: float = 0
    rows = np.eye(len(chain))
    while gaps(power).max() > 0:
        if span > 1e300:
            raise LimitError("The mixing time is beyond 1e300", "Treat the chain as reducible")
        powers.append((span, power))
        time, rows, span, power = span, power, 2 * span, _product(power, power)
    # A start that has come near stays near, so only the others are followed.
    starts = np.flatnonzero(gaps(rows) > 0)
    rows, ahead, span = rows[starts], power[starts], span - time
    for span, factor in list(powers)[-2::-1]:
        later = _product(rows, factor)
        if (far := gaps(later, starts) > 0).any():
            time, starts, rows, ahead = time + span, starts[far], later[far], ahead[far]
        else:
            ahead = later
    if not chain.continuous:
        return time + span
    before, after = gaps(rows, starts), gaps(ahead, starts)
    return time + span * float((before / (before - after)).max())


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
    """The transition matrix over a time with at most `_BRIEF` expected jumps."""
    power = np.eye(size := step.shape[0])
    moves = step.toarray() if step.nnz * _DENSE_ADVANTAGE > size**2 else step
    for order in range(4, 0, -1):
        power = np.eye(size) + jumps / order * (moves @ power)
    return power / power.sum(axis=1, keepdims=True)


def _by_squaring(step: csr_array, start: Floats, jumps: float, continuous: bool) -> Floats:
    if continuous:
        halvings = max(0, math.ceil(math.log2(jumps) - math.log2(_BRIEF)))
        count, power = 2**halvings, _brief(step, math.ldexp(jumps, -halvings))
    else:
        count, power = int(jumps), step.toarray()
    while count > 1:
        if count % 2:
            start = start @ power
        count, power = count // 2, _product(power, power)
    return start @ power


def _product(first: Floats, second: Floats) -> Floats:
    """The factors are lifted, because processors are many times slower on products that underflow."""
    checkpoint("Multiplying transition matrices")
    lifted = first * _LIFT
    product = lifted @ (lifted if second is first else second * _LIFT)
    product[product < 1] = 0
    return product / product.sum(axis=1, keepdims=True)
