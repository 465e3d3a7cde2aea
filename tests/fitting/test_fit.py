"""The fitter against closed forms, scipy and published fits. The data made here are synthetic."""

import csv
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats
from scipy.linalg import expm
from typer.testing import CliRunner

import tempo
from tempo.cli.main import app
from tempo.delays.laws import Fixed, Gamma, Lognormal, Uniform, Weibull
from tempo.delays.phase_type import PhaseType
from tempo.fitting import fit_coxian, read_fit, starts, structures
from tempo.fitting.condensing import condense
from tempo.fitting.durations import Durations
from tempo.fitting.em import Ascent, Problem, maximize

ROOT = Path(__file__).parents[2]
CORPUS = ROOT.parent / "shared" / "corpus" / "durations"


def scipy_log_likelihood(law, times, observed):
    vectors = law.initial @ expm(law.generator * times[:, None, None])
    return np.log(np.where(observed, -vectors @ law.generator.sum(axis=1), vectors.sum(axis=1))).sum()


def censored_draws(seed, size):
    rng = np.random.default_rng(seed)
    lives, watches = 1000 * rng.weibull(2.5, size), rng.uniform(0, 2000, size)
    return np.minimum(lives, watches), lives <= watches


def mixed_durations(rng, size):
    low = rng.lognormal(0, 1, size)
    high = low * rng.choice([1, 1.5, np.inf], size)
    return Durations.of(low, True, rng.uniform(0.5, 2, size), low * rng.choice([0, 0.5], size), high)


def random_model(rng, kind):
    if kind == "hyper-erlang":
        return structures.hyper_erlang(np.array([2, 1, 3]), rng.dirichlet(np.ones(3)), rng.lognormal(0, 1, 3))
    series = structures.series(rng.random(5), rng.lognormal(0, 1, 5))
    return series if kind == "series" else starts.with_cycles(series, 0.5, rng)


@pytest.mark.parametrize("kind", ["series", "hyper-erlang", "general"])
@pytest.mark.parametrize("seed", range(4))
def test_plain_em_never_loses_likelihood_and_acceleration_gains_more(seed, kind):
    rng = np.random.default_rng(seed)
    problem, start = Problem(mixed_durations(rng, 40), 1e-6, 1e6, 1e-4), random_model(rng, kind)
    model, heights = start, []
    for _ in range(40):
        expected = problem.expect(model)
        model, heights = maximize(model, expected), [*heights, expected.log_likelihood]
    assert all(later >= earlier - 1e-9 for earlier, later in pairwise(heights))
    assert Ascent(problem, start).advance(100).log_likelihood >= heights[-1]


@pytest.mark.parametrize("kind", ["series", "hyper-erlang"])
@pytest.mark.parametrize("seed", range(5))
def test_canonical_and_coxian_forms_are_the_same_law(seed, kind):
    model, ages = random_model(np.random.default_rng(seed), kind), np.geomspace(0.01, 30, 20)
    canonical = structures.canonical(model)
    assert (np.diff(canonical.totals) >= 0).all()
    for form in (canonical, structures.coxian(canonical)):
        assert form.law().density(ages) == pytest.approx(model.law().density(ages), rel=1e-9)


def test_condensed_data_keep_the_likelihood():
    data, law = Durations.of(*censored_draws(0, 50_000)), Lognormal(6.7, 0.6)
    condensed = condense(data, 0.1, 1.0)
    assert len(condensed.times) < 500
    assert condensed.log_likelihood(law) == pytest.approx(data.log_likelihood(law), abs=0.01)


def test_kaplan_meier_agrees_with_scipy():
    times, observed = censored_draws(0, 200)
    at, survival = Durations.of(times.round(-1), observed).kaplan_meier()
    expected = stats.ecdf(stats.CensoredData.right_censored(times.round(-1), ~observed)).sf.evaluate(at)
    assert survival == pytest.approx(expected)


def test_one_phase_is_failures_over_exposure():
    times, observed = censored_draws(1, 5000)
    law = tempo.fit(times, observed=observed, entry=times / 3, phases=1).law
    assert -law.generator[0, 0] == pytest.approx(observed.sum() / (times - times / 3).sum(), rel=1e-8)


