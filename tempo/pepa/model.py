"""A checked PEPA model: from a file to process terms."""

import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby
from numbers import Real

from lark import Tree

from tempo.errors import InputError, Place, suggest
from tempo.files import PathLike, read_text
from tempo.pepa.arithmetic import Arithmetic
from tempo.pepa.definitions import STOP, Definitions
from tempo.pepa.formulas import Formula, Formulas, Rate
from tempo.pepa.processes import CHOICE, COOPERATION, CROWD, HIDING, NAME, PREFIX, TAU, Activity, Processes, Term
from tempo.pepa.syntax import branches, line_of, parse, words
from tempo.progress import log

_MOST_BYTES = 2_000_000
MOST_COMPONENTS = 1000
_MOST_COUNTED = 1_000_000


def read_model(
    path: PathLike, rates: Mapping[str, float] | None = None, unknown: Sequence[str] = (), aggregate: bool = False
) -> "Model":
    return Model(read_text(path, _MOST_BYTES), str(path), rates, unknown, aggregate)


class Model:
    """`rates` replace definitions. Rates that depend on an `unknown` stay formulas; `guess` has the unknowns' values.

    With `aggregate`, copies that run side by side are counted instead of told apart, which changes no result but the
    number of states.
    """

    def __init__(
        self,
        text: str,
        source: str = "model",
        rates: Mapping[str, float] | None = None,
        unknown: Sequence[str] = (),
        aggregate: bool = False,
    ) -> None:
        self.source, self.unknown, self._text, self.aggregate = source, list(unknown), text, aggregate
        self.definitions = Definitions(parse(text, source), source)
        self._error = self.definitions.error
        given = self._checked(rates or {})
        known = Arithmetic(self.definitions, given)
        self.guess = [self._first_guess(name, known) for name in unknown]
        self.formulas = Formulas(len(unknown))
        symbols = {name: self.formulas.unknown(number) for number, name in enumerate(unknown)}
        self._known, self._arithmetic = known, Arithmetic(self.definitions, given | symbols)
        self.activity_rates: list[Rate] = []

        self.processes = Processes(source)
        self.processes.bodies[STOP] = self.processes.term(CHOICE, ())
        self._sizes: dict[str, int] = {}
        for name, definition in self.definitions.processes.items():
            self._sizes[name] = self._size(definition.body)
            self.processes.bodies[name] = self._term(definition.body)
        self._size(self.definitions.system)
        self.system = self._term(self.definitions.system)

    def text_with(self, rates: Mapping[str, float]) -> str:
        """The model's own text, with these rates defined anew."""
        text = self._text
        spans = {name: self.definitions.rates[name].span or slice(0, 0) for name in rates}
        for name, span in sorted(spans.items(), key=lambda item: (item[1].start, item[1].stop), reverse=True):
            end = "" if span.stop else "\n"
            text = f"{text[: span.start]}{name} = {rates[name]:.10g};{end}{text[span.stop :]}"
        return text

    def _checked(self, rates: Mapping[str, float]) -> dict[str, Rate]:
        for name in (*rates, *self.unknown):
            if name not in self.definitions.rates:
                remedy = suggest(name, self.definitions.rates)
                raise InputError(f"The model defines no rate '{name}'", remedy, Place(self.source))
        for name, value in rates.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"The rate '{name}' is set to {value!r}", "Give a number", Place(self.source))
        return {name: float(value) for name, value in rates.items()}

    def _first_guess(self, name: str, known: Arithmetic) -> float:
        guess, passive = known.named[name]
        if passive or not isinstance(guess, float) or guess <= 0:
            line = self.definitions.rates[name].line
            raise self._error(f"The unknown '{name}' has no positive first guess", "Give it a rough value", line)
        return guess

    def _term(self, tree: Tree) -> Term:
        term, parts = self.processes.term, branches(tree)
        if tree.data == "name" and (words(tree)[0] in self.definitions.processes or words(tree)[0] == STOP):
            return term(NAME, words(tree)[0])
        if tree.data == "sum" and "-" not in words(tree):
            return term(CHOICE, tuple(map(self._term, parts)))
        if tree.data == "prefix":
            after = self._term(parts[-1])
            for activity in reversed(parts[:-1]):
                after = term(PREFIX, self._activity(activity), after)
                self.processes.lines.setdefault(after, line_of(activity))
            return after
        if tree.data == "hiding":
            return term(HIDING, self._term(parts[0]), frozenset(words(parts[1])))
        if tree.data == "array":
            shared = self._links([parts[0], parts[0]], parts[2:])[0] if len(parts) > 2 else frozenset()
            return self._together([(self._term(parts[0]), self._copies(parts[1]))], shared)
        if tree.data == "cooperation":
            operands = parts[::2]
            links = self._links(operands, parts[1::2])
            whole = self._term(operands[0])
            for shared, run in groupby(zip(links, operands[1:], strict=True), key=lambda pair: pair[0]):
                whole = self._together([(whole, 1), *((self._term(operand), 1) for _, operand in run)], shared)
            return whole
        what = f"'{words(tree)[0]}'" if tree.data in ("name", "number") else "This"
        raise self._error(
            f"{what} is a rate, where a process is needed", "Write a process, and end each definition with ;", tree
        )

    def _activity(self, tree: Tree) -> Activity:
        action, expression = words(tree)[0], branches(tree)[0]
        guess = self._known.value(expression).rate
        if isinstance(guess, float) and guess < 0:
            raise self._error(f"The rate of '{action}' is {guess:g}", "Make it 0 or more", tree)
        rate, passive = self._arithmetic.value(expression)
        self.activity_rates.append(rate)
        text = words(expression)[0] if expression.data == "name" else f"{guess:g}" + " * infty" * passive
        return Activity(action, rate, passive, text)

    def _together(self, members: list[tuple[Term, int]], shared: frozenset[str]) -> Term:
        """Cooperation on one set is associative. A balanced tree has the most parts in common between states."""
        if self.aggregate and not shared:
            counts: Counter[Term] = Counter()
            for member, count in members:
                shape = self.processes.shapes[member]
                counts.update(dict(shape[1]) if shape[0] == CROWD and count == 1 else {member: count})
            terms = [
                member if count == 1 else self.processes.crowd([(member, count)]) for member, count in counts.items()
            ]
        else:
            terms = [member for member, count in members for _ in range(count)]

        def balanced(terms: list[Term]) -> Term:
            half = len(terms) // 2
            return (
                self.processes.term(COOPERATION, balanced(terms[:half]), shared, balanced(terms[half:]))
                if half
                else terms[0]
            )

        return balanced(terms)

    def _copies(self, tree: Tree) -> int:
        count, passive = self._arithmetic.value(tree)
        if isinstance(count, Formula):
            raise self._error("The size of an array cannot be unknown", "Leave it out of --unknown", tree)
        if passive or not 0.5 < count <= _MOST_COUNTED or abs(count - round(count)) > 1e-9:
            cause = f"An array has {'infty' if passive else format(count, 'g')} copies"
            raise self._error(cause, f"Give a whole number from 1 to {_MOST_COUNTED:,}", tree)
        return round(count)

    def _size(self, tree: Tree) -> int:
        """The components that run at once, at most. A few lines can ask for billions."""
        parts = branches(tree)
        if tree.data == "name":
            size = self._sizes.get(words(tree)[0], 1)
        elif tree.data == "cooperation":
            size = sum(map(self._size, parts[::2]))
        elif tree.data == "array":
            size = self._size(parts[0]) * (1 if self.aggregate and len(parts) == 2 else self._copies(parts[1]))
        else:
            size = max(map(self._size, parts), default=1)
        if size > MOST_COMPONENTS:
            raise self._error(
                f"This has more than {MOST_COMPONENTS:,} components", "Use fewer, or arrays with --aggregate", tree
            )
        return size

    def _links(self, operands: list[Tree], links: list[Tree]) -> list[frozenset[str]]:
        """The actions that each operand shares with those before it."""
        if not any(map(words, links)):
            return [frozenset()] * len(links)
        alphabets = [self.definitions.alphabet(operand) for operand in operands]
        before = accumulate(alphabets, operator.or_)
        return [
            self._shared(link, left & right) for link, left, right in zip(links, before, alphabets[1:], strict=False)
        ]

    def _shared(self, link: Tree, common: frozenset[str]) -> frozenset[str]:
        actions = frozenset(words(link))
        if TAU in actions:
            raise self._error("'tau' is silent and cannot be shared", "Give the action another name", link)
        if "*" in actions:
            return common - {TAU}
        if blocked := sorted(actions - common):
            place = Place(self.source, line_of(link))
            log.warning(f"{place}: one side of this cooperation never does {', '.join(blocked)}, so neither can")
        return actions
