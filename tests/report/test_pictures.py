"""What is drawn, read back from the paths and set against mathematics."""

import json
import math

import numpy as np
import pytest
from scipy import stats

import tempo
from tempo.delays.phase_type import PhaseType
from tempo.evaluation.estimates import Interval
from tempo.explaining.advice import Advice, ThresholdCurve
from tempo.report.charts import Axis
from tempo.report.decisions import decision_figures
from tempo.report.delays import delay_figures
from tempo.report.page import render_report
from tempo.report.sample import sample_runs
from tempo.report.thresholds import threshold_figure
from tempo.report.timeline import timeline
from tests.report import Page, meaning_at, planned, shapes


def policy_charts(policy):
    return [figure.charts[0] for figure in decision_figures(policy, sample_runs(policy.driver, 0))[0]]


def lone_delay(after, **options):
    document = {"events": {"e": {"after": after, "cost": 1}}, "objective": "average"}
    return tempo.plan(tempo.Domain.from_dict(document), **options)


@pytest.mark.parametrize(
    "name, before, after, action",
    [("age_replacement", 488, 498, "replace"), ("flaky_deploy", 2.3, 2.5, "retry"), ("server_setup", 6, 7, "start_up")],
)
def test_a_strip_turns_at_the_exact_threshold(name, before, after, action):
    (chart,) = policy_charts(planned(name))
    assert (meaning_at(chart, before), meaning_at(chart, after)) == ("wait", action)


def test_a_plane_shows_the_c_mu_rule():
    (chart,) = policy_charts(planned("priority_queue", overrides=(("room", 20),)))
    for large, small, expected in (0, 0, "wait"), (0, 3, "start[small]"), (1, 3, "start[large]"):
        jobs = {"jobs[large]": large, "jobs[small]": small}
        assert meaning_at(chart, jobs[chart.x.label], jobs[chart.y.label]) == expected


def test_a_plane_of_ages_agrees_with_decide():
    policy = planned("shared_shutdown", phases=12)
    chart = policy_charts(policy)[0]
    clocks = [axis.label.split()[2] for axis in (chart.x, chart.y)]
    points = np.random.default_rng(0).uniform(0.01, 0.99, (60, 2)) * (chart.x.high, chart.y.high)
    drawn = [set(meaning_at(chart, *point).split(" + ")) for point in points]
    decided = [set(policy.decide(ages=dict(zip(clocks, point, strict=True))).take or ["wait"]) for point in points]
    assert len(set(map(frozenset, decided))) > 2
    assert sum(a == b for a, b in zip(drawn, decided, strict=True)) >= 57  # a row has one colour over its height


def test_a_family_is_drawn_as_which_member_goes_first():
    """The machines differ only in worth, so the one that is worth more is mended first."""
    machine = {"after": "exponential(rate=1)"}
    document = {
        "sets": {"machines": "range(1, 4)"},
        "resources": {"crew": 1},
        "state": {"up[i in machines]": True},
        "events": {"crash[i in machines]": machine | {"when": "up[i]", "do": "up[i] = false"}},
        "actions": {"mend[i in machines]": machine | {"when": "not up[i]", "do": "up[i] = true", "uses": "crew"}},
        "rewards": {"work": "sum(i * up[i] for i in machines)"},
        "objective": "average",
    }
    (chart,) = policy_charts(tempo.plan(tempo.Domain.from_dict(document)))
    assert meaning_at(chart, 2.5, 0.5) == "switch on mend[column]"
    assert meaning_at(chart, 0.5, 1.5) == "switch on mend[row]"


def test_never_acting_is_drawn_as_waiting_far_into_the_tail():
    (chart,) = policy_charts(planned("age_replacement", overrides=(("shape", 0.8),), phases=8))
    assert list(chart.legend.values()) == ["wait"]
    assert stats.weibull_min(0.8, scale=1000).sf(chart.x.high) < 0.002


