"""Fleets that draw on a shared stock, against the exact engine and tuned rules."""

import pytest

import tempo
from tempo.planning import fleet, rehearsal
from tests.planning import synthetic_fleets as fleets

QUICK = {"engine": "approximate", "controller": "belief"}


@pytest.fixture(autouse=True)
def short_rehearsals(monkeypatch):
    monkeypatch.setattr(rehearsal, "_EVENTS", 10_000)
    monkeypatch.setattr(fleet, "_CAUTIONS", 2)


def test_a_stocked_fleet_comes_near_the_optimum():
    """All delays are exponential, so the exact model's value is the true optimum."""
    domain = fleets.stocked(0, n=4)
    policy, best = tempo.plan(domain, **QUICK), tempo.plan(domain, engine="sparse").model_value
    assert policy.figures["parts"] == 5
    assert best <= policy.upper < 0.7 * best
    assert tempo.evaluate(domain, policy, precision=0.01).policies["planned"].value == pytest.approx(best, rel=0.03)


def test_a_vessel_is_called_once_enough_members_wait_for_it():
    domain = fleets.chartering(0)
    policy, best = tempo.plan(domain, **QUICK), tempo.plan(domain, engine="sparse").model_value
    assert tempo.evaluate(domain, policy, precision=0.01).policies["planned"].value == pytest.approx(best, rel=0.05)


def test_a_spare_too_dear_to_keep_is_ordered_once_it_is_needed():
    document = fleets.stocked(0, n=8).source.document
    domain = tempo.Domain.from_dict({**document, "costs": {**document["costs"], "holding": "200 * spares"}})
    policy = tempo.plan(domain, **QUICK)
    assert policy.decide(state={"spares": 0}).take == []
    assert policy.decide(state={"spares": 0, "mode[2]": "failed", "mode[5]": "failed"}).take == ["order"]


def test_a_budget_for_work_that_can_wait_has_a_price(bundled):
    """Pumps that may be overhauled once in 240 days on average cost far more than the 65.3 a day of a free one."""
    document = {key: value for key, value in bundled("pumps").source.document.items() if key != "baselines"}
    overhaul = document["actions"]["overhaul[p in pumps]"]
    overhaul = overhaul | {"when": "mode[p] == running and budget > 0", "do": [overhaul["do"], "budget -= 1"]}
    changes = {
        "state": {"budget": {"range": [0, 3], "initial": 3}},
        "events": {"quarter": {"after": "fixed(90)", "do": "budget = 3"}},
        "actions": {"overhaul[p in pumps]": overhaul},
    }
    domain = tempo.Domain.from_dict(fleets.extended(document, changes).source.document, n=8)
    assert tempo.plan(domain, phases=8, **QUICK).upper < -8 * 75


def test_a_queue_of_work_is_not_taken_for_a_stock():
    """Its servers would learn of the queue through a price alone, and all stay on."""
    domain = {
        "sets": {"servers": "range(8)"},
        "state": {"busy[s in servers]": False, "jobs": {"range": [0, 9], "initial": 0}},
        "events": {
            "arrival": {"when": "jobs < 9", "after": "exponential(rate=3)", "do": "jobs += 1"},
            "done[s in servers]": {"when": "busy[s]", "after": "exponential(rate=1)", "do": "busy[s] = false"},
        },
        "actions": {"take[s in servers]": {"when": "jobs > 0 and not busy[s]", "do": ["busy[s] = true", "jobs -= 1"]}},
        "costs": {"waiting": "jobs", "power": "sum(busy[s] for s in servers)"},
        "objective": "average",
    }
    with pytest.raises(tempo.LimitError, match="drawing on jobs, as with a queue"):
        tempo.plan(tempo.Domain.from_dict(domain), engine="approximate")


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
    plans = [tempo.plan(domain, phases=12, **QUICK) for domain in (with_crews, counted)]
    values = [tempo.evaluate(plan.domain, plan, precision=0.01).policies["planned"].value for plan in plans]
    assert values[1] == pytest.approx(values[0], rel=0.02)
    assert plans[1].upper >= plans[0].upper - 1e-3
