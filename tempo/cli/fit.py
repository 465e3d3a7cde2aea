"""`tempo fit`."""

from pathlib import Path
from typing import Annotated

import typer

from tempo.cli import table_options as tables
from tempo.cli.shell import Json, Seed, present, working
from tempo.cli.table_options import option


def fit(
    file: Annotated[Path, typer.Argument(help="Durations: CSV, TSV, xlsx or a bare list of numbers.")],
    phases: Annotated[int | None, option("Number of phases. Default: the one with the least AIC.", "K")] = None,
    structure: Annotated[str | None, option("coxian (default), acyclic, hyper-erlang or general.", "NAME")] = None,
    initial: Annotated[Path | None, option("A law to start from. Its zeros stay zero.", "FILE.json")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the fit, for fitted(...).")] = None,
    plot: Annotated[Path | None, option("Plot density, survival and hazard (.png, .svg, .pdf).", "FILE")] = None,
    column: tables.Column = None,
    observed_column: tables.ObservedColumn = None,
    censored_column: tables.CensoredColumn = None,
    all_observed: tables.AllObserved = False,
    weight_column: tables.WeightColumn = None,
    entry_column: tables.EntryColumn = None,
    upper_column: tables.UpperColumn = None,
    start_column: tables.StartColumn = None,
    end_column: tables.EndColumn = None,
    as_of: tables.AsOf = None,
    time_unit: tables.TimeUnit = None,
    data_unit: tables.DataUnit = None,
    decimal: tables.Decimal = None,
    dates: tables.Dates = None,
    sheet: tables.Sheet = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit a phase-type distribution to observed durations."""
    options = {name: value for name, value in locals().items() if name not in ("file", "output", "plot", "as_json")}
    from tempo.api.fit import fit
    from tempo.files import check_writable

    if output:
        check_writable(output, [file])
    if plot:
        from tempo.report.fit import plot_format, save_fit_plot

        plot_format(plot)
    with working():
        result = fit(file, **options)
        if output:
            result.save(output)
        if plot:
            save_fit_plot(result, plot)
    present(result, as_json)
    if output and not as_json:
        law = f', law="{result.best}"' * (result.best != "phase-type" and not (phases or structure or initial))
        print(f'Saved. In a domain, write: after: fitted("{output.as_posix()}"{law})')
