"""The manual is true: its examples run and print what it shows, its links lead somewhere, and it leaves nothing out."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import tempo
from tempo.cli.main import app
from tests.service import Service

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=\"(.+?)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = r"(\d+(?:,\d{3})*(?:\.\d+)?)"


def plain(text):
    """Without the layout and the widths of intervals."""
    return " ".join(re.sub(r"± \S+", "", text).split())


def assert_prints(output, shown):
    """Each passage between `...` is there word for word. Its numbers may be a tenth off, as simulation has noise."""
    for passage in map(plain, shown.split("...")):
        pieces = re.split(NUMBER, passage)
        found = re.search(NUMBER.join(map(re.escape, pieces[::2])), plain(output))
        assert found, f"{passage}\nis not in\n{output}"
        printed, written = ([float(n.replace(",", "")) for n in side] for side in (found.groups(), pieces[1::2]))
        assert printed == pytest.approx(written, rel=0.1), output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            for step in re.split(r"^\$ tempo ", text, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                result = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
                assert result.exit_code == 0, f"tempo {command}\n{result.output}"
                assert_prints(result.stdout, shown)
        elif client := re.search(r"^python (\S+) http:", text, re.MULTILINE):
            with Service(tmp_path / "service") as service:
                subprocess.run([sys.executable, client[1], service.url], check=True)


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def options(command):
    for inner in getattr(command, "commands", {}).values():
        yield from options(inner)
    for parameter in command.params:
        if parameter.param_type_name == "option":
            yield {*parameter.opts, *parameter.secondary_opts}


def test_every_page_option_and_function_can_be_found():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])] == []
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    flags = set(re.findall(r"--[a-z-]+", manual))
    assert [spellings for spellings in options(get_command(app)) if not spellings & flags] == []
    assert set(tempo.__all__) <= set(re.findall(r"tempo\.(\w+)", manual))
