"""`tempo.pepa_solve` and `tempo.pepa_fit`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tempo.errors import InputError, Place
from tempo.files import PathLike, check_writable, write_text
from tempo.pepa.model import read_model
from tempo.pepa.solution import PepaSolution, solve
from tempo.pepa.space import MOST_STATES, explore

if TYPE_CHECKING:
    from tempo.pepa.estimation import PepaFit

_MOST_UNKNOWNS = 100
_MOST_STARTS = 1000


def pepa_solve(
    model: PathLike, *, rates: Mapping[str, float] | None = None, aggregate: bool = False, max_states: int = MOST_STATES
) -> PepaSolution:
    """The states, throughputs, utilizations and time to stop of a model, with `rates` in place of its own."""
    return solve(explore(read_model(model, rates, aggregate=aggregate), max_states))


def pepa_fit(
    model: PathLike,
    data: PathLike,
    unknown: str | Sequence[str],
    *,
    rates: Mapping[str, float] | None = None,
    hidden: str | Sequence[str] = (),
    column: str | None = None,
    observed_column: str | None = None,
    censored_column: str | None = None,
    all_observed: bool = False,
    weight_column: str | None = None,
    entry_column: str | None = None,
    upper_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    case_column: str | None = None,
    activity_column: str | None = None,
    time_column: str | None = None,
    delay_column: str | None = None,
    time_zone: str | None = None,
    as_of: str | None = None,
    time_unit: str | None = None,
    data_unit: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    sheet: str | None = None,
    output: PathLike | None = None,
    starts: int | None = None,
    max_states: int = MOST_STATES,
    seed: int = 0,
) -> "PepaFit":
    """The most likely values of the `unknown` rates, given traces, an event log or a table of times to stop.

    The model's values, or `rates`, are the first guess. `hidden` names actions that the traces do not record.
    `output` gets a copy of the model with the rates found. The options for tables are those of `tempo.fit`, and for
    event logs those of `tempo.learn`.
    """
    options = dict(locals())
    from tempo.api.pepa_data import read_evidence
    from tempo.pepa.estimation import estimate

    names = _names(unknown)
    if not 1 <= len(names) <= _MOST_UNKNOWNS:
        raise InputError(f"There are {len(names)} unknowns", f"Name 1 to {_MOST_UNKNOWNS} rates", Place("--unknown"))
    if starts is not None and not 1 <= starts <= _MOST_STARTS:
        raise InputError(f"There are {starts} starts", f"Ask for 1 to {_MOST_STARTS}", Place("--starts"))
    if output is not None:
        check_writable(output, [data])
    space = explore(read_model(model, rates, names, aggregate=True), max_states)
    fit = estimate(read_evidence(space, data, _names(hidden), options), starts, seed)
    if output is not None:
        write_text(output, space.model.text_with({**(rates or {}), **fit.rates}))
    return fit


def _names(given: str | Sequence[str]) -> list[str]:
    return list(dict.fromkeys((given if isinstance(given, str) else ",".join(given)).replace(",", " ").split()))
