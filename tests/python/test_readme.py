"""The README's example prints what the README shows, and the docs' links lead somewhere."""

import re
import shlex


def test_the_example(tilecheck):
    (block,) = re.findall(r"```console\n(.*?)```", (tilecheck.root / "README.md").read_text(), re.S)
    commands = block.split("$ ./run ")[1:]
    assert len(commands) == 3
    for command, *shown in map(str.splitlines, commands):
        printed = tilecheck(*shlex.split(command)).stdout.splitlines()
        assert len(printed) >= len(shown)
        for line, want in zip(printed, shown, strict=False):
            assert line.startswith(want.removesuffix("..."))


def test_links(tilecheck):
    for page in [tilecheck.root / "README.md", *tilecheck.root.glob("docs/*.md")]:
        text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path if path else page).read_text()
            titles = re.findall(r"^#+ (.*)", target, re.M)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, f"{page.name}: {path}#{anchor}"
