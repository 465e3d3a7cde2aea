"""What a rule may look at: variables, formulas, switches and ages, seen from one member of a family or as a whole."""

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, permutations

import numpy as np

from tempo.arrays import Floats
from tempo.compiler.dynamics import Dynamics
from tempo.explaining.rules import Feature, Group
from tempo.explaining.sampling import Samples
from tempo.model.domain import Domain, member_name

NO_AGE = -1.0
_MOST_NAMED_MEMBERS = 8
_MOST_LISTED_VALUES = 12

_Index = tuple[str, ...]
Column = tuple[Feature, Floats]  # its values by decision and, if they differ, by action of the group


@dataclass(frozen=True)
class _Family:
    """One reading of each member. In the texts of its features, @ stands for the member's name."""

    name: str
    members: dict[_Index, Column]

    @property
    def feature(self) -> Feature:
        return next(iter(self.members.values()))[0]

    def values(self, indexes: Sequence[_Index]) -> Floats:
        return np.column_stack([self.members[index][1] for index in indexes])


def _flag(label: str, code: tuple[str, str], words: tuple[str, str]) -> Feature:
    return Feature("flag", label, code, words, bounds=(0, 1))


def _number(label: str, code: str, bounds: tuple[float, float], is_whole: bool = True) -> Feature:
    words = f"{label} is below {{}}", f"{label} is at least {{}}"
    return Feature("whole" if is_whole else "real", label, (f"{code} < {{}}", f"{code} >= {{}}"), words, bounds=bounds)


def _named(feature: Feature, code: str, words: str) -> Feature:
    (no, yes), (not_so, so) = feature.code, feature.words
    subject = f"the {words}" if feature.kind == "age" and not words.startswith("its ") else words
    return replace(
        feature,
        label=feature.label.replace("@", words.removeprefix("its ")),
        code=(no.replace("@", code), yes.replace("@", code)),
        words=(not_so.replace("@", subject), so.replace("@", subject)),
    )


_BOOLEAN = _flag("@", ("not @", "@"), ("@ is false", "@ is true"))
_SWITCH = _flag("@ on", ("not age(@) >= 0", "age(@) >= 0"), ("@ is off", "@ is on"))
# A clock that does not exist is neither older nor younger, so "below" is a negation.
_AGE = Feature(
    "age", "age of @", ("not age(@) >= {}", "age(@) >= {}"), ("@ clock has not reached {}", "@ clock has reached {}")
)


def _readings(dynamics: Dynamics, samples: Samples) -> Iterator[tuple[str, Feature, Floats]]:
    """Everything observable, by name. The plainest come first, since they win ties."""
    for variable, codes in zip(dynamics.domain.variables, samples.states.T, strict=False):
        labels = variable.labels
        if variable.boolean:
            yield variable.name, _BOOLEAN, codes
        elif labels is None:
            yield variable.name, _number("@", "@", (variable.low, variable.high)), codes
        elif isinstance(labels[0], str):
            for code, label in enumerate(labels):
                if len(labels) <= _MOST_LISTED_VALUES or (codes == code).mean() > 1 / _MOST_LISTED_VALUES**2:
                    texts = (f"@ != {label}", f"@ == {label}"), (f"@ is not {label}", f"@ is {label}")
                    yield variable.name, _flag(f"@ is {label}", *texts), 1.0 * (codes == code)
        else:
            yield variable.name, _number("@", "@", (-math.inf, math.inf), False), np.array(labels)[codes.astype(int)]
    for formula in dynamics.domain.formulas:
        if (values := samples.formulas.get(formula.name)) is not None:
            number = _number("@", "@", (-math.inf, math.inf), bool((values % 1 == 0).all()))
            yield formula.name, _BOOLEAN if formula.value.boolean else number, values
    for clock, ages in zip(dynamics.clocks, samples.ages.T, strict=True):
        name = clock.transition.name
        if clock.switch is not None:
            yield name, _SWITCH, samples.states[:, clock.switch]
        if clock.law:
            yield name, replace(_AGE, clock=name, law=clock.law), np.nan_to_num(ages, nan=NO_AGE)


