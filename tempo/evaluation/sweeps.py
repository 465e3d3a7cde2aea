"""The combinations of a sweep, and its table."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from tempo import wording
from tempo.errors import InputError, Place, TempoError
from tempo.evaluation.estimates import PLANNED, Interval
from tempo.evaluation.rows import POLICY, REPORT, Record
from tempo.model.domain import Value

MOST_ROWS = 10_000
_MOST_SENTENCES, _MOST_ADVICE_SHOWN = 6, 12
_LEAST_DIFFERING = 20  # pairs of runs, under a probability: with fewer, their spread says little
_FLAG = Place("--vary")


def grid(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[Value]]:
    """The values of each name: numbers and truths as such, and anything else as the text of an expression."""
    axes: dict[str, list[Value]] = {}
    for text, given in vary.items():
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError(f"The values of {text} are not a list", "Give a list such as [1, 2, 3]", _FLAG)
        if (name := text.replace(" ", "")) in axes:
            raise InputError(f"{name} is varied twice", "Keep one", _FLAG)
        values = axes[name] = []
        for value in map(_plain, given):
            if re.fullmatch(r"-?\d+ ?(\.\.+|:) ?-?\d+", str(value)):
                raise InputError(f"{name} has the range {value}", f"List its values, as in {name}=4,5,6", _FLAG)
            if value == "" or value in values:
                cause = f"{name} has an empty value" if value == "" else f"{name} has the value {shown(value)} twice"
                raise InputError(
                    cause, "List each value once, with commas between them and a point for decimals", _FLAG
                )
            values.append(value)
            if math.prod(map(len, axes.values())) > MOST_ROWS:
                raise InputError(f"There are over {MOST_ROWS:,} combinations", "Split the sweep", _FLAG)
    if not axes or not all(axes.values()):
        raise InputError("There is nothing to vary", "Give a constant and its values, as in --vary crews=1,2,3", _FLAG)
    return axes


def _plain(value: Any) -> Value:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    text = value.strip() if isinstance(value, str) else json.dumps(value, default=str)
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text), int) or (isinstance(parsed, float) and math.isfinite(parsed)):
            return parsed
    return text


def shown(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def combinations(axes: Mapping[str, Sequence[Value]]) -> list[dict[str, Value]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def label_of(constants: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={shown(value)}" for name, value in constants.items())


@dataclass(frozen=True)
class Change:
    """How each policy's value changes as one constant moves on from the value `before`: the difference of two rows.

    `shared` has the change on just the runs that both rows made, for the policies where that is much sharper.
    """

    before: Value
    policies: Mapping[str, Interval]
    shared_runs: int
    shared: Mapping[str, Interval]

    @property
    def first(self) -> Interval:
        return next(iter(self.policies.values()))

    @property
    def sharpest(self) -> dict[str, Interval]:
        return {**self.policies, **self.shared}


@dataclass(frozen=True)
class Row:
    """One combination: it has a `record` of its run, or an `error`. `changes` is by the constant that moves."""

    set: Mapping[str, Value]
    record: Record | None = None
    error: TempoError | None = None
    folder: Path | None = None
    reused: bool = False
    changes: Mapping[str, Change] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return label_of(self.set)

    @property
    def policies(self) -> dict[str, Interval]:
        """The plan first, and then the baselines."""
        estimates = self.record.evaluation["policies"] if self.record else {}
        return {name: _interval(estimate) for name, estimate in estimates.items()}

    @property
    def measures(self) -> dict[str, Interval]:
        """Under the plan."""
        estimates = list(self.record.evaluation["policies"].values()) if self.record else []
        return {name: _interval(i) for first in estimates[:1] for name, i in first["measure_intervals"].items()}

    @property
    def advice(self) -> str:
        """Empty if there is nothing to decide."""
        return " ".join(self.record.advice["sentences"]) if self.record and PLANNED in self.policies else ""

    def to_json(self) -> dict[str, Any]:
        first = next(iter(self.policies.values()), None)
        return {
            "set": dict(self.set),
            **(asdict(first) if first else dict.fromkeys(("value", "low", "high"))),
            "changes": {name: asdict(change) for name, change in self.changes.items()},
            **{key: self.record and getattr(self.record, key) for key in ("plan", "evaluation", "advice")},
            "warnings": self.record.warnings if self.record else [],
            "files": [str(self.folder / name) for name in (POLICY, REPORT)] if self.record and self.folder else [],
            "reused": self.reused,
            "error": self.error and str(self.error),
        }


def _interval(stored: Mapping[str, Any]) -> Interval:
    return Interval(stored["value"], stored["low"], stored["high"])


def _change(value: Value, row: Row, before: Row) -> Change | None:
    """`value` is that of the constant in the row `before`."""
    if not (row.record and before.record):
        return None
    runs = min(row.record.evaluation["runs"], before.record.evaluation["runs"])
    whole, shared = {}, {}
    for policy in (policy for policy in row.policies if policy in before.policies):
        later, earlier = np.array(row.record.values[policy]), np.array(before.record.values[policy])
        is_share = np.isin(later, (0, 1)).all() and np.isin(earlier, (0, 1)).all()
        if is_share and np.sum(later[:runs] != earlier[:runs]) < _LEAST_DIFFERING:
            new, old = row.policies[policy], before.policies[policy]
            whole[policy] = Interval(new.value - old.value, new.low - old.high, new.high - old.low)
            continue
        whole[policy], paired = Interval.of_difference(later, earlier), Interval.of_mean(later[:runs] - earlier[:runs])
        if paired.half_width < whole[policy].half_width / 2:
            shared[policy] = paired
    return Change(value, whole, runs, shared)


def with_changes(rows: Sequence[Row], axes: Mapping[str, Sequence[Value]]) -> list[Row]:
    """A row's neighbour has the value before it of one constant, and the same values of the others."""
    by_label = {row.label: row for row in rows}
    earlier = {name: {then: before for before, then in pairwise(values)} for name, values in axes.items()}

    def changes(row: Row) -> Iterator[tuple[str, Change]]:
        for name, value in row.set.items():
            before = earlier[name].get(value)
            if before is not None and (change := _change(before, row, by_label[label_of({**row.set, name: before})])):
                yield name, change

    return [replace(row, changes=dict(changes(row))) for row in rows]


