"""Domain files as people write them."""

import math

import numpy as np
import pytest

from tempo.errors import InputError, Place
from tempo.model import expression as ex
from tempo.model.builder import rebuild
from tempo.model.domain import Domain
from tests.model import BASE, read, value_of


def lump(domain, state=None):
    return value_of(domain.transitions[0].outcomes[0].reward, domain, state)


def with_constants(*lines):
    return BASE.replace("size: 3", "\n  ".join(["size: 3", *lines]))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(": ", ":\t").replace("\n", "\t# note\n\t\n"),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda text: f"%YAML 1.2\n---\n{text}...\n",
    ],
    ids=["crlf", "cr", "bom", "no last newline", "tabs", "no-break spaces", "markers"],
)
def test_how_a_file_is_saved_does_not_matter(tmp_path, saved):
    assert lump(read(tmp_path, saved(BASE + "    reward: 2 * size + jobs\n")), {"jobs": 1}) == 7


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("1e-3", 0.001), ("1E3", 1000), (".5", 0.5), ("5.", 5), ("+2", 2), ("010", 10), ("1_000", 1000)],
        *[("'1.5'", 1.5), ("true", 1), ("True", 1), ("FALSE", 0), ("-2 ** 2", -4), ("-7 // 2", -4), ("-7 % 3", 2)],
        *[(f"{style}\n      1 +\n      size\n      * 2", 7) for style in ("", "|", ">", ">-")],
    ],
)
def test_numbers(tmp_path, text, number):
    assert lump(read(tmp_path, f"{BASE}    reward: {text}\n")) == number


def test_words_that_yaml_once_read_as_booleans_are_names(tmp_path):
    text = BASE.replace("[idle, busy], initial: idle", "[on, off, yes, no], initial: no") + "    reward: mode == off\n"
    domain = read(tmp_path, text)
    assert domain.variables[-1].label(domain.variables[-1].initial) == "no"
    assert [lump(domain, {"mode": mode}) for mode in ("on", "off", "yes", "no")] == [0, 1, 0, 0]


def test_names_in_any_script(tmp_path):
    micro = "\N{MICRO SIGN}"
    text = with_constants(f"{micro}: 2", "größe: 3", "速度: 5") + f"    reward: {micro} * größe * 速度\n"
    assert lump(read(tmp_path, text)) == 30
    assert lump(read(tmp_path, text, **{micro: 4})) == 60


@pytest.mark.parametrize("length", [200, 2000])
def test_chained_conditionals(tmp_path, length):
    chain = "".join(f"{k * k} if jobs == {k} else " for k in range(length))
    domain = read(tmp_path, BASE.replace("[0, 3]", "[0, 9999]") + f"    reward: {chain}-1\n")
    assert [lump(domain, {"jobs": jobs}) for jobs in (3, length - 1, length)] == [9, (length - 1) ** 2, -1]


def test_definitions_come_in_any_order(tmp_path):
    text = with_constants("rest[i in range(2000)]: i + (rest[i + 1] if i < last else 0)", "last: 1999")
    assert lump(read(tmp_path, text + "    reward: rest[0]\n")) == 1999 * 2000 / 2


def test_anchors_and_merges(tmp_path):
    text = BASE + "  a: &a {reward: &two 2, cost: 5}\n  b: &b {reward: 3}\n  c: *a\n  d: {<<: [*b, *a], cost: *two}\n"
    rewards = {t.name: t.outcomes[0].reward.value for t in read(tmp_path, text).transitions}
    assert rewards == {"tick": 0, "a": -3, "b": 3, "c": -3, "d": 1}


@pytest.mark.parametrize(
    ("worth", "overrides", "digits"),
    [
        ("i + 1", {}, 123),
        ("[4, 5, size * 2]", {}, 456),
        ("{2: 7, 0: 8, 1: 9}", {}, 897),
        ("i + 1", {"worth[1]": "9"}, 193),
        ("i + 1", {"worth": "[3, 2, 1]"}, 321),
        ("i + 1", {"worth": np.array([3, 2, 1]), "worth[0]": 7}, 721),
        ("[1, 2, 3]", {"worth": "5"}, 555),
        ("[1, 2, 3]", {"worth": "{0: 1, 1: 0, 2: 1}"}, 101),
        ("size - i", {"size": 4}, 432),
    ],
)
def test_constant_families_and_their_overrides(tmp_path, worth, overrides, digits):
    text = with_constants(f"worth[i in units]: {worth}") + "    reward: 100 * worth[0] + 10 * worth[1] + worth[2]\n"
    domain = read(tmp_path, text, **overrides)
    assert lump(domain) == lump(rebuild(domain.source, Place("policy"))) == digits