def _split(name: str) -> tuple[str, _Index]:
    family, _, index = name.partition("[")
    return family, tuple(index.rstrip("]").split(",")) if index else ()


def _loops(domain: Domain) -> dict[str, dict[str, str]]:
    """For each family, its indexes and their sets as the user wrote them."""
    loops = {}
    for section in ("state", "formulas", "events", "actions"):
        for key in domain.source.document.get(section, ()):
            match ast.parse(key.strip(), mode="eval").body:
                case ast.Subscript(value=ast.Name(id=family), slice=inside):
                    parts = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                    loops[family] = dict(ast.unparse(part).split(" in ", 1) for part in parts)
    return defaultdict(dict, loops)


class Features:
    def __init__(self, dynamics: Dynamics, samples: Samples) -> None:
        self.domain, self.loops = dynamics.domain, _loops(dynamics.domain)
        self.actions = self.domain.actions
        families: dict[tuple[str, tuple[str, str]], _Family] = {}
        for name, feature, values in _readings(dynamics, samples):
            family, index = _split(name)
            families.setdefault((family, feature.code), _Family(family, {})).members[index] = feature, values
        self.families = list(families.values())
        taken = set(
            re.findall(r"\w+", str([{**self.domain.source.document, "description": ""}, self.domain.source.overrides]))
        )
        self.other = next(name for n in count() if (name := "other" + "_" * n) not in taken)

    def group(self, positions: Sequence[int]) -> Group:
        first = self.actions[positions[0]]
        key, words, scope = first.name, first.name, ""
        if len(positions) > 1:
            loops = self.loops[first.family]
            each = ", ".join(f"{index} in {axis}" for index, axis in loops.items())
            key, words, scope = f"{first.family}[{each}]", member_name(first.family, tuple(loops)), f"for each {each}, "
            if self._plain_axis(first.family):
                words, scope = first.family, f"for each of the {first.axes[0]}, "
        return Group(first.family, key, words, scope, tuple(positions), first.delay is not None)

    def columns(self, group: Group) -> list[Column]:
        found: list[Column] = []
        indexes = [tuple(map(str, self.actions[position].index)) for position in group.actions]
        for family in self.families:
            if len(indexes) > 1:
                found += self._own(family, group.family, indexes)
            is_seen_from_within = len(indexes) > 1 and any(self._matches(family, indexes))
            for index, (feature, values) in family.members.items():
                is_own = len(indexes) == 1 and set(index) <= set(indexes[0])
                if is_own or (len(family.members) <= _MOST_NAMED_MEMBERS and not is_seen_from_within):
                    name = member_name(family.name, index)
                    found.append((_named(feature, name, name), values[:, None]))
        for family in self.families:
            if len(self.loops[family.name]) == 1 and len(family.members) > 1 and self._is_complete(family):
                found += self._overall(family)
                found += self._among_others(family, group.family, indexes)
        return [*found, *self._gaps()]

    def _gaps(self) -> Iterator[Column]:
        """Differences of counters that have one range, such as work that is done and work that is saved."""
        counters = [(f.name, *f.members[()]) for f in self.families if () in f.members and f.feature.kind == "whole"]
        for (one, feature, first), (other, its, second) in permutations(counters[:_MOST_NAMED_MEMBERS], 2):
            low, high = feature.bounds
            if its.bounds == feature.bounds and high < math.inf and first.sum() > second.sum():
                gap = f"{one} - {other}"
                yield _number(gap, gap, (low - high, high - low)), (first - second)[:, None]

    def _plain_axis(self, family: str) -> str:
        """The name of the family's one set, if it has just one."""
        axes = list(self.loops[family].values())
        return axes[0] if len(axes) == 1 and axes[0].isidentifier() else ""

    def _is_complete(self, family: _Family) -> bool:
        return all(set(f.members) <= set(family.members) for f in self.families if f.name == family.name)

    @staticmethod
    def _matches(family: _Family, indexes: Sequence[_Index]) -> Iterator[tuple[int, ...]]:
        """The parts of the actions' indexes that always name a member."""
        axes = range(len(indexes[0]))
        for part in dict.fromkeys([tuple(axes), *((axis,) for axis in axes)]):
            if all(tuple(index[axis] for axis in part) in family.members for index in indexes):
                yield part

    def _own(self, family: _Family, action: str, indexes: Sequence[_Index]) -> Iterator[Column]:
        names = list(self.loops[action])
        for part in self._matches(family, indexes):
            name = member_name(family.name, tuple(names[axis] for axis in part))
            words = f"its {family.name}" if self._plain_axis(action) else name
            own = [tuple(index[axis] for axis in part) for index in indexes]
            feature = _named(family.feature, name, words)
            if family.feature is _BOOLEAN and self._plain_axis(action):
                feature = replace(feature, words=(f"{family.name} is false for it", f"{family.name} is true for it"))
            yield feature, family.values(own)

    def _overall(self, family: _Family) -> Iterator[Column]:
        feature, values = family.feature, family.values(list(family.members))
        axis, member = next(iter(self.loops[family.name].values())), f"{family.name}[{self.other}]"
        each, (_, code) = f"for {self.other} in {axis}", _named(feature, member, "").code
        if feature.kind == "age":
            said = feature.words[1].replace("@", family.name)
            label, codes = f"age of the oldest {family.name}", (f"not any({code} {each})", f"any({code} {each})")
            yield replace(feature, label=label, code=codes, words=(f"no {said}", f"some {said}")), _most(values)
        elif feature.kind == "flag":
            said = feature.words[1].replace("@", family.name)
            words = f"{said} for none of the {axis}", f"{said} for any of the {axis}"
            yield _flag(said, (f"not any({code} {each})", f"any({code} {each})"), words), _most(values)
            number = _number(f"how many of the {axis}: {said}", f"sum({code} {each})", (0, values.shape[1]))
            words = f"{said} for fewer than {{}} of the {axis}", f"{said} for at least {{}} of the {axis}"
            yield replace(number, words=words), values.sum(axis=1, keepdims=True)
        else:
            low, high = (end * values.shape[1] for end in feature.bounds)
            total = _number(f"the sum of {family.name}", f"sum({member} {each})", (low, high), feature.kind == "whole")
            yield total, values.sum(axis=1, keepdims=True)

    def _among_others(self, family: _Family, action: str, indexes: Sequence[_Index]) -> Iterator[Column]:
        """How an action's own member compares with the rest of the family."""
        if family.feature.kind == "flag" or not all(index in family.members for index in indexes):
            return
        index = next(iter(self.loops[action])) if len(indexes) > 1 else indexes[0][0]
        own, member = f"{family.name}[{index}]", f"{family.name}[{self.other}]"
        each = f"for {self.other} in {next(iter(self.loops[family.name].values()))}"
        values, ordered = family.values(indexes), np.sort(family.values(list(family.members)), axis=1)
        if family.feature.kind == "age":
            code = f"any(age({member}) >= {{}} {each} if {self.other} != {index})"
            said = f"other {family.feature.words[1].replace('@', family.name)}"
            texts = {"code": (f"not {code}", code), "words": (f"no {said}", f"some {said}")}
            oldest = np.where(values == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
            yield replace(family.feature, label=f"age of another {family.name}", **texts), oldest  # type: ignore[arg-type]
            return
        subject = f"its {family.name}" if len(indexes) > 1 and self._plain_axis(action) else own
        for function, adjective, end in (("min", "lowest", ordered[:, :1]), ("max", "highest", ordered[:, -1:])):
            extreme = f"{function}({member} {each})"
            words = f"{subject} is not the {adjective}", f"{subject} is the {adjective}"
            yield _flag(words[1], (f"{own} != {extreme}", f"{own} == {extreme}"), words), 1.0 * (values == end)


def _most(values: Floats) -> Floats:
    return values.max(axis=1, keepdims=True)
