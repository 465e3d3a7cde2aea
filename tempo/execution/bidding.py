"""The controller of an approximate plan: the parts bid for the resources, and the highest bid that fits wins.

Moves that need no more units come first, then those that free some. A part gives up its units to a higher bid that is
blocked, if it has a move for that. Guards and resources are always tested on the true state. To find when its decision
will change, the controller steps through the edges of all age phases in order of time.
"""

import math
from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Records
from tempo.compiler.dynamics import Dynamics
from tempo.engines.approximate.market import FREES, LIMIT, NEUTRAL, TAKES, Market, supply
from tempo.execution import ledger, tracking
from tempo.execution.baseline import WAIT
from tempo.execution.machine import Machine
from tempo.execution.tournament import time_of
from tempo.execution.tracking import Tracker, new_tracker
from tempo.execution.world import Run
from tempo.jit import inlined, inlined_kernel, int64

# `part` and `offer` made the last move, and `rival` is the part that it made way for; each may be -1.
_STATUS = np.dtype(
    [
        *((name, "f8") for name in ("interval", "floor", "rank", "born", "highest_blocked", "lowest_holder")),
        *((name, "i8") for name in ("unknown", "looks", "effort", "can_free", "move", "part", "offer", "rival")),
    ]
)
# For each claim: the bid to pass, and the highest offer that is blocked or the lowest that holds on to its units.
_BOOK = np.dtype([("bar", "f8"), ("rank", "f8"), *((name, "i8") for name in ("has_room", "part", "offer"))])
_MOST_TURNS = 64  # of one part in one instant, since parts that watch each other could take turns for ever
_SHUT = 1e300
_HEARD_IN_A_LOOK, _WATCHERS_IN_A_LOOK = 8, 32  # so many cost about as much as the rest of a decision


class Bidder(NamedTuple):
    status: Records
    market: Market
    tracker: Tracker
    books: Records
    units: Floats


def new_bidder(dynamics: Dynamics, market: Market, interval: float | None) -> Bidder:
    status = np.zeros(1, _STATUS)
    status["interval"], status["can_free"] = interval or 0, (market.claims["sense"] == FREES).any()
    units, tracker = np.array(list(supply(market, dynamics.domain).values()), float), new_tracker(dynamics, market)
    return Bidder(status, market, tracker, np.zeros(len(market.claims), _BOOK), units)


@inlined
def _open_books(bidder: Bidder) -> None:
    """`floor` is what a bid must have above its toll to be of any interest."""
    status, market = bidder.status[0], bidder.market
    status.floor, status.move, status.rank = _SHUT, WAIT, -np.inf
    status.part = status.offer = status.rival = -1
    status.highest_blocked, status.lowest_holder = -np.inf, np.inf
    for number in range(len(market.claims)):
        claim, book, ease = market.claims[number], bidder.books[number], 1.0
        book.has_room, book.part, book.rank = 1, -1, np.inf if claim.sense == FREES else -np.inf
        for resource in range(len(bidder.units)):
            need = market.needs[number, resource]
            if need:
                spare = bidder.units[resource] - bidder.tracker.held[resource] - (need if claim.sense == TAKES else 0)
                book.has_room &= spare >= 0
                ease = min(ease, max(spare, 0) / max(bidder.units[resource] - need, 1))
        book.bar = claim.toll - claim.slope * math.sqrt(ease)
        if claim.sense == TAKES and (book.has_room or status.can_free):
            status.floor = min(status.floor, book.bar - claim.toll)


@inlined
def _hear(machine: Machine, registers: Floats, bidder: Bidder, part: int, time: float) -> None:
    """Enter the offers of one part in the books."""
    status, market, place = bidder.status[0], bidder.market, bidder.tracker.places[part]
    cell, turns = market.cells[place.cell], place.turns if place.moved == time else 0
    is_blocked = is_declined = False
    for number in range(cell.offers, cell.offers_end if turns < _MOST_TURNS else 0):
        offer = market.offers[number]
        claim, book = market.claims[offer.claim], bidder.books[offer.claim]
        move = market.moves[market.parts[part].moves + offer.role]
        guards, rank = machine.moves[move], offer.bid + claim.blend * (offer.haste - offer.bid) + claim.shift
        if registers[guards.enabled] != 1 or (claim.sense == FREES and turns and place.has_taken):
            continue
        if claim.sense == FREES and offer.bid >= book.bar:
            if rank < book.rank and registers[guards.fits] == 1:
                book.rank, book.part, book.offer = rank, part, number
                status.lowest_holder = min(status.lowest_holder, rank)
            continue
        # If the best move is not worth its toll, the part holds back, rather than spend more on one without a toll.
        is_declined = offer.bid <= book.bar if claim.sense == TAKES else is_declined and claim.sense == NEUTRAL
        if is_declined and registers[guards.urgent] != 1:
            continue
        if not book.has_room or registers[guards.fits] != 1:
            if claim.sense == TAKES and not book.has_room and rank > book.rank:
                book.rank, book.part, book.offer = rank, part, number
                status.highest_blocked = max(status.highest_blocked, rank)
            is_blocked = True
            continue
        rank = rank if claim.sense == TAKES else 4 * LIMIT + offer.bid if claim.sense == NEUTRAL else 2 * LIMIT
        is_ahead = rank > status.rank or (rank == status.rank and place.born < status.born)
        if is_ahead and not (is_blocked and offer.regret > claim.patience):
            status.rank, status.born, status.move, status.part, status.offer = rank, place.born, move, part, number
        return


