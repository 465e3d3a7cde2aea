"""Make numbered runs, here or on workers. A run depends on the seed and its number alone, not on who makes it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from tempo.arrays import Floats
from tempo.errors import InputError
from tempo.evaluation.batch import Job, replicate
from tempo.evaluation.estimates import UNCONTROLLED
from tempo.evaluation.parcels import DomainParcel, policy_bytes, policy_from
from tempo.evaluation.workers import Workers
from tempo.execution.driver import Driver
from tempo.execution.policy import Policy
from tempo.model.domain import Domain
from tempo.progress import checkpoint

_TASKS_PER_SLOT = 2  # so that a slow or a new worker gets its fair share
_building = threading.Lock()  # expressions are interned, which is safe on one thread at a time


@dataclass(frozen=True)
class Batch:
    """Consecutive runs of one driver. `slowest` is the longest mean of an exponential clock as a job ended."""

    totals: Floats
    events: int
    effort: int
    slowest: float
    met_unknown: bool

    @staticmethod
    def of(job: Job) -> "Batch":
        laws, status = job.driver.machine.clocks, job.planner.status[0]
        speeds = job.run.clocks["speed"][(laws["fixed"] == 0) & (laws["quantiles_end"] == 0)]
        slowest = 1 / speeds[speeds > 0].min(initial=np.inf)
        return Batch(job.totals, job.events, int(status["effort"]), float(slowest), bool(status["unknown"]))

    @staticmethod
    def joined(parts: Sequence["Batch"]) -> "Batch":
        return Batch(
            np.concatenate([part.totals for part in parts]),
            sum(part.events for part in parts),
            sum(part.effort for part in parts),
            max(part.slowest for part in parts),
            any(part.met_unknown for part in parts),
        )


# From drivers, a seed, the number of the first run and each driver's marks, to each driver's runs.
Replicate = Callable[[Sequence[Driver], int, int, Sequence[Floats]], list[Batch]]


def drivers_of(domain: Domain, policy: Policy | None) -> Iterator[Driver]:
    """The policy if there is one, and then every baseline."""
    if not domain.actions:
        yield Driver.of_rules(domain, UNCONTROLLED, ())
        return
    if policy is not None:
        yield policy.driver if domain is policy.domain else Driver.of_policy(domain, policy)
    elif not domain.baselines:
        raise InputError("There is no policy to run", "Give one from `tempo plan -o`, or add baselines to the domain")
    yield from (Driver.of_baseline(domain, name) for name in domain.baselines)


def replicate_here(drivers: Sequence[Driver], seed: int, first: int, marks: Sequence[Floats]) -> list[Batch]:
    """On threads: the kernels release the interpreter lock, so processes would only add their start-up."""
    return [Batch.joined([Batch.of(job) for job in jobs]) for jobs in replicate(drivers, seed, first, marks)]


def replicating_on(workers: Workers, drivers: Sequence[Driver]) -> Replicate:
    """For drivers that `drivers_of` made. Each worker makes them again."""
    policy = drivers[0].policy
    domain, plan = workers.share(DomainParcel.of(drivers[0].dynamics.domain)), policy and policy_bytes(policy)
    shared_plan = workers.share(plan)

    def replicate_there(drivers: Sequence[Driver], seed: int, first: int, marks: Sequence[Floats]) -> list[Batch]:
        runs = len(marks[0])
        cuts = np.linspace(0, runs, min(_TASKS_PER_SLOT * workers.slots, runs) + 1).astype(int).tolist()
        tasks = [
            workers.submit(_make_runs, domain, shared_plan, seed, first + start, [own[start:end] for own in marks])
            for start, end in pairwise(cuts)
        ]
        done: dict[object, list[Batch]] = {}
        for task in workers.finished(tasks, lambda: f"Simulating {runs:,} runs: {len(done)} of {len(tasks)} tasks"):
            done[task] = workers.result(task)
        return [Batch.joined([done[task][number] for task in tasks]) for number in range(len(drivers))]

    return replicate_there


@lru_cache(maxsize=2)
def _drivers_from(domain: DomainParcel, policy: bytes | None) -> list[Driver]:
    return list(drivers_of(domain.open(), policy_from(policy) if policy else None))


def _make_runs(domain: DomainParcel, policy: bytes | None, seed: int, first: int, marks: list[Floats]) -> list[Batch]:
    with _building:
        jobs = [Job(d, seed, first, own) for d, own in zip(_drivers_from(domain, policy), marks, strict=True)]
    for job in jobs:
        while job.resume():
            checkpoint(f"Simulating {job.driver.name}")
    return [Batch.of(job) for job in jobs]
