"""The PRISM language, with Storm's Markov automata and Ymer's delays, to syntax trees.

An expression is parsed as a flat row of operators and operands, and `terms` applies the precedence. That keeps the
tables small, so the parser starts fast, and long sums and chains of conditionals do not nest.
"""

import re
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput

from tempo.errors import InputError, Place

MOST_NESTING = 100
Syntax = Tree[Any]

_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|(?P<line>//.*)|/\*[\s\S]*?(?:(?P<closed>\*/)|\Z)')
_EXPRESSIONS = r"""
?expression: row | row ("?" expression ":" row)+ -> conditional
row: _operand (_operator _operand)*
_operand: (MINUS | NOT)* (NAME | NUMBER | STRING | TRUE | call | "(" expression ")")
_operator: OPERATOR | PLUS | MINUS | AND | EQUALS
call: FUNCTION "(" expression ("," expression)* ")"

OPERATOR: /<=>|=>|<=|>=|!=|[<>|*^%]|\/(?!\*)/
PLUS: "+"
MINUS: /-(?!>)/
AND: "&"
EQUALS: "="
NOT: "!"
TRUE: "true"
FUNCTION.2: /(min|max|floor|ceil|round|pow|mod|log|func)(?=\s*\()/
NAME: /[A-Za-z_][A-Za-z0-9_]*/
NUMBER: /([0-9]*\.[0-9]+|[0-9]+(\.(?!\.))?)([eE][-+]?[0-9]+)?/
STRING: /"[^"\n]*"/
%ignore /\s+/
"""
_GRAMMARS = {
    "model": r"""
start: (kind | constant | formula | label | "global" variable | module | copy | rewards | initial)*
!kind: "ctmc" | "stochastic" | "ma" | "gsmp"
!constant: ("const" ("int" | "double" | "bool" | "rate" | "prob")? | "rate" | "prob") NAME _value
_value: [EQUALS expression] ";"
formula: "formula" NAME EQUALS expression ";"
label: "label" STRING EQUALS expression ";"
variable: NAME ":" ("[" expression ".." expression "]" | "bool") ["init" expression] ";"
module: "module" NAME (variable | command)* "endmodule"
copy: "module" NAME EQUALS NAME "[" NAME EQUALS NAME ("," NAME EQUALS NAME)* "]" "endmodule"
command: (SQUARE [NAME] "]" | ANGLE [NAME] ">") expression "->" (update | branch (PLUS branch)*) ";"
branch: (expression | delay) ":" update
delay: DELAY "(" expression "," expression ")"
update: TRUE | assignment (AND assignment)*
assignment: "(" PRIMED EQUALS expression ")"
rewards: _REWARDS_AND_NAME STRING reward* "endrewards" | "rewards" reward* "endrewards"
reward: [SQUARE [NAME] "]"] expression ":" expression ";"
initial: "init" expression "endinit"

_REWARDS_AND_NAME.2: /rewards(?=\s*")/
SQUARE: "["
ANGLE: "<"
DELAY: /@\w+/
PRIMED.2: /[A-Za-z_][A-Za-z0-9_]*\s*'/
""",
    "property": r"""
start: (STRING ":")? QUANTITY (BEST structure? | structure BEST?)? EQUALS "?" "[" _path "]" ";"?
structure: "{" (STRING | NUMBER) "}"
_path: expression | long_run | eventually | until
long_run: "S" | "LRA"
eventually: "F" [bound] expression
until: expression "U" [bound] expression
bound: ("<=" | "<") row

QUANTITY: /LRA|[PRST]/
BEST: "min" | "max"
""",
    "value": "?start: expression",
}
_MODELS = "tempo reads models in continuous time: ctmc, ma and gsmp"
_PROPERTIES = 'Ask for S, LRA, R [S], R [F], T [F], P [F], P [U] or P [F<=t], as in P=? [F "done"]'
# What is valid elsewhere, by the text around a syntax error. @ marks where that is.
_UNSUPPORTED = {
    "model": {
        r"@(dtmc|probabilistic|mdp|nondeterministic|pta|pomdp|popta|smg|csg|tsg|lts|ctmdp)\b": (
            "The model type '{0}'",
            _MODELS,
        ),
        r"@system\b": ("'system ... endsystem'", "Leave it out: all modules then synchronize on their common labels"),
        r"(?:@|\b)(clock|invariant|observables?|player)\b\s*@?": ("'{0}'", _MODELS),
        r":\s*@(int|double)\b": ("A variable of type '{0}' with no range", "Give it one, such as [0..100]"),
    },
    "property": {
        r"^\s*@?(filter|multi|quantile|E|A)\b": ("'{0}'", _PROPERTIES),
        r"(?:^|:)\s*(?:LRA|[PRST])(?:{.*})?(?:min|max)?\s*@[<>]": ("A threshold", "Write =? and compare the value"),
        r"\[\s*([GX])\s*@|@([WR])\b": ("The path operator '{0}'", _PROPERTIES),
        r"\b[FU]\s*@(>=?|=|\[)": ("The time bound '{0}'", "Give an upper bound only, as in F<=10"),
        r"\[.*\b(LRA|[PRST])(?:min|max)?\s*(?:=\s*@\?|@{|[<>]=?\s*[\d.]+\s*@\[)": ("A nested '{0}'", _PROPERTIES),
        r"\[.*\b([FGXU])\s*@": ("A nested '{0}'", _PROPERTIES),
        r"@(\|\|)|\|@\|": ("A conditional probability", _PROPERTIES),
        r"@{": ("A filter or a bound on rewards", _PROPERTIES),
    },
    "value": {},
}


def parse(text: str, what: str, place: Place) -> Syntax:
    """`what` is a model, a property or a value. Only errors in a model get a line."""
    text = _STRING_OR_COMMENT.sub(_blanked, text)
    try:
        tree: Syntax = _parser(what).parse(text)
    except UnexpectedInput as error:
        here = Place(place.source, max(error.line, 1)) if what == "model" else place
        raise InputError(*_explained(error, text, what), here) from None
    level = [tree]
    for _ in range(MOST_NESTING):
        if not (level := [branch for each in level for branch in branches(each)]):
            return tree
    here = Place(place.source, line_of(level[0])) if what == "model" else place
    raise InputError(f"This is nested more than {MOST_NESTING} deep", "Name its parts as formulas", here)


def _blanked(found: re.Match[str]) -> str:
    """Spaces in place of a comment keep lines and columns. One that is never closed stays, as a syntax error."""
    return re.sub(r"[^\n]", " ", found[0]) if found["line"] or found["closed"] else found[0]


def unsupported(feature: str, remedy: str = _PROPERTIES) -> tuple[str, str]:
    return f"{feature} is not supported", remedy


def line_of(part: Syntax | Token) -> int | None:
    while isinstance(part, Tree):
        part = next(child for child in part.children if child is not None)
    return part.line


def parts(tree: Syntax) -> list[Any]:
    """Trees, tokens, and None for what is left out. The grammar says which is which."""
    return list(tree.children)


def branches(tree: Syntax, *kinds: str) -> list[Syntax]:
    return [child for child in tree.children if isinstance(child, Tree) and (not kinds or child.data in kinds)]


def tokens(tree: Syntax, kind: str) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token) and child.type == kind]


