"""The approximate engine, against formulas and the exact engine."""

import copy
import json
import math
from dataclasses import replace

import numpy as np
import pytest

import tempo
from tempo.compiler.dynamics import dynamics_of
from tempo.explaining import explain
from tempo.explaining.fleets import sentences
from tempo.explaining.occasions import occasions
from tempo.planning import rehearsal
from tempo.planning.options import Options
from tempo.planning.parts import Fleet
from tests.planning import synthetic_fleets as fleets
from tests.planning.random_fleets import optimum_and_plan

QUICK = {"engine": "approximate", "controller": "belief"}


@pytest.fixture(autouse=True)
def short_rehearsals(monkeypatch):
    monkeypatch.setattr(rehearsal, "_EVENTS", 12_000)


@pytest.fixture
def pumps(bundled):
    return copy.deepcopy({**bundled("pumps").source.document, "baselines": {}})


def best_overhaul():
    """The age and the cost of one pump with a crew of its own, by the renewal-reward theorem."""
    ages = np.linspace(0.01, 120, 12_000)
    survival = np.exp(-((ages / 120) ** 2.8))
    lives = np.cumsum(survival) * 0.01
    costs = (survival * (1500 + 3 * 400) + (1 - survival) * (9000 + 9 * 400)) / (lives + 9 - 6 * survival)
    return ages[costs.argmin()], costs.min()


def test_with_a_crew_for_each_pump_the_bound_is_the_renewal_optimum(bundled):
    (age, cost), policy = best_overhaul(), tempo.plan(bundled("pumps", crews=20), **QUICK)
    assert -policy.upper == pytest.approx(20 * cost, rel=3e-4)
    assert policy.decide().review_in == pytest.approx(age, rel=0.03)


@pytest.mark.parametrize(("n", "most"), [(20, 1330), (40, 4790)])
def test_auto_plans_the_pumps_in_parts(pumps, n, most):
    domain = tempo.Domain.from_dict(pumps, n=n)
    policy = tempo.plan(domain)
    measured = tempo.evaluate(domain, policy, precision=0.005).policies["planned"]
    assert (policy.engine, tempo.check(domain).engine) == ("approximate", "approximate")
    assert -measured.high < most
    assert measured.low < policy.upper


def test_auto_keeps_an_exact_engine_where_it_has_enough_phases(bundled):
    assert tempo.check(bundled("pumps", n=3)).engine == "sparse"


def test_auto_takes_over_where_the_exact_engines_give_up(bundled):
    policy = tempo.plan(bundled("pumps"), phases=16, controller="belief")
    assert (policy.engine, set(policy.phases.values())) == ("approximate", {16})


@pytest.mark.parametrize("seed", [10, 11])
@pytest.mark.parametrize("shape", fleets.SHAPES[:-1])
def test_the_bound_holds(shape, seed):
    domain = shape(seed, n=2 if shape is fleets.wearing else 4)
    assert tempo.plan(domain, engine="sparse", phases=3).lower <= tempo.plan(domain, phases=3, **QUICK).upper < math.inf


def test_the_bound_is_tight_where_nothing_is_shared():
    document = {**fleets.two_resources(1, n=3).source.document, "resources": {"crew": 3, "crane": 3}}
    domain = tempo.Domain.from_dict(document)
    assert tempo.plan(domain, **QUICK).upper == pytest.approx(tempo.plan(domain).model_value, rel=1e-5)


def test_the_bound_holds_where_urgent_work_has_to_wait():
    """Alone, a part would have to be repaired at a loss. In the fleet it can hide behind a busy crew."""
    document = copy.deepcopy(fleets.wearing(0, n=3).source.document)
    document["actions"]["repair[i in fleet]"] |= {"urgent": True, "cost": 900}
    domain = tempo.Domain.from_dict(document)
    policy = tempo.plan(domain, phases=2, **QUICK)
    assert tempo.plan(domain, engine="sparse", phases=2).lower <= policy.upper
    assert policy.decide(state={"mode[1]": "failed"}).take == ["repair[1]"]


@pytest.mark.parametrize("shape", [fleets.ring, fleets.loaded, fleets.two_resources, fleets.penalized, fleets.jobs])
def test_small_fleets_come_within_two_percent_of_the_optimum(shape):
    """All their delays are exponential, so the exact model's value is the true optimum."""
    domain = shape(2, n=5)
    measured = tempo.evaluate(domain, tempo.plan(domain, engine="approximate"), precision=0.005).policies["planned"]
    assert measured.value == pytest.approx(tempo.plan(domain, engine="sparse").model_value, rel=0.02)


def test_jobs_are_done_by_smiths_rule():
    domain = fleets.jobs(4, n=60)
    constants = domain.source.document["constants"]
    ratios = np.divide(*(np.array(constants[f"{name}[i in fleet]"], float) for name in ("weight", "work")))
    policy = tempo.plan(domain, controller="belief")
    assert policy.decide().take == [f"start[{ratios.argmax()}]"]
    assert policy.to_json()["upper"] is None
    assert "no bound" in str(policy)


