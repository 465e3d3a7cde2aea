"""Read off an approximate plan when it makes each move: in which situations, from which age, and how pressingly."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tempo import wording
from tempo.arrays import Records
from tempo.compiler.dynamics import Dynamics, Move
from tempo.engines.approximate.market import NEUTRAL, TAKES, Market, ranks, supply
from tempo.execution.policy import Policy
from tempo.execution.reasons import step_in_words
from tempo.explaining.advice import Occasion
from tempo.model import expression as ex

SUM = "the sum over the others"
_MOST_OCCASIONS = 3000


def family_of(move: Move) -> str:
    return step_in_words(move).partition("[")[0]


class _Reader:
    def __init__(self, dynamics: Dynamics, market: Market) -> None:
        self.dynamics, self.market, self.ranks = dynamics, market, ranks(market)
        self.sharers, self.is_own = defaultdict(list), np.bincount(market.timers["clock"]) == 1
        for part in market.parts:
            for share in self.of(part, "shares"):
                self.sharers[share["signal"]].append((part, share["table"]))
        claims, bids = market.claims[market.offers["claim"]], market.offers["bid"]
        self.senses, self.needs = claims["sense"], market.needs[market.offers["claim"]]
        self.roles = market.offers["role"]
        # Whether each offer is made when its units are the last ones, and when all are free.
        self.wanted = [
            (self.senses == NEUTRAL) | np.where(self.senses == TAKES, bids > bar, bids < bar)
            for bar in (claims["toll"], claims["toll"] - claims["slope"])
        ]

    def of(self, part: np.void, name: str) -> Records:
        return getattr(self.market, name)[part[name] : part[f"{name}_end"]]

    def lengths(self, part: np.void) -> list[int]:
        own = (self.dynamics.variables[position] for position in self.of(part, "digits")["variable"])
        watches = self.of(part, "watches")
        return [*(v.high - v.low + 1 for v in own), *(watches["levels_end"] - watches["levels"]).tolist()]

    def own_codes(self, part: np.void, situation: int) -> dict[int, int]:
        pairs = zip(self.of(part, "digits").tolist(), self.lengths(part), strict=False)
        return {variable: low + situation // stride % length for (variable, low, stride), length in pairs}

    def surroundings(self, part: np.void, situation: int) -> tuple[dict[int, int], list[str]] | None:
        """The codes of all the variables that the part sees, and the sums in words. None if a neighbour is never so."""
        codes, sums = self.own_codes(part, situation), []
        for watch in self.of(part, "watches"):
            level = self.market.numbers[
                watch["levels"] + situation // watch["stride"] % (watch["levels_end"] - watch["levels"])
            ]
            if len(sharers := self.sharers[watch["signal"]]) > 1:
                sums.append(f"{SUM} is {wording.number(level, 3)}")
                continue
            other, table = sharers[0]
            size = math.prod(self.lengths(other)[: len(self.of(other, "digits"))])
            shown = np.flatnonzero(self.market.numbers[table:][:size] == level).tolist()
            known = self.market.cells["known"][
                self.market.situations["cell"][other["situations"] :][: math.prod(self.lengths(other))]
            ]
            if not (states := [self.own_codes(other, own) for own in shown if known[own::size].any()]):
                return None
            codes |= {
                variable: code for variable, code in states[0].items() if all(s[variable] == code for s in states)
            }
        return codes, sums

    def fact(self, position: int, code: int) -> str:
        variable, is_switch = self.dynamics.variables[position], position >= len(self.dynamics.domain.variables)
        return f"{variable.name} is {('off', 'on')[code] if is_switch else variable.show(code)}"

    def occasions(self, part: np.void, alike: int) -> Iterator[Occasion]:
        """For each move and situation, along the own clock that calls for it soonest while any others are new."""
        market, timers, by_move = self.market, self.of(part, "timers"), defaultdict(list)
        for number in range(min(math.prod(self.lengths(part)), _MOST_OCCASIONS)):
            situation = market.situations[part["situations"] + number]
            spans = market.spans[situation["spans"] :][: len(timers)]
            ageing = np.flatnonzero((spans > 1) & self.is_own[timers["clock"]])
            lines = [
                (timers[axis], market.cells[situation["cell"] + spans[:axis].prod() * np.arange(spans[axis])])
                for axis in sorted(ageing, key=lambda axis: -spans[axis])
            ] or [(None, market.cells[situation["cell"] :][:1])]
            if not lines[0][1]["known"].any() or not (seen := self.surroundings(part, number)):
                continue
            facts = [*(self.fact(*pair) for pair in seen[0].items()), *seen[1]]
            given = ex.substitution({position: ex.constant(code) for position, code in seen[0].items()})
            is_alone = int((spans > 1).sum()) < 2
            for role, move in enumerate(self.dynamics.moves[each] for each in self.of(part, "moves")):
                if found := [each for line in lines if (each := self.along(*line, role, move, is_alone))]:
                    by_move[role].append((facts, min(found, key=lambda pair: pair[0])[1]))
                elif given(move.enabled) is not ex.FALSE:
                    by_move[role].append((facts, Occasion(family_of(move), step_in_words(move))))
        for listed in by_move.values():
            common = set.intersection(*(set(facts) for facts, _ in listed))
            for facts, occasion in listed:
                yield replace(occasion, alike=alike, facts=tuple(fact for fact in facts if fact not in common))

    def along(
        self, timer: np.void | None, cells: Records, role: int, move: Move, is_alone: bool
    ) -> tuple[float, Occasion] | None:
        """The share of the timer's phases that pass before the move is made, and the occasion. None if not offered."""
        offers = {
            phase: offer
            for phase, (first, end, *_) in enumerate(cells.tolist())
            for offer in range(first, end)
            if self.roles[offer] == role
        }
        if not offers:
            return None
        phases, is_best = len(cells), is_alone and set(offers.values()) <= set(cells["offers"])
        edges = [0.0] if timer is None else self.market.numbers[timer["edges"] :][:phases].tolist()
        last, free = ([phase for phase, offer in offers.items() if wanted[offer]] for wanted in self.wanted)
        needs = zip(supply(self.market, self.dynamics.domain), self.needs[offers[min(offers)]], strict=True)

        def end(made: list[int]) -> float | None:
            is_one_span = is_best and made and len(made) == made[-1] + 1 - made[0]
            return edges[made[-1] + 1] if is_one_span and made[-1] + 1 < phases else None

        is_lasting = not last or len(last) == phases - last[0]
        return min(last, default=phases) / phases, Occasion(
            family_of(move),
            step_in_words(move),
            clock="" if timer is None else self.dynamics.clocks[timer["clock"]].transition.name,
            age=edges[last[0]] if last else None,
            age_if_free=edges[free[0]] if free else None,
            until=end(last),
            until_if_free=end(free),
            is_simple=is_best and is_lasting,
            if_others_new=not is_alone and is_lasting and all(offers[p] == cells["offers"][p] for p in last[:1]),
            needs=tuple(resource for resource, need in needs if need),
            ranks=tuple((edges[p], float(self.ranks[offers[p]])) for p in last if self.senses[offers[p]] == TAKES),
        )


def occasions(policy: Policy) -> list[Occasion]:
    """Of the first part of each kind. Stopping work is listed only where the plan does so unasked."""
    assert policy.market
    reader, found = _Reader(policy.driver.dynamics, policy.market), list[Occasion]()
    _, firsts, counts = np.unique(policy.market.parts["situations"], return_index=True, return_counts=True)
    for first, count in zip(firsts, counts.tolist(), strict=True):
        if len(found) < _MOST_OCCASIONS:
            own = list(reader.occasions(policy.market.parts[first], count))
            made = {each.action for each in own if each.age is not None or not each.family.startswith("switch off ")}
            found += [each for each in own if each.action in made]
    return found
