"""The delays that come from files, from the domain file to a decision."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import expm

import tempo
from tempo.delays.stored import law_from_json
from tempo.explaining import explain

STORED = Path(__file__).parent / "stored" / "version1.json"  # in days: a mean of 9.1814163, and data up to 12


@pytest.fixture
def load(tmp_path):
    """A domain in hours, with its data in a folder beside it."""
    (data := tmp_path / "data").mkdir()
    shutil.copy(STORED, data / "wear.json")
    (data / "wear.csv").write_text("Lifetime (days),open\n1,0\n3,0\n2,1\n")
    (data / "start.json").write_text(json.dumps({"initial": [1], "generator": [[-1]]}))
    (data / "job.pepa").write_text("r = 1; (a, r).(b, r).(c, r).Stop")

    def load_with(delay, failure=10):
        (tmp_path / "swap.yaml").write_text(
            f"time_unit: hour\nconstants: {{k: 1}}\nevents:\n  wear:\n    after: {delay}\n    cost: {failure}\n"
            "actions:\n  replace: {restarts: wear, cost: 1}\nobjective: average\n"
        )
        return tempo.load(tmp_path / "swap.yaml")

    return load_with


@pytest.mark.parametrize(
    "delay, mean",
    [
        ('fitted("data/wear.json")', 9.1814163 * 24),
        ('observed("data/wear.csv", phases=k, censored_column="open")', 3 * 24),
        ('observed("data/wear.csv", phases=1, all_observed=true, data_unit="week")', 2 * 168),
        ('observed("data/wear.csv", initial="data/start.json", censored_column="open")', 3 * 24),
        ('pepa("data/job.pepa", r=k / 2)', 6),
    ],
)
def test_paths_units_and_options(load, delay, mean):
    assert load(delay).events[0].delay.mean == pytest.approx(mean)


@pytest.mark.parametrize(
    "delay, message",
    [
        ('fitted("wear.json")', "wear.json"),
        ('observed("wear.csv")', "wear.csv"),
        ('pepa("job.pepa")', "job.pepa"),
        ('fitted("data/wear.csv")', r"use observed\("),
        ('observed("data/wear.csv")', 'censored_column="open"'),
        ('fitted("data/wear.json", law="weibul")', "Write 'weibull'"),
        ('pepa("data/job.pepa", s=2)', "'s'"),
    ],
)
def test_a_fault_is_placed_in_the_domain(load, delay, message):
    with pytest.raises(tempo.InputError, match=rf"swap.yaml:5.*{message}"):
        load(delay)


@pytest.mark.parametrize(
    "delay",
    ['fitted("data/wear.json")', 'observed("data/wear.csv", phases=3, all_observed=true)', 'pepa("data/job.pepa")'],
)
def test_a_policy_outlives_its_data(load, tmp_path, delay):
    review = tempo.plan(load(delay), output=tmp_path / "swap.tempo").decide().review_in
    shutil.rmtree(tmp_path / "data")
    assert 0 < tempo.load_policy(tmp_path / "swap.tempo").decide().review_in == review


@pytest.mark.parametrize("family, peer", [("weibull", stats.weibull_min(3)), ("lognormal", stats.lognorm(0.8))])
def test_a_named_law_is_used_where_the_data_favour_it(load, tmp_path, family, peer):
    days = peer.ppf((np.arange(60) + 0.5) / 60)
    (tmp_path / "data/wear.csv").write_text("days\n" + "\n".join(map(str, days)))
    tempo.fit(tmp_path / "data/wear.csv").save(tmp_path / "data/wear.json")
    expected = peer.dist(*peer.dist.fit(24 * days, floc=0))
    for delay in ('observed("data/wear.csv")', f'fitted("data/wear.json", law="{family}")'):
        law = load(delay).events[0].delay
        assert str(law).startswith(family)
        assert (law.mean, law.data_end) == pytest.approx((expected.mean(), 24 * days[-1]), rel=1e-4)
    tempo.plan(load(delay), output=tmp_path / "swap.tempo")
    assert tempo.load_policy(tmp_path / "swap.tempo").domain.events[0].delay == law


def test_a_named_law_as_version_1_policies_hold_it():
    law = law_from_json({"family": "gamma", "data_end": 9.0, "parameters": {"shape": 2.0, "scale": 3.0}})
    assert (law.mean, law.data_end) == (6, 9)


@pytest.mark.parametrize("failure", [3, 12])
@pytest.mark.parametrize(
    "rates, shares",
    [
        ([1, 1, 1, 1, 0.02, 0.02, 0.02, 0.02], [0, 0, 0, 0.3, 0, 0, 0, 1]),
        ([1, 1, 0.1, 0.01, 0.001], [0, 0.9, 0.9, 0.9, 1]),
    ],
    ids=["two modes", "heavy tail"],
)
def test_the_default_plan_is_near_the_optimum(load, tmp_path, rates, shares, failure):
    """Phase i ends the delay with chance `shares[i]`. The cost of replacing at an age is the renewal formula's."""
    generator = np.diag(np.multiply(rates, np.subtract(1, shares))[:-1], 1) - np.diag(rates)
    start, means = np.eye(len(rates))[0], np.linalg.solve(-generator, np.ones(len(rates)))
    (tmp_path / "law.json").write_text(json.dumps({"initial": start.tolist(), "generator": generator.tolist()}))

    def cost(age):
        alive = expm(generator * age)[0]
        return (failure + (1 - failure) * alive.sum()) / ((start - alive) @ means)

    review = tempo.plan(load('fitted("law.json")', failure)).decide().review_in
    assert cost(review or 1e6) <= 1.005 * min(map(cost, np.geomspace(0.01, 1e6, 500)))


@pytest.mark.parametrize("failure, is_beyond", [(1.1, True), (3, True), (20, False)])
def test_a_decision_says_if_it_rests_on_ages_beyond_the_data(load, failure, is_beyond):
    decision = tempo.plan(load('fitted("data/wear.json")', failure)).decide()
    assert ((decision.review_in or np.inf) > 288) == is_beyond
    assert any("beyond the data: those of wear end at 288 hours" in note for note in decision.warnings) == is_beyond


@pytest.mark.parametrize("failure, notes", [(1.1, 1), (20, 0)])
def test_the_advice_says_if_never_acting_rests_on_ages_beyond_the_data(load, failure, notes):
    policy = tempo.plan(domain := load('fitted("data/wear.json")', failure))
    advice = explain(policy, tempo.evaluate(domain, policy, runs=8))
    assert sum("rests on ages beyond the data: those of wear end at 288 hours" in n for n in advice.notes) == notes
