"""The domain file of a learned automaton: one case, from its start to its end, for a user to add actions and costs to.

Nothing is drawn before it happens. A stage has one clock for the stay and timers that count the band of its age, or
else a race of clocks. So a plan knows no more about what comes next than someone who watches the case.
"""

import hashlib
import json
import textwrap
from collections import Counter
from itertools import pairwise
from pathlib import Path

from tempo import wording
from tempo.delays.laws import Gamma, Law
from tempo.delays.phase_type import PhaseType
from tempo.errors import InputError, LimitError, Place
from tempo.files import PathLike, check_writable, write_text
from tempo.fitting import stored
from tempo.learning.automaton import Automaton, printable
from tempo.learning.events import EventLog
from tempo.learning.naming import Names
from tempo.learning.racing import fit_race
from tempo.learning.stages import DONE, Exit, Stage, find_stages
from tempo.learning.stays import ROUGH, fit_stage
from tempo.progress import checkpoint, log

_RESERVED = "a s at stage stages start done band held_up activity activities nothing intervention happens step_in"
_RESERVED += " cost_of cost_of_time"
_SEAL = "# tempo learn replaces this file only as long as it is unchanged. Checksum: "
_MOST_EXITS = 20_000

_TEXT = """\
# One case, as learned from {size}. The fractions in probabilities are counts from the log.
name: {name}
description: {description}
{unit}
constants:
  cost_of_time: 1  # for each {period} that a case is open
  cost_of[a in activities]:
{costs}
    intervention: 0

costs:
  open_case: cost_of_time

objective: total(until=at[done])

sets:
  activities:
{activities}
    - intervention  # not in the log: for your actions
  stages:
{stages}

state:
  stage: {{values: stages, initial: start}}
  band: {{range: [0, {bands}], initial: 0}}  # counts up as a stay grows long
{held_up}  activity:  # the one that is happening in this instant
    values: [nothing, intervention, {listed}]
    initial: nothing

formulas:
  at[s in stages]: stage == s and activity == nothing

events:
  happens[a in activities]:
    when: activity == a
    do: [activity = nothing, band = 0]
    cost: cost_of[a]
{events}

# Add what you can do about a case, and rules of thumb to compare the plan with. An activity ends the present
# stay and its clocks, so an action that moves a case on, or makes it start a stage again, sets one. For example:
#
# actions:
#   step_in:
#     when: at[{example}]
#     do: [activity = intervention, stage = done]
#     cost: 100
#
# baselines:
#   as_logged: {{}}
"""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def check_replaceable(path: PathLike) -> None:
    """A user's actions and costs are never overwritten."""
    check_writable(path)
    if Path(path).exists():
        first, _, rest = Path(path).read_text(encoding="utf-8", errors="replace").partition("\n")
        if first != _SEAL + _digest(rest):
            cause = "This file was changed since tempo learn wrote it, or is not from tempo learn"
            raise InputError(cause, "Give --domain another name, or move the file away", Place(str(path)))


def write_domain(automaton: Automaton, events: EventLog, path: PathLike) -> None:
    """Delays that are phase-type laws go into a folder beside the file."""
    writer = _Writer(automaton, events, Path(path))
    text = writer.text()
    check_replaceable(path)
    for name, content in writer.files.items():
        write_text(Path(path).parent / name, content)
    write_text(path, f"{_SEAL}{_digest(text)}\n{text}")


