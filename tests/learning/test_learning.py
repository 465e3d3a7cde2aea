"""The tests, the search, and what it finds in logs from known automata."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln

import tempo
from benchmarks.random_automaton import excess_perplexity
from tempo.learning import comparing, kernels
from tempo.learning.evidence import Prior
from tempo.learning.positions import Blocks, even_cuts
from tests.learning import drawn, frame, structure

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
BLOCKS = Blocks((2, 3, 1))
ONE, OTHER = np.array([[[80.0, 20, 30, 25, 25, 80]]]), np.array([[[150.0, 70, 40, 70, 40, 150]]])
TABLES = [np.vstack([ONE[0, 0, part], OTHER[0, 0, part]]) for part in (slice(0, 2), slice(2, 5))]


def test_likelihood_ratio_and_aic_agree_with_scipy():
    deviance = sum(stats.chi2_contingency(table, False, "log-likelihood").statistic for table in TABLES)
    assert comparing.likelihood_ratio(ONE, OTHER, BLOCKS, 0.05) == pytest.approx(deviance - stats.chi2.isf(0.05, 3))
    assert comparing.akaike(ONE, OTHER, BLOCKS, 0.05) == pytest.approx(deviance - 6)


def test_consensus_agrees_with_scipy():
    fisher = stats.combine_pvalues([stats.chi2_contingency(table, False).pvalue for table in TABLES])
    assert comparing.chi_squared(ONE, OTHER, BLOCKS, fisher.pvalue) == pytest.approx(0, abs=1e-8)


def test_hoeffding_bound():
    ending = (70 / 220 - 0.2) / (100**-0.5 + 220**-0.5)
    second = (70 / 150 - 25 / 80) / (80**-0.5 + 150**-0.5)
    assert comparing.hoeffding(ONE, OTHER, BLOCKS, 0.05) == pytest.approx(max(ending, second) / 1.358102 - 1, 1e-5)


@pytest.mark.parametrize("test", ["lr", "chi2"])
def test_equal_laws_are_told_apart_as_often_as_the_significance_says(test):
    rng, chances = np.random.default_rng(0), ([0.9, 0.1], [0.6, 0.39, 0.01], [1])
    one, other = (np.concatenate([rng.multinomial(n, p, (4000, 3)) for p in chances], axis=2) for n in (60, 400))
    assert 0.03 < (comparing.TESTS[test](one * 1.0, other * 1.0, BLOCKS, 0.05) > 0).mean() < 0.07


@seeded
@given(st.integers(0, 10**6))
def test_guards_are_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    worth, prices, found = rng.normal(0, 2, (5, 3)), rng.random((1, 3)), np.empty(5, np.int32)
    kernels.segment(worth, np.array([0, 5]), prices, 0.7, np.empty(3), np.empty((5, 3), bool), found)

    def value(targets):
        return worth[range(5), targets].sum() - sum(prices[0, to] + 0.7 for to, _ in itertools.groupby(targets))

    assert value(found) == pytest.approx(max(map(value, itertools.product(range(3), repeat=5))))


@pytest.mark.parametrize("test", comparing.TESTS.values())
def test_symbols_that_are_not_shown_can_be_left_out(test):
    rng, blocks = np.random.default_rng(1), Blocks((2, 40, 3))
    one, other = rng.poisson(9, (2, 5, 4, 45)) * (rng.random((4, 45)) < 0.3) * 1.0
    features, narrow = blocks.narrowed((one + other).any(axis=0))
    parts = (np.take_along_axis(counts, features[None], axis=2) for counts in (one, other))
    assert narrow.sizes[1] < 25 and test(*parts, narrow, 0.05) == pytest.approx(test(one, other, blocks, 0.05))


def test_the_gain_of_joining_states_is_that_of_their_dirichlet_evidence():
    rng = np.random.default_rng(2)
    counts, weights = rng.poisson(0.8, (4, 6)) * 3 + [1, 0, 1, 0, 0, 1], rng.random(6)

    def evidence(row):
        """Of one order of the events."""
        return sum(
            stats.dirichlet_multinomial.logpmf(row[part], weights[part], row[part].sum())
            - gammaln(row[part].sum() + 1)
            + gammaln(row[part] + 1).sum()
            for part in (slice(0, 2), slice(2, 5), slice(5, 6))
        )

    gains = [evidence(a + b) - evidence(a) - evidence(b) for a, b in itertools.combinations(counts, 2)]
    assert Prior(BLOCKS, weights, 1, 1).of_joining(counts * 1.0) == pytest.approx(gains)


def test_cuts_part_evenly_and_set_zero_apart():
    assert even_cuts(np.arange(1.0, 9), 4).tolist() == [2.5, 4.5, 6.5]
    assert even_cuts(np.array([0.0, 2, 3, 4, 5, 6, 7, 8]), 2).tolist() == [1, 4.5]
    assert not len(even_cuts(np.ones(5), 4))


@pytest.mark.parametrize(("seed", "test"), [(21, "lr"), (22, "chi2"), (23, "aic")])
def test_a_random_automaton_is_found(seed, test):
    model, train, held_out = drawn(seed, 2000)
    automaton = tempo.learn(frame(train), test=test)
    assert automaton.states == 8
    assert excess_perplexity(model, automaton.to_json()["edges"], train, held_out) < 0.01


def test_alergia_is_the_default_without_times():
    model, train, held_out = drawn(24, 5000, splits=0)
    automaton = tempo.learn(frame(train).drop(columns="delay"))
    assert (automaton.test, automaton.states, automaton.bin_edges) == ("alergia", 8, ())
    assert excess_perplexity(model, automaton.to_json()["edges"], train, held_out) < 0.01


def retries(rng, cases):
    """A request is answered unless it took 30 or more. Then it is tried again, from the start."""
    for _ in range(cases):
        word = []
        while not word or word[-1][0] == "retry":
            word.append(("request", delay := rng.expovariate(1 / 25)))
            word.append(("retry" if delay >= 30 else "answer", rng.random()))
        yield word


@pytest.mark.parametrize("test", ["lr", "chi2", "aic"])
def test_merging_alone_splits_on_time_and_returns_to_the_start(test):
    log = frame(retries(random.Random(1), 1000))
    automaton = tempo.learn(log.assign(delay=log.delay // 1), test=test, significance=0.001, refine=False)
    [late] = [edge for edge in automaton.edges if (edge.source, edge.low) == (0, 29.5)]
    assert [edge.target for edge in automaton.edges if (edge.source, edge.symbol) == (late.target, "retry")] == [0]


def test_refining_puts_a_guard_between_the_very_delays_that_differ():
    log = frame(retries(random.Random(2), 3000))
    automaton, delays = tempo.learn(log), log.delay[log.activity == "request"]
    assert [edge.symbol for edge in automaton.edges] == ["request", "request", "answer", "retry"]
    assert delays[delays < 30].max() < automaton.edges[0].high <= delays[delays >= 30].min()
    assert automaton.end_probabilities == [0, 0, 0, 1]


def test_one_long_case_is_enough():
    rng, state, word = random.Random(3), 0, []
    for _ in range(3000):
        symbol = "ab"[rng.random() < (0.1, 0.5, 0.9)[state]]
        word.append((symbol, 1))
        state = (state + 1) % 3 if symbol == "a" else 0 if state == 2 else state
    assert tempo.learn(frame([word])).states == 3


def test_noise_gives_one_state():
    rng = random.Random(4)
    words = [[(rng.choice("abc"), rng.random()) for _ in range(int(rng.expovariate(0.2)) + 1)] for _ in range(1500)]
    assert tempo.learn(frame(words)).states == 1


@pytest.mark.parametrize("factor", [1 / 3600, 1e9])
def test_the_unit_of_time_and_the_order_of_cases_change_nothing(factor):
    log = frame(drawn(25, 600)[1])
    plain = tempo.learn(log)
    scaled = tempo.learn(log.assign(delay=log.delay * factor).sort_values("case", ascending=False, kind="stable"))
    assert structure(scaled) == structure(plain)
    assert [edge.low for edge in scaled.edges] == pytest.approx([edge.low * factor for edge in plain.edges])


@seeded
@given(
    st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([0, 1, 2.5])), min_size=1), min_size=1),
    st.sampled_from(list(comparing.TESTS)),
    st.integers(1, 30),
)
def test_the_counts_are_those_of_following_the_edges(words, test, copies):
    automaton = tempo.learn(frame(words * copies), test=test)
    counts, ends = dict.fromkeys(automaton.edges, 0), [0] * automaton.states
    for word in words:
        state = 0
        for symbol, delay in word:
            moves = [edge for edge in automaton.edges if (edge.source, edge.symbol) == (state, symbol)]
            [edge] = [edge for edge in moves if edge.low <= delay < (edge.high or np.inf)]
            counts[edge], state = counts[edge] + copies, edge.target
        ends[state] += copies
    assert all(edge.count == count for edge, count in counts.items())
    assert tuple(ends) == automaton.ends


def test_each_of_hundreds_of_activities_can_have_its_state():
    """Each activity has one successor, so a first-order chain predicts all but the first of a case."""
    rng = random.Random(5)
    words = [[(f"a{(first + k) % 300}", 1) for k in range(20)] for first in rng.choices(range(300), k=400)]
    automaton = tempo.learn(frame(words).drop(columns="delay"))
    assert np.average([e.probability for e in automaton.edges], weights=[e.count for e in automaton.edges]) > 0.9


def test_a_guard_is_found_among_a_hundred_activities():
    """There are too many slots to value each for every state, so the search starts from coarse pieces."""
    rng, words = random.Random(6), []
    for _ in range(2500):
        word, step = [], rng.randrange(100)
        while not word or rng.random() < 0.9:
            word.append((f"a{step}", delay := rng.random()))
            step = 50 if step == 7 and delay >= 0.3 else (step + 1) % 100
        words.append(word)
    late = max((edge for edge in tempo.learn(frame(words)).edges if edge.low), key=lambda edge: edge.count)
    assert (late.symbol, late.low) == ("a7", pytest.approx(0.3, abs=0.01))


def second_state(seen, **options):
    """Whether merging keeps apart the states after a and b, which are followed by c in `seen` of 200 cases each."""
    pairs = [(first, "cd"[k >= count]) for first, count in zip("ab", seen, strict=True) for k in range(200)]
    automaton = tempo.learn(frame([[(a, 0), (b, 0)] for a, b in pairs]), refine=False, **options)
    return len({edge.target for edge in automaton.edges if edge.symbol in "ab"}) == 2


@pytest.mark.parametrize(("test", "statistic"), [("lr", "log-likelihood"), ("chi2", "pearson")])
def test_merging_turns_at_the_significance(test, statistic):
    """Roots and whole trees are each tested at half of it."""
    chance = stats.chi2_contingency([[100, 100], [126, 74]], False, statistic).pvalue
    assert second_state((100, 126), test=test, significance=2.01 * chance)
    assert not second_state((100, 126), test=test, significance=1.99 * chance)


def test_merging_turns_where_the_aic_and_hoeffdings_bound_do():
    for count in 112, 116:
        deviance = stats.chi2_contingency([[100, 100], [count, 200 - count]], False, "log-likelihood").statistic
        assert second_state((100, count), test="aic") == (deviance > 2) == (count == 116)
    bound = np.sqrt(np.log(2 / 0.025) / 2) * 2 / np.sqrt(200)
    assert second_state((100, 101 + int(200 * bound)), test="alergia")
    assert not second_state((100, 100 + int(200 * bound)), test="alergia")


@pytest.mark.parametrize("bins", [1, 2, 7])
def test_bins_are_the_quantiles_of_the_delays(bins):
    delays = np.random.default_rng(6).lognormal(size=700)
    edges = tempo.learn(frame([[("a", delay)] for delay in delays]), bins=bins).bin_edges
    assert edges == pytest.approx([*np.quantile(delays, np.arange(1, bins) / bins, method="midpoint"), 2 * max(delays)])
