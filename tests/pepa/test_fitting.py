"""Rates from synthetic data."""

import json

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import brentq, minimize

import tempo
from tempo.errors import InputError, LimitError
from tempo.fitting.expectation import Durations
from tempo.pepa import narrowing
from tempo.pepa.estimation import estimate
from tempo.pepa.evidence import from_durations, from_traces
from tempo.pepa.model import Model
from tempo.pepa.sampling import sample_durations, sample_traces
from tempo.pepa.space import explore

EMPEPA = """A = (alpha, v1).(beta, v2).Stop; B = (beta, T).(gamma, v3).Stop;
C = (tau, v3).(A <beta> B); D = (tau, 4).Stop + C; D"""
MODELS = {
    "passive": (EMPEPA, {"v1": 1, "v2": 3, "v3": 6}),
    "active": ("P = (a, x).(s, u).(c, v).Stop; Q = (b, 2).(s, v).Stop; P <s> Q", {"x": 0.7, "u": 1.5, "v": 4}),
    "retry": ("P = (tau, p * r).(ok, 5).Stop + (tau, (1 - p) * r).(fail, s).P; P", {"p": 0.6, "r": 2, "s": 0.3}),
    "pool": (
        "J = (get, g).(work, w).(put, 3 * w).Stop; S = (get, T).(put, T).S; J[3] <get, put> S[2]",
        {"g": 0.5, "w": 2},
    ),
    "weights": (
        "P = (a, w * T).(b, 0.2).Stop + (a, T).(c, 5).Stop; Q = (a, r).Stop; (P <a> Q)/{b}",
        {"w": 0.4, "r": 1.5},
    ),
}


def spaces(body, true):
    """The model at the true rates, and with them unknown."""
    text = "".join(f"{name} = {0.5 + 0.1 * k};" for k, name in enumerate(true)) + body
    return explore(Model(text, rates=true)), explore(Model(text, unknown=list(true), aggregate=True))


def fitted(body, true, kind, count=500, seed=0):
    truth, space = spaces(body, true)
    if kind == "traces":
        return estimate(from_traces(space, sample_traces(truth, count, 8, seed)), 3, 0)
    return estimate(from_durations(space, Durations.of(sample_durations(truth, count, seed))), 3, 0)


@pytest.mark.parametrize("kind", ["durations", "traces"])
@pytest.mark.parametrize("name", MODELS)
def test_rates_are_recovered(name, kind):
    """A 95% interval misses three times or more in six with a chance of 0.002."""
    body, true = MODELS[name]
    fits = [fitted(body, true, kind, count=200, seed=seed) for seed in range(6)]
    for rate, value in true.items():
        assert sum(fit.intervals[rate][0] <= value <= fit.intervals[rate][1] for fit in fits) >= 4
        assert kind == "durations" or all(fit.intervals[rate][1] < 2.5 * fit.intervals[rate][0] for fit in fits)
    assert all((np.diff(fit.history) > 0).all() for fit in fits)


def by_hand(v1, v2, v3):
    """The unseen generator of the EMPEPA model, and the matrix of each action. The last state is the end."""
    moves = {name: np.zeros((5, 5)) for name in ("tau", "alpha", "beta", "gamma")}
    moves["tau"][0, [1, 4]] = v3, 4
    moves["alpha"][1, 2], moves["beta"][2, 3], moves["gamma"][3, 4] = v1, v2, v3
    return moves["tau"] - np.diag(sum(moves.values()).sum(axis=1)), moves


def test_the_likelihood_of_traces_is_that_of_matrix_exponentials():
    truth, space = spaces(*MODELS["passive"])
    text = sample_traces(truth, 25, 1.5)

    def log_likelihood(rates):
        (unseen, moves), total = by_hand(*rates), 0
        for words in map(str.split, text.splitlines()):
            vector = np.eye(5)[0]
            for gap, action in zip(words[1::2], words[2::2], strict=True):
                vector = vector @ expm(unseen * float(gap)) @ moves.get(action, np.eye(5))
            total += np.log(vector.sum())
        return total

    fit = estimate(from_traces(space, text), 1, 0)
    assert fit.log_likelihood == pytest.approx(log_likelihood(fit.rates.values()), rel=1e-11)
    assert fit.history[0] == pytest.approx(log_likelihood([0.5, 0.6, 0.7]), rel=1e-11)
    best = minimize(lambda logs: -log_likelihood(np.exp(logs)), np.log([1, 3, 6]))
    assert list(fit.rates.values()) == pytest.approx(np.exp(best.x), rel=1e-3)


def test_the_likelihood_of_censored_durations_is_that_of_matrix_exponentials():
    truth, space = spaces(*MODELS["passive"])
    times = np.minimum(sample_durations(truth, 100), 2)
    fit = estimate(from_durations(space, Durations.of(times, times < 2)), 1, 0)
    unseen, moves = by_hand(*fit.rates.values())
    generator = unseen + moves["alpha"] + moves["beta"] + moves["gamma"]
    running = expm(generator * times[:, None, None])[:, 0, :4]
    expected = np.log(np.where(times < 2, running @ generator[:4, 4], running.sum(axis=1))).sum()
    assert fit.log_likelihood == pytest.approx(expected, rel=1e-11)


