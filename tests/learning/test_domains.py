"""Domains from logs: they are valid, simulate like the log, and can be planned."""

import random

import numpy as np
import pytest
from scipy.integrate import quad

import tempo
from benchmarks.learned_domains import simulated
from tempo.api.examples import FOLDER
from tempo.learning.stays import fit_stay
from tests.learning import frame


def beside_the_log(words, path, **options):
    """Checks the frequencies and the mean duration, and gives the durations in the domain and in the log."""
    log = frame(words)
    tempo.learn(log, domain=path, **options)
    durations, counts = simulated(path, 30_000)
    logged = log.groupby("case").delay.sum().to_numpy()
    assert counts == pytest.approx(log.activity.value_counts().sort_index().to_numpy() / len(words), rel=0.04)
    assert durations.mean() == pytest.approx(logged.mean(), rel=0.04)
    return durations, logged


def test_zero_delays_and_a_timeout(tmp_path):
    rng, words = random.Random(1), []
    for _ in range(800):
        word = [("call", 0)]
        while word[-1][0] != "reply":
            wait = 0 if rng.random() < 1 / 3 else rng.weibullvariate(25, 1.5)
            word.append(("timeout", 30) if wait > 30 else (rng.choice(["reply", "reply", "redirect"]), wait))
        words.append(word)
    durations, logged = beside_the_log(words, tmp_path / "d.yaml")
    assert "fixed(30)" in (tmp_path / "d.yaml").read_text()
    assert (durations == 0).mean() == pytest.approx((logged == 0).mean(), abs=0.02)
    assert np.quantile(durations, [0.5, 0.9]) == pytest.approx(np.quantile(logged, [0.5, 0.9]), rel=0.08)


def test_long_waits_that_come_in_the_same_cases(tmp_path):
    """ALERGIA sees no times, so only the domain's own memory can keep the quick cases quick."""
    rng = random.Random(2)
    paces = [100 if rng.random() < 0.4 else 1 for _ in range(400)]
    words = [[(symbol, pace * rng.gammavariate(4, 1)) for symbol in "abc"] for pace in paces]
    durations, logged = beside_the_log(words, tmp_path / "d.yaml", test="alergia")
    assert np.median(durations) == pytest.approx(np.median(logged), rel=0.1)


def test_any_label_gives_a_valid_name(tmp_path):
    labels = [
        "<script>",
        "=1+1",
        "lambda",
        "T02 Check",
        "t02-check",
        "检查",
        "ﬁx",
        "fix",
        "done",
        "True",
        "a",
        "?",
        "½",
    ]
    labels += ["x\ny: 1", "null", "min", "after_fix", "{x}", "é" * 300, "1e3", "ſtage"]  # noqa: RUF001
    tempo.learn(frame([[(label, 2) for label in labels]] * 30), domain=tmp_path / 'my "#1".yaml', time_unit="a: {b}")
    durations, counts = simulated(tmp_path / 'my "#1".yaml', 10)
    assert durations == pytest.approx(2 * len(labels))
    assert counts.tolist() == [1] * len(labels)


@pytest.mark.parametrize(
    ("words", "duration"),
    [
        ([[("a", 1e-320)], [("b", 4)], [("b", 5)]], 3),
        ([[("a", 0)]], 0),
        ([[("a", 0), ("a", 0)], [("b", 0)]], 0),
        ([[("a", 1), ("a", 7)], [("b", 4)]], 6),
    ],
)
def test_tiny_logs(words, duration, tmp_path):
    tempo.learn(frame(words), domain=tmp_path / "d.yaml")
    assert "is valid" in str(tempo.check(tmp_path / "d.yaml"))
    assert tempo.plan(tempo.load(tmp_path / "d.yaml")).to_json()["model_value"] == pytest.approx(-duration, rel=0.05)


def test_long_loops_in_no_time_can_be_planned_and_simulated(tmp_path):
    rng = random.Random(4)
    words = [[("item", 0)] * (1 + int(rng.expovariate(1 / 300))) + [("ship", 2)] for _ in range(40)]
    tempo.learn(frame(words), domain=tmp_path / "d.yaml")
    domain = tempo.load(tmp_path / "d.yaml", **{"cost_of[item]": -1})
    expected = np.mean([len(word) - 1 for word in words]) - 2
    assert tempo.plan(domain).to_json()["model_value"] == pytest.approx(expected, rel=1e-4)
    assert tempo.evaluate(domain).to_json()["policies"]["uncontrolled"]["value"] == pytest.approx(expected, rel=0.03)


def test_without_times_each_event_is_one_step(tmp_path):
    tempo.learn(frame([[("a", 0), ("b", 0), ("c", 0)]] * 30).drop(columns="delay"), domain=tmp_path / "d.yaml")
    assert tempo.simulate(tmp_path / "d.yaml").duration == 3