def test_one_phase_on_whole_days_is_geometric():
    days = np.floor(np.random.default_rng(0).exponential(3, 500))
    law = tempo.fit(days, upper=days + 1, phases=1).law
    assert 1 / law.mean == pytest.approx(np.log(1 + 1 / days.mean()), rel=1e-5)


@pytest.mark.parametrize("factor", [1e9, 1e-9])
def test_the_unit_of_time_does_not_matter(factor):
    times, observed = censored_draws(2, 300)
    plain, scaled = (tempo.fit(times * by, observed=observed, phases=5).law for by in (1, factor))
    assert scaled.generator * factor == pytest.approx(plain.generator, rel=1e-6)


def test_a_weight_counts_a_row_that_often():
    times, weights = censored_draws(3, 30)[0], np.arange(30) % 4
    weighted, repeated = tempo.fit(times, weights=weights, phases=3), tempo.fit(times.repeat(weights), phases=3)
    assert weighted.law.generator == pytest.approx(repeated.law.generator)


@pytest.mark.parametrize("structure", ["coxian", "acyclic", "hyper-erlang", "general"])
def test_each_structure_is_at_least_as_likely_as_the_truth(structure):
    rng = np.random.default_rng(4)
    lives = np.where(rng.random(1000) < 0.3, rng.exponential(0.2, 1000), rng.gamma(3, 1, 1000))
    times, observed = np.minimum(lives, 5), lives < 5
    truth = PhaseType([0.3, 0.7, 0, 0], np.diag([0, 1, 1], 1) - np.diag([5, 1, 1, 1]))
    fit = tempo.fit(times, observed=observed, phases=4, structure=structure)
    assert fit.log_likelihood == pytest.approx(scipy_log_likelihood(fit.law, times, observed), abs=1e-6)
    assert fit.log_likelihood >= scipy_log_likelihood(truth, times, observed)


def test_a_given_start_keeps_its_zeros():
    start = PhaseType([1, 0, 0], [[-2, 2, 0], [1, -3, 1], [0, 0, -1]])
    times = np.random.default_rng(5).gamma(2, 1, 200)
    fit = tempo.fit(times, initial=start)
    assert (fit.law.generator[start.generator == 0] == 0).all()
    assert fit.law.initial.tolist() == [1, 0, 0]
    assert fit.log_likelihood > scipy_log_likelihood(start, times, True)


def test_the_order_has_the_least_aic():
    times = np.random.default_rng(6).gamma(3, 1, 500)
    fit = tempo.fit(times)
    assert fit.law.phases == min(fit.orders, key=fit.orders.get) == 3
    assert fit.orders[1] == pytest.approx(2 + 1000 * (1 + np.log(times.mean())), abs=0.01)


def test_the_alternatives_agree_with_scipy():
    times, observed = censored_draws(7, 300)
    weibull, lognormal, gamma = (each.law for each in tempo.fit(times, observed=observed, phases=1).alternatives)
    data = stats.CensoredData.right_censored(times, ~observed)
    assert (weibull.shape, 0, weibull.scale) == pytest.approx(stats.weibull_min.fit(data, floc=0), rel=1e-3)
    assert (lognormal.sigma, 0, np.exp(lognormal.mu)) == pytest.approx(stats.lognorm.fit(data, floc=0), rel=1e-3)
    assert (gamma.shape, 0, gamma.scale) == pytest.approx(stats.gamma.fit(data, floc=0), rel=1e-3)


BASE = np.random.default_rng(8).lognormal(0, 0.8, 200)


@pytest.mark.parametrize(
    "times, note",
    [(np.append(BASE, np.zeros(5)), "duration of 0"), (np.full(50, 3.0), "fixed(3)"), (np.append(BASE, 1e6), "1e+06")],
)
def test_awkward_data_keep_their_mean_and_median(times, note):
    fit = tempo.fit(times, phases=6)
    assert fit.law.mean == pytest.approx(times.mean(), rel=1e-3)
    assert fit.law.age_at(np.log([2.0])) == pytest.approx(np.median(times), rel=0.15)
    assert note in str(fit)


def test_weights_that_are_shares_get_a_note():
    assert "sum to only 1" in str(tempo.fit(BASE, weights=np.full(200, 1 / 200)))


