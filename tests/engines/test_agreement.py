"""Every exact engine against the oracle, on small domains."""

import pytest

from tempo.engines.sparse import backups, iteration, linear
from tests.oracle import random_domain
from tests.oracle.comparison import ENGINES, assert_agrees, plan

SEEDS = {"sparse": range(140), "add": range(60), "add without the filter": range(60, 90)}
FORK = {"side": {"values": ["middle", "left", "right"], "initial": "middle"}}
EITHER_SIDE = [{"probability": 0.25, "do": "side = left"}, {"probability": 0.75, "do": "side = right"}]
HARD_CASES = {
    "transient states before several classes": {
        "state": FORK,
        "events": {"part": {"when": "side == middle", "after": "erlang(phases=2, mean=1)", "outcomes": EITHER_SIDE}},
        "rewards": {"place": "4 if side == middle else side == left"},
        "objective": "average",
    },
    "a gain of zero beside a worse class": {
        "state": FORK,
        "actions": {"part": {"when": "side == middle", "after": "exponential(rate=7)", "outcomes": EITHER_SIDE}},
        "rewards": {"place": "2 * (side == left) - 2 * (side == right)"},
        "objective": "average",
    },
    "nothing to earn": {
        "events": {"tick": {"after": "gamma(shape=0.25, scale=1)"}},
        "actions": {"waste": {"cost": 2}},
        "objective": "discounted(rate=0.05)",
    },
    "endless gain that only an unsafe choice leads to": {
        "state": FORK | {"done": False},
        "actions": {
            "quit": {"when": "side != right", "do": "done = true", "cost": 1},
            "part": {"when": "side == middle", "outcomes": EITHER_SIDE},
        },
        "rewards": {"place": "side == left"},
        "objective": "total(until=done)",
    },
}


@pytest.mark.parametrize(("engine", "seed"), [(engine, seed) for engine in ENGINES for seed in SEEDS[engine]])
def test_random_domains(engine, seed):
    assert_agrees(random_domain(seed), **ENGINES[engine])


@pytest.mark.parametrize("seed", range(140, 240))
def test_the_methods_for_large_models(seed, monkeypatch):
    monkeypatch.setattr(iteration, "_WORTH_SEARCHING", 0)
    monkeypatch.setattr(iteration, "_WORTH_ROUGHNESS", 0)
    monkeypatch.setattr(linear, "_NARROW", 0)
    if seed % 2:  # every round seems to lose value, so the search starts over
        monkeypatch.setattr(iteration, "_SETBACK", -1e9)
        monkeypatch.setattr(iteration, "_SETBACKS_TO_START_OVER", 1)
    monkeypatch.setattr(backups, "attract", lambda *_: False)
    assert_agrees(random_domain(seed), engine="sparse")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_cases(case, engine):
    assert_agrees(HARD_CASES[case], **ENGINES[engine])


@pytest.mark.parametrize("engine", ENGINES)
def test_an_initial_age_starts_a_clock_in_a_random_phase(engine):
    """At age 3, an Erlang of two phases of rate 1 is in its first with probability 1 / (1 + 3)."""
    domain = {
        "state": {"done": False},
        "events": {"finish": {"after": "erlang(phases=2, mean=2)", "initial_age": 3, "do": "done = true"}},
        "costs": {"time": 1},
        "objective": "total(until=done)",
    }
    assert plan(domain, **ENGINES[engine]).model_value == pytest.approx(-(2 / 4 + 3 / 4), rel=1e-6)
