"""What a domain means, on fixed delays, where every step can be worked out by hand."""

import numpy as np
import pytest

import tempo
from tempo.evaluation.batch import Job
from tempo.execution.driver import Driver


def steps(horizon, rules=None, **sections):
    """The times and names of a run, which both schedulers must give."""
    domain = tempo.Domain.from_dict({"objective": "average", "baselines": {"rules": rules or {}}} | sections)
    run = tempo.simulate(domain, baseline="rules", horizon=horizon, trace=True)
    job = Job(Driver.of_baseline(domain, "rules"), 0, 0, np.array([[float(horizon)]]), history=256)
    while job.resume():
        pass
    assert job.run.history["time"][: run.events].tolist() == [step.time for step in run.steps[1:]]
    assert job.events == run.events
    return [(round(step.time, 6), step.name if step.kind != "off" else f"off {step.name}") for step in run.steps[1:]]


def fixed(delay, **more):
    return {"after": f"fixed({delay})"} | more


def test_a_clock_runs_on_through_other_events_and_is_drawn_again():
    assert steps(6, events={"slow": fixed(3), "quick": fixed(2)}) == [
        (2, "quick"), (3, "slow"), (4, "quick"), (6, "slow"), (6, "quick"),
    ]  # fmt: skip


def test_times_that_differ_by_rounding_are_one_instant():
    assert steps(0.35, events={"whole": fixed(0.3), "part": fixed(0.1)})[2:] == [(0.3, "whole"), (0.3, "part")]
    assert steps(0.35, events={"part": fixed(0.1), "whole": fixed(0.3)})[2:] == [(0.3, "part"), (0.3, "whole")]


def test_a_due_event_fires_only_if_still_enabled():
    events = {"first": fixed(1, when="not x", do="x = true"), "second": fixed(1, when="not x", do="x = true")}
    assert steps(5, state={"x": False}, events=events) == [(1, "first")]


def test_due_events_come_before_instant_events_and_those_before_actions():
    events = {"undo": {"when": "x", "do": "x = false"}, "one": fixed(1, do="x = true"), "two": fixed(1)}
    order = steps(1, {"act": "x"}, state={"x": False}, events=events, actions={"act": {"do": "x = false"}})
    assert order == [(1, "one"), (1, "two"), (1, "undo")]


def test_a_clock_is_discarded_if_its_condition_fails_for_an_instant():
    events = {"wear": fixed(3, when="up"), "blip": fixed(2, when="n < 1", do=["up = false", "n += 1"])}
    events["back"] = {"when": "not up", "do": "up = true"}
    assert steps(6, state={"up": True, "n": {"range": [0, 1], "initial": 0}}, events=events)[-1] == (5, "wear")


def test_a_paused_clock_keeps_its_age():
    events = {"wear": fixed(3, paused="idle"), "toggle": fixed(2, do="idle = not idle")}
    assert (5, "wear") in steps(5, state={"idle": False}, events=events)


def test_restarts_and_initial_ages():
    events = {"wear": fixed(5, initial_age=4), "kick": fixed(3, when="not done", do="done = true", restarts="wear")}
    assert steps(9, state={"done": False}, events=events) == [(1, "wear"), (3, "kick"), (8, "wear")]


def test_assignments_read_the_old_state():
    state = {"a": {"range": [0, 9], "initial": 1}, "b": {"range": [0, 9], "initial": 2}}
    events = {"swap": fixed(1, do=["a = b", "b = a"]), "seen": {"when": "a == 2 and b == 1", "do": "a = 9"}}
    assert steps(1, state=state, events=events) == [(1, "swap"), (1, "seen")]


def test_switching_an_action_off_discards_its_clock():
    sections = {"state": {"x": True}, "events": {"toggle": fixed(2, do="x = not x")}, "actions": {"work": fixed(3)}}
    assert steps(7, {"work": "x"}, **sections) == [
        (0, "work"), (2, "toggle"), (2, "off work"), (4, "toggle"), (4, "work"), (6, "toggle"), (6, "off work"),
    ]  # fmt: skip


def test_an_action_waits_for_its_resource():
    actions = {f"do_{job}": fixed(2, when=f"not {job}", do=f"{job} = true", uses="crew") for job in "ab"}
    order = steps(
        9, {"do_b": True, "do_a": True}, state={"a": False, "b": False}, resources={"crew": 1}, actions=actions
    )
    assert order == [(0, "do_b"), (2, "do_b"), (2, "do_a"), (4, "do_a")]


