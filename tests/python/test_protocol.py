"""Whatever a backend does, the harness names it and goes on."""

import json
import re
import subprocess

import pytest

from conftest import COMMAND
from processes import is_running, wait_for
from scripting import ABS, NEG, X, script, scripted


@pytest.mark.parametrize(
    ("flaw", "signature", "words"),
    [
        ("segfault", "crash:neg:signal_11", "signal 11"),
        ("exit", "crash:neg:core_is_on_fire", "core 17 is on fire"),
        ("exception", "crash:neg:KeyError_no_such_kernel", "no such kernel"),
        ("exit_255", "crash:neg:connection_lost", "status 255"),
        ("half_reply", "crash:neg", "status 0"),
        ("hang", "hang:neg", "no whole reply"),
        ("watchdog", "hang:neg", "stuck"),
        ("garbage", "bad_reply:neg", "expected a JSON object"),
        ("flood", "bad_reply:neg", "longer than"),
        ("wrong", "wrong_value:neg", "12345"),
        ("clobber", "clobbered", "99"),
    ],
)
def test_a_failure_is_named_and_the_next_case_runs(tilecheck, flaw, signature, words):
    files = tilecheck.case(X, NEG), tilecheck.case(X, ABS, name="next.json")
    timeout = 2 if flaw == "hang" else 60
    status, first, second = tilecheck.json("replay", *files, *scripted(flaw), "--timeout", timeout)
    assert (status, first["verdict"], second["verdict"]) == (1, "fail", "pass")
    assert first["findings"][0]["signature"] == signature
    assert words in first["findings"][0]["message"]


@pytest.mark.parametrize(
    ("flaw", "signature", "words"),
    [
        ("short_tensor", "bad_reply:input", "is 20, but the shape [2, 3] takes 24"),
        ("cut_tensor", "crash:input", "exited"),
        ("wrong_size", "size_mismatch:input:page_bytes", "is 12345, but should be 12"),
    ],
)
def test_a_bad_tensor(tilecheck, flaw, signature, words):
    status, line = tilecheck.json("replay", tilecheck.case(X), *scripted(flaw))
    assert (status, line["findings"][0]["signature"]) == (1, signature)
    assert words in line["findings"][0]["message"]


@pytest.mark.parametrize(
    ("flaw", "status", "verdict", "reason"),
    [
        ("chatty", 0, "pass", None),
        ("refuse", 3, "refused", "not today"),
        ("setup", 3, "error", "no compiler"),
        ("simulator_gap", 3, "error", "NotModelled: opcode 9"),
    ],
)
def test_what_is_no_failure(tilecheck, flaw, status, verdict, reason):
    got, line = tilecheck.json("replay", tilecheck.case(X, NEG), *scripted(flaw))
    assert (got, line["verdict"], line.get("reason")) == (status, verdict, reason)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("""echo '{"protocol": 2}'""", "speaks protocol 2, and this tilecheck speaks 1"),
        ("""echo '{"protocol": 1, "ops": ["negg"]}'""", 'did you mean "neg"'),
        ("""echo '{"protocol": 1, "device": {"dram_banks": 0}}'""", "dram_banks"),
        ("echo Welcome", "Welcome"),
        ("echo no card >&2; exit 1", "no card"),
    ],
)
def test_a_backend_that_cannot_start(tilecheck, command, words):
    done = tilecheck("check", "--backend", f"exec:{command}")
    assert done.returncode == 3
    assert words in done.stderr


@pytest.mark.parametrize(("shape", "seconds"), [([1, 70_000], 10), ([70_000, 1], 30)])
def test_a_case_with_many_rows_gets_more_time(tilecheck, shape, seconds):
    case = tilecheck.case(X | {"shape": shape, "layout": "row_major", "data": {"fill": "iota"}})
    tilecheck("replay", case, *scripted("note_timeout"), "--timeout", 10)
    assert float((tilecheck.folder / "log").read_text()) == seconds


def test_an_op_on_indices_gets_more_time(tilecheck):
    x = X | {"shape": [1, 70_000], "data": {"fill": "iota"}}
    case = tilecheck.case(x, {"op": "argmax", "in": ["x"], "out": "y"})
    tilecheck("replay", case, *scripted("note_timeout", "offers_argmax"), "--timeout", 10)
    assert float((tilecheck.folder / "log").read_text().split()[0]) == 30


def test_a_missing_interpreter(tilecheck):
    done = tilecheck("check", "--backend", "torch", "--python", "./no-python")
    assert done.returncode == 3
    assert "no-python" in done.stderr


def test_a_hung_backend_does_not_outlive_the_harness(tilecheck):
    backend = "exec:echo $$ > pid.new; mv pid.new pid; exec sleep 600"
    with subprocess.Popen([COMMAND, "check", "--backend", backend], cwd=tilecheck.folder) as run:
        wait_for((tilecheck.folder / "pid").exists)
        run.kill()
    pid = int((tilecheck.folder / "pid").read_text())
    wait_for(lambda: not is_running(pid))


