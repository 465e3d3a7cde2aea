"""Whether the parts of a policy from a file fit together. Kernels do not check their indices."""

import math

import numpy as np

from tempo.compiler.dynamics import Dynamics, dynamics_of
from tempo.compiler.factored import phase_slots
from tempo.compiler.packing import lay_out
from tempo.delays.coxian import Coxian
from tempo.engines.approximate import market
from tempo.engines.table import slot_values
from tempo.execution.policy import Policy

_EXTREME = 1e250  # of a rate, an age or a stretch, so that the sums and products of a few are finite


def is_sound(policy: Policy) -> bool:
    """It may also raise, where a part has the wrong type."""
    dynamics = dynamics_of(policy.domain)
    return (
        _has_sound_settings(policy)
        and all((law is None) == (clock.law is None) for clock, law in zip(dynamics.clocks, policy.laws, strict=True))
        and all(_is_law(law) for law in set(policy.laws) if law is not None)
        and (_is_market(policy.market, dynamics) if policy.market else _has_sound_table(policy, dynamics))
    )


def _has_sound_settings(policy: Policy) -> bool:
    factors = [*policy.stretches.values(), *([] if policy.update_interval is None else [policy.update_interval])]
    counts = [policy.states, policy.seed, policy.seconds, *policy.figures.values(), *policy.prices.values()]
    return (
        all(0 < factor < _EXTREME for factor in factors)
        and all(map(math.isfinite, counts))
        and policy.lower <= policy.upper
        and policy.controller in (("belief", "sampled") if policy.is_exact else ("belief",))
        and (policy.is_exact or {"parts", "kinds_of_part"} <= policy.figures.keys())
    )


def _is_law(law: Coxian) -> bool:
    rates, edges = np.array([law.advance, law.fire]), np.arange(len(law)) if law.edges is None else law.edges
    return bool(
        rates.shape == (2, len(law)) == (2, *edges.shape)
        and ((rates >= 0) & (rates < _EXTREME)).all()
        and (rates.sum(axis=0) > 1 / _EXTREME).all()
        and edges[0] == 0
        and (np.diff(np.append(edges, _EXTREME)) >= 0).all()
    )


def _is_market(plan: market.Market, dynamics: Dynamics) -> bool:
    prices = np.concatenate([plan.offers["bid"], plan.claims["toll"], plan.claims["slope"]])
    return market.is_safe(plan, dynamics) and not np.isnan(prices).any()


def _has_sound_table(policy: Policy, dynamics: Dynamics) -> bool:
    table, (slots, of_clocks) = policy.table, phase_slots(dynamics, policy.laws)
    parts = [part for orbit in policy.orbits for part in orbit]
    if not (
        all(0 <= variable < len(dynamics.variables) for part in parts for variable in part.variables)
        and all(0 <= transition < len(policy.domain.transitions) for part in parts for transition in part.transitions)
    ):
        return False
    orbits = [[part.slots(dynamics, of_clocks) for part in orbit] for orbit in policy.orbits]
    layout, nodes = lay_out(slots, () if len(table.nodes) else orbits), table.nodes
    children = np.stack([nodes["low"], nodes["high"]])
    is_later = (children > np.arange(len(nodes))) & (children < len(nodes))
    return bool(
        all(np.array_equal(*pair) for pair in zip(layout, (table.fields, table.members), strict=True))
        and table.values.shape[1:] == (2,)
        and table.keys.shape == (0 if len(nodes) else len(table.values), layout.words)
        and all((slot_values(table, slot) <= slots[slot].high).all() for slot in of_clocks if slot is not None)
        and (
            (nodes["slot"] >= 0) & (nodes["slot"] < max(1, len(slots))) & (nodes["bit"] >= 0) & (nodes["bit"] < 63)
        ).all()
        and np.where(children < 0, ~children < len(table.values), is_later).all()
    )
