"""Tell the user about the one-off compilation of kernels."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


class _Announcer(event.TimingListener):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self.show = show

    def on_start(self, started: event.Event) -> None:
        super().on_start(started)
        self.show("Compiling (once for each kind of work)")


@contextmanager
def announced_compilation(show: Callable[[str], None]) -> Iterator[None]:
    announcer = _Announcer(show)
    with event.install_listener("numba:compile", announcer):
        yield
    if announcer.done and announcer.duration > 1:
        print(f"Compiling took {announcer.duration:.0f} s. The next run will not need it.", file=sys.stderr)
