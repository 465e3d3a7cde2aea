import csv
import inspect
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import tempo
from tempo.cli import sweep as shell
from tempo.cli.main import app
from tempo.evaluation import rows
from tempo.evaluation.estimates import Interval
from tempo.evaluation.processes import Processes
from tempo.evaluation.sweeps import Sweep, with_changes
from tests.fuzzing import fuzz

# A machine that is up for a mean of `life` and then down for 1 costs price / (1 + life).
MACHINE = """\
name: "<b>machine</b>"
constants: {life: 9, price: 10, wait: 1}
state: {up: true}
events:
  fail: {when: up, after: exponential(mean=life), do: up = false}
  mend: {when: not up, after: exponential(mean=1), do: up = true}
costs: {down: price * (not up)}
objective: average
"""
QUICK = {"runs": 40, "horizon": 2000}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("machine.yaml").write_text(MACHINE)


def sweep(vary, domain="machine.yaml", **options):
    """On a thread, which spares each test the start of a process."""
    with ThreadPoolExecutor(1) as thread:
        return tempo.sweep(domain, vary, scheduler=thread, **QUICK | options)


def test_rows_and_changes_match_the_formula():
    result = sweep({"life": [4, 9, 19], "price": [10, 30]})
    assert [tuple(row.set.values()) for row in result.rows] == [(life, p) for life in (4, 9, 19) for p in (10, 30)]
    for row in result.rows:
        value, truth = row.policies["uncontrolled"], -row.set["price"] / (1 + row.set["life"])
        assert abs(value.value - truth) < 2 * value.half_width < -truth / 5
        assert row.changes.keys() == {name for name, first in (("life", 4), ("price", 10)) if row.set[name] != first}
        for name, change in row.changes.items():
            before = {**row.set, name: change.before}
            assert (
                abs(change.first.value - truth - before["price"] / (1 + before["life"])) < 2 * change.first.half_width
            )
    table = list(csv.DictReader(Path("sweep.csv").read_text().splitlines()))
    assert float(table[3]["uncontrolled"]) == -result.to_json()["rows"][3]["value"] > 0
    assert float(table[3]["change from previous life high"]) == -result.rows[3].changes["life"].first.low < 0
    page = Path("sweep.html").read_text()
    assert "<b>machine" not in page and "<script" not in page and "http" not in page.replace("http-equiv", "")
    assert page.count("<figure>") == 2 and page.count("report.html") == 6


@pytest.mark.parametrize("correlation", [-0.8, 0, 0.95])
@pytest.mark.parametrize("sizes", [(32, 32), (32, 200), (90, 40)])
def test_the_interval_of_a_change_covers_as_often_as_it_says(correlation, sizes):
    draws = np.random.default_rng(1).multivariate_normal([3, 1], [[1, correlation], [correlation, 1]], (1000, 200))
    intervals = [Interval.of_difference(runs[: sizes[0], 0], runs[: sizes[1], 1]) for runs in draws]
    assert 0.93 < np.mean([interval.low < 2 < interval.high for interval in intervals]) < 0.975
    subtracted = draws[:, : sizes[0], 0].mean(axis=1) - draws[:, : sizes[1], 1].mean(axis=1)
    assert [interval.value for interval in intervals] == pytest.approx(subtracted)


def test_rows_with_unequal_runs_show_their_difference_and_the_change_on_shared_runs():
    few, many = (sweep({"price": [price]}, runs=runs).rows[0] for price, runs in ((10, 40), (11, 160)))
    axes = {"price": [10, 11]}
    result = Sweep(axes, with_changes([few, many], axes), 0, 0, ())
    change, (old, new) = result.rows[1].changes["price"], (row.policies["uncontrolled"].value for row in (few, many))
    shared = change.shared["uncontrolled"]
    assert change.first.value == pytest.approx(new - old)
    assert shared.value == pytest.approx(old / 10)  # the same delays at a tenth more
    assert f"raises the cost per time unit by {shared.show(-1)}, on the 40 runs that both share" in str(result)
    assert result.table()[2][2:] == [change.first.show(-1), shared.show(-1)]
    assert "shared" not in str(sweep(axes))


