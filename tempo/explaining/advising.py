"""From a plan to advice."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tempo import wording
from tempo.delays.laws import Law
from tempo.errors import TempoError
from tempo.evaluation.estimates import Evaluation
from tempo.execution.policy import Policy
from tempo.explaining import fleets, words
from tempo.explaining.advice import Advice
from tempo.explaining.choosing import Chooser
from tempo.explaining.curves import NEARLY, curves
from tempo.explaining.learning import imitations
from tempo.explaining.occasions import occasions
from tempo.explaining.rules import Group, RuleList
from tempo.explaining.sampling import Sampler, Samples
from tempo.explaining.standing import Standing
from tempo.explaining.trials import Trials, driver_of, run_length
from tempo.explaining.whole import is_whole
from tempo.model.domain import Domain, Transition
from tempo.model.expression import FALSE

_CHOOSING_EVENTS, _CHOOSING_TRIALS = 150_000, 90
_MEASURING_EVENTS, _MEASURING_TRIALS, _MOST_MEASURED = (400_000, 1_500_000), 55, 45_000_000
_LONGEST_RUN = 500_000  # events
_ROUNDS_OF_CORRECTION = 2
_MOST_ACTIONS_FOR_RULES, _MOST_KINDS_FOR_RULES = 60, 6
_PRACTICALLY_NEVER = 1e-3
_IN_ORDER = "Take the first rule that applies, again and again, and wait once none does."
_ASK = "Ask `tempo decide` what to do in each situation."


def explain(policy: Policy, evaluation: Evaluation, seed: int = 0) -> Advice:
    """The plan in words. Where that fails, the advice says so: the plan is no worse for it."""
    if not policy.domain.actions:
        return Advice(("There is nothing to decide: the domain has no actions.",), {}, is_whole=True)
    advice = (_advice if policy.is_exact else _fleet_advice)(policy, evaluation, seed)
    return replace(advice, notes=(*advice.notes, *dict.fromkeys(_data_notes(advice, policy.domain))))


def _advice(policy: Policy, evaluation: Evaluation, seed: int) -> Advice:
    if (question := policy.domain.objective.question) and question.hides_choices:
        return _no_rules("The plan is not put in words, since it can avoid the goal for ever, which no run can show.")
    if run_length(evaluation)[1] > _LONGEST_RUN:
        return _no_rules("The plan is not put in words, since its runs are too long to try rules on.")
    try:
        return _explain(policy, evaluation, seed)
    except TempoError as error:
        return _no_rules(f"The plan could not be put in words. {error.cause}.")


def _fleet_advice(policy: Policy, evaluation: Evaluation, seed: int) -> Advice:
    """Rules that a user can paste if some come close, and otherwise the plan's own ages and order."""
    listed = tuple(occasions(policy))
    order = tuple(fleets.priorities(policy, listed))
    if (
        len(policy.domain.actions) <= _MOST_ACTIONS_FOR_RULES
        and policy.figures["kinds_of_part"] <= _MOST_KINDS_FOR_RULES
    ):
        advice, value = _advice(policy, evaluation, seed), next(iter(evaluation.policies.values())).value
        is_short = len(advice.rules or ()) <= len({action.family for action in policy.domain.actions})
        if is_short and advice.simplifying_cost and advice.simplifying_cost.value <= NEARLY * abs(value):
            return replace(
                advice,
                notes=(*advice.notes, *(f"In the plan itself, {each}" for each in order)),
                occasions=listed,
            )
    more = f"This is a summary, and the report lists each case. {_ASK}"
    return Advice((*fleets.sentences(policy, listed), *order), notes=(more,), occasions=listed)


def _no_rules(reason: str, *notes: str) -> Advice:
    return Advice((f"{reason} {_ASK}",), notes=notes)


def _measuring_events(evaluation: Evaluation) -> float:
    """More where rare costs make the value noisy."""
    estimate = next(iter(evaluation.policies.values()))
    noise = estimate.half_width / (NEARLY * abs(estimate.value) or 1e-100)
    return float(np.clip(noise**2 * evaluation.events / len(evaluation.policies), *_MEASURING_EVENTS))


def _imitate(policy: Policy, sampler: Sampler, chooser: Chooser) -> Samples:
    """Offer the chooser lists of rules. Returns the decisions that they were learned from."""
    samples = sampler.along_the_plan()
    chooser.consider(imitations(policy, samples))
    for _ in range(_ROUNDS_OF_CORRECTION):
        if chooser.falls_short:
            samples = sampler.after_rules([driver_of(policy, rules.baseline) for rules in list(chooser.tried)[-3:]])
            chooser.consider(imitations(policy, samples))
    return samples


def _explain(policy: Policy, evaluation: Evaluation, seed: int) -> Advice:
    watching, choosing, measuring = np.random.default_rng(seed).integers(2**62, size=3).tolist()
    chooser = Chooser(Trials(policy, evaluation, choosing, _CHOOSING_EVENTS, _CHOOSING_TRIALS), evaluation)
    samples = _imitate(policy, Sampler(policy, run_length(evaluation)[0], watching), chooser)
    rules = chooser.choose()
    events = _measuring_events(evaluation)
    trials = Trials(policy, evaluation, measuring, events, min(_MEASURING_TRIALS, _MOST_MEASURED / events))
    values = None if rules is None else trials.of_rules(rules)
    standing = None if values is None else Standing.of(values, trials, evaluation)
    if rules is not None and standing:
        whole = is_whole(policy, rules)
        if whole or not (standing.is_outdone(chooser.tolerance) or standing.is_far()):
            return _told(rules, whole, standing, samples, trials)
    if (name := evaluation.best_baseline) and (theirs := trials.of_baseline(name)) is not None:
        own = Standing.of(theirs, trials, evaluation)
        if not own.is_far():
            return _own_rules(name, own)
    failures = [] if standing else [*chooser.trials.failures, *trials.failures]
    reason = "No short list of rules was found that can stand in for the plan."
    return _no_rules(reason, *(f"The last list that was tried failed. {failure.cause}." for failure in failures[-1:]))


