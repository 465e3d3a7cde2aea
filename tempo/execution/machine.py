"""A domain's moves as arrays for the kernels, with the conditions of one baseline if there is one."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tempo import operators as ops
from tempo.arrays import Floats, Ints, Records
from tempo.compiler.bytecode import Program
from tempo.compiler.dynamics import Dynamics, Kind, Move
from tempo.delays.laws import Fixed, Law
from tempo.model import expression as ex
from tempo.model.domain import Rule


def _record(wholes: str, reals: str = "") -> np.dtype:
    return np.dtype([*((name, "u4") for name in wholes.split()), *((name, "f8") for name in reals.split())], align=True)


# Fields hold registers or, in pairs such as `code` and `code_end`, ranges of another array.
_HEADER = _record("shared_end ended deciding waits faulty first_rule forced chosen", "discount")
_INPUT = _record("code code_end")
_CLOCK = _record("alive running rate quantiles quantiles_end alarms alarms_end", "fixed")
_MOVE = _record("enabled fits urgent faulty code code_end branches branches_end")
# `believed` and `hoped` are the probability and the reward that the plan was made for.
_BRANCH = _record("probability reward believed hoped updates updates_end touches touches_end")
_CHANGE = _record("target value")  # a variable and its new value, or a clock and whether it is renewed
_ALARM = _record("clock threshold register")

# A law is tabulated as its log age against its log cumulative hazard, which is straight or gently curved.
LOG_HAZARDS = (-24.0, 16.0)  # a clock that keeps its age gathers one unit of hazard with each firing
_QUANTILES = 5121


class Machine(NamedTuple):
    header: Records
    code: Records
    tables: Floats
    inputs: Records  # the code to run again when a variable or an alarm changes
    clocks: Records
    quantiles: Floats
    moves: Records
    branches: Records
    changes: Records
    rates: Records  # the reward rate, time itself, then the measures
    rules: Ints  # the move of each
    alarms: Records  # the tests of ages in the rules, clock by clock
    moving_alarms: Ints  # those whose thresholds depend on the state


def _rule_moves(dynamics: Dynamics, rules: Sequence[Rule]) -> list[tuple[int, ex.Expr]]:
    """A baseline as moves to try from the top: first off with what no rule wants, then the rules as written."""
    transitions = dynamics.domain.transitions
    starts = {m.transition.name: i for i, m in enumerate(dynamics.moves) if m.kind in (Kind.TAKE, Kind.ON)}
    wanted: dict[str, ex.Expr] = {}
    for rule in rules:
        wanted[transitions[rule.action].name] = wanted.get(transitions[rule.action].name, ex.FALSE) | rule.condition
    offs = [(i, ~wanted.get(m.transition.name, ex.FALSE)) for i, m in enumerate(dynamics.moves) if m.kind == Kind.OFF]
    tries = [*offs, *((starts[transitions[rule.action].name], rule.condition) for rule in rules)]
    return [(move, applies) for move, wish in tries if (applies := wish & dynamics.moves[move].enabled) is not ex.FALSE]


def _first_rule(dynamics: Dynamics, tries: Sequence[tuple[int, ex.Expr]]) -> ex.Expr:
    """The position of the first rule that applies, or the number of rules.

    Rules are grouped by the units that they need, since those change for all members at once.
    """
    none, by_need = len(tries), defaultdict(list)
    for position, (move, applies) in enumerate(tries):
        by_need[dynamics.moves[move].fits].append(ex.select(_surely(applies), position, none))
    firsts = (ex.select(_surely(fits), ex.combine(ops.MIN, own), none) for fits, own in by_need.items())
    return ex.combine(ops.MIN, list(firsts) or [none])


def _surely(condition: ex.Expr) -> ex.Expr:
    return condition & ~ex.undefined(condition)


def _guards(move: Move) -> tuple[ex.Expr, ...]:
    return (ex.FALSE,) * 3 if move.kind == Kind.FIRE else (move.enabled, move.fits, move.transition.urgent)


def _faulty(move: Move) -> ex.Expr:
    return ex.any_of(fault.condition for fault in move.faults)


@lru_cache(maxsize=1024)  # the plan and each baseline have a machine of their own
def _log_quantiles(law: Law) -> Floats:
    logs = np.log(np.clip(law.age_at(np.exp(np.linspace(*LOG_HAZARDS, _QUANTILES))), 1e-300, 1e300))
    return logs[[0, -1]] if np.abs(np.diff(logs, 2)).max() < 1e-12 else logs


def _stakes(move: Move, planned: Move) -> list[tuple[ex.Expr, ...]]:
    """For each branch, its probability and reward, and then those of the plan. Impossible outcomes have no branch."""
    known = {branch.outcome: branch for branch in planned.branches}
    is_alike = known.keys() == {branch.outcome for branch in move.branches}
    return [
        (b.probability, b.reward, (known[b.outcome] if is_alike else b).probability, known.get(b.outcome, b).reward)
        for b in move.branches
    ]


def assemble(dynamics: Dynamics, rules: Sequence[Rule], planned: Dynamics) -> tuple[Machine, Floats]:
    """The machine, and its registers with the constants in place. `planned` has the same moves, with other numbers."""
    stakes = [_stakes(*pair) for pair in zip(dynamics.moves, planned.moves, strict=True)]
    tries = _rule_moves(dynamics, rules)
    first_rule = _first_rule(dynamics, tries)
    alarms = [node for node in ex.walk([first_rule]) if node.op == ops.AGED]
    alarms.sort(key=lambda alarm: alarm.value)
    first_alarms = np.searchsorted([dynamics.clock_of[a.value] for a in alarms], np.arange(len(dynamics.clocks) + 1))
    faulty = ex.any_of(fault.condition for fault in dynamics.state_faults)
    overall = [dynamics.ended, dynamics.deciding, dynamics.waits, faulty, first_rule]
    rates = [dynamics.reward_rate, ex.ONE, *(measure.value for measure in dynamics.domain.measures)]
    shared = [ex.FALSE, *overall, *rates, *(alarm.args[0] for alarm in alarms)]
    shared += [part for clock in dynamics.clocks for part in (clock.alive, clock.running, clock.rate)]
    shared += [part for move in dynamics.moves for part in _guards(move)]
    segments = [
        [
            _faulty(move),
            *(e for stake in at_stake for e in stake),
            *(e for b in move.branches for e in (*b.updates.values(), *b.renewals.values())),
        ]
        for move, at_stake in zip(dynamics.moves, stakes, strict=True)
    ]
    program = Program(len(dynamics.variables), shared, segments, alarms)

    moves, branches, changes = [], [], []  # type: ignore[var-annotated]
    for move, span, at_stake in zip(dynamics.moves, program.spans, stakes, strict=True):
        own = len(branches), len(branches) + len(move.branches)
        moves.append((*(program[guard] for guard in _guards(move)), program[_faulty(move)], *span, *own))
        for branch, stake in zip(move.branches, at_stake, strict=True):
            first, middle = len(changes), len(changes) + len(branch.updates)
            changes += [(variable, program[value]) for variable, value in branch.updates.items()]
            changes += [(clock, program[branch.renewals.get(clock, ex.FALSE)]) for clock in branch.touched]
            branches.append((*(program[e] for e in stake), first, middle, middle, len(changes)))

    laws = dict.fromkeys(clock.law for clock in dynamics.clocks if clock.law and not isinstance(clock.law, Fixed))
    quantiles = [_log_quantiles(law) for law in laws]
    spans: dict[Law | None, tuple[int, int]] = dict(zip(laws, _ranges(quantiles), strict=True))
    clocks = [
        (
            program[c.alive],
            program[c.running],
            program[c.rate],
            *spans.get(c.law, (0, 0)),
            *own_alarms,
            c.law.mean if isinstance(c.law, Fixed) else 0,
        )
        for c, own_alarms in zip(dynamics.clocks, pairwise(first_alarms.tolist()), strict=True)
    ]
    dependents = program.dependents(len(dynamics.variables) + len(alarms))
    forced = len(dynamics.clocks), len(dynamics.of_kind(Kind.FIRE, Kind.FORCED))
    header = program.shared_end, *(program[part] for part in overall), *forced, dynamics.domain.objective.discount_rate
    machine = Machine(
        np.array([header], _HEADER),
        program.code[[*range(len(program.code)), *(position for some in dependents for position in some)]],
        program.tables,
        np.array(_ranges(dependents, len(program.code)), _INPUT),
        np.array(clocks, _CLOCK),
        np.concatenate([np.zeros(0), *quantiles]),
        np.array(moves, _MOVE),
        np.array(branches, _BRANCH),
        np.array(changes, _CHANGE),
        np.array([program[rate] for rate in rates], np.uint32),
        np.array([move for move, _ in tries], np.int64),
        np.array([(dynamics.clock_of[a.value], program[a.args[0]], program[a]) for a in alarms], _ALARM),
        np.flatnonzero([not alarm.args[0].is_constant for alarm in alarms]),
    )
    return machine, program.registers


def _ranges(parts: Sequence[Sequence[int] | Floats], start: int = 0) -> list[tuple[int, int]]:
    return list(pairwise(np.cumsum([start, *map(len, parts)]).tolist()))