def test_a_machine_in_a_ring_goes_first_where_it_does_harm(bundled):
    """Machine 7 strains the next, and will last once it is up. Each of the others lacks one of these reasons."""
    policy = tempo.plan(bundled("ring", n=12, administrators=1), phases=2, **QUICK)
    down = {f"up[{i}]": False for i in (0, 1, 2, 7)}
    assert policy.decide(state=down).on == ["reboot[7]"]


def test_an_approximate_answer_is_not_shown_as_exact(pumps, tmp_path):
    outcome = tempo.run(tempo.Domain.from_dict(pumps, n=40), output=tmp_path, runs=8, **QUICK)
    plan, page = (
        json.loads(json.dumps(outcome.to_json(), allow_nan=False))["plan"],
        (tmp_path / "report.html").read_text(),
    )
    assert (plan["exact"], plan["model_value"], plan["lower"]) == (False, None, None)
    assert plan["upper"] < 0 < plan["prices"]["crew"]
    for text in str(outcome), str(outcome.plan), page:
        assert "approximate" in text
        assert "no policy has a cost below" in text
        assert "proven between" not in text
    assert "Solver's gap" not in page


def test_the_advice_gives_each_members_own_age(bundled):
    domain = bundled("mixed_pumps", n=8, crews=8)
    policy = tempo.plan(domain, **QUICK)
    advice = explain(policy, tempo.evaluate(domain, policy, runs=2))
    overhauls = [each for each in advice.occasions if each.family == "overhaul"]
    assert len(overhauls) == 8
    assert any("depending on the member" in sentence for sentence in advice.sentences)
    for each in overhauls:
        assert policy.decide(ages={each.clock: 1.001 * each.age_if_free}).take == [each.action]
        assert policy.decide(ages={each.clock: 0.999 * each.age_if_free}).take == []


def test_the_advice_tells_where_a_move_is_not_made(bundled):
    """The N-policy formula says to start at 7 jobs."""
    policy = tempo.plan(bundled("server_setup"), **QUICK)
    cases = [each for each in occasions(policy) if each.family == "start_up"]
    assert [each.situation for each in cases if each.age is None] == [f"jobs is {jobs}" for jobs in range(1, 7)]
    assert "whenever possible" not in " ".join(sentences(policy, cases))


@pytest.mark.parametrize(("counted", "is_priced"), [("in (in_repair, in_overhaul)", True), ("!= running", False)])
def test_a_limit_in_a_condition_is_priced_like_a_resource(pumps, counted, is_priced):
    """Unless the count can pass it, as that of stopped pumps does when they fail."""
    with_crews = tempo.plan(tempo.Domain.from_dict(pumps, n=6, crews=1), phases=4, **QUICK)
    del pumps["resources"]
    for event in pumps["events"].values():
        event.pop("uses", None)
    for action in pumps["actions"].values():
        action["when"] += f" and sum(mode[q] {counted} for q in pumps) < crews"
    policy = tempo.plan(tempo.Domain.from_dict(pumps, n=6, crews=1), phases=4, **QUICK)
    assert bool(policy.prices) == is_priced
    assert policy.upper == pytest.approx(with_crews.upper) or not is_priced


@pytest.fixture
def by_day(pumps):
    """A stop is dear for 14 days in 24, and free for the rest."""
    pumps["state"]["busy"] = True
    pumps["events"]["lull"] = {"when": "busy", "after": "fixed(14)", "do": "busy = false", "cost": 500}
    pumps["events"]["rush"] = {"when": "not busy", "after": "fixed(10)", "do": "busy = true"}
    return pumps | {"costs": {"lost_output": "4000 * busy * stopped"}}


def test_parts_see_the_ages_of_their_surroundings(by_day):
    policy = tempo.plan(tempo.Domain.from_dict(by_day, n=12, crews=12), phases=16, **QUICK)
    takes = [policy.decide(state={"busy": False}, ages={"wear_out[4]": 70, "rush": age}).take for age in (1, 9.5)]
    assert takes == [["overhaul[4]"], []]


def test_all_copies_of_the_surroundings_have_the_same_phases(by_day):
    """One pump has a second clock, and so fewer phases to spare."""
    by_day["events"]["leak"] = {
        "when": "mode[1] == running",
        "after": "uniform(low=0, high=99)",
        "do": "mode[1] = failed",
    }
    fleet = Fleet(dynamics_of(tempo.Domain.from_dict(by_day)), Options())
    pairs = [
        pair
        for kind, laws in zip(fleet.kinds, fleet.laws, strict=True)
        for pair in zip(kind.dynamics.clocks, laws, strict=True)
    ]
    counts = [len(law) for clock, law in pairs if clock.transition.name == "lull"]
    assert len(counts) == 3
    assert min(counts) == max(counts) > 1


