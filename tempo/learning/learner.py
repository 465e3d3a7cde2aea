"""From a log to an automaton: merge states, refine, and count."""

import time
from dataclasses import replace

import numpy as np

from tempo.arrays import Floats
from tempo.errors import InputError, Place, suggest
from tempo.jit import start_numba
from tempo.learning.automaton import Automaton, Edge
from tempo.learning.comparing import TESTS
from tempo.learning.events import MOST_SYMBOLS, EventLog
from tempo.learning.evidence import Prior, likeliest_weights
from tempo.learning.merging import Merger
from tempo.learning.positions import ENDS, GOES_ON, Positions, even_cuts
from tempo.learning.refining import Refiner
from tempo.learning.runs import Run
from tempo.learning.transitions import Transitions, most_states

MOST_BINS = 100

_LEAST_CELLS, _MOST_CELLS, _MOST_ENTRIES = 8, 256, 2_000_000  # cells, and cells times moves
_MOST_DEFAULT_BINS = 16
_MANY_CASES = 1000
_NO_CUTS = np.empty(0)


def check_options(test: str | None, significance: float, bins: int | None) -> None:
    if test is not None and test not in TESTS:
        raise InputError(f"There is no test '{test}'", suggest(str(test), TESTS), Place("--test"))
    if not (isinstance(significance, float) and 0 < significance < 1):
        cause = f"The significance cannot be {significance!r}"
        raise InputError(cause, "Give a number between 0 and 1, such as 0.05", Place("--significance"))
    if bins is not None and not (isinstance(bins, int | np.integer) and 1 <= bins <= MOST_BINS):
        raise InputError(f"There cannot be {bins!r} bins", f"Give from 1 to {MOST_BINS}", Place("--bins"))


