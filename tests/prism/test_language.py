"""The language as PRISM's manual defines it, and what is refused."""

import logging
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tempo
from tempo.compiler.dynamics import evaluator
from tests.prism import load, module, value

FLIP = "x : bool; [] !x -> 1 : (x'=true); [] x -> 3 : (x'=false);"
COPIES = "".join(f"module n{k} = m [u=v] endmodule " for k in range(40))


def evaluated(text, x=3):
    """In a state, so that the expression is not simply folded."""
    domain = load(
        module(f"x : [-9..9] init {x}; [] true -> true;", rest=f"rewards true : {text}; endrewards"), "R=? [S]"
    )
    return evaluator([x])(domain.rewards[0].value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("22/7 + x/2", 22 / 7 + 1.5),
        ("mod(-1, 4) + 10*mod(x-4, 4)", 33),
        ("10 - x - 2", 5),
        ("36/x/2*x", 18),
        ("1 + 2*x^2", 19),
        ("-x^2", 9),
        ("2^-1.0 * x", 1.5),
        ("x - -x", 6),
        ("7 % x * 2", 2),
        ("round(-x/2) + 10*round(x/2)", 19),
        ("floor(-x/2) + 10*ceil(x/2)", 18),
        ("pow(x, 2) + pow(9.0, 0.5) + log(x*x, x)", 14),
        ("min(5, x, 4) + 10*max(x, 1) + func(floor, x/2)", 34),
        ("1e1 + .5 + 2. + 5E-1", 13),
        ("x=1 ? 10 : x=3 ? 30 : 0", 30),
        ("x>0 ? x>5 ? 1 : 2 : 3", 2),
        ("x!=3 & 1/(x-3)>0 ? 1 : 0", 0),
        ("!x=4 ? 1 : 0", 1),
        ("!x=3 & x=4 ? 1 : 0", 0),
        ("x=3 | x=4 & x=5 ? 1 : 0", 1),
        ("x=3 | x=4 <=> x=5 ? 1 : 0", 0),
        ("x=4 => x=3 <=> x=5 ? 1 : 0", 1),
        ("x<4 = x>2 ? 1 : 0", 1),
        ("x /* three */ * 2 // twice\n", 6),
    ],
)
def test_expressions(text, expected):
    assert evaluated(text) == pytest.approx(expected)


