"""Every command, public function and route, on a small input, a usual one, and one ten times that.

python benchmarks/timings.py [NAME...] times the jobs that start so; `first` adds each command's first run, with
its compilation, and `serve` the service. By default all. The inputs are synthetic.
"""

import logging
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import timing_inputs as make
from measuring import heading, process, row

import tempo

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.service import Service


@dataclass(frozen=True)
class Job:
    """`inputs` gives the arguments for a size. The function takes them, and so does the command, if there is one."""

    name: str
    unit: str
    sizes: tuple[int, int, int]
    inputs: Callable[[int], list]
    function: Callable[..., object]
    command: str | None = None


LAUNCHER = ProcessPoolExecutor(1)  # a child's peak memory counts its parent's, so commands need a small one
FLEETS, ROOMS, LOGS = (2, 30, 300), (7, 30, 97), (100, 2_000, 20_000)
JOBS = [
    Job("load", "trucks", FLEETS, lambda n: [make.trucks(n)], tempo.load),
    Job("check", "trucks", FLEETS, lambda n: [make.trucks(n)], tempo.check, "check {}"),
    Job("plan", "trucks", FLEETS, lambda n: [make.trucks(n)], tempo.plan, "plan {}"),
    Job("plan", "pottery room", ROOMS, lambda n: [make.pottery(n)], tempo.plan, "plan {}"),
    Job(
        "plan",
        "PRISM queue room",
        (7, 200, 635),
        lambda n: [make.switch(n), "R=?[S]"],
        lambda model, question: tempo.plan(tempo.load(model, property=question)),
        "plan {} --property {}",
    ),
    Job("run", "trucks", FLEETS, lambda n: [make.trucks(n)], tempo.run, "run {}"),
    Job("run", "pottery room", ROOMS, lambda n: [make.pottery(n)], tempo.run, "run {}"),
    Job("load_policy", "trucks", FLEETS, lambda n: [make.policy(make.trucks(n))], tempo.load_policy),
    Job(
        "decide",
        "trucks in a table",
        FLEETS,
        lambda n: [make.policy(make.trucks(n)), make.trucks_today(n)],
        tempo.decide,
        "decide {} {}",
    ),
    Job("decide", "pottery room", ROOMS, lambda n: [make.policy(make.pottery(n))], tempo.decide, "decide {}"),
    Job(
        "simulate",
        "weeks of 30 trucks, traced",
        (10, 500, 5_000),
        lambda n: [make.trucks(30), make.policy(make.trucks(30)), n],
        lambda domain, policy, horizon: tempo.simulate(domain, policy, horizon=horizon, trace="trace.csv"),
        "simulate {} {} --horizon {} --trace trace.csv",
    ),
    Job(
        "evaluate",
        "trucks",
        FLEETS,
        lambda n: [make.trucks(n), make.policy(make.trucks(n))],
        tempo.evaluate,
        "evaluate {} {}",
    ),
    Job(
        "sweep",
        "rows",
        (1, 3, 30),
        lambda n: [make.pottery(7), ",".join(str(7 + i) for i in range(n)), f"sweep{time.time_ns()}"],
        lambda domain, rooms, folder: tempo.sweep(domain, {"room": [*map(int, rooms.split(","))]}, output=folder),
        "sweep {} --vary room={} -o {}",
    ),
    Job(
        "export",
        "pottery room, for PRISM",
        ROOMS,
        lambda n: [make.pottery(n)],
        lambda domain: tempo.export(domain, output="pottery.ma"),
        "export {} -o pottery.ma",
    ),
    Job(
        "export",
        "pottery room, a policy's table",
        ROOMS,
        lambda n: [make.policy(make.pottery(n))],
        lambda policy: tempo.export(policy, format="csv", output="table.csv"),
        "export {} --format csv -o table.csv",
    ),
    Job("fit", "rows", (50, 5_000, 50_000), lambda n: [make.lifetimes(n)], tempo.fit, "fit {}"),
    Job("pepa_solve", "clients", (2, 8, 10), lambda n: [make.clients(n)], tempo.pepa_solve, "pepa solve {}"),
    Job(
        "pepa_fit",
        "traces",
        (50, 1_000, 10_000),
        lambda n: [make.backup(), make.backup_traces(n), "copy,drop,resume"],
        lambda model, traces, names: tempo.pepa_fit(model, traces, unknown=names.split(",")),
        "pepa fit {} {} --unknown {}",
    ),
    Job("learn", "cases", LOGS, lambda n: [make.orders(n)], tempo.learn, "learn {}"),
    Job("score", "cases", LOGS, lambda n: [make.automaton(2_000), make.orders(n)], tempo.score, "score {} {}"),
    Job("load_automaton", "cases learned", LOGS, lambda n: [make.automaton(n)], tempo.load_automaton),
    Job("draw_automaton", "cases learned", LOGS, lambda n: [make.automaton(n), "a.svg"], tempo.draw_automaton),
    Job("chain", "states", (10, 1_000, 10_000), lambda n: [make.wear_levels(n)], tempo.chain, "chain {}"),
]


