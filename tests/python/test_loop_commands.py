"""The commands on loop kernels, with NumPy as a third opinion on the values."""

import ast
import json
import re
import shutil

import numpy as np


def staging(tilecheck, form):
    return tilecheck.root / f"corpus/loops/staging_{form}.json"


def test_replay_reports_the_warning_the_memory_and_the_model(tilecheck):
    status, line = tilecheck.json("replay", staging(tilecheck, "hoisted"))
    assert (status, line["verdict"], line["findings"]) == (0, "pass", [])
    assert [(it["kind"], it["line"]) for it in line["warnings"]] == [("hoisted_buffer", 5)]
    assert {(it["kind"], it["loop"], it["buffer"]) for it in line["carried"]} == {
        ("anti", "o", "staging")
    }
    assert line["memory"]["sbuf"]["peak_bytes"] == 5 * 2 * 8 * 3 * 3 * 4
    assert line["modelled"]["overlap_us"] == 0


def test_the_example_of_the_manual_runs_on_an_npy_file(tilecheck):
    manual = (tilecheck.root / "docs/loop-kernels.md").read_text()
    case = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    x = np.random.default_rng(0).standard_normal((300, 64), dtype=np.float32)
    np.save(tilecheck.folder / "x.npy", x)
    case["kernel"]["buffers"][0]["data"] = {"npy": "x.npy"}
    assert tilecheck("replay", tilecheck.write("case.json", case), "--dump", "out").returncode == 0
    np.testing.assert_array_equal(np.load(tilecheck.folder / "out/y.npy"), x * 0.5)


def test_cases_of_one_name_are_dumped_apart(tilecheck):
    case = staging(tilecheck, "direct")
    namesake = shutil.copy(case, tilecheck.folder)
    assert tilecheck("replay", case, namesake, "--dump=out").returncode == 0
    assert sorted(p.name for p in tilecheck.folder.glob("out/*")) == [case.stem, case.stem + "-2"]


def test_dump_leaves_a_users_file_alone(tilecheck):
    mine = tilecheck.write("out.npy", "mine")
    assert tilecheck("replay", staging(tilecheck, "direct"), "--dump", ".").returncode == 2
    assert mine.read_text() == "mine"


def test_shrink_cuts_the_reported_kernel_down(tilecheck):
    fault = ("--fault", "lost-loop-war")
    status, result = tilecheck.json("shrink", staging(tilecheck, "hoisted"), *fault, "-o", "s.json")
    assert status == 1
    assert json.dumps(result["case"]).count('"loop":') == 1
    assert tilecheck("replay", "s.json", *fault).returncode == 1
    assert tilecheck("replay", "s.json").returncode == 0


def test_export_prints_the_loops_as_written(tilecheck):
    source = tilecheck("export", staging(tilecheck, "hoisted"), "--to", "nki").stdout
    assert "    for o in nl.sequential_range(4):\n        staging[" in source
    assert "arranged[o, :, c, i, j, :] = nl.copy(staging[:, c, :, i, j])" in source
    assert tilecheck("export", staging(tilecheck, "hoisted"), "--to", "torch").returncode == 2


def test_any_kernel_exports_as_python(tilecheck):
    tilecheck("generate", "--arch", "neuroncore_v3", "--seed", 1, "--cases", 40, "--out", "cases")
    files = sorted((tilecheck.folder / "cases").iterdir())
    assert len(files) == 40
    files[0].write_text(files[0].read_text().replace("i0", "lambda").replace("x0", "nl"))
    for file in files:
        assert "neuroncore_v3" in file.read_text()
        ast.parse(tilecheck("export", file, "--to", "nki").stdout)