class _Writer:
    def __init__(self, automaton: Automaton, events: EventLog, path: Path) -> None:
        self.automaton, self.events, self.path, self.names = automaton, events, path, Names(_RESERVED.split())
        self.unit = "step" if events.delays is None else events.time_unit or ""
        self.stages, self.limit = find_stages(automaton, events)
        if sum(len(exits) for stage in self.stages for exits in (stage.at_once, *stage.bands)) > _MOST_EXITS:
            cause = f"The domain would have over {_MOST_EXITS:,} outcomes"
            raise LimitError(cause, "Group the activities, or leave out the rare ones", Place(str(path)))
        self.activities = [self.names.new(symbol) for symbol in automaton.symbols]
        self.places = {0: "start"} | {state: self._place(state) for state in self._states() if state} | {DONE: "done"}
        self.files: dict[str, str] = {}

    def _states(self) -> list[int]:
        return sorted({stage.state for stage in self.stages})

    def _place(self, state: int) -> str:
        busiest = max((edge for edge in self.automaton.edges if edge.target == state), key=lambda edge: edge.count)
        return self.names.new(f"after_{self.activities[self.automaton.symbols.index(busiest.symbol)]}")

    def text(self) -> str:
        labels = zip(self.activities, self.automaton.symbols, strict=True)
        wait = wording.duration(self.limit or 0, self.unit)
        return _TEXT.format(
            size=wording.plural(sum(self.automaton.ends), "case"),
            name=_quoted(self.path.stem),
            description=_quoted(f"Learned from {Path(self.events.source).name}"),
            unit=f"time_unit: {_quoted(self.unit)}\n" * bool(self.unit),
            period=printable(self.unit) or "unit of time",
            costs="\n".join(f"    {name}: 0" for name in self.activities),
            activities="\n".join(
                f"    - {name}" + f"  # {printable(label, 200)}" * (name != label) for name, label in labels
            ),
            stages="\n".join(
                f"    - {name}" + f"  # state {state}" * (state != DONE) for state, name in self.places.items()
            ),
            bands=max(1, *(len(stage.cuts) + bool(stage.at_once) for stage in self.stages)),
            held_up=f"  held_up: false  # whether one stay of this case has taken {wait} or more\n" * bool(self.limit),
            listed=textwrap.fill(", ".join(self.activities), 90, subsequent_indent=" " * 6),
            events="\n".join(line for stage in self.stages for line in self._events(stage)),
            example=self.places[max(self.stages, key=lambda stage: stage.delays.sum()).state],
        )

    def _events(self, stage: Stage) -> list[str]:
        place, first = self.places[stage.state], int(bool(stage.at_once))
        checkpoint(f"Fitting delays: stage {self.stages.index(stage) + 1} of {len(self.stages)}")
        stem, here, lines = place.removeprefix("after_") + "_held_up" * stage.held_up, f"at[{place}]", [""]
        if self.limit:
            here += " and held_up" if stage.held_up else " and not held_up"

        def event(kind: str, when: str, *rest: str, remark: str = "") -> None:
            name = self.names.new(f"{stem}_{kind}", 200)
            lines.extend([f"  {name}:{remark}", f"    when: {when}", *(f"    {line}" for line in rest)])

        if stage.at_once:
            outcomes = self._outcomes({0: stage.at_once}, len(stage.delays))
            event("at_once", here + " and band == 0" * bool(stage.bands), *outcomes)
        if not stage.bands:
            return lines
        stage, stay = fit_stage(stage)
        bands = dict(enumerate(stage.bands, first))
        waiting, cuts = here + " and band > 0" * first, [0, *stage.cuts[: len(stage.cuts) - bool(stay.timeout)]]
        remark = f"  # {wording.plural(len(stage.delays), 'stay')}, mean {wording.number(stage.delays.mean())}"
        if race := fit_race(stage, stay):
            for rank, (law, exits) in enumerate(race):
                kind = "wait" + f"_for_{self.activities[exits.most_common(1)[0][0].symbol]}" * bool(rank)
                won = f"{remark}; this clock ends {exits.total():,}"
                event(kind, waiting, f"after: {self._delay(law, stem)}", *self._outcomes({0: exits}), remark=won)
            return lines
        if stay.error > ROUGH:
            log.warning("The law of the stay in %s is off by %.0f%% in its mean.", place, 100 * stay.error)
        timed_out = {0: bands.pop(max(bands))} if stay.timeout else {}
        event("wait", waiting, f"after: {self._delay(stay.law, stem)}", *self._outcomes(bands), remark=remark)
        if timed_out:
            event("timeout", waiting, f"after: fixed({stay.timeout:.6g})", *self._outcomes(timed_out))
        for band, (low, high) in enumerate(pairwise(cuts), first):
            timer = f"after: fixed({high - low:.6g})", f"do: band = {band + 1}"
            event(f"band_{band + 1}", f"{here} and band == {band}", *timer, remark=f"  # from age {high:.4g}")
        return lines

    def _outcomes(self, bands: dict[int, Counter[Exit]], waits: int = 0) -> list[str]:
        """`waits` is the number of stays that are not over at once."""
        totals = {band: exits.total() + waits for band, exits in bands.items()}
        chances = {}
        for exit_, _ in sum(bands.values(), Counter[Exit]()).most_common():
            effects = f"activity = {self.activities[exit_.symbol]}, stage = {self.places[exit_.target]}"
            chances[f"[{effects}{', held_up = true' * exit_.holds_up}]"] = " + ".join(
                f"(band == {band}) * " * (len(bands) > 1) + f"{exits[exit_]} / {totals[band]}"
                for band, exits in bands.items()
                if exits[exit_]
            )
        if waits:
            chances["band = 1"] = f"{waits} / {totals[0]}"
        if len(chances) == 1:
            return [f"do: {next(iter(chances))}"]
        pairs = ((f"  - probability: {chance}", f"    do: {effects}") for effects, chance in chances.items())
        return ["outcomes:", *(line for pair in pairs for line in pair)]

    def _delay(self, law: Law, stem: str) -> str:
        if isinstance(law, Gamma) and law.shape == 1:
            return f"exponential(mean={law.mean:.6g})"
        if not isinstance(law, PhaseType):
            return str(law)
        # The name holds a checksum, so that learning again never changes a law that an edited copy still reads.
        content = json.dumps(
            {"format": stored.FORMAT, "version": stored.VERSION, "time_unit": self.unit or None, **law.to_json()}
        )
        name = f"{Names(()).new(self.path.stem + '_delays', 200)}/{stem}_{_digest(content)}.json"
        self.files[name] = content + "\n"
        return f'fitted("{name}")'


def _quoted(text: str) -> str:
    return json.dumps(printable(text, 200), ensure_ascii=False)
