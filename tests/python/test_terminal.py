"""Colour, the live progress line, and --help."""

import fcntl
import os
import pty
import re
import shlex
import struct
import termios
from contextlib import suppress

from campaigning import RUN, started

COLOUR = re.compile(r"\x1b\[[\d;]*m")
REDRAW = "\r\x1b[K"
CHECK = "check", *RUN, "--cases", 100


def on_a_terminal(tilecheck, *words, streams=("stdout", "stderr"), columns=100, **variables):
    """What the terminal got, and what went to standard output if that is a pipe."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with started(tilecheck, *words, env=environment, **dict.fromkeys(streams, theirs)) as process:
        os.close(theirs)
        shown = b""
        # Reading fails once the other end is closed.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        return shown.decode(), process.communicate()[0]


def test_a_terminal_gets_colour_and_a_live_line(tilecheck):
    shown, _ = on_a_terminal(tilecheck, *CHECK)
    assert "\x1b[31mFAIL\x1b[0m wrong_value:layer_norm" in shown
    assert f"{REDRAW}shrinking wrong_value:layer_norm" in shown
    assert f"{REDRAW}100% 100 cases" in shown
    left_on_screen = [line.rpartition(REDRAW)[2] for line in shown.split("\r\n")]
    assert not any(re.match(r"\d+% |shrinking", line) for line in left_on_screen)


def test_the_live_line_never_wraps(tilecheck):
    shown, _ = on_a_terminal(tilecheck, *CHECK, streams=["stderr"], columns=20)
    assert max(map(len, shown.split(REDRAW))) == 19


def test_no_color_keeps_the_live_line(tilecheck):
    shown, _ = on_a_terminal(tilecheck, *CHECK, NO_COLOR="1")
    assert REDRAW in shown and "FAIL" in shown and not COLOUR.search(shown)


def test_pipes_and_dumb_terminals_get_plain_text(tilecheck):
    done = tilecheck(*CHECK)
    piped = on_a_terminal(tilecheck, *CHECK, streams=["stderr"])[1]
    dumb = on_a_terminal(tilecheck, *CHECK, TERM="dumb")[0]
    for text in done.stdout + done.stderr, piped, dumb:
        assert "FAIL" in text and "\x1b" not in text


def test_a_file_cannot_send_escapes_to_the_terminal(tilecheck):
    shown, _ = on_a_terminal(tilecheck, "replay", "\x1b[2J.json", NO_COLOR="1")
    assert r"\x1b[2J.json" in shown and "\x1b" not in shown


def test_every_command_has_examples_that_use_its_own_options(tilecheck):
    listing = tilecheck("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  +[A-Z]", listing, re.M)
    assert {"check", "merge", "nki"} <= set(commands)
    helps = {command: tilecheck(command, "--help").stdout for command in commands}
    for page in listing, *helps.values():
        examples = page.partition("Examples:\n")[2].replace("\\\n", "").strip().splitlines()
        assert examples, page
        for example in examples:
            _, command, *words = shlex.split(example, comments=True)
            options = re.findall(r"--?[a-z-]+", helps[command].partition("Examples:")[0])
            assert {word for word in words if word.startswith("-")} <= set(options), example
