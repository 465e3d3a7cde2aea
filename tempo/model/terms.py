"""What an expression of a domain stands for: a number, or a name from a list."""

from dataclasses import dataclass

from tempo.model import expression as ex
from tempo.model.expression import Expr


@dataclass(frozen=True)
class Symbol:
    """A value that is one of `names`. `code` is its number among all the listed names of the domain."""

    code: Expr
    names: frozenset[str]

    @property
    def name(self) -> str | None:
        """None if that depends on the state."""
        return min(self.names) if self.code.is_constant and len(self.names) == 1 else None


Term = Expr | Symbol


def code_of(term: Term) -> Expr:
    return term.code if isinstance(term, Symbol) else term


def matches(left: Term, right: Term) -> Expr:
    return code_of(left).equals(code_of(right)) if isinstance(left, Symbol) == isinstance(right, Symbol) else ex.FALSE
