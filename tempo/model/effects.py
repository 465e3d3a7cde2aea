"""What a firing does: its outcomes, with their lump sums, assignments and restarts."""

import ast
from dataclasses import replace

from tempo.errors import InputError
from tempo.model import expression as ex
from tempo.model.document import Node
from tempo.model.domain import Assignment, Outcome
from tempo.model.grounding import Scope
from tempo.model.keys import each_target
from tempo.model.syntax import excerpt, statements
from tempo.model.variables import held_for

EFFECT_KEYS = ("do", "reward", "cost", "restarts")
NOTHING = Outcome(ex.ONE, ex.ZERO, (), ())


def read_outcomes(fields: dict[str, Node], scope: Scope) -> tuple[Outcome, ...]:
    own = _with_effects(NOTHING, fields, scope)
    if "outcomes" not in fields:
        return (own,)
    outcomes = []
    for node in fields["outcomes"].items():
        parts = node.mapping("an outcome", ("probability", *EFFECT_KEYS))
        if "probability" not in parts:
            raise node.error("The outcome has no 'probability'", "Add one")
        base = replace(own, probability=scope.read(parts["probability"]))
        is_ruled_out = scope.bound and base.probability is ex.ZERO
        outcomes.append(base if is_ruled_out else _with_effects(base, parts, scope))
    if not outcomes:
        raise fields["outcomes"].error("'outcomes' is empty", "List some, or remove it")
    return tuple(outcomes)


def has_reward(fields: dict[str, Node]) -> bool:
    outcomes = (node.value for node in listed(fields, "outcomes") if isinstance(node.value, dict))
    return any("reward" in keys for keys in (fields, *outcomes))


def listed(fields: dict[str, Node], key: str) -> list[Node]:
    return fields[key].items() if key in fields else []


def _with_effects(base: Outcome, fields: dict[str, Node], scope: Scope) -> Outcome:
    gained, paid = (scope.read(fields[key]) if key in fields else ex.ZERO for key in ("reward", "cost"))
    assignments, restarts = list(base.assignments), list(base.restarts)
    for node in listed(fields, "do"):
        for statement in statements(node.text("An assignment"), node.place):
            assignments += _assignments(statement, scope.at(node.place))
    for node in listed(fields, "restarts"):
        here = scope.at(node.place)
        for clock, inner in each_target(here.parse(node.text("A clock")), here):
            name, members = inner.references(clock)
            restarts += [(scope.names.clock(name, index, inner), match) for index, match in members]
            # A subscript that matches no clock makes the firing undefined, which is reported where it happens.
            gained = ex.select(ex.any_of(match for _, match in members), gained, ex.NAN)
    return Outcome(base.probability, base.reward + (gained - paid), tuple(assignments), tuple(restarts))


def _assignments(statement: ast.stmt, scope: Scope) -> list[Assignment]:
    match statement:
        case ast.Assign(targets=[targets], value=value):
            change = None
        case ast.AugAssign(target=targets, op=ast.Add() | ast.Sub() as change, value=value):
            pass
        case _:
            raise InputError(
                f"'{excerpt(statement)}' is not an assignment", "Write x = 1, x += 1 or x -= 1", scope.place
            )
    return [
        assignment
        for target, inner in each_target(targets, scope)
        for assignment in _assigned(target, ast.BinOp(target, change, value) if change else value, inner)
    ]


def _assigned(target: ast.expr, value: ast.expr, scope: Scope) -> list[Assignment]:
    name, members = scope.references(target)
    positions = [scope.names.variable(name, index, scope) for index, _ in members]
    term, has_target = scope.term(value), ex.any_of(match for _, match in members)
    # A subscript that matches no member makes the conditions undefined, which is reported where it happens.
    return [
        Assignment(at, held_for(scope.names.variables[at], term, scope), ex.select(has_target, match, ex.NAN))
        for at, (_, match) in zip(positions, members, strict=True)
    ]
