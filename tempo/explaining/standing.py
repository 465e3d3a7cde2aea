"""How a list of rules stands beside the plan, and beside the best of the user's own baselines."""

from dataclasses import dataclass

from tempo.arrays import Floats
from tempo.evaluation.estimates import Evaluation, Interval, amount_of, is_rounding
from tempo.explaining.trials import Trials, difference
from tempo.model.domain import Domain

_FAR = 0.15  # of the plan's value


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
        plan, baseline = trials.of_plan, evaluation.best_baseline
        theirs = trials.of_baseline(baseline) if baseline else None
        lead = None if theirs is None else difference(values, theirs)
        return Standing(trials.policy.domain, float(plan.mean()), difference(plan, values), baseline, lead)

    @property
    def amount(self) -> str:
        return amount_of(self.loss, self.plan_value, self.domain)

    @property
    def is_behind(self) -> bool:
        return self.loss.low > 0 and not is_rounding(self.loss, self.plan_value)

    def is_outdone(self, negligible: float) -> bool:
        return self.lead is not None and -self.lead.high > negligible

    def is_far(self) -> bool:
        """Whether the rules are no stand-in for the plan, and no step up from the baseline either."""
        is_ahead = self.lead is not None and self.lead.low > 0
        return self.loss.low > _FAR * abs(self.plan_value) and not is_ahead

    def note(self) -> str:
        if self.loss.low == self.loss.high == 0:
            return (
                "In every simulated run these rules did just as well as the plan, which may differ in other situations."
            )
        if is_rounding(self.loss, self.plan_value):
            return "These rules do as well as the full plan."
        if self.loss.high < 0:
            return f"These rules simplify the plan, and do better than it, by {self.amount}."
        if self.loss.low <= 0:
            return "These rules do as well as the full plan, as far as simulation can tell."
        worse = f"These rules simplify the plan, and do worse than it by {self.amount}."
        return f"{worse}{self._beside_baseline()} `tempo decide` follows the plan."

    def _beside_baseline(self) -> str:
        if self.lead is None:
            return ""
        if self.lead.low > 0:
            return f" They still beat your baseline {self.baseline}."
        if self.lead.high < 0:
            return f" They do a little worse than your baseline {self.baseline}."
        return f" They do about as well as your baseline {self.baseline}."
