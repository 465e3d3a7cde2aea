"""Which columns of a table hold the case, the activity and the time. Where there is a doubt, the user is asked."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from tempo import wording
from tempo.arrays import Ints
from tempo.errors import InputError, Place
from tempo.tables import Table, words
from tempo.units import unit_named

# Patterns for the words of a name, run together. An earlier pattern wins over a later one.
CASE = (
    "caseconceptname",
    "(case|trace)(id|identifier|key|name|no|nr|number)?",
    "(processinstance|instance|session|ticket|incident|order|request|job|run|sequence)(id|key|no|nr|number)?",
)
_MACHINE = "(host|server|node|machine|device|asset|equipment)(id|name|no|nr|number)?"
ACTIVITY = (
    "(event)?conceptname",
    "activity(name|label)?|symbol",
    "(event|action|task|step)(name|type|label)?",
    "activity(id|code|key)|status|state",
)
TIME = (
    "(event)?(time)?timestamp",
    "(complete|completed|completion|end|finish)(timestamp|time|datetime|date|at)",
    "(event|activity|log)?(datetime|dateandtime|time|date)|ts|t|when|(occurred|logged|happened)at",
    "(start|started|begin)(timestamp|time|datetime|date|at)",
)
DELAY = ("delay|gap|wait|waitingtime|dt|delta|(time)?since(last|previous)(event)?", "duration")
HEADER_WORDS = {"case", "activity", "event", "timestamp", "time", "delay", "concept", "trace", "symbol"}

_TRANSITIONS = {"", "schedule", "assign", "start", "suspend", "resume", "complete"}
_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\W+[^\W\d]{3,}\W+\d\d|\d:\d\d"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?"


def unit_of(column: str) -> str | None:
    """The unit in a name such as 'delay (ms)'."""
    return next(filter(None, map(unit_named, words(column)[1:])), None)


def _gist(column: str) -> str:
    first, *others = words(column) or ("",)
    return first + "".join(word for word in others if word not in ("in", "utc") and not unit_named(word))


def matching(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    found = ([name for name in names if re.fullmatch(pattern, _gist(name))] for pattern in patterns)
    return next(filter(None, found), [])


def _doubt(table: Table, role: str, names: Sequence[str], remedy: str) -> InputError:
    listed = wording.listing([f"'{name}'" for name in names], 12)
    cause = f"It is not clear which column holds the {role}. It could be one of {listed}"
    return InputError(cause, remedy, Place(table.source))


def one(table: Table, role: str, given: str | None, patterns: Sequence[str], taken: Sequence[str] = ()) -> str:
    if given is not None:
        return table.named(given)
    found = matching([name for name in table.names if name not in taken], patterns)
    if len(found) != 1:
        otherwise = ", or give --case-column none if all rows are one case" * (role == "case")
        raise _doubt(table, role, found or table.names, f"Name it with --{role}-column{otherwise}")
    return found[0]


def case(table: Table, given: str | None, others: Sequence[str | None]) -> str:
    """A machine is the case only if nothing else, such as a customer, could be. `others` have a role already."""
    taken = list(filter(None, others))
    free = [name for name in table.names if name not in taken]
    if given is None and not matching(free, CASE) and len(machines := matching(free, [_MACHINE])) == 1:
        unknown = (name for name in free if not matching([name], [_MACHINE, *ACTIVITY, *TIME, *DELAY]))
        repeating = (texts for texts in map(table.text, unknown) if not texts.is_unique)
        if all(texts.groupby(table.text(machines[0])).nunique().max() == 1 for texts in repeating):
            return machines[0]
    return one(table, "case", given, CASE, taken)


def lifecycle(table: Table, activity: str) -> str | None:
    """The column that tells the start of an activity from its completion, by its name or else by what it holds."""
    free, head = [name for name in table.names if name != activity], table.head()
    firsts = head.cells.iloc[0].astype("string").fillna("")  # a first look, since a table may have hundreds of columns
    likely = (name for name in free if firsts[name].strip().lower() in _TRANSITIONS)
    holding = (name for name in likely if {"start", "complete"} <= set(head.text(name).str.lower()) <= _TRANSITIONS)
    return next(chain(matching(free, ["(event)?lifecycle(transition)?"]), holding), None)


def day_of(table: Table, clock: str) -> str:
    """The column with the dates of these times of day."""
    own = re.escape(_gist(clock).replace("time", "date"))
    days = matching([name for name in table.names if name != clock], [own, "(event|activity|log)?date|day"])
    if len(days) != 1:
        raise InputError(f"'{clock}' has times of day, but no dates", "Add a column 'date'", Place(table.source))
    return days[0]


def is_clock(table: Table, column: str) -> bool:
    """Whether the column has times of day, with no date."""
    return bool(table.head().text(column).str.fullmatch(_CLOCK).all())


def timing(table: Table, cases: Ints, taken: Sequence[str]) -> tuple[str | None, str | None]:
    """The column of times or else that of delays, if there is one.

    A date that never changes within a case, such as its deadline, describes the case and not the event.
    """
    free = [name for name in table.names if name not in taken and not name.lower().startswith("case:")]
    earlier = np.unique(cases, return_index=True)[1][cases]

    def changes(name: str) -> bool:
        cells = table.cells[name].to_numpy()
        return bool((cells != cells[earlier]).any())

    named = [name for name in free if matching([name], TIME)]
    times, delays = matching(list(filter(changes, named)), TIME), matching(free, DELAY)
    if len(times) == 2 and sum(clocks := [is_clock(table, name) for name in times]) == 1:
        return times[clocks.index(True)], None
    if len(times) == 1:
        return times[0], None
    if not times and len(delays) == 1:
        return None, delays[0]
    head = table.head()
    changing = [name for name in free if head.text(name).str.contains(_DATE).mean() > 0.5 and changes(name)]
    if not changing and not delays and len(constant := matching(named, TIME)) == 1:
        return constant[0], None
    numeric = [name for name in free if table.holds_numbers(name) and {"time", "delay"} & set(words(name))]
    if doubtful := times or delays or changing or numeric or [name for name in free if unit_named(name)]:
        remedy = "Name it with --time-column or --delay-column, or give --time-column none"
        raise _doubt(table, "time", doubtful, remedy)
    return None, None
