import json
import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

import tempo
from tempo.execution.induced import induced_chain


@pytest.fixture(scope="module")
def shutdown(bundled):
    return tempo.plan(bundled("shared_shutdown"), phases=30)


def test_beliefs_of_an_erlang_are_poisson(bundled):
    policy = tempo.plan(bundled("sysadmin", n=3), moments=2)
    decision = policy.decide({"up[1]": False}, {"reboot[1]": 0.4}, ["reboot[1]"])
    jumps = stats.poisson(6 * 0.4).pmf(range(3))
    assert decision.beliefs == {"crash[0]": [1], "crash[2]": [1], "reboot[1]": pytest.approx(jumps / jumps.sum())}
    assert (decision.on, decision.review_in) == (["reboot[1]"], None)


def test_q_mdp_acts_where_the_expected_values_cross():
    """An Erlang-2 of rate 1, discounted at 0.1. The phase model replaces in phase two, which gives the values."""
    domain = tempo.Domain.from_dict(
        {
            "events": {"wear": {"after": "erlang(phases=2, mean=2)", "cost": 10}},
            "actions": {"replace": {"restarts": "wear", "cost": 1}},
            "objective": "discounted(rate=0.1)",
        }
    )
    new = -1 / 0.1
    waiting = np.array([new, (new - 10) / 1.1])
    crossing = optimize.brentq(lambda age: waiting @ [1, age] / (1 + age) - (new - 1), 0, 10)
    policy = tempo.plan(domain, moments=2)
    assert policy.decide().review_in == pytest.approx(crossing, rel=1e-4)
    assert policy.decide(ages={"wear": crossing / 2}).review_in == pytest.approx(crossing / 2, rel=1e-3)
    assert policy.decide(ages={"wear": 1e300}).take == ["replace"]


@pytest.mark.parametrize("options", [{"phases": 30}, {"moments": 2}])
def test_the_decision_changes_exactly_at_the_review(bundled, options):
    policy, rng, reviews = tempo.plan(bundled("shared_shutdown"), **options), np.random.default_rng(0), 0
    for ages in rng.uniform(0, 60, (12, 2)):

        def at(delay, ages=ages):
            return policy.decide(ages={"wear_out[bearing]": ages[0] + delay, "wear_out[seal]": ages[1] + delay})

        if not at(0).take and (review := at(0).review_in):
            reviews += 1
            assert not any(at(share * review).take for share in (0.3, 0.7, 0.9999))
            assert at(review * (1 + 1e-7)).take
    assert reviews > 3


def test_a_sequence_of_actions_and_why(shutdown):
    decision = shutdown.decide({"broken[bearing]": "Yes"}, {"wear_out[seal]": 140})
    assert (decision.take[0], set(decision.take[1:3]), decision.take[3:]) == (
        "open_up", {"renew[bearing]", "renew[seal]"}, ["close_up"],
    )  # fmt: skip
    assert "urgent" in decision.why and "wear_out[seal] clock is at 140 days" in decision.why
    assert shutdown.decide({"broken[bearing]": True}, {"wear_out[seal]": 5}).take == [
        "open_up",
        "renew[bearing]",
        "close_up",
    ]


def test_take_stops_at_a_random_outcome():
    outcomes = [{"probability": 0.5, "do": "up = true"}, {"probability": 0.5}]
    document = {
        "state": {"up": True},
        "events": {"fail": {"when": "up", "after": "weibull(shape=2, scale=10)", "do": "up = false"}},
        "actions": {
            "kick": {"when": "not up", "outcomes": outcomes, "cost": 1},
            "dither": {"outcomes": [{"probability": 0.5}] * 2},
        },
        "rewards": {"output": "up"},
        "objective": "average",
    }
    domain = tempo.Domain.from_dict(document)
    policy = tempo.plan(domain, moments=2)
    assert (policy.decide({"up": False}).take, policy.decide({"up": False}).review_in) == (["kick"], 0)
    measured = tempo.evaluate(domain, policy).policies["planned"]
    assert abs(measured.value - (1 - 2 / (10 * math.gamma(1.5)))) < 2 * measured.half_width


