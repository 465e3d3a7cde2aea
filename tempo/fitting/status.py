"""Which durations ended, and which were still running. A column that may say so is never passed over in silence."""

import re

import numpy as np
import pandas as pd

from tempo.arrays import Bools
from tempo.errors import InputError, Place, suggest
from tempo.fitting.names import COMPLETED, FAILED, STOPPED, gist, names_a_time
from tempo.tables import Table, words
from tempo.wording import listing

_ENDED = FAILED | COMPLETED | {"observed", "event", "event observed", "uncensored", "ended"}
_RUNNING = {"censored", "right censored", "running", "suspended", "suspension", "alive", "active", "working"}
_RUNNING |= {"service", "survived", "ongoing", "operating", "operation"}
_YES = {"1", "1,0", "true", "yes", "y", "t", "ja", "wahr", "oui", "vrai", "si", "sí", "verdadero"}
_NO = {"0", "0,0", "false", "no", "n", "f", "nein", "falsch", "non", "faux", "falso"}
_LETTERS = {"f", "s"}, {"f", "c"}  # a failure, and a suspension or a censored time
_MARKS = {"x", "f", "s", "c", "r", "rc", "+", "*", ">"}
_UNCLEAR_NAMES = {"status", "state", "cens", "censor", "censoring", "delta", "outcome", "result", "condition"}
_UNCLEAR_NAMES |= {"reason", "cause", "disposition", "suspensions", "survivors"} | _ENDED | _RUNNING
_ALSO_CATEGORIES = {"operation", "service", "event"}
_UNCLEAR_NAMES -= {"operation", "service"}
_TELLING_WORDS = {"preventive", "preventative", "scheduled", "planned", "pm", "ok", "overhaul", "maintenance"}
_TELLING_WORDS |= {"reboot", "restart", "shutdown", "patching", "upgrade", "panic", "fault", "running", "operation"}
_TELLING_WORDS |= {"survived", "suspended", "censored", "timeout", "cancelled", "canceled", "aborted"} | FAILED
_NO_MODE = {"none", "no", "na", "0", "suspension", "alive", "active", "working"}
_SAMPLED = 150  # distinct cells at each end, since tables are often sorted by status


def plain(cell: object) -> str:
    text = "" if cell is None or cell is pd.NA or cell != cell else str(cell).removesuffix(".0")
    return " ".join(word for word in text.lower().split() if word not in ("still", "in"))


def says_running(cell: object) -> bool:
    return plain(cell) in _RUNNING | {"up", "open", "now", "present"}


def values_in(table: Table, column: str) -> set[str]:
    distinct = table.cells[column].unique()
    return set(map(plain, [*distinct[:_SAMPLED], *distinct[-_SAMPLED:]]))


def is_flag(table: Table, column: str) -> bool:
    return bool(values := values_in(table, column) - {""}) and values <= _YES | _NO | {"x"}


def split_choice(table: Table, choice: str) -> tuple[str, list[str] | None]:
    """The column and the values in a choice such as `reason=crash,panic`. A bare name has None."""
    name, equals, values = choice.rpartition("=")
    if not equals or any(words(choice) == words(known) != words(name) for known in table.names):
        return table.named(choice), None
    return table.named(name), [plain(value) for value in values.split(",")]


def status_candidates(table: Table, names: list[str]) -> dict[str, list[str]]:
    names = [name for name in names if not names_a_time(name) or is_flag(table, name)]  # as is 'operating hours'
    names = [name for name in names if not _is_category(table, name)]
    observed = [name for name in names if gist(name) in _ENDED]
    censored = [name for name in names if gist(name) in _RUNNING]
    if not observed and not censored:
        observed = [name for name in names if _speaks_for_itself(values_in(table, name))]
    return {"observed_column": observed, "censored_column": censored}


def _is_category(table: Table, name: str) -> bool:
    """'In service' is a flag, but a 'service' may be api or db."""
    known = _YES | _NO | _ENDED | _RUNNING | _MARKS
    return gist(name) in _ALSO_CATEGORIES and not values_in(table, name) & known