def test_baselines_are_named_where_they_beat_the_plan_or_alone_change():
    """With one phase, the plan cannot see wear."""
    Path("wear.yaml").write_text(
        "constants: {shape: 4, due: 4}\n"
        "events: {fail: {after: 'weibull(shape=shape, scale=10)', cost: 10}}\n"
        "actions: {renew: {restarts: fail, cost: 1}}\n"
        "objective: average\n"
        "baselines: {early: {renew: age(fail) >= due}}\n"
    )
    result = sweep({"shape": [1, 4]}, "wear.yaml", phases=1)
    assert result.caveat() == "A baseline does better than the plan for (shape=4): compare its column too."
    (sentence,) = sweep({"due": [4, 1]}, "wear.yaml", phases=1).sentences()
    assert sentence.startswith("Going from due=4 to 1 raises the cost per time unit of early by 0.6")


def test_a_row_is_reused_only_if_nothing_changed(monkeypatch):
    def reused(**options):
        return sweep({"life": [4]}, **{"horizon": 50} | options).rows[0].reused

    assert [reused(), reused(), reused(time_limit=500)] == [False, True, True]
    assert [row.reused for row in sweep({"life": [3, 4]}, horizon=50).rows] == [False, True]
    for change in ({"seed": 1}, {"runs": 41}, {"tolerance": 1e-4}, {"sets": {"price": 11}}, {"memory_limit": "99GB"}):
        assert not reused(**change), change
    for name in ("version", "code_digest"):
        with monkeypatch.context() as patch:
            patch.setattr(rows, name, lambda *_: "other")
            assert not reused()
    for path in Path("sweep-rows").glob("*/row.json"):
        path.write_text(path.read_text()[:100])
    assert [reused(), reused()] == [False, True]
    Path("machine.yaml").write_text(MACHINE.replace("exponential(mean=1)", "'pepa(\"job.pepa\")'"))
    for rate in (1, 2):
        Path("job.pepa").write_text(f"Job = (work, {rate}).Stop;\nJob")
        assert [reused(), reused()] == [False, True]


def test_a_stored_row_opens():
    key, record = rows.read_record(Path(__file__).parent / "stored" / "version1_row.json")
    assert len(key) == 64 and (record.sign, record.value_name) == (-1, "cost per time unit")
    assert np.mean(record.values["uncontrolled"]) == pytest.approx(
        record.evaluation["policies"]["uncontrolled"]["value"]
    )


def test_a_failing_row_loses_no_other():
    text = MACHINE.replace("price * (not up)", "price * (not up) / (wait + up)")
    Path("machine.yaml").write_text(text)
    result = sweep({"wait": [1, 0, "1 +", 2, 3]}, tempo.load("machine.yaml", price=20))
    assert ["undefined" in str(row.error) for row in result.failed] == [True, False]  # in planning, and in loading
    assert [list(row.changes) for row in result.rows] == [[], [], [], [], ["wait"]]
    assert result.rows[0].policies["uncontrolled"].value == pytest.approx(-2, rel=0.05)
    assert str(result).count("Not finished") == Path("sweep.html").read_text().count("Not finished") == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--vary lfe=1,2", "--vary: 'lfe' is not a constant of the domain. Write 'life'"),
        ("--vary life=1,2,1.0", "has the value 1.0 twice"),
        ("--vary life=1,,2", "has an empty value"),
        ("--vary life=1,2 --set life=3", "both set and varied"),
        ("--vary life=1 --workers 0", "--workers: 0 is out of range"),
        ("--vary life=1 --scheduler=", "The address is empty"),
        (" ".join(f"--vary {name}={','.join(map(str, range(22)))}" for name in "abc"), "over 10,000 combinations"),
    ],
)
def test_bad_input_is_refused(line, message):
    error = CliRunner().invoke(app, ["sweep", "machine.yaml", *line.split()]).exception
    assert isinstance(error, tempo.InputError) and message in str(error)
    assert os.listdir() == ["machine.yaml"]


