import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.sparse.linalg import expm_multiply

from tempo.delays.age import age_phases, even_edges
from tempo.delays.coxian import Coxian
from tempo.delays.laws import Fixed, Gamma, Lognormal, Uniform, Weibull
from tempo.delays.moments import match_moments

seeded = settings(max_examples=40, derandomize=True, deadline=None)
scales = st.floats(1e-3, 1e6)
laws = st.one_of(
    st.builds(Weibull, st.floats(0.4, 8), scales),
    st.builds(Gamma, st.floats(0.3, 30), scales),
    st.builds(Lognormal, st.floats(-5, 10), st.floats(0.2, 2)),
    st.builds(lambda share, high: Uniform(share * high, high), st.floats(0, 0.6), scales),
)


def moment(coxian, order):
    stays = np.linalg.inv(-coxian.generator)
    return math.factorial(order) * np.linalg.matrix_power(stays, order)[0].sum()


@seeded
@given(laws, st.sampled_from([1, 2, 3]))
def test_moments_are_matched(law, moments):
    coxian = match_moments(law, moments)
    assert (coxian.advance >= 0).all() and (coxian.fire >= 0).all()
    for order in range(1, moments + 1):
        assert moment(coxian, order) == pytest.approx(law.moment(order), rel=1e-6)


@pytest.mark.parametrize(
    ("law", "phases"),
    [(Uniform(0, 1), 3), (Gamma(2, 1), 2), (Gamma(7, 3), 7), (Lognormal(0, 2), 2), (Gamma(2.5, 1), 3)],
)
def test_two_moments_take_the_stated_number_of_phases(law, phases):
    assert len(match_moments(law, 2)) == phases


def test_a_uniform_from_zero_is_an_erlang_3():
    coxian = match_moments(Uniform(0, 1), 2)
    assert [*coxian.advance, *coxian.fire] == pytest.approx([6, 6, 0, 0, 0, 6])


@seeded
@given(laws | st.builds(Fixed, scales), st.integers(1, 40))
def test_age_phases_have_the_true_mean_and_survival(law, phases):
    coxian = age_phases(law, even_edges(law, phases))
    assert moment(coxian, 1) == pytest.approx(law.mean, rel=1e-6)
    passes = np.cumprod(coxian.advance / (coxian.advance + coxian.fire))[:-1]
    assert passes == pytest.approx(law.survival(coxian.edges[1:]), rel=1e-9)


@pytest.mark.parametrize("rate", [1e-3, 0.1, 5])
def test_discounted_age_phases_have_the_true_transform(rate):
    coxian = age_phases(Weibull(2.5, 10), even_edges(Weibull(2.5, 10), 7), rate)
    transform = np.linalg.solve(rate * np.eye(7) - coxian.generator, coxian.fire)[0]
    density = stats.weibull_min(2.5, scale=10).pdf
    assert transform == pytest.approx(integrate.quad(lambda t: np.exp(-rate * t) * density(t), 0, 80)[0], rel=1e-7)


@seeded
@given(laws, st.sampled_from([2, 3]), st.floats(0, 4))
def test_beliefs_are_the_transient_distribution_given_survival(law, moments, means):
    coxian, age = match_moments(law, moments), means * law.mean
    alive = expm_multiply(coxian.generator.T * age, np.eye(len(coxian))[0])
    assert coxian.beliefs(np.array([age]))[0] == pytest.approx(alive / alive.sum(), abs=1e-6)


def test_beliefs_are_stable_at_very_great_ages():
    ages = np.array([1e6, 1e15, 1e300])
    assert match_moments(Gamma(300, 1), 2).beliefs(ages)[:, -1] == pytest.approx(1, abs=1e-3)
    # The first phase is the slower, so the belief tends to the left eigenvector of its rate: (1, 0.5 / (3 - 1)).
    slow_first = Coxian(np.array([0.5, 0]), np.array([0.5, 3]))
    assert slow_first.beliefs(ages) == pytest.approx(np.array([[0.8, 0.2]] * 3), abs=1e-6)


def test_a_law_too_narrow_for_floats_still_has_finite_rates():
    law = Weibull(4e30, 1)
    phases = age_phases(law, even_edges(law, 8))
    assert np.isfinite(phases.advance + phases.fire).all()
    assert np.linalg.solve(-phases.generator, np.ones(len(phases)))[0] == pytest.approx(1, rel=1e-3)