def _own_rules(baseline: str, standing: Standing) -> Advice:
    """The user's baseline, where nothing that was learned is as good."""
    written = standing.domain.source.document["baselines"][baseline]
    rules = {action: _as_text(condition) for action, condition in written.items()}
    sentences = tuple(
        f"{action} whenever possible." if condition == "true" else f"{action} when `{condition}`."
        for action, condition in rules.items()
    )
    origin = f"These are the rules of your baseline {baseline}: no better short list was found."
    worse = f" They do worse than the plan by {standing.amount}. `tempo decide` follows the plan."
    notes = *[_IN_ORDER] * (len(rules) > 1), origin + worse * standing.is_behind
    return Advice(sentences or ("never act.",), rules, simplifying_cost=standing.loss, notes=notes, baseline=baseline)


def _as_text(condition: object) -> str:
    return str(condition).lower() if isinstance(condition, bool) else " ".join(str(condition).split())


def _last_resorts(idle: Sequence[Group], domain: Domain) -> dict[str, tuple[str, str]]:
    """By family, a rule for each urgent action that the rules never take: time could not pass without one."""
    urgent = {group.family for group in idle if any(domain.actions[a].urgent is not FALSE for a in group.actions)}
    return {
        family: (key, _as_text(action["urgent"]))
        for key, action in domain.source.document["actions"].items()
        if (family := key.partition("[")[0].strip()) in urgent
    }


def _told(rules: RuleList, whole: bool, standing: Standing, samples: Samples, trials: Trials) -> Advice:
    domain, idle = standing.domain, [rule.group for rule in rules.rules if not rule.clauses]
    resorts = {} if whole else _last_resorts(idle, domain)
    idle = [group for group in idle if group.family not in resorts]
    unmet = [] if whole else [group for group in idle if not samples.available[:, group.actions].any()]
    sentences = (
        *words.sentences(rules, domain.time_unit),
        *(f"{family} only as a last resort, when it is urgent." for family in resorts),
        *words.never([group for group in idle if group not in unmet]),
    )
    baseline, drawn = rules.baseline | dict(resorts.values()), list(curves(rules, trials, domain.time_unit))
    notes = [
        *[_IN_ORDER] * (len(baseline) > 1),
        "These rules are the whole plan." if whole else standing.note(),
        *(words.range_note(curve, is_rough) for curve, is_rough in drawn),
        *_age_notes(rules, domain),
    ]
    if unmet:
        names = wording.listing([group.name for group in unmet])
        notes.append(f"The rules leave out {names}, for which the runs that were watched had no occasion.")
    return Advice(
        sentences or (f"The runs that were watched never came to a choice. {_ASK}",),
        baseline,
        whole,
        standing.loss,
        tuple(curve for curve, _ in drawn),
        tuple(dict.fromkeys(notes)),
    )


def _age_notes(rules: RuleList, domain: Domain) -> Iterator[str]:
    for test in rules.tests.values():
        if test.feature.kind != "age":
            continue
        name, age = test.feature.clock, words.amount(test, domain.time_unit)
        name = name if name in test.code else name.partition("[")[0]  # the test may be of a whole family
        laws = [(c, c.delay) for c in domain.clocks if name in (c.name, c.family) and isinstance(c.delay, Law)]
        if test.threshold > (data_end := min(law.data_end for _, law in laws)):
            reach = wording.duration(data_end, domain.time_unit)
            yield f"The plan rests on ages beyond the data: those of {name} end at {reach}, short of {age}."
        chance = max(_chance_to_reach(test.threshold, clock, law) for clock, law in laws)
        if chance < _PRACTICALLY_NEVER:
            odds = f"about {wording.number(chance, 1)}" if chance > 1e-12 else "below 1e-12"
            yield f"In practice the {name} clock almost never reaches {age}: the chance is {odds}."


def _data_notes(advice: Advice, domain: Domain) -> Iterator[str]:
    """For the clocks that no rule has a threshold on, and that may run past the end of their data."""
    tested = re.findall(r"\bage\((\w+)", " ".join((advice.rules or {}).values()))
    for clock in domain.clocks:
        law, name = clock.delay, clock.name.partition("[")[0]
        if not isinstance(law, Law) or law.data_end == math.inf or name in tested:
            continue
        if clock.keeps_age or law.may_outlast_data(clock.initial_age):
            reach = wording.duration(law.data_end, domain.time_unit)
            rests = "may rest" if advice.rules is None else "rests"
            yield f"The plan {rests} on ages beyond the data: those of {name} end at {reach}, and many last longer."


def _chance_to_reach(age: float, clock: Transition, law: Law) -> float:
    hazards = law.cumulative_hazard(np.array([clock.initial_age, age]))
    return 1.0 if clock.keeps_age else math.exp(min(0, hazards[0] - hazards[1]))
