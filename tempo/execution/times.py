"""The times that a session is told: numbers in the domain's unit, or timestamps with or without a zone."""

import math
import re
from datetime import UTC, datetime, timedelta

from tempo.errors import InputError, Place
from tempo.units import seconds_in

Time = float | datetime

MOST = 1e18
_PLACE = Place("time")
_DIGITS_OF_A_DATE = re.compile(r"\s*(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?\s*")


def read_time(given: Time | str, like: Time | None = None) -> Time:
    """`like` is another time of the session. It tells whether a text such as 20300101 is a date or a number."""
    if isinstance(given, str) and not isinstance(like, float) and _DIGITS_OF_A_DATE.fullmatch(given):
        if like is None:
            remedy = "Write a date like 2031-05-17, or a number without quotes"
            raise InputError(f"'{given}' could be a date or a number", remedy, _PLACE)
        return _timestamp(given)
    try:
        number = float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return _timestamp(given)
    except OverflowError:
        number = math.inf
    if not abs(number) <= MOST:
        raise InputError(f"The time cannot be {number}", f"Give a number from {-MOST:g} to {MOST:g}", _PLACE)
    return number


def _timestamp(given: object) -> datetime:
    try:
        stamp = datetime.fromisoformat(str(given).strip().upper())
        return stamp.astimezone(UTC) if stamp.tzinfo else stamp
    except (OverflowError, ValueError):
        remedy = "Give a number, or an ISO 8601 timestamp such as 2031-05-17T08:30:00Z"
        raise InputError(f"'{str(given)[:60]}' is not a time", remedy, _PLACE) from None


def present(last: Time) -> Time:
    """Only a timestamp with a zone can be compared with this machine's clock. Other times stand still."""
    return max(last, datetime.now(UTC)) if isinstance(last, datetime) and last.tzinfo else last


def written(time: Time) -> float | str:
    return time.isoformat().replace("+00:00", "Z") if isinstance(time, datetime) else time


def _kind(time: Time) -> str:
    if not isinstance(time, datetime):
        return "numbers"
    return "timestamps with a zone" if time.tzinfo else "timestamps without a zone"


def between(earlier: Time, later: Time, unit: str) -> float:
    """Times are all of one kind: a number has no place among dates, and a missing zone cannot be guessed."""
    if _kind(earlier) != _kind(later):
        cause = f"This session tells the time by {_kind(earlier)}"
        raise InputError(cause, f"Give a time such as {written(earlier)}", _PLACE)
    span = later - earlier  # type: ignore[operator]
    return span.total_seconds() / seconds_in(unit, _PLACE) if isinstance(span, timedelta) else span


def resolution(time: Time, unit: str) -> float:
    """By how much rounding may have moved a time."""
    return 1e-6 / seconds_in(unit, _PLACE) if isinstance(time, datetime) else 4 * math.ulp(time)


def shifted(time: Time, delay: float, unit: str) -> Time | None:
    """None beyond the end of the calendar."""
    try:
        return (
            time + timedelta(seconds=delay * seconds_in(unit, _PLACE)) if isinstance(time, datetime) else time + delay
        )
    except OverflowError:
        return None