def _speaks_for_itself(values: set[str]) -> bool:
    """Beside 'failed' alone, 'completed' may be a job that ended or a test that a part outlasted."""
    return bool(values & _RUNNING or (values & _ENDED and not (values & FAILED and values & COMPLETED)))


def refuse_unclear_status(table: Table, names: list[str]) -> None:
    for name in names:
        values = values_in(table, name)
        filled, said = values - {""}, set(words(" ".join(value for value in values if ":" not in value)))
        is_mode = "mode" in words(name)  # of failure, unless some rows have none
        telling = _TELLING_WORDS | _NO_MODE if is_mode else _TELLING_WORDS
        if values in _LETTERS:
            remedy = f"Give --observed-column '{name}' if only F means ended"
        elif filled and filled <= _YES | _NO and "" not in values:
            remedy = f"Give --observed-column '{name}' if 1 means ended, or --censored-column '{name}' if 0 does"
        elif (gist(name) in STOPPED | FAILED or is_mode) and "" in values:
            remedy = f"Give --censored-column '{name}=' if an empty cell means still running"
        elif (filled and filled <= _YES | _NO | _MARKS) or said & telling or _UNCLEAR_NAMES & set(words(name)):
            remedy = _name_the_values(name, values)
        else:
            continue
        raise InputError(
            f"Column '{name}' may say which durations are still running",
            f"{remedy}. If every duration ended, give --all-observed",
            Place(table.source),
        )


def refuse_other_censoring(table: Table, names: list[str]) -> None:
    for name in names:
        if re.search(r"\b(left|interval) cens", " ".join(words(name))) and values_in(table, name) & _YES:
            raise InputError(
                f"Column '{name}' marks durations that ended at an unknown age",
                "In its place give two columns, 'lower' and 'upper', with the ages between which each ended",
                Place(table.source),
            )


def _name_the_values(name: str, values: set[str]) -> str:
    shown = listing([repr(value[:30]) for value in sorted(values)])
    example = ",".join(sorted(values & (_ENDED | {"panic", "corrective", "unplanned", "bad"}))) or "a,b"
    remedy = f"It holds {shown}. List those that mean ended, as in --observed-column '{name}={example}'"
    return remedy + f", or give --censored-column '{name}=' if an empty cell means still running" * ("" in values)


def ended_rows(table: Table, observed: str | None, censored: str | None) -> Bools | None:
    """Whether each row was seen to end, if the table says."""
    readings = [_ended_by(table, choice, sense) for choice, sense in ((observed, True), (censored, False)) if choice]
    if observed and censored:
        cause, column = f"contradicts column '{observed}'", split_choice(table, censored)[0]
        table.refuse(readings[0] != readings[1], column, cause, "Correct one of the two")
    return readings[0] if readings else None


def _ended_by(table: Table, choice: str, yes_is_ended: bool) -> Bools:
    name, chosen = split_choice(table, choice)
    codes, cells = table.cells[name].factorize(use_na_sentinel=False)
    texts = np.array([plain(cell) for cell in cells], dtype=object)
    present = set(texts)
    if chosen is not None:
        for value in chosen:
            if value not in present:
                remedy = suggest(value, sorted(present)[:1000])
                raise InputError(f"Column '{name}' never holds '{value}'", remedy, Place(table.source))
        return (np.isin(texts, chosen) == yes_is_ended)[codes]
    if gist(name) in (_RUNNING if yes_is_ended else _ENDED):
        raise InputError(
            f"The name of column '{name}' says the opposite of its option",
            f"Give it as --{'censored' if yes_is_ended else 'observed'}-column, or rename it",
            Place(table.source),
        )
    if present in _LETTERS:
        texts = np.where(texts == "f", "failed", "running")
    ended = np.isin(texts, list(_ENDED | (_YES if yes_is_ended else _NO)))[codes]
    running = np.isin(texts, list(_RUNNING | (_NO if yes_is_ended else _YES)))[codes]
    table.refuse(~ended & ~running, name, "does not say whether the duration ended", _name_the_values(name, present))
    return ended
