"""`tempo run`: its text, its JSON and its files."""

import csv
import inspect
import json
from dataclasses import replace

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

import tempo
from tempo.api import running
from tempo.cli import domains
from tempo.cli.main import app
from tempo.evaluation.estimates import Interval
from tempo.report.page import render_report
from tests.report import DOMAINS, Page

REPLACEMENT = DOMAINS / "age_replacement.yaml"
BEST_COST, BEST_AGE = 0.003462043, 493.05  # by the renewal formula


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return tempo.run(REPLACEMENT, output=tmp_path_factory.mktemp("run") / "new" / "folder", runs=20)


def test_the_folder_holds_a_policy_that_decides_and_a_report(outcome):
    policy, report = outcome.files
    assert sorted(path.name for path in policy.parent.iterdir()) == ["policy.tempo", "report.html"]
    assert tempo.decide(policy).review_in == pytest.approx(BEST_AGE, rel=0.01)
    assert report.read_text(encoding="utf-8").startswith("<!DOCTYPE html>")


def test_the_text_leads_with_advice_and_saving_and_calls_a_cost_a_cost(outcome):
    text = str(outcome)
    parts = [outcome.advice.sentences[0], "beats the best baseline, every_300_hours", "  planned", "Model:", "Wrote"]
    assert sorted(parts, key=text.index) == parts
    cost = next(line for line in text.splitlines() if line.startswith("  planned")).split()[1]
    assert float(cost) == pytest.approx(BEST_COST, rel=0.02)


def test_the_report_leads_with_advice_and_every_saving(outcome):
    page = Page(outcome.files[1].read_text(encoding="utf-8"))
    lead = page.text[: page.text.index("The policy")]
    assert outcome.advice.sentences[0] in lead
    for name, saving in outcome.evaluation.savings.items():
        assert f"over {name}" in lead and saving.show() in lead
    assert "0.003462" not in lead and "-0.003" not in page.text
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections == ["advice", "policy", "thresholds", "measures", "errors", "delays", "timeline", "solver"]


def test_the_rules_in_the_report_can_be_pasted(outcome):
    text = Page(outcome.files[1].read_text(encoding="utf-8")).text
    pasted = YAML(typ="safe").load(text[text.index("baselines:") : text.index("The policy")])
    domain = tempo.Domain.from_dict(YAML(typ="safe").load(REPLACEMENT) | pasted)
    assert tempo.evaluate(domain, runs=20).policies["advice"].value == pytest.approx(-BEST_COST, rel=0.02)


def test_a_plan_that_loses_says_so_first(tmp_path):
    """With one moment the part seems not to wear, so the plan never replaces it."""
    outcome = tempo.run(REPLACEMENT, output=tmp_path, moments=1, runs=10)
    loss = "The plan does worse than the baseline every_300_hours"
    assert str(outcome).startswith(loss)
    text = Page(outcome.files[1].read_text(encoding="utf-8")).text
    assert text.index(loss) < text.index(outcome.advice.sentences[0])
    assert "% worse" in text


def test_noise_approximation_and_warnings_are_told_apart(outcome):
    policy = replace(outcome.plan, lower=-3.004, upper=-2.996)
    measured = replace(outcome.evaluation.policies["planned"], **vars(Interval(-2, -2.125, -1.875)))
    policies = {**outcome.evaluation.policies, "planned": measured}
    evaluation = replace(outcome.evaluation, policies=policies, warnings=("Runs were short.",))
    text = " ".join(Page(render_report(policy, evaluation, outcome.advice)).text.split())
    for expected in "Simulation noise ± 0.12", "Approximation error 1 50%", "Solver's gap 0.008", "Runs were short.":
        assert expected in text


def test_json_is_one_object(tmp_path):
    result = CliRunner().invoke(
        app, ["run", str(DOMAINS / "single_server.yaml"), "-o", str(tmp_path), "--runs=4", "--json"]
    )
    printed = json.loads(result.stdout)
    assert {"plan", "evaluation", "advice"} <= printed.keys()
    assert list(printed["evaluation"]["policies"]) == ["uncontrolled"]


def test_run_has_the_options_and_defaults_of_plan_and_of_the_command():
    def defaults(function, *left_out):
        return {p.name: p.default for p in inspect.signature(function).parameters.values() if p.name not in left_out}

    assert defaults(tempo.run) == defaults(domains.run, "sets", "property", "as_json")
    assert defaults(tempo.plan, "output").items() <= defaults(tempo.run).items()


@pytest.mark.parametrize(
    "options, complaint",
    [
        ({"output": "file/below"}, "cannot be written"),
        ({"output": "file"}, "cannot be written"),
        ({"output": "taken"}, "report.html: The file cannot be written"),
        ({"runs": 1}, "--runs"),
    ],
)
def test_bad_input_is_found_before_planning(tmp_path, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    (tmp_path / "taken" / "report.html").mkdir(parents=True)
    monkeypatch.setattr(running, "plan", lambda *_, **__: pytest.fail("Planning began"))
    with pytest.raises(tempo.InputError, match=complaint):
        tempo.run(REPLACEMENT, **options)


def test_a_run_that_fails_writes_nothing(tmp_path):
    with pytest.raises(tempo.LimitError, match="had not reached"):
        tempo.run(DOMAINS / "flaky_deploy.yaml", output=tmp_path / "out", phases=4, horizon=0.01)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ['<script>"x"</script>', "=1+1 $x$ {{ 7 * 7 }}"])
def test_names_stay_text(tmp_path, name):
    document = YAML(typ="safe").load(REPLACEMENT)
    texts = {key: f"{name} {key}" for key in ("name", "description", "time_unit")}
    domain = tempo.Domain.from_dict(document | texts | {"measures": {f"{name} m": 1}, "baselines": {name: {}}})
    page = Page(tempo.run(domain, output=tmp_path, phases=6, runs=4).files[1].read_text(encoding="utf-8"))
    for expected in (*texts.values(), f"{name} m", f"over {name}", f"age of wear_out ({name} time_unit)"):
        assert expected in page.text
    assert any(name in attributes.get("aria-label", "") for _, attributes in page.tags)
    assert "script" not in dict(page.tags)

    tempo.simulate(domain, baseline=name, horizon=3000, trace=tmp_path / "trace.csv")
    with (tmp_path / "trace.csv").open(newline="") as file:
        assert {row["policy"] for row in csv.DictReader(file)} == {f"'{name}" if name[0] == "=" else name}


def test_the_report_loads_nothing_and_describes_its_pictures(outcome):
    html = outcome.files[1].read_text(encoding="utf-8")
    tags = Page(html).tags
    (rules,) = (each["content"] for _, each in tags if each.get("http-equiv") == "Content-Security-Policy")
    assert rules.startswith("default-src 'none'") and "script" not in rules
    assert not any({"src", "href", "xlink:href"} & each.keys() for _, each in tags)
    assert "url(" not in html and "@import" not in html
    pictures = [each for tag, each in tags if tag == "svg" and "height" in each and "aria-hidden" not in each]
    assert len(pictures) > 5 and all(each["aria-label"] for each in pictures)