@pytest.mark.parametrize(
    "table", ["[[1, 2], [3, 4]]", "{1: [3, 4], 0: {0: 1, 1: 2}}", "{'0,0': 1, '0, 1': 2, '1,0': 3, '1,1': 4}"]
)
def test_a_constant_with_two_indices(tmp_path, table):
    text = with_constants(f"c[i in units, j in units]: {table}") + "    reward: 10 * c[0, 1] + c[1, 0]\n"
    assert lump(read(tmp_path, text, size=2)) == 23


@pytest.mark.parametrize(
    "text",
    [
        "sum(j * j for j in units) + i",
        "sum(i * i for i in range(i + 1)) + j",
        "sum(k * (i > k) for k in range(j) for j in range(k, 3))",
        "max(sum(i + k for i in units) for k in range(j + 1)) + sum(abs(j) for k in units if k != i)",
    ],
)
def test_members_share_only_what_their_indices_do_not_change(tmp_path, text):
    domain = read(tmp_path, f"{BASE}formulas:\n  f[i in units, j in units]: {text}\n")
    expected = [eval(text, {"i": i, "j": j, "units": range(3)}) for i in range(3) for j in range(3)]
    assert [formula.value.value for formula in domain.formulas] == expected


def test_a_sum_over_a_family_within_that_family_is_expanded_once(tmp_path):
    domain = read(tmp_path, BASE + "formulas:\n  load[i in units]: i / sum(up[j] for j in units)\n", size=2500)
    assert value_of(domain.formulas[500].value, domain) == 0.2


def test_one_of_two_subscripts_may_depend_on_the_state(tmp_path):
    text = with_constants("c[i in units, j in units]: 10 * i + j") + "    reward: 100 * c[jobs, 2] + c[1, jobs]\n"
    assert [lump(read(tmp_path, text), {"jobs": jobs}) for jobs in range(3)] == [210, 1211, 2212]


def test_a_whole_family_is_assigned_or_restarted_as_if_written_out():
    def effects(do, restarts):
        state = {"wear[i in range(2), j in range(2)]": {"range": [0, 9], "initial": 0}}
        events = {"burn[i in range(2)]": {"after": "fixed(1)", "do": do, "restarts": restarts}}
        domain = Domain.from_dict({"state": state, "events": events, "objective": "average"})
        return [transition.outcomes for transition in domain.transitions]

    written_out = effects(["wear[i, 0] += 1", "wear[i, 1] += 2"], ["burn[0]", "burn[1]"])
    assert effects("wear[i, k in range(2)] += k + 1", "burn[k in range(2)]") == written_out


def test_members_are_named_and_ordered_by_their_sets(tmp_path):
    text = BASE.replace("range(size)", "[small, large]") + "  move[i in units, j in range(1, 3)]: {when: open}\n"
    names = [transition.name for transition in read(tmp_path, text).transitions]
    assert names == ["tick", "move[small,1]", "move[small,2]", "move[large,1]", "move[large,2]"]


def test_a_subscript_may_depend_on_the_state(tmp_path):
    domain = read(tmp_path, with_constants("c[i in units]: [5, 6, 7]") + "    reward: c[jobs]\n    do: up[jobs] = 0\n")
    assert [lump(domain, {"jobs": jobs}) for jobs in range(3)] == [5, 6, 7]
    assert math.isnan(lump(domain, {"jobs": 3}))
    assignments = domain.transitions[0].outcomes[0].assignments
    made = [domain.variables[a.variable].name for a in assignments if value_of(a.condition, domain, {"jobs": 1})]
    assert made == ["up[1]"]


