"""Declared ops on the command line."""

import html
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from conftest import ROOT, Tilecheck

torch = pytest.importorskip("torch")

OPS = "--ops", Path(__file__).with_name("declared_ops.py"), "--python", sys.executable
X = {"op": "input", "out": "x", "shape": [4, 5]}
TOP = {"op": "top", "in": ["x"], "out": ["values", "indices"], "k": 3}
SAVED = "out/wrong_value-top_wrong.json"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    tilecheck = Tilecheck(tmp_path_factory.mktemp("found"))
    status, report = tilecheck.json(
        "check", *OPS, "--op", "top*", "--cases", 20, "--seed", 1, "--out", "out"
    )
    assert status == 1 and [finding["file"] for finding in report["findings"]] == [SAVED]
    assert set(report["coverage"]["judged_declared_calls"]) == {"top", "top_wrong"}
    return tilecheck


def test_a_case_needs_its_declaration_only_to_run(found):
    assert found("replay", SAVED, *OPS).returncode == 1
    done = found("replay", SAVED)
    assert done.returncode == 2 and "--ops" in done.stderr
    assert found("explain", SAVED).returncode == 0
    assert found("merge", "out", "--out", "all").returncode == 1
    assert found("check", "--cases", 5, "--out", "out").returncode == 0


def test_the_export_and_the_report_have_one_pytest(found):
    source = found("export", SAVED, "--to", "torch", *OPS).stdout
    assert re.search(r"# Observed on torch \d.*but should be", source)
    assert found("report", "out").returncode == 0
    assert source in html.unescape((found.folder / "out/report.html").read_text())
    test = found.write("test_top.py", source)
    done = subprocess.run(
        [sys.executable, "-I", "-m", "pytest", test], capture_output=True, text=True, check=False
    )
    assert done.returncode == 1 and "AssertionError" in done.stdout


def test_a_case_written_by_hand_shrinks(tilecheck):
    assert tilecheck("replay", tilecheck.case(X, TOP), *OPS).returncode == 0
    status, line = tilecheck.json(
        "shrink", tilecheck.case(X, TOP | {"op": "top_wrong", "k": 5}), *OPS
    )
    assert status == 1 and line["case"]["steps"][-1]["k"] == 3
    assert line["case"]["note"].startswith("\nObserved on torch")


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([X, TOP | {"k": 6}], "k: 6 is not from 1 to 5"),
        ([X, TOP | {"k": "__import__('os').abort()"}], "is not from 1 to 5"),
        ([X, TOP | {"kk": 1}], 'unknown key "kk"'),
        ([X | {"dtype": "int32"}, TOP], "x is not declared to take int32"),
        ([X | {"shape": []}, TOP | {"k": 1}], 'does not fit "... n"'),
        ([X | {"shape": [1 << 16, 1 << 16]}, TOP], "its reference would take too long"),
        ([X, TOP, {"op": "neg", "in": ["values"], "out": "y"}], "no later step can use it"),
    ],
)
def test_a_call_must_keep_to_its_declaration(tilecheck, steps, words):
    done = tilecheck("replay", tilecheck.case(*steps), *OPS)
    assert done.returncode == 2 and words in done.stderr


def test_a_rare_large_effect_of_rounding_is_no_finding(tilecheck):
    def input_(name, rows, seed, end):
        data = {"fill": "random", "seed": seed, "low": -end, "high": end}
        return {"op": "input", "out": name, "shape": [1, 1, rows, 8], "data": data}

    inputs = input_("q", 20928, 4946, 8), input_("k", 27, 588, 64), input_("v", 27, 6818, 8)
    for op, status in (("attention", 0), ("attention_wrong", 1)):
        call = {"op": op, "in": ["q", "k", "v"], "out": "y", "scale": 0.686}
        assert tilecheck("replay", tilecheck.case(*inputs, call), *OPS).returncode == status


def test_a_result_too_large_for_memory_is_never_made(tilecheck):
    ids = {"op": "input", "out": "ids", "shape": [4096, 4096], "dtype": "uint32"}
    case = tilecheck.case(
        ids, X | {"shape": [2, 4096]}, {"op": "lookup", "in": ["ids", "x"], "out": "y"}
    )
    assert "its reference would take too long" in tilecheck("replay", case, *OPS).stderr


def test_a_case_runs_no_code(tilecheck):
    tilecheck.write("payload.py", "open('ran', 'w')")
    note = "wrong_value:x\nObserved on \rx\n\nopen('ran', 'w')\x0copen('ran', 'w')"
    named = tilecheck.write(
        "a.json", {"steps": [X, {**TOP, "op": "payload.py", "result_shapes": [[1], [1]]}]}
    )
    noted = tilecheck.write("b.json", {"note": note, "steps": [X, TOP]})
    assert (
        tilecheck("replay", named, "--backend", "torch", "--python", sys.executable).returncode == 2
    )
    exec(tilecheck("export", noted, "--to", "torch", *OPS).stdout, {"open": pytest.fail})
    assert not (tilecheck.folder / "ran").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x = 1\ny = x +\n", "mine.py:2: loading it raised SyntaxError"),
        ("import no_such_module\n", "mine.py:1: loading it raised ModuleNotFoundError"),
        (
            "from tilecheck import *\ndeclare('add', inputs={}, run=abs)\n",
            "mine.py:2: add is one of",
        ),
        ("x = 1\n", "mine.py declares no op"),
    ],
)
def test_a_bad_file_of_ops(tilecheck, text, words):
    tilecheck.write("mine.py", text)
    done = tilecheck("check", "--ops", "mine.py", "--python", sys.executable)
    assert done.returncode == 2 and words in done.stderr


