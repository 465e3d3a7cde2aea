"""The commands that plan and evaluate a domain."""

import json
from typing import Annotated

import typer

import tempo
from tempo.cli.options import (
    Approximation,
    Controller,
    DomainFile,
    Engine,
    Filter,
    Horizon,
    MemoryLimit,
    Moments,
    Phases,
    PolicyFile,
    Precision,
    Property,
    Runs,
    Scheduler,
    Sets,
    Symmetry,
    TimeLimit,
    Tolerance,
    UpdateInterval,
    call,
)
from tempo.cli.shell import Json, Seed, present


def run(
    domain: DomainFile,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="DIR", help="Folder for the policy and report.")
    ] = ".",
    sets: Sets = None,
    property: Property = None,
    engine: Engine = "auto",
    approximation: Approximation = "auto",
    phases: Phases = None,
    moments: Moments = None,
    controller: Controller = "auto",
    update_interval: UpdateInterval = None,
    symmetry: Symmetry = True,
    filter: Filter = True,
    tolerance: Tolerance = 1e-6,
    precision: Precision = 0.01,
    runs: Runs = None,
    horizon: Horizon = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Plan, evaluate beside the baselines, and write a report."""
    call("run", locals())


def check(
    domain: DomainFile,
    sets: Sets = None,
    property: Property = None,
    engine: Engine = "auto",
    approximation: Approximation = "auto",
    phases: Phases = None,
    moments: Moments = None,
    symmetry: Symmetry = True,
    as_json: Json = False,
) -> None:
    """Find mistakes in a domain, and say how it would be planned."""
    call("check", locals())


def plan(
    domain: DomainFile,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="POLICY", help="Write the policy here.")
    ] = None,
    sets: Sets = None,
    property: Property = None,
    engine: Engine = "auto",
    approximation: Approximation = "auto",
    phases: Phases = None,
    moments: Moments = None,
    controller: Controller = "auto",
    update_interval: UpdateInterval = None,
    symmetry: Symmetry = True,
    filter: Filter = True,
    tolerance: Tolerance = 1e-6,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the best policy, without measuring it."""
    call("plan", locals())
    if output is None and not as_json:
        print("Not saved: give -o FILE to keep the policy.")


def simulate(
    domain: DomainFile,
    policy: PolicyFile = None,
    baseline: Annotated[str | None, typer.Option(metavar="NAME", help="Follow this baseline.")] = None,
    horizon: Horizon = None,
    trace: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="Write the events, choices and beliefs.")
    ] = None,
    sets: Sets = None,
    property: Property = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make one SimPy run on the true delays."""
    call("simulate", locals() | {"trace": trace or False})


def evaluate(
    domain: DomainFile,
    policy: PolicyFile = None,
    sets: Sets = None,
    property: Property = None,
    precision: Precision = 0.01,
    runs: Runs = None,
    horizon: Horizon = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure a policy and every baseline on the true delays."""
    call("evaluate", locals())


def example(
    name: Annotated[str | None, typer.Argument(help="The domain to copy.")] = None, as_json: Json = False
) -> None:
    """List the bundled domains, or copy one here."""
    present(tempo.example(name), as_json)


def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of domain files, for an editor."""
    print(json.dumps(tempo.schema(), indent=None if as_json else 2))
