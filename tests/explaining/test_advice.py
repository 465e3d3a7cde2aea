"""The advice on problems whose best policy and value curve are known in closed form."""

import json
import math
import re

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar

import tempo
from tempo.api.evaluating import drivers
from tempo.evaluation.compare import compare
from tempo.explaining import explain, fleets
from tempo.explaining.conditions import Learner
from tempo.explaining.occasions import occasions
from tempo.explaining.rules import Feature
from tempo.explaining.standing import Standing
from tempo.explaining.trials import Trials
from tempo.progress import limits


def advise(document, **options):
    domain = tempo.Domain.from_dict(document)
    policy = tempo.plan(domain, **options)
    return policy, explain(policy, compare(drivers(domain, policy), 0, effort=0.02), 0)


def replacement(shape, scale, failure):
    return {
        "time_unit": "hour",
        "events": {"wear": {"after": f"weibull(shape={shape}, scale={scale})", "cost": failure}},
        "actions": {"swap": {"restarts": "wear", "cost": 1}},
        "objective": "average",
    }


def renewal_cost(age, shape, scale, failure):
    def survival(t):
        return math.exp(-((t / scale) ** shape))

    return (survival(age) + failure * (1 - survival(age))) / quad(survival, 0, age)[0]


def threshold_in(condition):
    return float(re.fullmatch(r"age\(\w+\) >= (\S+)", condition)[1])


@pytest.mark.parametrize("scale", [1e-3, 1e6])
def test_one_clock_gives_the_best_age_and_its_curve_at_any_scale(scale):
    policy, advice = advise(replacement(3, scale, 8))

    def cost(share):
        return renewal_cost(share * scale, 3, scale, 8)

    best = minimize_scalar(cost, bounds=(0.05, 2), method="bounded").x
    age, (curve,) = threshold_in(advice.rules["swap"]), advice.curves
    assert age == pytest.approx(best * scale, rel=0.03)
    assert age == pytest.approx(policy.decide().review_in, rel=0.005)
    assert re.fullmatch(r"swap once the wear clock reaches [\d.,]+ hours\.", advice.sentences[0])
    assert advice.is_whole
    for threshold, value in zip(curve.thresholds, curve.values, strict=True):
        assert abs(value.value + cost(threshold / scale)) < 2.5 * value.half_width
    ends = [brentq(lambda share: cost(share) - 1.01 * cost(best), *side) for side in ((0.05, best), (best, 2))]
    assert np.array(curve.nearly_as_good) / scale == pytest.approx(ends, rel=0.05)


def test_a_part_that_does_not_wear_is_never_replaced():
    _, advice = advise(replacement(0.8, 10, 5))
    assert (advice.sentences, advice.rules, advice.curves) == (("never swap.",), {}, ())


def test_a_threshold_that_no_run_reaches_is_still_told():
    policy, advice = advise(replacement(1.3, 100, 2))
    age = threshold_in(advice.rules["swap"])
    assert math.exp(-((age / 100) ** 1.3)) < 1e-3
    assert age == pytest.approx(policy.decide().review_in, rel=0.005)
    assert any("almost never" in note for note in advice.notes)
    assert json.loads(json.dumps(advice.to_json(), allow_nan=False))["curves"][0]["nearly_as_good"][1] is None


def test_a_threshold_beyond_the_data_is_pointed_out(tmp_path):
    lives = np.random.default_rng(0).weibull(3, 300) * 100
    rows = [f"{min(life, 60)},{int(life < 60)}" for life in lives]
    (tmp_path / "lives.csv").write_text("\n".join(["life,failed", *rows]))
    document = replacement(3, 100, 2)
    document["events"]["wear"]["after"] = 'observed("lives.csv", column="life", observed_column="failed", phases=4)'
    (tmp_path / "domain.yaml").write_text(json.dumps(document))
    policy = tempo.plan(tempo.load(tmp_path / "domain.yaml"))
    advice = explain(policy, compare(drivers(policy.domain, policy), 0, effort=0.02), 0)
    assert threshold_in(advice.rules["swap"]) > 60
    assert any("beyond the data" in note for note in advice.notes)


