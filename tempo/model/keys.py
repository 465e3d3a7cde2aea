"""Names, and the keys that define them."""

import ast
import keyword
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from tempo.errors import InputError, Place
from tempo.model.grounding import Scope
from tempo.model.syntax import subscripts

MOST_MEMBERS = 200_000


@dataclass(frozen=True)
class Key:
    """The key of a definition, such as `up[i in machines]`."""

    name: str
    loops: tuple[tuple[str, ast.expr], ...]

    @cached_property
    def axes(self) -> tuple[str, ...]:
        return tuple(ast.unparse(elements) for _, elements in self.loops)

    def scopes(self, scope: Scope) -> list[Scope]:
        scopes = [scope]
        for name, elements in self.loops:
            scopes = [inner for outer in scopes for inner in _limited(outer, name, elements, len(scopes))]
        return scopes


def _limited(scope: Scope, name: str, elements: ast.expr, copies: int) -> list[Scope]:
    scopes = list(scope.bindings(name, elements))
    if copies * len(scopes) > MOST_MEMBERS:
        raise InputError(f"The family has over {MOST_MEMBERS:,} members", "Make its sets smaller", scope.place)
    return scopes


def read_key(text: str, scope: Scope) -> Key | None:
    """None if the subscript is not of the form `i in a_set`."""
    name, bracket, _ = text.partition("[")
    name = check_name(name.strip(), scope.place)
    if not bracket:
        return Key(name, ())
    tree = scope.parse(text)
    loops: dict[str, ast.expr] = {}
    if not (isinstance(tree, ast.Subscript) and isinstance(tree.value, ast.Name)):
        return None
    for part in subscripts(tree):
        match part:
            case ast.Compare(left=ast.Name(id=index), ops=[ast.In()], comparators=[elements]):
                if index in loops:
                    raise scope.error(f"The index '{index}' is used twice", "Give each index a name of its own")
                loops[index] = elements
            case _:
                return None
    return Key(name, tuple(loops.items()))


def each_target(target: ast.expr, scope: Scope) -> list[tuple[ast.expr, Scope]]:
    """`lit[k in lamps]` stands for `lit[k]` with each k. Any other target stands for itself."""
    if not isinstance(target, ast.Subscript):
        return [(target, scope)]
    parts, loops = subscripts(target), {}
    for position, part in enumerate(parts):
        match part:
            case ast.Compare(ast.Name(index) as name, [ast.In()], [elements]):
                if index in scope.bound or index in loops:
                    remedy = f"Write [{index}] for that member, or loop over the set with another name"
                    raise InputError(f"The index '{index}' is in use", remedy, scope.place)
                parts[position], loops[index] = name, elements
    member = ast.Subscript(target.value, ast.Tuple(parts)) if loops else target
    return [(member, inner) for inner in Key("", tuple(loops.items())).scopes(scope)]


def check_name(name: str, place: Place) -> str:
    if keyword.iskeyword(name) or name.lower() in ("true", "false"):
        raise InputError(
            f"'{name}' is a keyword of the expression language", f"Use another name, such as {name}_", place
        )
    if not name.isidentifier():
        cause = f"'{name}' cannot be a name, since an expression could not tell it from arithmetic or a number"
        example = re.sub(r"\W+", "_", name)
        remedy = f", as in {example}" if example.isidentifier() else ", and start with a letter"
        raise InputError(cause, f"Use letters, digits and underscores{remedy}", place)
    return normal(name)


def normal(name: str) -> str:
    """As Python's parser reads it: the micro sign and the Greek mu are one letter."""
    return unicodedata.normalize("NFKC", name)
