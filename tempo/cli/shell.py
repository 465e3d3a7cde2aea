"""What all commands share: common flags, progress on standard error, and printing."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, Protocol

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seed of the random numbers.")]

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 5.0


class Result(Protocol):
    """What a public function returns. Its `str` is the text for people."""

    def to_json(self) -> dict[str, Any]: ...


def present(result: Result, as_json: bool) -> None:
    print(json.dumps(result.to_json(), allow_nan=False) if as_json else result)


@contextmanager
def working(*, compiles: bool = True) -> Iterator[None]:
    """Show the progress of the block: a spinner on a terminal, otherwise an occasional line.

    Watching for compilation imports numba, which would double the time of a command that seldom needs it.
    """
    from tempo.progress import showing

    due = time.monotonic() + _QUIET_SECONDS
    spinner = None

    def show(doing: str) -> None:
        nonlocal due, spinner
        if time.monotonic() < due:
            return
        if not sys.stderr.isatty():
            print(doing, file=sys.stderr, flush=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            return
        from rich.console import Console
        from rich.text import Text

        spinner = spinner or stack.enter_context(Console(stderr=True).status(""))
        spinner.update(Text(doing))

    with ExitStack() as stack, showing(show):
        if compiles:
            from tempo.cli.compiling import announced_compilation

            stack.enter_context(announced_compilation(show))
        yield
