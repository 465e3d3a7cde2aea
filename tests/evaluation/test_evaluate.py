import math

import numpy as np
import pytest
import simpy
from scipy import stats
from tempo_sim import Act, Simulation, Timer, Wait

import tempo
from tempo.evaluation.batch import Job
from tempo.evaluation.compare import compare
from tempo.execution.driver import Driver

# The value of each baseline, and the uncertainty of those that are themselves simulated.
ANSWERS = [
    ("age_replacement", {}, {"run_to_failure": -0.005635302, "every_300_hours": -0.004030625}, 0),
    ("age_replacement", {"shape": 1.5, "unplanned": 10}, {"run_to_failure": -0.011077322}, 0),
    ("age_replacement", {"shape": 6, "unplanned": 3}, {"run_to_failure": -0.003233737}, 0),
    ("foreman", {}, {"never": 9.83907, "always": 10.67516}, 0),
    ("foreman", {"latest": 10}, {"never": 6.96505}, 0),
    ("foreman", {"latest": 50}, {"never": 14.31512}, 0),
    ("flaky_deploy", {}, {"never_retry": -9.525442}, 0),
    ("shared_shutdown", {}, {"run_to_failure": -0.206}, 0.001),
    ("minimal_repair", {}, {"every_190_days": -0.0525055}, 0),
    ("standby", {}, {"rotate_weekly": -101, "order_on_failure": -19}, 2),
    ("single_server", {}, {"uncontrolled": -3.2}, 0),
    ("single_server", {"service_shape": 1}, {"uncontrolled": -4.0}, 0),
    ("priority_queue", {}, {"large_first": -4.432108, "small_first": -5.11429}, 0.002),
    ("server_setup", {}, {"at_once": -26, "at_seven": -7.571429}, 0),
    ("pumps", {}, {"fixed_age": -1324, "run_to_failure": -2398}, 6),
    ("pumps", {"n": 40}, {"fixed_age": -8502}, 85),
]


@pytest.mark.parametrize(("name", "overrides", "answers", "uncertainty"), ANSWERS)
def test_baselines_have_their_known_values(bundled, name, overrides, answers, uncertainty):
    policies = tempo.evaluate(bundled(name, **overrides), precision=0.02).policies
    for baseline, answer in answers.items():
        assert policies[baseline].half_width <= 0.02 * abs(policies[baseline].value)
        assert abs(policies[baseline].value - answer) <= 1.8 * policies[baseline].half_width + uncertainty


@pytest.mark.parametrize(
    ("name", "answer"), [("single_server", -3.2), ("flaky_deploy", -9.525442), ("foreman", 9.83907)]
)
def test_intervals_cover_the_exact_value(bundled, name, answer):
    domain = bundled(name)
    driver = Driver.of_rules(domain, "nothing", ())
    estimates = [compare([driver], seed, precision=0.1, effort=0.1).policies["nothing"] for seed in range(200)]
    assert sum(estimate.low <= answer <= estimate.high for estimate in estimates) >= 0.91 * 200


def test_there_is_no_start_up_bias():
    """It starts in a dear state that it leaves for good after 5,000 on average, while a quick clock ticks."""
    events = {"tick": {"after": "exponential(rate=1)", "cost": 1}}
    events["settle"] = {"when": "new", "after": "exponential(rate=2e-4 * new)", "do": "new = false"}
    document = {"state": {"new": True}, "events": events, "costs": {"extra": "100 * new"}, "objective": "average"}
    estimate = tempo.evaluate(tempo.Domain.from_dict(document)).policies["uncontrolled"]
    assert estimate.value == pytest.approx(-1, rel=0.005)


def test_several_classes_are_averaged_and_said_to_be_luck():
    outcomes = [{"probability": 0.25, "do": "fate = 1"}, {"probability": 0.75, "do": "fate = 2"}]
    document = {
        "state": {"fate": {"range": [0, 2], "initial": 0}},
        "events": {"decide": {"when": "fate == 0", "after": "exponential(rate=1)", "outcomes": outcomes}},
        "rewards": {"income": "fate"},
        "objective": "average",
    }
    evaluation = tempo.evaluate(tempo.Domain.from_dict(document))
    assert evaluation.policies["uncontrolled"].value == pytest.approx(1.75, rel=0.01)
    assert "luck" in evaluation.warnings[0]