@pytest.mark.parametrize(
    "condition", ["age(wear) >= 1.5", "age(wear) > 1.5", "1.5 <= age(wear)", "not age(wear) < 1.5"]
)
def test_a_rule_applies_at_the_moment_that_an_age_turns(condition):
    sections = {"events": {"wear": fixed(9)}, "actions": {"renew": {"restarts": "wear"}}}
    assert steps(4, {"renew": condition}, **sections) == [(1.5, "renew"), (3, "renew")]


def test_many_ages_turn_in_order_of_time_while_their_clocks_pause_and_restart():
    sections = {
        "sets": {"parts": "range(1, 8)"},
        "state": {"idle": False},
        "events": {"wear[p in parts]": fixed(99, paused="idle"), "toggle": fixed(10, do="idle = not idle")},
        "actions": {"renew[p in parts]": {"restarts": "wear[p]"}},
    }
    run = steps(29.9, {"renew[p in parts]": "age(wear[p]) >= 1.07 * p"}, **sections)
    worked = sorted((round(1.07 * p * k, 6), p) for p in range(1, 8) for k in range(1, 20) if 1.07 * p * k < 19.9)
    assert [step for step in run if step[1] != "toggle"] == [
        (round(time + 10 * (time > 10), 6), f"renew[{p}]") for time, p in worked
    ]


def test_a_threshold_follows_the_state():
    sections = {
        "state": {"busy": False},
        "events": {"wear": fixed(99), "toggle": fixed(4, do="busy = not busy")},
        "actions": {"renew": {"restarts": "wear"}},
    }
    run = steps(14, {"renew": "age(wear) >= (1.5 if busy else 9)"}, **sections)
    assert [time for time, name in run if name == "renew"] == [4, 5.5, 7, 12, 13.5]


def test_an_event_at_the_age_of_a_rule_comes_first():
    sections = {"events": {"wear": fixed(0.3)}, "actions": {"renew": {"restarts": "wear"}}}
    assert {name for _, name in steps(30, {"renew": "age(wear) >= 0.1 + 0.1 + 0.1"}, **sections)} == {"wear"}


def test_both_tests_of_age_are_false_for_a_discarded_clock():
    sections = {"state": {"x": False}, "events": {"wear": fixed(1, when="x")}, "actions": {"act": {"do": "x = true"}}}
    assert steps(3, {"act": "age(wear) >= 0 or age(wear) < 5"}, **sections) == []


def test_rewards_measures_and_the_end():
    document = {
        "state": {"n": {"range": [0, 2], "initial": 0}},
        "events": {"tick": fixed(2, do="n += 1", reward="10 + n", cost_rate=0.5)},
        "costs": {"holding": "n"},
        "measures": {"level": "n"},
    }
    run = tempo.simulate(tempo.Domain.from_dict(document | {"objective": "total(until=n == 2)"}))
    assert (run.value, run.measures, run.duration) == (21 - 2 - 2, {"level": 0.5}, 4)
    document["events"]["tick"]["when"] = "n < 2"
    measured = tempo.evaluate(tempo.Domain.from_dict(document | {"objective": "discounted(factor=0.5)"}))
    rate = np.log(2)
    level = (0.25 - 0.0625) + 2 * 0.0625
    value = 10 * 0.25 + 11 * 0.0625 - (0.5 * (1 - 0.0625) + level) / rate
    assert measured.policies["uncontrolled"].value == pytest.approx(value, rel=1e-6)
    assert measured.policies["uncontrolled"].measures["level"] == pytest.approx(level, rel=1e-5)


@pytest.mark.parametrize("run", [lambda d: tempo.evaluate(d), lambda d: tempo.simulate(d, baseline="bad", horizon=9)])
@pytest.mark.parametrize(
    ("action", "rules", "message"),
    [
        (
            {"urgent": True, "when": "n == 1", "do": "n = 0"},
            {},
            "bad leaves the urgent action act untaken in the state n=1",
        ),
        ({}, {"act": True}, "bad never waits: it repeats act"),
        ({"do": "n = 7"}, {"act": "n == 1"}, "act takes n out of range .* in the state n=1"),
        ({}, {}, "tick takes n out of range .* in the state n=2"),
    ],
)
def test_errors_that_a_run_shows(run, action, rules, message):
    document = {
        "state": {"n": {"range": [0, 2], "initial": 0}},
        "events": {"tick": fixed(1, do="n += 1")},
        "actions": {"act": action},
        "objective": "average",
        "baselines": {"bad": rules},
    }
    with pytest.raises(tempo.InputError, match=message):
        run(tempo.Domain.from_dict(document))
