"""Trace files: `init t1 a1 t2 a2 ... tm stop`, with the time since the last observation before each action."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from tempo.arrays import Floats
from tempo.errors import InputError, Place, suggest

_COMMENT = re.compile(r"(?:#|%|//).*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}(?![\w.])|[^\s,;|\"]+")
_START = re.compile(r"^[^\w#%/\n]*init\b[\s,;|\"]+[-+.\d]", re.IGNORECASE | re.MULTILINE)
_END = re.compile(r"\d[ \t,;]+stop[^\w\n]*$", re.IGNORECASE | re.MULTILINE)
_LATE_START = re.compile(r"init[ \t,;]+[0-9.]+[ \t,;]+\w", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_OPENINGS, _CLOSINGS = ("init", "start", "started", "begin"), ("stop", "stopped", "end", "ended")
_FORM = "Write each trace as: init 0.5 a 1.2 b 0.3 stop"


@dataclass(frozen=True)
class Trace:
    """Each action comes after its gap. One more gap, if the trace has its `stop`, passed with nothing seen."""

    gaps: list[float] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    name: str = "this trace"


def has_traces(text: str) -> bool:
    return bool(_START.search(text))


def ends_like_traces(text: str) -> bool:
    return bool(_END.search(text))


def parse_traces(text: str, source: str, visible: Sequence[str]) -> list[Trace]:
    """Whatever comes before the first `init` is a title. A trace may run over several lines."""
    tokens = list(_tokens(text))
    _check_commas(tokens, source)
    spelling = _spellings(visible)
    traces: list[Trace] = []
    watching = False
    for at, (line, token) in enumerate(tokens):
        place, word = Place(source, line), token.casefold()
        if watching and len(traces[-1].gaps) > len(traces[-1].actions):
            goes_on = at + 1 < len(tokens) and _NUMBER.fullmatch(tokens[at + 1][1])
            if word == "stop" and not (goes_on and word in spelling):
                watching = False
            elif action := spelling.get(token) or spelling.get(word):
                traces[-1].actions.append(action)
            elif word == "init" or _NUMBER.fullmatch(token):
                raise InputError(f"'{token[:40]}' stands where an action or stop should", _FORM, place)
            else:
                raise InputError(
                    f"The model cannot produce this trace: it never shows the action '{token[:40]}'",
                    suggest(token, visible),
                    place,
                )
        elif word == "init":
            traces.append(Trace())
            watching = True
        elif not watching:
            raise InputError(f"'{token[:40]}' stands outside any trace", "Begin each trace with init", place)
        elif _NUMBER.fullmatch(token) and 0 <= (gap := float(token.replace(",", "."))) < 1e100:
            traces[-1].gaps.append(gap)
            traces[-1].lines.append(line)
        else:
            raise InputError(f"'{token[:40]}' stands where a time of 0 or more should", _FORM, place)
    if watching and len(traces[-1].gaps) > len(traces[-1].actions):
        raise InputError("The last time has no action", "End the trace with stop", Place(source, tokens[-1][0]))
    return [trace for trace in traces if trace.gaps]


def logged_traces(
    runs: Iterable[tuple[str, Floats, Iterable[str]]], source: str, visible: Sequence[str]
) -> list[Trace]:
    """From the name of each run of a log, its delays and its events. Rows such as 'start' and 'stop' frame a run."""
    spelling, traces = _spellings(visible), []
    for run, delays, events in runs:
        gaps, names = (
            delays.tolist(),
            [spelling.get(event) or spelling.get(event.casefold(), event) for event in events],
        )
        if names[0].casefold() in _OPENINGS and names[0] not in spelling:
            del gaps[0], names[0]
        elif gaps[0] == 0:
            raise InputError(
                f"Run '{run}' begins with '{names[0][:40]}', so the time before that action is not known",
                "Begin each run with a row whose action is 'init'",
                Place(source),
            )
        if names and names[-1].casefold() in _CLOSINGS and names[-1] not in spelling:
            del names[-1]
        for name in (name for name in names if name not in spelling):
            cause = f"The model cannot produce run '{run}': it never shows the action '{name[:40]}'"
            raise InputError(cause, suggest(name, visible), Place(source))
        traces.append(Trace(gaps, names, name=f"run '{run}'"))
    return [trace for trace in traces if trace.gaps]


def _spellings(visible: Sequence[str]) -> dict[str, str]:
    """An action may be written in any letter case, unless two differ in nothing else."""
    alike = Counter(action.casefold() for action in visible)
    folded = {action.casefold(): action for action in visible if alike[action.casefold()] == 1}
    return folded | {action: action for action in visible}


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    lines = [_COMMENT.sub("", line) for line in text.split("\n")]
    first = _START.search("\n".join(lines))
    skipped = first.string.count("\n", 0, first.start()) if first else 0
    for number, line in enumerate(lines, 1):
        # A title may say anything, except look like a trace that has lost its init, or has text before it.
        if number > skipped or _END.search(line) or _LATE_START.search(line):
            yield from ((number, token.rstrip(",")) for token in _TOKEN.findall(line))


def _check_commas(tokens: list[tuple[int, str]], source: str) -> None:
    """1,234 is a decimal only if some other time shows that the file uses decimal commas."""
    times = [(line, token) for line, token in tokens if _NUMBER.fullmatch(token)]
    commas = [(line, token) for line, token in times if "," in token]
    if commas and (any("." in token for _, token in times) or all(_GROUPED.fullmatch(token) for _, token in commas)):
        line, token = commas[0]
        raise InputError(
            f"The comma in '{token}' could be a decimal mark or a separator",
            "Write every time with a decimal point and no grouping",
            Place(source, line),
        )
