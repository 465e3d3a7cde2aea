"""Expression text to syntax trees. Python's parser reads the text; nothing is ever executed."""

import ast
import keyword
import re
import warnings
from functools import lru_cache
from typing import TypeGuard

from tempo.errors import InputError, Place

MOST_CHARACTERS = 100_000
TOO_DEEP = "The expression is nested too deeply", "Split it into formulas"
DECIMALS = "Write decimals with a point, and no thousands separator"

_KEYWORDS_IN_USE = {"and", "or", "not", "in", "if", "else", "for", "True", "False"}
_HINTS = {
    r"^for |^\w+\[[^(]* for ": "To assign to a whole family or restart it, write it as in lit[k in lamps] = true",
    r"&&|\|\||!(?!=)": "Write 'and', 'or' and 'not'",
    r"\b(AND|OR|NOT)\b": "Write 'and', 'or' and 'not' in lower case",
    r"^-?\d[\d.,' ]*$": DECIMALS,
    r"\d ?%$": "Write a share as a fraction, such as 0.05",
    r"^[\w\[\], ]+[+-]?=[^=]+(,| and )[\w\[\], ]+[+-]?=(?!=)": (
        "In 'do', give one assignment to each list entry, or put ; between them. Elsewhere, write '==' to compare"
    ),
    r"(?<![=<>!+-])=(?!=)": "Write '==' to compare; only 'do' assigns",
}


def expression(text: str, place: Place) -> ast.expr:
    is_padded = text.startswith("0") and re.fullmatch(r"0+[1-9]\d*", text)
    tree = _tree(text.lstrip("0") if is_padded else text, "eval", place)
    assert isinstance(tree, ast.Expression)
    return tree.body


def statements(text: str, place: Place) -> list[ast.stmt]:
    tree = _tree("; ".join(filter(str.strip, text.splitlines())), "exec", place)
    assert isinstance(tree, ast.Module)
    return tree.body


def _tree(text: str, mode: str, place: Place) -> ast.AST:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"The expression is over {MOST_CHARACTERS:,} characters long", "Split it into formulas", place)
    if "#" in text and "#" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):  # Python would drop all that follows
        raise InputError("A comment cannot stand inside an expression", "Move it to a line above the key", place)
    try:
        return _parse(text, mode)
    except (RecursionError, MemoryError):
        raise InputError(*TOO_DEEP, place) from None
    except (SyntaxError, ValueError) as error:
        reason = error.msg.partition(". ")[0] if isinstance(error, SyntaxError) else error  # Python's hints mislead
        raise InputError(f"'{excerpt(text)}' cannot be read: {reason}", _remedy(text[:1000]), place) from None


@lru_cache(maxsize=4096)
def _parse(text: str, mode: str) -> ast.AST:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(" ".join(text.splitlines()).strip(), mode=mode)


def _remedy(text: str) -> str:
    for word in re.findall(r"\w+", text):
        if keyword.iskeyword(word) and word not in _KEYWORDS_IN_USE:
            return f"'{word}' is a keyword: use another name"
    hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, text))
    return next(hints, "Write it as in Python, with no units")


def excerpt(source: str | ast.AST) -> str:
    text = " ".join(source.split()) if isinstance(source, str) else ast.unparse(source)
    return text if len(text) <= 80 else text[:77] + "..."


def is_call(node: ast.expr, name: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name and not node.keywords


def subscripts(node: ast.Subscript) -> list[ast.expr]:
    return list(node.slice.elts) if isinstance(node.slice, ast.Tuple) else [node.slice]


@lru_cache(maxsize=4096)
def names_in(node: ast.AST) -> frozenset[str]:
    """At least the names that the value depends on."""
    names = frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    match node:
        case ast.Call(args=[ast.GeneratorExp(generators=[first, *_])]):
            return names - names_in(first.target) | names_in(first.iter)
    return names
