"""Rules as sentences."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from tempo import wording
from tempo.explaining.advice import ThresholdCurve
from tempo.explaining.curves import NEARLY
from tempo.explaining.rules import Clause, Group, Rule, RuleList, Test

_ALL_DIGITS = 12  # thresholds are rounded already


def amount(test: Test, unit: str) -> str:
    if test.feature.kind == "age":
        return wording.duration(test.threshold, unit, _ALL_DIGITS)
    return wording.number(test.threshold, _ALL_DIGITS)


def _test(test: Test, unit: str) -> str:
    return test.feature.words[test.at_least].format(amount(test, unit))


def _is_reached(clause: Clause) -> bool:
    """Whether the clause waits for one quantity to grow."""
    return len(clause) == 1 and clause[0].at_least and clause[0].feature.kind != "flag"


def _clause(clause: Clause, unit: str) -> str:
    if _is_reached(clause):
        return f"once {_test(clause[0], unit)}".replace(" has reached ", " reaches ")
    return "when " + " and ".join(_test(test, unit) for test in clause)


def _conditional(rule: Rule, unit: str) -> str:
    subject, tests = rule.group.words, [test for clause in rule.clauses for test in clause]
    when = ", or ".join(_clause(clause, unit) for clause in rule.clauses)
    if not rule.group.is_timed:
        return f"{subject} {when}."
    if len(tests) == 1 and not tests[0].at_least and tests[0].feature.label == f"age of {rule.group.name}":
        return f"switch on {subject} whenever possible, and off and on again once it has run {amount(tests[0], unit)}."
    return f"switch on {subject} {when}; otherwise keep it off."


def _unconditional(rules: Sequence[Rule]) -> str:
    group = rules[0].group
    verb = "switch on " * group.is_timed
    if len(rules) == 1:
        return f"{verb}{group.words} whenever possible{', and let it finish' * group.is_timed}."
    names = [rule.group.words for rule in rules]
    order = " before ".join(names) if len(names) == 2 else f"{', '.join(names)}, in that order of priority"
    return f"{verb}{order}, whenever possible{', and let each finish' * group.is_timed}."


def sentences(rules: RuleList, unit: str) -> Iterator[str]:
    acting = [rule for rule in rules.rules if rule.clauses]
    for run in (list(run) for _, run in groupby(acting, lambda rule: (rule.group.family, rule.is_always))):
        told = [_unconditional(run)] if run[0].is_always else [_conditional(rule, unit) for rule in run]
        yield from (run[0].group.scope + sentence for sentence in told)


def never(unused: Sequence[Group]) -> Iterator[str]:
    """For the groups that are declined whenever they are available."""
    if unused:
        yield ", ".join(f"never {'switch on ' * group.is_timed}{group.name}" for group in unused) + "."


def threshold_in_words(curve: ThresholdCurve, threshold: float) -> str:
    return wording.duration(threshold, curve.unit, 6) if curve.unit else wording.number(threshold, 6)


def range_in_words(curve: ThresholdCurve) -> str:
    low, high = curve.nearly_as_good
    if low == high:
        return f"only {threshold_in_words(curve, low)} is within {NEARLY:.0%} of the best"
    span = (
        f"{wording.number(low, 6)} to {threshold_in_words(curve, high)}"
        if math.isfinite(high)
        else f"{threshold_in_words(curve, low)} up"
    )
    return f"anything from {span} is within {NEARLY:.0%} of the best"


def range_note(curve: ThresholdCurve, is_rough: bool) -> str:
    action, (low, high) = curve.label.partition(": ")[0], curve.nearly_as_good
    noise = ", though noise makes that rough" * is_rough
    outside = "" if is_rough or low <= curve.chosen <= high else " So it pays to move it."
    own = threshold_in_words(curve, curve.chosen)
    if low == high == curve.chosen:
        return f"The {own} in the rule for {action} matters: any other loses over {NEARLY:.0%}{noise}."
    return f"In place of the {own} in the rule for {action}, {range_in_words(curve)}{noise}.{outside}"
