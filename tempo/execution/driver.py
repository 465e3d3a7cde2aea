"""A domain and one controller, made ready to run; and the errors that a run can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tempo.arrays import Ints
from tempo.compiler.dynamics import Dynamics, Kind, dynamics_of, evaluator
from tempo.errors import InputError, Place, TempoError, suggest
from tempo.execution import world
from tempo.execution.baseline import follow_rules
from tempo.execution.beliefs import Beliefs, new_beliefs
from tempo.execution.bidding import Bidder, follow_bids, new_bidder
from tempo.execution.machine import Machine, assemble
from tempo.execution.planned import NO_TABLE, Planner, follow_plan, new_planner
from tempo.execution.world import Run, Start
from tempo.model.domain import Domain, Rule

if TYPE_CHECKING:
    from tempo.execution.policy import Policy


@dataclass(frozen=True, eq=False)
class Driver:
    """It follows `policy` if there is one, and otherwise `rules`. Runs and planners are for one thread each."""

    name: str
    dynamics: Dynamics
    machine: Machine
    start: Start
    beliefs: Beliefs
    rules: Sequence[Rule] = ()
    policy: "Policy | None" = None

    @staticmethod
    def of_rules(domain: Domain, name: str, rules: Sequence[Rule]) -> "Driver":
        dynamics = dynamics_of(domain)
        beliefs = new_beliefs(dynamics, (), (), NO_TABLE, False)
        return Driver(name, dynamics, *_prepared(dynamics, rules, dynamics), beliefs, rules)

    @staticmethod
    def of_baseline(domain: Domain, name: str) -> "Driver":
        if name not in domain.baselines:
            raise InputError(
                f"The domain has no baseline '{name}'", suggest(name, domain.baselines), Place("--baseline")
            )
        return Driver.of_rules(domain, name, domain.baselines[name])

    @staticmethod
    def of_policy(domain: Domain, policy: "Policy") -> "Driver":
        """The domain may differ from the policy's own in its numbers, but not in its names."""
        dynamics, planned = dynamics_of(domain), dynamics_of(policy.domain)
        if _outline(dynamics) != _outline(planned):
            cause = "The policy was made for a domain with other variables, events or actions"
            raise InputError(cause, "Plan again, or give the same --set as when you planned")
        if _probability_asked(domain) != _probability_asked(policy.domain):  # its goal is one of the moves
            raise InputError("The policy was made for another probability", "Give the same --property, or plan again")
        if policy.is_infinite:
            cause = "The property's expectation is infinite, so the plan has no choices to follow"
            raise InputError(cause, "Plan for the probability of reaching the goal")
        beliefs = new_beliefs(
            dynamics, policy.readings, policy.phase_slots, policy.table, policy.controller == "sampled"
        )
        return Driver("planned", dynamics, *_prepared(dynamics, (), planned), beliefs, policy=policy)

    @property
    def most_in_instant(self) -> int:
        return 20_000 + 10 * len(self.machine.moves)

    @cached_property
    def starting_moves(self) -> list[int]:
        """For each action, the move that takes it or switches it on."""
        numbers = {m.transition.name: i for i, m in enumerate(self.dynamics.moves) if m.kind in (Kind.TAKE, Kind.ON)}
        return [numbers[action.name] for action in self.dynamics.domain.actions]

    @cached_property
    def starting_guards(self) -> Ints:
        """The registers that tell whether each of those is enabled, and whether it fits."""
        moves = self.machine.moves[self.starting_moves]
        return np.array([moves["enabled"], moves["fits"]], int)

    def new_planner(self) -> Planner | Bidder:
        parts = self.dynamics, self.machine, self.start.registers
        if self.policy is None:
            return new_planner(*parts, NO_TABLE, self.beliefs, (), None)
        if self.policy.market:
            return new_bidder(self.dynamics, self.policy.market, self.policy.update_interval)
        return new_planner(*parts, self.policy.table, self.beliefs, self.policy.orbits, self.policy.update_interval)

    def follow(self, run: Run, planner: Planner | Bidder, horizon: float) -> tuple[int, float]:
        """A move, or WAIT and the time at which the decision changes. A change after `horizon` may be left out."""
        if self.policy is None:
            return follow_rules(self.machine, run)
        if isinstance(planner, Bidder):
            return follow_bids(self.machine, run, planner, horizon)
        return follow_plan(self.machine, run, planner, horizon)

    def state(self, run: Run) -> list[int]:
        return run.registers[: len(self.dynamics.variables)].astype(int).tolist()

    def failure(self, run: Run) -> TempoError:
        """Why a run cannot go on."""
        dynamics, state, status = self.dynamics, self.state(run), run.status[0]
        if run.registers[self.machine.header[0]["faulty"]] == 1:
            return dynamics.explain(state, dynamics.state_faults)
        latest = np.roll(run.history["move"], -status["moves"])[-min(status["moves"], 16) :][: status["moves"]]
        moves, value = [dynamics.moves[number] for number in latest], evaluator(state)
        who = "The plan" if self.policy else f"The baseline {self.name}"
        places = {dynamics.domain.transitions[rule.action].name: rule.place for rule in self.rules}
        if status["in_instant"] > self.most_in_instant:
            names = ", ".join(dict.fromkeys(move.name for move in moves))
            if chosen := [move.transition for move in moves if move.kind >= Kind.TAKE]:
                cause = f"{who} never waits: it repeats {names} in {dynamics.describe(state)}"
                return InputError(cause, "Make each rule's action turn its condition false", places.get(chosen[0].name))
            cause = f"Time can never pass: {names} fires without end in {dynamics.describe(state)}"
            remedy = "Make the event turn its own condition false; a bounded delay that keeps its age needs a restart"
            return InputError(cause, remedy, moves[-1].transition.place)
        if run.registers[self.machine.header[0]["deciding"]] == 1 and not status["refused"]:
            due = next(m for m in dynamics.of_kind(Kind.TAKE) if value(m.available & m.transition.urgent) == 1)
            cause = f"{who} leaves the urgent action {due.name} untaken in {dynamics.describe(state)}"
            rules = ", ".join(list(places)[:8]) or "none"
            remedy = f"Add a rule that takes it whenever it is urgent (its rules: {rules})"
            return InputError(cause, remedy, places.get(due.name) or next(iter(places.values()), due.transition.place))
        return dynamics.explain(state, moves[-1].faults)


def _prepared(dynamics: Dynamics, rules: Sequence[Rule], planned: Dynamics) -> tuple[Machine, Start]:
    machine, constants = assemble(dynamics, rules, planned)
    ages = [clock.transition.initial_age for clock in dynamics.clocks]
    return machine, world.start_from(dynamics, constants, dynamics.initial, ages)


def _outline(dynamics: Dynamics) -> object:
    return [(v.name, v.low, v.high, v.labels) for v in dynamics.variables], [(m.name, m.kind) for m in dynamics.moves]


def _probability_asked(domain: Domain) -> str:
    question = domain.objective.question
    return "".join(question.text.split()) if question and question.kind == "probability" else ""
