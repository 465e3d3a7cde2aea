"""`tempo pepa solve` and `tempo pepa fit`."""

from pathlib import Path
from typing import Annotated

import typer

from tempo.cli import learn as logs
from tempo.cli import table_options as tables
from tempo.cli.shell import Json, Seed, present, working
from tempo.errors import InputError, Place

app = typer.Typer(help="Solve a PEPA model, or find its rates from data.", no_args_is_help=True)

ModelFile = Annotated[Path, typer.Argument(help="A PEPA model.")]
Rates = Annotated[list[str] | None, typer.Option("--set", help="Replace a rate, as name=value. Repeatable.")]
MaxStates = Annotated[int, typer.Option(min=1, help="Give up beyond so many states.")]


@app.command()
def solve(
    model: ModelFile,
    rates: Rates = None,
    aggregate: Annotated[
        bool, typer.Option("--aggregate", help="Count identical components: fewer states, same results.")
    ] = False,
    max_states: MaxStates = 1_000_000,
    as_json: Json = False,
) -> None:
    """States, throughputs, utilizations and the time to stop."""
    with working(compiles=False):
        from tempo.api.pepa import pepa_solve

        solution = pepa_solve(model, rates=_numbers(rates), aggregate=aggregate, max_states=max_states)
    present(solution, as_json)


@app.command()
def fit(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(help="Traces, an event log, or a table of times to stop.")],
    unknown: Annotated[list[str], typer.Option(help="The rates to find, as v1,v2. The model's values are the guess.")],
    rates: Rates = None,
    hidden: Annotated[list[str] | None, typer.Option(help="Actions that the traces do not record, as a,b.")] = None,
    column: tables.Column = None,
    observed_column: tables.ObservedColumn = None,
    censored_column: tables.CensoredColumn = None,
    all_observed: tables.AllObserved = False,
    weight_column: tables.WeightColumn = None,
    entry_column: tables.EntryColumn = None,
    upper_column: tables.UpperColumn = None,
    start_column: tables.StartColumn = None,
    end_column: tables.EndColumn = None,
    case_column: logs.CaseColumn = None,
    activity_column: logs.ActivityColumn = None,
    time_column: logs.TimeColumn = None,
    delay_column: logs.DelayColumn = None,
    time_zone: logs.TimeZone = None,
    as_of: tables.AsOf = None,
    time_unit: tables.TimeUnit = None,
    data_unit: tables.DataUnit = None,
    decimal: tables.Decimal = None,
    dates: tables.Dates = None,
    sheet: tables.Sheet = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the model with the rates found.")] = None,
    starts: Annotated[int | None, typer.Option(help="First guesses to try. Default: 20, or 5 if slow.")] = None,
    max_states: MaxStates = 1_000_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find unknown rates from durations or partly observed traces, with intervals."""
    options = {name: value for name, value in locals().items() if name not in ("rates", "hidden", "as_json")}
    with working():
        from tempo.api.pepa import pepa_fit

        found = pepa_fit(rates=_numbers(rates), hidden=hidden or (), **options)
    present(found, as_json)


def _numbers(settings: list[str] | None) -> dict[str, float]:
    numbers = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        try:
            numbers[name.strip()] = float(value)
        except ValueError:
            raise InputError(f"'{setting}' does not set a number", "Write it as rate=0.5", Place("--set")) from None
    return numbers