def test_a_backend_cannot_write_control_characters_to_the_terminal(tilecheck):
    replies = [{"protocol": 1}, {"refused": "not\x1b[2J today"}, {}]
    tilecheck.write("replies", "".join(json.dumps(reply) + "\n" for reply in replies))
    done = tilecheck("replay", tilecheck.case(X), "--backend", "exec:cat replies; cat >asked")
    assert "not[2J today" in done.stdout


def logged(tilecheck):
    return [json.loads(line) for line in (tilecheck.folder / "log").read_text().splitlines()]


def test_generators_keep_to_the_greeting(tilecheck):
    status, report = tilecheck.json("check", *scripted("plain", "log"), "--cases", 60, "--seed", 1)
    assert (status, report["cases"], report["refused"]) == (0, 60, 0)
    types = [line["result"] for line in logged(tilecheck) if line["result"]]
    seen = {(t["dtype"], t["layout"], *sorted(t["memory"].values())) for t in types}
    assert seen == {("float32", "row_major", "dram", "interleaved")}


def test_a_backend_of_an_earlier_op_set_is_sent_no_nd_shard(tilecheck):
    memory = {"memory_layout": "nd_sharded", "shard_shape": [1, 3], "grid": [[0, 0, 0, 0]]}
    _, line = tilecheck.json("replay", tilecheck.case(X | {"memory": memory}, NEG), *scripted())
    assert (line["verdict"], "nd_sharded" in line["reason"]) == ("refused", True)


def test_a_case_beyond_the_greeting_is_refused(tilecheck):
    _, line = tilecheck.json("replay", tilecheck.case(X | {"dtype": "uint8"}), *scripted())
    assert line["reason"] == "backend does not take dtype uint8"


def test_two_queues_are_judged_without_looking_in_between(tilecheck):
    case = tilecheck.case(
        X,
        ABS | {"queue": 1},
        {"op": "neg", "in": ["y"], "into": "y", "queue": 1},
    )
    _, line = tilecheck.json("replay", case, *scripted("log", "wrong"))
    assert [line["op"] for line in logged(tilecheck)][:5] == [
        "input",
        "fetch",
        "abs",
        "neg",
        "fetch",
    ]
    assert line["findings"][0]["signature"] == "wrong_value:neg"


def test_the_example_in_the_docs(tilecheck):
    page = (tilecheck.root / "docs/backends.md").read_text()
    example = tilecheck.write("backend.py", re.search(r"```python\n(.*?)```", page, re.S)[1])
    status, report = tilecheck.json("check", *script(example), "--cases", 200, "--seed", 1)
    assert (status, report["cases"], report["refused"]) == (0, 200, 0)


def sharded_on(grid):
    shards = {"memory_layout": "height_sharded", "shard_shape": [2, 3], "grid": [grid]}
    return {"buffer_type": "l1", **shards}


def test_a_case_runs_on_any_device_that_its_grids_fit(tilecheck):
    def replay(grid):
        case = tilecheck.case(X | {"memory": sharded_on(grid)}, NEG)
        return tilecheck.json("replay", case, *scripted("small_chip"))

    assert replay([0, 0, 3, 2])[1]["verdict"] == "pass"
    status, line = replay([0, 0, 4, 2])
    assert (status, line["verdict"]) == (3, "refused")
    assert "8x8 cores" in line["reason"] and "4x3 cores" in line["reason"]


def test_uploads_in_tiles_are_asked_to_pad_with_garbage(tilecheck):
    tilecheck("replay", tilecheck.case(X | {"layout": "tile"}), *scripted("log"))
    assert logged(tilecheck)[0]["result"]["padding_value"] != 0


DRAM, L1 = {"buffer_type": "dram"}, {"buffer_type": "l1"}


@pytest.mark.parametrize(
    ("asked", "claims", "signature"),
    [
        (L1, {"result_memory": L1, "page_bytes": 12}, None),
        (L1, {"result_memory": DRAM}, "wrong_placement:neg:buffer_type"),
        (sharded_on([0, 0, 0, 0]), {"result_memory": L1}, "wrong_placement:neg:memory_layout"),
        (None, {"result_memory": L1, "aligned_page_bytes": 16}, None),
        (None, {"result_memory": L1, "aligned_page_bytes": 32}, "size_mismatch:neg:aligned"),
        (None, {"result_memory": L1, "padded_shape": [2, 4], "page_bytes": 16}, None),
        (None, {"result_memory": L1, "padded_shape": [2, 4], "page_bytes": 12}, "size_mismatch"),
        (None, {"result_memory": L1, "padded_shape": [2, 2]}, "size_mismatch:neg:padded_shape"),
        (None, {"failed": "build_failure", "message": "no such header"}, "build_failure:neg"),
    ],
)
def test_what_a_backend_says_of_a_result_is_judged(tilecheck, asked, claims, signature):
    tilecheck.write("claims", claims)
    _, line = tilecheck.json("replay", tilecheck.case(X, NEG | {"memory": asked}), *scripted())
    found = [finding["signature"][: len(signature or "")] for finding in line["findings"]]
    assert found == ([signature] if signature else [])