@dataclass(frozen=True)
class Sweep:
    """At least one row has finished."""

    vary: Mapping[str, Sequence[Value]]
    rows: Sequence[Row]
    seconds: float
    seed: int
    files: tuple[Path, ...]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row.error]

    @property
    def value_name(self) -> tuple[int, str]:
        """What people call the value, and the sign that they give it."""
        return next((row.record.sign, row.record.value_name) for row in self.rows if row.record)

    @property
    def policies(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.policies))

    def to_json(self) -> dict[str, Any]:
        rows, files = [row.to_json() for row in self.rows], list(map(str, self.files))
        return {"rows": rows, "vary": dict(self.vary), "seconds": self.seconds, "seed": self.seed, "files": files}

    def _columns(self) -> dict[str, list[tuple[int, Interval | None]]]:
        """By heading, each row's interval and the sign that people give it."""
        sign, (first, *baselines) = self.value_name[0], self.policies
        columns = {first: [(sign, row.policies.get(first)) for row in self.rows]}
        for name in (name for name, values in self.vary.items() if len(values) > 1):
            steps = [row.changes.get(name) for row in self.rows]
            columns[f"change from previous {name}"] = [(sign, step.first if step else None) for step in steps]
            if any(shared := [step.shared.get(first) if step else None for step in steps]):
                columns[f"{name} change on shared runs"] = [(sign, interval) for interval in shared]
        columns |= {name: [(sign, row.policies.get(name)) for row in self.rows] for name in baselines}
        for name in dict.fromkeys(name for row in self.rows for name in row.measures):
            columns[f"mean {name}"] = [(1, row.measures.get(name)) for row in self.rows]
        return columns

    def _constants(self, headings: Collection[str]) -> list[str]:
        """A constant may have the name of a policy."""
        return [f"{name} (constant)" if name in headings else name for name in self.vary]

    def table(self) -> list[list[str]]:
        columns = self._columns()
        lines = [[*self._constants(columns), *columns]]
        for row, cells in zip(self.rows, zip(*columns.values(), strict=True), strict=True):
            texts = [interval.show(sign) if interval else "" for sign, interval in cells]
            lines.append([*map(shown, row.set.values()), "not finished" if row.error else texts[0], *texts[1:]])
        return lines

    def csv_rows(self) -> Iterator[list[Any]]:
        """The table with full numbers. They have the sign that people give them, and a column says of what."""
        columns = self._columns()
        headings = [
            "quantity",
            *(f"{name}{end}" for name in columns for end in ("", " low", " high")),
            "engine",
            "error",
            "advice",
        ]
        yield [*self._constants(headings), *headings]
        for row, cells in zip(self.rows, zip(*columns.values(), strict=True), strict=True):
            numbers = [number for sign, interval in cells for number in _signed(sign, interval)]
            engine = row.record and row.record.plan["engine"]
            yield [*row.set.values(), self.value_name[1], *numbers, engine, row.error and str(row.error), row.advice]

    def sentences(self) -> list[str]:
        """What each step is worth, if there are few."""
        steps = [(row, name, change) for row in self.rows for name, change in row.changes.items()]
        told = []
        for row, name, change in steps if len(steps) <= _MOST_SENTENCES else ():
            others = label_of({other: value for other, value in row.set.items() if other != name})
            opening = f"With {others}, going" if others else "Going"
            told.append(
                f"{opening} from {name}={shown(change.before)} to {shown(row.set[name])} {self._effect(change)}."
            )
        return [*self._best(), *told]

    def _best(self) -> Iterator[str]:
        """Of three rows or more, unless they are all alike."""
        first, (sign, quantity) = self.policies[0], self.value_name
        done = [row for row in self.rows if row.record and first in row.policies]
        better = next(row.record.better for row in self.rows if row.record)
        best = max(done, key=lambda row: better * row.policies[first].value)
        gaps = {row.label: change.sharpest[first] for row in done if (change := _change("", row, best))}
        ties = [f"({label})" for label, gap in gaps.items() if gap.low <= 0 <= gap.high and label != best.label]
        if len(done) > 2 and len(ties) < len(done) - 1:
            close = f", though simulation cannot tell it from {wording.listing(ties, 4)}" * bool(ties)
            yield f"The {quantity} is {'highest' if sign * better > 0 else 'lowest'} with {best.label}{close}."

    def _effect(self, change: Change) -> str:
        """On the plan or, for a constant that only a baseline reads, on that."""
        (sign, quantity), first = self.value_name, next(iter(change.policies))
        policy = next((name for name, gain in change.sharpest.items() if gain.low or gain.high), first)
        gain, subject = change.sharpest[policy], f"the {quantity}" + f" of {policy}" * (policy != first)
        basis = f", on the {change.shared_runs:,} runs that both share" * (policy in change.shared)
        if gain.low <= 0 <= gain.high:
            return f"makes no clear difference to {subject}: {gain.show(sign)}{basis}"
        verb = "raises" if sign * gain.value > 0 else "lowers"
        return f"{verb} {subject} by {gain.show(1 if gain.value > 0 else -1)}{basis}"

    def failures(self) -> list[tuple[str, str]]:
        """Each error once, after the rows that it stopped."""
        labels = defaultdict(list)
        for row in self.failed:
            labels[str(row.error)].append(f"({row.label})")
        return [(wording.listing(own, 4), error) for error, own in labels.items()]

    def caveat(self) -> str:
        """What the table alone does not tell, if anything."""
        done, told = {f"({row.label})": row.record for row in self.rows if row.record}, []
        if rough := [label for label, record in done.items() if record.plan["engine"] == "approximate"]:
            which = "All plans" if len(rough) == len(done) else f"The plans for {wording.listing(rough)}"
            told.append(f"{which} are approximate: better ones may exist.")
        if beaten := [label for label, record in done.items() if record.is_beaten]:
            told.append(f"A baseline does better than the plan for {wording.listing(beaten)}: compare its column too.")
        first = self.policies[0]
        if any(first in change.shared for row in self.rows for change in row.changes.values()):
            told.append("Some rows made more runs than others. Their change on shared runs is the sharper figure.")
        return " ".join(told)

    def __str__(self) -> str:
        reused = sum(row.reused for row in self.rows)
        method = f"Each row's {self.value_name[1]} on the true delays, with 95% intervals (seed {self.seed}):"
        notes = [*filter(None, [self.caveat()]), *(f"Not finished {rows}: {error}" for rows, error in self.failures())]
        notes += [f"Reused {wording.plural(reused, 'row')} from an earlier sweep."] * bool(reused)
        notes.append(f"Wrote {wording.listing(list(map(str, self.files)))}.")
        advised = [[row.label, row.advice] for row in self.rows if row.advice]
        advice = f"Advice:\n{wording.columns(advised)}" if 0 < len(advised) <= _MOST_ADVICE_SHOWN else ""
        parts = "\n".join(self.sentences()), f"{method}\n{wording.columns(self.table())}", advice, "\n".join(notes)
        return "\n\n".join(filter(None, parts))


def _signed(sign: int, interval: Interval | None) -> list[float | None]:
    if interval is None:
        return [None] * 3
    return [sign * interval.value + 0.0, *sorted([sign * interval.low + 0.0, sign * interval.high + 0.0])]
