"""Scores, the stored file, the drawing and the commands."""

import csv
import itertools
import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

import tempo
from benchmarks.random_automaton import WIDTH, visits
from tempo import draw_automaton, score
from tempo.api.examples import FOLDER
from tempo.cli.main import app
from tests.learning import drawn, frame

STORED = Path(__file__).parent / "stored" / "version1.json"
TICKETS = FOLDER / "tickets_log.csv"


@pytest.fixture(scope="module")
def tickets():
    return tempo.learn(TICKETS)


def test_all_cases_together_have_probability_one(tmp_path):
    """Those of up to three events, the empty one, and the chance of going on after three. "?" is any other symbol."""
    automaton = tempo.learn(frame(drawn(31, 800, states=3, symbols="ab", splits=2)[1]), bins=2)
    assert len(automaton.cuts)
    events = list(itertools.product("ab?", [0, *automaton.bin_edges]))
    words = [word for length in range(4) for word in itertools.product(events, repeat=length)]
    lines = (" ".join([str(len(word)), *(f"{symbol} {delay}" for symbol, delay in word)]) for word in words)
    (tmp_path / "all.txt").write_text(f"{len(words)} 3\n" + "\n".join(lines))
    scores = score(automaton, tmp_path / "all.txt")
    chances, longest = np.exp(np.add.reduceat(scores.logs.sum(axis=1), scores.starts)), scores.log.lengths == 3
    endings = np.exp(scores.logs[scores.starts[longest] + 3, 0])
    assert chances[~longest].sum() + (chances[longest] / endings).sum() == pytest.approx(1, abs=1e-12)


