"""The cell that each part of a fleet is in. Only the parts that a move or time has changed are looked at."""

from typing import NamedTuple

import numpy as np

from tempo.arrays import Floats, Ints, Records
from tempo.compiler.dynamics import Dynamics
from tempo.engines.approximate.market import TAKES, Market
from tempo.execution import ledger, world
from tempo.execution.machine import Machine
from tempo.execution.tournament import enter, new_tournament, time_of
from tempo.execution.world import Run
from tempo.jit import inlined, int64
from tempo.model.expression import FALSE

# `ahead` counts the parts that have been moved on past the present, and `lost` those in cells that the plan lacks.
_STATUS = np.dtype(
    [(name, "i8") for name in ("ahead", "starts", "moves", "changed", "lost", "entries", "has_free_moves")]
)
# A part made `turns` moves at the time `moved`. Its oldest clock was new at `born`, and its cell holds from `since`.
_PLACE = np.dtype(
    [
        *((name, "f8") for name in ("since", "born", "moved", "loss")),
        *((name, "i8") for name in ("own", "situation", "cell", "turns", "has_taken", "change", "is_lost", "is_ahead")),
    ]
)
_A_SIGNAL, _ITSELF = 1, 2  # what has changed for a part
_EVERYONE = -2  # owns the surroundings that parts have copies of
DIARY = np.dtype([("time", "f8"), ("run", "i4"), ("part", "i4"), ("situation", "i8")])


class Tracker(NamedTuple):
    status: Records
    places: Records
    untils: Records  # a tournament of when each part's cell ends, if nothing happens
    reluctance: Records  # a tournament of minus the keenness of each part's cell
    keenness_in: Floats
    quiet_for: Ints  # from each cell, how many can be passed over at once, since the part has nothing to say in them
    held: Floats  # the units of each resource
    totals: Floats  # of each signal
    changed: Ints
    ahead: Ints
    owners: Ints  # the part of each variable, then of each clock, then of each move; -1 if none cares
    watchers: Ints  # of signal s, from `first_watchers[s]` on
    first_watchers: Ints
    account: Records
    scores: Floats  # of each run, if the account is kept
    diary: Records  # each change of a situation, for as long as there is room


def _owners(records: Records, name: str) -> tuple[Ints, Ints]:
    """The entries in the records' ranges of another array, and the record of each."""
    lengths = records[f"{name}_end"] - records[name]
    owners = np.repeat(np.arange(len(records)), lengths)
    return np.arange(len(owners)) + (records[name] - np.cumsum(lengths) + lengths)[owners], owners


def _keenness(dynamics: Dynamics, market: Market) -> Floats:
    """By how much the best bid of each cell passes its toll: infinite if it need not, minus infinity if it cannot."""
    claims = market.claims
    is_bound = (claims["sense"] == TAKES) & np.array(
        [dynamics.moves[m].transition.urgent is FALSE for m in claims["move"]], bool
    )
    of_offer = market.offers["claim"]
    excess = market.offers["bid"] - np.where(is_bound, claims["toll"], -np.inf)[of_offer]
    excess[excess <= -np.maximum(claims["slope"], 0)[of_offer]] = -np.inf
    keenness, (offers, cells) = np.full(len(market.cells), -np.inf), _owners(market.cells, "offers")
    np.maximum.at(keenness, cells, excess[offers])
    return keenness


