"""A tiny float32 backend. Each argument switches on one way for it to misbehave."""

import json
import math
import os
import random
import signal
import sys
import time
import zlib
from array import array
from pathlib import Path

from tilecheck import Refused, SetupError, Tensor, serve

FLAWS = set(sys.argv[1:])
OPS = {"neg": lambda x: -x, "abs": abs, "read": lambda x: x}
QUEUEING = ["record_event", "wait_for_event"]
if "traces" in FLAWS:
    OPS["exp"] = math.exp
    QUEUEING += ["begin_trace", "end_trace", "execute_trace", "deallocate"]
if "offers_copies" in FLAWS:
    OPS["typecast"] = OPS["reshape"] = OPS["read"]
DTYPE = "bfloat8_b" if "block_floats" in FLAWS else "float32"
RAW_OUTPUT = os.dup(1)


def note(line):
    with open("log", "a") as log:
        print(line, file=log)


def die(last_words, status):
    print(last_words, file=sys.stderr, flush=True)
    os._exit(status)


def half_a_reply():
    os.write(RAW_OUTPUT, b'{"addr')
    os._exit(0)


def raise_(error):
    raise error


def stall_in_shrinking():
    while Path("stall").exists() and any(Path().glob("*/*.unshrunk.json")):
        Path("stalled").touch()
        time.sleep(0.05)


def die_with_given_bytes():
    os.write(2, Path("last_words").read_bytes())
    os._exit(1)


def end_with_parent():
    os.kill(os.getppid(), signal.SIGTERM)
    os.kill(os.getpid(), signal.SIGTERM)


def die_for_good():
    Path("card_is_stuck").touch()
    die("the card is stuck", 1)


def die_noisily():
    frames = [f"[node:7] [{n:2}] libttnn.so(frame{n}+0x10)" for n in range(40)]
    logs = ["2026-01-01 | info     | Metal | closing"] * 40
    die("\n".join(["page size must not be 0", *frames, *logs]), 1)


ON_NEG = {
    "stuck_card": die_for_good,
    "noisy_death": die_noisily,
    "end_of_job": end_with_parent,
    "exit_255": lambda: die("connection lost", 255),
    "segfault": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "exit": lambda: die("core 17 is on fire", 1),
    "exception": lambda: raise_(KeyError("no such kernel")),
    "hang": lambda: time.sleep(600),
    "watchdog": lambda: die("stuck", 124),
    "garbage": lambda: os.write(RAW_OUTPUT, b"\xff\x00 hello\n"),
    "flood": lambda: os.write(RAW_OUTPUT, b"x" * (4 << 20)),
    "half_reply": half_a_reply,
    "refuse": lambda: raise_(Refused("not today")),
    "setup": lambda: raise_(SetupError("no compiler")),
    "simulator_gap": lambda: die("ERROR: NotModelled: opcode 9", 1),
    "stall_in_shrinking": stall_in_shrinking,
    "given_last_words": die_with_given_bytes,
    "chatty": lambda: (print("x" * 200_000), os.write(1, b"native\n")),
}


def as_block_floats(values, width):
    """Each 16 of a row get seven bits, under the exponent of their largest."""
    rounded = array("f")
    while (start := len(rounded)) < len(values):
        group = values[start : start + min(16, width - start % width)]
        step = 2.0 ** (math.frexp(max(map(abs, group)))[1] - 7)
        rounded.extend(
            max(-127, min(127, round(x / step))) * step if math.isfinite(x) else x for x in group
        )
    return rounded


def kernel_of(step, result):
    memory = result["memory"]
    return ",".join([step["op"], result["layout"], memory["buffer_type"], memory["memory_layout"]])