def test_an_op_that_ends_the_tests_process_leaves_its_case(tilecheck):
    declaration = "declare('fatal', inputs={'x': tensor('n')}, run=lambda x: os._exit(7))"
    script = tilecheck.write(
        "mine.py", f"import os\nfrom tilecheck import *\ncheck({declaration})\n"
    )
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "src/python")}
    done = subprocess.run(
        [sys.executable, script], cwd=tilecheck.folder, env=environment, check=False
    )
    assert done.returncode == 7
    # The command outlives the test's process for a moment.
    saved = tilecheck.folder / "tilecheck-out/crash-fatal.json"
    for _ in range(600):
        if not saved.exists():
            time.sleep(0.1)
    assert "the test's process ended" in saved.read_text()


def test_the_list_of_ops(tilecheck):
    status, listed = tilecheck.json("ops", *OPS)
    families = {op["name"]: op["family"] for op in listed["ops"]}
    assert status == 0 and {"cumsum", "scan", "ttnn.cumsum"} <= set(families)
    assert families["ttnn.sin_bw"] == "backward"
    assert len({name.partition("-")[0] for name in families if name.startswith("ttnn.")}) > 400


@pytest.mark.parametrize("report", ["33304_attention_scale", "53969_div_bw_to_l1"])
def test_the_export_of_one_of_ttnns_ops_defines_what_it_uses(tilecheck, monkeypatch, report):
    case = ROOT / f"corpus/reports/{report}.json"
    source = tilecheck("export", case, "--to", "ttnn", "--python", sys.executable).stdout
    monkeypatch.setitem(sys.modules, "ttnn", MagicMock())
    names = {}
    exec(source, names)
    x = torch.ones(1, 1, 2, 2, dtype=torch.float64)
    options = {"causal": False, "scale": 1, "compute": None, "q_chunk": 32, "k_chunk": 32}
    results = names["the_reference"](x, x, x, **(options if "attention" in report else {}))
    assert torch.equal(results[0].flatten(), x.flatten())


def test_ttnns_name_for_a_built_in_op_keeps_its_meaning(tilecheck):
    case = tilecheck.case(X, {"op": "ttnn.cumsum", "in": ["x"], "out": "y", "dim": 0})
    assert tilecheck("replay", case).returncode == 0
    assert tilecheck("check", "--op", "ttnn.cumsum,reduction,l*", "--cases", 50).returncode == 0


def test_the_example_of_the_docs_on_torch(tilecheck):
    page = (ROOT / "docs/declared-ops.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.S)[1]
    on_torch = example.replace("import ttnn\n", "").replace("ttnn.cumsum", "torch.cumsum")
    on_torch = on_torch.replace("ttnn.embedding", "torch.nn.functional.embedding")
    test = tilecheck.write(
        "test_mine.py", f"{on_torch}\nimport pytest\ndevice = pytest.fixture(lambda: None)\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-c", ROOT / "pyproject.toml", test]
    done = subprocess.run(
        command, cwd=tilecheck.folder, capture_output=True, text=True, check=False
    )
    assert "2 passed" in done.stdout, done.stdout


CLASHING = """
from tilecheck import declare, tensor
def wide(x):
    return 2 * x
def lambda_returns(x):
    return wide(x) + 0
op = declare("twice", inputs={"x": tensor("n")}, run=lambda x: 3 * x, reference=lambda_returns)
"""


def test_an_export_keeps_the_users_names_and_passes_once_mended(tilecheck):
    ops = "--ops", tilecheck.write("ops.py", CLASHING), "--python", sys.executable
    (finding, *_) = tilecheck.json("check", *ops, "--seed", 1, "--cases", 3)[1]["findings"]
    test = tilecheck.write("test_twice.py", finding["reproducer"].replace("3 * x", "2 * x"))
    subprocess.run([sys.executable, "-I", "-m", "pytest", test], check=True)


HALF_TRUE = """
from tilecheck import declare, tensor
op = declare("positive", inputs={"x": tensor("n", dtypes=["float32"])},
             run=lambda x: (x > 0) + 0.5 + 0 * x.nan_to_num(), reference=lambda x: x > 0)
"""


def test_an_export_does_not_round_a_float_that_stands_for_a_truth_value(tilecheck):
    ops = "--ops", tilecheck.write("ops.py", HALF_TRUE), "--python", sys.executable
    (finding, *_) = tilecheck.json("check", *ops, "--seed", 1, "--cases", 3)[1]["findings"]
    wrong = finding["reproducer"]
    for source, status in (wrong, 1), (wrong.replace("+ 0.5", ""), 0):
        test = tilecheck.write(f"test_{status}.py", source)
        assert subprocess.run([sys.executable, "-I", "-m", "pytest", test]).returncode == status


def test_a_known_entry_excuses_only_what_meets_its_needs(tilecheck):
    def status_with(dtype):
        entry = {"signature": "wrong_value:top_wrong", "needs": {"dtype": dtype}}
        known = "--known", tilecheck.write("known.json", {"known": [entry]})
        words = "--op", "top_wrong", "--dtype", "float32", "--seed", 1, "--cases", 20
        return tilecheck("check", *OPS, *words, *known).returncode

    assert (status_with("float32"), status_with("int32")) == (0, 1)