def test_a_whole_number_threshold_follows_the_n_policy_formula():
    _, advice = advise(
        {
            "state": {"jobs": {"range": [0, 40], "initial": 0}, "busy": False},
            "events": {
                "arrive": {"when": "jobs < 40", "after": "exponential(rate=0.5)", "do": "jobs += 1"},
                "finish": {"when": "busy and jobs > 0", "after": "exponential(rate=1)", "do": "jobs -= 1"},
                "rest": {"when": "busy and jobs == 0", "do": "busy = false"},
            },
            "actions": {"wake": {"when": "not busy", "do": "busy = true", "cost": 32}},
            "costs": {"holding": "jobs"},
            "objective": "average",
        }
    )
    costs = {n: 1 + (n - 1) / 2 + 32 * 0.25 / n for n in range(1, 20)}
    best = min(costs, key=costs.get)
    assert advice.sentences == (f"wake once jobs is at least {best}.",)
    assert advice.curves[0].nearly_as_good == (best, best)  # its neighbours cost 3% and 5% more


def test_a_timed_action_is_restarted_under_the_total_objective():
    _, advice = advise(
        {
            "state": {"done": False},
            "actions": {"call": {"when": "not done", "after": "lognormal(mu=0, sigma=1.5)", "do": "done = true"}},
            "costs": {"time": 1},
            "objective": "total(until=done)",
        }
    )

    def survival(t):
        return math.erfc(math.log(t) / 1.5 / math.sqrt(2)) / 2

    best = minimize_scalar(lambda t: quad(survival, 0, t)[0] / (1 - survival(t)), bounds=(0.05, 5), method="bounded").x
    assert threshold_in(advice.rules["call"].removeprefix("not ")) == pytest.approx(best, rel=0.1)
    assert "off and on again" in advice.sentences[0]


ROUTING = {
    "sets": {"desks": "range(3)"},
    "state": {"waiting": False, "queue[k in desks]": {"range": [0, 9], "initial": 0}},
    "events": {
        "arrive": {
            "when": "not waiting and min(queue[k] for k in desks) < 9",
            "after": "exponential(rate=2)",
            "do": "waiting = true",
        },
        "serve[k in desks]": {"when": "queue[k] > 0", "after": "exponential(rate=1)", "do": "queue[k] -= 1"},
    },
    "actions": {
        "send[k in desks]": {
            "when": "waiting and queue[k] < 9",
            "urgent": True,
            "do": ["queue[k] += 1", "waiting = false"],
        }
    },
    "costs": {"holding": "sum(queue[k] for k in desks)"},
    "objective": "discounted(rate=0.02)",
}


def test_like_members_share_a_rule_that_can_be_pasted_as_a_baseline():
    policy, advice = advise(ROUTING)
    assert advice.sentences == ("for each of the desks, send when its queue is the lowest.",)
    pasted = tempo.Domain.from_dict({**ROUTING, "baselines": {"advice": dict(advice.rules)}})
    saving = tempo.evaluate(pasted, policy, runs=200, seed=5).savings["advice"]
    assert abs(saving.value) <= 2 * saving.half_width + 1e-9


def test_unlike_members_are_ordered_by_the_c_mu_rule():
    _, advice = advise(
        {
            "sets": {"kinds": ["cheap", "dear"]},
            "resources": {"server": 1},
            "state": {"jobs[k in kinds]": {"range": [0, 25], "initial": 0}, "served[k in kinds]": False},
            "events": {
                "arrive[k in kinds]": {"when": "jobs[k] < 25", "after": "exponential(rate=0.3)", "do": "jobs[k] += 1"},
                "finish[k in kinds]": {
                    "when": "served[k]",
                    "uses": "server",
                    "after": "exponential(rate=1)",
                    "do": ["jobs[k] -= 1", "served[k] = false"],
                },
            },
            "actions": {"start[k in kinds]": {"when": "jobs[k] > 0 and not served[k]", "do": "served[k] = true"}},
            "costs": {"holding": "jobs[cheap] + 4 * jobs[dear]"},
            "objective": "average",
        }
    )
    assert list(advice.rules.items()) == [("start[dear]", "true"), ("start[cheap]", "true")]
    assert advice.sentences[0].startswith("start[dear] before start[cheap]")