def new_tracker(dynamics: Dynamics, market: Market) -> Tracker:
    parts, variables, clocks = market.parts, len(dynamics.variables), len(dynamics.clocks)
    owners = np.full(variables + clocks + len(dynamics.moves), -1)
    places = {"digits": market.digits["variable"], "timers": variables + market.timers["clock"]}
    for name, place in (places | {"moves": variables + clocks + market.moves}).items():
        entries, of_entry = _owners(parts, name)
        is_sole = np.bincount(place[entries])[place[entries]] == 1
        owners[place[entries]] = np.where(is_sole, of_entry, _EVERYONE)
    entries, of_entry = _owners(parts, "watches")
    signals = market.watches["signal"][entries]
    order = np.argsort(signals, kind="stable")
    keenness = _keenness(dynamics, market)
    is_same = (keenness[1:] == -np.inf) & (keenness[:-1] == -np.inf) & (np.diff(market.cells["loss"]) == 0)
    turns = np.append(np.flatnonzero(~is_same) + 1, len(keenness))
    status = np.zeros(1, _STATUS)
    status["starts"], status["has_free_moves"] = -1, (market.claims["sense"] != TAKES).any()
    return Tracker(
        status,
        np.zeros(len(parts), _PLACE),
        new_tournament(len(parts)),
        new_tournament(len(parts)),
        keenness,
        turns[np.searchsorted(turns, np.arange(len(keenness)), side="right")] - np.arange(len(keenness)),
        np.zeros(market.holds.shape[1]),
        np.zeros(len(market.shares)),
        np.zeros(len(parts), np.int64),
        np.zeros(len(parts), np.int64),
        owners,
        of_entry[order],
        np.searchsorted(signals[order], np.arange(len(market.shares) + 1)),
        ledger.new_account(),
        np.zeros(0),
        np.zeros(0, DIARY),
    )


@inlined
def _mark(tracker: Tracker, part: int, change: int) -> None:
    for each in range(max(part, 0), len(tracker.places) if part == _EVERYONE else part + 1):
        place, status = tracker.places[each], tracker.status[0]
        if not place.change:
            tracker.changed[status.changed] = each
            status.changed += 1
        place.change = max(place.change, change)


@inlined
def _forget(tracker: Tracker, starts: int) -> None:
    tracker.status[0].moves = tracker.status[0].lost = 0
    account = tracker.account[0]
    account.rate, account.settled, account.run = 0.0, 0.0, starts - 1
    for part in range(len(tracker.places)):
        place = tracker.places[part]
        place.own, place.situation, place.moved, place.is_lost, place.loss = -1, -1, -1.0, 0, 0.0
        _mark(tracker, part, _ITSELF)
    for resource in range(len(tracker.held)):
        tracker.held[resource] = 0.0
    for signal in range(len(tracker.totals)):
        tracker.totals[signal] = 0.0


@inlined
def _read_history(machine: Machine, tracker: Tracker, run: Run) -> None:
    status, present, owners = tracker.status[0], run.status[0], tracker.owners
    variables = len(owners) - len(machine.moves) - len(machine.clocks)
    if status.starts != present.starts or present.moves - status.moves > len(run.history):
        _forget(tracker, present.starts)
    for count in range(max(status.moves, present.moves - len(run.history)), present.moves):
        entry = run.history[count & (len(run.history) - 1)]
        move, part = machine.moves[entry.move], owners[variables + len(machine.clocks) + entry.move]
        for number in range(move.branches, move.branches_end):
            branch = machine.branches[number]
            for change in range(branch.updates, branch.touches_end):
                target = int64(machine.changes[change].target)
                _mark(tracker, owners[target if change < branch.updates_end else variables + target], _ITSELF)
        if part >= 0:
            place = tracker.places[part]
            if place.moved != entry.time:
                place.moved, place.turns, place.has_taken = entry.time, 0, 0
            place.turns += 1
    status.starts, status.moves = present.starts, present.moves


@inlined
def _read_state(market: Market, tracker: Tracker, registers: Floats, number: int) -> None:
    """The part's own state, and with it its share in each signal."""
    part, place, own = market.parts[number], tracker.places[number], 0
    for position in range(part.digits, part.digits_end):
        digit = market.digits[position]
        own += (int64(registers[digit.variable]) - digit.low) * digit.stride
    for position in range(part.shares, part.shares_end):
        share = market.shares[position]
        more = market.numbers[share.table + own]
        if place.own >= 0:
            more -= market.numbers[share.table + place.own]
        if more:
            tracker.totals[share.signal] += more
            for watcher in range(tracker.first_watchers[share.signal], tracker.first_watchers[share.signal + 1]):
                _mark(tracker, tracker.watchers[watcher], _A_SIGNAL)
    place.own = own


