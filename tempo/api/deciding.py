"""Ask a policy what to do."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from tempo.api.loading import as_policy
from tempo.errors import InputError, Place
from tempo.execution.policy import Policy
from tempo.files import PathLike, check_writable, write_csv
from tempo.model.domain import Value
from tempo.planning.options import flag
from tempo.units import seconds_in

if TYPE_CHECKING:
    from pandas import DataFrame

    from tempo.execution.decision import Decision

Source: TypeAlias = "PathLike | DataFrame"


def decide(
    policy: Policy | PathLike,
    fleet: "Source | Sequence[Source] | None" = None,
    *,
    state: Mapping[str, Value] | None = None,
    ages: Mapping[str, float] | None = None,
    on: Iterable[str] = (),
    as_of: str | date | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    output: PathLike | None = None,
    seed: int = 0,
) -> "Decision":
    """What to do now. Without a `fleet`, whatever is left out has its initial value.

    `fleet` is a table of today's states and ages, or several. With it, or with a CSV file to write as `output`, the
    result is a `WorkList`: a decision that also ranks the work to come.
    """
    sources = [] if fleet is None else list(fleet) if isinstance(fleet, list | tuple) else [fleet]
    for name, value in {"column": columns, "decimal": decimal, "dates": dates, "sheet": sheet}.items():
        if value and not sources:
            raise InputError("There is no table to read", "Name the file after the policy", flag(name))
    if not sources and output is None and as_of is None:
        return as_policy(policy).decide(state, ages, on, seed)

    from tempo.execution.projection import Projection
    from tempo.execution.today import Spelling, Today
    from tempo.execution.work_list import Calendar, work_list

    if output is not None:
        _check_output(output, [policy, *sources])
    spelling = Spelling(now := _moment(as_of), columns or {}, decimal, dates, sheet)
    policy, state, ages, on = as_policy(policy), state or {}, ages or {}, [on] if isinstance(on, str) else list(on)
    calendar = Calendar(now, seconds_in(policy.domain.time_unit, flag("as_of"))) if now else None
    if today := Today(policy, sources, spelling, state, ages, on) if sources else None:
        state, ages, on = today.state, today.ages, today.on
    decision, projection = policy.decide(state, ages, on, seed), Projection(policy.driver, state, ages, on, seed)
    result = work_list(decision, projection, policy.driver.dynamics, calendar, today)
    if output is not None:
        write_csv(output, result.rows())
    return result


def _moment(as_of: str | date | None) -> datetime | None:
    if as_of is None:
        return None
    try:
        is_now = str(as_of).lower() in ("today", "now")
        return datetime.now().replace(microsecond=0) if is_now else datetime.fromisoformat(str(as_of))
    except ValueError:
        remedy = "Write it like 2024-03-31 or 2024-03-31T14:30, or write today"
        raise InputError(f"'{as_of}' is not a date with the year first", remedy, flag("as_of")) from None


def _check_output(output: PathLike, inputs: Sequence[object]) -> None:
    check_writable(output, inputs)
    if Path(output).suffix.lower() not in (".csv", ""):  # a device or a pipe has none
        raise InputError("The work list is written as CSV", "End the name in .csv", Place(str(output)))
