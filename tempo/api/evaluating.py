"""Run policies on the true delays."""

import math

from tempo.api.loading import as_domain, as_policy, check_output
from tempo.errors import InputError
from tempo.evaluation.compare import compare
from tempo.evaluation.estimates import Evaluation
from tempo.evaluation.replication import drivers_of, replicate_here, replicating_on
from tempo.evaluation.tracing import SimulatedRun, simulate_once
from tempo.evaluation.workers import Scheduler, connected
from tempo.execution.driver import Driver
from tempo.execution.policy import Policy
from tempo.files import PathLike, write_csv
from tempo.model.domain import Domain
from tempo.planning.options import check_positive, check_whole, flag, memory_bytes
from tempo.progress import limits, log


def _runnable(domain: Domain | PathLike) -> Domain:
    domain = as_domain(domain)
    if domain.objective.question is None:
        return domain
    from tempo.planning.ending import with_ending_runs

    return with_ending_runs(domain)


def drivers(domain: Domain, policy: Policy | PathLike | None) -> list[Driver]:
    return list(drivers_of(domain, None if policy is None else as_policy(policy)))


def check_evaluation_options(precision: float, runs: int | None, horizon: float | None) -> None:
    check_positive("precision", precision, below=1)
    check_positive("horizon", horizon)
    check_whole("runs", runs, 2, 10**7)


def evaluate(
    domain: Domain | PathLike,
    policy: Policy | PathLike | None = None,
    *,
    precision: float = 0.01,
    runs: int | None = None,
    horizon: float | None = None,
    scheduler: Scheduler | None = None,
    time_limit: float | None = None,
    memory_limit: str | float | None = None,
    seed: int = 0,
) -> Evaluation:
    """The policy and every baseline, with 95% intervals. `precision` is the relative half-width to stop at.

    The runs are made on this machine's cores, or else by `scheduler`: the address of a Dask cluster, or an executor.
    """
    check_evaluation_options(precision, runs, horizon)
    check_positive("time_limit", time_limit)
    check_whole("seed", seed, 0, 2**63 - 1)
    with limits(time_limit, memory_bytes(memory_limit)):
        rivals = drivers(_runnable(domain), policy)
        with connected(scheduler) as workers:
            replicate = replicating_on(workers, rivals) if workers else replicate_here
            evaluation = compare(rivals, seed, precision, runs, horizon and float(horizon), replicate=replicate)
    for warning in evaluation.warnings:
        log.warning(warning)
    return evaluation


def simulate(
    domain: Domain | PathLike,
    policy: Policy | PathLike | None = None,
    *,
    baseline: str | None = None,
    horizon: float | None = None,
    trace: PathLike | bool = False,
    seed: int = 0,
) -> SimulatedRun:
    """One SimPy run. `trace` keeps its steps, and if it is a path also writes them as CSV."""
    domain = _runnable(domain)
    check_positive("horizon", horizon)
    check_whole("seed", seed, 0, 2**63 - 1)
    if horizon is None and domain.objective.kind != "total":
        raise InputError("The run needs a length", "Give one, in the domain's unit of time", flag("horizon"))
    if baseline is not None and policy is not None:
        raise InputError(
            "One run follows one policy", "Give the policy file or the baseline, not both", flag("baseline")
        )
    if baseline is None and policy is None and domain.actions:
        names = f", or --baseline {' or '.join(domain.baselines)}" if domain.baselines else ""
        raise InputError("There is no policy to run", f"Give one from `tempo plan -o`{names}")
    planned = None if policy is None else as_policy(policy)
    driver = next(drivers_of(domain, planned)) if baseline is None else Driver.of_baseline(domain, baseline)
    if not isinstance(trace, bool):
        check_output(trace, domain, policy)
    result = simulate_once(driver, float(horizon or math.inf), seed, bool(trace))
    if not isinstance(trace, bool):
        write_csv(trace, result.rows())
    return result
