"""How likely the cases of a log are under an automaton."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tempo import wording
from tempo.arrays import Floats, Ints
from tempo.errors import InputError, Place
from tempo.learning.automaton import Automaton, columns_read, printable
from tempo.learning.events import EventLog, plain
from tempo.learning.positions import Positions
from tempo.learning.runs import Run


@dataclass(frozen=True)
class CaseScore:
    """`surprise` is by how much the log-likelihood is below what the states on the case's path lead one to expect."""

    case: str
    events: int
    log_likelihood: float
    surprise: float
    least_likely_step: str


@dataclass(frozen=True, eq=False)
class Scores:
    """`logs` has the log-probability at each position of ending or going on, of the symbol, and of its delay's bin."""

    log: EventLog
    logs: Floats
    surprises: Floats
    starts: Ints
    unseen_symbols: int
    unseen_moves: int
    worst: int

    @property
    def parts(self) -> dict[str, float]:
        return dict(zip(("endings", "activities", "delays"), self.logs.sum(axis=0).tolist(), strict=True))

    @property
    def log_likelihood(self) -> float:
        return float(self.logs.sum())

    @property
    def perplexity(self) -> float:
        """Per event: one over the geometric mean of the chance of its symbol and its delay's bin."""
        return math.exp(-self.logs[:, 1:].sum() / len(self.log.codes))

    def cases(self, most: int | None = None) -> Iterator[CaseScore]:
        """The most surprising first."""
        totals = np.add.reduceat(self.surprises.sum(axis=1), self.starts)
        for case in np.argsort(-totals, kind="stable")[:most].tolist():
            first, events = int(self.starts[case]), int(self.log.lengths[case])
            part = slice(first, first + events + 1)
            step, block = divmod(int(self.surprises[part].argmax()), 3)
            if step == events:
                what = "the end"
            else:
                symbol = self.log.symbols[self.log.codes[first - case + step]]
                what = ("going on to ", "", "the delay before ")[block] + f"event {step + 1}, {symbol}"
            yield CaseScore(self.log.cases[case], events, float(self.logs[part].sum()), float(totals[case]), what)

    def rows(self) -> Iterator[list[object]]:
        yield list(CaseScore.__annotations__)
        yield from (list(vars(case).values()) for case in self.cases())

    def to_json(self) -> dict[str, Any]:
        return {
            "cases": len(self.starts),
            "events": len(self.log.codes),
            "log_likelihood": self.log_likelihood,
            "parts": self.parts,
            "perplexity": self.perplexity,
            "unseen_symbols": self.unseen_symbols,
            "unseen_moves": self.unseen_moves,
            "least_likely": list(map(vars, self.cases(self.worst))),
            "columns": self.log.columns,
            "notes": list(self.log.notes),
        }

    def __str__(self) -> str:
        rows = [
            [
                printable(case.case),
                f"{case.events:,}",
                f"{case.log_likelihood:.1f}",
                f"{case.surprise:.1f}",
                printable(case.least_likely_step, 80),
            ]
            for case in self.cases(self.worst)
        ]
        sizes = f"{wording.plural(len(self.starts), 'case')} and {wording.plural(len(self.log.codes), 'event')}"
        lines = [
            f"{sizes}. {columns_read(self.log.columns)}".strip(),
            f"Log-likelihood {self.log_likelihood:,.1f}, perplexity {wording.number(self.perplexity)} per event.",
            f"Events with an unknown activity: {self.unseen_symbols:,}. "
            f"With one that is new in its state: {self.unseen_moves:,}.",
            "",
            wording.columns([["Case", "Events", "Log-likelihood", "Surprise", "Least likely step"], *rows]),
        ]
        return "\n".join(lines + [f"Note: {note}" for note in self.log.notes])


def run_through(automaton: Automaton, log: EventLog) -> Run:
    """Symbols that the automaton does not know become one more symbol."""
    known = {symbol: code for code, symbol in enumerate(automaton.symbols)}
    unknown, known = len(known), {plain(symbol): code for symbol, code in known.items()} | known
    codes = np.array([known.get(symbol, unknown) for symbol in log.symbols])[log.codes]
    recoded = replace(log, symbols=(*automaton.symbols, ""), codes=codes)
    return Run(Positions.of(recoded, automaton.cuts, np.array(automaton.bin_edges)), automaton.table())


def score_log(automaton: Automaton, log: EventLog, worst: int) -> Scores:
    if automaton.bin_edges and log.delays is None:
        cause = "The automaton is timed, and this log has no times"
        raise InputError(cause, "Name them with --time-column, or learn with --time-column none", Place(log.source))
    if automaton.bin_edges and log.time_unit != automaton.time_unit:
        cause = f"This log's times are in {log.time_unit}s, and the automaton's have no unit"
        raise InputError(cause, "Learn again with --data-unit", Place(log.source))
    run, blocks, counts = run_through(automaton, log), automaton.blocks, automaton.counts
    data, chances = run.data, blocks.shares(counts + automaton.prior)
    expected = blocks.spread(blocks.sums(chances * np.log(chances)))
    logs, surprises = (
        np.pad(by_state, ((0, 0), (0, 1)))[run.states[:, None], data.features]
        for by_state in (np.log(chances), expected - np.log(chances))
    )
    empty = (automaton.cases - sum(automaton.ends) + 0.5) / (automaton.cases + 1)
    logs[data.starts, 0] = np.log(np.where(log.lengths == 0, empty, 1 - empty))
    surprises[data.starts, 0] = empty * math.log(empty) + (1 - empty) * math.log(1 - empty) - logs[data.starts, 0]
    unseen = (run.counts * (counts == 0))[:, blocks.firsts[1] : blocks.firsts[2]].sum(axis=0)
    return Scores(log, logs, surprises, data.starts, int(unseen[-1]), int(unseen[:-1].sum()), worst)
