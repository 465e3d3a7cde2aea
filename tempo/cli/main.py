"""The `tempo` command."""

import gc
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from tempo.cli import chain, decide, domains, export, fit, learn, pepa, serve, sweep
from tempo.errors import TempoError

app = typer.Typer(
    help="Plan for systems where things take random, non-exponential times.",
    epilog="To begin: `tempo example kiln`, then `tempo run kiln.yaml`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    domains.example,
    domains.check,
    domains.run,
    decide.decide,
    sweep.sweep,
    serve.serve,
    domains.plan,
    domains.evaluate,
    domains.simulate,
    export.export,
    domains.schema,
    fit.fit,
    learn.learn,
    learn.score,
    chain.chain,
):
    app.command()(command)
app.add_typer(pepa.app, name="pepa")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("tempo", version("tempo-planner"))
        raise typer.Exit


@app.callback()
def _start(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    import logging

    # Unlike a handler of our own, this one follows sys.stderr, so a warning stands above the spinner and not in it.
    assert logging.lastResort
    logging.lastResort.setFormatter(logging.Formatter("warning: %(message)s"))


def main() -> None:
    # The libraries are a heap of objects that stay. Searching it for garbage, also at exit, is a third of a short run.
    gc.set_threshold(300_000)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show must not lose a result
    try:
        app(prog_name="tempo")
    except TempoError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        gc.freeze()