def test_the_command_has_the_options_and_defaults_of_its_function_and_of_run():
    command, function, run = (inspect.signature(f).parameters for f in (shell.sweep, tempo.sweep, tempo.run))
    assert command.keys() - {"as_json"} == function.keys() >= run.keys()
    assert all(
        own[name].default == function[name].default for own in (command, run) for name in function if name in own
    )
    assert shell._split("1,[2, 3],max(4,5)") == ["1", "[2, 3]", "max(4,5)"]


def test_a_process_that_dies_costs_only_its_task():
    with Processes(1) as processes:
        tasks = [processes.submit(*task) for task in ((os._exit, 9), (int, "x"), (print, "noise"), (os.getpid,))]
        assert "died (exit code 9)" in str(tasks[0].exception()) and isinstance(tasks[1].exception(), ValueError)
        worker, sleeper = psutil.Process(tasks[3].result()), processes.submit(time.sleep, 600)
    assert sleeper.done() and not worker.is_running()


def test_limits_end_the_processes():
    before = psutil.Process().children()
    with pytest.raises(tempo.LimitError, match=r"time limit of 0\.3 s ran out"):
        tempo.sweep("machine.yaml", {"life": [1, 2]}, runs=2, horizon=1e12, time_limit=0.3)
    assert psutil.Process().children() == before
    with pytest.raises(tempo.LimitError, match="memory limit of 1 MB"):
        sweep({"life": [1]}, memory_limit=1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_sweep_keeps_its_rows_and_leaves_no_process(name):
    Path("machine.yaml").write_text(MACHINE.replace("exponential(mean=1)", "exponential(mean=life)"))
    line = (
        "-m tempo sweep machine.yaml --vary life=1,1e-6 --runs 40 --horizon 2000 --workers 1"  # the second takes hours
    )
    with subprocess.Popen([sys.executable, *line.split()], stderr=subprocess.PIPE, text=True) as process:
        try:
            while not list(Path().glob("sweep-rows/*/row.json")):
                assert process.poll() is None
                time.sleep(0.05)
            workers = psutil.Process(process.pid).children()
            process.send_signal(getattr(signal, name))
            errors = process.communicate(timeout=60)[1]  # the pipe closes only once the workers have gone too
        finally:
            process.kill()
    assert workers and "Traceback" not in errors and process.returncode == {"SIGINT": 130, "SIGKILL": -9}[name]
    printed = CliRunner().invoke(app, "sweep machine.yaml --vary life=1 --runs 40 --horizon 2000 --json").stdout
    (row,) = json.loads(printed)["rows"]
    alone = tempo.run(tempo.load("machine.yaml", life=1), output="alone", **QUICK)
    assert row["reused"] and row["evaluation"]["policies"] == alone.to_json()["evaluation"]["policies"]


def test_the_best_row_is_named_and_a_range_is_refused():
    assert sweep({"life": [4, 19, 9]}).sentences()[0] == "The cost per time unit is lowest with life=19."
    assert not any("lowest" in sentence for sentence in sweep({"wait": [1, 2, 3]}).sentences())
    with pytest.raises(tempo.InputError, match="List its values"):
        sweep({"life": ["4..8"]})


def test_fuzz_a_stored_row_is_whole_or_done_again():
    (row,) = sweep({"life": [4]}).rows
    rows.store(row.folder, "key", row.record, b"", "")

    def read(text):
        (row.folder / rows.RECORD).write_text(text, encoding="utf-8")
        assert rows.stored_row(row.folder, "key") in (None, row.record)

    assert rows.stored_row(row.folder, "key") == row.record
    fuzz(read, [(row.folder / rows.RECORD).read_text()], count=200)
