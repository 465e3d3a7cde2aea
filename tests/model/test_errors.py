"""Bad input gets its file, line, cause and remedy."""

import pytest

from tempo import InputError, load
from tempo.model.domain import Domain
from tests.model import BASE, read


def assert_refused(folder, text, line, cause, remedy):
    with pytest.raises(InputError) as refusal:
        read(folder, text)
    error = refusal.value
    assert str(error).startswith(f"{folder / 'domain.yaml'}:{line}: ")
    assert cause in error.cause
    assert remedy in error.remedy


@pytest.mark.parametrize(
    ("key", "cause", "remedy"),
    [
        ("whn: open", "Unknown key 'whn'", "'when'"),
        ("When: open", "Unknown key 'When'", "'when'"),
        ("after: fixed(2)", "repeated from line 14", "Keep one"),
        ("when:", "no value", "Give it one"),
        ("when: ~", "no value", "Give it one"),
        ("when: ''", "no value", "Give it one"),
        ("when: ! open", "YAML tag", "'not'"),
        ("when: !open", "YAML tag", "'not'"),
        ("when: !!str open", "YAML tag", "'not'"),
        ("when: '!open'", "cannot be read", "'not'"),
        ("rate: 0.4", "Unknown key 'rate'", "after: exponential(rate="),
        ("when: always", "Unknown name", "true"),
        ("when: open & up[0]", "not part of the language", "'and'"),
        ("when: open && up[0]", "cannot be read", "'and'"),
        ("when: open AND up[0]", "cannot be read", "lower case"),
        ("when: jobs = 1", "cannot be read", "'=='"),
        ("when:open", "not valid YAML", "space after ':'"),
        ("when: 'open", "not valid YAML", "quote"),
        ("when: *other", "No anchor", "&other"),
        ("when: opne", "Unknown name 'opne'", "'open'"),
        ("when: |\n      open  # first\n      and up[0]", "comment", "Move it"),
        ("when: >\n      open  # first\n      and up[0]", "comment", "Move it"),
        ("when: mode", "name from a list", "Compare it"),
        ("when: mode == 'idle'", "Quoted text", "without quotes"),
        ("when: mode == 1", "compared with a number", "like with like"),
        ("when: up", "needs a subscript", "up[0] to up[2]"),
        ("when: up[3]", "There is no up[3]", "up[0] to up[2]"),
        ("when: up[-1]", "There is no up[-1]", "up[0] to up[2]"),
        ("when: up[1 / 2]", "not a whole number", "//"),
        ("when: open[0]", "not a family", "Leave out"),
        ("when: age(tick) >= 1", "age cannot be used", "baseline"),
        ("when: any(up[size] for size in units)", "an index here, and a constant", "one namespace"),
        ("when: jobs.real", "not part of the language", "Use numbers"),
        ("when: __import__('os')", "Unknown function", "abs"),
        ("when: 'lambda: 1'", "not part of the language", "Use numbers"),
        ("cost: 2 * lambda", "cannot be read", "keyword"),
        ("cost: 1,5", "comma", "decimals with a point"),
        ("cost: 1,005", "cannot be read", "decimals with a point"),
        ("cost: 1 000", "cannot be read", "thousands separator"),
        ("cost: 5 EUR", "cannot be read", "no units"),
        ("cost: 2 ^ 3", "not part of the language", "**"),
        ("cost: 1 / 0", "undefined", "division by zero"),
        ("cost: 9**9**9", "too large", "overflow"),
        ("cost: 1e999", "too large", "overflow"),
        ("cost: \x1a", "control character", "Remove it"),
        ('cost: "\\UFFFFFFFF"', "not valid YAML", "backslash"),
        ("cost: sum(up)", "needs a generator", "for i in"),
        ("do: [up[0] = false]", "not valid YAML", "put quotes"),
        ("do: [jobs = min(jobs, 1)]", "cut 'jobs = min(jobs' short", "put quotes"),
        ("outcomes: [{probability: 0,5}]", "no value", "decimals with a point"),
        ("outcomes: [{probability: 1, do: jobs = 1, open = false}]", "no value", "put quotes"),
        ("outcomes: [{cost: 1}]", "no 'probability'", "Add"),
        ("outcomes: []", "empty", "List some"),
        ("do: jobs == 1", "not an assignment", "x = 1"),
        ("do: up[i] = true for i in units", "cannot be read", "lit[k in lamps] = true"),
        ("do: jobs *= 2", "not an assignment", "x += 1"),
        ("do: jobs = 1, open = false", "cannot be read", "one assignment to each"),
        ("do: size = 1", "is a constant", "jobs"),
        ("do: mode = 1", "wrong kind", "idle, busy"),
        ("restarts: open", "a clock is needed", "tick"),
        ("uses: crews", "Unknown name 'crews'", "'crew'"),
        ("urgent: true", "Only an action without 'after'", "Remove"),
        ("keeps_age: true", "fixed delay", "Remove"),
        ("initial_age: 1", "cannot have lasted", "an age that it can reach"),
        ("initial_age: jobs", "depends on the state", "constants"),
        pytest.param("cost: jobs" + " / 2" * 1000, "nested too deeply", "formulas", id="deep"),
        pytest.param("cost: " + "1 if open else " * 6000 + "0", "nested too deeply", "formulas", id="conditionals"),
        pytest.param("cost: " + "1 + " * 30_000 + "0", "characters long", "formulas", id="long"),
        ("cost: sum(1 for i in range(999) for j in range(999) for k in range(999))", "expands to over", "smaller"),
        ("cost: sum(jobs in range(i, 99999) for i in range(999))", "expands to over", "smaller"),
    ],
)
def test_a_bad_key_of_an_event(tmp_path, key, cause, remedy):
    assert_refused(tmp_path, f"{BASE}    {key}\n", 15, cause, remedy)