def test_a_stay_has_the_logs_mean_and_shares_in_any_unit():
    rng = np.random.default_rng(3)
    delays, cuts = np.sort(np.append(rng.lognormal(0, 1, 90), rng.lognormal(6, 1, 10))), np.array([1, 100])
    for unit in 1, 1e-6:
        law = fit_stay(delays * unit, cuts * unit).law
        assert law.mean == pytest.approx(delays.mean() * unit, rel=0.01)
        assert law.survival(cuts * unit) == pytest.approx([(delays >= cut).mean() for cut in cuts], rel=0.01)


def test_an_edited_domain_is_never_replaced(tmp_path):
    log, path = frame([[("a", 1)]]), tmp_path / "d.yaml"
    tempo.learn(log, domain=path)
    tempo.learn(log, domain=path)
    path.write_text(edited := path.read_text().replace("cost_of_time: 1", "cost_of_time: 2"))
    with pytest.raises(tempo.InputError, match="was changed"):
        tempo.learn(log, domain=path)
    assert path.read_text() == edited


def test_the_bundled_domain_has_the_delays_of_its_log(tmp_path):
    tempo.learn(FOLDER / "tickets_log.csv", domain=tmp_path / "d.yaml")
    learned = tempo.evaluate(tempo.load(tmp_path / "d.yaml"), runs=20_000).to_json()["policies"]["uncontrolled"]
    bundled = tempo.evaluate(tempo.load(FOLDER / "tickets.yaml"), runs=20_000).to_json()["policies"]["as_logged"]
    assert bundled["value"] == pytest.approx(learned["value"], rel=0.03)


def test_a_stay_that_ends_at_a_timeout_has_the_logs_mean():
    rng = np.random.default_rng(7)
    delays = np.sort(np.concatenate([rng.lognormal(1, 0.9, 40).clip(max=25), np.full(8, 30)]))
    stay = fit_stay(delays, np.array([27.0]))
    assert stay.timeout == 30
    assert quad(lambda age: stay.law.survival(np.array([age]))[0], 0, 30)[0] == pytest.approx(delays.mean(), rel=0.01)


def test_an_uptime_log_gives_the_age_at_which_to_restart(tmp_path):
    """The changes are those of the manual. The best cost of age replacement follows from renewal theory."""
    quantiles = (np.arange(400) + 0.5) / 400
    lives = np.random.default_rng(8).permutation(200 * (-np.log(quantiles)) ** 0.4)
    log = frame([[event for life in lives for event in (("crash", life), ("up", 1))]]).drop(columns="case")
    tempo.learn(log, case_column="none", domain=(path := tmp_path / "d.yaml"))
    text = path.read_text().replace("events:\n", 'events:\n  again: {when: "at[done]", do: stage = start}\n')
    text = text.replace("open_case: cost_of_time", "down: 100 * (stage == after_crash)")
    text = text.replace("total(until=at[done])", "average")
    path.write_text(text + "actions:\n  restart: {when: 'at[start]', do: activity = intervention, cost: 20}\n")
    survival = np.exp(-((np.arange(0.5, 600) / 200) ** 2.5))
    best = ((100 - 80 * survival) / (survival.cumsum() + 1 - survival)).min()
    assert tempo.plan(path).to_json()["model_value"] == pytest.approx(-best, rel=0.02)


def test_activities_that_race_each_get_their_own_law(tmp_path):
    """Wear races with shutdowns at random. Bands would make the rate of crashes jump at some age."""
    rng = random.Random(9)
    words = [
        [min(("crash", rng.weibullvariate(300, 2.2)), ("stop", rng.expovariate(1 / 700)), key=lambda e: e[1])]
        for _ in range(2000)
    ]
    beside_the_log(words, tmp_path / "d.yaml")
    laws = {
        each.name: each.delay for each in tempo.load(tmp_path / "d.yaml").transitions if each.name.startswith("start")
    }
    assert list(laws) == ["start_wait", "start_wait_for_stop"]
    ages = np.array([50.0, 100, 200, 400])
    assert laws["start_wait"].hazard(ages) == pytest.approx(2.2 / 300 * (ages / 300) ** 1.2, rel=0.15)
    assert laws["start_wait_for_stop"].value == pytest.approx(1 / 700, rel=0.1)


def test_one_common_delay_among_others_keeps_its_share(tmp_path):
    """No smooth law gives a third of its chance to the narrow band around the retries."""
    rng = random.Random(10)
    words = [[("retry", 1) if rng.random() < 1 / 3 else ("reply", rng.expovariate(1))] for _ in range(900)]
    beside_the_log(words, tmp_path / "d.yaml")
