"""The walk-throughs' commands run, in order, and print what their pages show."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import COMMAND, ROOT

GUIDE = ROOT / "docs/guide"
TTNN_PYTHON = os.environ.get("TILECHECK_METAL_PYTHON")
needs_ttnn = pytest.mark.skipif(not TTNN_PYTHON, reason="TILECHECK_METAL_PYTHON is not set")


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a copy of the examples, as if tilecheck were installed in that Python."""
    work, tools = shutil.copytree(ROOT / "docs/examples", tmp_path / "try"), tmp_path / "bin"
    tools.mkdir()
    (tools / "tilecheck").symlink_to(COMMAND)

    def run(command, python):
        for name, words in ("python", ""), ("python3", ""), ("pytest", "-m pytest"):
            (tools / name).write_text(f'#!/bin/sh\nexec "{python}" {words} "$@"\n')
            (tools / name).chmod(0o755)
        own = {"PATH": f"{tools}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "src/python")}
        own |= {"TILECHECK": str(COMMAND), "TILECHECK_COMMAND": "tilecheck"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, shell=True, cwd=work, env=os.environ | own, **options)

    return run


def steps_of(page):
    """Each command, with the lines that follow it."""
    blocks = "".join(re.findall(r"```console\n(.*?)```", page.read_text(), re.S))
    for step in re.split(r"^\$ ", blocks.replace("\\\n", ""), flags=re.M)[1:]:
        command, *shown = step.splitlines()
        yield command, shown


def assert_prints(done, shown):
    """Other lines may come between those shown, and `...` stands for any text."""
    printed = iter(done.stdout.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, it.rstrip()) for it in printed), (line, done.stdout)
    assert done.returncode == any(re.search("FAIL|failed", line) for line in shown), done.stdout


@pytest.mark.parametrize(
    ("page", "python"),
    [
        ("tensors.md", sys.executable),
        ("my-op.md", sys.executable),
        ("my-nki-kernel.md", sys.executable),
        pytest.param("my-kernel.md", TTNN_PYTHON, marks=needs_ttnn),
        pytest.param("my-model.md", TTNN_PYTHON, marks=needs_ttnn),
    ],
    ids=lambda value: Path(value or "").stem,
)
def test_a_walk_through(shell, page, python):
    steps = list(steps_of(GUIDE / page))
    assert steps
    for command, shown in steps:
        assert_prints(shell(command, python), shown)


@needs_ttnn
def test_the_workflows_commands(shell):
    commands = re.findall(r"run: (tilecheck .*)", (GUIDE / "ci.md").read_text())
    assert len(commands) == 2
    for command in commands:
        assert_prints(shell(command.replace("--time 300", "--seed 1 --cases 3"), TTNN_PYTHON), [])


def test_the_command_reference_is_the_help():
    """To bring the page up to date, run this with TILECHECK_WRITE_DOCS=1."""

    def help_of(*words):
        text = subprocess.check_output(
            ["tilecheck", *words, "--help"], executable=COMMAND, text=True
        )
        return "```text\n" + re.sub(r" +\n", "\n", text).strip() + "\n```\n"

    page, first = ROOT / "docs/commands.md", help_of()
    names = re.findall(r"^  (\w+)  ", first.split("Subcommands:")[1].split("\n\n")[0], re.M)
    text = f"# Commands\n\nThis page is what `--help` prints.\n\n{first}"
    text += "".join(f"\n## {name}\n\n{help_of(name)}" for name in names)
    if os.environ.get("TILECHECK_WRITE_DOCS"):
        page.write_text(text)
    assert len(names) > 10 and page.read_text() == text
