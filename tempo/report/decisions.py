"""The policy as a picture: in situations where a sample run saw it act, its choices as one or two observables vary."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tempo import wording
from tempo.execution.policy import Policy
from tempo.model.domain import Index
from tempo.report.charts import BARE, COLOURS, Axis, Chart, Figure, with_unit
from tempo.report.probing import Choice, Observable, Prober
from tempo.report.sample import VERBS, Moment, Sample
from tempo.report.situations import acted_on, aged_clocks, ages_and_numbers, named_variables, typical_choices

_MOST_FIGURES, _MOST_SITUATIONS, _MOST_MEMBERS, _MOST_STEPS = 4, 8, 12, 6
_ROWS, _POINTS_IN_A_ROW, _POINTS_IN_A_STRIP = 48, 12, 100
_WAIT, _UNREACHABLE, _OTHER = "wait", "cannot arise", "other actions"


class _Painter:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.domain, self.prober = policy, policy.domain, Prober(policy.driver)
        self.colours = {_WAIT: "calm", _UNREACHABLE: "void"}

    def name(self, observable: Observable) -> str:
        if observable.is_age:
            return f"age of {self.domain.clocks[observable.position].name}"
        return self.domain.variables[observable.position].name

    def axis(self, observable: Observable) -> Axis:
        if observable.is_age:
            return Axis.linear(*observable.limits, with_unit(self.name(observable), self.domain.time_unit))
        return Axis.of_codes(self.domain.variables[observable.position], *observable.limits, most=8)

    def paint(
        self,
        chart: Chart,
        choice: Choice,
        xs: Sequence[float],
        ys: Sequence[float] | None,
        roles: dict[Index, str] | None = None,
    ) -> None:
        """`roles` renames members of families."""
        steps = []
        for move in self.prober.moves(choice):
            role = (roles or {}).get(move.transition.index)
            name = f"{move.transition.family}[{role}]" if role else move.transition.name
            steps.append(VERBS.get(move.kind, "") + name)
        if len(steps) > _MOST_STEPS:
            steps[_MOST_STEPS - 1 :] = ["more"]
        words = _UNREACHABLE if choice is None else " + ".join(steps) or _WAIT
        colour = self.colour(chart, words)
        chart.box(colour, xs, ys, _OTHER if colour == "other" else words)

    def colour(self, chart: Chart, words: str) -> str:
        """As far as the colours last, a choice has the same one in all the figures."""
        usable = [f"c{i}" for i in range(COLOURS) if chart.legend.get(f"area c{i}", words) == words]
        if words not in (_WAIT, _UNREACHABLE) and self.colours.get(words) not in usable:
            self.colours[words] = min(usable, key=list(self.colours.values()).count, default="other")
        return self.colours[words]

    def paint_row(self, chart: Chart, stretches: Sequence[tuple[float, Choice]], ys: Sequence[float] | None) -> None:
        ends = [*(start for start, _ in stretches[1:]), chart.x.high]
        for (start, choice), end in zip(stretches, ends, strict=True):
            self.paint(chart, choice, [start, end], ys)

    def figure(self, chart: Chart, base: Moment, varied: Sequence[Observable], title: str = "") -> Figure:
        """The title and caption say what is held fixed."""
        free = {(observable.is_age, observable.position) for observable in varied}
        changed, unchanged = list[str](), list[str]()
        for position, (variable, code) in enumerate(
            zip(self.policy.driver.dynamics.variables, base.state, strict=True)
        ):
            if position >= len(self.domain.variables):
                changed += [f"{variable.name} is on"] * code
            elif (False, position) not in free:
                (unchanged if code == variable.initial else changed).append(f"{variable.name} is {variable.show(code)}")
        held = ["the rest of the state is as at the start"] if len(unchanged) > 3 else unchanged
        aged = [clock for clock in aged_clocks(self.policy, base) if (True, clock) not in free]
        held += [
            f"{self.domain.clocks[clock].name} is {wording.duration(base.ages[clock], self.domain.time_unit, 3)} old"
            for clock in aged
            if base.ages[clock]
        ]
        new = [f"{self.domain.clocks[clock].name} is new" for clock in aged if not base.ages[clock]]
        held += ["the other clocks are new"] if len(new) > 2 else new
        if not title:
            title = f"When {wording.listing(changed)}" if changed else f"By {' and '.join(map(self.name, varied))}"
        chart.alt = f"{title}. The plan's choices: {'; '.join(chart.legend.values())}."
        return Figure(title, [chart], f"Here {wording.listing(held, 5)}." if held else "")

    def strip(self, base: Moment, along: Observable) -> Figure:
        chart = Chart(self.axis(along), BARE, "", height=44)
        stretches = self.prober.scan(base, along, {}, _POINTS_IN_A_STRIP, bisections=14)
        self.paint_row(chart, stretches, None)
        if len(stretches) == 2 and (along.is_age or not self.domain.variables[along.position].labels):
            change = stretches[1][0]
            word = "from" if stretches[1][1] else "below"
            chart.flag(change, f"{word} {wording.number(change, 3) if along.is_age else round(change + 0.5)}")
        return self.figure(chart, base, [along])

    def calmed(self, base: Moment, drawn: Sequence[Observable]) -> Moment:
        """Members that are not drawn would cloud the picture. So they are made new or, if only that is calm, old."""
        oldest = {self.domain.clocks[each.position].family: each.high for each in drawn}
        ages = np.array([oldest.get(clock.family, np.nan) for clock in self.domain.clocks])
        is_set = ~np.isnan(ages + base.ages)
        moments = [replace(base, ages=np.where(is_set, share * ages, base.ages)) for share in (0, 1)]
        new, old = (self.prober.choice(moment, {}) for moment in moments)
        return moments[bool(new) and old == ()]

    def plane(self, base: Moment, across: Observable, up: Observable) -> Figure:
        base = self.calmed(base, [each for each in (across, up) if each.is_age])
        chart = Chart(self.axis(across), self.axis(up), "", height=250)
        rows = np.array(up.points(_ROWS))
        cuts = [chart.y.low, *(rows[1:] + rows[:-1]) / 2, chart.y.high]
        for row, value in enumerate(rows):
            stretches = self.prober.scan(base, across, {up: value}, _POINTS_IN_A_ROW, bisections=5)
            self.paint_row(chart, stretches, cuts[row : row + 2])
        return self.figure(chart, base, [across, up])

    def over(self, base: Moment, observables: Sequence[Observable]) -> Figure:
        return self.plane(base, *observables[:2]) if len(observables) > 1 else self.strip(base, observables[0])

    def priorities(self, base: Moment) -> Figure | None:
        """Where one member of a family calls for an action: which goes first, if two do."""
        members = {each: self.domain.variables[each.position] for each in named_variables(self.policy)}
        calling = (each for each, v in members.items() if v.index and base.state[each.position] != v.initial)
        cause = next((each for each in calling if members[each].index == acted_on(base)), None)
        family = [each for each, v in members.items() if cause and v.family == members[cause].family]
        if not cause or len(family) < 3:
            return None
        code, shown = base.state[cause.position], family[:_MOST_MEMBERS]
        state = f"{members[cause].family} = {members[cause].show(code)}"
        ticks = [(i + 0.5, ",".join(map(str, members[each].index))) for i, each in enumerate(shown)]
        x, y = (Axis(0, len(shown), f"{role}: member with {state}", ticks) for role in ("column", "row"))
        chart, others = Chart(x, y, "", height=250), {each: members[each].initial for each in family}
        for column, first in enumerate(shown):
            for row, second in enumerate(shown):
                choice = self.prober.choice(base, others | {first: code, second: code})
                roles = {members[second].index: "row", members[first].index: "column"}
                self.paint(chart, choice, [column + 0.03, column + 0.97], [row + 0.05, row + 0.95], roles)
        figure = self.figure(chart, base, family, f"Which goes first, if two members have {state}")
        notes = [
            "On the diagonal only one has. The other members are as at the start; otherwise the order may differ.",
            "Between interchangeable members, the order makes no difference." * bool(self.policy.orbits),
            f"The first {len(shown)} of {len(family):,} are drawn." * (shown != family),
        ]
        return replace(figure, caption=" ".join(filter(None, [*notes, figure.caption])))


def _figures(policy: Policy, runs: Sequence[Sample]) -> list[Figure]:
    painter, situations = _Painter(policy), typical_choices(policy, runs)[:_MOST_SITUATIONS]
    figures: list[Figure] = []
    for base in situations:
        if matter := painter.prober.that_matter(base, ages_and_numbers(policy, runs, base)):
            figures.append(painter.over(base, matter))
        elif not figures and (figure := painter.priorities(base)):
            figures.append(figure)
        if len(figures) == _MOST_FIGURES:
            break
    if figures:
        return figures

    # The plan was not seen to act, or its choices turn on no age or number.
    base, named = [*situations, runs[0].history[0]][0], named_variables(policy)
    observables = (
        (base.move and painter.prober.that_matter(base, named)) or ages_and_numbers(policy, runs, base) or named
    )
    return [painter.over(base, observables)] if observables else []


def decision_figures(policy: Policy, runs: Sequence[Sample]) -> tuple[list[Figure], str]:
    """The figures, and a sentence on how to read them or on why there are none."""
    if not policy.domain.actions:
        return [], "This domain has no actions, so there is no policy to draw. The sample run shows how it behaves."
    if policy.controller == "sampled" and len(policy.driver.beliefs.readers):
        return [], "This plan acts on phases that it draws at random, so no one picture is true. See the sample run."
    if not (figures := _figures(policy, runs)):
        return [], "No age or variable can change this plan's choice. The sample run shows what it does."
    text = "Each colour is what the plan's controller chose, in that instant, when it was asked about that situation."
    if interval := policy.update_interval:
        text += f" It looks only at events, and every {wording.duration(interval, policy.domain.time_unit)}."
    return figures, text
