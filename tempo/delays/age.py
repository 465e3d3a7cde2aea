"""Age phases: a Coxian whose phase i stands for the ages from `edges[i]` to `edges[i + 1]`. The last bin is open.

A phase has the true mean stay and the true chance of passing on, both discounted if the objective is. So for a single
clock, the phase model gives the exact value of every policy that acts at edges.
"""

import math

import numpy as np

from tempo.arrays import Floats
from tempo.delays.coxian import Coxian
from tempo.delays.laws import Law

NARROWEST = 2e-4  # of a bin, as a share of its age: closer edges would count as one instant
_LAST_HAZARD = 600.0  # beyond this, chances of survival underflow

# Tanh-sinh quadrature on (0, 1), which copes with a density that is unbounded at either end of a bin.
_STEPS = np.linspace(-3.2, 3.2, 129)
_NODES = 1 / (1 + np.exp(-math.pi * np.sinh(_STEPS)))
_WEIGHTS = np.cosh(_STEPS) / np.cosh(math.pi / 2 * np.sinh(_STEPS)) ** 2
_WEIGHTS /= _WEIGHTS.sum()


def tidy_edges(law: Law, ages: Floats, keeps_age: bool = False) -> Floats:
    """Valid edges from candidates: from 0, rising, at ages that the delay can outlast, and not too close."""
    ages = np.unique(ages[np.isfinite(ages) & (ages > 0) & (ages < law.support[1] * (1 - NARROWEST))])
    ages = ages[law.cumulative_hazard(ages) < (math.inf if keeps_age else _LAST_HAZARD)]
    # Bins that are tiny beside the mean would have rates so great that rounding swamps the bounds.
    edges, least = [0.0], min(1e-6 * law.mean, 1e-2 * law.age_at(np.array([math.log(2)]))[0])
    for age in ages:
        if age > edges[-1] * (1 + NARROWEST) + least:
            edges.append(float(age))
        elif age == law.support[0] and len(edges) > 1:  # the first age at which it can end is often the best threshold
            edges[-1] = float(age)
    return np.array(edges)


def even_edges(law: Law, phases: int, keeps_age: bool = False) -> Floats:
    """Equal bins up to the 99th percentile, or over the whole of a bounded delay."""
    high = law.support[1]
    last = high * (1 - 1 / phases) if math.isfinite(high) else law.age_at(np.array([math.log(100)]))[0]
    return tidy_edges(law, np.linspace(0, last, phases), keeps_age)


def age_phases(law: Law, edges: Floats, discount_rate: float = 0.0, keeps_age: bool = False) -> Coxian:
    hazards = law.cumulative_hazard(edges)
    widths, gathered = np.diff(edges), np.diff(hazards)
    # The open bin is cut into pieces for the quadrature, since its tail may be heavy.
    beyond = law.age_at(hazards[-1] + np.concatenate([[1e-3, 0.1], np.arange(1, 40), np.geomspace(40, 700, 40)]))
    cuts = np.concatenate([edges, beyond[(beyond > edges[-1]) & np.isfinite(beyond)], [law.support[0]]])
    if discount_rate:
        cuts = np.concatenate([cuts, np.minimum(np.geomspace(1, 64, 7) / discount_rate + edges[-1], cuts.max())])
    cuts = np.unique(cuts)
    owner = np.searchsorted(edges, cuts[:-1], side="right") - 1
    ages = cuts[:-1, None] + np.diff(cuts)[:, None] * _NODES
    decay = law.cumulative_hazard(ages.ravel()).reshape(ages.shape) - hazards[owner, None]
    elapsed = discount_rate * (ages - edges[owner, None])
    stays = np.bincount(owner, np.exp(-decay - elapsed) @ _WEIGHTS * np.diff(cuts), len(edges))
    stays = np.maximum(stays, 1e-12 * edges)  # a law may be so narrow that its ages round to one

    if keeps_age:  # the age passes through each bin whatever fires
        with np.errstate(over="ignore"):
            advance = discount_rate / np.expm1(discount_rate * widths) if discount_rate else 1 / widths
        return Coxian(np.append(advance, 0), np.append(gathered / widths, 1 / stays[-1] - discount_rate), edges)
    passes = np.append(np.exp(-gathered - discount_rate * widths), 0)
    # The discounted chance of ending in a bin, by parts, in a form that stays exact when it is tiny.
    ends = np.append(-np.expm1(-gathered) * np.exp(-discount_rate * widths), 0 if discount_rate else 1)
    if discount_rate:
        ends += discount_rate * np.bincount(
            owner, -np.expm1(-decay) * np.exp(-elapsed) @ _WEIGHTS * np.diff(cuts), len(edges)
        )
        ends[-1] += math.exp(-discount_rate * (cuts[-1] - edges[-1]))
    advance, fire = passes / stays, ends / stays
    tiny = 1e-200 / stays  # every phase stays reachable, and the last one ends
    return Coxian(np.append(np.maximum(advance, tiny)[:-1], 0), np.append(fire[:-1], max(fire[-1], tiny[-1])), edges)