def test_a_domain_without_actions_has_nothing_to_decide():
    _, advice = advise({"events": {"tick": {"after": "fixed(1)", "cost": 1}}, "objective": "average"})
    assert "nothing to decide" in advice.sentences[0]


def test_a_controller_that_draws_phases_is_not_said_to_be_a_threshold():
    _, advice = advise(replacement(3, 1, 8), approximation="moments", controller="sampled")
    assert not advice.is_whole
    assert "whole plan" not in str(advice)


def test_the_advice_is_reproducible_and_survives_a_limit():
    policy = tempo.plan(tempo.Domain.from_dict(replacement(3, 1, 8)))
    evaluation = compare(drivers(policy.domain, policy), 0, effort=0.02)
    assert explain(policy, evaluation, 3) == explain(policy, evaluation, 3)
    with limits(1e-9, None):
        cut_short = explain(policy, evaluation, 3)
    assert cut_short.rules is None
    assert "tempo decide" in cut_short.sentences[0]


def test_a_rare_action_that_needs_two_tests_is_not_lost_to_a_small_pure_pocket():
    x, y, z = np.indices((6, 6, 60)).reshape(3, -1)
    wanted = (x >= 5) & (y >= 5) | (x == 0) & (y == 0) & (z == 0)
    z = np.where((x == 0) & (y == 0) & (z == 0), 99, z)
    features = [Feature("whole", name, (f"{name} < {{}}", f"{name} >= {{}}"), ("", "")) for name in "xyz"]
    (clause,) = Learner(features, [x, y, z]).learn(1.0 * wanted, 1.0 * ~wanted, share=0.1).clauses
    assert sorted(test.code for test in clause) == ["x >= 5", "y >= 5"]


def test_rules_are_weighed_against_the_baseline_on_the_same_runs():
    """By the renewal formula the best age is 0.42, and the further below it, the worse."""
    ages = 0.3, 0.25, 0.35
    baselines = {f"at_{round(100 * age)}": {"swap": f"age(wear) >= {age}"} for age in ages}
    policy = tempo.plan(tempo.Domain.from_dict(replacement(3, 1, 8) | {"baselines": baselines}))
    evaluation = compare(drivers(policy.domain, policy)[:2], 0, effort=0.02)
    trials = Trials(policy, evaluation, 1, 100_000, 9)
    same, worse, better = (Standing.of(trials.of_baseline(name), trials, evaluation) for name in baselines)
    assert [each.is_outdone(0) for each in (same, worse, better)] == [False, True, False]
    assert "about as well as your baseline at_30" in same.note() and "still beat" in better.note()


def test_a_fleet_with_falling_hazards_is_told_to_act_while_young():
    document = {
        "sets": {"units": "range(70)"},
        "resources": {"nurse": 70},
        "state": {"watched[j in units]": False},
        "events": {
            "fail[j in units]": {"after": "weibull(shape=0.5, scale=60)", "cost": "1 if watched[j] else 30"},
            "shift[j in units]": {
                "when": "watched[j]",
                "uses": "nurse",
                "after": "exponential(mean=1)",
                "do": "watched[j] = false",
            },
        },
        "actions": {"watch[j in units]": {"when": "not watched[j]", "do": "watched[j] = true", "cost": 0.5}},
        "objective": "average",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), engine="approximate", controller="belief")
    advice = explain(policy, compare(drivers(policy.domain, policy), 0, runs=2, horizon=10), 0)
    assert advice.sentences[0].startswith("watch until its fail clock reaches")
    assert advice.occasions[0].until == pytest.approx(29**2 / 60, rel=0.25)  # where the hazard times 29 falls to 0.5


