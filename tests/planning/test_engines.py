import math

import numpy as np
import pytest

import tempo
from tempo.compiler.dynamics import dynamics_of
from tempo.compiler.factored import compile_mdp
from tempo.compiler.filter import StateFilter


@pytest.mark.parametrize(
    ("n", "value"), [(4, 37.631236), (8, 44.113971), (13, 48.988916), (30, 65.246955), (1000, 987.981216)]
)
def test_sysadmin_by_counting(bundled, n, value):
    policy = tempo.plan(bundled("sysadmin", n=n), approximation="moments")
    assert policy.lower - 1e-6 <= value <= policy.upper + 1e-6
    assert policy.upper - policy.lower <= 1e-6 * value
    assert policy.states == 4 * n + 1


def test_sysadmin_mixed_has_the_states_of_the_filter(bundled):
    domain = bundled("sysadmin_mixed", n=11)
    policy = tempo.plan(domain, approximation="moments")
    assert (policy.engine, policy.model_value) == ("sparse", pytest.approx(290.674, abs=5e-4))
    assert policy.states == StateFilter(compile_mdp(dynamics_of(domain), policy.laws)).count == 2**11 + 3 * 11 * 2**10


def test_auto_takes_diagrams_where_values_repeat(bundled):
    policy = tempo.plan(bundled("sysadmin", n=16), approximation="moments", symmetry=False)
    counted = tempo.plan(bundled("sysadmin", n=16), approximation="moments")
    assert (policy.engine, counted.engine) == ("add", "sparse")
    assert policy.model_value == pytest.approx(counted.model_value, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "n", "options", "size"),
    [
        ("pumps", 20, {"phases": 16, "engine": "sparse"}, r"\d\.\de\d\d states"),
        ("sysadmin_mixed", 40, {"moments": 2, "controller": "sampled"}, "6.7e13"),
    ],
)
def test_a_model_that_is_too_large_is_refused_with_its_size(bundled, name, n, options, size):
    with pytest.raises(tempo.LimitError, match=size):
        tempo.plan(bundled(name, n=n), **options)


def queue(arrival, service, room, **more):
    return {
        "state": {"jobs": {"range": [0, room], "initial": 0}},
        "events": {
            "arrive": {"when": f"jobs < {room}", "after": f"exponential(rate={arrival})", "do": "jobs += 1"},
            "serve": {"when": "jobs > 0", "after": f"exponential(rate={service})", "do": "jobs -= 1"},
        },
        "costs": {"holding": "jobs"},
        "objective": "average",
    } | more


@pytest.mark.parametrize("objective", ["average", "discounted(rate=1e-12)"])
def test_slowly_mixing_queues_in_tandem(objective):
    """Jackson's theorem: each queue is an M/M/1, here with loads 0.9 and 0.8."""
    document = queue(0.9, 1, 190, objective=objective)
    document["state"]["next"] = {"range": [0, 100], "initial": 0}
    document["events"]["serve"]["do"] = ["jobs -= 1", "next = min(next + 1, 100)"]
    document["events"]["leave"] = {"when": "next > 0", "after": "exponential(rate=0.9 / 0.8)", "do": "next -= 1"}
    document["costs"]["more"] = "next"
    policy = tempo.plan(tempo.Domain.from_dict(document))
    assert policy.model_value * (1 if objective == "average" else 1e-12) == pytest.approx(-9 - 4, rel=2e-6)


def test_a_flooded_queue_before_a_slow_one():
    """The first queue is all but never empty, so the second is an M/M/1 with load 0.6."""
    document = queue(5000, 0.6, 150, costs={"holding": "next"})
    document["state"]["next"] = {"range": [0, 150], "initial": 0}
    document["events"]["serve"]["do"] = ["jobs -= 1", "next = min(next + 1, 150)"]
    document["events"]["leave"] = {"when": "next > 0", "after": "exponential(rate=1)", "do": "next -= 1"}
    assert tempo.plan(tempo.Domain.from_dict(document)).model_value == pytest.approx(-1.5, rel=2e-6)


def test_jobs_that_may_need_doing_again():
    """Smith's rule: one worker does best to take the jobs by their cost over their expected time."""
    jobs = np.arange(12)
    outcomes = [{"probability": "0.9 - 0.05 * j", "do": "done[j] = true"}, {"probability": "0.1 + 0.05 * j"}]
    work = {"when": "not done[j]", "uses": "worker", "after": "exponential(mean=1 + 5 * j % 12)", "outcomes": outcomes}
    document = {
        "sets": {"jobs": "range(12)"},
        "resources": {"worker": 1},
        "state": {"done[j in jobs]": False},
        "actions": {"work[j in jobs]": work},
        "costs": {"lateness": "sum((1 + j) * (not done[j]) for j in jobs)"},
        "objective": "total(until=all(done[j] for j in jobs))",
    }
    times, costs = (1 + 5 * jobs % 12) / (0.9 - 0.05 * jobs), 1 + jobs
    order = np.argsort(times / costs)
    policy = tempo.plan(tempo.Domain.from_dict(document))
    assert policy.states > 20_000
    assert policy.lower <= -costs[order] @ np.cumsum(times[order]) <= policy.upper


