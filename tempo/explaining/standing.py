"""How a list of rules stands beside the plan, and beside the best of the user's own baselines."""

from dataclasses import dataclass

from tempo.arrays import Floats
from tempo.evaluation.estimates import Evaluation, Interval, amount_of, is_rounding
from tempo.explaining.curves import NEARLY
from tempo.explaining.trials import Trials, difference
from tempo.model.domain import Domain

_FAR = 0.15  # of the plan's value: rules that lose more are told only if they beat the baseline


@dataclass(frozen=True)
class Standing:
    """All differences are paired, on the same runs."""

    domain: Domain
    plan_value: float
    loss: Interval  # to the plan
    baseline: str | None
    lead: Interval | None  # over the baseline

    @staticmethod
    def of(values: Floats, trials: Trials, evaluation: Evaluation) -> "Standing":
        plan, baseline = trials.of_plan(), evaluation.best_baseline
        theirs = trials.of_baseline(baseline) if baseline else None
        lead = None if theirs is None else difference(values, theirs)
        return Standing(trials.policy.domain, float(plan.mean()), difference(plan, values), baseline, lead)

    def _amount(self, gap: Interval) -> str:
        return amount_of(gap, self.plan_value, self.domain)

    def objection(self, negligible: float) -> str:
        """Why the rules are no advice, if they are not."""
        if self.lead and -self.lead.high > max(negligible, NEARLY / 2 * abs(self.plan_value)):
            return (
                f"No short list of rules was found that does as well as your baseline {self.baseline}, so keep that as"
                " the rule of thumb."
            )
        if self.loss.low > max(_FAR * abs(self.plan_value), 15 * negligible) and not (self.lead and self.lead.low > 0):
            return f"No short list of rules was found that comes near the plan: one loses {self._amount(self.loss)}."
        return ""

    def note(self) -> str:
        if self.loss.low == self.loss.high == 0:
            return (
                "In every simulated run these rules did just as well as the plan, which may differ in other situations."
            )
        if is_rounding(self.loss, self.plan_value):
            return "These rules do as well as the full plan."
        if self.loss.high < 0:
            return f"These rules simplify the plan, and do better than it, by {self._amount(self.loss)}."
        if self.loss.low <= 0:
            return "These rules do as well as the full plan, as far as simulation can tell."
        worse = f"These rules simplify the plan, and do worse than it by {self._amount(self.loss)}."
        return f"{worse}{self._beside_baseline()} `tempo decide` follows the plan."

    def _beside_baseline(self) -> str:
        if self.lead is None:
            return ""
        if self.lead.low > 0:
            return f" They still beat your baseline {self.baseline}."
        if self.lead.high < 0:
            return f" They do a little worse than your baseline {self.baseline}."
        return f" They do about as well as your baseline {self.baseline}."