class Scripted:
    timeout = None

    def __init__(self):
        if Path("card_is_stuck").exists():
            raise SetupError("reset the card")
        self.cases = self.negs = 0
        self.has_run_abs = False
        self.volumes = {}
        self.memories = {}
        self.tensors = {}
        self.in_l1 = set()
        self.results = set()

    def describe(self):
        greeting = {
            "ops": [*OPS, *QUEUEING],
            "dtypes": [DTYPE],
            "setup_errors": ["NotModelled"],
        }
        if "offers_argmax" in FLAWS:
            greeting |= {"ops": ["argmax"], "dtypes": ["float32", "uint32"]}
        greeting |= json.loads(Path("greeting").read_text()) if Path("greeting").exists() else {}
        if "has_a_setup" in FLAWS:
            greeting["setup"] = ["two lines\n# cc 1.0"]
        if "small_chip" in FLAWS:
            greeting["device"] = {"arch": "wormhole_b0", "grid": [4, 3]}
        if "plain" in FLAWS:
            greeting |= {"layouts": ["row_major"], "buffer_types": ["dram"]}
            greeting |= {"memory_layouts": ["interleaved"], "device": {"arch": "blackhole"}}
        if "previews" in FLAWS:
            greeting |= {"compiles": True, "previews": True}
        return greeting

    def preview(self, step, result, data):
        """An op has a kernel for each layout and memory."""
        if step["op"] not in OPS:
            return {"coverage": [1]} if "refuses_previews" in FLAWS else None
        if "dies_in_abs" in FLAWS and step["op"] == "abs":
            die("the program factory is on fire", 1)
        if "refuses_previews" in FLAWS:
            raise Refused("no such kernel")
        note(f"previewed {kernel_of(step, result)}")
        return {"coverage": [zlib.crc32(kernel_of(step, result).encode())], "compile_seconds": 1}

    def run(self, step, result, data):
        if "log" in FLAWS:
            note(json.dumps({"op": step["op"], "result": result}))
        if "note_timeout" in FLAWS:
            note(self.timeout)
        if result is None:
            return None
        if "previews" in FLAWS and step["op"] in OPS:
            if "dies_in_abs" in FLAWS and step["op"] == "abs":
                die("the program factory is on fire", 1)
            note(f"compiled {kernel_of(step, result)}")
            time.sleep(0.05)
        if "lost_when_worn" in FLAWS and self.cases > 3:
            raise SetupError("device lost")
        values = array("f", data) if step["op"] == "input" else self.calculate(step, result)
        if "block_floats" in FLAWS:
            values = as_block_floats(values, (result["shape"] or [1])[-1])
        self.tensors[step.get("out") or step["into"]] = (result["shape"], values)
        if "out" in step and result["memory"]["buffer_type"] == "l1":
            self.in_l1.add(step["out"])
        if "in" in step:
            self.results.add(step.get("out"))
        if "keeps_memory" in FLAWS:
            kept = self.memories[step["in"][0]] if "in" in step else result["memory"]
            self.memories[step.get("out") or step["into"]] = kept
            return {"result_memory": kept}
        if Path("claims").exists() and step["op"] == "neg":
            return json.loads(Path("claims").read_text())
        return {"page_bytes": 12345} if "wrong_size" in FLAWS else None

    def calculate(self, step, result):
        values = array("f", map(OPS[step["op"]], self.tensors[step["in"][0]][1]))
        in_l1, tiled = result["memory"]["buffer_type"] == "l1", result["layout"] == "tile"
        if "exit_on_some_tiles" in FLAWS and tiled and in_l1 and step["in"][0] in self.in_l1:
            note("died")
            die("the unpacker is on fire", 1)
        self.has_run_abs |= step["op"] == "abs"
        if step["op"] == "reshape":
            width = self.tensors[step["in"][0]][0][-1]
            kept = width // 16 * 16 if "fills_padding" in FLAWS else 0
            return array("f", [x * (i % width < kept) for i, x in enumerate(values)])
        if step["op"] != "neg":
            return values
        self.negs += 1
        if "crash_when_worn" in FLAWS and self.cases > 3:
            os.abort()
        for flaw in FLAWS & ON_NEG.keys():
            ON_NEG[flaw]()
        if "clobber" in FLAWS:
            self.tensors[step["in"][0]][1][0] = 99
        wrong = {
            "wrong": True,
            "wrong_until_mended": not Path("mended").exists(),
            "wrong_in_l1_rows": in_l1 and not tiled,
            "wrong_in_dram_tiles": tiled and not in_l1,
            "wrong_when_worn": self.cases > 3,
            "wrong_after_abs": self.has_run_abs,
            "wrong_after_the_first": self.negs > 1,
            "wrong_at_first": self.negs == 1,
            "wrong_in_a_stale_cache": self.volumes.setdefault(len(values), result["shape"])
            != result["shape"],
            "wrong_now_and_then": random.random() < 0.2,
        }
        width = (result["shape"] or [1])[-1]
        if "zero_beside_padding" in FLAWS:
            for i, x in enumerate(values):
                values[i] = 0 if i % width >= width // 16 * 16 and math.isfinite(x) else x
        if "zero" in FLAWS:
            return array("f", [0.0] * len(values))
        if "unwritten" in FLAWS:
            return array("f", [7.0 if self.cases else 0.0] * len(values))
        if any(wrong.get(flaw) for flaw in FLAWS):
            return array("f", [12345.0 if math.isfinite(x) else x for x in values])
        return values

    def fetch(self, name):
        if "log" in FLAWS:
            note(json.dumps({"op": "fetch", "result": None}))
        shape, values = self.tensors[name]
        padded = [*shape[:-2], *(math.ceil(side / 32) * 32 for side in shape[-2:])]
        if name in self.results and "padded_shape" in FLAWS and padded != shape:
            return Tensor(padded, DTYPE, bytes(4 * math.prod(padded)))
        if name in self.results and "longer_shape" in FLAWS and shape:
            shape = [*shape[:-1], shape[-1] + 64]
            return Tensor(shape, DTYPE, bytes(4 * math.prod(shape)))
        if name in self.results and "lost_block_float" in FLAWS:
            return Tensor(shape, "bfloat16", bytes(4 * len(values)))
        if FLAWS & {"cut_tensor", "stalled_tensor"}:
            head = {"shape": shape, "dtype": "float32", "bytes": 4 * len(values)}
            os.write(RAW_OUTPUT, json.dumps(head).encode() + b"\n" + values.tobytes()[:-1])
            time.sleep(600 * ("stalled_tensor" in FLAWS))
            os._exit(0)
        return Tensor(shape, DTYPE, values.tobytes()[: -4 if "short_tensor" in FLAWS else None])

    def reset(self):
        self.cases += 1
        self.tensors.clear()
        self.in_l1.clear()
        self.results.clear()


serve(Scripted)
