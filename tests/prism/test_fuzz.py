"""Damaged models and properties are read or refused, and a model means the same however it is laid out."""

import re
from random import Random

import pytest

import tempo
from tempo.api.examples import FOLDER
from tests.fuzzing import fuzz
from tests.model.test_fuzz import meaning
from tests.prism import load
from tests.prism.generator import queries, random_model

YMER = """// Property: P=? [x<2 U<=10 "done" | f>n]
gsmp
const int n = 2;
const double r = pow(n, 2) / 3;
const bool b = n>1 <=> true;
global g : [-1..n];
formula f = mod(x + g, n) + floor(log(r, 2)) + (b ? 1 : round(r));
module a
  x : [0..n];
  [go] x<n -> @W(1, r) : (x'=x+1);
  [] x>0 -> @L(2, 0.5) : (x'=0) + @U(1, 3) : (g'=max(g-1, -1)) + r*x : true;
endmodule
module c = a [x=y, go=run] endmodule
module d z : bool; [go] true -> 1 : (z'=!z); endmodule
init x=0 & y=1 & g=0 & !z endinit
label "done" = x=n => z;
rewards "r" [go] z : 2; true : f; endrewards
"""
MODELS = [YMER, YMER, (FOLDER / "two_servers.ma").read_text(encoding="utf-8")]
MODELS += [f"// Property: {queries(kind)[-1]}\n{random_model(2, kind)}" for kind in ("ctmc", "ma")]


def test_fuzz_models():
    fuzz(lambda text: load(text, None), MODELS, count=80)


def test_fuzz_properties_and_constants():
    properties = [*queries("ma"), 'R{"r"}max=? [F x=1 & "deadlock"]', '"name": Smin=? [x>0 ? "init" : true];']
    fuzz(lambda text: load(MODELS[-1], text), properties, count=40)
    fuzz(lambda text: load(YMER, None, n=text), ["3", "floor(7/2)+1"], count=20)


def test_fuzz_checking():
    fuzz(lambda text: tempo.check(load(text, None)), MODELS[2:4], count=20)


@pytest.mark.parametrize("seed", range(10))
def test_layout_does_not_matter(seed):
    random, model = Random(seed), MODELS[seed % len(MODELS)]
    query, text = re.search("// Property: (.*)", model)[1], re.sub("//.*", "", model)
    definitions = re.findall(pattern := r"(?m)^const .*", text)
    text = re.sub(pattern, "", text) + "".join(random.sample(definitions, len(definitions)))
    text = re.sub(r"\s+", lambda _: random.choice([" ", "\t", "\r\n", "\xa0", " /* é */ ", " // note;\n"]), text)
    assert meaning(load(text, query)) == meaning(load(model, query))
