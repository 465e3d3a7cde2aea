"""Reading the file that `tempo learn -o` writes."""

import json
import math
from itertools import chain, groupby

from pydantic import TypeAdapter, ValidationError

from tempo.errors import InputError, Place
from tempo.files import PathLike, read_text
from tempo.learning.automaton import FORMAT, VERSION, Automaton

_MOST_BYTES, _MOST_ENTRIES = 100_000_000, 50_000_000
_MOST_NUMBERED = 2**15  # states, features and cells have 16 bits
_GREATEST = 1e15  # count or weight


def read_automaton(path: PathLike) -> Automaton:
    place, remedy, text = Place(str(path)), "Give a file written by tempo learn -o", read_text(path, _MOST_BYTES)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError("The file is not JSON", remedy, Place(str(path), getattr(error, "lineno", None))) from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError("The file is not an automaton", remedy, place)
    if stored.get("version") != VERSION:
        cause = f"The automaton is in version {stored.get('version')!r} of the format, and this tempo reads {VERSION}"
        raise InputError(cause, "Upgrade tempo", place)
    try:
        automaton = TypeAdapter(Automaton).validate_json(text)
        part = _unsound_part(automaton)
    except ValidationError as error:
        part = ".".join(map(str, error.errors()[0]["loc"])) or "text"
    if part:
        raise InputError(f"The automaton is damaged in its {part}", remedy, place)
    return automaton


def _unsound_part(automaton: Automaton) -> str | None:
    """Kernels do not check indices, and scores mean nothing unless each move's guards cover all delays once."""
    edges, symbols, bins = automaton.edges, set(automaton.symbols), len(automaton.bin_edges) + 1
    states = [*automaton.usual_targets, *(state for edge in edges for state in (edge.source, edge.target))]
    moves = [list(move) for _, move in groupby(edges, lambda edge: (edge.source, edge.symbol))]
    tallies = [automaton.cases, *automaton.ends, *(edge.count for edge in edges), *chain(*automaton.delay_counts)]
    width, cells = len(automaton.prior), len(automaton.cuts) + 1
    soundness = {
        "size": max(automaton.states, width, cells) < _MOST_NUMBERED
        and automaton.states * (width + cells) + len(moves) * cells <= _MOST_ENTRIES,
        "states": all(0 <= state < automaton.states for state in states),
        "symbols": len(symbols) == len(automaton.symbols) == len(automaton.usual_targets)
        and symbols >= {edge.symbol for edge in edges} > set(),
        "guards": len(moves) == len({(edge.source, edge.symbol) for edge in edges})
        and all([0, *(edge.high for edge in move)] == [*(edge.low for edge in move), None] for move in moves)
        and all(edge.high is None or edge.low < edge.high < math.inf for edge in edges),
        "bins": list(automaton.bin_edges) == sorted({edge for edge in automaton.bin_edges if 0 < edge < math.inf})
        and list(map(len, automaton.delay_counts)) == [bins] * automaton.states,
        "prior": width == automaton.blocks.sizes.sum()
        and all(1 / _GREATEST < weight < _GREATEST for weight in automaton.prior),
        "counts": all(0 <= tally < _GREATEST for tally in tallies)
        and all(edge.count and 0 <= edge.probability <= 1 for edge in edges)
        and sum(automaton.ends) <= automaton.cases,
    }
    if part := next((part for part, is_sound in soundness.items() if not is_sound), None):
        return part
    return "counts" if (automaton.counts < 0).any() else None
