"""The ranked work of a fleet, against `decide` itself and against thresholds that are known."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from typer.testing import CliRunner

import tempo
from tempo.api.examples import FOLDER
from tempo.cli.main import app
from tempo.execution.driver import Driver
from tempo.execution.projection import Projection


@pytest.fixture(scope="module")
def pumps(bundled):
    return tempo.plan(bundled("pumps", n=4, crews=2), phases=10)


def listed(policy, modes, ages, **options):
    return tempo.decide(policy, pd.DataFrame({"pump": range(1, len(modes) + 1), "mode": modes, "age": ages}), **options)


def asked(policy, modes, ages):
    running = {f"wear_out[{p}]": age for p, (m, age) in enumerate(zip(modes, ages, strict=True), 1) if m == "running"}
    return policy.decide({f"mode[{p}]": mode for p, mode in enumerate(modes, 1)}, running)


def projected(document, state=None, ages=None, on=(), **overrides):
    """Rules stand in for a plan, so that the right answer can be read off them."""
    domain = tempo.Domain.from_dict(document, **overrides)
    projection = Projection(Driver.of_baseline(domain, list(domain.baselines)[-1]), state or {}, ages or {}, on, 0)
    return projection, [(c.move.name, c.status, pytest.approx(c.time)) for c in projection.choices]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["running", "running", "failed"]), min_size=4, max_size=4),
    st.lists(st.integers(0, 150), min_size=4, max_size=4),
    st.booleans(),
)
def test_each_item_is_what_decide_says_once_the_work_before_it_is_done(pumps, modes, ages, one_is_in_repair):
    if one_is_in_repair:
        modes, ages = ["in_repair", *modes[1:]], [0, *ages[1:]]
    result, decision = listed(pumps, modes, ages), asked(pumps, modes, ages)
    assert [work.action for work in result.work if work.status == "now"] == result.take == decision.take
    assert result.review_in == decision.review_in
    assert [work.rank for work in result.work] == list(range(1, len(result.work) + 1))
    order = [(work.due_in, ["now", "waiting", "later"].index(work.status)) for work in result.work]
    assert order == sorted(order)
    assert sorted([*(work.member for work in result.work), *result.under_way, *result.not_due]) == list("1234")
    if decision.review_in is not None:
        assert next(work.due_in for work in result.work if work.status != "now") <= decision.review_in

    # Replay: end the oldest job when decide has nothing more to do, and let time pass only when there is none.
    jobs, time, replayed = [0] * one_is_in_repair, 0.0, {}
    while len(replayed) < 4 - one_is_in_repair:
        decision = asked(pumps, modes, ages)
        for action in decision.take:
            pump = int(action[-2]) - 1
            modes[pump] = "in_repair" if action.startswith("repair") else "in_overhaul"
            jobs.append(pump)
            if pump or not one_is_in_repair:
                replayed.setdefault(pump, (action, pytest.approx(time)))
        if jobs:
            pump = jobs.pop(0)
            modes[pump], ages[pump] = "running", 0
        else:
            time, ages = time + decision.review_in, [age + decision.review_in for age in ages]
    assert [(work.action, work.due_in) for work in result.work] == list(replayed.values())


def test_the_queue_for_crews_is_in_the_order_of_need(pumps):
    result = listed(pumps, ["in_repair", "in_overhaul", "running", "running"], [4, 1, 100, 160])
    assert result.take == [] and result.under_way == ["1", "2"]
    assert [(work.action, work.status, work.due_in, work.waits_for) for work in result.work] == [
        ("overhaul[4]", "waiting", 0, "crew"),
        ("overhaul[3]", "waiting", 0, "crew"),
    ]


def test_due_times_are_the_best_ages_of_renewal_theory():
    def cost_rate(age):
        return (5 - 4 * np.exp(-(age**2.5))) / quad(lambda t: np.exp(-(t**2.5)), 0, age)[0]

    best = minimize_scalar(cost_rate, bounds=(0.1, 2)).x
    document = {
        "time_unit": "hour",
        "sets": {"parts": ["fan", "belt", "lamp"]},
        "events": {
            "wear[p in parts]": {
                "after": "weibull(shape=1 if p == lamp else 2.5, scale=1000 if p == fan else 300)",
                "cost": 5,
            }
        },
        "actions": {"replace[p in parts]": {"restarts": "wear[p]", "cost": 1}},
        "objective": "average",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document))
    table = pd.DataFrame({"Part": ["Lamp", "FAN", "belt"], "Age": [50, 100, 20]})
    result = tempo.decide(policy, table, as_of="2024-03-01")
    assert [work.action for work in result.work] == ["replace[belt]", "replace[fan]"]
    assert [work.due_in for work in result.work] == pytest.approx([300 * best - 20, 1000 * best - 100], rel=0.03)
    assert result.work[0].due_in == result.review_in and result.work[0].due_on.startswith("2024-03-06 ")
    assert result.not_due == ["lamp"] and result.not_due_within > 1000  # it does not wear


def test_five_hundred_pumps_fall_due_at_their_threshold(bundled):
    ages = np.random.default_rng(0).uniform(0, 70, 500)
    named = {f"wear_out[{p}]": age for p, age in enumerate(ages, 1)}
    _, work = projected(bundled("pumps").source.document, ages=named, n=500, crews=40)
    old, young = np.flatnonzero(ages >= 60), [p for p in np.argsort(-ages) if ages[p] < 60]
    assert len(old) > 40
    assert work == [
        *((f"overhaul[{p + 1}]", "now" if rank < 40 else "waiting", 0) for rank, p in enumerate(old)),
        *((f"overhaul[{p + 1}]", "later", 60 - ages[p]) for p in young),
    ]


def test_an_approximate_plan_ranks_the_bundled_fleet(bundled):
    policy = tempo.plan(bundled("pumps"), engine="approximate", controller="belief")
    result = tempo.decide(policy, FOLDER / "pumps_today.csv")
    ages = pd.read_csv(FOLDER / "pumps_today.csv", comment="#", index_col="pump")["age"]
    assert [work.status for work in result.work[:3]] == ["now", "waiting", "waiting"] and result.under_way == ["11"]
    assert {work.action for work in result.work[:3]} == {"repair[4]", "overhaul[7]", "overhaul[15]"}
    threshold = policy.decide().review_in  # of a new fleet
    later = [ages[int(work.member)] + work.due_in for work in result.work if work.status == "later"]
    assert len(result.work) == 19 and later == pytest.approx([threshold] * len(later)) and 50 < threshold < 65


def test_two_fleets_that_are_numbered_alike_are_kept_apart():
    document = {
        "sets": {"pumps": "range(1, 3)", "fans": "range(1, 3)"},
        "events": {
            "leak[p in pumps]": {"after": "weibull(shape=3, scale=100)", "cost": 9},
            "stall[f in fans]": {"after": "weibull(shape=3, scale=1000)", "cost": 9},
        },
        "actions": {
            "seal[p in pumps]": {"restarts": "leak[p]", "cost": 1},
            "clean[f in fans]": {"restarts": "stall[f]", "cost": 1},
        },
        "objective": "average",
    }
    tables = [pd.DataFrame({"fan": [1, 2], "age": [0, 900]}), pd.DataFrame({"pump": [1, 2], "age": [20, 0]})]
    result = tempo.decide(tempo.plan(tempo.Domain.from_dict(document), phases=6), tables)
    assert [work.member for work in result.work] == ["fans 2", "pumps 1", "pumps 2", "fans 1"]


def test_a_timed_action_waits_for_its_resource(bundled):
    down = {f"up[{i}]": False for i in (1, 4, 6)}
    projection, work = projected(bundled("sysadmin").source.document, down, on=["reboot[4]"])
    assert work == [("reboot[1] on", "waiting", 0), ("reboot[6] on", "waiting", 0)]
    assert projection.choices[0].waits_for == "administrator" and projection.reach == np.inf


def test_a_member_with_two_tasks_is_listed_for_each_once():
    document = {
        "sets": {"pumps": "range(2)"},
        "events": {f"{clock}[p in pumps]": {"after": "weibull(shape=2, scale=90)"} for clock in ("dry", "wear")},
        "actions": {"oil[p in pumps]": {"restarts": "dry[p]"}, "renew[p in pumps]": {"restarts": "wear[p]"}},
        "objective": "average",
        "baselines": {"rules": {"oil[p in pumps]": "age(dry[p]) >= 7", "renew[p in pumps]": "age(wear[p]) >= 60"}},
    }
    assert projected(document, ages={"dry[1]": 3, "wear[0]": 10})[1] == [
        ("oil[1]", "later", 4),
        ("oil[0]", "later", 7),
        ("renew[0]", "later", 50),
        ("renew[1]", "later", 60),
    ]


def test_a_shared_step_comes_with_each_member_that_needs_it(bundled):
    old = "age(wear_out[{}]) >= 50".format
    rules = {"open_up": f"{old('bearing')} or {old('seal')}", "renew[c in parts]": old("c"), "close_up": True}
    document = {**bundled("shared_shutdown").source.document, "baselines": {"rules": rules}}
    _, work = projected(document, ages={"wear_out[seal]": 30})
    assert [(name, time) for name, _, time in work] == [
        (name, time)
        for part, time in (("seal", 20), ("bearing", 50))
        for name in ("open_up", f"renew[{part}]", "close_up")
    ]


def pumps_with(bundled, overhaul, **changes):
    document = json.loads(json.dumps(bundled("pumps").source.document))
    document["baselines"]["fixed_age"]["overhaul[p in pumps]"] = overhaul
    for section, entries in changes.items():
        for name, keys in entries.items():
            entry = document[section][f"{name}[p in pumps]"] | keys
            document[section][f"{name}[p in pumps]"] = {key: value for key, value in entry.items() if value}
    return document


def test_work_in_stages_is_listed_to_its_end():
    def step(old, new, **keys):
        return {"when": f"mode[p] == {old}", "do": f"mode[p] = {new}", **keys}

    job = {"after": "fixed(2)", "uses": "crew"}
    events = {"wear": step("well", "failed", after="fixed(99)"), "stripped": step("stripping", "bare", **job)}
    events["built"] = step("building", "well", **job)
    actions = {"isolate": step("failed", "safe"), "strip": step("safe", "stripping"), "build": step("bare", "building")}
    document = {
        "sets": {"pumps": "range(2)"},
        "resources": {"crew": 1},
        "state": {
            "mode[p in pumps]": {
                "values": ["well", "failed", "safe", "stripping", "bare", "building"],
                "initial": "failed",
            }
        },
        "events": {f"{name}[p in pumps]": keys for name, keys in events.items()},
        "actions": {f"{name}[p in pumps]": keys for name, keys in actions.items()},
        "objective": "average",
        "baselines": {"rules": {f"{name}[p in pumps]": True for name in ("isolate", "build", "strip")}},
    }
    assert [(choice.move.name, choice.waits_for) for choice in projected(document)[0].choices] == [
        ("isolate[0]", None),
        ("isolate[1]", None),
        ("strip[0]", None),
        ("build[0]", "stripped[0]"),
        ("strip[1]", "crew"),
        ("build[1]", "stripped[1]"),
    ]


def test_work_without_a_resource_ends_too(bundled):
    document = pumps_with(bundled, "age(wear_out[p]) >= 60 and stopped == 0", events={"overhaul_done": {"uses": None}})
    _, work = projected(document, ages={"wear_out[1]": 70, "wear_out[2]": 65, "wear_out[3]": 50}, n=3)
    assert work == [("overhaul[1]", "now", 0), ("overhaul[2]", "waiting", 0), ("overhaul[3]", "later", 10)]


def test_nothing_is_listed_later_than_decide_would_do_it(bundled):
    document = pumps_with(bundled, "age(wear_out[p]) >= (40 if stopped else 60)")
    _, work = projected(document, {"mode[1]": "in_repair"}, {"wear_out[2]": 35}, n=2)
    assert work == [("overhaul[2]", "later", 5)]


def test_what_follows_a_random_outcome_is_not_for_now(bundled):
    outcomes = [{"probability": 0.5, "do": f"mode[p] = {mode}"} for mode in ("in_overhaul", "failed")]
    document = pumps_with(bundled, "age(wear_out[p]) >= 60", actions={"overhaul": {"do": None, "outcomes": outcomes}})
    projection, work = projected(document, ages={"wear_out[1]": 70, "wear_out[2]": 65, "wear_out[3]": 50}, n=3)
    assert work == [("overhaul[1]", "now", 0), ("overhaul[2]", "waiting", 0), ("overhaul[3]", "later", 10)]
    assert projection.by_chance and projection.choices[1].waits_for == "the outcome of overhaul[1]"


def test_the_command_prints_and_writes_the_list(pumps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pumps.save("p.tempo")
    (tmp_path / "today.csv").write_text("pump,mode,age\n1,in_repair,2\n2,failed,\n3,running,85\n4,running,5\n")
    line = ["decide", "p.tempo", "today.csv", "--as-of", "2024-03-01", "-o"]
    printed = json.loads(CliRunner().invoke(app, [*line, "work.csv", "--json"]).stdout)
    assert {"take", "on", "review_in", "why", "beliefs"} <= printed.keys()
    rows = list(csv.DictReader((tmp_path / "work.csv").read_text().splitlines()))
    assert [(row["member"], row["status"]) for row in rows] == [
        ("2", "now"),
        ("3", "waiting"),
        ("4", "later"),
        ("1", "under_way"),
    ]
    assert [float(row["due_in"]) for row in rows[:3]] == pytest.approx([work["due_in"] for work in printed["work"]])
    assert rows[2]["due_on"] == str(np.datetime64("2024-03-01") + int(float(rows[2]["due_in"])))
    assert "overhaul[3]  now, but waits for crew" in CliRunner().invoke(app, [*line, "work.csv"]).stdout
    assert "would replace" in str(CliRunner().invoke(app, [*line, "today.csv"]).exception)


def fleet(events, actions, rules, **rest):
    return {
        "sets": {"M": "range(3)"},
        "state": {"s[m in M]": {"values": ["run", "broken", "shop"], "initial": "run"}, "day": True},
        "events": {
            "fail[m in M]": {"when": "s[m] == run", "after": "weibull(shape=3, scale=90)", "do": "s[m] = broken"},
            **events,
        },
        "actions": actions,
        "objective": "average",
        "baselines": {"rules": rules},
        **rest,
    }


@pytest.mark.parametrize("leads_to", ["shop", "run"])
def test_a_failure_that_undoes_a_repair_is_no_job(leads_to):
    document = fleet(
        {"done[m in M]": {"when": "s[m] == shop", "uses": "crew", "after": "fixed(2)", "do": "s[m] = run"}},
        {
            "mend[m in M]": {"when": "s[m] == broken", "do": f"s[m] = {leads_to}"},
            "service[m in M]": {"when": "s[m] == run", "do": "s[m] = shop"},
        },
        {"mend[m in M]": True, "service[m in M]": "age(fail[m]) >= 50 and all(s[o] == run for o in M)"},
        resources={"crew": 1},
    )
    projection, choices = projected(document, {"s[0]": "broken"}, {"fail[1]": 40, "fail[2]": 20})
    assert choices == [("mend[0]", "now", 0), ("service[1]", "later", 10), ("service[2]", "later", 30)]
    assert projection._live.moves < 10


def test_shifts_of_fixed_length_come_and_go():
    document = fleet(
        {
            "dusk": {"when": "day", "after": "fixed(14)", "do": "day = false"},
            "dawn": {"when": "not day", "after": "fixed(10)", "do": "day = true"},
        },
        {"renew[m in M]": {"when": "s[m] == run", "restarts": "fail[m]"}},
        {"renew[m in M]": "not day and age(fail[m]) >= 50"},
    )
    choices = projected(document, {}, {"dusk": 3, "fail[0]": 60, "fail[1]": 35, "fail[2]": 25})[1]
    assert choices == [("renew[0]", "later", 11), ("renew[1]", "later", 15), ("renew[2]", "later", 35)]


def test_work_waits_only_for_resources_that_it_needs():
    document = fleet(
        {},
        {
            "fix[m in M]": {
                "when": "s[m] == broken",
                "after": "fixed(1)",
                "uses": ["crew", "crane"],
                "do": "s[m] = run",
            },
            "oil[m in M]": {"when": "s[m] == run", "after": "fixed(1)", "uses": "crew", "restarts": "fail[m]"},
        },
        {"fix[m in M]": True, "oil[m in M]": "age(fail[m]) >= 50"},
        resources={"crew": 1, "crane": 1},
    )
    projection = projected(document, {"s[0]": "broken", "s[1]": "broken"}, {"fail[2]": 60})[0]
    assert [choice.waits_for for choice in projection.choices] == [None, "crew and crane", "crew"]


def test_a_broken_member_waits_for_the_spare_that_is_on_order():
    document = fleet(
        {"arrive": {"when": "ordered", "after": "exponential(mean=7)", "do": ["stock = 1", "ordered = false"]}},
        {
            "replace[m in M]": {"when": "s[m] == broken and stock > 0", "do": ["s[m] = run", "stock = 0"]},
            "order": {"when": "not ordered", "do": "ordered = true"},
        },
        {"replace[m in M]": True},
    )
    document["state"] |= {"stock": {"range": [0, 1], "initial": 0}, "ordered": False}
    (choice,) = projected(document, {"s[1]": "broken", "ordered": True})[0].choices
    assert (choice.move.name, choice.status, choice.waits_for) == ("replace[1]", "waiting", "arrive")


def test_a_shared_event_that_would_allow_work_is_named(tmp_path):
    document = {
        "state": {"calm": False, "up": False},
        "events": {
            "weather": {"after": "exponential(rate=1)", "do": "calm = not calm"},
            "bird": {"after": "exponential(rate=1)", "cost": 1},
        },
        "actions": {"mend": {"when": "calm and not up", "do": "up = true"}},
        "rewards": {"output": "up"},
        "objective": "discounted(rate=1)",
    }
    result = tempo.decide(tempo.plan(tempo.Domain.from_dict(document)), output=tmp_path / "work.csv")
    assert (result.work, result.awaited) == ([], ["weather"])
