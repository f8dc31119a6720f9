"""Every `python` and `bash` block in the manual runs, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import conceptax as cx
from conceptax.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def with_examples(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", with_examples("python"))
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", with_examples("bash"))
def test_shell_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "\n".join(blocks(page, "bash"))
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_the_readmes_commands_print_what_it_says(run):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    promises = re.findall(r"uv run conceptax (.*?) +# a (.*)", text)
    assert len(promises) == 2
    for command, concept in promises:
        assert concept in run(*command.split()).out.splitlines()[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in cx.__all__ if not re.search(rf"`{name}\b", page)] == []
    assert all(getattr(cx, name) for name in cx.__all__)


def test_every_command_has_an_example_and_there_is_a_version(run):
    def leaves(command):
        children = getattr(command, "commands", {}).values()
        return [leaf for child in children for leaf in leaves(child)] or [command]

    commands = leaves(typer.main.get_command(app))
    assert len(commands) > 10
    assert [each.name for each in commands if "Example: conceptax" not in each.help] == []
    assert re.fullmatch(r"conceptax \d+\.\d+\.\d+\n", run("--version").out)
