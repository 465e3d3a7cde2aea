"""Why the controller acts, in words."""

import math

from tempo import wording
from tempo.compiler.dynamics import Kind, Move
from tempo.engines.approximate.market import NEUTRAL, TAKES, supply
from tempo.execution.bidding import Bidder
from tempo.execution.live import Live

_MOST_AGES = 4
_STEPS = {Kind.FORCED: "{} happens", Kind.ON: "switch on {}", Kind.OFF: "switch off {}"}


def step_in_words(move: Move) -> str:
    return _STEPS.get(move.kind, "{}").format(move.transition.name)


def ages_in_words(live: Live) -> str:
    """The ages that the controller looks at, oldest first. In a fleet, those of the part that has just won."""
    planner = live.planner
    if isinstance(planner, Bidder):
        part = planner.status[0]["part"]
        return _ages_of(live, _timers(planner, part) if part >= 0 else [])
    return _ages_of(live, planner.beliefs.readers["clock"].tolist())


def _timers(bidder: Bidder, part: int) -> list[int]:
    own = bidder.market.parts[part]
    return bidder.market.timers["clock"][own["timers"] : own["timers_end"]].tolist()


def _ages_of(live: Live, read: list[int]) -> str:
    clocks, unit = live.driver.dynamics.clocks, live.driver.dynamics.domain.time_unit
    ages = {clock: age for clock, age in zip(read, live.ages.take(read).tolist(), strict=True) if age > 0}
    read = sorted(ages, key=ages.__getitem__, reverse=True)
    shown = [
        f"the {clocks[c].transition.name} clock is at {wording.duration(ages[c], unit, 3)}" for c in read[:_MOST_AGES]
    ]
    return wording.listing(shown + [""] * (len(read) - len(shown)), _MOST_AGES)


def _reason_to_bid(live: Live, bidder: Bidder) -> str:
    """For the move that the controller has just chosen."""
    status, market, dynamics = bidder.status[0], bidder.market, live.driver.dynamics
    if status["offer"] < 0:
        return "An urgent action keeps time from passing."
    offer, step = market.offers[status["offer"]], step_in_words(dynamics.moves[status["move"]])
    since = f" now that {ages}" if (ages := ages_in_words(live)) else " in this state"
    sense = market.claims[offer["claim"]]["sense"]
    if sense == NEUTRAL:
        return f"To {step} beats waiting{since}, by the approximate plan for its part."
    needs = market.needs[offer["claim"]]
    units = wording.listing([name for name, need in zip(supply(market, dynamics.domain), needs, strict=True) if need])
    if sense == TAKES:
        return f"To {step} pays{since}, and no other work would make better use of {units}."
    if status["rival"] < 0:
        return f"To {step} beats going on{since}, counting its use of {units}."
    wanted = max((book for book in bidder.books if book["part"] == status["rival"]), key=lambda book: book["rank"])
    move = market.moves[market.parts[status["rival"]]["moves"] + market.offers[wanted["offer"]]["role"]]
    return f"To {step} frees {units} to {step_in_words(dynamics.moves[move])}, which gains more from it."


def reason_to_act(live: Live) -> str:
    if isinstance(live.planner, Bidder):
        return _reason_to_bid(live, live.planner)
    search = live.planner.search
    root = search.nodes[0]
    step = step_in_words(live.driver.dynamics.moves[search.edges[root["choice"]]["move"]])
    since = f" now that {ages}" if (ages := ages_in_words(live)) else " in this state"
    if not root["can_wait"]:
        return f"An urgent action keeps time from passing, and to {step} is the best way on{since}."
    if root["waiting"] == -math.inf:
        return f"Waiting might never reach the end, and to {step} is the best way on{since}."
    return f"To {step} beats waiting{since}."
