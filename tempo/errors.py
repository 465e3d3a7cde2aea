"""The two ways in which tempo declines: bad input, and work that it could not finish."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

# Users' text is quoted in messages, and a terminal would obey its control characters.
_SHOWN = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\t\n"}


@dataclass(frozen=True)
class Place:
    """A file, or another source such as a flag, and a line in it."""

    source: str
    line: int | None = None

    def __str__(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"


class TempoError(Exception):
    """A cause and its remedy, each a sentence without the full stop."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str, place: Place | None = None) -> None:
        super().__init__(cause, remedy, place)
        self.cause, self.remedy, self.place = cause, remedy, place

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}. {self.remedy}." if self.place else f"{self.cause}. {self.remedy}."
        return text.translate(_SHOWN)


class InputError(TempoError, ValueError):
    """The input is wrong."""

    exit_code = 2


class LimitError(TempoError, RuntimeError):
    """The input is fine, but the work met a limit or did not converge."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, or else the choices."""
    names = list(known)
    if nearest := get_close_matches(name.lower(), names, n=1) or get_close_matches(name, names, n=1):
        return f"Write '{nearest[0]}', the nearest valid name"
    if not names:
        return "Define it, or leave it out"
    return f"Choose from {', '.join(names[:16])}{f' and {len(names) - 16:,} more' if len(names) > 16 else ''}"
