"""Fleets that draw on a shared stock, against the exact engine and tuned rules."""

import pytest

import tempo
from tempo.planning import rehearsal
from tests.planning import synthetic_fleets as fleets


@pytest.fixture(autouse=True)
def short_rehearsals(monkeypatch):
    monkeypatch.setattr(rehearsal, "_EVENTS", 20_000)


def test_a_stocked_fleet_comes_near_the_optimum():
    """All delays are exponential, so the exact model's value is the true optimum."""
    domain = fleets.stocked(0, n=4)
    policy, best = tempo.plan(domain, engine="approximate"), tempo.plan(domain, engine="sparse").model_value
    assert policy.figures["parts"] == 5
    assert best <= policy.upper < 0.7 * best
    assert tempo.evaluate(domain, policy, precision=0.005).policies["planned"].value == pytest.approx(best, rel=0.03)


def test_a_vessel_is_called_once_enough_members_wait_for_it():
    domain = fleets.chartering(0)
    policy, best = tempo.plan(domain, engine="approximate"), tempo.plan(domain, engine="sparse").model_value
    assert tempo.evaluate(domain, policy, precision=0.005).policies["planned"].value == pytest.approx(best, rel=0.05)


def test_a_spare_too_dear_to_keep_is_ordered_once_it_is_needed():
    document = fleets.stocked(0, n=8).source.document
    domain = tempo.Domain.from_dict({**document, "costs": {**document["costs"], "holding": "200 * spares"}})
    policy = tempo.plan(domain, engine="approximate", controller="belief")
    assert policy.decide(state={"spares": 0}).take == []
    assert policy.decide(state={"spares": 0, "mode[2]": "failed", "mode[5]": "failed"}).take == ["order"]


def test_a_count_of_idle_crews_serves_as_well_as_a_resource(bundled):
    with_crews = bundled("pumps", n=10, crews=1)
    document = {key: value for key, value in with_crews.source.document.items() if key != "baselines"}
    document |= {"resources": {}, "state": {**document["state"], "idle": {"range": [0, 1], "initial": 1}}}
    document["actions"] = {
        name: action | {"when": f"{action['when']} and idle > 0", "do": [action["do"], "idle -= 1"]}
        for name, action in document["actions"].items()
    }
    document["events"] = {
        name: {"when": event["when"], "after": event["after"], "do": [event["do"], "idle += 1"]}
        if "uses" in event
        else event
        for name, event in document["events"].items()
    }
    counted = tempo.Domain.from_dict(document, n=10)
    plans = [tempo.plan(domain, phases=24, engine="approximate") for domain in (with_crews, counted)]
    values = [tempo.evaluate(plan.domain, plan, precision=0.005).policies["planned"].value for plan in plans]
    assert values[1] == pytest.approx(values[0], rel=0.02)
    assert plans[1].upper >= plans[0].upper - 1e-3
