"""Exported models have the model value: by tempo's own PRISM reader, and by Storm."""

import json
import math

import pytest
from typer.testing import CliRunner

import tempo
from tempo.api.examples import FOLDER
from tempo.cli.main import app
from tests.oracle import random_domain, random_symmetric_domain
from tests.prism import load
from tests.prism.test_properties import CHOICES, ZENO


def by_tempo(exported):
    return tempo.plan(tempo.load(exported.file), tolerance=1e-7).model_value


def by_storm(exported):
    pytest.importorskip("stormpy", reason="Storm is not installed")
    from benchmarks.storm_file import check

    return check(str(exported.file), exported.property, exact=bool(exported.warnings))["value"]


@pytest.fixture(params=[by_tempo, by_storm])
def agrees(request, tmp_path):
    def check(domain, expected=None, **options):
        expected = tempo.plan(domain, **options).model_value if expected is None else expected
        exported = tempo.export(domain, output=tmp_path / "model.prism", **options)
        found = request.param(exported)
        assert exported.offset + exported.factor * found == pytest.approx(expected, rel=2e-6, abs=2e-6 * abs(found))
        return exported

    return check


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_domains(path, agrees):
    domain = tempo.load(path)
    if len(domain.variables) > 9:
        domain = tempo.load(path, n=4)
    assert not agrees(domain, phases=3).warnings


def test_the_default_phases_are_those_of_plan(bundled, agrees):
    agrees(bundled("foreman"))


def test_a_long_run_average_over_many_phases_gets_a_warning(bundled):
    assert "--phases 20" in tempo.export(bundled("shared_shutdown"), phases=250).warnings[0]


def test_members_are_counted_or_listed(bundled, agrees):
    domain = bundled("pumps", n=3)
    counted, listed = (agrees(domain, phases=2, symmetry=symmetry).text for symmetry in (True, False))
    assert "in_order" in counted
    assert "in_order" not in listed


@pytest.mark.parametrize(("generate", "seeds"), [(random_domain, range(16)), (random_symmetric_domain, range(40, 46))])
def test_random_domains(generate, seeds, agrees):
    checked = 0
    for seed in seeds:
        domain = tempo.Domain.from_dict(generate(seed))
        try:
            policy = tempo.plan(domain, moments=2)
        except tempo.InputError:
            continue
        if not tempo.export(policy).warnings:
            checked += bool(agrees(domain, moments=2))
    assert checked >= 4


def job(objective, **more):
    """It ends at rate 2, or at rate 5 once it is hurried."""
    return tempo.Domain.from_dict(
        {
            "state": {"done": False, "hurried": False},
            "events": {
                "end": {"when": "not done", "after": "exponential(rate=5 if hurried else 2)", "do": "done = true"}
                | more.get("end", {})
            },
            "actions": {"hurry": {"when": "not hurried", "do": "hurried = true"} | more.get("hurry", {"cost": 1})},
            "rewards": {"rate": more.get("rate", "-10 * (not done)")},
            "objective": objective,
        }
    )


@pytest.mark.parametrize(
    ("domain", "expected"),
    [
        (job("total(until=done)"), -3),
        (job("total(until=done)", end={"reward": 100}), 97),
        (job("total(until=done)", hurry={"reward": 4}), 2),
        (job("discounted(rate=1)", rate="3 if done else -10"), -1 + (-10 + 5 * 3) / 6),
        (job("discounted(rate=1)", hurry={"reward": 4}), 4 - 10 / 6),
        (job("average", rate="3 if hurried else -1"), 3),
    ],
)
def test_rewards_of_both_signs_are_made_safe(domain, expected, agrees):
    assert not agrees(domain, expected).warnings


def test_signs_that_cannot_be_made_safe_are_named(agrees):
    document = job("discounted(rate=1)", hurry={"reward": 4}).source.document
    tidy = {"when": "hurried", "do": "hurried = false", "cost": 5}
    domain = tempo.Domain.from_dict({**document, "actions": {**document["actions"], "tidy": tidy}})
    assert "exact mode" in agrees(domain, 4 - 10 / 6).text


def test_a_clock_that_starts_with_an_age(agrees):
    events = {"fail": {"after": "erlang(phases=3, mean=3)", "initial_age": 2, "do": "up = false"}}
    document = {"state": {"up": True}, "events": events, "rewards": {"time": 1}, "objective": "total(until=not up)"}
    agrees(tempo.Domain.from_dict(document), (3 * 1 + 2 * 2 + 1 * 2) / (1 + 2 + 2), moments=2)


def test_every_operator_and_awkward_names(agrees):
    rate = (
        "abs(min) + min // 2 + min % 3 + 2 ** min + exp(min) + log(5 + min) + sqrt(5 + min) + min / 2 + ceil(min / 2)"
    )
    document = {
        "name": "two\nlines",
        "state": {"min": {"range": [-3, 0], "initial": -3}, "größe": {"values": [0.5, 7], "initial": 7}, "F": True},
        "events": {"module": {"after": "exponential(rate=1)", "do": ["min = 0 * größe + (min + 3) / 3", "F = 0"]}},
        "rewards": {"rate": f"F * größe + {rate}"},
        "objective": "total(until=not F)",
    }
    expected = 7 + 3 - 2 + 0 + 1 / 8 + math.exp(-3) + math.log(2) + math.sqrt(2) - 1.5 - 1
    assert "\nctmc\n" in agrees(tempo.Domain.from_dict(document), expected).text


@pytest.mark.parametrize(
    ("model", "query", "expected"),
    [
        (CHOICES, "Pmax=? [s!=1 U s=3]", 0.75),
        (CHOICES, "Tmin=? [F s=3]", 2),
        (CHOICES, "Smin=? [s=3 | s=5]", 0.75),
        (ZENO, "Pmin=? [F s=1]", 0),
    ],
    ids=["until", "time", "long run", "zeno"],
)
def test_a_property_keeps_its_meaning(model, query, expected, agrees):
    agrees(load(model, query), expected)


def test_the_text_grows_with_the_domain_and_not_with_its_states(bundled):
    small, large = (len(tempo.export(bundled("sysadmin_mixed", n=n), moments=2).text) for n in (4, 8))
    assert large < 5 * small


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    domain = str(FOLDER / "foreman.yaml")
    printed = CliRunner().invoke(app, ["export", domain, "--format", "prism", "--phases", "3"]).stdout
    tempo.plan(domain, phases=3, output="policy.tempo")
    found = json.loads(CliRunner().invoke(app, ["export", "policy.tempo", "-o", "out.prism", "--json"]).stdout)
    assert (tmp_path / found["file"]).read_text() == printed
    assert f"// Property: {found['property']}\n" in printed
    for arguments, message in [
        ({"format": "prims"}, "'prism'"),
        ({"output": domain}, "would replace"),
        ({"policy": "policy.tempo", "output": "policy.tempo"}, "would replace"),
        ({"policy": "policy.tempo", "phases": 5}, "own phases"),
        ({"policy": tempo.plan(FOLDER / "age_replacement.yaml", phases=2)}, "another domain"),
    ]:
        with pytest.raises(tempo.InputError, match=message):
            tempo.export(domain, **arguments)


def test_a_faulty_domain_is_not_exported():
    with pytest.raises(tempo.InputError, match="out of range"):
        tempo.export(job("average", end={"do": "done = 2"}))