def test_a_random_controller_gets_no_picture():
    assert not policy_charts(planned("foreman", moments=2, controller="sampled"))


def test_the_true_delay_and_its_erlang_are_drawn():
    (figure,), _ = delay_figures(lone_delay("uniform(low=0, high=1)", moments=2))
    density, hazard = figure.charts
    erlang = stats.gamma(3, scale=1 / 6)
    ages, heights = shapes(density, "line model")[0].T
    assert heights == pytest.approx(erlang.pdf(ages), abs=0.01)
    ages, heights = shapes(hazard, "line model")[0].T
    assert heights == pytest.approx(erlang.pdf(ages) / erlang.sf(ages), abs=0.01)
    ages, heights = shapes(hazard, "line exact")[0].T
    assert heights[ages < 0.9] == pytest.approx(1 / (1 - ages[ages < 0.9]), rel=0.01)


def test_age_phases_are_drawn_as_steps_of_hazard():
    """On [0, 1/2), half of U(0, 1) ends in a mean stay of 3/8. The rest ends in a mean of 1/4."""
    (figure,), _ = delay_figures(lone_delay("uniform(low=0, high=1)", phases=2))
    density, hazard = (shapes(chart, "line model")[0].T for chart in figure.charts)
    assert np.interp([0.1, 0.45, 0.55], *hazard) == pytest.approx([4 / 3, 4 / 3, 4], abs=0.01)
    assert np.interp(0.75, *density) == pytest.approx(4 * math.exp(-2 / 3 - 1), abs=0.01)


@pytest.mark.parametrize(
    "after, law",
    [
        ("lognormal(mu=0, sigma=3)", stats.lognorm(3)),
        ("weibull(shape=0.3, scale=1e-3)", stats.weibull_min(0.3, scale=1e-3)),
        ("gamma(shape=0.7, scale=1e6)", stats.gamma(0.7, scale=1e6)),
    ],
)
def test_heavy_tails_and_unbounded_densities_keep_their_bulk_in_view(after, law):
    (figure,), _ = delay_figures(lone_delay(after, phases=400))
    chart, ages = figure.charts[0], law.ppf([0.25, 0.5, 0.75])
    assert np.interp(ages, *shapes(chart, "line exact")[0].T) == pytest.approx(law.pdf(ages), rel=0.03)
    for places in chart.x.place(ages), chart.y.place(law.pdf(ages)):
        assert ((places > 1) & (places < 100)).all()


def test_a_fixed_delay_is_a_spike():
    (figure,), _ = delay_figures(lone_delay("fixed(7)", moments=2))
    assert shapes(figure.charts[0], "line exact")[0][:, 0] == pytest.approx([7, 7], abs=0.01)


def test_ages_beyond_the_data_are_marked(tmp_path):
    (tmp_path / "law.json").write_text(json.dumps(PhaseType([1, 0], [[-1, 1], [0, -1]], data_end=3).to_json()))
    (figure,), _ = delay_figures(lone_delay(f"fitted({str(tmp_path / 'law.json')!r})", phases=4))
    assert shapes(figure.charts[1], "area beyond")[0][:, 0].min() == pytest.approx(3, abs=0.01)


def test_of_many_different_members_the_extremes_are_drawn():
    events = {"e[i in s]": {"after": "weibull(shape=2, scale=1 + 7 * i % 100)"}}
    domain = tempo.Domain.from_dict({"sets": {"s": "range(100)"}, "events": events, "objective": "average"})
    figures, notes = delay_figures(tempo.plan(domain, moments=1))
    assert [figure.title for figure in figures] == ["e[0]", "e[50]", "e[57]"]  # scales 1, 51 and 100
    assert "100 different delays" in notes[0]


