"""Evaluate a policy whose chain has several closed classes, each with a gain of its own."""

from collections.abc import Callable

import numpy as np

from tempo.arrays import Floats, Ints
from tempo.engines.sparse.chain import PolicyChain
from tempo.engines.sparse.system import System

Solver = Callable[[System, Floats], tuple[Floats, Floats]]  # from the income to the values and levels


def closed(chain: PolicyChain) -> Ints:
    """For each row its closed class, or -1."""
    from scipy.sparse.csgraph import connected_components

    edges = chain.weights.to_scipy().copy()
    edges.sum_duplicates()
    count, components = connected_components(edges, connection="strong")
    sources = np.repeat(components, np.diff(edges.indptr))
    is_closed = np.ones(count, bool)
    is_closed[sources[sources != components[edges.indices]]] = False
    is_closed[components[chain.to_goal > 0]] = False
    return np.where(is_closed, np.cumsum(is_closed) - 1, -1)[components]


def gains(chain: PolicyChain, labels: Ints, solve: Solver) -> tuple[Floats, Floats]:
    """The relative values of the rows in closed classes, and the gain of each class."""
    inside = labels >= 0
    classes, zero = labels[inside], np.zeros(np.count_nonzero(inside))
    references = np.unique(classes, return_index=True)[1]
    system = System(chain.weights.to_scipy()[inside][:, inside], zero, chain.time[inside], classes, references)
    return solve(system, chain.income[inside])


def evaluate(chain: PolicyChain, labels: Ints, solve: Solver) -> tuple[Floats, Floats]:
    """The relative value and the gain of every row."""
    inside, x, gain = labels >= 0, np.zeros(len(labels)), np.zeros(len(labels))
    x[inside], of_class = gains(chain, labels, solve)
    gain[inside] = of_class[labels[inside]]
    if not inside.all():
        leaving = chain.weights.to_scipy()[~inside]
        system = System(leaving[:, ~inside], leaving @ inside.astype(float))
        gain[~inside] = solve(system, leaving @ gain)[0]
        x[~inside] = solve(system, (chain.income - gain * chain.time)[~inside] + leaving @ x)[0]
    return x, gain
