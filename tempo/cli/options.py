"""The arguments that the commands on domains share."""

from typing import Annotated, Any

import typer

import tempo
from tempo.cli.shell import present, working
from tempo.errors import InputError, Place

DomainFile = Annotated[str, typer.Argument(metavar="DOMAIN", help="A domain file, or a PRISM or Ymer model.")]
PolicyFile = Annotated[str | None, typer.Argument(metavar="[POLICY]", help="A policy file from `plan` or `run`.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a constant. Repeatable.")]
Engine = Annotated[
    str, typer.Option(metavar="auto|add|sparse|approximate", help="Exact on diagrams or arrays, or part by part.")
]
Approximation = Annotated[str, typer.Option(metavar="auto|age|moments|em", help="How delays become phases.")]
Phases = Annotated[int | None, typer.Option(help="Phases for each delay, under age (default 16) or em (default 8).")]
Moments = Annotated[int | None, typer.Option(metavar="1|2|3", help="Moments to match (default 2).")]
Controller = Annotated[str, typer.Option(metavar="auto|belief|sampled", help="How ages become decisions.")]
UpdateInterval = Annotated[float | None, typer.Option(help="Review decisions at this interval, not when they change.")]
Symmetry = Annotated[bool, typer.Option(help="Count members that are alike, for fewer states.")]
Filter = Annotated[bool, typer.Option(help="Keep the diagrams to reachable states.")]
Tolerance = Annotated[float, typer.Option(help="Relative gap between the proven bounds.")]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Give up after this long.")]
MemoryLimit = Annotated[str | None, typer.Option(metavar="SIZE", help="Give up beyond this, such as 500MB or 2GB.")]
Precision = Annotated[float, typer.Option(help="Simulate until the ± is this share of the value.")]
Runs = Annotated[int | None, typer.Option(help="Make exactly this many runs.")]
Horizon = Annotated[float | None, typer.Option(help="The length of a run, in the domain's unit of time.")]
Property = Annotated[str | None, typer.Option(help="For a PRISM or Ymer model: the objective, such as 'R=? [S]'.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")]


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise InputError(f"'{text}' has no name or no value", f"Write {flag} name=value", Place(flag))
        if found.setdefault(name, value) != value:
            raise InputError(f"{name} is given two values", "Keep one", Place(flag))
    return found


def call(name: str, arguments: dict[str, Any]) -> None:
    """Call the public function with a command's arguments, which have the same names."""
    from tempo.api.loading import load_with

    as_json = arguments.pop("as_json")
    overrides = pairs(arguments.pop("sets"), "--set")
    with working():  # loading may fit data
        domain = load_with(arguments.pop("domain"), arguments.pop("property"), overrides)
        result = getattr(tempo, name)(domain, **arguments)
    present(result, as_json)
