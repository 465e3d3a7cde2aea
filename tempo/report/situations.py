"""Which situations to draw a policy in, and which observables to vary in them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache

import numpy as np

from tempo.execution.policy import Policy
from tempo.model.domain import Index
from tempo.report.delays import quantile
from tempo.report.probing import Observable
from tempo.report.sample import Moment, Sample, in_turns


def acted_on(moment: Moment) -> Index:
    return moment.move.transition.index if moment.move else ()


def typical_choices(policy: Policy, runs: Sequence[Sample]) -> list[Moment]:
    """One moment for each kind of state in which the plan acts. Common, simple and unlike ones come first."""
    variables = policy.driver.dynamics.variables

    @cache
    def kind(moment: Moment, by_member: bool) -> Hashable:
        named = ((v, code) for v, code in zip(variables, moment.state, strict=True) if v.labels)
        return tuple(sorted((v.name if by_member else v.family, code) for v, code in named))

    @cache
    def changes(moment: Moment) -> int:
        return sum(abs(code - v.initial) for v, code in zip(variables, moment.state, strict=True))

    def poverty(moment: Moment) -> tuple[int, int]:
        """A clock that does not exist cannot be drawn."""
        return int(np.isnan(moment.ages[policy.driver.beliefs.readers["clock"]]).sum()), changes(moment)

    groups = defaultdict(list)
    for moment in (moment for run in runs for moment in run.choices):
        groups[kind(moment, by_member=not policy.orbits)].append(moment)
    simplest = {min(group, key=poverty): len(group) for group in groups.values()}
    moments = sorted(simplest, key=lambda moment: (changes(moment) / simplest[moment], -simplest[moment]))
    likenesses: list[Callable[[Moment], Hashable]] = [
        lambda moment: kind(moment, by_member=False),
        lambda moment: moment.move and moment.move.transition.family,
    ]
    for likeness in likenesses:
        moments = in_turns(moments, likeness)
    return moments


def aged_clocks(policy: Policy, moment: Moment) -> list[int]:
    """The clocks that exist and whose age the controller reads, oldest first."""
    clocks = policy.driver.beliefs.readers["clock"].tolist()
    return sorted((clock for clock in clocks if not np.isnan(moment.ages[clock])), key=lambda c: -moment.ages[c])


def ages_and_numbers(policy: Policy, runs: Sequence[Sample], base: Moment) -> list[Observable]:
    """Over a little more than the runs saw. Those of the member that is acted on come first."""
    history, found = [moment for run in runs for moment in run.history + run.choices], []
    oldest_seen = np.fmax.reduce([moment.ages for moment in history])
    for number in aged_clocks(policy, base):
        clock = policy.driver.dynamics.clocks[number]
        assert clock.law
        if base.move:
            seen = oldest_seen[number] or np.inf
            oldest = min(quantile(clock.law, 0.9), 2.5 * seen)
        else:  # the plan was not seen to act, so it may yet do so far out in the tail
            oldest = quantile(clock.law, 0.999)
        oldest = min(max(oldest, 1.5 * base.ages[number]), 0.999 * clock.law.support[1])
        found.append((clock.transition.index, Observable(True, number, 0, oldest)))
    for position, variable in enumerate(policy.domain.variables):
        if variable.labels is None:
            codes = [moment.state[position] for moment in history]
            margin = max(3, (max(codes) - min(codes)) // 4)
            span = max(variable.low, min(codes) - margin), min(variable.high, max(codes) + margin)
            found.append((variable.index, Observable(False, position, *span)))
    return [observable for _, observable in sorted(found, key=lambda pair: pair[0] != acted_on(base))]


def named_variables(policy: Policy) -> list[Observable]:
    variables = enumerate(policy.domain.variables)
    return [Observable(False, position, v.low, v.high) for position, v in variables if v.labels]
