"""An error in the domain names the event, its line and a reachable state, and is no error where it is unreachable."""

import pytest

import tempo
from tempo import Domain
from tempo.compiler.dynamics import Dynamics, Kind, evaluator

# The counter only climbs, so 2 is reachable and 5 is not. The text of each case starts on line 12.
BASE = """\
constants: {bad: 2}
resources: {crew: 1}
sets: {slots: range(2)}
state:
  jobs: {range: [0, 5], initial: 0}
  full[i in slots]: false
  mode: {values: [idle, busy], initial: idle}
  lamp: {values: [dim, lit], initial: dim}
objective: average
events:
  arrive: {when: jobs < 2, after: "erlang(phases=2, mean=1)", do: jobs += 1, uses: crew}
"""
TIMED = "  culprit:\n    when: jobs == bad\n    after: exponential(rate=1)\n"
INSTANT = "  culprit:\n    when: jobs == bad\n"
CASES = {
    "above the range": (TIMED + "    do: jobs += 4", 12, "takes jobs out of range"),
    "below the range": (INSTANT + "    do: jobs -= 6", 12, "takes jobs out of range"),
    "not whole": (TIMED + "    do: jobs = jobs / 4", 12, "takes jobs out of range"),
    "not a boolean": (TIMED + "    do: full[0] = jobs", 12, r"takes full\[0\] out of range"),
    "not in the list": (TIMED + "    do: mode = lamp", 12, "takes mode out of range"),
    "by an action": ("actions:\n" + INSTANT + "    do: jobs += 4", 13, "takes jobs out of range"),
    "twice": (TIMED + "    do: [jobs = 0, jobs = 1]", 12, "assigns to jobs twice"),
    "twice with an outcome": (TIMED + "    do: jobs = 0\n    outcomes: [{probability: 1, do: jobs = 0}]", 12, "twice"),
    "twice by subscript": (TIMED + "    do: ['full[0] = true', 'full[jobs - 2] = false']", 12, r"full\[0\] twice"),
    "short of 1": (TIMED + "    outcomes: [{probability: 0.33}, {probability: 0.66}]", 12, "do not sum to 1"),
    "negative probability": (TIMED + "    outcomes: [{probability: jobs}, {probability: 1 - jobs}]", 12, "negative"),
    "negative rate": ("  culprit: {after: exponential(rate=bad - 1 - jobs)}", 12, "rate of culprit is negative"),
    "undefined rate": ("  culprit: {after: exponential(rate=1 / (bad - jobs))}", 12, "rate of culprit is undefined"),
    "undefined cost": (TIMED + "    cost: log(bad - jobs)", 12, "undefined"),
    "undefined condition": ("  culprit: {when: 1 / (bad - jobs) > 0, after: fixed(1)}", 12, "undefined"),
    "no such variable": (TIMED + "    do: full[jobs] = true", 12, "undefined"),
    "no such clock": (
        TIMED + "    restarts: wear[jobs]\n  wear[i in slots]: {after: 'erlang(phases=2, mean=1)'}",
        12,
        "undefined",
    ),
    "overdraw": (
        TIMED + "    do: mode = busy\n  work: {when: mode == busy, after: fixed(1), uses: [crew, crew]}",
        12,
        "overdraws crew",
    ),
    "endless event": (INSTANT + "    cost: 1", 12, "Time can never pass"),
    "endless urgency": ("actions:\n" + INSTANT + "    urgent: true", 13, "Time can never pass"),
    "gaining loop": ("actions:\n" + INSTANT + "    reward: 0.001", 13, "gains value in no time"),
}
COMMANDS = {
    "check": lambda domain: tempo.check(domain),
    "sparse": lambda domain: tempo.plan(domain, engine="sparse", approximation="moments"),
    "add": lambda domain: tempo.plan(domain, engine="add", approximation="moments"),
}


def load(folder, text, **overrides):
    (folder / "faulty.yaml").write_text(text)
    return tempo.load(folder / "faulty.yaml", **overrides)


def refusal(command, folder, text):
    with pytest.raises(tempo.InputError) as caught:
        COMMANDS[command](load(folder, text))
    assert caught.value.remedy
    return caught


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("case", CASES)
def test_a_reachable_fault_names_event_line_and_state(tmp_path, case, command):
    text, line, cause = CASES[case]
    caught = refusal(command, tmp_path, BASE + text)
    assert caught.match(rf"faulty\.yaml:{line}: ") and caught.match(cause)
    assert caught.match("culprit") and caught.match("jobs=2")


@pytest.mark.parametrize("case", CASES)
def test_an_unreachable_fault_is_none(tmp_path, case):
    domain = load(tmp_path, BASE + CASES[case][0] + "\ncosts: {holding: jobs}", bad=5)
    assert COMMANDS["sparse"](domain).model_value == pytest.approx(-2)


@pytest.mark.parametrize("command", COMMANDS)
def test_reachable_means_in_any_order_of_the_clocks(tmp_path, command):
    race = "  early: {when: lamp == dim, after: fixed(1), do: lamp = lit}\n"
    race += "  late: {when: lamp == dim, after: fixed(2), do: jobs = 9}"
    assert refusal(command, tmp_path, BASE + race).match(r"yaml:13: late takes jobs out of range .* lamp=dim")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_resource_overdrawn_from_the_start(tmp_path, command):
    text = BASE.replace("crew: 1", "crew: 0")
    assert refusal(command, tmp_path, text).match(r"yaml:11: arrive overdraws crew in the initial state")


@pytest.mark.parametrize("command", COMMANDS)
def test_an_end_that_no_policy_reaches(tmp_path, command):
    text = BASE.replace("average", "total(until=jobs == 3)")
    assert refusal(command, tmp_path, text).match(r"yaml:9: No policy reaches 'until' .* jobs=\d")


@pytest.mark.parametrize("command", ["sparse", "add"])
def test_an_unbounded_total(tmp_path, command):
    text = BASE.replace("average", "total(until=mode == busy)") + "actions: {quit: {do: mode = busy}}\n"
    caught = refusal(command, tmp_path, text + "rewards: {rent: jobs == 2}")
    assert caught.match(r"yaml:9: The value is unbounded.* jobs=2")


def test_members_share_the_test_for_a_free_unit():
    """Otherwise each event in a fleet costs time in proportion to its size."""
    document = {
        "sets": {"vans": "range(3)"},
        "resources": {"bay": 1},
        "state": {"at[v in vans]": {"values": ["road", "yard", "shop"], "initial": "road"}},
        "events": {
            "leave[v in vans]": {"when": "at[v] == shop", "uses": "bay", "after": "fixed(1)", "do": "at[v] = road"}
        },
        "actions": {"serve[v in vans]": {"when": "at[v] in (road, yard)", "do": "at[v] = shop"}},
        "objective": "average",
    }
    (fits,) = {move.fits for move in Dynamics(Domain.from_dict(document)).of_kind(Kind.TAKE)}
    assert [evaluator(state)(fits) for state in ([0, 1, 0], [0, 1, 2])] == [1, 0]
