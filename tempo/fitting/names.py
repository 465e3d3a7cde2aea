"""What the name of a column says."""

import re

from tempo.tables import words
from tempo.units import unit_named

DURATION = {"duration", "durations", "time", "times", "lifetime", "lifetimes", "life", "age", "ttf", "tbf", "t"}
DURATION |= {"delay", "latency", "elapsed", "runtime", "uptime", "cycles", "hours", "days", "minutes", "seconds"}
FAILED = {"failed", "failure", "fail", "dead", "died", "death", "broken", "broke", "breakdown", "crash", "crashed"}
COMPLETED = {"completed", "complete", "finished", "done"}
BOOTED = {"boot", "booted", "bootup", "startup"}
STOPPED = {"end", "ended", "stop", "stopped", "finish", "finished", "completed", "to", "closed", "removed", "removal"}
STOPPED |= {"replaced", "replacement", "shutdown", "shut down", "down", "last seen", "retired", "decommissioned"}
MACHINES = {"host", "hostname", "server", "machine", "node", "instance", "device", "asset", "pump", "system", "vm"}

_FILLER = {"is", "has", "was", "still", "flag", "at", "on", "of", "in", "date", "datetime", "timestamp", "time", "utc"}
_FILLER |= {"age", "bound", "indicator"}
_LEGEND = re.compile(r" (y n|yes no|1 0|0 1|1 y(es)?( 0 no?)?|0 no?( 1 y(es)?)?|yes 1( no 0)?)$")  # the usual way round
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_JOINED = re.compile(r"(?i)\b(run|op|life)(?=hours|hrs|days)")
_ALSO_WORDS = {"second", "min", "us"}  # as in 'second failure': a unit only at the end of a name


def gist(name: str) -> str:
    """Without the words that any column may have, so that 'Failed on (UTC)' is 'failed'."""
    plain = _LEGEND.sub("", " ".join(words(name))).split()
    return " ".join(word for word in plain if word not in _FILLER and not unit_named(word))


def names_a_time(name: str) -> bool:
    """A rate such as 'Flow (m3/h)' does not, though 'time/h' does."""
    return bool(DURATION & set(words(name)) or (unit_in(name) and not re.search(r"(?i)/|(\b|_)per(\b|_)", name)))


def names_a_length(name: str) -> bool:
    """A 'time' may also be a moment."""
    return bool((DURATION - {"time", "times", "t"}) & set(words(name)))


def bracketed(name: str) -> list[str]:
    return _BRACKETED.findall(name)


def unit_in(name: str) -> str | None:
    """A unit in brackets comes first, and then a plural: 'Hours this year' are hours."""
    for text in (*bracketed(name), name):
        parts = words(_JOINED.sub(r"\1 ", text))
        if text == name and parts in (("y",), ("d",)):
            return None
        inner = [word for word in parts[:-1] if len(word) > 1 and word not in _ALSO_WORDS]
        found = [word for word in (*inner, *parts[-1:]) if unit_named(word)]
        if found := [word for word in found if word.endswith("s")] or found:
            return unit_named(found[-1])
    return None
