import csv
import inspect
import json
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

import tempo
from tempo.cli import domains
from tempo.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder. Gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tempo", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_each_command_prints_its_json_keys(command, tmp_path):
    def keys(line):
        code, output, _ = command(f"{line} --json")
        assert code == 0
        return json.loads(output)

    assert "foreman" in keys("example")["examples"]
    assert keys("example sysadmin")["files"] == ["sysadmin.yaml"]
    domain = "sysadmin.yaml --set n=4"
    assert [keys(f"check {domain}")[key] for key in ("variables", "events", "actions")] == [4, 4, 4]
    plan = keys(f"plan {domain} --approximation moments -o p.tempo")
    assert {"engine", "states", "phases", "seconds"} <= plan.keys()
    assert plan["lower"] <= plan["model_value"] == pytest.approx(37.631236) and plan["model_value"] <= plan["upper"]
    decision = keys("decide p.tempo --state up[3]=false")
    assert (decision["take"], decision["on"], decision["review_in"]) == ([], ["reboot[3]"], None)
    assert decision["why"] and decision["beliefs"]["crash[0]"] == [1]
    run = keys(f"simulate {domain} p.tempo --horizon 9 --trace trace.csv --seed 7")
    rows = list(csv.DictReader((tmp_path / "trace.csv").read_text().splitlines()))
    assert (run["seed"], run["events"]) == (7, len(rows) - 1) and run["value"] > float(rows[-1]["earned"]) - 1e-9
    assert {"start", "event", "on"} == {row["kind"] for row in rows} and json.loads(rows[-1]["beliefs"])
    evaluation = keys(f"evaluate {domain} p.tempo --runs 20")
    assert {"events", "seconds", "seed"} <= evaluation.keys()
    assert list(evaluation["policies"]) == ["planned", "finish_what_you_start"]
    assert {"value", "low", "high", "measures"} <= evaluation["policies"]["planned"].keys()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("plan missing.yaml", 2, "missing.yaml: The file cannot be read"),
        ("plan foreman.yaml --set latst=3", 2, "'latest', the nearest"),
        ("plan foreman.yaml --set latest", 2, "--set name=value"),
        ("plan foreman.yaml --set latest=1", 2, "foreman.yaml:16: low is above high"),
        ("plan foreman.yaml -o foreman.yaml/p.tempo", 2, "cannot be written"),
        ("plan foreman.yaml -o foreman.yaml", 2, "would replace"),
        ("plan foreman.yaml --time-limit 1e-9", 1, "time limit"),
        ("plan foreman.yaml --memory-limit 1MB", 1, "memory limit"),
        ("decide foreman.yaml", 2, "a domain, not a policy"),
        ("simulate foreman.yaml --baseline never", 2, "--horizon"),
        ("simulate foreman.yaml --baseline nevr --horizon 5", 2, "'never', the nearest"),
        ("evaluate foreman.yaml --runs 1", 2, "--runs"),
        ("example forman", 2, "'foreman', the nearest"),
    ],
)
def test_failures_have_an_exit_code_and_a_message(command, line, code, message):
    command("example foreman")
    result = command(f"{line} --json")
    assert result[:2] == (code, "") and message in result[2]


def test_example_never_replaces_a_changed_file(command, tmp_path):
    (tmp_path / "foreman.yaml").write_text("mine")
    assert command("example foreman")[0] == 2
    assert (tmp_path / "foreman.yaml").read_text() == "mine"


def test_plan_says_when_it_saves_nothing(command):
    command("example kiln")
    assert "Not saved" in command("plan kiln.yaml --phases 2")[1]
    assert "Not saved" not in command("plan kiln.yaml --phases 2 -o p.tempo")[1]


def test_version_and_short_help(command):
    assert command("--version")[:2] == (0, f"tempo {version('tempo-planner')}\n")
    assert command("pepa fit -h") == command("pepa fit --help")


@pytest.mark.parametrize("name", ["run", "check", "plan", "simulate", "evaluate", "example"])
def test_commands_have_the_defaults_of_their_functions(name):
    shell, own = getattr(domains, name), inspect.signature(getattr(tempo, name)).parameters
    shared = [(p.default, own[name].default) for name, p in inspect.signature(shell).parameters.items() if name in own]
    assert shared and all((ours or None) == (theirs or None) for ours, theirs in shared)


def test_help_loads_nothing_heavy():
    code = "import sys, tempo.cli.main; sys.exit(bool({'numpy', 'numba', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_cleanly(command, tmp_path):
    command("example pumps")
    command("evaluate pumps.yaml --runs 2 --horizon 1")  # so that the kernels are cached
    line = [sys.executable, "-m", "tempo", "evaluate", "pumps.yaml", "--runs", "2", "--horizon", "1e10"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if line.startswith("Simulating"))
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in errors


def test_a_constant_may_be_called_property(command, tmp_path):
    (tmp_path / "a.sm").write_text("ctmc const property; module m x : bool; [] !x -> property : (x'=true); endmodule")
    code, output, _ = command("plan a.sm --set property=4 --property T=?[F(x)] --json")
    assert (code, json.loads(output)["model_value"]) == (0, pytest.approx(0.25))
