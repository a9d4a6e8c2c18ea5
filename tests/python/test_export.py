"""What can be checked of reproducers without PyTorch or TT-NN."""

import ast
import builtins
import subprocess
import sys
import textwrap

import pytest

from scripting import NEG, X, scripted

PYTHON = "--python", sys.executable


def undefined_names(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    defined |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    named = ast.FunctionDef | ast.alias | ast.ExceptHandler
    defined |= {node.name for node in nodes if isinstance(node, named)}
    return {node.id for node in names} - defined - set(dir(builtins))


@pytest.mark.parametrize("target", ["ttnn", "torch"])
def test_a_pytest_stands_alone(tilecheck, target):
    tilecheck("generate", "--seed", 3, "--cases", 14, "--max-elements", 64, "--out", "cases")
    exported = 0
    for case in (tilecheck.folder / "cases").iterdir():
        done = tilecheck("export", case, "--to", target, *PYTHON)
        assert done.returncode in (0, 2), done.stderr
        exported += done.returncode == 0
        assert "tilecheck" not in done.stdout
        assert undefined_names(done.stdout) == set()
    assert exported >= 3


@pytest.mark.parametrize("target", ["ttnn", "torch"])
def test_users_text_never_enters_a_pytest(tilecheck, target):
    name = '"); import evil #'
    steps = [X | {"out": name}, NEG | {"in": [name]}]
    case = tilecheck.write("1 (a'b).json", {"version": 1, "note": '"""\nevil', "steps": steps})
    source = tilecheck("export", case, "--to", target, *PYTHON).stdout
    assert "def test_case1_a_b(" in source
    assert "evil" not in source


def test_users_text_cannot_close_a_gtests_string(tilecheck):
    case = tilecheck.case(X | {"out": "a)json"})
    source = tilecheck("export", case, "--to", "gtest").stdout
    assert 'R"json2(' in source
    assert source.count(')json2"') == 1


def test_a_gtest_compiles(tilecheck):
    file = tilecheck.write("it.cpp", tilecheck("export", tilecheck.case(X), "--to", "gtest").stdout)
    command = "c++", "-std=c++20", "-fsyntax-only", "-I.", "-Isrc", tilecheck.folder / file
    done = subprocess.run(command, cwd=tilecheck.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_what_a_target_lacks_is_an_error(tilecheck):
    case = tilecheck.case(X | {"dtype": "bfloat8_b", "layout": "tile"})
    done = tilecheck("export", case, "--to", "torch", *PYTHON)
    assert (done.returncode, done.stdout) == (2, "")
    assert "PyTorch has no bfloat8_b" in done.stderr


def test_a_report_has_all_that_a_maintainer_needs(tilecheck):
    in_l1 = NEG | {"memory": {"buffer_type": "l1"}}
    words = ("export", tilecheck.case(X, in_l1), "--to", "report", *PYTHON)
    status, report = tilecheck.json(*words, *scripted("wrong_in_l1_rows", "has_a_setup"))
    assert (status, report["signature"]) == (0, "wrong_value:neg")
    assert report["needs"]["result_buffer"] == ["l1"]
    title, *sections = report["source"].split("\n## ")
    parts = dict(section.split("\n", 1) for section in sections)
    assert title == "# `neg`: wrong value\n"
    assert "found with tilecheck" in parts["Versions"] and "    # cc 1.0" in parts["Versions"]
    assert "PyTorch" in parts["Expected"] and "is 12345, but should be" in parts["Observed"]
    assert "layout row_major, result buffer l1" in parts["Trigger"]
    test = textwrap.dedent(parts["To reproduce"].split("\n\n", 1)[1])
    assert test.split() == tilecheck(*words[:3], "torch", *PYTHON).stdout.split()

    done = tilecheck(*words, *scripted())
    assert (done.returncode, done.stdout, "nothing to report" in done.stderr) == (2, "", True)