@pytest.mark.parametrize(
    ("delay", "peer"),
    [
        ("weibull(shape=0.5, scale=2)", stats.weibull_min(0.5, scale=2)),
        ("gamma(shape=0.4, scale=9)", stats.gamma(0.4, scale=9)),
        ("lognormal(mean=9, sd=5)", stats.lognorm(math.log(106 / 81) ** 0.5, scale=81 / 106**0.5)),
        ("uniform(low=1, high=8)", stats.uniform(1, 7)),
    ],
)
@pytest.mark.parametrize("age", [0, 6])
def test_draws_follow_the_law_given_the_age(delay, peer, age):
    events = {"end": {"after": delay, "initial_age": age, "do": "done = true"}}
    document = {"state": {"done": False}, "events": events, "rewards": {"time": 1}, "objective": "total(until=done)"}
    job = Job(Driver.of_rules(tempo.Domain.from_dict(document), "nothing", ()), 1, 0, np.full((50_000, 1), np.inf))
    while job.resume():
        pass
    assert stats.kstest(peer.sf(job.totals[:, 0, 0] + age) / peer.sf(age), "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    ("name", "overrides", "options", "horizon"),
    [
        ("pumps", {}, "fixed_age", 1000),
        ("standby", {}, "rotate_weekly", 2000),
        ("priority_queue", {}, "small_first", 300),
        ("pumps", {"n": 3, "crews": 1}, {"phases": 10}, 5000),
        ("shared_shutdown", {}, {"moments": 2}, 8000),
        ("foreman", {}, {"moments": 2, "controller": "sampled"}, 3000),
        ("sysadmin", {"n": 4}, {"moments": 3, "engine": "add"}, 80),
    ],
)
def test_both_schedulers_agree_event_for_event(bundled, name, overrides, options, horizon):
    domain = bundled(name, **overrides)
    policy, baseline = (None, options) if isinstance(options, str) else (tempo.plan(domain, **options), None)
    run = tempo.simulate(domain, policy, baseline=baseline, horizon=horizon, trace=True, seed=5)
    driver = policy.driver if policy else Driver.of_baseline(domain, baseline)
    job = Job(driver, 5, 0, np.array([[float(horizon)]]), history=4096)
    while job.resume():
        pass
    batch = [
        (time, driver.dynamics.moves[move].transition.name) for time, move in job.run.history[: job.events].tolist()
    ]
    assert len(batch) > 100 and batch == [(step.time, step.name) for step in run.steps[1:]]


def test_random_numbers_are_common_and_seeded(bundled):
    document = bundled("age_replacement").source.document
    rules = {"a": {"replace": "age(wear_out) >= 490"}, "b": {"replace": "age(wear_out) >= 500"}}
    domain = tempo.Domain.from_dict(document | {"baselines": rules})
    first, again, other = (tempo.evaluate(domain, runs=40, seed=seed) for seed in (3, 3, 4))
    assert first.policies == again.policies != other.policies
    assert first.savings["b"].half_width < first.policies["a"].half_width / 2


def test_a_total_run_that_is_cut_off_is_a_limit(bundled):
    with pytest.raises(tempo.LimitError, match="never_retry had not reached 'until' by the horizon 3"):
        tempo.evaluate(bundled("flaky_deploy"), horizon=3)


def test_a_plan_that_loses_says_so_first(bundled):
    policy = tempo.plan(bundled("age_replacement"), moments=1)
    assert str(tempo.evaluate(policy.domain, policy)).startswith(
        "The plan does worse than the baseline every_300_hours"
    )


def test_a_users_own_world_and_controller_run_beside_their_own_processes():
    log = []

    class Kettle:
        ended, timers = False, ()

        def changed_timers(self):
            timers, self.timers = self.timers, ()
            return timers

        def advance(self, time):
            self.time = time

        def fire(self, clock):
            self.ended = True
            log.append(("boiled", env.now))

        def fire_instant(self):
            return False

        def act(self, action):
            self.timers = [Timer(0, self.time + action)]

        def decide(self, time):
            if time == 2 and ("on", 2) not in log:
                log.append(("on", 2))
                return Act(3)
            return Wait(2 if time < 2 else math.inf)

    def neighbour():
        yield env.timeout(4)
        log.append(("knock", env.now))

    env, kettle = simpy.Environment(), Kettle()
    env.process(neighbour())
    Simulation(kettle, kettle, env).run()
    assert log == [("on", 2), ("knock", 4), ("boiled", 5)]


