"""The README's commands run and print what it shows, and the docs' links lead somewhere."""

import os
import re
import shlex
import shutil
import sys
from importlib.util import find_spec

import pytest

from conftest import ROOT

README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"```console\n(.*?)```", README, re.S)


@pytest.mark.parametrize("block", BLOCKS, ids=["a real defect", "nki", "a bug", "a campaign"])
def test_an_example(tilecheck, block):
    if "PYTHON" in block:
        python = os.environ.get("TILECHECK_METAL_PYTHON") or pytest.skip("no TT-NN")
        block = block.replace("PYTHON", python)
    (tilecheck.folder / "docs").symlink_to(ROOT / "docs")
    for command, *shown in map(str.splitlines, block.split("$ ./run ")[1:]):
        done = tilecheck(*shlex.split(command))
        assert done.returncode == any(line.startswith("FAIL") for line in shown), done.stderr
        printed = done.stdout.splitlines()
        assert len(printed) >= len(shown)
        for line, want in zip(printed, shown, strict=False):
            assert line.startswith(want.removesuffix("..."))


@pytest.mark.parametrize("command", re.findall(r"`\./run (.*?)`", README.partition("| To |")[2]))
def test_a_command_of_the_table(tilecheck, command):
    backend = re.search(r"```python\n(.*?)```", (ROOT / "docs/backends.md").read_text(), re.S)
    tilecheck.write("backend.py", backend[1])
    shutil.copy(ROOT / "corpus/faults/reshard-dram-stride.json", tilecheck.folder / "FAILURE.json")
    shutil.copytree(ROOT / "corpus/ops", tilecheck.folder / "FOLDER")
    words = shlex.split(command.replace("--time 1800", "").replace("PYTHON", sys.executable))
    done = tilecheck(*words, *(["--time", 1] if words[0] in ("check", "fuzz") else []))
    if "--python" in words and not find_spec("ttnn"):
        assert done.returncode == 3 and "ttnn" in done.stderr
    else:
        assert done.returncode == 0, done.stderr


def test_links(tilecheck):
    for page in [tilecheck.root / "README.md", *tilecheck.root.glob("docs/**/*.md")]:
        text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path if path else page).read_text()
            titles = re.findall(r"^#+ (.*)", target, re.M)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, f"{page.name}: {path}#{anchor}"
