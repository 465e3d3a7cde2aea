"""report.html: one file that loads nothing and runs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tempo import wording
from tempo.evaluation.estimates import PLANNED, Evaluation, Interval, value_name
from tempo.execution.policy import Policy
from tempo.explaining.advice import Advice, Occasion
from tempo.report.charts import BARE, Axis, Chart
from tempo.report.decisions import decision_figures
from tempo.report.delays import delay_figures
from tempo.report.sample import sample_runs
from tempo.report.summary import room_to_gain
from tempo.report.templating import render
from tempo.report.thresholds import threshold_figure
from tempo.report.timeline import timeline


@dataclass(frozen=True)
class _Saving:
    baseline: str
    interval: Interval
    words: str
    bar: Chart


def _savings(evaluation: Evaluation) -> list[_Saving]:
    """The best baseline first, and all on one scale."""
    savings = evaluation.savings if PLANNED in evaluation.policies else {}
    low, high = min([0, *(s.low for s in savings.values())]), max([0, *(s.high for s in savings.values())])
    margin = (high - low or 1) / 50
    rows = []
    for name, saving in sorted(savings.items(), key=lambda pair: pair[1].value):
        finding = "better" if saving.low > 0 else "worse" if saving.high < 0 else "unclear"
        theirs = evaluation.policies[name].value
        bar = Chart(Axis(low - margin, high + margin), BARE, f"The gain over {name} is {saving.show()}.", height=20)
        bar.box(finding, [0, saving.value], [0.15, 0.85])
        bar.rule("zero", 0)
        bar.line("truth", [saving.low, saving.high], [0.5, 0.5])
        for end in (saving.low, saving.high):
            bar.line("truth thin", [end, end], [0.25, 0.75])
        words = "no clear difference" if finding == "unclear" else f"{_percent(saving.value, theirs)} {finding}"
        rows.append(_Saving(name, saving, "the same in every run" if saving.low == saving.high == 0 else words, bar))
    return rows


def _percent(part: float, whole: float) -> str:
    return f"{wording.number(abs(100 * part / whole), 2)}%" if whole else ""


def _turns(occasions: Sequence[Occasion]) -> list[str]:
    """The place of each in the order of ranks, and its place at the last age if that differs."""
    ranks = np.unique([round(each.ranks[0][1], 1) for each in occasions if each.ranks])

    def turn(rank: float) -> int:
        return 1 + int((ranks > round(rank, 1)).sum())

    ends = [(turn(each.ranks[0][1]), turn(each.ranks[-1][1])) if each.ranks else None for each in occasions]
    return [f"{end[0]}" + f", later {end[1]}" * (end[0] != end[1]) if end else "no wait" for end in ends]


def _observed(policy: Policy) -> str:
    variables = list(dict.fromkeys(variable.family for variable in policy.domain.variables))
    aged = (clock.family for clock, law in zip(policy.domain.clocks, policy.laws, strict=True) if len(law or ()) > 1)
    seen = variables + [f"the age of {family}" for family in dict.fromkeys(aged)]
    return wording.listing(seen, 12) if policy.domain.actions else ""


def render_report(policy: Policy, evaluation: Evaluation, advice: Advice) -> str:
    """The evaluation is of this policy. Its seed also gives the sample run."""
    runs = sample_runs(policy.driver, evaluation.seed)
    sign, name = value_name(policy.domain)
    phases: dict[str, set[int]] = {}
    for clock, law in zip(policy.domain.clocks, policy.laws, strict=True):
        if law:
            phases.setdefault(clock.family, set()).add(len(law))
    return render(
        "page.html",
        wording=wording,
        percent=_percent,
        domain=policy.domain,
        policy=policy,
        evaluation=evaluation,
        advice=advice,
        sign=sign,
        value_name=name,
        measured=next(iter(evaluation.policies.values())),
        is_beaten=evaluation.is_beaten,
        room=None if policy.is_exact else room_to_gain(policy, evaluation),
        savings=_savings(evaluation),
        decisions=decision_figures(policy, runs),
        thresholds=[threshold_figure(curve, policy.domain) for curve in advice.curves],
        delays=delay_figures(policy),
        timeline=timeline(policy, runs),
        phases=phases,
        turns=_turns(advice.occasions),
        observed=_observed(policy),
    )