def test_narrowing_to_the_possible_states_changes_nothing(monkeypatch):
    parts = "".join(
        f"U{k} = (job{k}, u).U{k} + (tau, v).W{k}; W{k} = (job{k}, 0.2).W{k} + (fail{k}, v).D{k} + (tau, 1).U{k};"
        f"D{k} = (fix{k // 2}, u * v).U{k};"
        for k in range(4)
    )
    truth, space = spaces(parts + "U0 || U1 || U2 || U3", {"u": 1, "v": 2})
    text = sample_traces(truth, 3, 6)
    whole = from_traces(space, text).first
    monkeypatch.setattr(narrowing, "_CALL_COST", -1e6)
    narrowed = from_traces(space, text)
    assert narrowed.likelihood._narrowed
    for name in ("log_likelihood", "counts", "exposure"):
        assert getattr(narrowed.first, name) == pytest.approx(getattr(whole, name), rel=1e-10)
    with pytest.raises(InputError, match="cannot produce"):
        from_traces(space, "init 1 fail0 1 job0 1 stop")


def test_one_rate_has_the_textbook_estimate_and_interval():
    space = explore(Model("r = 1000; P = (a, 2 * r).P; P", unknown=["r"]))
    fit = estimate(from_traces(space, "init 1 a 2 a 0.5 a 1.5 stop"), 1, 0)
    assert fit.rates["r"] == pytest.approx(3 / 5 / 2, rel=1e-3)

    def drop(rate):
        return 3 * np.log(rate / 0.3) - 10 * (rate - 0.3) + 3.841459 / 2

    assert fit.intervals["r"] == pytest.approx((brentq(drop, 0.01, 0.3), brentq(drop, 0.3, 9)), rel=2e-3)


def test_stages_in_a_row_cannot_be_told_apart_by_durations_but_can_by_traces():
    durations, traces = (fitted(*MODELS["passive"], kind, count=1000) for kind in ("durations", "traces"))
    assert durations.indistinguishable == [["v1", "v2"]]
    assert durations.alternatives[0]["v1"] == pytest.approx(durations.rates["v2"], rel=0.01)
    assert not traces.indistinguishable


@pytest.mark.parametrize("rate", ["u + v", "u * v", "min(u, v)"])
def test_a_ridge_is_reported(rate):
    fit = fitted(f"P = (a, {rate}).(b, w).Stop; P", {"u": 1, "v": 2, "w": 0.3}, "traces")
    assert (fit.indistinguishable, fit.undetermined) == ([["u", "v"]], ["u", "v"])
    assert fit.intervals["w"] == pytest.approx((0.3, 0.3), rel=0.25)
    assert json.loads(json.dumps(fit.to_json(), allow_nan=False))["intervals"]["u"][0] <= 1


def test_the_faster_side_of_a_cooperation_has_only_a_lower_bound():
    fit = fitted("P = (s, u).Stop; Q = (s, 2).Stop; P <s> Q", {"u": 9}, "durations")
    assert fit.intervals["u"] == (pytest.approx(1.8, abs=0.2), np.inf)


def test_a_probability_stays_within_its_bounds():
    fit = fitted("P = (a, p * r).Stop + (b, (1 - p) * r).Stop; P", {"p": 1, "r": 2}, "traces")
    assert fit.intervals["p"] == pytest.approx((np.exp(-3.841459 / 2 / 500), 1), abs=2e-4)


def test_a_rate_that_runs_away_does_not_gain_from_rounding():
    """The data are exponential and the first stage only hurts, so the best fit is the exponential's own."""
    times = -np.log((np.arange(200) + 0.5) / 200) * np.resize([0.5, 1.5], 200)
    model = Model("r = 1; w = 9; P = (a, w).(b, r).Stop; Q = (c, w).Stop; P || Q", unknown=["r", "w"])
    fit = estimate(from_durations(explore(model), Durations.of(times)), 10, 0)
    assert fit.log_likelihood < -200 * (1 + np.log(times.mean())) + 2
    assert (fit.rates["r"], fit.intervals["w"][1]) == (pytest.approx(1 / times.mean(), rel=0.02), np.inf)
    with pytest.raises(LimitError, match="too many to follow"):
        from_durations(explore(model), Durations.of(times * 1e10))


def test_many_durations_are_condensed_without_loss():
    times = np.random.default_rng(0).gamma(2, 3, 100_000)
    fit = estimate(
        from_durations(explore(Model("r = 1; (a, r).(b, r).Stop", unknown=["r"])), Durations.of(times)), 1, 0
    )
    rate = 2 / times.mean()
    assert fit.rates["r"] == pytest.approx(rate, rel=1e-5)
    assert fit.log_likelihood == pytest.approx(np.log(rate**2 * times).sum() - rate * times.sum(), abs=1e-3)


