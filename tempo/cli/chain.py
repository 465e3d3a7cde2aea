"""`tempo chain`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tempo.cli.shell import Json, Seed, present, working


class Orientation(StrEnum):
    rows = "rows"
    columns = "columns"


def chain(
    file: Annotated[Path, typer.Argument(help="A matrix (CSV, xlsx, Matrix Market), a list of moves, or a policy.")],
    start: Annotated[
        str | None, typer.Option("--from", help="A state, or a distribution as 0.2,0.8 or a=0.2,b=0.8.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Give the distribution after so many steps.")] = None,
    time: Annotated[float | None, typer.Option(help="Give the distribution at this time (continuous chains).")] = None,
    targets: Annotated[
        list[str] | None, typer.Option("--to", help="Give the chance and mean time of reaching these states.")
    ] = None,
    sample: Annotated[int | None, typer.Option(help="Draw a path of so many moves.")] = None,
    orientation: Annotated[
        Orientation | None, typer.Option(case_sensitive=False, help="Which way sums to 1. Default: the one that fits.")
    ] = None,
    continuous: Annotated[
        bool | None, typer.Option("--continuous/--discrete", help="Default: continuous if the diagonal is negative.")
    ] = None,
    order: Annotated[int, typer.Option(help="How many past states the next one depends on.")] = 1,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, . or , where a file leaves a doubt.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook that has several.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Analyse a Markov chain: classes, stationary distributions, limit and mixing."""
    with working(compiles=False):
        from tempo.api.chain import chain

        analysis = chain(
            file,
            start=start,
            steps=steps,
            time=time,
            targets=targets or (),
            sample=sample,
            orientation=orientation.value if orientation else None,
            continuous=continuous,
            order=order,
            decimal=decimal,
            sheet=sheet,
            seed=seed,
        )
    present(analysis, as_json)
