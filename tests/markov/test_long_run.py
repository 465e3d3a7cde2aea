"""Classes, stationary distributions, limits and hitting times."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import tempo
from tempo.markov import MarkovChain, log_elimination, markov_chain, spectrum, stationary
from tempo.markov.elimination import DenseElimination
from tempo.markov.guessing import by_factoring, by_iterating
from tempo.markov.log_elimination import LogElimination
from tempo.markov.refinement import Refinement
from tests.markov.oracles import birth_death, exact_generator, exact_stationary, independent, ring, solve_exactly

seeded = settings(derandomize=True, deadline=None, max_examples=60)
seeds = st.integers(0, 2**32)
THIRD = [1 / 3] * 3


@pytest.mark.parametrize(
    ("columns", "stationary", "limit", "second", "steps"),
    [
        ([[0.8, 0.1, 0.1], [0.1, 0.9, 0], [0.1, 0, 0.9]], [THIRD], THIRD, 0.9, 38),
        ([[0.8, 0, 0], [0.1, 1, 0], [0.1, 0, 1]], [[0, 1, 0], [0, 0, 1]], [0, 0.5, 0.5], 0.8, 21),
        ([[0, 1], [1, 0]], [[0.5, 0.5]], None, -1, None),
        ([[1, 0.2, 0.1], [0, 0.6, 0.2], [0, 0.2, 0.7]], [[1, 0, 0]], [1, 0, 0], 0.85616, 31),
        ([[1, 0, 0], [0, 0.8, 0.3], [0, 0.2, 0.7]], [[1, 0, 0], [0, 0.6, 0.4]], [1, 0, 0], 0.5, 6),
        ([[0.6, 0.4], [0.4, 0.6]], [[0.5, 0.5]], [0.5, 0.5], 0.2, 3),
        ([[1, 0], [0, 1]], [[1, 0], [0, 1]], [1, 0], None, 0),
    ],
)
def test_textbook_chains(columns, stationary, limit, second, steps):
    found = tempo.chain(columns).to_json()
    np.testing.assert_allclose(found["stationary"], stationary, atol=1e-14)
    assert found["limit"] == (limit and pytest.approx(limit, abs=1e-14))
    assert found["second_eigenvalue"] == (second and pytest.approx([second, 0], abs=1e-5))
    assert found["mixing_steps"] == steps


def test_a_class_that_leaks_is_transient_however_little():
    found = tempo.chain([[0.5, 0.5, 0], [0.5, 0.5, 1e-130], [0, 0, 1]])
    assert found.chain.classes.closed.tolist() == [False, True]
    assert found.limit.tolist() == [0, 0, 1]
    assert found.absorption_time == pytest.approx(2e130)
    assert found.mixing_steps == pytest.approx(2e130 * np.log(100))
    assert found.mixing_estimate is None


def test_a_stored_zero_is_no_move():
    matrix = sparse.csr_array(([1.0, 0.0, 0.0, 1.0], [0, 1, 0, 1], [0, 2, 4]))
    assert markov_chain(matrix).classes.closed.tolist() == [True, True]


def wild_rates(seed):
    random = np.random.default_rng(seed)
    size = random.integers(2, 8)
    present = (random.random((size, size)) < 0.35) | np.roll(np.eye(size, dtype=bool), 1, axis=1)
    return (
        present
        * ~np.eye(size, dtype=bool)
        * random.random((size, size))
        * random.choice([1, 1e-17, 1e-130], (size, size))
    )


@seeded
@given(seeds)
def test_tiny_probabilities_keep_their_digits(seed):
    rates = wild_rates(seed)
    shares = MarkovChain.of_rates(rates).shares
    assert shares.min() >= 0
    np.testing.assert_allclose(shares, exact_stationary(rates), rtol=1e-10, atol=1e-200)


@seeded
@given(seeds)
def test_absorption_is_exact_with_tiny_rates(seed):
    inner = wild_rates(seed)
    size = len(inner)
    rates = np.pad(inner, (0, 2))
    rates[0, size], rates[size - 1, size + 1] = 1e-130, 3e-131
    system = [[-entry for entry in row[:size]] for row in exact_generator(rates)[:size]]
    exact = [float(each) for each in solve_exactly(system, [row[size] for row in exact_generator(rates)[:size]])]
    chain = MarkovChain.of_rates(rates)
    assert chain.limit(np.eye(size + 2)[1])[size] == pytest.approx(exact[1], rel=1e-9, abs=1e-200)
    hitting = chain.hitting(np.arange(size + 2) == size)
    np.testing.assert_allclose(hitting.probability[:size], exact, rtol=1e-9, atol=1e-200)


@pytest.mark.parametrize(
    "method",
    [
        DenseElimination,
        LogElimination,
        lambda rates, leak: Refinement(rates, leak, by_factoring),
        lambda rates, leak: Refinement(rates, leak, by_iterating),
    ],
)
@pytest.mark.parametrize("size", [1, 33, 300])
def test_every_method_agrees_with_lapack(method, size):
    random = np.random.default_rng(size)
    rates = random.random((size, size)) * (random.random((size, size)) < 4 / size) * (1 - np.eye(size))
    leak, given = random.random((2, size)) ** 4
    matrix, solver = np.diag(rates.sum(axis=1) + leak) - rates, method(sparse.csr_array(rates), leak)
    for left in (False, True):
        expected = np.linalg.solve(matrix.T if left else matrix, given)
        np.testing.assert_allclose(solver.solve(given, left).times(), expected, rtol=1e-7, atol=1e-9 * expected.max())


def test_two_wells_further_apart_than_floats_reach():
    half = 3000
    up, down = np.repeat([1.0, 2.0], half), np.repeat([2.0, 1.0], half)
    rates = birth_death(up, down)
    np.testing.assert_allclose(MarkovChain.of_rates(rates).shares[[0, 1, -2, -1]], [1 / 4, 1 / 8, 1 / 8, 1 / 4])
    wheel, its_shares = ring(np.array([1.0, 2, 3]))
    shares = MarkovChain.of_rates(independent(rates, wheel)).shares.reshape(-1, 3)
    np.testing.assert_allclose(shares[[0, -1]], [its_shares / 4] * 2, rtol=1e-7)


@pytest.mark.parametrize("slow", [1, 1e-9, 1e-130])
def test_large_nearly_reducible_chains(slow):
    random = np.random.default_rng(0)
    (first, first_shares), (second, second_shares) = (ring(random.uniform(1, 5, size)) for size in (40, 50))
    shares = MarkovChain.of_rates(independent(first * slow, second)).shares
    np.testing.assert_allclose(shares, np.kron(first_shares, second_shares), rtol=1e-8)


@pytest.mark.parametrize("slow", [1, 1e-7])
def test_a_wide_chain_is_solved_by_iteration(slow):
    random = np.random.default_rng(1)
    rates, expected = ring(random.uniform(1, 5, 3))
    for pace in (1, slow) * 4:
        wheel, shares = ring(pace * random.uniform(1, 5, 3))
        rates, expected = independent(rates, wheel), np.kron(expected, shares)
    assert np.abs(MarkovChain.of_rates(rates).shares - expected).sum() < 1e-8


def test_gamblers_ruin():
    size = 5001
    up, down = np.ones(size - 1), np.ones(size - 1)
    up[0] = down[-1] = 0
    chain, states = MarkovChain.of_rates(birth_death(up / 2, down / 2)), np.arange(size)
    np.testing.assert_allclose(
        chain.hitting((states == 0) | (states == size - 1)).mean, states * states[::-1], rtol=1e-8
    )
    winning = chain.hitting(states == size - 1)
    np.testing.assert_allclose(winning.probability, states / (size - 1), atol=1e-9)
    assert np.isinf(winning.mean[:-1]).all()


@seeded
@given(seeds)
def test_limits_and_periods_agree_with_matrix_powers(seed):
    random = np.random.default_rng(seed)
    size = random.integers(2, 8)
    matrix = np.zeros((size, size))
    for row in matrix:
        row[random.choice(size, random.choice([1, 1, 2]))] = 1
    matrix /= matrix.sum(axis=1, keepdims=True)
    chain = markov_chain(matrix, "rows")
    returns = np.array([np.linalg.matrix_power(matrix, n).diagonal() > 0 for n in range(1, 50)])
    assert chain.periods[chain.classes.label].tolist() == np.gcd.reduce(returns * np.arange(1, 50)[:, None]).tolist()
    for start in (*np.eye(size), np.full(size, 1 / size)):
        late = start @ np.linalg.matrix_power(matrix, 2**15)
        limit = chain.limit(start)
        assert (limit is not None) == np.allclose(late, late @ matrix, atol=1e-9)
        assert limit is None or limit == pytest.approx(late, abs=1e-9)


def test_a_periodic_class_that_is_entered_evenly_has_a_limit():
    matrix = [[0, 0.5, 0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    assert tempo.chain(matrix).limit == pytest.approx([0, 0, 0.5, 0.5])
    assert tempo.chain(matrix, start=1).limit is None


def test_luck_is_mentioned_only_where_it_counts():
    matrix = [[0.8, 0.1, 0.1], [0, 1, 0], [0, 0, 1]]
    assert "luck" in tempo.chain(matrix).warnings[0]
    assert not tempo.chain(matrix, start=1).warnings


def test_many_small_classes():
    """A chain that flips with chances a and b stays in the ratio b to a, and has the eigenvalue 1 - a - b."""
    a, b = np.random.default_rng(0).uniform(0.01, 0.5, (2, 700))
    blocks = sparse.block_diag([[[1 - x, x], [y, 1 - y]] for x, y in zip(a, b, strict=True)], format="csr")
    mixed = np.random.default_rng(1).permutation(1400)
    chain = markov_chain(blocks[mixed][:, mixed], "rows")
    assert chain.shares == pytest.approx((np.column_stack([b, a]) / (a + b)[:, None]).ravel()[mixed])
    assert spectrum(chain).leading[700:] == pytest.approx(np.sort(1 - a - b)[:-11:-1])


def test_a_root_that_is_likely_only_nearby_is_replaced(monkeypatch):
    """Two queues in a row, each served faster than it fills, are nearly independent and geometric (Jackson)."""
    states = np.arange(60 * 60).reshape(60, 60)
    moves = (states[:-1], states[1:], 1), (states[1:, :-1], states[:-1, 1:], 1.5), (states[:, 1:], states[:, :-1], 1.5)
    rates = sum(sparse.coo_array((np.full(a.size, r), (a.ravel(), b.ravel())), (3600, 3600)) for a, b, r in moves)
    monkeypatch.setattr(stationary, "_rough_weights", lambda _: np.arange(3600))
    monkeypatch.delattr(log_elimination, "LogElimination")
    assert MarkovChain.of_rates(rates).shares[0] == pytest.approx(1 / 9, rel=1e-6)