def test_perplexity_is_near_that_of_the_true_model():
    """Delays are moved to the start of their bins, so that both models have the same bins."""
    model, train, exact = drawn(32, 3000, splits=0)
    train, test = ([[(a, t // WIDTH * WIDTH) for a, t in word] for word in words] for words in (train, exact))
    logs = [
        math.log(model.symbol_weights[state][model.symbols.index(symbol)] * model.bin_weights[state][bin_])
        for state, symbol, bin_ in visits(model.guards, exact)
    ]
    assert 1 < score(tempo.learn(frame(train), bins=20), frame(test)).perplexity / math.exp(-np.mean(logs)) < 1.01


def test_odd_cases_are_the_least_likely(tickets):
    usual = [("Open", 0), ("Assign", 1), ("Fix", 8), ("Close", 4)]
    odd = {
        "event 3, Explode": [*usual[:2], ("Explode", 1), *usual[2:]],
        "event 2, Close": [usual[0], ("Close", 1)],
        "the end": usual[:3],
        "the delay before event 3, Fix": [*usual[:2], ("Fix", 1e5), usual[3]],
    }
    scores = score(tickets, frame([*odd.values(), *[usual] * 5]))
    assert {case.case: case.least_likely_step for case in scores.cases(4)} == dict(zip("0123", odd, strict=True))
    assert (scores.unseen_symbols, scores.unseen_moves) == (1, 1)
    assert math.isfinite(scores.log_likelihood)


def test_scores_do_not_depend_on_the_unit(tickets):
    in_days = tempo.learn(TICKETS, time_unit="days")
    assert in_days.edges[2].high == pytest.approx(tickets.edges[2].high / 24)
    assert score(in_days, TICKETS).log_likelihood == pytest.approx(score(tickets, TICKETS).log_likelihood)


def test_a_timed_automaton_needs_times(tickets):
    with pytest.raises(tempo.InputError, match="no times"):
        score(tickets, frame([[("Open", 0)]]).drop(columns="delay"))


def test_timestamps_are_not_scored_in_an_unknown_unit():
    with pytest.raises(tempo.InputError, match="--data-unit"):
        score(tempo.learn(frame([[("Open", 0), ("Assign", 5)]])), TICKETS)


def test_a_saved_automaton_loads_unchanged(tickets, tmp_path):
    tickets.save(tmp_path / "a.json")
    assert tempo.load_automaton(tmp_path / "a.json") == tickets
    tempo.load_automaton(tmp_path / "a.json").save(tmp_path / "b.json")
    assert (tmp_path / "b.json").read_bytes() == (tmp_path / "a.json").read_bytes()


def test_version_1_opens():
    automaton = tempo.load_automaton(STORED)
    assert automaton.to_json() == json.loads(STORED.read_text()) | {"data_unit": None, "time_zone": None}
    assert score(automaton, TICKETS).unseen_moves == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ('"target": 1,', '"target": 99,', "damaged"),
        ('"target": 1,', '"target": -1,', "damaged"),
        ('"high": null', '"high": 3', "damaged"),
        ('"symbol": "Open"', '"symbol": "Other"', "damaged"),
        ('"prior": [', '"prior": [1,', "damaged"),
        ("tempo-automaton", "tempo-fit", "not an automaton"),
        ("{", "", "not JSON"),
    ],
)
def test_a_damaged_file_is_refused(old, new, cause, tmp_path):
    (tmp_path / "a.json").write_text(STORED.read_text().replace(old, new, 1))
    with pytest.raises(tempo.InputError, match=cause):
        tempo.load_automaton(tmp_path / "a.json")


def test_labels_stay_text_in_drawings_and_tables(tmp_path):
    labels = ["<script>", "=1+1", "$\\oops$", 'say "hi"', "检查"]
    log = frame([[(label, 1) for label in labels]] * 20).assign(case=lambda log: "=" + log.case.astype(str))
    automaton = tempo.learn(log, plot=tmp_path / "a.svg")
    drawn_text = "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert all(label in drawn_text for label in labels)
    draw_automaton(automaton, tmp_path / "a.dot")
    assert r'label="say \"hi\" 100%"' in (tmp_path / "a.dot").read_text(encoding="utf-8")
    score(automaton, log, output=tmp_path / "scores.csv")
    with open(tmp_path / "scores.csv", encoding="utf-8") as file:
        assert [row["case"][:2] for row in csv.DictReader(file)] == ["'="] * 20


def test_the_commands(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    learned = json.loads(run("learn", TICKETS, "-o", tmp_path / "a.json", "--json"))
    assert (learned["states"], learned["cases"]) == (6, 400)
    assert {"source", "symbol", "low", "high", "target", "probability"} <= set(learned["edges"][0])
    assert len(json.loads(run("score", tmp_path / "a.json", TICKETS, "--worst", 3, "--json"))["least_likely"]) == 3
    assert "400 cases" in run("score", tmp_path / "a.json", TICKETS)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"test": "chi"}, "'chi2'"),
        ({"significance": 5}, "between 0 and 1"),
        ({"bins": 0}, "from 1 to"),
        ({"plot": "a.gif"}, ".svg"),
        ({"output": TICKETS}, "would replace"),
        ({"time_unit": "fortnight"}, "cannot be converted"),
        ({"format": "xml"}, "no format"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(tempo.InputError, match=cause):
        tempo.learn(TICKETS, **options)


def test_a_log_is_scored_as_the_one_like_it_was_learned(tmp_path):
    log = frame(drawn(26, 100)[1]).rename(columns={"case": "host", "delay": "lag"}).assign(wait=1)
    options = {"case_column": "host", "delay_column": "lag", "data_unit": "ms"}
    automaton = tempo.learn(log, time_unit="second", output=tmp_path / "a.json", **options)
    expected = tempo.score(automaton, log, **options).log_likelihood
    assert tempo.score(tmp_path / "a.json", log).log_likelihood == expected
    assert tempo.score(automaton, log, delay_column="lag").log_likelihood == expected
    in_seconds = log.assign(case=log.host, wait=log.lag * 1e-3).drop(columns=["host", "lag"])
    assert tempo.score(automaton, in_seconds).log_likelihood == pytest.approx(expected)


def test_xes_is_scored_by_the_attribute_that_was_learned(tmp_path):
    event = '<event><string key="concept:name" value="step"/><string key="org:role" value="{}"/></event>'
    events = event.format("a") + event.format("b")
    (log := tmp_path / "log.xes").write_text(f"<log>{f'<trace>{events}</trace>' * 20}</log>")
    assert tempo.score(tempo.learn(log, activity_column="org:role"), log).unseen_symbols == 0
