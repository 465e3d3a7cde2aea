"""An approximate plan in a few sentences. Unlike rules, these can speak of members' own ages, and of who goes first."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tempo import wording
from tempo.compiler.dynamics import Kind
from tempo.engines.approximate.market import FREES, TAKES, ranks, supply
from tempo.execution.policy import Policy
from tempo.explaining.advice import Occasion
from tempo.explaining.occasions import SUM, family_of

_NOTICEABLE = 0.05  # a difference in rank


def _span(ages: Sequence[float], unit: str) -> str:
    low, high = wording.number(min(ages), 3), wording.duration(max(ages), unit, 3)
    return high if low == wording.number(max(ages), 3) else f"between {low} and {high}"


def _situation(occasion: Occasion) -> str:
    """What holds of the acting member is said without its index, since it stands for those like it."""
    _, bracket, index = occasion.action.partition("[")
    own = f"{bracket}{index} is "
    facts = (f"{fact.replace(own, ' is ')} for it" if bracket and own in fact else fact for fact in occasion.facts)
    return replace(occasion, facts=tuple(facts)).situation


def _when(cases: Sequence[Occasion], unit: str) -> str:
    """For cases that all have a clock, or all lack one."""
    ages, early, ends, late = (
        [age for each in cases if (age := getattr(each, key)) is not None]
        for key in ("age", "age_if_free", "until", "until_if_free")
    )
    varies = "the situation" if len(set(map(_situation, cases))) > 1 else "the member"
    if not ages:
        return "only while units are to spare" if early else "never"
    is_for_the_young = len(ends) == len(ages) and not any(ages)
    if not (is_for_the_young or all(each.is_simple or each.if_others_new for each in cases)):
        return f"depending on {f'{varies}, ' * (len(cases) > 1)}ages and what else can be done"
    left = [each for each in cases if each.age is None]
    some = f" in {len(ages):,} of {len(cases):,} cases (in the others, {_when(left, unit)})" if left else ""
    proviso = ", if its other clocks are new" * any(each.if_others_new for each in cases)
    if not (is_for_the_young or any(ages)):
        return (f"at once{some}, depending on {varies}" if some else "whenever possible") + proviso
    clock = wording.listing(list(dict.fromkeys(each.clock.partition("[")[0] for each in cases if each.clock)))
    word, ages, if_all_free = ("until", ends, late or [math.inf]) if is_for_the_young else ("once", ages, early or ages)
    span, if_free = _span(ages, unit), _span(if_all_free, unit) if max(if_all_free) < math.inf else "or longer"
    spare = f" ({if_free} while all units are free)" * (if_free != span)
    if span.startswith("between"):
        return f"{word} its {clock} clock reaches an age that lies {span}{spare}{some}, depending on {varies}{proviso}"
    return f"{word} its {clock} clock reaches {span}{spare}{some}{f', depending on {varies}' * bool(some)}{proviso}"


def _sentence(family: str, cases: Sequence[Occasion], unit: str) -> str:
    at_once = [each for each in cases if not each.clock and each.age is not None]
    others = [each for each in cases if each.clock or each.age is None]
    if at_once and any(each.clock for each in others):
        situation, *more = set(map(_situation, at_once))
        is_telling = situation and not more and situation not in map(_situation, others)
        first = f"when {situation}" if is_telling else "in some cases"
        return f"{family} at once {first}; otherwise {_when(others, unit)}."
    return f"never {family}." if (when := _when(cases, unit)) == "never" else f"{family} {when}."


def _ageless(listed: Sequence[Occasion]) -> list[Occasion]:
    """A move that elsewhere waits for an age needs no clock named where it is made at every age, as after a failure."""
    waiting = {each.family for each in listed if each.age}
    return [
        replace(each, clock="", ranks=each.ranks[:1])
        if each.age == 0 and each.is_simple and each.family in waiting
        else each
        for each in listed
    ]


def sentences(policy: Policy, listed: Sequence[Occasion]) -> Iterator[str]:
    assert policy.market
    families, moves = defaultdict(list), policy.driver.dynamics.moves
    for occasion in _ageless(listed):
        families[occasion.family].append(occasion)
    told = [_sentence(family, cases, policy.domain.time_unit) for family, cases in families.items()]
    yield from sorted(told, key=lambda sentence: sentence.startswith("never "))
    offered = {family_of(moves[move]) for move in policy.market.claims["move"]}
    unused = dict.fromkeys(
        family_of(m) for m in moves if m.kind in (Kind.TAKE, Kind.ON) and family_of(m) not in offered
    )
    yield from (f"never {family}." for family in unused)


def _apart(one: Occasion, other: Occasion) -> str:
    return replace(one, facts=tuple(fact for fact in one.facts if fact not in other.facts)).in_words


def _order(rivals: Sequence[Occasion], unit: str) -> Iterator[str]:
    steady = [each for each in rivals if not each.clock and SUM not in each.situation]  # a sum is the same for all
    rising = [each for each in rivals if each.ranks[-1][1] > each.ranks[0][1] + _NOTICEABLE]
    falling = [each for each in rivals if each.ranks[-1][1] < each.ranks[0][1] - _NOTICEABLE]
    steady.sort(key=lambda each: -each.ranks[0][1])
    if steady and steady[0].ranks[0][1] > steady[-1].ranks[0][1] + _NOTICEABLE:
        first, last = _apart(steady[0], steady[-1]), _apart(steady[-1], steady[0])
        alike = " (each stands for the members like it)" * (max(steady[0].alike, steady[-1].alike) > 1)
        yield f"{'age aside, ' * bool(rising or falling)}first comes {first}, and last {last}{alike}"
    for family, clock in {each.family: each.clock.partition("[")[0] for each in falling}.items():
        yield f"{family} is the more pressing the younger its {clock} clock"
    for family in dict.fromkeys(each.family for each in rising):
        own, ahead = [each for each in rising if each.family == family], ""
        if len(own) == len(steady) == 1:
            age = next((age for age, rank in own[0].ranks if rank > steady[0].ranks[0][1]), None)
            rival = " when ".join(filter(None, [steady[0].family, _situation(steady[0])]))
            ahead = f", but never goes ahead of {rival}"
            if age is not None:
                ahead = f", and goes ahead of {rival} from {wording.duration(age, unit, 3)} on"
        yield f"{family} is the more pressing the older its {own[0].clock.partition('[')[0]} clock{ahead}"


def priorities(policy: Policy, listed: Sequence[Occasion]) -> Iterator[str]:
    """Who goes first, where several wait for the same resource."""
    assert policy.market
    for resource in supply(policy.market, policy.domain):
        rivals = [each for each in _ageless(listed) if resource in each.needs and each.ranks]
        if order := "; ".join(_order(rivals, policy.domain.time_unit)):
            yield f"where several wait for {resource}, {order}."
    senses, ranked = policy.market.claims["sense"][policy.market.offers["claim"]], ranks(policy.market)
    if ranked[senses == FREES].min(initial=np.inf) < ranked[senses == TAKES].max(initial=-np.inf):
        yield "work under way is broken off for work that is clearly more pressing."
