"""Many runs in compiled code. This scheduler does what `tempo_sim` does, with the same world and controllers."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tempo import threads
from tempo.arrays import Floats, Records
from tempo.errors import LimitError
from tempo.execution import tournament, world
from tempo.execution.baseline import WAIT, follow_rules
from tempo.execution.bidding import Bidder, follow_bids
from tempo.execution.driver import Driver
from tempo.execution.machine import Machine
from tempo.execution.planned import Planner, follow_plan
from tempo.execution.world import Run, Start
from tempo.jit import inlined, int64, kernel
from tempo.progress import checkpoint

MOST_EVENTS_IN_A_RUN = 10**8  # under `total`, where a run has no set length
_DONE, _PAUSED, _FAILED, _CUT_OFF = range(4)
_WORK_BETWEEN_PAUSES = 500_000
_CURSOR = np.dtype([(name, "i8") for name in ("seed", "first", "run", "mark", "events", "must_end", "most_in_instant")])


@inlined
def _requeue(queue: Records, run: Run, clock: int) -> None:
    tournament.enter(queue, clock, run.clocks[clock].due - run.clocks[clock].slack)


@kernel
def _simulate(
    machine: Machine,
    run: Run,
    start: Start,
    planner: Planner | None,
    bidder: Bidder | None,
    queue: Records,
    cursors: Records,
    marks: Floats,
    totals: Floats,
) -> int:
    """Carry on with the runs, and note the totals of each at its `marks` in time. A mark of -1 means not begun.

    With neither a planner nor a bidder it follows the rules. Only the controller that is given gets compiled.
    """
    cursor, status, header, registers = cursors[0], run.status[0], machine.header[0], run.registers
    work = 0
    while cursor.run < len(marks):
        work += 1
        if work > _WORK_BETWEEN_PAUSES:
            return _PAUSED
        if cursor.mark < 0:
            world.restart(machine, run, start, cursor.seed, cursor.first + cursor.run)
            for clock in range(len(run.clocks)):
                _requeue(queue, run, clock)
            cursor.mark = 0
        if registers[header.faulty] == 1 or status.in_instant > cursor.most_in_instant:
            return _FAILED
        move, review, soonest, earliest = WAIT, np.inf, queue[1].player, queue[1].time
        due = run.clocks[soonest].due if earliest < np.inf else np.inf
        ended = registers[header.ended] == 1
        if ended:
            due = np.inf
        elif earliest <= status.now:
            move = 0 if run.clocks[soonest].slack else soonest
            while tournament.time_of(queue, move) > status.now:
                move += 1
        elif registers[header.deciding] != 1:
            move = world.forced_move(machine, registers)
        elif planner is not None:
            work -= planner.status[0].effort
            move, review = follow_plan(machine, run, planner, due)
            work += planner.status[0].effort
        elif bidder is not None:
            work -= bidder.status[0].effort
            move, review = follow_bids(machine, run, bidder, min(due, marks[cursor.run, -1]))
            work += bidder.status[0].effort
        else:
            move, review = follow_rules(machine, run)

        if move != WAIT:
            taken = world.apply(machine, run, move)
            if taken == world.FAULT:
                return _FAILED
            for change in range(machine.branches[taken].touches, machine.branches[taken].touches_end):
                _requeue(queue, run, int64(machine.changes[change].target))
            continue
        if not ended and registers[header.waits] != 1:
            return _FAILED
        mark, wake = marks[cursor.run, cursor.mark], min(due, review)
        is_at_mark = mark < min(earliest, review)
        if not ended:
            if cursor.must_end and (is_at_mark or wake == np.inf):
                return _CUT_OFF
            world.advance(machine, run, min(mark, wake))
        if ended or is_at_mark:
            for position in range(len(run.totals)):
                totals[cursor.run, cursor.mark, position] = run.totals[position]
            cursor.mark += 1
            if cursor.mark == marks.shape[1]:
                cursor.run, cursor.mark, cursor.events = cursor.run + 1, -1, cursor.events + status.moves
    return _DONE


class Job:
    """Consecutive runs of one driver, on one thread. `totals[r, m]` are the world's totals at `marks[r, m]`."""

    def __init__(self, driver: Driver, seed: int, first: int, marks: Floats, history: int = 16) -> None:
        self.driver, self.marks = driver, np.ascontiguousarray(marks)
        self.run, self.planner = world.new_run(driver.machine, driver.start, history), driver.new_planner()
        self.totals = np.zeros((*marks.shape, len(self.run.totals)))
        self._queue = tournament.new_tournament(len(self.run.clocks))
        must_end = driver.dynamics.domain.objective.kind == "total"
        self._cursor = np.array([(seed, first, 0, -1, 0, must_end, driver.most_in_instant)], _CURSOR)

    @property
    def events(self) -> int:
        cursor = self._cursor[0]
        return int(cursor["events"] + (self.run.status[0]["moves"] if cursor["mark"] >= 0 else 0))

    @property
    def values(self) -> Floats:
        """Of each run: its total at its one mark, or its average between its two."""
        if self.marks.shape[1] == 1:
            return self.totals[:, 0, world.VALUE]
        counted = self.totals[:, 1] - self.totals[:, 0]
        return counted[:, world.VALUE] / counted[:, world.DURATION]

    def _simulate(self, marks: Floats) -> int:
        driver, own = self.driver, self.planner
        controllers = (
            own if driver.policy and isinstance(own, Planner) else None,
            own if isinstance(own, Bidder) else None,
        )
        return _simulate(
            driver.machine, self.run, driver.start, *controllers, self._queue, self._cursor, marks, self.totals
        )

    def compile(self) -> None:
        """To be called in the main thread, where Ctrl-C is heard."""
        self._simulate(self.marks[:0])

    def resume(self) -> bool:
        """Work for a fraction of a second. Returns whether there is more to do."""
        driver, run, outcome = self.driver, self.run, self._simulate(self.marks)
        if outcome == _FAILED:
            raise driver.failure(run)
        if outcome == _CUT_OFF or (self._cursor[0]["must_end"] and run.status[0]["moves"] > MOST_EVENTS_IN_A_RUN):
            limit = self.marks[0, -1]
            when = f"by the horizon {limit:g}" if limit < np.inf else f"after {run.status[0]['moves']:,} events"
            state = driver.dynamics.describe(driver.state(run))
            raise LimitError(
                f"A run of {driver.name} had not reached 'until' {when}, in {state}",
                "Raise --horizon, or make sure that this policy always ends",
            )
        return outcome == _PAUSED


def replicate(drivers: Sequence[Driver], seed: int, first: int, marks: Sequence[Floats]) -> list[list[Job]]:
    """Runs `first` and on, by each driver to its marks, split over the cores. The split changes no run."""
    cuts = np.linspace(0, len(marks[0]), min(max(threads.CORES, 2), len(marks[0])) + 1).astype(int)
    jobs = [
        [Job(d, seed, first + a, own[a:b]) for a, b in pairwise(cuts)] for d, own in zip(drivers, marks, strict=True)
    ]
    pending = [job for own in jobs for job in own]
    for own in jobs:
        own[0].compile()
    while pending:
        turn, rest = pending[: threads.CORES], pending[threads.CORES :]
        pending = [job for job, more in zip(turn, threads.each(Job.resume, turn), strict=True) if more] + rest
        checkpoint(f"Simulating runs {first + 1:,} to {first + len(marks[0]):,} of {turn[0].driver.name}")
    return jobs