@pytest.mark.parametrize(
    ("delay", "cause", "remedy"),
    [
        ("7", "not a delay", "fixed(7)"),
        ("uniform(2, 8)", "go by name", "uniform(low=2, high=8)"),
        ("normal(mean=6, sd=1)", "Unknown delay", "gamma(mean="),
        ("weibull(beta=2, eta=9)", "wrong arguments", "beta is the shape"),
        ("weibul(shape=2, scale=1)", "Unknown delay", "'weibull'"),
        ("weibull(2, 1)", "go by name", "weibull(shape=..., scale=...)"),
        ("lognormal(mu=1, sd=1)", "wrong arguments", "lognormal(mean=..., sd=...)"),
        ("exponential(rate=1, mean=1)", "wrong arguments", "exponential(rate=...)"),
        ("exponential(rate=-1)", "negative", "0 or more"),
        ("gamma(shape=jobs, scale=1)", "depends on the state", "exponential"),
        ("erlang(phases=2.5, mean=1)", "whole number", "floor"),
        ("uniform(low=2, high=1)", "low is above high", "Swap"),
        ("lognormal(mu=1, sigma=1e-320)", "The sigma of lognormal", "1e-100"),
        (r'fitted("data\0.json")', "null character", "/"),
        ("fixed(0)", "is 0", "leave out 'after'"),
    ],
)
def test_a_bad_delay(tmp_path, delay, cause, remedy):
    assert_refused(tmp_path, BASE.replace("fixed(1)", delay), 14, cause, remedy)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause", "remedy"),
    [
        ("constants:", "description: >\n \n  Text\nconstants:", 1, "not valid YAML", "indentation"),
        ("events:", "event:", 12, "Unknown key 'event'", "'events'"),
        ("  size: 3", "\tsize: 3", 2, "not valid YAML", "spaces, not tabs"),
        ("size: 3", "size: 3\n  lambda: 1", 3, "keyword", "lambda_"),
        ("size: 3", "size: other\n  other: size", 3, "size -> other -> size", "Break the cycle"),
        ("size: 3", "size: 3\n  c[i in range(50)]: c[(i + 1) % 50]", 3, "c[49] -> c[0]", "Break the cycle"),
        ("size: 3", "size: 3\n  load: jobs / 2", 3, "depends on the state", "constants only"),
        ("size: 3", "size: 3\n  first: mode", 3, "depends on the state", "constants only"),
        ("size: 3", "size: 3\n  c[i in units]: [1, 2]", 3, "2 values for a set of 3", "one value for each"),
        ("size: 3", "size: 3\n  c[i in units]: {0: 1, 1: 1}", 3, "no value for 2", "one value for each"),
        ("size: 3", "size: 3\n  c: [1, 2]", 3, "too few indices", "c[i in a_set]"),
        ("size: 3", "size: 2.5", 4, "whole number", "//"),
        ("size: 3", "size: 10**9", 4, "over 100,000 elements", "smaller"),
        ("range(size)", "[web-1, web-2]", 4, "'web-1' cannot be a name", "web_1"),
        ("range(size)", "(0, 1, 1)", 4, "listed twice", "Keep one"),
        ("[idle, busy], initial: idle", "'(1, 2, 2)', initial: 1", 10, "listed twice", "Keep one"),
        ("average", "minimize cost", 11, "Unknown objective", "average"),
        ("range(size)", "[a, b, a]", 4, "listed twice", "Keep one"),
        ("range(size)", "[a, 1]", 4, "mixes names and numbers", "one kind"),
        ("range(size)", "[a, jobs]", 4, "and a state variable", "one namespace"),
        ("range(size)", "size", 4, "a set is needed", "units"),
        ("crew: 1", "crew: -1", 5, "-1 units", "0 or more"),
        ("open: true", "size: true", 7, "and a constant", "one namespace"),
        ("open: true", "open: 0", 7, "which values it can take", "range"),
        ("initial: 0", "initial: 4", 8, "not one of its values", "range"),
        ("initial: 0", "inital: 0", 8, "Unknown key 'inital'", "'initial'"),
        ("[0, 3]", "[3, 0]", 8, "between 1 and", "range"),
        ("[0, 3]", "[0, max(size, 2)]", 8, "short at a comma", "put quotes"),
        ("up[i in units]", "up[units]", 9, "does not define a family", "name[i in a_set]"),
        ("up[i in units]", "up[i in units, i in units]", 9, "used twice", "name of its own"),
        ("up[i in units]", "up[i in range(999), j in range(999)]", 9, "over 200,000 members", "smaller"),
        ("average", "mean", 11, "Unknown objective", "discounted(rate=0.05)"),
        ("average", "discounted(0.95)", 11, "Unknown objective", "discounted(factor=0.95)"),
        ("average", "discounted(factor=1)", 11, "factor is 1", "average"),
        ("average", "discounted(rate=0)", 11, "rate is 0", "average"),
        ("average", "discounted(rate=1e-320)", 11, "The discount rate is", "average"),
        ("objective: average\n", "", 1, "no 'objective'", "average"),
        ("after: fixed(1)", "paused: open", 14, "needs 'after'", "Add a delay"),
        ("after: fixed(1)", "restarts: tick", 14, "has no clock", "'after'"),
        ("events:\n  tick:\n    after: fixed(1)\n", "", 1, "no event and no action", "Add one"),
        ("events:", "rewards:\n  r[i in units]: 1\nevents:", 13, "no families in rewards", "sum("),
        ("events:", "events:\n  e[i in units]: {do: 'up[i in units] = 0'}", 13, "'i' is in use", "another name"),
        ("events:", "---\nevents:", 13, "second YAML document", "Remove"),
        ("constants:", "```yaml\nconstants:", 1, "not valid YAML", "backticks"),
        ("constants:", "%YAML 1.3\n---\nconstants:", 1, "not valid YAML", "YAML 1.2"),
    ],
)
def test_a_bad_definition(tmp_path, old, new, line, cause, remedy):
    assert_refused(tmp_path, BASE.replace(old, new), line, cause, remedy)


