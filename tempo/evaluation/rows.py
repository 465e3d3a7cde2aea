"""The finished rows of sweeps, on disk. A row's folder is named for all that its result depends on."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tempo.errors import InputError, Place
from tempo.evaluation.parcels import DomainParcel
from tempo.evaluation.workers import code_digest
from tempo.files import read_text, whole_file, write_text
from tempo.progress import log

FORMAT, VERSION = "tempo-sweep-row", 1
POLICY, REPORT, RECORD = "policy.tempo", "report.html", "row.json"
_MOST_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Record:
    """`plan`, `evaluation` and `advice` are as `run --json` prints them. `values` has each run's value, by policy."""

    plan: dict[str, Any]
    evaluation: dict[str, Any]
    advice: dict[str, Any]
    warnings: list[str]
    sign: int  # that people give the value
    value_name: str
    better: int  # -1 where less is better, as for a PRISM property that asks for a minimum
    values: dict[str, list[float]]

    @property
    def is_beaten(self) -> bool:
        """Whether some baseline does better than the plan, beyond noise."""
        return any(saving["high"] < 0 for saving in self.evaluation["savings"].values())


def fingerprint(domain: DomainParcel, options: Mapping[str, Any]) -> str:
    return sha256(json.dumps([version("tempo-planner"), code_digest(), domain.text, options]).encode()).hexdigest()


def folder_name(label: str, key: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9.=-]+', '_', label)[:80]}_{key[:12]}"


def _sealed(key: str, record: Record) -> str:
    """With the content in it, so that a row whose numbers were damaged matches no more."""
    return sha256(json.dumps([key, vars(record)]).encode()).hexdigest()


def store(folder: Path, key: str, record: Record, policy: bytes, report: str) -> None:
    """The record comes last, so that a row that has one is whole."""
    with whole_file(folder / POLICY) as file:
        file.write(policy)
    write_text(folder / REPORT, report)
    sealed = _sealed(key, record)
    write_text(folder / RECORD, json.dumps({"format": FORMAT, "version": VERSION, "key": sealed} | vars(record)))


def read_record(path: Path) -> tuple[str, Record]:
    """The key under which a row was stored, and the row."""
    text, place = read_text(path, _MOST_BYTES), Place(str(path))
    try:
        stored = json.loads(text)
        if stored["format"] == FORMAT and stored["version"] <= VERSION:
            record = Record(**{field.name: stored[field.name] for field in fields(Record)})
            if list(record.values) == list(record.evaluation["policies"]):
                return stored["key"], record
    except (LookupError, RecursionError, TypeError, ValueError):
        pass
    raise InputError("This row is damaged, or of a later format", "Run the sweep again", place)


def stored_row(folder: Path, key: str) -> Record | None:
    if not all((folder / name).is_file() for name in (RECORD, POLICY, REPORT)):
        return None
    try:
        found, record = read_record(folder / RECORD)
    except InputError as error:
        log.warning(f"{error.place}: {error.cause}, so it is done again.")
        return None
    return record if found == _sealed(key, record) else None
