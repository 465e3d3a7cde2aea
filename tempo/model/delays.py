"""The `after` of an event or action."""

import ast
import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from tempo import operators as ops
from tempo import wording
from tempo.delays.laws import Fixed, Gamma, Law, Lognormal, Uniform, Weibull
from tempo.delays.stored import law_from_json, law_to_json
from tempo.errors import InputError, suggest
from tempo.model import expression as ex
from tempo.model.grounding import Scope
from tempo.model.syntax import excerpt

LEAST, MOST = 1e-100, 1e100  # so that products and ratios of times and rates neither overflow nor vanish


def _lognormal_from_mean(mean: float, sd: float) -> Law:
    variance = math.log1p((sd / mean) ** 2)
    return Lognormal(math.log(mean) - variance / 2, math.sqrt(variance))


_FORMS: dict[str, dict[tuple[str, ...], Callable[..., Law] | None]] = {
    "exponential": {("rate",): None, ("mean",): None},
    "weibull": {
        ("shape", "scale"): Weibull,
        ("shape", "mean"): lambda shape, mean: Weibull(shape, mean / math.gamma(1 + 1 / shape)),
    },
    "gamma": {("shape", "scale"): Gamma, ("mean", "sd"): lambda mean, sd: Gamma((mean / sd) ** 2, sd * sd / mean)},
    "lognormal": {("mu", "sigma"): Lognormal, ("mean", "sd"): _lognormal_from_mean},
    "erlang": {("phases", "mean"): lambda phases, mean: Gamma(phases, mean / phases)},
    "uniform": {("low", "high"): lambda low, high: Uniform(low, high) if low < high else Fixed(low)},
    "fixed": {("delay",): Fixed},
}
_FROM_FILES = {"fitted": "wear.json", "observed": "wear.csv", "pepa": "job.pepa"}
_LIKE = {
    **dict.fromkeys(("normal", "gaussian"), "A delay is never negative: the nearest is gamma(mean=..., sd=...)"),
    **dict.fromkeys(("poisson", "exp"), "Write exponential(rate=...), the time between Poisson events"),
    **dict.fromkeys(("constant", "deterministic"), "Write fixed(...)"),
}
_is_confined = ContextVar("is_confined", default=False)


@contextmanager
def own_files_only() -> Iterator[None]:
    """For a domain that someone else has sent: it may read only the files in its own folder."""
    token = _is_confined.set(True)
    try:
        yield
    finally:
        _is_confined.reset(token)


def data_path(folder: Path, name: str) -> Path:
    """A confined name is only compared with those in the folder, so the answer tells nothing of other files."""
    if _is_confined.get():
        own = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
        if Path(name) not in own:
            sent = wording.listing(sorted(map(str, own)))
            raise InputError("The file was not sent with the domain", f"Send it under 'files' (sent: {sent})")
    return folder / name


class DelayReader:
    """Laws that come from other files are kept in `embedded`, so that a policy file can stand alone."""

    def __init__(self, folder: Path | None, time_unit: str, embedded: dict[str, Law]) -> None:
        self.folder, self.time_unit, self.embedded = folder, time_unit, embedded

    def read(self, text: str, scope: Scope) -> Law | ex.Expr:
        """A law, or the rate of an exponential."""
        call = scope.parse(text)
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            mean = excerpt(text) if isinstance(call, ast.Constant | ast.Name) else "5"
            remedy = f"Write one such as fixed({mean}) or exponential(mean={mean})"
            raise InputError(f"'{excerpt(text)}' is not a delay", remedy, scope.place)
        kind, given = call.func.id, {str(keyword.arg): keyword.value for keyword in call.keywords}
        if kind in _FROM_FILES:
            return self._from_file(kind, call, scope)
        if kind not in _FORMS:
            remedy = _LIKE.get(kind.lower()) or suggest(kind, [*_FORMS, *_FROM_FILES])
            raise InputError(f"Unknown delay '{kind}'", remedy, scope.place)
        positional = call.args
        if kind == "fixed" and len(positional) == 1 and not given:
            given, positional = {"delay": positional[0]}, []
        form = next((form for form in _FORMS[kind] if set(form) == set(given)), None)
        if positional or form is None or len(given) < len(call.keywords):
            cause = "Arguments of a delay go by name" if positional else f"{kind} has the wrong arguments"
            raise InputError(cause, _usage(kind, positional, given), scope.place)
        make = _FORMS[kind][form]
        return _rate(given, scope) if make is None else _law(kind, make, given, scope)

    def _from_file(self, kind: str, call: ast.Call, scope: Scope) -> Law:
        name = _text(call.args[0]) if len(call.args) == 1 else None
        if name is None or (kind == "fitted" and any(keyword.arg != "law" for keyword in call.keywords)):
            raise scope.error(f"{kind} takes the name of a file, in quotes", f'Write {kind}("{_FROM_FILES[kind]}")')
        options = {str(keyword.arg): _option(keyword, scope) for keyword in call.keywords}
        key = json.dumps([kind, name, options], sort_keys=True)
        if key not in self.embedded:
            if self.folder is None:
                raise scope.error(f"The law from {name} is missing", "Plan again from the domain file")
            try:
                self.embedded[key] = _read_law(kind, self.folder, name, self.time_unit, options)
            except InputError as error:
                raise scope.error(f"{error.place or name}: {error.cause}", error.remedy) from None
        return self.embedded[key]