def test_counted_members_keep_their_names(bundled):
    policy = tempo.plan(bundled("pumps", n=3, crews=1), phases=12)
    assert policy.orbits
    for pump in (1, 2, 3):
        assert policy.decide(ages={f"wear_out[{pump}]": 100}).take == [f"overhaul[{pump}]"]
        assert policy.decide({f"mode[{pump}]": "failed"}).take == [f"repair[{pump}]"]


def test_many_actions_in_one_instant():
    document = {
        "sets": {"lamps": "range(11)"},
        "state": {"lit[i in lamps]": False},
        "events": {"wear": {"after": "erlang(phases=2, mean=1)"}},
        "actions": {"flip[i in lamps]": {"do": "lit[i] = not lit[i]"}},
        "rewards": {"light": "sum((1 + i) * lit[i] for i in lamps)"},
        "objective": "discounted(rate=1)",
    }
    assert sorted(tempo.plan(tempo.Domain.from_dict(document), moments=2).decide().take) == sorted(
        f"flip[{i}]" for i in range(11)
    )


def test_a_fixed_update_interval(bundled):
    domain = bundled("age_replacement")
    policy = tempo.plan(domain, update_interval=200)
    assert policy.decide().review_in == 200
    steps = tempo.simulate(domain, policy, horizon=2e4, trace=True).steps
    assert {round(b.time - a.time) for a, b in pairwise(steps) if b.name == "replace"} == {600}


def test_the_sampled_controller_acts_when_its_simulated_phase_ends():
    """It replaces on entering the second phase of an Erlang-2, so after an exponential time of rate 1."""
    events = {"wear": {"after": "erlang(phases=2, mean=2)", "cost": 10}}
    domain = tempo.Domain.from_dict(
        {"events": events, "actions": {"replace": {"restarts": "wear", "cost": 1}}, "objective": "average"}
    )
    policy = tempo.plan(domain, moments=2, controller="sampled")
    assert stats.kstest([policy.decide(seed=seed).review_in for seed in range(150)], "expon").pvalue > 0.01
    measured = tempo.evaluate(domain, policy).policies["planned"]
    assert abs(measured.value + (10 / 4 + 3 / 4) / (3 / 4)) < 2 * measured.half_width


@pytest.mark.parametrize(
    ("situation", "message"),
    [
        ({"state": {"opend": True}}, "'opened', the nearest"),
        ({"state": {"opened": 3}}, "opened cannot be 3"),
        ({"ages": {"wear_out[seal]": -1}}, "cannot be -1"),
        ({"ages": {"wear_out[seal]": "1,5"}}, "cannot be 1,5"),
        ({"state": {"broken[seal]": True}, "ages": {"wear_out[seal]": 4}}, "not running"),
        ({"on": ["open_up"]}, "not a timed action"),
        ({"state": {"broken[seal]": True, "broken[bearing]": True}}, "does not cover"),
    ],
)
def test_bad_situations_are_refused(shutdown, situation, message):
    with pytest.raises(tempo.InputError, match=message):
        shutdown.decide(**situation)


def test_an_unlikely_age_is_flagged_and_still_gets_a_decision(bundled):
    decision = tempo.plan(bundled("foreman")).decide(ages={"fail": 25})
    assert decision.on == ["service"] and "never takes longer than 20" in decision.warnings[0]
    assert "unlikely" in tempo.plan(bundled("age_replacement")).decide(ages={"wear_out": 3000}).warnings[0]


@pytest.mark.parametrize("options", [{"engine": "sparse"}, {"engine": "add"}])
def test_a_policy_file_stands_alone(bundled, tmp_path, options):
    policy = tempo.plan(bundled("pumps", n=2, crews=1), phases=6, output=tmp_path / "p.tempo", **options)
    again = tempo.load_policy(tmp_path / "p.tempo")
    assert again.to_json() == policy.to_json()
    assert again.decide(ages={"wear_out[2]": 20}) == policy.decide(ages={"wear_out[2]": 20})


