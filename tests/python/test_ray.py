"""tilecheck-ray. The tests that start Ray need $TILECHECK_RAY_PYTHON, a Python that has it."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from campaigning import RUN, outcome, saved_cases
from conftest import COMMAND, ROOT
from processes import PATIENCE, is_running, wait_for
from scripting import scripted

RAY_PYTHON = os.environ.get("TILECHECK_RAY_PYTHON")
needs_ray = pytest.mark.skipif(not RAY_PYTHON, reason="$TILECHECK_RAY_PYTHON is not set")

# The command, but a shard first notes its process and its worker, and waits while it is held.
HELD_COMMAND = """#!/bin/sh
shard=$(echo "$*" | sed -n 's|.*--shard \\([0-9]*\\)/.*|\\1|p')
if [ -n "$shard" ]; then
  echo "$$ $PPID" > {folder}/draft$shard && mv {folder}/draft$shard {folder}/started$shard
  while [ -e {folder}/hold$shard ]; do sleep 0.1; done
  [ ! -e {folder}/broken ] || {{ echo 'no such device' >&2; exit 3; }}
fi
exec {command} "$@"
"""
ON_A_CLUSTER = """
import subprocess, sys
from tilecheck._ray_cluster import connected
with connected(None, "card", 2):
    import ray
    words = ["--address", ray.get_runtime_context().gcs_address, *sys.argv[1:]]
    sys.exit(subprocess.run([sys.executable, "-m", "tilecheck._ray", *words]).returncode)
"""


@contextmanager
def launched(tilecheck, *words, python=RAY_PYTHON, entry=("-m", "tilecheck._ray")):
    places = {"folder": shlex.quote(str(tilecheck.folder)), "command": shlex.quote(str(COMMAND))}
    command = tilecheck.write("held", HELD_COMMAND.format(**places))
    command.chmod(0o755)
    # Ray's sockets need a shorter path than pytest's.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        variables = {"TILECHECK": command, "PYTHONPATH": ROOT / "src/python", "RAY_TMPDIR": scratch}
        with subprocess.Popen(
            [python, *entry, *map(str, words)],
            cwd=tilecheck.folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job ignores SIGINT, and hands that down.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as launcher:
            try:
                yield launcher
            finally:
                launcher.terminate()


def ended(launcher):
    printed, said = launcher.communicate(timeout=PATIENCE)
    return launcher.returncode, printed and json.loads(printed), said


def shard_and_worker(tilecheck, number):
    path = tilecheck.folder / f"started{number}"
    wait_for(path.exists)
    return map(int, path.read_text().split())


def family(pid):
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def addresses_in_use(pids):
    """Those of the processes' TCP sockets, as the kernel lists them."""
    links = {os.path.realpath(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").glob("*")}
    sockets = {Path(link).name for link in links}
    rows = [
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    ]
    return {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}


@needs_ray
def test_a_lost_workers_shard_is_run_again(tilecheck):
    hold = tilecheck.write("hold2", "")
    words = "--workers", 2, "--shards", 3, "--out", "all", "--junit", "all.xml", "--json"
    with launched(tilecheck, *RUN, "--cases", 200, *words) as launcher:
        shard, worker = shard_and_worker(tilecheck, 2)
        processes = family(launcher.pid)
        # 127.0.0.1, in IPv4 or mapped into IPv6.
        assert {address[-8:] for address in addresses_in_use(processes)} == {"0100007F"}
        assert worker in processes
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: not is_running(shard))
        hold.unlink()
        status, merged, said = ended(launcher)
    assert "shard 2/3 is run again: its worker was lost" in said
    assert (status, merged["warnings"]) == (1, [])
    _, whole = tilecheck.json("check", *RUN, "--cases", 200, "--out", "whole")
    assert outcome(merged) == outcome(whole)
    assert saved_cases(tilecheck.folder / "all") == saved_cases(tilecheck.folder / "whole")
    assert 'failures="2"' in (tilecheck.folder / "all.xml").read_text()
    assert not list(tilecheck.folder.glob("all/shards-*"))
    wait_for(lambda: not any(map(is_running, processes)))


@needs_ray
def test_each_worker_of_a_cluster_has_its_own_device(tilecheck):
    # Neither backend starts before the other has, so they cannot take turns on one device.
    meet = f"cd {shlex.quote(str(tilecheck.folder))}; touch device$CARD; "
    meet += "until [ -e device0 ] && [ -e device1 ]; do sleep 0.1; done; "
    backend = scripted("wrong")[1].replace("exec:", "exec:" + meet)
    words = "--resource", "card", "--device-variable", "CARD", "--shards", 2, "--backend", backend
    check = "--seed", 1, "--op", "neg", "--max-steps", 1, "--max-elements", 64, "--cases", 20
    with launched(tilecheck, *words, *check, "--json", entry=("-c", ON_A_CLUSTER)) as launcher:
        status, merged, said = ended(launcher)
    assert "2 at a time" in said
    assert (status, merged["cases"], len(merged["findings"])) == (1, 20, 1)


@needs_ray
def test_ctrl_c_merges_the_shards_that_are_done(tilecheck):
    tilecheck.write("hold2", "")
    words = "--seed", 1, "--cases", 20, "--workers", 1, "--shards", 2, "--json"
    with launched(tilecheck, *words) as launcher:
        shard, _ = shard_and_worker(tilecheck, 2)
        launcher.send_signal(signal.SIGINT)
        status, merged, _ = ended(launcher)
    assert (status, merged["cases"]) == (3, 10)
    assert merged["warnings"] == ["seed 1 is missing 1 shard: 2/2"]
    wait_for(lambda: not is_running(shard))


@needs_ray
def test_saved_failures_are_replayed_first(tilecheck):
    tilecheck("check", *RUN, "--cases", 100)
    with launched(tilecheck, "--fault", "reshard-dram-stride", "--cases", 0, "--json") as launcher:
        status, merged, _ = ended(launcher)
    assert (status, [found["label"] for found in merged["findings"]]) == (
        1,
        ["wrong_value:reshard"],
    )
    assert not [warning for warning in merged["warnings"] if "counts once" in warning]


@needs_ray
def test_a_shard_that_keeps_failing_is_given_up(tilecheck):
    tilecheck.write("broken", "")
    with launched(tilecheck, "--workers", 1, "--time", 1) as launcher:
        status, _, said = ended(launcher)
    assert (status, said.count("is run again"), said.count("is given up")) == (3, 2, 1)
    assert "no such device" in said


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--op rehsard", 2, 'did you mean "reshard"?'),
        ("--shard 1/2", 2, "--shards sets how many"),
        ("--workers 0", 2, "--workers: expected 1 to"),
        ("--known absent.json", 2, "absent.json: cannot be read"),
        ("--backend ttnn --cases 5", 3, "pip install 'tilecheck[ray]'"),
    ],
)
def test_mistakes_show_before_ray_is_needed(tilecheck, words, status, cause):
    without_packages = {"python": sys.executable, "entry": ("-S", "-m", "tilecheck._ray")}
    with launched(tilecheck, *words.split(), **without_packages) as launcher:
        actual, _, said = ended(launcher)
    assert actual == status
    assert cause in said