def seconds(function: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def command(words: str, is_first: bool = False) -> dict:
    return LAUNCHER.submit(_command, words, is_first).result()


def _command(words: str, is_first: bool) -> dict:
    with TemporaryDirectory() as empty, patch.dict(os.environ, {"NUMBA_CACHE_DIR": empty} if is_first else {}):
        result = process("-m", "tempo", *words.split())
    if "refused" in result:
        raise RuntimeError(f"tempo {words}: {result['refused']}")
    return result


def listed(figures: list[float]) -> str:
    return " / ".join(f"{float(f'{figure:.2g}'):g}" for figure in figures)


def time_job(job: Job, first: bool) -> None:
    job.function(*job.inputs(job.sizes[0]))  # loads the modules and kernels, which the command's figure includes
    calls = [seconds(job.function, *job.inputs(size)) for size in job.sizes]
    cells = ["", "", ""]
    if job.command:
        runs = [command(job.command.format(*job.inputs(size))) for size in job.sizes]
        cells[:2] = listed([run["command"] for run in runs]), runs[-1]["peak_mb"]
        if first:
            cells[2] = listed([command(job.command.format(*job.inputs(job.sizes[0])), is_first=True)["command"]])
    sizes = " / ".join(f"{size:,}" for size in job.sizes)
    row(f"`{job.name}`", f"{sizes} {job.unit}", listed(calls), f"{calls[2] / calls[1]:.1f}", *cells)


def time_routes(service: Service, trucks: int) -> dict[str, float]:
    def typical(request: Callable) -> float:
        return median(seconds(lambda turn: request(turn).raise_for_status(), turn) for turn in range(21))

    domain, reports = Path(make.trucks(trucks)).read_text(), ({"action": "service[1]"}, {"event": "leave[1]"})
    checking = seconds(lambda: service.post("/checks", domain=domain).raise_for_status())
    started, plan = time.perf_counter(), service.plan(domain=domain)["id"]
    planned, session = time.perf_counter(), service.open(plan)
    return {
        "POST /checks": checking,
        "POST /plans, until done": planned - started,
        "POST /sessions, the first of a plan": time.perf_counter() - planned,
        "POST /sessions": typical(lambda _: service.post("/sessions", plan=plan, time=0)),
        "GET /plans/{id}": typical(lambda _: service.get(f"/plans/{plan}")),
        "GET a decision": typical(lambda turn: service.get(f"{session}/decision?time={2 * turn}")),
        "POST an event": typical(lambda n: service.post(f"{session}/events", key=str(n), time=n, **reports[n % 2])),
    }


def main(names: list[str]) -> None:
    command("--help")
    heading("Job", "Sizes", "Function, s", "Growth", "Command, s", "MB", "First run, s")
    for job in JOBS:
        if not names or job.name.startswith(tuple(names)):
            time_job(job, first=not names or "first" in names)
    for name, function in (("example", tempo.example), ("schema", tempo.schema)):
        if not names or name in names:
            function()
            run = command(name)
            row(f"`{name}`", "", listed([seconds(function)]), "", listed([run["command"]]), "", "")
    if not names or "serve" in names:
        started = time.perf_counter()
        with Service(Path("data").resolve()) as service:
            ready = time.perf_counter() - started
            fleets = [time_routes(service, trucks) for trucks in FLEETS]
        heading("Request", " / ".join(map(str, FLEETS)) + " trucks, ms")
        row("`tempo serve`, until it listens", listed([1000 * ready]))
        for request in fleets[0]:
            row(request, listed([1000 * taken[request] for taken in fleets]))


if __name__ == "__main__":
    logging.getLogger("tempo").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder, chdir(folder):
        main(sys.argv[1:])
