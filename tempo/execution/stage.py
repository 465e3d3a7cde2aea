"""One run of a policy, on which each of its sessions is played in turn.

A session is stored as a `Scene`: a situation, and the advised moves made since in the same instant. The controller
keeps to a sequence of moves that it has begun, so it is asked before each of them, just as the simulator asks it.
Setting a scene therefore costs the same however long the session has lasted.
"""

from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
from tempo_sim.protocols import Act

from tempo.compiler.dynamics import Kind, Move
from tempo.errors import InputError, TempoError, suggest
from tempo.execution.decision import FIELDS, possible_branches
from tempo.execution.gauges import quick_gauges
from tempo.execution.planned import Planner
from tempo.execution.policy import Policy
from tempo.execution.replay import Replay

_MOST_REMEMBERED = 256  # moves of one instant


class Conflict(InputError):
    """The report is well formed, but does not fit what went before."""


class Scene(NamedTuple):
    seed: int
    codes: list[int]
    ages: list[float]
    draws: list[int]  # how often each clock has started, which settles the phases that the sampled controller draws
    moves: list[tuple[int, int]]  # each with the position of its branch


class Stage:
    """For one thread at a time."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.dynamics, self.gauges = policy, policy.driver.dynamics, quick_gauges(policy.driver)
        self.live = Replay(policy.driver)
        self._settings = count(2**32, 2**20)
        self._numbers: dict[str, dict[str, int]] = {"event": {}, "action": {}, "off": {}}
        for number, move in enumerate(self.dynamics.moves):
            self._numbers[FIELDS[move.kind]][move.transition.name] = number
        self.scene = self._capture(0)

    def set(self, scene: Scene) -> None:
        self.live.restart(scene.seed, scene.codes, scene.ages, scene.draws)
        self.scene = Scene(scene.seed, scene.codes, scene.ages, scene.draws, [])
        self._forget()
        for number, branch in scene.moves:
            self.make(number, branch)

    def _capture(self, seed: int) -> Scene:
        ages = np.fmax(self.live.ages, 0.0).tolist()
        return Scene(seed, self.live.state, ages, self.live.run.clocks["draws"].tolist(), [])

    def _forget(self) -> None:
        """What the planner remembers of other scenes would break ties, and leave stale reasons."""
        self.live.run.status["firings"] = next(self._settings)
        if isinstance(self.live.planner, Planner):
            self.live.planner.memo.view(np.uint8).fill(0)

    def number(self, field: str, name: str) -> int:
        """The move that a report names under `event`, `action` or `off`."""
        plain, numbers = name.replace(" ", ""), self._numbers[field]
        if plain in numbers:
            return numbers[plain]
        other = next((other for other, names in self._numbers.items() if plain in names), None)
        what = {"event": "an event", "action": "an action", "off": "a timed action"}[field]
        remedy = f"Report it under '{other}'" if other else suggest(plain[:100], numbers)
        raise InputError(f"'{name[:100]}' is not {what}", remedy)

    def obstacle(self, number: int) -> str | None:
        """Why a move cannot be made now."""
        move, compiled = self.dynamics.moves[number], self.live.machine.moves[number]
        registers = self.live.run.registers
        if self.live.ended:
            return "the run has reached its end"
        if move.kind == Kind.FIRE:
            clock = self.live.run.clocks[number]
            if clock["alive"]:
                return None if clock["speed"] else "its rate is 0" if clock["running"] else "it is paused"
            return "it is not on" if move.transition.is_action else "its condition is false"
        if registers[compiled["enabled"]] != 1:
            is_on = move.clock is not None and self.live.run.clocks[move.clock]["alive"]
            return (
                "it is on already" if is_on else "it is not on" if move.kind == Kind.OFF else "its condition is false"
            )
        return None if registers[compiled["fits"]] == 1 else "a resource that it needs is used up"

    def possible(self) -> dict[str, dict[str, list[int]]]:
        """What could be reported next, by field, with the outcomes that it may have."""
        moves, forced = self.dynamics.moves, self.live.next_instant()
        return {
            field: {
                name: [moves[number].branches[branch].outcome for branch in possible_branches(self.live, moves[number])]
                for name, number in numbers.items()
                if (self.obstacle(number) is None if forced is None else number == forced)
            }
            for field, numbers in self._numbers.items()
        }

    def branch(self, number: int, outcome: int | None) -> int | None:
        """The branch with this outcome. Without one, a branch that stands for all; None if they lead apart."""
        move = self.dynamics.moves[number]
        branches = {move.branches[position].outcome: position for position in possible_branches(self.live, move)}
        if outcome is None:
            positions = list(branches.values()) or [0]  # with no chance at all, the move shows its fault
            return positions[0] if all(_is_alike(move, positions[0], other) for other in positions[1:]) else None
        if outcome not in branches:
            remedy = f"Give {' or '.join(map(str, branches))}: outcomes count from 0, as written"
            raise Conflict(f"{move.name} cannot have outcome {outcome} in this state", remedy)
        return branches[outcome]

    def settle(self, before: int | None = None) -> int | None:
        """Fire the events without a delay. Returns the one that stops this: `before`, or one of unknown outcome."""
        while (number := self.live.next_instant()) is not None:
            if number == before or (branch := self.branch(number, None)) is None:
                return number
            self.make(number, branch)
        return None

    def wait(self, delay: float) -> None:
        if delay > 0:
            self.live.advance(self.live.time + delay)
            self.scene = self._capture(self.scene.seed)

    def make(self, number: int, branch: int) -> None:
        kind = self.dynamics.moves[number].kind
        is_in_sequence = kind == Kind.FORCED and bool(self.scene.moves)
        if kind >= Kind.TAKE:
            with suppress(TempoError):  # what happened has happened, even where the plan has no advice
                is_in_sequence = self.live.decide(self.live.time) == Act(number)
        self.live.act_with(number, branch)
        if is_in_sequence and len(self.scene.moves) < _MOST_REMEMBERED:
            self.scene.moves.append((number, branch))
        else:
            self.scene = self._capture(self.scene.seed)
            self._forget()


def _is_alike(move: Move, one: int, other: int) -> bool:
    first, second = move.branches[one], move.branches[other]
    return first.updates == second.updates and first.renewals == second.renewals
