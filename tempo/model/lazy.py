"""Definitions that are worked out on first use, so that their order does not matter."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

_MOST_NESTED = 10


class Cycle(Exception):
    """`keys` leads from a definition back to itself."""

    def __init__(self, keys: list[Any]) -> None:
        self.keys = keys


class _Postponed(Exception):
    pass


class Lazy:
    """The outermost call takes over work that is nested deeply, so a chain of definitions may have any length."""

    def __init__(self) -> None:
        self.known: dict[Hashable, Any] = {}
        self._pending: dict[Hashable, Callable[[], Any]] = {}
        self._resumed_at = 0

    def get(self, key: Hashable, work: Callable[[], Any]) -> Any:
        """`work` may be broken off and started again, so it must have no effects."""
        if key in self.known:
            return self.known[key]
        if key in self._pending:
            path = [*self._pending, key]
            raise Cycle(path[path.index(key) :])
        self._pending[key] = work
        if len(self._pending) == 1:
            self._finish_all()
        elif len(self._pending) > self._resumed_at + _MOST_NESTED:
            raise _Postponed
        else:
            self._finish_innermost()
        return self.known[key]

    def _finish_all(self) -> None:
        try:
            while self._pending:
                self._resumed_at = len(self._pending)
                with suppress(_Postponed):
                    self._finish_innermost()
        finally:
            self._pending.clear()

    def _finish_innermost(self) -> None:
        key, work = next(reversed(self._pending.items()))
        self.known[key] = work()
        self._pending.popitem()