def learn_log(log: EventLog, test: str | None, significance: float, bins: int | None, refine: bool) -> Automaton:
    if len(log.symbols) > MOST_SYMBOLS:
        raise InputError(
            f"The log has {len(log.symbols):,} different activities, and the limit is {MOST_SYMBOLS:,}",
            "Check --activity-column, or take numbers and ids out of the names",
            Place(log.source),
        )
    start_numba()
    started, test = time.perf_counter(), test or ("alergia" if log.delays is None else "lr")
    ascending = np.zeros(1) if log.delays is None else np.sort(log.delays)
    bin_edges = even_cuts(ascending, bins or int(np.clip(round(len(ascending) ** 0.25), 2, _MOST_DEFAULT_BINS)))
    moves = np.count_nonzero(np.bincount(log.codes[:-1] * len(log.symbols) + log.codes[1:]))  # of a Markov chain
    cuts = even_cuts(ascending, int(np.clip(_MOST_ENTRIES // (moves + 1), _LEAST_CELLS, _MOST_CELLS)))
    data = Positions.of(log, *((_NO_CUTS, _NO_CUTS) if test == "alergia" else (cuts, bin_edges)))
    run, notes = Run(data, Merger(data, TESTS[test], significance).run()), list(log.notes)
    if refine:
        run, sufficed = _refined(run)
        if not sufficed:
            notes.append("Refining stopped at its limit of work, so a better automaton may exist.")
        elif len(finer := _finer_cuts(run, log, ascending)):
            data = Positions.of(log, finer, bin_edges)
            targets = run.table.targets[:, np.searchsorted(cuts, np.append(0, finer), "right")]
            run = Refiner(data).refine(Transitions.of(run.table.rows, targets))
    if run.size >= (most := most_states(data.alphabet)):
        notes.append(f"The search adds no states beyond {most}, so a better automaton may exist.")
    if ascending[-1] > 0:  # an empty last bin makes a delay far beyond all others unlikely
        bin_edges = np.append(bin_edges, 2 * ascending[-1])
    automaton = _counted(Run(Positions.of(log, data.cuts, bin_edges), _in_order(_with_own_end(run))), log, bin_edges)
    seconds = time.perf_counter() - started
    return replace(automaton, test=test, significance=significance, notes=tuple(notes), seconds=seconds)


def _markov_chain(data: Positions) -> Transitions:
    """One state for each symbol, the commonest first."""
    targets = 1 + np.argsort(np.argsort(-np.bincount(data.symbols + 1, minlength=data.alphabet + 1)[1:], kind="stable"))
    return Transitions.by_symbol(targets, data.alphabet + 1, len(data.cuts) + 1)


def _refined(run: Run) -> tuple[Run, bool]:
    """Also whether the work sufficed.

    A Markov chain is a second start. It finds what merging misses where there are few cases, or only one. The start
    that is ahead goes first, and the other gets the work that is left.
    """

    def evidence(each: Run) -> float:
        return round(Prior.suiting(each).evidence(each), 6)

    refiner, chain = Refiner(run.data), Run(run.data, _markov_chain(run.data))
    first, second = sorted([run, chain], key=evidence, reverse=True)
    best, sufficed = refiner.refine(first.table), refiner.work_left > 0
    if sufficed and (second is run or len(run.data.starts) < _MANY_CASES):
        best = max(best, refiner.refine(second.table), key=evidence)
    return best, sufficed


def _finer_cuts(run: Run, log: EventLog, ascending: Floats) -> Floats:
    """The guards, and cuts among the delays of each guard's own move that lie near it. None if cells are exact."""
    guards, cuts = run.guards, run.data.cuts
    if log.delays is None or not 0 < len(guards) <= len(cuts) // 4 or len(cuts) == np.count_nonzero(np.diff(ascending)):
        return _NO_CUTS
    slots = run.pieces_of_events(np.ones(len(run.flow), bool))
    near = [np.sort(log.delays[(slots == guard) | (slots == guard - 1)]) for guard in guards]
    present = cuts[np.diff(run.table.targets).any(axis=0)]
    return np.unique(np.concatenate([present, *(even_cuts(delays, len(cuts) // len(guards)) for delays in near)]))


def _with_own_end(run: Run) -> Run:
    """The evidence cannot tell the start, which shows nothing about ending, from a state in which all cases end."""
    if run.counts[0, GOES_ON] or not run.counts[0, ENDS]:
        return run
    table = run.table.with_copy(0)
    return Run(run.data, Transitions.of(table.rows, np.where(table.targets == 0, run.size, table.targets)))


def _in_order(run: Run) -> Transitions:
    """The table, with the states numbered breadth first and the busiest edges first."""
    traffic = np.zeros((run.size, run.size))
    np.add.at(traffic, (run.sources, run.targets), run.flow)
    order, met = [0], np.arange(run.size) == 0
    for state in order:
        new = np.flatnonzero((traffic[state] > 0) & ~met)
        met[new] = True
        order += new[np.argsort(-traffic[state, new], kind="stable")].tolist()
    return run.tidied(np.array(order))


def _edges(run: Run, symbols: tuple[str, ...]) -> tuple[Edge, ...]:
    firsts, leaving = np.flatnonzero(run.new_edge), np.bincount(run.sources, run.flow)
    # A guard may lie anywhere between the cells that the log has on either side of it.
    lows = np.append(0, run.data.cuts)[(run.cells[firsts - 1] + run.cells[firsts] + 1) // 2] * ~run.new_move[firsts]
    columns = run.sources[firsts], run.symbols[firsts], lows, np.append(lows[1:], 0), run.targets[firsts]
    rows = zip(*(column.tolist() for column in (*columns, np.add.reduceat(run.flow, firsts))), strict=True)
    return tuple(
        Edge(source, symbols[code], low, high or None, target, count / float(leaving[source]), count)
        for source, code, low, high, target, count in rows
    )


def _counted(run: Run, log: EventLog, bin_edges: Floats) -> Automaton:
    counts = run.counts.astype(int)
    automaton = Automaton(
        symbols=log.symbols,
        edges=_edges(run, log.symbols),
        ends=tuple(counts[:, ENDS].tolist()),
        usual_targets=tuple(run.usual_targets.tolist()),
        bin_edges=tuple(bin_edges.tolist()),
        delay_counts=tuple(map(tuple, counts[:, run.data.blocks.firsts[2] :].tolist())),
        prior=(),
        time_unit=log.time_unit,
        cases=len(log.cases),
        test="",
        significance=0,
        columns=log.columns,
        notes=(),
        seconds=0,
    )
    return replace(automaton, prior=tuple(likeliest_weights(automaton.counts, automaton.blocks).tolist()))