_FORMS = st.sampled_from(["{}+{}", "{}-{}", "{}*{}", "{}/4*{}", "({}-{})", "-max({},{})"])
_ARITHMETIC = st.recursive(
    st.sampled_from(["x", "1", "2", "7", "0.5"]),
    lambda inner: st.tuples(_FORMS, inner, inner).map(lambda drawn: drawn[0].format(*drawn[1:])),
    max_leaves=12,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(_ARITHMETIC, st.integers(-9, 9))
def test_arithmetic_agrees_with_python(text, x):
    assert evaluated(text, x) == pytest.approx(eval(text, {"x": x}), abs=1e-9)


def test_long_expressions_and_chains_of_formulas():
    assert evaluated(" + ".join(f"x*{k}" for k in range(3000))) == 3 * sum(range(3000))
    assert evaluated("".join(f"x={k} ? {k * k} : " for k in range(1000, 0, -1)) + "0") == 9
    doubling = "formula f0 = x ? 1 : 0;" + "".join(f"formula f{k + 1} = (f{k} + f{k}) / 2;" for k in range(400))
    assert value(module(FLIP, rest=f"{doubling} rewards true : f400; endrewards"), "R=? [S]") == pytest.approx(0.25)


def test_synchronized_rates_multiply_for_every_enabled_pair():
    model = """ctmc
    module a x : [0..2]; [go] x=0 -> 2 : (x'=1); [go] x=0 -> 3 : (x'=2); [stuck] x=0 -> 100 : (x'=1); endmodule
    module b y : [0..2]; [go] y=0 -> 5 : (y'=1) + 7 : (y'=2); [stuck] false -> true; endmodule"""
    assert value(model, "T=? [F x>0]") == pytest.approx(1 / 60)
    assert value(model, "P=? [F x=2 & y=1]") == pytest.approx(15 / 60)


def test_many_modules_on_one_label_do_not_multiply_out():
    first = "module m0 x0 : [0..2]; [t] x0=0 -> (x0'=1); [t] x0=1 -> 0.5 : (x0'=2); [t] x0>1 -> (x0'=0); endmodule"
    model = "ctmc " + first + "".join(f" module m{k} = m0 [x0=x{k}] endmodule" for k in range(1, 12))
    assert len(load(model, "S=? [x0=1]").events) == 1
    assert value(model, "S=? [x7=1]") == pytest.approx(2**12 / (2**12 + 2))


def test_renaming_reaches_into_formulas_and_is_simultaneous():
    model = """ctmc const double a = 1; const double b = 3; formula free = !x & !y; formula own = x;
    module p x : bool; [up] free -> a : (x'=true); [] own -> b : (x'=false); endmodule
    module q = p [x=y, y=x, a=b, b=a, up=rise] endmodule rewards [rise] true : 1; endrewards"""
    assert value(model, "S=? [y]") == pytest.approx(3 / (1 + 1 / 3 + 3))
    assert value(model, "R=? [S]") == pytest.approx(3 / (1 + 1 / 3 + 3))


def test_rewards_of_loops_and_deadlocks():
    rewards = 'rewards "a" [t] true : 2; [t] x=0 : 1; endrewards'
    rewards += ' rewards "b" [] true : 1; endrewards rewards x=1 : 5; endrewards'
    model = module("x : [0..1]; [t] x=0 -> 4 : true; [] x=0 -> 2 : (x'=1);", rest=rewards)
    assert value(model, 'R{"a"}=? [F x=1]') == pytest.approx(6)
    assert value(model, 'R{"b"}=? [F "deadlock"]') == pytest.approx(1)
    assert value(model, 'R{"b"}=? [S]') == 0
    assert value(model, "R{3}=? [S]") == pytest.approx(5)


@pytest.mark.parametrize("query", ['R{"b"}max=?[S]', 'Rmax{"b"}=? [S]', " R { 2 } min = ? [ LRA ] ;"])
def test_spellings_of_a_reward_structure(query):
    assert value(module(FLIP, rest='rewards endrewards rewards "b" x : 8; endrewards'), query) == pytest.approx(2)


@pytest.mark.parametrize("rate", ["N-2", "1/(N-1)"])
def test_a_bad_constant_rate_matters_only_where_it_is_reached(rate):
    model = module(f"x : [0..N]; [] x<N -> 4 : (x'=x+1); [] x>=K -> {rate} : (x'=0);", rest="const N=1; const K;")
    assert value(model, "T=? [F x=N]", K=2) == pytest.approx(0.25)
    with pytest.raises(tempo.InputError, match=r"The rate of m_2 is (negative|undefined) in the state x=1"):
        value(model, "S=? [x=N]", K=1)


def test_two_rates_into_one_state_add_up():
    assert value(module("x : bool; <> !x -> 1 : (x'=true); <> !x -> 3 : (x'=true);", "ma"), "T=? [F x]") == 0.25


def test_globals_initial_blocks_and_names_that_python_reserves():
    model = """stochastic global in : [0..3]; init in=2 & !lambda endinit
    module a lambda : bool; [] in>0 -> 1 : (in'=in-1); endmodule module b [] in>0 -> in : (in'=in-1); endmodule"""
    assert value(model, "T=? [F in=0]") == pytest.approx(1 / 3 + 1 / 2)
    assert value(model, '"name": T=? [F !"init"];') == pytest.approx(1 / 3)


def test_constants(caplog):
    model = "const N; const double r = 1/N; const bool on; const int unused;" + module(
        "x : bool; [] on -> r : (x'=true);"
    )
    assert value(model, "T=? [F x]", N=4, on=True) == pytest.approx(4)
    assert value(model, "T=? [F x]", N="2*2", r="1e-1", on="true") == pytest.approx(10)
    assert [value(model, "P=? [F x]", N=1, on=on) for on in ("TRUE", 1, "False", "0")] == pytest.approx([1, 1, 0, 0])
    with caplog.at_level(logging.WARNING):
        assert value(model, "T=? [F x]", N=4, on=False, T=5) == math.inf
    assert "--set T has no effect" in caplog.text
    for constants, message in [
        ({"on": True}, r"model.prism:1: The constant N has no value. Give one with --set N="),
        ({"N": 2.5, "on": True}, "--set: N must be an integer"),
        ({"N": 2, "on": 2}, "--set: on must be a condition"),
        ({"N": 2, "on": True, "R": 1}, "'R' is not a constant of the model. Write 'r'"),
        ({"N": "2,on=true", "on": True}, "Give each constant its own --set"),
    ]:
        with pytest.raises(tempo.InputError, match=message):
            load(model, "T=? [F x]", **constants)


@pytest.mark.parametrize(
    ("delay", "mean", "median"),
    [("@W(3, 0.5)", 6, 3 * math.log(2) ** 2), ("@L(5, 1.2)", 5, 5 * math.exp(-0.72)), ("@U(2, 8)", 5, 5)],
)
def test_ymers_delays(delay, mean, median):
    model = f"gsmp module a x : bool; [go] !x -> {delay} : (x'=true); endmodule module b [go] true -> true; endmodule"
    assert value(model, "T=? [F x]") == pytest.approx(mean)
    estimate = tempo.evaluate(load(model, "P=? [F<=t x]", t=median), runs=20_000).policies["uncontrolled"]
    assert estimate.value == pytest.approx(0.5, abs=0.012)
    assert estimate.half_width == pytest.approx(1.96 * 0.5 / math.sqrt(20_000), rel=0.02)


@pytest.mark.parametrize(
    ("model", "line", "message"),
    [
        *((module(FLIP, kind), 1, f"The model type '{kind}' is not supported") for kind in ("dtmc", "mdp", "pta")),
        (module(FLIP, ""), 1, "no type"),
        (module(FLIP, rest="system m endsystem"), 5, "'system ... endsystem' is not supported"),
        (module(FLIP, rest="init true endinit"), 5, "'init ... endinit' that does not fix one value for x"),
        (module("x : clock;"), 3, "'clock' is not supported"),
        (module("x : int;"), 3, "type 'int' with no range is not supported"),
        (module("x : bool; [] x -> sqrt(2) : true;"), 3, "The function 'sqrt' is not supported"),
        (module("x : bool; [] x -> @G(1, 2) : true;", "gsmp"), 3, "The delay @G is not supported"),
        (module("x : bool; [] x -> W(1, 2) : true;", "gsmp"), 3, "Write @W(...)"),
        (module(FLIP, rest="const r = 0.5;"), 5, "must be an integer, and is 0.5. Declare a real number with"),
        (module("x : bool; [] x -> @W(1, 2) : true;"), 3, "Start the file with gsmp"),
        (module("x : bool; [] x -> @W(0, 2) : true;", "gsmp"), 3, "Write @W(scale, shape) with positive"),
        (module("x : bool; [] x -> @L(2, 1e200) : true;", "gsmp"), 3, "is not a delay"),
        (module("x : [1..2]; [] x=1 -> @U(x, 2) : true;", "gsmp"), 3, "depends on the state"),
        (module("[a] true -> @U(1, 2) : true;", "gsmp", "module n [a] true -> 2 : true; endmodule"), 5, "other than 1"),
        (module("x : bool; [] x -> 0,5 : true;"), 3, "decimal point"),
        (module("x : bool\n[] x -> true;"), 4, "Unexpected '['"),
        ("ctmc module m x : bool;", 1, "ends too early"),
        (module("x : [0..4]; [] x=0 -> (x'=x/2);"), 3, "Use floor"),
        (module("x : [0..4]; [] x -> true;"), 3, "The guard must be a condition"),
        (module("x : bool; [] x+1>0 -> true;"), 3, "must be a number"),
        (module("x : bool; [] x => x => x -> true;"), 3, "Put in brackets"),
        (module("size : bool; [] sise -> true;"), 3, "Write 'size'"),
        (module(FLIP, rest="module n [] x -> (x'=false); endmodule"), 5, "cannot update x"),
        (module(FLIP, rest="module n = m [y=z] endmodule"), 3, "x is defined twice. Rename it in the module n"),
        (module(FLIP, rest="formula f = x; module n = m [f=g, x=y] endmodule"), 5, "cannot stand in a renaming"),
        (module(FLIP, rest="formula f = g;\nformula g = f;"), 6, "in terms of itself"),
        (module(FLIP, rest="rewards [typo] true : 1; endrewards"), 5, "No command has the label typo"),
        (module(FLIP, rest=f"formula f = {'(' * 200}1{')' * 200};"), 5, "nested more than 100 deep"),
        (module("x : [0..1] init 2;"), 3, "initial value of x"),
        (module("x : [0..1];\n[] true -> 1 : (x'=x+1);"), 4, "takes x out of range"),
        (module("x : [0..1];\n[] true -> x-1 : true;"), 4, "negative"),
        (module("x : [0..1];\n[] x=0 -> 0.5 : (x'=1) + 0.4 : true;", "ma"), 4, "do not sum to 1"),
        (module("[a] true -> 1 : true + 2 : true;", rest=COPIES), 3, "over 50,000 updates"),
    ],
    ids=lambda given: given if isinstance(given, str) and "module" not in given else "",
)  # fmt: skip
def test_errors_in_a_model(model, line, message):
    with pytest.raises(tempo.InputError, match=rf"^model.prism:{line}: .*{re.escape(message)}"):
        value(model, "S=? [true]")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("P>=0.5 [F x]", "A threshold is not supported"),
        ("P=? [G x]", "'G' is not supported"),
        ("P=? [G !x]", "'G' is not supported"),
        ("P=? [G (x)]", "'G' is not supported"),
        ("P=? [X x]", "'X' is not supported"),
        ("P=? [x W x]", "'W' is not supported"),
        ("P=? [F G x]", "A nested 'G' is not supported"),
        ("P=? [F>=2 x]", "The time bound '>=' is not supported"),
        ("P=? [x U[1,2] x]", "The time bound '[' is not supported"),
        ("P=? [F P>0.5 [F x]]", "A nested 'P' is not supported"),
        ("R=? [C<=5]", "The cumulative reward 'C' is not supported"),
        ("R=? [I=5]", "The instantaneous reward 'I' is not supported"),
        ("R=? [F<=5 x]", "is not supported"),
        ("filter(max, S=? [x])", "'filter' is not supported"),
        ("multi(Pmax=? [F x], Tmin=? [F x])", "'multi' is not supported"),
        ("S=? [x] + 1", "Unexpected '+'"),
        ('R{"cots"}=? [S]', "Write '\"cost\"'"),
        ('S=? ["upp"]', 'Unknown label "upp"'),
        ("S=? [up]", "needs double quotes"),
        ("S=? [“up”]", "straight quotes"),
        ("S=? [1]", "must be a condition"),
        ("P=? [F<=-1 x]", "The time bound is -1"),
    ],
)
def test_errors_in_a_property(query, message):
    with pytest.raises(tempo.InputError, match=rf"^--property: .*{re.escape(message)}"):
        load(module(FLIP, rest='label "up" = x; rewards "cost" true : 1; endrewards'), query)


def test_choices_need_min_or_max_and_no_time_bound():
    model = module("x : [0..2]; [a] x=0 -> (x'=1); [b] x=0 -> (x'=2);", "ma")
    for query, message in [("P=? [F x=1]", "Pmin"), ("Pmax=? [F<=1 x=1]", "time bound"), (None, "needs a property")]:
        with pytest.raises(tempo.InputError, match=message):
            load(model, query)


def test_formulas_come_in_any_order():
    formulas = "".join(f"formula f{k} = f{k + 1} + 1;" for k in range(400))
    model = module("x : [0..400] init f0;", rest=formulas + "formula f400 = 0;")
    assert load(model, "S=? [true]").variables[0].initial == 400
