"""What the terminal and the page both say about a plan."""

import textwrap

from tempo import wording
from tempo.evaluation.estimates import Evaluation
from tempo.execution.policy import Policy
from tempo.explaining.advice import Advice

_LOOSE = 0.5  # of the value


def room_to_gain(policy: Policy, evaluation: Evaluation) -> tuple[float | None, str]:
    """The most that a better plan than this approximate one might gain, if the bound tells; and that in words."""
    measured, bound = next(iter(evaluation.policies.values())), policy.bound_in_words()
    if policy.unbounded:
        return None, bound
    if (best := max(evaluation.policies.values(), key=lambda each: each.value)).value > policy.upper:
        cause = "so the phases are too coarse for it" if best.low > policy.upper else "within the noise"
        return None, f"{bound} A measured result passes that bound, {cause}."
    if (most := policy.upper - measured.low) > _LOOSE * abs(measured.value):
        return None, f"{bound} That bound is too loose to tell how much a better plan might gain."
    share = wording.number(100 * most / (abs(measured.value) or 1), 2)
    return most, f"{bound} By that model, a better plan would gain at most {wording.number(most, 2)} ({share}%)."


def summary(policy: Policy, evaluation: Evaluation, advice: Advice) -> str:
    words = textwrap.indent(str(advice), "  ")
    lead = [f"Advice:\n{words}", evaluation.verdict()]
    if evaluation.is_beaten:
        lead = [evaluation.verdict(), lead[0] if advice.baseline else f"For comparison, the plan is:\n{words}"]
    if not policy.is_exact:
        model = (
            f"Model: {policy.parts_in_words()}, planned in {policy.seconds:.1f} s on the approximate engine.\n"
            f"The plan is approximate. {room_to_gain(policy, evaluation)[1]}"
        )
    else:
        states = wording.plural(policy.states, "state")
        model = f"Model: {states}, solved in {policy.seconds:.1f} s on the {policy.engine} engine."
    return "\n\n".join(filter(None, [*lead, f"{evaluation.table()}\n{model}"]))