def test_one_failure_among_many_censored():
    fit = tempo.fit(BASE, observed=np.arange(200) == 0)
    assert fit.law.mean == pytest.approx(BASE.sum())
    assert "only 1 observed" in str(fit)
    assert "of the mean is extrapolated" in str(fit)


@pytest.mark.parametrize("law", [Gamma(4, 2.5), Fixed(10), Uniform(9, 11)], ids=str)
def test_the_nearest_coxian_to_a_narrow_law_is_an_erlang(law):
    coxian, ages = fit_coxian(law, 4), np.linspace(1, 30, 10)
    assert coxian.survival(ages) == pytest.approx(Gamma(4, 2.5).survival(ages), abs=1e-3)


@pytest.mark.parametrize("law", [Weibull(0.5, 3), Weibull(1.5, 1e6), Lognormal(0, 1.8), Gamma(1, 2)], ids=str)
def test_a_coxian_follows_a_density(law):
    coxian, ages = fit_coxian(law, 6), law.age_at(np.geomspace(0.01, 6, 30))
    assert coxian.survival(ages) == pytest.approx(law.survival(ages), abs=0.015)
    assert np.linalg.solve(-coxian.generator, np.ones(len(coxian)))[0] == pytest.approx(law.mean)


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of reference fits is absent")
def test_published_fits_of_small_files_are_matched():
    for reference in csv.DictReader((CORPUS / "references.csv").read_text().splitlines()):
        if reference["phases"] == "8" and "10000" not in reference["file"]:
            times, event = np.loadtxt(CORPUS / reference["file"], delimiter=",", skiprows=1).T
            law = tempo.fit(CORPUS / reference["file"], phases=int(reference["phases"])).law
            assert scipy_log_likelihood(law, times, event) > float(reference["best_log_likelihood"]) - 0.5, reference


def test_planning_from_censored_draws_is_near_the_true_optimum(tmp_path):
    def cost_rate(age):
        """The renewal formula under the true Weibull."""
        hazard = (age / 1000) ** 2.5
        return (5 - 4 * np.exp(-hazard)) / (1000 * special.gamma(1.4) * special.gammainc(0.4, hazard))

    text = (ROOT / "domains" / "age_replacement.yaml").read_text()
    (tmp_path / "domain.yaml").write_text(text.replace("weibull(shape=shape, scale=scale)", 'observed("lives.csv")'))
    losses = []
    for seed in range(3):
        rows = np.column_stack(censored_draws(seed, 2000))
        np.savetxt(tmp_path / "lives.csv", rows, fmt="%g", delimiter=",", header="time,event", comments="")
        age = tempo.plan(tempo.load(tmp_path / "domain.yaml")).decide().review_in
        losses.append(cost_rate(age) / cost_rate(np.arange(1, 2000)).min() - 1)
    assert np.median(losses) < 0.02


def test_the_command_writes_a_fit_and_a_plot(tmp_path, caplog):
    data, saved, plot = ROOT / "domains" / "bearing_lifetimes.csv", tmp_path / "wear.json", tmp_path / "wear.svg"
    arguments = ["fit", data, "--phases", 3, "-o", saved, "--plot", plot, "--json"]
    printed = json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)
    times, failed = np.loadtxt(data, delimiter=",", skiprows=1, usecols=(1, 2)).T
    law = read_fit(saved)
    assert (printed["observations"], printed["censored"]) == (400, (failed == 0).sum())
    assert printed["log_likelihood"] == pytest.approx(scipy_log_likelihood(law, times, failed))
    assert (law.data_end, law.mean) == (times.max(), printed["mean"])
    assert f"outlast the data, which end at age {times.max():g}" in caplog.text
    assert "Kaplan-Meier" in plot.read_text()


def test_units_that_all_entered_late_fit_at_least_as_well_as_an_exponential():
    random = np.random.default_rng(0)
    ages = random.pareto(0.7, 40)
    entry = ages * random.uniform(0.97, 0.999, 40)
    fit = tempo.fit(ages, entry=entry, phases=3)
    assert fit.log_likelihood > 40 * np.log(40 / (ages - entry).sum()) - 40
    assert "Nothing was watched before age" in str(fit)