def test_the_surroundings_are_counted_once(by_day):
    domain = tempo.Domain.from_dict(by_day, n=3, crews=3)
    policy = tempo.plan(domain, phases=2, **QUICK)
    assert policy.figures["parts"] == 4
    assert policy.upper == pytest.approx(tempo.plan(domain, engine="sparse", phases=2).model_value, rel=1e-4)


def test_no_toll_makes_a_new_pump_worth_an_overhaul(bundled):
    policy = tempo.plan(bundled("pumps"), **QUICK)
    policy.market.claims["toll"] = -10
    assert replace(policy).decide().take == []


def test_a_small_cluster_is_one_part(bundled):
    """The optimum is from dynamic programming on grids of ages. Apart, no part would open the machine for another."""
    domain = bundled("shared_shutdown")
    policy = tempo.plan(domain, **QUICK)
    assert policy.figures["parts"] == 1
    assert tempo.evaluate(domain, policy).policies["planned"].value == pytest.approx(-0.1413, rel=0.02)


def surge(document):
    document["events"]["surge"] = {
        "after": "exponential(mean=400)",
        "do": [f"mode[{p}] = failed" for p in range(1, 21)],
    }


def deadline(document):
    document["objective"] = "total(until=stopped >= 3)"


def many_neighbours(document):
    document["costs"]["runs"] = "max((mode[p] == failed) * p for p in pumps)"


@pytest.mark.parametrize(
    ("change", "reason"),
    [(surge, "changes 20 variables at once"), (deadline, "every part has finished"), (many_neighbours, "depends on")],
)
def test_where_it_cannot_help_it_says_why(pumps, change, reason):
    change(pumps)
    with pytest.raises(tempo.LimitError, match=f"approximate engine cannot.*{reason}"):
        tempo.plan(tempo.Domain.from_dict(pumps), engine="approximate")


def test_when_no_engine_can_help_both_reasons_are_given(pumps):
    surge(pumps)
    with pytest.raises(tempo.LimitError, match=r"there is memory for.*changes 20 variables"):
        tempo.plan(tempo.Domain.from_dict(pumps), phases=16)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ({"when": "mode[p] == failed", "reward": 1}, "gains value in no time"),
        ({"when": "mode[p] == failed", "cost": "1 / (mode[p] == running)"}, "undefined"),
    ],
)
def test_errors_in_a_part_are_the_domains(pumps, action, cause):
    pumps["actions"]["extra[p in pumps]"] = action
    with pytest.raises(tempo.InputError, match=cause):
        tempo.plan(tempo.Domain.from_dict(pumps, n=60), engine="approximate")


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_bound_holds_on_random_fleets(seed, monkeypatch):
    monkeypatch.setattr(rehearsal, "_EVENTS", 2000)
    optimum, policy = optimum_and_plan(seed)
    assert optimum <= policy.upper


def test_members_that_differ_in_age_alone_are_one_kind(pumps):
    """With a crew for each the bound is the optimum, which under a discount depends on both ages of each pump."""
    wear = pumps["events"]["wear_out[p in pumps]"]
    pumps["events"]["leak[p in pumps]"] = wear | {"initial_age": "200 - 60 * p", "cost": 2000}
    wear["initial_age"] = "50 * p"
    domain = tempo.Domain.from_dict(pumps | {"objective": "discounted(rate=0.02)"}, n=3, crews=3)
    policy = tempo.plan(domain, phases=3, **QUICK)
    assert policy.figures["kinds_of_part"] == 1
    assert policy.upper == pytest.approx(tempo.plan(domain, engine="sparse", phases=3).model_value, rel=1e-5)


def test_members_that_wait_for_all_others_are_no_gates(pumps):
    pumps["actions"]["overhaul[p in pumps]"]["when"] += " and all(mode[q] == running for q in pumps)"
    fleet = Fleet(dynamics_of(tempo.Domain.from_dict(pumps)), Options())
    assert (len(fleet.kinds), fleet.coupling.stores) == (1, {})


def test_a_part_may_watch_several_sums(pumps):
    pumps["costs"] |= {
        "shortfall": "6000 * (sum(mode[p] == running for p in pumps) < n - 2) + 20 * stopped ** 2",
        "call_out": "300 * any(mode[p] == in_repair for p in pumps) + 100 * any(mode[p] == failed for p in pumps)",
    }
    fleet = Fleet(dynamics_of(tempo.Domain.from_dict(pumps)), Options())
    assert len(fleet.kinds[0].levels) == 3  # those that run are known from those that are stopped


def test_the_bound_holds_at_a_threshold_on_a_sum_of_fractions():
    """Nothing ever fails, so the share that runs stays at 1 and the penalty is never paid."""
    document = dict(fleets.rebooting(0, n=75).source.document)
    document["constants"] = {"n": 75, "rate[i in fleet]": 0, "work[i in fleet]": 1}
    document["costs"] = {"penalty": "100 * (sum(up[i] / n for i in fleet) < 1 - 1e-8)"}
    assert tempo.plan(tempo.Domain.from_dict(document), **QUICK).upper >= 0
