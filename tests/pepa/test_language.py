"""What models mean, against answers worked out by hand, and how wrong ones are refused."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tempo
from tempo.errors import InputError, LimitError
from tempo.pepa import time_to_stop
from tempo.pepa.model import Model
from tempo.pepa.solution import solve
from tempo.pepa.space import explore

CORPUS = Path(__file__).parents[3] / "shared" / "corpus" / "pepa"


def solved(text, **options):
    return solve(explore(Model(text, **options)))


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus of other people's models is not here")
def test_models_of_other_tools():
    references = json.loads((CORPUS / "references.json").read_text())
    assert references
    for reference in references:
        found = tempo.pepa_solve(CORPUS / reference["file"])
        assert found.states == reference["states"], reference["file"]
        assert found.throughput == pytest.approx(reference["throughput"], rel=1e-7), reference["file"]


@pytest.mark.parametrize(
    ("text", "throughput"),
    [
        ("P = (a, 1).P + (a, 3).P; Q = (a, 2).Q; P <a> Q", {"a": 2}),
        ("P = (a, 1).P; Q = (a, 5).Q; (P || P <> P) <a> Q", {"a": 3}),
        ("P = (a, 1).P; Q = (a, 5).Q; P[7] <*> Q", {"a": 5}),
        ("P = (a, 2).P; P[3][a]", {"a": 2}),
        ("P = (a, T).(b, 1).P + (a, 3 * infty).(c, 1).P; Q = (a, 1).Q; P <a> Q", {"a": 0.5, "b": 0.125, "c": 0.375}),
        ("P = (a, _).P; Q = (a, 4).Q; (P <a> P) <a> Q", {"a": 4}),
        ("P = (a, 2).(b, 2).P; P/{a} <> P/<a, b>", {"tau": 3, "b": 1}),
        ("P = (a, 2).P; Q = (a, 1).Q; P/{a} <*> Q", {"tau": 2, "a": 1}),
        ("/* one\n two */ R = s ^ 2 / min(2, 8) - -1; // three\n s = sqrt(4); % four\n#p = (a, R).p; p;", {"a": 3}),
        ("%r = 2;\n%s = 7;\ns = 3; P = (a, r * s).P; P", {"a": 6}),
        ("P = (a, 0).Stop + (b, 1e-1).P; P", {"b": 0.1}),
        ("P = (a, 1).(P/{a}); P", {"a": 0, "tau": 1}),
    ],
)
def test_throughputs(text, throughput):
    assert solved(text).throughput == pytest.approx(throughput)


def test_machine_repair_has_the_product_form():
    text = "Up = (fail, 1).Down; Down = (fix, T).Up; Crew = (fix, 4).Crew; Up[3] <fix> Crew"
    down = np.cumprod([1, 3 / 4, 2 / 4, 1 / 4])
    mean = down @ np.arange(4) / down.sum()
    apart, counted = solved(text), solved(text, aggregate=True)
    assert (apart.states, counted.states) == (8, 4)
    for shares in (apart.utilization["Up #2"], counted.utilization["Up[3]"]):
        assert shares == pytest.approx({"Up": 1 - mean / 3, "Down": mean / 3})
    assert apart.population == pytest.approx({"Up": 3 - mean, "Down": mean, "Crew": 1})
    assert counted.population == pytest.approx(apart.population)


def test_a_named_system_is_not_a_state_of_its_own():
    assert solved("P = (a, 1).(b, 1).P; System = P || P; System").states == 4


def test_fork_and_join():
    stop = solved("Job = (start, 2).((x, 1).Stop || (y, 1).Stop); Job").time_to_stop
    assert (stop.mean, stop.sd**2) == pytest.approx((1 / 2 + 1 / 2 + 1, 1 / 4 + 1 / 4 + 1))
    assert stop.counts == pytest.approx({"start": 1, "x": 1, "y": 1})


def test_the_time_to_stop_as_a_law(tmp_path):
    model = tmp_path / "job.pepa"
    model.write_text("path = 1; Task = (work, path).Stop; Task[30]")
    ages = np.array([0.5, 2, 5])
    np.testing.assert_allclose(time_to_stop(model, path=2).survival(ages), 1 - (1 - np.exp(-2 * ages)) ** 30)
    model.write_text("P = (a, 1).Stop + (b, 1).Q;\nQ = (c, 1).Q;\nP")
    with pytest.raises(InputError, match=r"job.pepa:3: The model never stops once it is in the state Q"):
        time_to_stop(model)


def test_cooperation_in_a_choice():
    stop = solved("P = (a, 3).Stop + ((b, 1).(c, 2).Stop <b> (b, T).Stop); P").time_to_stop
    assert stop.mean == pytest.approx(1 / 4 + 1 / 4 * 1 / 2)


def test_a_model_that_may_not_stop(caplog):
    found = solved("P = (a, 1).Stop + (b, 3).Q; Q = (c, 2).Q; P")
    assert (found.time_to_stop.probability, found.time_to_stop.mean) == (pytest.approx(0.25), None)
    assert found.throughput["c"] == pytest.approx(1.5)
    assert "luck" in caplog.text


def test_spawning_that_a_partner_ends_is_finite():
    found = solved("P = (a, T).(P || (b, 1).Stop); Twice = (a, 1).(a, 1).Stop; P <a> Twice")
    assert found.time_to_stop.counts == pytest.approx({"a": 2, "b": 2})


def test_many_actions_take_no_quadratic_time():
    cycle = "".join(f"P{k} = (a{k}, 1).P{(k + 1) % 1000};" for k in range(1000))
    assert len(explore(Model(cycle + "Q = (a5, infty).Q; P0 <*> Q"))) == 1000


def test_long_models():
    assert solved("P = " + "(a, 2)." * 3000 + "Stop; P").time_to_stop.mean == pytest.approx(1500)
    ring = "".join(f"P{i} = (a, 1).P{(i + 1) % 1500};" for i in range(1500))
    assert solved(ring + "P0").throughput == pytest.approx({"a": 1})


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.floats(0.1, 10), min_size=4, max_size=4), st.integers(1, 3), st.integers(1, 3))
def test_aggregation_and_unknowns_change_no_result(rates, clients, servers):
    text = "".join(f"{name} = {rate};" for name, rate in zip("uvwx", rates, strict=True))
    text += "C = (ask, u).D + (ask, v * w).C; D = (think, v / (u + w)).C; S = (ask, w).R; R = (rest, x ^ 1.5).S;"
    text += f"C[{clients}] <ask> S[{servers}]"
    plain = solved(text).throughput
    assert solved(text, aggregate=True).throughput == pytest.approx(plain)
    assert solved(text, unknown=list("uvwx")).throughput == pytest.approx(plain)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("P = (a, 1).P;\nQ = (a, 1).Pp;\nP", 2, "'Pp' is not defined"),
        ("rate = 1;\nP = (a,\n rte).P;\nP", 3, "Write 'rate'"),
        ("r = 1;\nP = Q + (a, r).P;\nQ = P;\nP", 2, "Unguarded recursion: P -> Q -> P"),
        ("\nP = (a, 1).P <> P;\nP", 2, "Unguarded recursion"),
        ("r = 2 * r;\nP = (a, r).P;\nP", 1, "defined by itself"),
        ("P = (a, 1).Q;\nQ = (b, infty).P;\nP <a> P", 2, "'b' has no active partner"),
        ("Q = (a, 1).Q;\nP = (a, T).P;\nP/{a} <> Q", 2, "hidden passive"),
        ("Q = (a, 1).Q;\nP = (a, T).P + (a, 1).P;\nP <a> Q", 2, "actively and passively"),
        ("\nP = (a, 1).(P || P);\nP", 2, "grows without end"),
        ("P = (a, 1).(P <a> Stop) + (b, 1).(P <b> P);\nP", 1, "grows without end"),
        ("P = (a, 1).P;\nP = (b, 1).P;\nP", 2, "already defined on line 1"),
        ("P = (a, 1).P;\n", 1, "no system equation"),
        ("P = (a, 1).P\nQ = (a, 1).Q;\nP", 2, "ends with ;"),
        ("r = 0,5;\nP = (a, r).P;\nP", 1, "decimal point"),
        ("P = (a, 1 - 2).P;\nP", 1, "is -1"),
        ("P = (a, 1 / 0).P;\nP", 1, "undefined"),
        ("P = (a, (0 - 1) ^ 0.5).P;\nP", 1, "undefined"),
        ("P = (a, T + 1).P;\nP", 1, "only be weighted"),
        ("P = (a, P).P;\nP", 1, "where a rate is needed"),
        ("r = 1;\nP = (a, r).r;\nP", 2, "where a process is needed"),
        ("P = (a, 1).P;\nP <tau> P", 2, "cannot be shared"),
        ("P = (a, 1).P;\nP[2.5]", 2, "whole number"),
        ("P = (a, 1).P;\nQ = P[1000];\nQ[1000]", 3, "components"),
        ("P = (a, " + "-" * 5000 + "1).P;\nP", 1, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_are_placed(text, line, words):
    with pytest.raises(InputError, match=words) as caught:
        solved(text)
    assert caught.value.place.line == line


def test_the_limit_on_states():
    with pytest.raises(LimitError, match="--aggregate"):
        explore(Model("P = (a, 1).(b, 1).P; P[40]"), max_states=1000)