def test_a_cost_curve_is_upright_and_an_open_range_reaches_the_edge():
    values = tuple(Interval(-cost, -cost - 0.1, -cost + 0.1) for cost in (5, 2, 2.01))
    curve = ThresholdCurve("age", "hour", 20, (10, 20, 40), values, (18, math.inf))
    figure = threshold_figure(curve, planned("age_replacement").domain)
    assert shapes(figure.charts[0], "line truth")[0] == pytest.approx(
        np.array([[10, 5], [20, 2], [40, 2.01]]), abs=0.01
    )
    assert sorted(set(shapes(figure.charts[0], "area good")[0][:, 0])) == pytest.approx([18, 40], abs=0.01)
    assert "from 18 hours up" in figure.caption


def test_the_timeline_shows_the_posterior_over_phases():
    """An Erlang-2 of rate 1 that has lasted t is in its second phase with chance t / (1 + t)."""
    policy = lone_delay("erlang(phases=2, mean=2)", moments=2)
    events, beliefs = (lane.charts[0] for lane in timeline(policy, sample_runs(policy.driver, 0))[0])
    renewals = np.array([0, *(dot[0, 0] for dot in shapes(events, "dot truth"))])
    longest = np.diff(renewals).argmax()
    age = 0.8 * np.diff(renewals)[longest]
    (shade,) = (
        int(style[-1])
        for style in beliefs.paths
        for box in shapes(beliefs, style)
        if box[:, 0].min() <= renewals[longest] + age < box[:, 0].max() and box[:, 1].max() > 1.5
    )
    assert shade / 8 == pytest.approx(age / (1 + age), abs=0.08)


def test_the_timeline_shows_the_ages_of_the_simulated_run():
    policy = planned("age_replacement")
    lanes, _ = timeline(policy, sample_runs(policy.driver, 3))
    lives = shapes(lanes[-1].charts[0], "line truth thin")[:5]
    times = [step.time for step in tempo.simulate(policy.domain, policy, horizon=4000, trace=True, seed=3).steps][:6]
    assert [life[-1, 0] for life in lives] == pytest.approx(times[1:], abs=1)
    assert [life[-1, 1] for life in lives] == pytest.approx(np.diff(times), abs=1)


@pytest.mark.parametrize(
    "parts, expected",
    [
        ({"objective": "total(until=done)", "state": {"done": True}}, "nothing happens after the start"),
        ({"events": {"e": {"after": "exponential(rate=0)"}}}, "nothing happens after the start"),
        ({"actions": {"a": {"when": "not done", "do": "done = true", "reward": 1}}}, "By done"),
        ({"state": {}, "actions": {"a": {"cost": 1}}}, "No age or variable"),
    ],
)
def test_domains_with_little_to_show_still_get_a_report(parts, expected):
    plain = {"state": {"done": False}, "events": {"e": {"after": "exponential(rate=1)"}}}
    document = plain | {"objective": "discounted(rate=1)"} | parts
    policy = tempo.plan(tempo.Domain.from_dict({key: part for key, part in document.items() if part}))
    html = render_report(policy, tempo.evaluate(policy.domain, policy, runs=2), Advice(("Wait.",)))
    assert expected in Page(html).text


@pytest.mark.parametrize("low, high", [(0, 1), (-3e-9, 2e-9), (1e6, 1e6 + 1), (0.14141, 0.14149), (0, 7e11), (5, 5)])
def test_ticks_are_distinct_and_say_where_they_stand(low, high):
    axis = Axis.linear(low, high)
    assert len(axis.ticks) >= 2
    for value, text in axis.ticks:
        assert float(text.replace(",", "")) == pytest.approx(value, abs=(axis.high - axis.low) / 1e4)


def test_an_age_is_drawn_though_its_clock_does_not_exist_at_the_start(bundled):
    policy = tempo.plan(bundled("reagent"), phases=12, controller="belief")
    chart = decision_figures(policy, sample_runs(policy.driver, 0))[0][0].charts[0]
    assert {chart.x.label, chart.y.label} == {"age of shelf_life (days)", "stock"}