@inlined
def _read_signals(market: Market, tracker: Tracker, run: Run, number: int) -> None:
    """The part's situation, and with it the units that it holds."""
    part, place, status, numbers = market.parts[number], tracker.places[number], tracker.status[0], market.numbers
    situation = part.situations + place.own
    for position in range(part.watches, part.watches_end):
        watch = market.watches[position]
        seen = tracker.totals[watch.signal] - (numbers[watch.share + place.own] if watch.share >= 0 else 0.0)
        for level in range(watch.levels + 1, watch.levels_end):
            situation += watch.stride * (2 * seen > numbers[level - 1] + numbers[level])
    if situation == place.situation:
        return
    for resource in range(len(tracker.held)):
        more = market.holds[situation, resource]
        if place.situation >= 0:
            more -= market.holds[place.situation, resource]
        tracker.held[resource] += more
        place.has_taken = more > 0 if more else place.has_taken
    place.situation = situation
    if status.entries < len(tracker.diary):
        entry = tracker.diary[status.entries]
        entry.time, entry.run, entry.part = run.status[0].now, run.status[0].starts, number
        entry.situation = situation - part.situations
        status.entries += 1


@inlined
def _read_ages(market: Market, tracker: Tracker, run: Run, number: int, time: float) -> None:
    """The part's cell at this time, if nothing happens before."""
    part, place, edges = market.parts[number], tracker.places[number], market.numbers
    situation = market.situations[place.situation]
    cell, stride, until, place.since, place.born = situation.cell, 1, np.inf, time, np.inf
    ageing, until_heard = 0, np.inf
    for position in range(part.timers_end - part.timers):
        timer, span = market.timers[part.timers + position], market.spans[situation.spans + position]
        clock = run.clocks[timer.clock]
        if span > 1 and clock.alive:
            reach, phase, beyond = world.age_of(clock, time) * (1 + world.SAME_INSTANT) + 1e-15 * time, 0, span
            while beyond - phase > 1:
                middle = (phase + beyond) // 2
                phase, beyond = (middle, beyond) if edges[timer.edges + middle] <= reach else (phase, middle)
            cell += phase * stride
            place.born = min(place.born, clock.since - clock.age if clock.running else run.status[0].now - clock.age)
            ageing += 1
            if clock.running and beyond < span:
                until = until_heard = min(until, clock.since + (edges[timer.edges + beyond] - clock.age))
                if stride == 1:
                    beyond = phase + tracker.quiet_for[cell]
                    until_heard = clock.since + (edges[timer.edges + beyond] - clock.age) if beyond < span else np.inf
        stride *= span
    loss = market.cells[cell].loss
    tracker.account[0].rate += loss - place.loss
    place.cell, place.loss, until = cell, loss, until_heard if ageing == 1 else until
    if time_of(tracker.reluctance, number) != -tracker.keenness_in[cell]:
        enter(tracker.reluctance, number, -tracker.keenness_in[cell])
    if time_of(tracker.untils, number) != until:
        enter(tracker.untils, number, until)


@inlined
def look_ahead(market: Market, tracker: Tracker, run: Run, part: int, time: float) -> None:
    status, place = tracker.status[0], tracker.places[part]
    if not place.is_ahead:
        tracker.ahead[status.ahead], place.is_ahead = part, 1
        status.ahead += 1
    ledger.settle(tracker.account, tracker.scores, time)
    _read_ages(market, tracker, run, part, time)


@inlined
def catch_up(machine: Machine, market: Market, tracker: Tracker, run: Run) -> None:
    """Bring every part to the present of the run."""
    status, now = tracker.status[0], run.status[0].now
    _read_history(machine, tracker, run)
    ledger.settle(tracker.account, tracker.scores, now)
    for position in range(status.changed):  # this may add watchers, whose own state is as it was
        _read_state(market, tracker, run.registers, tracker.changed[position])
    for position in range(status.changed):
        part = tracker.changed[position]
        place = tracker.places[part]
        before = place.situation
        _read_signals(market, tracker, run, part)
        if place.change == _ITSELF or place.situation != before:
            _read_ages(market, tracker, run, part, now)
        is_lost = 1 - market.cells[place.cell].known
        status.lost, place.is_lost, place.change = status.lost + is_lost - place.is_lost, is_lost, 0
    status.changed = 0
    while status.ahead or tracker.untils[1].time <= now:
        part = tracker.untils[1].player
        if status.ahead:
            status.ahead -= 1
            part = tracker.ahead[status.ahead]
            tracker.places[part].is_ahead = 0
        if tracker.places[part].since > now or time_of(tracker.untils, part) <= now:
            _read_ages(market, tracker, run, part, now)
