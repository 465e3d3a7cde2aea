"""Policy files: a zip of numpy arrays and a JSON header that holds the domain. Nothing is pickled."""

import json
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from tempo.compiler import packing
from tempo.compiler.dynamics import dynamics_of
from tempo.compiler.factored import phase_slots
from tempo.compiler.symmetry import Part
from tempo.delays.coxian import Coxian
from tempo.engines.approximate import market
from tempo.engines.table import NODE, ValueTable
from tempo.errors import InputError, Place, TempoError
from tempo.execution.planned import NO_TABLE
from tempo.execution.policy import Policy
from tempo.execution.soundness import is_sound
from tempo.files import PathLike, whole_file
from tempo.model.builder import rebuild
from tempo.model.delays import laws_from_json, laws_to_json
from tempo.model.domain import Source

FORMAT, VERSION = "tempo-policy", 1
_ARRAYS: dict[str, Any] = {
    "values": float,
    "fields": packing.FIELD,
    "members": packing.MEMBER,
    "keys": np.int64,
    "nodes": NODE,
}
_PLAIN = "engine states lower upper figures approximation controller update_interval stretches seconds seed".split()  # noqa: SIM905


def _slot_outline(policy: Policy) -> list[list[Any]]:
    return [[slot.name, slot.low, slot.high] for slot in phase_slots(dynamics_of(policy.domain), policy.laws)[0]]


def write_policy(policy: Policy, path: PathLike) -> None:
    source, laws = policy.domain.source, {law: None for law in policy.laws if law}
    numbers = {law: number for number, law in enumerate(laws)}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "domain": source.document,
        "overrides": source.overrides,
        "embedded_laws": laws_to_json(source.laws),
        "coxians": [
            [None if part is None else part.tolist() for part in (law.advance, law.fire, law.edges)] for law in laws
        ],
        "coxian_of_clock": [law and numbers[law] for law in policy.laws],
        "slots": _slot_outline(policy),
        "orbits": [[astuple(part) for part in orbit] for orbit in policy.orbits],
        "refinements": policy.refinements,
    } | {key: getattr(policy, key) for key in _PLAIN}
    arrays = {name: getattr(policy.table, name) for name in _ARRAYS}
    if policy.market:
        header |= {"prices": policy.prices, "unbounded": policy.unbounded}
        arrays = {f"market_{name}": array for name, array in policy.market._asdict().items()}
    with whole_file(path) as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def read_policy(path: PathLike) -> Policy:
    place = Place(str(path))
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"The file cannot be read ({error.strerror})", "Check the path", place) from None
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError
            if header["version"] > VERSION:
                cause = f"The policy has format version {header['version']}"
                raise InputError(cause, "Upgrade tempo to read it", place)
            kinds, prefix = (market.TYPES, "market_") if header["engine"] == "approximate" else (_ARRAYS, "")
            arrays = {name: np.ascontiguousarray(archive[prefix + name], kind) for name, kind in kinds.items()}
        return _policy(header, arrays, place)
    except (TempoError, MemoryError):
        raise
    except Exception:  # zip, zlib, numpy and JSON each have several errors of their own for damage
        if Path(path).suffix.lower() in (".yaml", ".yml"):
            cause, remedy = "This is a domain, not a policy", "Name the policy.tempo that `tempo run` wrote for it"
            raise InputError(cause, remedy, place) from None
        cause = "This is not a policy file, or it is damaged"
        raise InputError(cause, "Write one with `tempo plan -o`", place) from None


def _policy(header: dict[str, Any], arrays: dict[str, Any], place: Place) -> Policy:
    domain = rebuild(Source(header["domain"], header["overrides"], laws_from_json(header["embedded_laws"])), place)
    laws = [
        Coxian(np.array(advance, float), np.array(fire, float), edges and np.array(edges, float))
        for advance, fire, edges in header["coxians"]
    ]
    is_exact = header["engine"] != "approximate"
    if is_exact and arrays["keys"].ndim != 2:
        raise ValueError
    policy = Policy(
        domain,
        tuple(None if number is None else laws[number] for number in header["coxian_of_clock"]),
        ValueTable(**arrays, buckets=packing.hash_table(arrays["keys"], len(arrays["keys"]))) if is_exact else NO_TABLE,
        tuple(tuple(Part(*map(tuple, part)) for part in orbit) for orbit in header["orbits"]),
        refinements=tuple(map(tuple, header["refinements"])),
        **{key: header[key] for key in (*_PLAIN, *(() if is_exact else ("prices", "unbounded")))},
        market=None if is_exact else market.Market(**arrays),
    )
    if header["slots"] != _slot_outline(policy) or not is_sound(policy):
        raise ValueError
    return policy
