"""Syntax trees to `Expr`, with constants, families and generators expanded."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tempo import operators as ops
from tempo.errors import InputError, Place, suggest
from tempo.model import expression as ex
from tempo.model import syntax
from tempo.model.document import Node
from tempo.model.domain import Index
from tempo.model.expression import Expr
from tempo.model.syntax import excerpt, is_call
from tempo.model.terms import Symbol, Term, code_of, matches

if TYPE_CHECKING:
    from tempo.model.namespace import Namespace

MOST_ELEMENTS = 100_000
_STEPS_OF_A_TURN = 3  # of a loop as plain as sum(up[i] for i in pumps)

_ARITHMETIC = {ast.Div: ops.DIVIDE, ast.FloorDiv: ops.FLOOR_DIVIDE, ast.Mod: ops.MODULO, ast.Pow: ops.POWER}
_FUNCTIONS = {"abs": ops.ABS, "floor": ops.FLOOR, "ceil": ops.CEIL, "exp": ops.EXP, "log": ops.LOG, "sqrt": ops.SQRT}
_AGGREGATES = {"sum": ops.ADD, "any": ops.ANY, "all": ops.ALL, "min": ops.MIN, "max": ops.MAX}
_TRUTHS = {"true": ex.TRUE, "false": ex.FALSE, "TRUE": ex.TRUE, "FALSE": ex.FALSE}
_WORTH_SHARING = ast.Call, ast.Compare, ast.Subscript
_AGE_USE = "Compare it directly, as in age(clock) >= x or age(clock) < x"
_NO_AGES = (
    "Only a baseline reads ages, as in age(clock) >= x. Elsewhere, let an event with after: fixed(x) set a variable"
)


@dataclass(slots=True)
class Scope:
    """Where an expression stands: its place, and the indices that are bound there."""

    names: Namespace
    place: Place
    bound: Mapping[str, int | str] = field(default_factory=dict)
    allows_age: bool = False
    sizes: Mapping[str, int] = field(default_factory=dict)  # of the sets that those indices run over

    def at(self, place: Place) -> Scope:
        return Scope(self.names, place, self.bound, self.allows_age, self.sizes)

    def error(self, cause: str, remedy: str) -> InputError:
        where = ", ".join(f"{name} = {element}" for name, element in self.bound.items())
        return InputError(f"{cause} (for {where})" if where else cause, remedy, self.place)

    def parse(self, text: str) -> ast.expr:
        return syntax.expression(text, self.place)

    # What the sections of a domain ask for

    def read(self, node: Node) -> Expr:
        here = self.at(node.place)
        value = here.number(here.parse(node.text("An expression")))
        if value is ex.NAN:
            raise here.error("The expression is undefined or too large", "Look for a division by zero or an overflow")
        return value

    def number(self, node: ast.expr) -> Expr:
        term = self.term(node)
        if isinstance(term, Symbol):
            cause = f"'{excerpt(node)}' is a name from a list, not a number or a condition"
            raise self.error(cause, f"Compare it, as in x == {min(term.names)}")
        return term

    def condition(self, node: ast.expr) -> Expr:
        return ex.truth(self.number(node))

    def fixed(self, node: ast.expr, what: str) -> float:
        return self.settled(self.number(node), what)

    def settled(self, value: Expr, what: str) -> float:
        if not value.is_constant:
            raise self.error(f"{what} depends on the state", "Use numbers and constants only")
        if value is ex.NAN:
            raise self.error(f"{what} is undefined or too large", "Look for a division by zero or an overflow")
        return float(value.value)

    def whole(self, node: ast.expr, what: str) -> int:
        value = self.fixed(node, what)
        if not value.is_integer() or abs(value) > 2**53:
            raise self.error(f"{what} must be a whole number, and is {value:g}", "Use // or floor()")
        return int(value)

    def elements(self, node: ast.expr) -> tuple[int | str, ...]:
        """The elements of a set: its name, a range, or a list."""
        if isinstance(node, ast.Name):
            return self.names.elements(node.id, self)
        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            elements = tuple(self._element(self.term(entry)) for entry in node.elts)
            if None not in elements:
                return elements  # type: ignore[return-value]
        elif is_call(node, "range") and 1 <= len(node.args) <= 3:
            limits = [self.whole(arg, "An argument of range") for arg in node.args]
            if limits[2:] != [0]:
                if len(range(*limits)) > MOST_ELEMENTS:
                    raise self.error(f"The set has over {MOST_ELEMENTS:,} elements", "Make it smaller")
                return tuple(range(*limits))
        raise self.error(f"'{excerpt(node)}' is not a set", "Write range(n), range(1, n + 1) or a list")

    def bindings(self, name: str, elements: ast.expr) -> Iterator[Scope]:
        self.names.check_index_name(name, self)
        values = self._repeated(elements, _STEPS_OF_A_TURN)
        sizes = {**self.sizes, name: len(values)}
        return (Scope(self.names, self.place, {**self.bound, name: v}, self.allows_age, sizes) for v in values)

    def _repeated(self, node: ast.expr, steps: int = 1) -> tuple[int | str, ...]:
        """The elements of a set to loop over. Loops that are too large are refused early."""
        elements = self.elements(node)
        self.names.spend(len(elements), self, foreseen=math.prod(self.sizes.values()) * len(elements) * steps)
        return elements

    def references(self, node: ast.expr) -> tuple[str, list[tuple[Index, Expr]]]:
        """The family that a name or subscript refers to, and each member it may mean with the condition for that."""
        if isinstance(node, ast.Name):
            return node.id, [((), ex.TRUE)]
        if not (isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)):
            raise self.error(f"'{excerpt(node)}' is not a name", "Write a name such as up, up[i] or link[i, j]")
        name = node.value.id
        terms = [self.term(part) for part in syntax.subscripts(node)]
        index = tuple(self._element(term) for term in terms)
        if None not in index:
            return name, [(index, ex.TRUE)]  # type: ignore[list-item]
        members = self.names.members_like(name, index, self)
        self.names.spend(len(members), self)
        cases = [(member, ex.all_of(map(matches, terms, map(self.names.term, member)))) for member in members]
        if not (possible := [(member, match) for member, match in cases if match is not ex.FALSE]):
            raise self.error(f"'{ast.unparse(node)}' can be no member of {name}", "Check the subscript")
        return name, possible

    def _element(self, term: Term) -> int | str | None:
        if isinstance(term, Symbol):
            return term.name
        if term.is_constant and not term.value.is_integer():
            raise self.error(f"The index {term.value:g} is not a whole number", "Use // to divide")
        return int(term.value) if term.is_constant else None

    # The syntax

    def term(self, node: ast.expr) -> Term:
        self.names.spend(1, self)
        try:
            return self._shared(node) if self.bound and isinstance(node, _WORTH_SHARING) else self._term(node)
        except RecursionError:
            raise InputError(*syntax.TOO_DEEP, self.place) from None

    def _shared(self, node: ast.expr) -> Term:
        """A part that leaves out an index is worked out once for all its values: a sum in a family costs n, not n²."""
        used = syntax.names_in(node)
        if used.issuperset(self.bound):
            return self._term(node)
        key = node, self.allows_age, *(entry for entry in self.bound.items() if entry[0] in used)
        if key not in self.names.shared:
            sizes = {name: size for name, size in self.sizes.items() if name in used}
            self.names.shared[key] = Scope(self.names, self.place, self.bound, self.allows_age, sizes)._term(node)
        return self.names.shared[key]

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(id=name) if name in self.bound:
                return self.names.term(self.bound[name])
            case ast.Constant(value=int() | float() as value):
                return ex.constant(value if abs(value) < 1e308 else math.nan)
            case ast.Name(id=name) if name in _TRUTHS:
                return _TRUTHS[name]
            case ast.Name() | ast.Subscript():
                name, members = self.references(node)
                cases = [(match, self.names.value(name, index, self)) for index, match in members]
                return cases[0][1] if cases[0][0] is ex.TRUE else self._choose(cases, None)
            case ast.UnaryOp(op=ast.Not()):
                return ~self.number(node.operand)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return self.number(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()):
                return self._chain(node)
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                return ex.apply(_ARITHMETIC[type(node.op)], self.number(node.left), self.number(node.right))
            case ast.BoolOp():
                return self._logic(node)
            case ast.Compare():
                return self._comparisons(node)
            case ast.IfExp():
                return self._conditional(node)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(name, node.args)
            case ast.Constant(value=str() as text):
                raise self.error(f"Quoted text is not a value: '{excerpt(text)}'", "Write the name without quotes")
            case ast.Tuple():
                raise self.error("A comma cannot stand here", syntax.DECIMALS)
            case ast.BinOp(op=ast.BitXor()):
                raise self.error("'^' is not part of the language", "Write ** for a power")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert()):
                raise self.error("&, | and ~ are not part of the language", "Write 'and', 'or' and 'not'")
        remedy = "Use numbers, names, + - * / // % **, comparisons, and, or, not, if-else and the listed functions"
        raise self.error(f"'{excerpt(node)}' is not part of the language", remedy)

    def _chain(self, node: ast.BinOp) -> Expr:
        is_product = isinstance(node.op, ast.Mult)
        rest: ast.expr = node
        terms = []
        while isinstance(rest, ast.BinOp) and isinstance(rest.op, ast.Mult if is_product else ast.Add | ast.Sub):
            terms.append(-self.number(rest.right) if isinstance(rest.op, ast.Sub) else self.number(rest.right))
            rest = rest.left
        return ex.combine(ops.MULTIPLY if is_product else ops.ADD, [self.number(rest), *reversed(terms)])

    def _logic(self, node: ast.BoolOp) -> Expr:
        is_and, operands = isinstance(node.op, ast.And), []
        for value in node.values:
            operands.append(self.number(value))
            if ex.truth(operands[-1]) is (ex.FALSE if is_and else ex.TRUE):
                break
        if all(operand.boolean for operand in operands):
            return ex.all_of(operands) if is_and else ex.any_of(operands)
        result = operands.pop()
        for operand in reversed(operands):
            result = ex.select(operand, result, operand) if is_and else ex.select(operand, operand, result)
        return result

    def _conditional(self, node: ast.expr) -> Term:
        cases = []
        while isinstance(node, ast.IfExp):
            condition = self.condition(node.test)
            if condition is not ex.TRUE and condition is not ex.FALSE:
                cases.append((condition, self.term(node.body)))
            node = node.body if condition is ex.TRUE else node.orelse
        return self._choose(cases, self.term(node))

    def _choose(self, cases: list[tuple[Expr, Term]], otherwise: Term | None) -> Term:
        terms = [term for _, term in cases] + ([] if otherwise is None else [otherwise])
        symbols = [term for term in terms if isinstance(term, Symbol)]
        if 0 < len(symbols) < len(terms):
            raise self.error("The branches mix numbers with names from a list", "Make them all of one kind")
        result = ex.NAN if otherwise is None else code_of(otherwise)
        for condition, term in reversed(cases):
            result = ex.select(condition, code_of(term), result)
        return Symbol(result, frozenset().union(*(symbol.names for symbol in symbols))) if symbols else result

    def _comparisons(self, node: ast.Compare) -> Expr:
        results = []
        for left, op, right in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
            results.append(self._compare(left, op, right))
            if results[-1] is ex.FALSE:
                break
        return ex.all_of(results)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Expr:
        if isinstance(op, ast.Gt | ast.GtE):
            left, right, op = right, left, ast.Lt() if isinstance(op, ast.Gt) else ast.LtE()
        if isinstance(op, ast.Lt | ast.LtE):
            if self.allows_age and is_call(right, "age"):
                return self._aged(right, left, older=True)
            if self.allows_age and is_call(left, "age"):
                return self._aged(left, right, older=False)
            return ex.apply(ops.LESS if isinstance(op, ast.Lt) else ops.AT_MOST, self.number(left), self.number(right))
        if isinstance(op, ast.Is | ast.IsNot):
            raise self.error("'is' is not part of the language", "Write == or !=")
        term = self.term(left)
        if isinstance(op, ast.Eq | ast.NotEq):
            same = self._equal(term, right)
        elif isinstance(right, ast.Tuple | ast.List | ast.Set):
            same = ex.any_of(self._equal(term, entry) for entry in right.elts)
        else:
            same = ex.any_of(matches(term, self.names.term(element)) for element in self._repeated(right))
        return ~same if isinstance(op, ast.NotEq | ast.NotIn) else same

    def _equal(self, left: Term, node: ast.expr) -> Expr:
        right = self.term(node)
        if isinstance(left, Symbol) != isinstance(right, Symbol):
            raise self.error("A name from a list is compared with a number", "Compare like with like")
        if isinstance(left, Symbol) and isinstance(right, Symbol) and not left.code.is_constant:
            is_literal = isinstance(node, ast.Name) and {node.id} == right.names
            if is_literal and left.names.isdisjoint(right.names):
                name = min(right.names)
                raise self.error(f"The left side can never be '{name}'", suggest(name, sorted(left.names)))
        return matches(left, right)

    def _aged(self, call: ast.Call, threshold: ast.expr, older: bool) -> Expr:
        plain = replace(self, allows_age=False)
        if len(call.args) != 1:
            raise self.error("age takes one clock", _AGE_USE)
        name, members = plain.references(call.args[0])
        limit, tests = plain.number(threshold), []
        for index, match in members:
            clock = self.names.clock(name, index, self)
            reached = ex.aged(clock, limit)
            tests.append(match & (reached if older else ex.aged(clock, ex.ZERO) & ~reached))
        return ex.any_of(tests)

    def _call(self, name: str, args: list[ast.expr]) -> Expr:
        if name == "age":
            raise self.error("age cannot be used in this way", _AGE_USE if self.allows_age else _NO_AGES)
        if name in _FUNCTIONS:
            if len(args) != 1:
                raise self.error(f"{name} takes one argument", f"Write {name}(x)")
            return ex.apply(_FUNCTIONS[name], self.number(args[0]))
        if name not in _AGGREGATES:
            raise self.error(f"Unknown function '{name}'", suggest(name, [*_FUNCTIONS, *_AGGREGATES]))
        op = _AGGREGATES[name]
        match args:
            case [ast.GeneratorExp() | ast.ListComp() as loop]:
                terms = [(kept, scope.number(loop.elt)) for scope, kept in self._loop(loop.generators, ex.TRUE)]
            case [ast.List() | ast.Tuple() as entries]:
                terms = [(ex.TRUE, self.number(entry)) for entry in entries.elts]
            case [_, _, *_] if op in (ops.MIN, ops.MAX):
                terms = [(ex.TRUE, self.number(arg)) for arg in args]
            case _:
                raise self.error(f"{name} needs a generator", f"Write {name}(x[i] for i in a_set)")
        if op in (ops.MIN, ops.MAX):  # undefined where nothing is kept
            beyond = 1e308 if op == ops.MIN else -1e308
            best = ex.combine(op, (ex.select(kept, value, beyond) for kept, value in terms))
            return ex.select(ex.any_of(kept for kept, _ in terms), best, ex.NAN)
        return ex.combine(op, (ex.select(kept, value, op == ops.ALL) for kept, value in terms))

    def _loop(self, clauses: list[ast.comprehension], kept: Expr) -> Iterator[tuple[Scope, Expr]]:
        if not clauses:
            yield self, kept
            return
        first = clauses[0]
        if not isinstance(first.target, ast.Name):
            raise self.error("A generator binds one name at a time", "Write 'for i in a for j in b'")
        for scope in self.bindings(first.target.id, first.iter):
            passes = kept
            for test in first.ifs:
                passes = passes if passes is ex.FALSE else passes & scope.condition(test)
            if passes is not ex.FALSE:
                inner = replace(scope, sizes={}) if first.ifs else scope  # a test may let few turns through
                yield from inner._loop(clauses[1:], passes)