@inlined
def _makes_room(bidder: Bidder, holder: int, taker: int) -> bool:
    needs = bidder.market.needs
    for resource in range(len(bidder.units)):
        free = bidder.units[resource] - bidder.tracker.held[resource] + needs[holder, resource]
        if needs[taker, resource] > max(free, 0):
            return False
    return True


@inlined
def _verdict(bidder: Bidder) -> int:
    """The best move that was offered or, failing that, the one by which the weakest holder makes way."""
    status, market, books = bidder.status[0], bidder.market, bidder.books
    if status.move != WAIT or status.highest_blocked <= status.lowest_holder:
        return status.move
    lowest = np.inf
    for holder in range(len(books)):
        for taker in range(len(books) if market.claims[holder].sense == FREES and books[holder].rank < lowest else 0):
            is_outbid = market.claims[taker].sense == TAKES and books[holder].rank < min(lowest, books[taker].rank)
            if is_outbid and _makes_room(bidder, holder, taker):
                lowest, status.rival = books[holder].rank, books[taker].part
                status.part, status.offer = books[holder].part, books[holder].offer
                status.move = market.moves[market.parts[status.part].moves + market.offers[status.offer].role]
    return status.move


@inlined
def _auction(machine: Machine, registers: Floats, bidder: Bidder, time: float) -> int:
    _open_books(bidder)
    status, tree, place, heard = bidder.status[0], bidder.tracker.reluctance, 1, 0
    while place:  # through the tournament from left to right, but only down the branches that hold a keen part
        if -tree[place].time > status.floor:
            if 2 * place < len(tree):
                place *= 2
                continue
            _hear(machine, registers, bidder, tree[place].player, time)
            heard += 1
        while place & 1:
            place >>= 1
        place += place > 0
    status.effort += heard // _HEARD_IN_A_LOOK
    return _verdict(bidder)


@inlined
def _urgent_move(machine: Machine, registers: Floats) -> int:
    """The last resort, where time may not pass and no part has made an offer."""
    for number in range(int64(machine.header[0].chosen), len(machine.moves)):
        move = machine.moves[number]
        if registers[move.urgent] == 1 and registers[move.enabled] == 1 and registers[move.fits] == 1:
            return number
    return WAIT


@inlined_kernel
def follow_bids(machine: Machine, run: Run, bidder: Bidder, horizon: float) -> tuple[int, float]:
    """A move, or WAIT and the time at which the decision changes. A change after `horizon` may be left out."""
    status, market, tracker, registers, now = (
        bidder.status[0],
        bidder.market,
        bidder.tracker,
        run.registers,
        run.status[0].now,
    )
    tracking.catch_up(machine, market, tracker, run)
    status.unknown += tracker.status[0].lost > 0
    status.looks += 1
    status.effort += 1 + len(tracker.watchers) // _WATCHERS_IN_A_LOOK
    move = _auction(machine, registers, bidder, now)
    if move == WAIT and registers[machine.header[0].waits] != 1:
        move = _urgent_move(machine, registers)
    if move != WAIT:
        if status.offer >= 0:
            ledger.charge(tracker.account, tracker.scores, now, market.offers[status.offer].loss)
        return move, now
    if status.interval:
        return WAIT, now + max(status.interval, 4e-16 * now)

    may_change = status.floor < _SHUT or tracker.status[0].has_free_moves or len(tracker.scores) > 0
    while may_change and tracker.untils[1].time < horizon:
        part, time = tracker.untils[1].player, tracker.untils[1].time
        tracking.look_ahead(market, tracker, run, part, time)
        if -time_of(tracker.reluctance, part) > status.floor:
            # The books may still hold this part's earlier offers, so only a new auction is sure.
            _hear(machine, registers, bidder, part, time)
            if _verdict(bidder) != WAIT and _auction(machine, registers, bidder, time) != WAIT:
                return WAIT, time
    ledger.settle(tracker.account, tracker.scores, horizon)
    return WAIT, np.inf
