"""Damaged domains are read or refused, and a domain means the same however it is written."""

import io
import json
import re
from dataclasses import fields, is_dataclass
from random import Random

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

import tempo
from tempo.api.examples import FOLDER
from tempo.errors import Place
from tempo.model.builder import rebuild
from tempo.model.expression import Expr
from tests.fuzzing import fuzz
from tests.model import read
from tests.oracle import random_domain

EVERYTHING = """\
constants:
  n: 2
  life[p in presses]: {old: 40, new: 70.5}
  gap[i in slots, j in slots]: [[0, 1], [2, 0]]
sets: {presses: [old, new], slots: range(n)}
resources: {fitter: 1}
state:
  mode[p in presses]: {values: [working, broken], initial: working}
  at: {values: slots, initial: 0}
  jobs: {range: [0, n], initial: 1}
formulas:
  at_work: sum(mode[p] == working for p in presses if life[p] > 0)
events:
  fail[p in presses]:
    when: mode[p] == working
    after: weibull(shape=3, scale=life[p])
    initial_age: 5
    paused: jobs == 0
    do: mode[p] = broken
  arrive: &arrive {when: jobs < n, after: exponential(rate=1 + at), do: jobs += 1}
  rush:
    <<: *arrive
    after: lognormal(mean=4, sd=2)
actions:
  move[j in slots]:
    when: at != j and jobs > 0
    cost: gap[at, j] ** 2
    do: [at = j, jobs -= 1]
    restarts: [rush, "fail[q in presses]"]
  repair[p in presses]:
    when: mode[p] in (broken,)
    uses: fitter
    after: uniform(low=0.5, high=1.5)
    outcomes:
      - {probability: 0.9, do: "mode[p] = working"}
      - {probability: 0.1, cost: 15}
rewards: {output: 25 * at_work if jobs else 0}
objective: discounted(rate=0.05)
baselines:
  mend:
    repair[p in presses]: true
    move[1]: age(fail[old]) >= 30
"""
SMALL = ("age_replacement", "flaky_deploy", "foreman", "minimal_repair", "priority_queue", "server_setup", "standby")
BUNDLED = [(FOLDER / f"{name}.yaml").read_text(encoding="utf-8") for name in SMALL]
SAMPLES = [EVERYTHING] * 4 + [re.sub(r"(?m) *#.*|^description:.*(\n .*)*", "", text) for text in BUNDLED]
VALIDATOR = Draft7Validator(tempo.schema())


def meaning(part):
    """All of a domain but its wording and lines. Equal expressions are one object."""
    if is_dataclass(part):
        left_out = ("place", "source", "name", "description", "axes", "family")
        return [meaning(getattr(part, field.name)) for field in fields(part) if field.name not in left_out]
    if isinstance(part, dict | tuple):
        return [meaning(entry) for entry in (part.values() if isinstance(part, dict) else part)]
    assert isinstance(part, Expr | str | int | float | None)
    return part


def test_fuzz_files(tmp_path):
    def load(text):
        try:
            domain = read(tmp_path, text)
        except tempo.InputError as error:
            assert error.place.line or "empty" in error.cause
            raise
        stored = json.loads(json.dumps(domain.source.document, ensure_ascii=False).encode())
        assert stored == domain.source.document
        assert VALIDATOR.is_valid(stored)
        assert meaning(rebuild(domain.source, Place("policy"))) == meaning(domain)

    fuzz(load, SAMPLES, count=60)


def test_fuzz_python_data_and_overrides():
    def load(text):
        try:
            document, overrides = json.loads(text)
            overrides = dict(overrides)
        except (TypeError, ValueError, RecursionError):
            return
        tempo.Domain.from_dict(document, **{str(name): value for name, value in overrides.items()})

    document = YAML(typ="safe").load(EVERYTHING)
    overrides = {"n": "4 // 2", "life": "{old: 3, new: 1e3}", "life[new]": 2.5, "gap": [[1, 2], {"0": 3, "1": "n"}]}
    fuzz(load, [json.dumps([document, overrides])], count=60)
    fuzz(lambda text: tempo.Domain.from_dict(document, life=text), ["{old: 3, new: 1e3}", "[1, 2]", "2 * n"], count=30)


def test_fuzz_checking(tmp_path):
    fuzz(lambda text: tempo.check(read(tmp_path, text)), SAMPLES[:1], count=20)


def as_yaml(document, random):
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = random.choice([True, False, None]), random.choice([60, 999])
    yaml.sort_base_mapping_type_on_output = False
    yaml.dump(document, text := io.StringIO())
    return text.getvalue()


def shuffled(mapping, random):
    return dict(random.sample(list(mapping.items()), len(mapping)))


@pytest.mark.parametrize("seed", range(24))
def test_how_a_domain_is_written_does_not_matter(tmp_path, seed):
    random = Random(seed)
    document = random_domain(seed) if seed % 2 else YAML(typ="safe").load(random.choice(SAMPLES))
    expected = meaning(tempo.Domain.from_dict(document))
    document = shuffled(document | {"constants": shuffled(document.get("constants", {}), random)}, random)
    text = json.dumps(document, indent=random.choice([None, 2])) if seed % 3 == 0 else as_yaml(document, random)
    for name in re.findall(r"(?m)^\w+", "\n".join(document["constants"])):
        text = re.sub(rf"\b{name}\b(?!=[^=])", f"größe_{name}", text)
    text = random.choice(["", "\ufeff", "# note\n---\n"]) + text.replace("\n", random.choice(["\n", "\r\n", "\t\n"]))
    assert meaning(read(tmp_path, text)) == expected
