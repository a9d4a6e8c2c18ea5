"""What `fuzz --sanitize` records. A script stands in for libFuzzer, so that this needs no Clang."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from campaigning import records, saved_cases
from conftest import COMMAND
from processes import PATIENCE
from scripting import X

FAULT = "--fault", "reshard-dram-stride"
FUZZER = """#!/bin/sh
echo "$@" >> started
echo 'stat::number_of_executed_units: 7'
case "$*" in *--known=*) exit 0 ;; esac
for word; do
  case "$word" in -exact_artifact_path=*) cp input "${word#*=}" ;; esac
done
cat last_words
exit 1
"""


@pytest.fixture
def fuzz(tilecheck):
    command = shutil.copy(COMMAND, tilecheck.folder)
    (tilecheck.folder / "share/tilecheck/corpus").mkdir(parents=True)
    tilecheck.write("tilecheck-fuzz-cases", FUZZER).chmod(0o755)
    tilecheck.write("last_words", "tilecheck finding: wrong_value:reshard\n")
    shutil.copy(
        tilecheck.root / "corpus/problems/reshard_80_bytes_to_dram.json", tilecheck.folder / "input"
    )

    def run(*words):
        words = (
            "fuzz",
            "--sanitize",
            "--target",
            "cases",
            "--time",
            "600",
            "--out",
            "out",
            "--json",
            *words,
        )
        done = subprocess.run(
            [command, *words], cwd=tilecheck.folder, capture_output=True, timeout=PATIENCE
        )
        return done.returncode, json.loads(done.stdout)

    return run


def test_a_finding_is_shrunk_recorded_and_merged(tilecheck, fuzz):
    status, report = fuzz(*FAULT, "--junit", "results.xml")
    assert (status, report["cases"]) == (1, 14)
    (record,) = records(tilecheck.folder / "out")
    assert (record["settings"]["command"], record["totals"]["cases"]) == ("fuzz", 14)
    assert list(saved_cases(tilecheck.folder / "out")) == ["wrong_value-reshard.json"]
    assert 'failures="1"' in (tilecheck.folder / "results.xml").read_text()
    _, merged = tilecheck.json("merge", "out", "--out", "all")
    assert merged["findings"][0]["case"] == report["findings"][0]["case"]


def test_saved_failures_are_replayed_first(tilecheck, fuzz):
    fuzz(*FAULT)
    started = tilecheck.write("started", "")
    status, report = fuzz(*FAULT)
    assert (status, report["findings"][0]["file"]) == (1, "out/wrong_value-reshard.json")
    assert "--known=wrong_value:reshard" in started.read_text().splitlines()[0]


def test_a_saved_failure_that_passes_is_fixed(tilecheck, fuzz):
    fuzz(*FAULT)
    tilecheck.write("tilecheck-fuzz-cases", "#!/bin/sh\n")
    assert fuzz()[0] == 0
    assert tilecheck("merge", "out", "--out", "out").returncode == 0


def test_sigterm_ends_the_fuzzers_in_good_order(tilecheck, fuzz):
    tilecheck.write("tilecheck-fuzz-cases", "#!/bin/sh\nkill $PPID\nexec sleep 600\n")
    assert fuzz()[0] == 0
    assert not records(tilecheck.folder / "out")[0]["progress"]["finished"]


def test_an_input_that_crashed_the_fuzzer_is_kept_and_not_replayed(tilecheck, fuzz):
    tilecheck.write("last_words", "SUMMARY: AddressSanitizer: heap-buffer-overflow\n")
    status, report = fuzz()
    assert (status, report["findings"][0]["signature"]) == (1, "crash:cases")
    assert tilecheck("check", *FAULT, "--cases", 0, "--out", "out").returncode == 0
    assert tilecheck("merge", "out", "--out", "all").returncode == 1
    kept = tilecheck.folder / "all/crash-cases.json"
    assert kept.read_bytes() == (tilecheck.folder / "input").read_bytes()
    kept.unlink()
    assert tilecheck("merge", "all", "--out", "all").returncode == 0


def test_a_slow_input_is_no_crash(tilecheck, fuzz):
    """libFuzzer writes one where a crash's input goes, and ends well."""
    tilecheck.write("tilecheck-fuzz-cases", FUZZER.replace("exit 1", "exit 0"))
    tilecheck.write("last_words", "Slowest unit: 11 s:\n")
    status, report = fuzz()
    assert (status, report["findings"]) == (0, [])


def test_a_seed_that_the_fuzzers_cannot_use_is_named(tilecheck, fuzz):
    (tilecheck.folder / "seeds").mkdir()
    np.save(tilecheck.folder / "seeds/x.npy", np.zeros((2, 3), np.float32))
    tilecheck.case(X, name="seeds/good.json")
    tilecheck.case(X | {"data": {"npy": "x.npy"}}, name="seeds/npy.json")
    tilecheck.case(X | {"shape": [9000], "data": {"values": [1] * 9000}}, name="seeds/long.json")
    tilecheck.write("seeds/broken.json", "{")
    words = "./tilecheck", "fuzz", "--sanitize", "--target", "cases", *FAULT, "seeds"
    done = subprocess.run(words, cwd=tilecheck.folder, capture_output=True, text=True, check=False)
    assert re.findall(r"not a seed: seeds/(\w+)", done.stderr) == ["broken", "long", "npy"]