def _usage(kind: str, positional: list[ast.expr], named: Mapping[str, ast.expr]) -> str:
    if kind == "fixed":
        return "Write fixed(5)"
    if kind == "uniform" and len(positional) == 2:  # books differ on the order for the other laws
        return f"Write uniform(low={excerpt(positional[0])}, high={excerpt(positional[1])})"
    usage = " or ".join(f"{kind}({', '.join(f'{name}=...' for name in form)})" for form in _FORMS[kind])
    return f"Write {usage}" + ": beta is the shape, and eta the scale" * (kind == "weibull" and "eta" in named)


def _text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _option(keyword: ast.keyword, scope: Scope) -> str | float:
    if (text := _text(keyword.value)) is not None:
        return text
    number = scope.fixed(keyword.value, f"The option {keyword.arg}")
    return int(number) if number.is_integer() else number


def _read_law(kind: str, folder: Path, name: str, time_unit: str, options: dict[str, Any]) -> Law:
    path = data_path(folder, name)
    if kind == "pepa":
        from tempo.pepa import time_to_stop

        return time_to_stop(path, **options)
    from tempo.fitting import fit_file, read_fit

    if kind == "fitted":
        return read_fit(path, time_unit, **options)
    start = {"initial": data_path(folder, str(options["initial"]))} if "initial" in options else {}
    return fit_file(path, time_unit, **options | start)


def laws_to_json(laws: Mapping[str, Law]) -> dict[str, Any]:
    return {key: law_to_json(law) for key, law in laws.items()}


def laws_from_json(stored: Mapping[str, Any]) -> dict[str, Law]:
    return {key: law_from_json(law) for key, law in stored.items()}


def _rate(given: dict[str, ast.expr], scope: Scope) -> ex.Expr:
    rate = scope.number(given["rate"]) if "rate" in given else ex.apply(ops.DIVIDE, 1, scope.number(given["mean"]))
    if rate.is_constant and not rate.value >= 0:
        raise scope.error("The rate is negative or undefined", "Give a rate of 0 or more, or a positive mean")
    return rate


def _law(kind: str, make: Callable[..., Law], given: dict[str, ast.expr], scope: Scope) -> Law:
    values = {}
    for name, node in given.items():
        what = f"The {name} of {kind}"
        if not scope.number(node).is_constant:
            remedy = "Only an exponential may do that; use one event for each case, or 'paused'"
            raise scope.error(f"{what} depends on the state", remedy)
        values[name] = value = scope.whole(node, what) if name == "phases" else scope.fixed(node, what)
        if name != "mu" and (value < 0 or (value == 0 and name != "low")):
            raise scope.error(f"{what} is {value:g}", "Make it positive; for no delay at all, leave out 'after'")
        if name not in ("mu", "low") and not LEAST <= value <= MOST:
            raise scope.error(f"{what} is {value:g}", f"Keep it between {LEAST:g} and {MOST:g}")
    if values.get("low", 0) > values.get("high", 0):
        raise scope.error("low is above high", "Swap them")
    try:
        law = make(**values)
        if LEAST <= law.mean <= MOST:
            return law
    except (OverflowError, ZeroDivisionError):
        pass
    remedy = "mu and sigma are those of the logarithm: give mean and sd instead" if "mu" in values else "Rescale time"
    raise scope.error(f"The mean of this {kind} is outside {LEAST:g} to {MOST:g}", remedy)
