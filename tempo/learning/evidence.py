"""How well an automaton explains a log: the log of its posterior probability, up to a constant.

Each state's features have a Dirichlet prior around their frequencies in the whole log, which is integrated out. So
have the targets of each symbol's edges, which makes it cheap for an edge to lead where others of its symbol do. A
guard costs the choice of its place. The strengths of the priors are those that the log makes most likely.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from tempo.arrays import Floats
from tempo.learning.positions import Blocks
from tempo.learning.runs import Run

_STRENGTHS = 2.0 ** np.arange(-2, 8)


def _rising(weights: Floats | float, counts: Floats) -> Floats:
    """The log of the rising factorial."""
    return gammaln(counts + weights) - gammaln(weights)


def _within(counts: Floats, weights: Floats) -> Floats:
    """The same by row and feature. It is 0 for a feature that is not shown, as most are among many symbols."""
    shown, within = np.flatnonzero(counts > 0), np.zeros(counts.size)
    features = shown % len(weights)
    within[shown] = gammaln(counts.ravel()[shown] + weights[features]) - gammaln(weights)[features]
    return within.reshape(counts.shape)


def _marginal(counts: Floats, weights: Floats, blocks: Blocks) -> Floats:
    """The log-probability of the counts in each block, under Dirichlet priors with these weights."""
    return blocks.sums(_within(counts, weights)) - _rising(blocks.sums(weights), blocks.sums(counts))


def _of_targets(run: Run, strength: float) -> float:
    edges, weight = run.edges_by_target, strength / len(run.used)
    return float(_rising(weight, edges[edges > 0]).sum() - _rising(strength, edges.sum(axis=1)).sum())


def likeliest_weights(counts: Floats, blocks: Blocks) -> Floats:
    """The weights of the prior on features, for these counts by state."""
    overall = blocks.shares(counts.sum(axis=0) + 0.5)
    fits = [_marginal(counts, strength * overall, blocks).sum(axis=0) for strength in _STRENGTHS]
    return overall * blocks.spread(_STRENGTHS[np.argmax(np.round(fits, 6), axis=0)])


@dataclass(frozen=True, eq=False)
class Prior:
    blocks: Blocks
    weights: Floats
    target_strength: float
    guard_price: float

    @classmethod
    def suiting(cls, run: Run) -> "Prior":
        blocks, guards = run.data.blocks, len(run.guards)
        strength = max(_STRENGTHS, key=lambda strength: round(_of_targets(run, strength), 6))
        price = np.log(run.table.cells) + np.log1p(run.new_move.sum() / (guards + 1))
        return cls(blocks, likeliest_weights(run.counts, blocks), strength, float(price))

    def of_counts(self, counts: Floats) -> Floats:
        return _marginal(counts, self.weights, self.blocks).sum(axis=-1)

    def evidence(self, run: Run) -> float:
        structure = _of_targets(run, self.target_strength) - len(run.guards) * self.guard_price
        return float(self.of_counts(run.counts[run.used]).sum() + structure)

    def of_joining(self, counts: Floats) -> Floats:
        """What it gains to pool the counts of two states, for each pair in the order of `np.triu_indices`."""
        weights, strengths, totals = self.weights, self.blocks.sums(self.weights), self.blocks.sums(counts)
        alone, gains = _rising(strengths, totals).sum(axis=1), []
        within = _within(counts, weights)
        for state, own in enumerate(counts):
            shown, later = np.flatnonzero(own), slice(state + 1, None)  # other features gain nothing
            pooled = _within(counts[later, shown], weights[shown] + own[shown]) - within[later, shown]
            between = _rising(strengths + totals[state], totals[later]).sum(axis=1) - alone[later]
            gains.append(pooled.sum(axis=1) - between)
        return np.concatenate(gains)

    def target_prices(self, run: Run) -> Floats:
        """By move and state, the price of an edge to that state, given the edges of all other moves."""
        others = run.edges_by_target[run.symbols[run.new_move]]
        np.subtract.at(others, ((np.cumsum(run.new_move) - 1)[run.new_edge], run.targets[run.new_edge]), 1)
        weights = others + self.target_strength / run.size
        return np.log(weights.sum(axis=1, keepdims=True) / weights)
