"""The compiled model or the policy, for other tools."""

import csv
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import Any

from tempo import wording
from tempo.api.loading import as_domain, as_policy, check_output
from tempo.compiler.dynamics import dynamics_of
from tempo.compiler.factored import Phases, compile_mdp
from tempo.engines.sparse.graph import Exploration
from tempo.errors import InputError, LimitError, suggest
from tempo.execution.policy import Policy
from tempo.exporting.automaton import write_automaton
from tempo.exporting.choices import policy_rows
from tempo.exporting.posing import pose
from tempo.exporting.sorting import fits
from tempo.files import PathLike, write_text
from tempo.model.domain import Domain
from tempo.planning.delays import delays_of, named_phases
from tempo.planning.engines import Engines
from tempo.planning.options import Options, flag
from tempo.planning.plan import make_policy
from tempo.progress import log

FORMATS = ("prism", "csv")
MOST_STATES = 5_000_000  # to list for a table, or to look into before a model is posed
_MANY_STATES = 100_000
_SLOW = (
    "Storm can take many minutes for a long-run average over so many phases. Export with fewer, such as --phases 20."
)


@dataclass(frozen=True)
class Export:
    """For a model, the model value is `offset` plus `factor` times a checker's result for `property`."""

    format: str
    text: str = field(repr=False)
    file: Path | None
    property: str | None = None
    factor: int = 1
    offset: float = 0.0
    warnings: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        posed = {key: getattr(self, key) for key in ("property", "factor", "offset") if self.property}
        where = {"file": str(self.file)} if self.file else {"text": self.text}
        return {"format": self.format, **posed, "warnings": list(self.warnings), **where}

    def __str__(self) -> str:
        if self.file is None:
            return self.text.rstrip("\n")
        if self.property is None:
            rows = wording.plural(self.text.count("\n") - 1, "state")
            return f"Wrote {self.file}, with the choices in {rows}."
        return "\n".join([f"Wrote {self.file}.", *(line[3:] for line in self.text.splitlines()[1:3])])


def export(
    domain: Domain | Policy | PathLike,
    policy: Policy | PathLike | None = None,
    *,
    format: str = "prism",
    output: PathLike | None = None,
    approximation: str = "auto",
    phases: int | None = None,
    moments: int | None = None,
    symmetry: bool = True,
) -> Export:
    """The phase model in the PRISM language, or its best choices as a table ("csv").

    A policy may stand in place of the domain. The phases are those of the policy, or else those that `plan` takes
    with the same options.
    """
    if format not in FORMATS:
        raise InputError(f"There is no format '{format}'", suggest(format, FORMATS), flag("format"))
    options = Options(approximation=approximation, phases=phases, moments=moments, symmetry=symmetry)
    if isinstance(domain, Policy) or (not isinstance(domain, Domain) and Path(domain).suffix == ".tempo"):
        planned: Policy | None
        policy, planned = domain, as_policy(domain)
        domain = planned.domain
    else:
        domain, planned = as_domain(domain), None if policy is None else as_policy(policy)
    if planned:
        _check_own(domain, planned, options)
    if domain.objective.asks("bounded"):
        raise InputError("A time bound has no exact phase model", "Export with a property that has no bound")
    if output is not None:
        check_output(output, domain, policy)
    file = None if output is None else Path(output)
    result = (_model if format == "prism" else _table)(domain, planned, options, file)
    for warning in result.warnings:
        log.warning(warning)
    if file:
        write_text(file, result.text)
    return result


def _check_own(domain: Domain, policy: Policy, options: Options) -> None:
    if options.method != "auto":
        raise InputError("The policy has its own phases", "Leave out the policy, or the options that choose phases")
    ours, theirs = (
        ({**source.document, "name": "", "description": ""}, source.overrides)
        for source in (domain.source, policy.domain.source)
    )
    if ours != theirs:
        remedy = "Give the same --set as when you planned, or the policy file alone"
        raise InputError("The policy was made for another domain", remedy)


def _listed(domain: Domain, laws: Phases, options: Options) -> Exploration | None:
    return Engines(dynamics_of(domain), options).listed(laws, MOST_STATES)


def _model(domain: Domain, policy: Policy | None, options: Options, file: Path | None) -> Export:
    dynamics = dynamics_of(domain)
    if policy is None and options.method == "auto" and delays_of(dynamics):
        policy = make_policy(domain, Options(controller="belief", symmetry=options.symmetry))
    laws = policy.laws if policy else named_phases(dynamics, options)
    listed = _listed(domain, laws, options) if policy is None or policy.is_exact else None
    is_sortable = listed and all(fits(listed.mdp.slots, orbit) for orbit in listed.mdp.orbits)
    posing = pose(domain.objective, listed)
    model = write_automaton(listed.mdp if listed and is_sortable else compile_mdp(dynamics, laws), posing)
    is_slow = domain.objective.kind == "average" and listed and len(listed.keys) > _MANY_STATES and any(laws)
    notes = posing.notes + (_SLOW,) * bool(is_slow)
    return Export("prism", model.text, file, model.property, model.factor, model.offset, notes)


def _table(domain: Domain, policy: Policy | None, options: Options, file: Path | None) -> Export:
    if not domain.actions:
        raise InputError("The domain has no actions, so there is no policy", "Use --format prism for the model")
    policy = policy or make_policy(domain, options)
    if policy.is_infinite:
        raise InputError("The expectation is infinite, so there is no policy", "Ask for the probability instead")
    listed = _listed(policy.domain, policy.laws, options) if policy.is_exact else None
    if listed is None:
        cause = f"The plan is approximate or has over {MOST_STATES:,} states, which is too large for a table"
        raise LimitError(cause, "Use fewer phases (--phases 4) or members (--set), or ask `tempo decide`")
    csv.writer(text := StringIO(), lineterminator="\n").writerows(policy_rows(policy, listed))
    counted = sum(map(len, listed.mdp.orbits))
    note = f"Each row stands for every order of {counted} interchangeable members. Use --no-symmetry to list them all."
    return Export("csv", text.getvalue(), file, warnings=(note,) * bool(counted))