@pytest.mark.parametrize("rare", [1e-8, 1e-11])
@pytest.mark.parametrize(
    ("objective", "value"),
    [("average", 0.25), ("discounted(rate=1e-3 * rare)", 0.5e3 / 2.001), ("total(until=worn)", 2)],
)
def test_rare_wear_behind_a_fast_switch(objective, value, rare):
    """The switch is on for half of the time, which halves both slow rates."""
    document = {
        "constants": {"rare": rare},
        "state": {"on": False, "worn": False},
        "events": {
            "flip": {"after": "exponential(rate=100)", "do": "on = not on"},
            "turn": {"when": "on", "after": "exponential(rate=rare * (3 if worn else 1))", "do": "worn = not worn"},
        },
        "rewards": {"time": "not worn" if "total" in objective else "worn"},
        "objective": objective,
    }
    found = tempo.plan(tempo.Domain.from_dict(document)).model_value
    assert found * (1 if objective == "average" else rare) == pytest.approx(value, rel=1e-6)


def test_rates_a_million_apart():
    """Independent switches: each is on for its own share of the time."""
    domain = tempo.Domain.from_dict(
        {
            "sets": {"switches": "range(12)"},
            "state": {"on[i in switches]": False},
            "events": {
                "flip[i in switches]": {
                    "after": "exponential(rate=(1e3 if i % 3 == 0 else 1e-3) * (1 + i * on[i]))",
                    "do": "on[i] = not on[i]",
                }
            },
            "rewards": {"lit": "sum(on[i] for i in switches)"},
            "objective": "average",
        }
    )
    policy = tempo.plan(domain, engine="sparse")
    assert policy.lower <= sum(1 / (2 + i) for i in range(12)) <= policy.upper


@pytest.mark.parametrize("room", [3, 5])
def test_the_time_to_a_very_rare_failure(room):
    """The mean time to climb a birth-death chain, up to 1e15."""
    document = queue(1e-3, 1, room, objective=f"total(until=jobs == {room})", costs={"time": 1})
    climbs = [sum(1e3 ** (k + 1) for k in range(level + 1)) for level in range(room)]
    assert tempo.plan(tempo.Domain.from_dict(document)).model_value == pytest.approx(-sum(climbs), rel=1e-6)


def test_policies_with_runaway_values_on_the_way():
    """Without help the queue is unstable. With it from k jobs on, it is a birth-death chain."""
    helper = {"help": {"when": "jobs > 0", "after": "exponential(rate=0.5)", "do": "jobs -= 1", "cost_rate": 40}}
    domain = tempo.Domain.from_dict(queue(1, 0.9, 1500, actions=helper, costs={"holding": "min(jobs, 300)"}))
    jobs, costs = np.arange(1501), []
    for k in range(1, 30):
        weights = np.cumprod(np.where(jobs >= k, 1 / 1.4, 1 / 0.9))
        costs.append(weights @ (np.minimum(jobs, 300) + 40 * (jobs >= k)) / weights.sum())
    assert tempo.plan(domain).model_value == pytest.approx(-min(costs), rel=1e-6)


def test_an_initial_age_starts_from_the_belief():
    """An Erlang-2 of rate 1 that has lasted 3 has (1 * 2 + 3 * 1) / (1 + 3) to go."""
    document = {
        "state": {"done": False},
        "events": {"end": {"after": "erlang(phases=2, mean=2)", "initial_age": 3, "do": "done = true"}},
        "costs": {"time": 1},
        "objective": "total(until=done)",
    }
    domain = tempo.Domain.from_dict(document)
    for engine in ("sparse", "add"):
        assert tempo.plan(domain, moments=2, engine=engine).model_value == pytest.approx(-1.25, rel=1e-6)
    measured = tempo.evaluate(domain).policies["uncontrolled"]
    assert abs(measured.value + 1.25) < 2 * measured.half_width


def test_limits_end_the_work(bundled):
    with pytest.raises(tempo.LimitError, match="time limit"):
        tempo.plan(bundled("sysadmin_mixed", n=18), moments=2, time_limit=0.05)
    with pytest.raises(tempo.LimitError, match="memory"):
        tempo.plan(bundled("sysadmin_mixed", n=18), moments=2, engine="sparse", memory_limit="100MB")


@pytest.mark.parametrize(
    "options",
    [{"engine": "spares"}, {"phases": 0}, {"moments": 4}, {"tolerance": 0}, {"tolerance": math.nan},
     {"approximation": "moments", "phases": 3}, {"memory_limit": "lots"}, {"engine": "sparse", "filter": False}],
)  # fmt: skip
def test_bad_options_name_their_flag(bundled, options):
    with pytest.raises(tempo.InputError, match=r"^--"):
        tempo.plan(bundled("foreman"), **options)


def test_check_foretells_the_size(bundled):
    domain = bundled("pumps", n=4, crews=1)
    foreseen, states = tempo.check(domain, phases=6), tempo.plan(domain, phases=6).states
    assert (foreseen.variables, foreseen.events, foreseen.actions, foreseen.engine) == (4, 12, 8, "sparse")
    assert foreseen.states == pytest.approx(states, rel=0.1)