def test_a_member_that_can_never_happen_may_name_what_does_not_exist(tmp_path):
    text = f"""{BASE}
  pass_on[i in units]:
    when: i < size - 1 and up[i]
    after: exponential(rate=1 / (size - 1 - i))
    do: up[i + 1] = true
    outcomes:
      - {{probability: i > 0, do: "up[i - 1] = true"}}
      - probability: i == 0
"""
    first, second, last = read(tmp_path, text).transitions[1:]
    assert (first.delay.value, second.delay.value, last.when) == (0.5, 1, ex.FALSE)
    assert [outcome.probability.value for outcome in first.outcomes] == [0, 1]


def test_lists_may_share_names_and_hold_numbers():
    state = {
        "front": {"values": ["red", "green"], "initial": "red"},
        "back": {"values": ["green", "blue", "red"], "initial": "red"},
        "speed": {"values": [0.5, 4, 2], "initial": 4},
    }
    event = {"reward": "speed * (front == back)", "do": ["back = front", "speed = speed / 2"]}
    domain = Domain.from_dict({"state": state, "events": {"tick": event}, "objective": "average"})
    assert [lump(domain, {"back": back}) for back in ("green", "blue", "red")] == [0, 0, 4]
    assignments = domain.transitions[0].outcomes[0].assignments
    after = [domain.variables[a.variable].label(value_of(a.value, domain, {"front": "green"})) for a in assignments]
    assert after == ["green", 2]


def test_rewards_costs_measures_and_baselines_have_names_of_their_own(tmp_path):
    sections = "rewards: {jobs: 2 * jobs}\ncosts: {jobs: 5}\nmeasures: {jobs: jobs}\nbaselines: {jobs: {}}\n"
    domain = read(tmp_path, BASE + sections)
    assert [value_of(q.value, domain, {"jobs": 3}) for q in (*domain.rewards, *domain.measures)] == [6, -5, 3]
    assert domain.baselines == {"jobs": ()}


def test_a_discount_factor_is_per_unit_of_time(tmp_path):
    objective = read(tmp_path, BASE.replace("average", "discounted(factor=0.95)")).objective
    assert math.exp(-objective.discount_rate) == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("delay", "mean"),
    [
        ("weibull(scale=3, shape=0.5)", 6),
        ("gamma(shape=2.5, scale=2)", 5),
        ("lognormal(mu=1, sigma=2)", math.exp(3)),
        ("lognormal(mean=9, sd=5)", 9),
        ("weibull(shape=2.5, mean=40)", 40),
        ("gamma(mean=6, sd=2)", 6),
        ("erlang(phases=size, mean=2)", 2),
        ("uniform(low=1, high=4)", 2.5),
        ("fixed(size)", 3),
    ],
)
def test_delays(tmp_path, delay, mean):
    assert read(tmp_path, BASE.replace("fixed(1)", delay)).transitions[0].delay.mean == pytest.approx(mean)


def test_a_large_loop_that_few_members_run_is_within_the_limit():
    total = "sum(i + k for k in s) if i == 0 else sum(k for j in [0, 1] if j == i for k in range(2000))"
    event = {"after": "fixed(1)", "cost": total}
    domain = Domain.from_dict(
        {"sets": {"s": "range(2500)"}, "state": {"up": True}, "events": {"e[i in s]": event}, "objective": "average"}
    )
    costs = [-transition.outcomes[0].reward.value for transition in domain.transitions[:3]]
    assert costs == [2500 * 2499 / 2, 2000 * 1999 / 2, 0]


def test_an_integer_too_long_to_print_is_refused():
    with pytest.raises(InputError, match="too large"):
        Domain.from_dict({"constants": {"n": 10**5000}})


def test_a_variable_is_no_index_of_an_assignment():
    """Read as a condition, `n in range(3)` would assign to lit[1] alone."""
    state = {"lit[i in range(3)]": False, "n": {"range": [0, 2], "initial": 0}}
    event = {"after": "fixed(1)", "do": "lit[n in range(3)] = true"}
    with pytest.raises(InputError, match="'n' is an index here, and a state variable"):
        Domain.from_dict({"state": state, "events": {"e": event}, "objective": "average"})