def minimal_repair(law):
    return {"events": {"fail": {"after": law, "keeps_age": True, "cost": 1}}, "objective": "average"}


def test_a_kept_age_follows_its_law_through_many_firings():
    """The expected number of firings is the cumulative hazard."""
    document = minimal_repair("lognormal(mu=0, sigma=0.02)")
    document["events"]["end"] = {"after": "fixed(20)", "do": "done = true"}
    domain = tempo.Domain.from_dict(document | {"state": {"done": False}, "objective": "total(until=done)"})
    value = tempo.evaluate(domain, runs=20).policies["uncontrolled"].value
    assert value == pytest.approx(stats.lognorm(0.02).logsf(20), rel=0.01)


def test_a_baseline_whose_events_run_away_neither_hangs_nor_spoils_the_others():
    baselines = {"never": {}, "regular": {"replace": "age(fail) >= 1"}}
    actions = {"replace": {"cost": 5, "restarts": "fail"}}
    document = minimal_repair("weibull(shape=12, scale=1)") | {"actions": actions, "baselines": baselines}
    evaluation = tempo.evaluate(tempo.Domain.from_dict(document))
    assert evaluation.policies["regular"].value == pytest.approx(-(5 + 1), rel=0.01)
    assert len(evaluation.warnings) == 1 and "Under never, events come ever faster" in evaluation.warnings[0]


def test_runs_are_long_enough_for_a_rare_outcome():
    """Sooner or later it breaks for good, so the long-run average is 0."""
    outcomes = [{"probability": 1e-4, "do": "up = false"}, {"probability": 1 - 1e-4}]
    events = {"use": {"when": "up", "after": "exponential(rate=1)", "outcomes": outcomes}}
    document = {"state": {"up": True}, "events": events, "rewards": {"work": "up"}, "objective": "average"}
    evaluation = tempo.evaluate(tempo.Domain.from_dict(document), runs=2)
    assert evaluation.policies["uncontrolled"].value == pytest.approx(0, abs=0.01)


def test_a_horizon_shorter_than_the_delays_is_doubted(bundled):
    assert "too short" in tempo.evaluate(bundled("age_replacement"), horizon=1, runs=8).warnings[0]


def test_any_precision_may_be_asked_for(bundled):
    assert tempo.evaluate(bundled("age_replacement"), precision=1e-300, runs=8).runs == 8


def test_a_large_fleet_gets_few_long_runs_rather_than_many_short_ones():
    """All start new and wear alike, so that short runs see waves. In the long run each fails once in its mean life."""
    events = {"fail[p in parts]": {"after": "weibull(shape=9, scale=1)", "cost": 1}}
    domain = tempo.Domain.from_dict({"sets": {"parts": "range(200)"}, "events": events, "objective": "average"})
    evaluation = compare([Driver.of_rules(domain, "uncontrolled", ())], 0, effort=0.007)
    measured = evaluation.policies["uncontrolled"]
    assert evaluation.horizon > 40 and evaluation.runs < 32
    assert abs(measured.value + 200 / math.gamma(1 + 1 / 9)) < 1.5 * measured.half_width < 1


def test_a_gain_within_rounding_is_no_reason_to_change_and_a_zero_is_doubted():
    document = {
        "state": {"on": False},
        "events": {"tick": {"after": "exponential(rate=1)", "cost": "price"}},
        "constants": {"price": 1},
        "actions": {"start": {"when": "not on", "do": "on = true", "reward": 1e-7}},
        "objective": "discounted(rate=1)",
        "baselines": {"never": {}},
    }
    policy = tempo.plan(tempo.Domain.from_dict(document), tolerance=1e-9)
    evaluation = tempo.evaluate(policy.domain, policy)
    assert evaluation.savings["never"].low > 0 and evaluation.verdict().endswith("Keep your rule.")
    assert "every run came to exactly 0" in tempo.evaluate(tempo.Domain.from_dict(document, price=0)).warnings[0]
