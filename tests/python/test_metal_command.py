"""`tilecheck metal`, and a sanitizer's part of the protocol, with no TT-NN."""

import json

import pytest

from scripting import NEG, X, scripted


def test_a_command_that_opens_no_device_is_no_pass(tilecheck):
    done = tilecheck("metal", "--json", "--", "sh", "-c", "echo hello; exit 7")
    report = json.loads(done.stdout)
    assert (done.returncode, report["command_status"], report["launches"]) == (3, 7, 0)
    assert "hello" in done.stderr
    assert "opened no device" in report["error"]


def test_the_command_keeps_its_own_words(tilecheck):
    done = tilecheck("metal", "--", "printf", "%s|", "--json", "a b", "$HOME", "X=1")
    assert done.stdout == "--json|a b|$HOME|X=1|"


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["--", "no-such-program"], "no-such-program"),
        (["--arch=grayskull", "--", "true"], "wormhole_b0 and blackhole"),
        (["--known=missing.json", "--", "true"], "missing.json"),
        ([], "required"),
    ],
)
def test_bad_input(tilecheck, words, error):
    done = tilecheck("metal", *words)
    assert done.returncode == 2
    assert error in done.stderr


def test_it_says_how_to_get_what_is_missing(tilecheck, monkeypatch):
    monkeypatch.setenv("PATH", str(tilecheck.folder))
    monkeypatch.setenv("TILECHECK_NEWLIB", str(tilecheck.folder))
    done = tilecheck("metal", "--", "true")
    assert done.returncode == 3
    assert "install clang-19 lld-19 libnewlib-dev libstdc++-arm-none-eabi-dev" in done.stderr


def test_a_backend_may_report_a_finding_and_its_kernels_lines(tilecheck):
    finding = {"kind": "race", "kernel": "k.cpp", "detail": "writes", "message": "both write"}
    finding |= {"source": "k.cpp:3", "other_source": "j.cpp:4"}
    tilecheck.write("claims", {"finding": finding})
    status, line = tilecheck.json("replay", tilecheck.case(X, NEG), *scripted())
    [found] = line["findings"]
    assert (status, found["signature"], found["step"]) == (1, "race:k.cpp:writes", 1)
    assert found["other_source"] == "j.cpp:4"

    lines = [{"source": "k.cpp", "built": [1, 2, 3, 4], "run": [1, 2, 3]}]
    tilecheck.write("claims", {"kernel_lines": lines})
    done = tilecheck("check", *scripted(), "--op=neg", "--seed=1", "--cases=20", "--out=out")
    assert "1 kernel file, and 75% of the 4 lines" in done.stdout
    _, merged = tilecheck.json("merge", "out", "--out=all")
    assert merged["coverage"]["kernel_lines"] == lines


@pytest.mark.parametrize("claims", [{"finding": {"kind": "woe"}}, {"kernel_lines": [{"run": 1}]}])
def test_nonsense_there_is_a_bad_reply(tilecheck, claims):
    tilecheck.write("claims", claims)
    _, line = tilecheck.json("replay", tilecheck.case(X, NEG), *scripted())
    assert line["findings"][0]["kind"] == "bad_reply"