@cache
def _parser(what: str) -> Lark:
    return Lark(_GRAMMARS[what] + _EXPRESSIONS, parser="lalr")


def _explained(error: UnexpectedInput, text: str, what: str) -> tuple[str, str]:
    found = error.char if isinstance(error, UnexpectedCharacters) else str(getattr(error, "token", ""))
    at = error.pos_in_stream or 0
    before, after = text[max(0, at - 200) : at], text[at : at + 200]
    marked = f"{before.replace('@', ' ')}@{after.replace('@', ' ')}"
    for pattern, (feature, remedy) in _UNSUPPORTED[what].items():
        if match := next((m for m in re.finditer(pattern, marked) if found and "@" in m[0]), None):
            return unsupported(feature.format(*filter(None, match.groups())), remedy)
    if what == "model" and (delay := re.search(r"->\s*([WLU])\s*@\(", marked)):
        return f"The delay {delay[1]} has no @", f"Write @{delay[1]}(...), in a model of type gsmp"
    if found == "(" and (name := re.search(r"(\w+)\s*$", before)) and not name[1].isdigit():
        return unsupported(f"The function '{name[1]}'", "Use min, max, floor, ceil, round, pow, mod or log")
    cause = f"Unexpected '{found[:40]}' in column {error.column}" if found else f"The {what} ends too early"
    if re.search(r"\d@,\d", marked):
        return cause, "Write numbers with a decimal point"
    if found in "“”\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}" and found:
        return cause, "Use straight quotes"
    if what == "model":
        return cause, "Check the brackets, and that each line ends with a semicolon"
    return cause, _PROPERTIES if what == "property" else "Give each constant its own --set, such as --set N=4"