def test_a_rate_that_plays_no_part():
    fit = fitted("P = (a, r).Stop; Q = (b, idle).Stop; P", {"r": 2, "idle": 1}, "durations")
    assert (fit.undetermined, fit.intervals["idle"]) == (["idle"], (0, np.inf))


@pytest.fixture
def fit_file(tmp_path):
    model, data = tmp_path / "model.pepa", tmp_path / "data.txt"
    model.write_text("r = 1; s = 1; P = (tau, 9).(ask, r).(Reply, s).P; P")

    def fit(text, unknown="r,s", **options):
        data.write_text(text)
        return tempo.pepa_fit(model, data, unknown, starts=1, **options)

    return fit


@pytest.mark.parametrize(
    "text",
    [
        "Runs of week 3\n\nINIT 0.5 ASK 1.25 reply 2 Stop # first\n\ninit 1.5 ask\n  0.75 stop\n",
        "init;0,5;ask;1,25;Reply;2;stop\r\ninit;1,5;ask;0,75;stop;;\r\n;;;;;;\r\n",
        '"init",0.5,"ask",1.25,"Reply",2,"stop"\ninit,1.5,ask,7.5e-1,stop,,',
    ],
)
def test_traces_as_people_save_them(fit_file, text):
    assert fit_file(text).rates == fit_file("init 0.5 ask 1.25 Reply 2 stop\ninit 1.5 ask 0.75 stop").rates


@pytest.mark.parametrize(
    "text",
    [
        "run,timestamp,action\n1,2024-01-01 00:00,start\n2,2024-01-01 00:00,start\n1,2024-01-01 00:30,ask\n"
        "2,2024-01-01 01:30,Ask\n1,2024-01-01 01:45,Reply\n2,2024-01-01 02:15,stop\n1,2024-01-01 03:45,end\n",
        "case;delay;activity\na;0,5;ask\na;1,25;reply\na;2;stop\nb;1,5;ask\nb;0,75;stop\n",
    ],
)
def test_an_event_log_is_read_as_traces(fit_file, text):
    fit = fit_file(text)
    assert fit.rates == pytest.approx(fit_file("init 0.5 ask 1.25 Reply 2 stop\ninit 1.5 ask 0.75 stop").rates)
    assert str(fit).startswith("2 runs. Columns: case")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a,5,ask\na,6,Reply", "Run 'a' begins with 'ask'"),
        ("a,5,init\na,6,ask\na,7,ask", "run 'a': 'ask', its action number 2"),
        ("a,5,init\na,6,ask\na,7,rply", "Write 'Reply'"),
    ],
)
def test_bad_logs_name_the_run(fit_file, rows, words):
    with pytest.raises(InputError, match=words):
        fit_file(f"run,timestamp,action\n{rows}\n")


def test_times_counted_from_the_start_are_refused(fit_file):
    with pytest.raises(InputError, match="only ever rise"):
        fit_file("init 1 ask 2.5 Reply 3 ask 4.2 Reply 9 stop\n" * 10)


def test_a_first_trace_with_a_label_is_no_title(fit_file):
    with pytest.raises(InputError, match="outside any trace"):
        fit_file("first: init 1 ask\ninit 2 ask")


def test_actions_that_were_not_recorded(fit_file):
    assert fit_file("init 1 ask 2 ask 1 stop", hidden="Reply").observations == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("init 1 ask 2 ask 1 stop", "'ask', its action number 2, cannot happen there; it could do Reply"),
        ("init 0 ask 1 stop", "after a time of 0"),
        ("init 1 aks 1 stop", "Write 'ask'"),
        ("init 1 tau 1 stop", "never shows the action 'tau'"),
        ("init -1 ask 1 stop", "a time of 0 or more"),
        ("init 1 ask Reply 1 stop", "a time of 0 or more"),
        ("init 1 ask 2", "has no action"),
        ("1 ask 2 stop", "with init"),
        ("init 1,250 ask 2 stop", "comma"),
    ],
)
def test_bad_traces_are_placed(fit_file, text, words):
    with pytest.raises(InputError, match=words) as caught:
        fit_file(f"init 1 ask 1 stop\n{text}\n")
    assert caught.value.place.line == 2


def test_durations_from_a_table_and_the_model_written_back(tmp_path):
    model, data, output = (tmp_path / name for name in ("model.pepa", "data.csv", "fitted.pepa"))
    model.write_text("r = (1 + 1); // per hour\n%k = 1;\nP = (a, r * k).Stop; P")
    data.write_text("Repairs\nHours;Observed\n1,5;1\n2,5;1\n4,0;0\n")
    fit = tempo.pepa_fit(model, data, "r", rates={"k": 5}, output=output)
    assert fit.rates["r"] == pytest.approx(2 / 8 / 5, rel=1e-3)
    assert tempo.pepa_solve(output).time_to_stop.mean == pytest.approx(4, rel=1e-3)
    assert "; // per hour" in output.read_text()


def test_an_unknown_must_be_a_rate(fit_file):
    with pytest.raises(InputError, match="no rate 'q'"):
        fit_file("init 1 stop", unknown="q")
