"""Damaged models and traces give a sound result or a refusal, and harmless changes give the same result."""

import json
import math

import pytest

import tempo
from tests.fuzzing import fuzz

JOB = """build = 1; test = 1; pass = 0.5;
Job = (built, build).Test;
Test = (tau, pass * test).(shipped, 10).Stop + (failed, (1 - pass) * test).Job;
Job
"""
MODELS = [
    JOB,
    "fail = 0.1; n = 3;\nUp = (break, fail).Down;\nDown = (repair, infty).Up;\n"
    "Crew = (repair, 2).(rest, min(4, 1 / fail)).Crew;\nUp[n] <repair> Crew\n",
    "%r = 2;\ns = sqrt(r) ^ 3; /* weights */\n#P = (a, r).Q + (b, 2 * T).P;\n#Q = (c, s).(R || R) + (a, 1).P;\n"
    "R = (d, exp(-1)).Stop; // ends\nS = (b, 1.5e0).S + (a, 3).S;\n(P <a, b> S)/{c} <*> R[2][d]\n",
]
TRACES = [
    "init 0.5 built 1.2 failed 0.3 built 0.8 shipped 4 stop\ninit 2 built 0.1 shipped 1 stop\ninit 1.5 stop\n",
    "# runs\ninit;0,5;built;1,25;failed\n;0,3;built;2;stop\ninit;2;built;0,7;shipped\n",
    "run,timestamp,action\na,2024-01-01 10:00,start\na,2024-01-01 10:30,built\nb,2024-01-01 10:40,start\n"
    "a,2024-01-01 12:00,failed\nb,2024-01-01 12:10,built\nb,2024-01-01 13:00,shipped\na,2024-01-01 14:00,stop\n",
    "time,event\n2.5,1\n4,1\n1.25,0\n7,1\n",
]


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def check_fit(fit):
    json.dumps(fit.to_json(), allow_nan=False)
    assert str(fit)
    assert all(low <= fit.rates[name] * (1 + 1e-9) <= high * (1 + 1e-8) for name, (low, high) in fit.intervals.items())


def test_fuzz_solving_models(saved):
    def solve(text):
        apart = tempo.pepa_solve(path := saved("model.pepa", text), max_states=3000)
        json.dumps(apart.to_json(), allow_nan=False)
        assert str(apart)
        assert all(math.isclose(sum(shares.values()), 1) for shares in apart.utilization.values())
        assert tempo.pepa_solve(path, aggregate=True).throughput == pytest.approx(apart.throughput, rel=1e-6)

    fuzz(solve, MODELS, count=100)


def test_fuzz_fitting_models(saved):
    files = saved("runs.txt", TRACES[0]), saved("times.csv", TRACES[-1])

    def fit(text):
        model = saved("model.pepa", text)
        check_fit(tempo.pepa_fit(model, files[len(text) % 2], "build,pass", starts=2, max_states=300))

    fuzz(fit, [JOB], count=40)


def test_fuzz_traces_and_durations(saved):
    model = saved("job.pepa", JOB)
    fuzz(lambda text: check_fit(tempo.pepa_fit(model, saved("runs.txt", text), "build,pass", starts=2)), TRACES, 30)