def test_check_warns_where_bounded_delays_race(bundled):
    assert "delivery against week" in tempo.check(bundled("standby")).warnings[0]
    assert not tempo.check(bundled("foreman")).warnings


def test_a_rate_of_its_own_in_each_of_many_states():
    """Three counts that fall at a rate that differs everywhere. Earning that rate counts the steps to the end."""
    pace = "(1 + sqrt(x[0] + 50 * x[1] + 2500 * x[2]))"
    document = {
        "sets": {"axes": "range(3)"},
        "state": {"x[i in axes]": {"range": [0, 44], "initial": 44}},
        "events": {"fall[i in axes]": {"when": "x[i] > 0", "after": f"exponential(rate={pace})", "do": "x[i] -= 1"}},
        "rewards": {"steps": f"{pace} * sum(x[i] > 0 for i in axes)"},
        "objective": "total(until=sum(x[i] for i in axes) == 0)",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document))
    assert (policy.states, policy.model_value) == (45**3, pytest.approx(3 * 44, rel=1e-6))


OVEN = {
    "state": {"hot": False},
    "events": {
        "cool": {"when": "hot", "after": "lognormal(mean=3, sd=1)", "do": "hot = false"},
        "tick": {"after": "exponential(rate=4)", "cost": 1},
    },
    "actions": {"heat": {"when": "not hot", "do": "hot = false"}},
    "objective": "average",
}


def test_an_event_that_nothing_enables_gets_a_warning(caplog):
    check = tempo.check(tempo.Domain.from_dict(OVEN))
    assert [delay.mean for delay in check.delays] == pytest.approx([3, 1 / 4])
    assert [warning.split(".")[0] for warning in check.warnings] == ["cool can never happen"]
    caplog.clear()
    tempo.plan(tempo.Domain.from_dict(OVEN))
    assert "cool can never happen" in caplog.text
    mended = OVEN | {"actions": {"heat": {"when": "not hot", "do": "hot = true"}}}
    assert not tempo.check(tempo.Domain.from_dict(mended)).warnings


@pytest.mark.parametrize(
    "change",
    [
        {"rewards": {"gold": "1e300 * (not hot)"}},
        {"events": {"heat_up": {"after": "exponential(rate=1 if hot else 1e-300)", "do": "hot = not hot"}}},
        {"actions": {"heat": {"when": "not hot", "do": "hot = true", "cost": "1e300 * (not hot)"}}},
    ],
)
def test_numbers_that_would_overflow_are_refused(change):
    with pytest.raises(tempo.InputError, match="to compute with"):
        tempo.plan(tempo.Domain.from_dict(OVEN | change))


def test_a_random_walk_in_no_time_is_solved_or_refused(monkeypatch):
    """From the middle of 0..n, a fair walk takes n * n / 4 steps to reach an end."""
    steps = [{"probability": 0.5, "do": "x += 1"}, {"probability": 0.5, "do": "x -= 1"}]
    events = {
        "step": {"when": "0 < x < 100", "outcomes": steps, "cost": 1},
        "again": {"after": "exponential(rate=1)", "do": "x = 50"},
    }
    walk = {"state": {"x": {"range": [0, 100], "initial": 50}}, "events": events, "objective": "average"}
    assert tempo.plan(tempo.Domain.from_dict(walk)).model_value == pytest.approx(-2500, rel=1e-6)
    monkeypatch.setattr("tempo.engines.sparse.space._MOST_VISITS", 0)
    events["step"]["when"], walk["state"]["x"]["range"] = "0 < x < 1000", [0, 1000]
    with pytest.raises(tempo.LimitError, match="repeats too often"):
        tempo.plan(tempo.Domain.from_dict(walk))


def test_rough_evaluations_do_not_lead_in_circles():
    """Lives a thousand times as long as the work hide the error of an evaluation from its residual."""
    member = "[p in parts]"
    work = {"uses": "crew", "do": "mode[p] = up"}
    document = {
        "sets": {"parts": "range(7)"},
        "resources": {"crew": 2},
        "state": {f"mode{member}": {"values": ["up", "down", "mending", "serving"], "initial": "up"}},
        "events": {
            f"fail{member}": {
                "when": "mode[p] == up",
                "after": "lognormal(mean=864.6, sd=529.1)",
                "do": "mode[p] = down",
                "cost": 20000,
            },
            f"mended{member}": work | {"when": "mode[p] == mending", "after": "lognormal(mean=3.321, sd=2.26)"},
            f"served{member}": work | {"when": "mode[p] == serving", "after": "fixed(0.912)"},
        },
        "actions": {
            f"mend{member}": {"when": "mode[p] == down", "do": "mode[p] = mending"},
            f"serve{member}": {"when": "mode[p] == up", "do": "mode[p] = serving"},
        },
        "costs": {"short": "900 * (sum(mode[p] != up for p in parts) > 1)"},
        "objective": "discounted(rate=1.16e-05)",
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), engine="sparse", phases=6)
    assert policy.figures["policies_evaluated"] < 25