def test_stored_policies_still_open():
    for path in sorted((Path(__file__).parent / "stored").glob("*.tempo")):
        assert tempo.decide(path, state={"mode[2]": "failed"}).take == ["repair[2]"]
        assert tempo.decide(path, ages={"wear_out[1]": 150}).take == ["overhaul[1]"]
    assert path


def test_files_that_are_no_policies_are_refused(shutdown, tmp_path):
    path = tmp_path / "p.tempo"
    shutdown.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for content in (b"", b"name: pumps", whole[:-100], whole[:3000] + b"x" * 50 + whole[3050:]):
        path.write_bytes(content)
        with pytest.raises(tempo.InputError, match="not a policy file, or it is damaged"):
            tempo.load_policy(path)
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 99}).encode()
    for change, message in (
        ({"header": np.frombuffer(newer, np.uint8)}, "Upgrade"),
        ({"values": arrays["values"][:5]}, "damaged"),
    ):
        with path.open("wb") as file:
            np.savez(file, **arrays | change)
        with pytest.raises(tempo.InputError, match=message):
            tempo.load_policy(path)


def test_a_policy_is_refused_for_another_domain(bundled, shutdown):
    with pytest.raises(tempo.InputError, match="other variables"):
        tempo.evaluate(bundled("foreman"), shutdown)


@pytest.mark.parametrize("engine", ["sparse", "add"])
def test_the_induced_chain_of_an_n_policy(bundled, engine):
    """Starting at 7 jobs, the server is off for half of the time, spread evenly over 0 to 6 jobs."""
    generator, names, start = induced_chain(tempo.plan(bundled("server_setup"), engine=engine))
    stationary = np.linalg.lstsq(np.vstack([generator.toarray().T, np.ones(len(names))]), np.eye(len(names) + 1)[-1])[0]
    off = {name: share for name, share in zip(names, stationary, strict=True) if "running=false" in name}
    assert off == pytest.approx({f"jobs={jobs} running=false": 0.5 / 7 for jobs in range(7)}, abs=1e-9)
    assert names[start.argmax()] == "jobs=0 running=false"


@pytest.mark.parametrize("engine", ["sparse", "add"])
def test_a_free_way_to_the_end_is_taken(engine):
    """Waiting costs nothing either, but a policy that never ends does not count."""
    document = {
        "state": {"done": False, "day": False},
        "events": {"turn": {"after": "exponential(rate=1)", "do": "day = not day"}},
        "actions": {
            "give_up": {"cost": 5000, "do": "done = true"},
            "finish": {"after": "exponential(rate=1)", "do": "done = true"},
        },
        "objective": "total(until=done)",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), engine=engine)
    assert (policy.decide().take, policy.decide().on) == ([], ["finish"])
    assert policy.decide(on="finish").advice == "Now: leave finish on, and wait."


def test_work_that_a_deadline_will_cut_short_is_pointed_out():
    document = {
        "state": {"ok": True},
        "events": {
            "expire": {"when": "ok", "after": "fixed(10)", "do": "ok = false", "cost": 100},
            "recover": {"when": "not ok", "after": "exponential(mean=1)", "do": "ok = true"},
        },
        "actions": {"renew": {"when": "ok", "after": "fixed(2)", "cost_rate": 3, "restarts": "expire"}},
        "objective": "average",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), phases=12, controller="belief")
    just_in_time, late = (policy.decide(ages={"expire": age}) for age in (8, 8.1))
    assert just_in_time.on == late.on == ["renew"] and not just_in_time.warnings
    assert "too late for renew" in late.warnings[0] and "within 1.9 time units" in late.warnings[0]


def test_busy_crews_are_given_as_the_reason_to_wait(bundled):
    policy = tempo.plan(bundled("pumps", n=2, crews=1), phases=4)
    assert policy.decide({"mode[1]": "in_repair"}).why == "All work must wait until a resource is free."