@pytest.mark.parametrize(
    ("rule", "cause", "remedy"),
    [
        ("tick: true", "an action is needed", "fix"),
        ("fix: true", "needs a subscript", "fix[0]"),
        ("fix[jobs]: true", "depends on the state", "condition"),
        ("fix[0]: age(tick) == 1", "age cannot be used", "age(clock) >= x"),
        ("fix[0]: 2 * age(tick) >= 1", "age cannot be used", "age(clock) >= x"),
        ("fix[0]: age(tick) >= age(tick)", "age cannot be used", "age(clock) >= x"),
        ("fix[0]: age(fix[0]) >= 1", "has no clock", "'after'"),
    ],
)
def test_a_bad_rule(tmp_path, rule, cause, remedy):
    text = f"{BASE}actions:\n  fix[i in units]: {{cost: 1}}\nbaselines:\n  mine:\n    {rule}\n"
    assert_refused(tmp_path, text, 19, cause, remedy)


def test_control_characters_are_shown_and_not_sent_to_the_terminal(tmp_path):
    with pytest.raises(InputError, match=r"'\\x1b\[0m' cannot be read"):
        read(tmp_path, BASE + '    when: "\\e[0m"')


def test_many_families_are_refused_together(tmp_path, monkeypatch):
    monkeypatch.setattr("tempo.model.namespace.MOST_MEMBERS_IN_ALL", 100)
    text = BASE + "  a[i in range(60)]: {}\n  b[i in range(60)]: {}\n"
    assert_refused(tmp_path, text, 16, "over 100 members", "smaller")


def test_a_policy_is_no_domain():
    with pytest.raises(InputError, match="a policy, not a domain"):
        load("policy.tempo")


def test_an_alias_bomb(tmp_path):
    levels = [f"a{k + 1}: &a{k + 1} [{', '.join([f'*a{k}'] * 10)}]" for k in range(12)]
    assert_refused(tmp_path, "\n".join(["a0: &a0 x", *levels]), 7, "over 1,000,000 values", "aliases")


def test_deep_nesting(tmp_path):
    assert_refused(tmp_path, "[" * 100_000, 1, "nested over 20 deep", "Flatten")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"siz": 2}, "--set: 'siz' is not a constant .* 'size'"),
        ({"size": "2,5"}, "--set size: .* decimals with a point"),
        ({"size": ""}, "--set size: "),
        ({f"c[{k}]": 1 for k in range(4)}, r"--set: There is no c\[3\]"),
        ({"c": "[1, 2]"}, "--set c.* 2 values for a set of 3"),
    ],
)
def test_a_bad_override(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, BASE.replace("size: 3", "size: 3\n  c[i in units]: 1"), **overrides)


@pytest.mark.parametrize("value", [None, "opne", object(), range(10**9)], ids=["none", "name", "object", "huge"])
def test_python_data_has_its_path_of_keys_for_a_place(value):
    with pytest.raises(InputError, match=r"^domain: events\.tick\.when: "):
        Domain.from_dict({"events": {"tick": {"when": value}}, "objective": "average"})
