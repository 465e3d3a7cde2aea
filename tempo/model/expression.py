"""Expressions over numbered state variables, after families and constants have been expanded.

Expressions are interned and built in a normal form: constants are folded and commutative operands sorted. So equal
expressions are one object, shared parts are computed once, and a symmetry can be tested with `is`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from operator import attrgetter
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np

from tempo import operators as ops

_TESTS = {ops.ALL, ops.ANY, ops.LESS, ops.AT_MOST, ops.EQUAL, ops.NOT, ops.UNDEFINED, ops.AGED}
_PARTIAL = {ops.DIVIDE, ops.FLOOR_DIVIDE, ops.MODULO, ops.POWER, ops.EXP, ops.LOG, ops.SQRT}
_IDENTITY = {ops.ADD: 0.0, ops.MULTIPLY: 1.0, ops.ALL: 1.0, ops.ANY: 0.0}
_ABSORBING = {ops.MULTIPLY: 0.0, ops.ALL: 0.0, ops.ANY: 1.0}
_order, _is_partial = attrgetter("order"), attrgetter("partial")


class Expr:
    """`value` is a constant's number, a variable's index, a table's entries, or the transition whose age is tested."""

    __slots__ = ("__weakref__", "args", "boolean", "is_constant", "op", "order", "partial", "value")

    def __init__(self, op: int, args: tuple[Expr, ...], value: Any, boolean: bool, partial: bool) -> None:
        self.op, self.args, self.value, self.boolean = op, args, value, boolean
        self.is_constant = op == ops.CONSTANT
        self.partial: bool = partial or any(map(_is_partial, args))  # may be undefined in some state
        # The same in every process, so that sums are always added in one order.
        self.order: int = hash((op, crc32(repr(value).encode()), *map(_order, args)))

    def __add__(self, other: Expr | float) -> Expr:
        return combine(ops.ADD, (self, other))

    def __sub__(self, other: Expr | float) -> Expr:
        return self + -_lift(other)

    def __neg__(self) -> Expr:
        return self * -1

    def __mul__(self, other: Expr | float) -> Expr:
        return combine(ops.MULTIPLY, (self, other))

    def __and__(self, other: Expr) -> Expr:
        return combine(ops.ALL, (self, other))

    def __or__(self, other: Expr) -> Expr:
        return combine(ops.ANY, (self, other))

    def __invert__(self) -> Expr:
        return apply(ops.NOT, self)

    def __lt__(self, other: Expr | float) -> Expr:
        return apply(ops.LESS, self, other)

    def __le__(self, other: Expr | float) -> Expr:
        return apply(ops.AT_MOST, self, other)

    def __gt__(self, other: Expr | float) -> Expr:
        return apply(ops.LESS, other, self)

    def __ge__(self, other: Expr | float) -> Expr:
        return apply(ops.AT_MOST, other, self)

    def equals(self, other: Expr | float) -> Expr:
        return apply(ops.EQUAL, self, other)


_interned: WeakValueDictionary[tuple[Any, ...], Expr] = WeakValueDictionary()


def _node(op: int, args: tuple[Expr, ...], value: Any = 0, boolean: bool = False, partial: bool = False) -> Expr:
    key = (op, args, value, boolean)
    found = _interned.get(key)
    if found is None:
        found = _interned[key] = Expr(op, args, value, boolean, partial)
    return found


NAN = Expr(ops.CONSTANT, (), math.nan, False, True)


@lru_cache(maxsize=4096)  # keeps the common ones alive
def constant(value: float) -> Expr:
    return _node(ops.CONSTANT, (), float(value) + 0.0, value in (0, 1)) if math.isfinite(value) else NAN


FALSE, TRUE = ZERO, ONE = constant(0), constant(1)