def test_a_fleets_advice_speaks_of_every_member_and_tells_cases_of_one_action_apart():
    document = {
        "sets": {"sites": "range(8)"},
        "resources": {"admin": 1},
        "state": {"valid[s in sites]": True, "busy[s in sites]": False},
        "events": {
            "expire[s in sites]": {"when": "valid[s]", "after": "fixed(90)", "do": "valid[s] = false"},
            "issue[s in sites]": {
                "when": "busy[s]",
                "uses": "admin",
                "after": "exponential(mean=2)",
                "do": ["busy[s] = false", "valid[s] = true"],
                "restarts": "expire[s]",
            },
        },
        "actions": {"renew[s in sites]": {"when": "not busy[s]", "do": "busy[s] = true", "cost": 10}},
        "costs": {"outage": "50 * sum(not valid[s] for s in sites)"},
        "objective": "average",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), engine="approximate", controller="belief", phases=12)
    listed = occasions(policy)
    assert next(fleets.sentences(policy, listed)).startswith("renew at once when valid is false for it; otherwise")
    assert "ahead of renew when valid is false for it" in next(fleets.priorities(policy, listed))
    assert policy.decide(state={"valid[5]": False}).take == ["renew[5]"]


def test_with_two_ways_to_fail_each_remedy_is_told_by_its_own_clock():
    def wear(law, broken, idle):
        when = f"at[t] in (road, {idle})"
        return {"when": when, "paused": "at[t] != road", "after": law, "do": f"at[t] = {broken}", "cost": 30}

    document = {
        "sets": {"trucks": "range(4)"},
        "resources": {"bay": 2},
        "state": {"at[t in trucks]": {"values": ["road", "dead", "flat", "shop", "ramp"], "initial": "road"}},
        "events": {
            "engine[t in trucks]": wear("weibull(shape=3, scale=60)", "dead", "flat, ramp"),
            "tyres[t in trucks]": wear("weibull(shape=4, scale=25)", "flat", "dead, shop"),
            "leave[t in trucks]": {
                "when": "at[t] in (shop, ramp)",
                "uses": "bay",
                "after": "exponential(mean=1)",
                "do": "at[t] = road",
            },
        },
        "actions": {
            "overhaul[t in trucks]": {"when": "at[t] in (road, dead)", "do": "at[t] = shop", "cost": 5},
            "retread[t in trucks]": {"when": "at[t] in (road, flat)", "do": "at[t] = ramp", "cost": 1},
        },
        "costs": {"hire": "3 * sum(at[t] != road for t in trucks)"},
        "objective": "average",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), engine="approximate", controller="belief", phases=12)
    listed = occasions(policy)
    overhaul, retread = fleets.sentences(policy, listed)
    assert overhaul.startswith("overhaul at once when at is dead for it; otherwise once its engine clock reaches")
    assert retread.startswith("retread at once when at is flat for it; otherwise once its tyres clock reaches")
    assert "younger" not in " ".join(fleets.priorities(policy, listed))
    for each in (each for each in listed if each.age):
        assert policy.decide(ages={each.clock: 1.001 * each.age_if_free}).take == [each.action]
        assert policy.decide(ages={each.clock: 0.999 * each.age_if_free}).take == []


def test_a_baseline_that_no_short_list_can_match_is_the_advice():
    document = {
        "state": {"n": {"range": [0, 23], "initial": 0}, "open": True},
        "events": {"turn": {"after": "exponential(rate=1)", "do": ["n = (n + 1) % 24", "open = true"]}},
        "actions": {"bet": {"when": "open", "do": "open = false", "reward": "1 if n % 2 == 0 else -1"}},
        "objective": "average",
        "baselines": {"evens": {"bet": "n % 2 == 0"}},
    }
    _, advice = advise(document)
    assert (advice.baseline, advice.rules, advice.simplifying_cost.value) == ("evens", {"bet": "n % 2 == 0"}, 0)


def test_an_urgent_action_that_no_run_needs_stays_as_a_last_resort():
    document = {
        "state": {"waiting": False, "storm": False, "unused": {"range": [0, 999], "initial": 0}},
        "events": {
            "call": {"when": "not waiting", "after": "exponential(rate=1)", "do": "waiting = true"},
            "weather": {"after": "exponential(rate=1 if storm else 1e-9)", "do": "storm = not storm"},
        },
        "actions": {
            "serve": {"when": "waiting and not storm", "do": "waiting = false", "cost": 1},
            "divert": {"when": "waiting", "urgent": True, "do": "waiting = false", "cost": 9},
        },
        "objective": "discounted(rate=0.1)",
    }
    assert list(advise(document)[1].rules.items()) == [("serve", "true"), ("divert", "true")]
