"""Damaged logs and automata give a result or a refusal, and a domain that is written can be loaded."""

import math
from pathlib import Path

import pytest

import tempo
from tempo.api.examples import FOLDER
from tests.fuzzing import fuzz
from tests.learning.test_reading import XES

STORED = Path(__file__).parent / "stored" / "version1.json"
TICKETS = "".join((FOLDER / "tickets_log.csv").read_text().splitlines(keepends=True)[:25])
LOGS = {
    "log.csv": [
        TICKETS,
        "case;activity;delay (ms)\n1;a;\n1;b;2,5\n2;a;0\n2;c;30\n2;b;7,25\n",
        'Export\n\ntrace,event,date,time,lifecycle\nx,"a, b",13/01/2024,08:00,start\nx,c,14/01/2024,09:30,complete\n',
        "case,activity,time\n1,a,5\n1,b,8\n2,a,1\n2,b,3.5\n2,b,4\n",
    ],
    "log.xes": [XES],
    "log.txt": [
        "3 2\n2 a 5 b 0.5\n1 a 0\n3 b 1 b 2 a 40\n",
        "4 2\n1 3 a b b\n0 1 a\n1 0\n-1 2 b a\n",
        "2 2\n3 0 1 1\n0\n",
    ],
}


@pytest.mark.parametrize("name", LOGS)
def test_fuzz_logs(name, tmp_path):
    log, saved, domain = tmp_path / name, tmp_path / "a.json", tmp_path / "d.yaml"

    def read(text):
        log.write_text(text, newline="")
        automaton = tempo.learn(log, output=saved, domain=domain)
        try:
            assert tempo.load_automaton(saved) == automaton
            tempo.load(domain)
            scores = tempo.score(automaton, log)
        except tempo.InputError as error:
            raise AssertionError(f"What was learned cannot be used: {error}") from error
        assert -math.inf < scores.log_likelihood < 0
        assert name == "log.txt" or scores.unseen_moves == scores.unseen_symbols == 0  # negative strings are scored too
        assert str(automaton) and str(scores)

    fuzz(read, LOGS[name], count=12)


def test_fuzz_stored_automata(tmp_path):
    (log := tmp_path / "log.csv").write_text(TICKETS)

    def read(text):
        (tmp_path / "a.json").write_text(text)
        automaton = tempo.load_automaton(tmp_path / "a.json")
        automaton.save(tmp_path / "b.json")
        tempo.draw_automaton(automaton, tmp_path / "a.dot")
        scores = tempo.score(automaton, log)
        assert -math.inf < scores.log_likelihood < 0 and 1 <= scores.perplexity < math.inf
        assert str(automaton) and str(scores)

    fuzz(read, [STORED.read_text()], count=60)
