"""Read domains and policies."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tempo.errors import InputError, Place
from tempo.files import PathLike, check_writable
from tempo.model.builder import read_domain
from tempo.model.domain import Domain

if TYPE_CHECKING:  # it imports numba, which reading a domain does not need
    from tempo.execution.policy import Policy

_PRISM_SUFFIXES = (".prism", ".sm", ".ma", ".ctmc", ".gsmp", ".pm", ".nm")
_DOMAIN_SUFFIXES = (".yaml", ".yml", ".json")


def load(path: PathLike, /, *, property: str | None = None, **overrides: Any) -> Domain:
    """Read a domain file, or a PRISM or Ymer model with a property. Keyword arguments override its constants."""
    return load_with(path, property, overrides)


def load_with(path: PathLike, property: str | None, overrides: Mapping[str, Any]) -> Domain:
    """As `load`, for constants of any name: one of them may be called `property`."""
    suffix = Path(path).suffix.lower()
    if suffix == ".tempo":
        raise InputError(
            "This is a policy, not a domain", "Name the domain file first, and the policy after it", Place(str(path))
        )
    if suffix in _PRISM_SUFFIXES or (property is not None and suffix not in _DOMAIN_SUFFIXES):
        from tempo.prism import read_prism

        return read_prism(path, property, overrides)
    if property is not None:
        remedy = "Leave it out: a domain file has its own 'objective'"
        raise InputError("Only a PRISM or Ymer model takes a property", remedy, Place("--property"))
    return read_domain(path, overrides)


def load_policy(path: PathLike) -> Policy:
    from tempo.execution.policy_file import read_policy

    return read_policy(path)


def as_domain(domain: Domain | PathLike) -> Domain:
    return domain if isinstance(domain, Domain) else load(domain)


def as_policy(policy: Policy | PathLike) -> Policy:
    from tempo.execution.policy import Policy

    return policy if isinstance(policy, Policy) else load_policy(policy)


def check_output(path: PathLike, domain: Domain, *others: object) -> None:
    """Fail before the work if its result could not be written, or would replace the domain file or one of `others`."""
    check_writable(path, [domain.objective.place.source, *others])