def _lift(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else constant(value)


def _fold(op: int, a: float, b: float) -> float:
    if op not in (ops.POWER, ops.EXP, ops.SQRT):  # only these warn, or fail on Python's floats
        return float(ops.operate(op, a, b))
    with np.errstate(all="ignore"):
        return float(ops.operate(op, np.float64(a), np.float64(b)))


def variable(index: int, boolean: bool = False) -> Expr:
    return _node(ops.VARIABLE, (), index, boolean)


def aged(transition: int, threshold: Expr) -> Expr:
    """The transition has a clock, and it is at least `threshold` old."""
    return _node(ops.AGED, (threshold,), transition, True)


def truth(value: Expr) -> Expr:
    return value if value.boolean or value is NAN else ~~value


def combine(op: int, operands: Iterable[Expr | float]) -> Expr:
    """A sum, product, minimum, maximum, conjunction or disjunction of any number of operands."""
    logical = op in (ops.ALL, ops.ANY)
    terms = [truth(_lift(operand)) if logical else _lift(operand) for operand in operands]
    numbers, rest = [term.value for term in terms if term.is_constant], [t for t in terms if not t.is_constant]
    if numbers or not rest:
        number = reduce(lambda a, b: _fold(op, a, b), numbers) if numbers else _IDENTITY.get(op, math.nan)
        if not rest or number == _ABSORBING.get(op):
            return constant(number)
        if number != _IDENTITY.get(op):
            rest.append(constant(number))
    if logical:
        distinct = set(rest)
        if any(term.op == ops.NOT and term.args[0] in distinct and not term.partial for term in distinct):
            return constant(_ABSORBING[op])
        rest = list(distinct)
    if len(rest) == 1:
        return rest[0]
    return _node(op, tuple(sorted(rest, key=_order)), boolean=logical)


def total(terms: Iterable[Expr]) -> Expr:
    return combine(ops.ADD, terms)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return combine(ops.ALL, conditions)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return combine(ops.ANY, conditions)


def apply(op: int, *operands: Expr | float) -> Expr:
    """A unary or binary operation."""
    args = tuple(map(_lift, operands))
    first, last = args[0], args[-1]
    if op == ops.UNDEFINED and not first.partial:
        return FALSE
    if first.is_constant and last.is_constant:
        return constant(_fold(op, first.value, last.value))
    if op == ops.NOT and first.op == ops.NOT and first.args[0].boolean:
        return first.args[0]
    if op == ops.EQUAL:
        if first is last and not first.partial:
            return TRUE
        first, last = args = tuple(sorted(args, key=lambda arg: (arg.is_constant, arg.order)))
        if last.is_constant and first.boolean and last.boolean:
            return first if last is TRUE else ~first
        if last.is_constant and first.op == ops.TABLE and not first.partial and first.value.count(last.value) == 1:
            return first.args[0].equals(first.value.index(last.value))
    by_constant = op in (ops.DIVIDE, ops.FLOOR_DIVIDE, ops.MODULO) and last.is_constant and last is not ZERO
    return _node(op, args, boolean=op in _TESTS, partial=op in _PARTIAL and not by_constant)


def undefined(value: Expr) -> Expr:
    return apply(ops.UNDEFINED, value)


def select(condition: Expr, then: Expr | float, otherwise: Expr | float) -> Expr:
    condition, then, otherwise = truth(condition), _lift(then), _lift(otherwise)
    if condition.is_constant:
        return NAN if condition is NAN else then if condition is TRUE else otherwise
    if then is otherwise and not condition.partial:
        return then
    if otherwise is FALSE and then.boolean and not condition.partial:
        return condition & then
    return _node(ops.SELECT, (condition, then, otherwise), boolean=then.boolean and otherwise.boolean)


def table(index: Expr, entries: Iterable[float]) -> Expr:
    """`entries[index]`, for an index that is in range wherever it is defined. The entries are finite."""
    values = tuple(map(float, entries))
    if index.is_constant:
        return constant(values[int(index.value)]) if 0 <= index.value < len(values) else NAN
    if index.op == ops.TABLE:
        return table(index.args[0], (values[int(inner)] for inner in index.value))
    if len(set(values)) == 1 and not index.partial:
        return constant(values[0])
    if values == tuple(range(len(values))):
        return index
    return _node(ops.TABLE, (index,), values)


def walk(roots: Iterable[Expr], known: Container[Expr] = ()) -> Iterator[Expr]:
    """Each part once, operands first, leaving out what is `known`. It does not recurse, so depth is no limit."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen and node not in known:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in node.args)


def reads(*roots: Expr) -> set[int]:
    return {node.value for node in walk(roots) if node.op == ops.VARIABLE}


def rebuild(node: Expr, args: tuple[Expr, ...]) -> Expr:
    if node.op in ops.COMMUTATIVE:
        return combine(node.op, args)
    if node.op == ops.SELECT:
        return select(*args)
    if node.op == ops.TABLE:
        return table(args[0], node.value)
    return aged(node.value, *args) if node.op == ops.AGED else apply(node.op, *args)


def substitution(replacements: Mapping[int, Expr]) -> Callable[[Expr], Expr]:
    """A function that replaces variables all at once, and remembers its work from one call to the next."""
    done: dict[Expr, Expr] = {}

    def substitute(root: Expr) -> Expr:
        if root.is_constant:
            return root
        for node in walk([root], done):
            if node.op == ops.VARIABLE:
                done[node] = replacements.get(node.value, node)
            else:
                args = tuple(done[arg] for arg in node.args)
                done[node] = node if args == node.args else rebuild(node, args)
        return done[root]

    return substitute


def facts(condition: Expr) -> dict[int, Expr]:
    """The variables whose value plainly follows from the condition."""
    known, stack = {}, [condition]
    while stack:
        node = stack.pop()
        if node.op == ops.ALL:
            stack.extend(node.args)
        elif node.op == ops.VARIABLE:
            known[node.value] = TRUE
        elif node.op == ops.NOT and node.args[0].op == ops.VARIABLE:
            known[node.args[0].value] = FALSE
        elif node.op == ops.EQUAL and node.args[0].op == ops.VARIABLE and node.args[1].is_constant:
            known[node.args[0].value] = node.args[1]
    return known
