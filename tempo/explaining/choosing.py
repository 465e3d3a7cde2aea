"""Choose, by simulation, the shortest list of rules that is about as good as the best."""

from collections.abc import Iterable

from tempo.arrays import Floats
from tempo.evaluation.estimates import Evaluation
from tempo.explaining.rules import Position, Rule, RuleList
from tempo.explaining.trials import Trials, difference

_SHARE_OF_VALUE, _SHARE_OF_GAIN = 0.003, 0.02
_MOST_TESTS_IF_EXACT = 4
_READABLE_SIZE, _STRICTER = 12, 0.25  # a list that is short already gives up less to get shorter
_AGE_STEPS = (1.25, 1.1)
_MOST_STEPS = 4


def negligible_loss(evaluation: Evaluation, value: float, idle_loss: float | None = None) -> float:
    """Small beside the value, and beside what the decisions gain, since most of the value may come regardless."""
    gains = [saving.value for saving in evaluation.savings.values()] + ([] if idle_loss is None else [idle_loss])
    return max(0, min(_SHARE_OF_VALUE * abs(value), _SHARE_OF_GAIN * max(gains, default=abs(value))))


class Chooser:
    def __init__(self, trials: Trials, evaluation: Evaluation) -> None:
        self.trials, self.plan = trials, trials.of_plan
        self.tried: dict[RuleList, Floats] = {}
        self.exact: RuleList | None = None
        idle = trials.of_rules(RuleList(()))
        trials.failures.clear()
        idle_loss = None if idle is None else difference(self.plan, idle).value
        self.tolerance = negligible_loss(evaluation, float(self.plan.mean()), idle_loss)

    def consider(self, imitations: Iterable[tuple[RuleList, bool]]) -> None:
        for rules, is_exact in imitations:
            idle = RuleList(tuple(Rule(rule.group, ()) for rule in rules.rules))
            if not self.tried and (values := self.trials.of_rules(idle)) is not None:
                self.tried[idle] = values  # it may be all but as good as a plan that no list can imitate
            if (values := self.trials.of_rules(rules)) is not None:
                self.tried[rules], loss = values, difference(self.plan, values)
                if is_exact and len(rules.tests) <= _MOST_TESTS_IF_EXACT and loss.low <= self.tolerance:
                    self.exact = rules
                if self.exact or loss.high <= _STRICTER * self.tolerance:
                    return
            if self.trials.is_spent:
                return

    @property
    def falls_short(self) -> bool:
        """Whether some lists can run, and all of them are clearly worse than the plan."""
        losses = [difference(self.plan, values).low for values in self.tried.values()]
        return bool(losses) and min(losses) > self.tolerance and not self.trials.is_spent

    def choose(self) -> RuleList | None:
        tried = self.tried
        if self.exact or not tried:
            return self.exact  # its thresholds are the plan's own, so it is left as it is
        best = max(tried, key=lambda rules: tried[rules].mean())
        rules = best
        for other in sorted(tried, key=lambda rules: (-rules.size, tried[rules].mean())):
            if other.size < rules.size and self._can_replace(other, rules, tried[best]):
                rules = other
        rules = self._shorten(rules, tried[best])
        if difference(self.plan, self._values(rules)).high <= _STRICTER * self.tolerance:
            return rules
        for position, test in rules.tests.items():
            if test.can_move:
                rules = self._tune(rules, position)
        return self._shorten(rules, max(tried[best], self._values(rules), key=lambda values: values.mean()))

    def _values(self, rules: RuleList) -> Floats:
        values = self.trials.of_rules(rules)
        assert values is not None
        return values

    def _can_replace(self, shorter: RuleList, longer: RuleList, best: Floats) -> bool:
        if (values := self.trials.of_rules(shorter)) is None:
            return False
        loss, allowed = difference(best, values), self.tolerance * (_STRICTER if longer.size <= _READABLE_SIZE else 1)
        return loss.value <= allowed + min(loss.half_width / 2, 3 * self.tolerance)

    def _shorten(self, rules: RuleList, best: Floats) -> RuleList:
        for shorter in rules.shortenings():
            if not self.trials.is_spent and self._can_replace(shorter, rules, best):
                return self._shorten(shorter, best)
        return rules

    def _tune(self, rules: RuleList, position: Position) -> RuleList:
        """Step the threshold up or down for as long as that clearly pays."""
        is_age = rules.tests[position].feature.kind == "age"
        for step in _AGE_STEPS if is_age else _AGE_STEPS[:1]:
            for factor in (step, 1 / step):
                start = rules
                for _ in range(0 if self.trials.is_spent else _MOST_STEPS):
                    now = rules.tests[position].threshold
                    whole = max(1, round(abs(now) * (step - 1) / 2)) * (1 if factor > 1 else -1)
                    moved = rules.with_threshold(position, now * factor if is_age else now + whole)
                    values = self.trials.of_rules(moved)
                    gain = None if values is None else difference(values, self._values(rules))
                    if gain is None or gain.value <= 0.75 * gain.half_width:
                        break
                    rules = moved
                if rules is not start:
                    break
        return rules
