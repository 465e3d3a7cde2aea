"""The loops over a log's positions. An automaton is the `rows` and `targets` of its `Transitions`."""

from tempo.arrays import Bools, Floats, Ints
from tempo.jit import kernel, uint32


@kernel
def walk(
    rows: Ints,
    targets: Ints,
    symbols: Ints,
    cells: Ints,
    features: Ints,
    states: Ints,
    moves: Ints,
    flow: Ints,
    counts: Ints,
) -> None:
    """Find the state at each position, and count the features by state.

    `moves[state, symbol]` numbers the moves from 1 as they come, and `flow[move, cell]` counts them.
    """
    state = made = 0
    for at in range(len(symbols)):
        states[at], symbol = state, symbols[at]
        for block in range(3):
            counts[state, features[at, block]] += 1
        if symbol < 0:
            state = 0
            continue
        if moves[state, symbol] == 0:
            moves[state, symbol] = made = made + 1
        flow[moves[state, symbol], cells[at]] += 1
        state = targets[rows[symbol, state], cells[at]]


@kernel
def fold(
    rows: Ints,
    targets: Ints,
    symbols: Ints,
    cells: Ints,
    features: Ints,
    start: int,
    tails: Ints,
    stops: Ints,
    counts: Ints,
    visits: Ints,
    visited: Ints,
) -> None:
    """Run each tail from `start` until it ends or takes an open edge, whose target is -1 less its first cell.

    That edge goes to `stops`, as a flat index by source, symbol and first cell, and the position after it to `tails`.
    Each state keeps its first `visits`.
    """
    for k in range(len(tails)):
        at, state, stops[k] = tails[k], start, -1
        while state >= 0:
            for block in range(3):
                counts[state, features[at, block]] += 1
            if visited[state] < visits.shape[1]:
                visits[state, visited[state]] = at
                visited[state] += 1
            if symbols[at] < 0:
                break
            source, state = state, targets[rows[symbols[at], state], cells[at]]
            if state < 0:
                stops[k] = (source * len(rows) + symbols[at]) * targets.shape[1] - 1 - state
            at += 1
        tails[k] = at


@kernel
def tally(children: Ints, symbols: Ints, features: Ints, tails: Ints, groups: Ints, counts: Ints) -> None:
    """Run tails down a prefix tree, into `counts[group, node, feature]`. A child of 0 is none."""
    for k in range(len(tails)):
        at, node = tails[k], 0
        while True:
            for block in range(3):
                counts[groups[k], node, features[at, block]] += 1
            if symbols[at] < 0 or children[node, symbols[at]] == 0:
                break
            node = children[node, symbols[at]]
            at += 1


@kernel
def futures(
    rows: Ints,
    targets: Ints,
    symbols: Ints,
    cells: Ints,
    features: Ints,
    states: Ints,
    moves: Ints,
    pieces: Ints,
    logs: Floats,
    rest: Floats,
    worth: Floats,
) -> None:
    """`worth[piece, state]` is the log-likelihood of all that follows the piece's events, if they led to that state.

    `pieces` is by move, as in `moves`, and cell. `logs` is by feature and state, and `rest` is two rows of scratch.
    """
    size = rows.shape[1]
    for at in range(len(symbols) - 1, -1, -1):
        now, later, ending = rest[at & 1], rest[1 - (at & 1)], logs[features[at, 0]]
        symbol, cell = symbols[at], uint32(cells[at])
        if symbol < 0:
            for state in range(size):
                now[state] = ending[state]
            continue
        shown, timing, leads = logs[features[at, 1]], logs[features[at, 2]], rows[symbol]
        total = worth[pieces[moves[states[at], symbol], cell]]
        for state in range(size):
            total[state] += later[state]
        for state in range(size):
            now[state] = (
                ending[state] + shown[state] + timing[state] + later[uint32(targets[uint32(leads[state]), cell])]
            )


@kernel
def segment(
    worth: Floats, bounds: Ints, prices: Floats, guard_price: float, best: Floats, cut: Bools, targets: Ints
) -> None:
    """Viterbi: the targets of the pieces `bounds[e]:bounds[e + 1]` of each move e, for the most worth less prices.

    Each run of one target costs `prices[e, target]`, and each change `guard_price`. `best` and `cut` are scratch.
    """
    for move in range(len(bounds) - 1):
        first, lead = bounds[move], 0.0
        for piece in range(first, bounds[move + 1]):
            leader = 0
            for state in range(len(best)):
                fresh = lead - prices[move, state]
                cut[piece, state] = piece == first or fresh > best[state]
                best[state] = worth[piece, state] + (fresh if cut[piece, state] else best[state])
                if best[state] > best[leader]:
                    leader = state
            targets[piece], lead = leader, best[leader] - guard_price
        for piece in range(bounds[move + 1] - 1, first, -1):
            if not cut[piece, targets[piece]]:
                targets[piece - 1] = targets[piece]
