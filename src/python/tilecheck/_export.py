"""Words the pytests of `tilecheck export`. It needs neither torch nor ttnn."""

import ast
import json
import math
import re
import struct
import sys
import textwrap
from pathlib import Path

from tilecheck import _torch_source, _ttnn_source
from tilecheck._calls import BLOCK_FLOATS, MOVEMENT, Call, Symbols, is_float, literal, values_of
from tilecheck._protocol import Json, Refused

_FIXTURE = """\
@pytest.fixture
def device():
    device = ttnn.CreateDevice(0, l1_small_size=16384{options})
    device.enable_program_cache()
    yield device
    ttnn.close_device(device)"""


def _short(value: float) -> str:
    """The shortest spelling that is the same float32."""
    if isinstance(value, float) and 0 < abs(value) < 3e38:
        for digits in range(1, 10):
            rounded = float(f"{value:.{digits}g}")
            if struct.pack("f", rounded) == struct.pack("f", value):
                return literal(rounded)
    return literal(value)


def _listing(words: list[int], dtype: str) -> str:
    text = ", ".join(map(_short, values_of(words, dtype)))
    if len(text) > 60:
        lines = textwrap.wrap(text, 92, break_on_hyphens=False, break_long_words=False)
        text = "\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
    return f"torch.tensor([{text}])"


def _values(upload: Json, type_: Json) -> str:
    dtype, count = type_["dtype"], math.prod(type_["shape"])
    if "words" in upload:
        flat = _listing(upload["words"], dtype)
    elif "iota" in upload:
        flat = f"torch.arange({count})"
    elif is_float(dtype):
        host = f"torch.{_torch_source.host_dtype(dtype)}"
        flat = (
            f"random_floats({upload['seed']}, {count}, {upload['low']}, {upload['high']}, {host})"
        )
    else:
        low, high = int(upload["low"]), int(upload["high"])
        flat = f"random_integers({upload['seed']}, {count}, {low}, {high})"
    return _torch_source.narrowed(f"{flat}.reshape({type_['shape']})", dtype)


def _is_exact(tolerance: Json) -> bool:
    return not (tolerance["rtol"] or tolerance["atol"] or tolerance["open"])


def _assertion(call: Call, got: str, want: str, tolerance: Json, stride: int = 1) -> str:
    copies = call.op in (*MOVEMENT, "input", "write", "upsample")
    if _is_exact(tolerance) and copies and call.result["dtype"] not in BLOCK_FLOATS:
        return f"assert_same({got}, {want})"
    # Three digits, and never rounded down.
    rtol, atol = (f"{tolerance[key] * 1.01:.3g}" for key in ("rtol", "atol"))
    skip = tuple(position // stride for position in tolerance["open"] if position % stride == 0)
    return f"assert_near({got}, {want}, rtol={rtol}, atol={atol}{f', skip={skip}' * bool(skip)})"


def _torch_body(calls: list[Call], executions: list[Json]) -> list[str]:
    """Compares each result with the reference's, and goes on from that so no error builds up."""
    lines: list[str] = []
    drifted: set[int] = set()
    for execution in executions:
        call = calls[execution["index"]]
        if not call.result:
            continue
        name, shape, dtype = f"h{call.target}", call.result["shape"], call.result["dtype"]
        if dtype in BLOCK_FLOATS:
            raise Refused(f"PyTorch has no {dtype}")
        if "upload" in execution:
            lines.append(f"{name} = {_values(execution['upload'], call.result)}")
            drifted.discard(call.target)
            continue
        lines += [
            f"{name} = {_torch_source.expression(call)}",
            f"assert list({name}.shape) == {shape}",
        ]
        if drifted & set(call.numbers):
            drifted.add(call.target)
            continue
        stride, tolerance = execution["expected"]["stride"], execution["tolerance"]
        lines.append(f"want = {_listing(execution['expected']['words'], dtype)}")
        got = f"{name}.flatten()" + f"[::{stride}]" * (stride > 1)
        lines.append(_assertion(call, got, "want", tolerance, stride))
        if not _is_exact(tolerance) and stride > 1:
            drifted.add(call.target)
        elif not _is_exact(tolerance):
            lines.append(f"{name} = want.reshape({shape}).to({name}.dtype)")
    return lines


def _watched_body(calls: list[Call], executions: list[Json], symbols: Symbols) -> list[str]:
    """Judges each step on the inputs that the device really had."""
    lines: list[str] = []
    live: list[int] = []
    for call, execution in zip(calls, executions, strict=True):
        host, got = f"h{call.target}", f"download(t{call.target})"
        if "upload" in execution:
            lines.append(f"{host} = {_values(execution['upload'], call.result)}")
        lines.append(_ttnn_source.statement(call, symbols))
        live = [n for n in live if n != call.target and (call.result or n not in call.numbers)]
        if not call.result:
            continue
        live.append(call.target)
        if "upload" not in execution:
            lines.append(f"assert t{call.target}.dtype == ttnn.{call.result['dtype']}")
        want = host if "upload" in execution else _torch_source.expression(call)
        lines.append(_assertion(call, got, want, execution["tolerance"]))
        if not _is_exact(execution["tolerance"]) or "upload" not in execution:
            lines.append(f"{host} = {got}")
    if lines and lines[-1].startswith("h"):
        lines.pop()
        live.pop()
    elif calls and calls[-1].result:
        live.pop()
    return lines + [f"assert_same(download(t{n}), h{n})  # still untouched" for n in live]


def _unwatched_body(calls: list[Call], executions: list[Json], symbols: Symbols) -> list[str]:
    """With traces or two queues a read-back could hide the bug, so only the end is judged."""
    lines: list[str] = []
    checks: dict[int, str] = {}
    drifted: set[int] = set()
    freed = {n for call in calls if call.op == "deallocate" for n in call.numbers}
    for at, issued in enumerate(calls):
        for execution in (each for each in executions if each["at"] == at):
            call = calls[execution["index"]]
            if not call.result:
                continue
            host, upload = f"h{call.target}", execution.get("upload")
            value = _values(upload, call.result) if upload else _torch_source.expression(call)
            lines.append(f"{host} = {value}")
            checks[call.target] = _assertion(
                call, f"download(t{call.target})", host, execution["tolerance"]
            )
            tainted = bool(drifted & set(call.numbers))
            if tainted or call.target in freed:
                del checks[call.target]
            drifted.discard(call.target)
            if tainted or not _is_exact(execution["tolerance"]):
                drifted.add(call.target)
        lines.append(_ttnn_source.statement(issued, symbols))
    return [*lines, "ttnn.synchronize_device(device)", *checks.values()]


def _helpers_for(body: str) -> list[str]:
    """The source of each helper that the body uses, directly or not."""
    sources = {}
    for module in ("_ttnn_helpers.py", "_torch_helpers.py"):
        text = Path(__file__).with_name(module).read_text()
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef | ast.AnnAssign):
                name = node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.target)
                sources[name] = ast.get_source_segment(text, node) or ""
    used: list[str] = []
    # A helper stands below those that it uses.
    for name, source in reversed(sources.items()):
        if re.search(rf"(?<![.\w]){name}\b", body + "\n".join(used)):
            used.insert(0, source)
    return used


def pytest_source(brief: Json) -> str:
    """Raises Refused if the target library cannot express the case."""
    symbols = Symbols()
    calls = [symbols.call(entry["step"], entry.get("result")) for entry in brief["steps"]]
    if brief["target"] == "torch":
        head, fixtures = "import torch", []
        lines = _torch_body(calls, brief["executions"])
    else:
        head = f'"""For a {brief["arch"]} device."""\n\nimport pytest\nimport torch\nimport ttnn'
        queued = any(call.step.get("queue") or "trace" in call.step for call in calls)
        options = ", num_command_queues=2, trace_region_size=16 << 20" if queued else ""
        fixtures = [_FIXTURE.format(options=options)]
        lines = (_unwatched_body if queued else _watched_body)(calls, brief["executions"], symbols)
    body = textwrap.indent("\n".join(lines or ["pass"]), "    ")
    if re.search(r"functional\.gelu", body):
        head += "\n\ntorch.backends.mkldnn.enabled = False  # Its gelu overflows."
    test = f"def test_{brief['name']}({'device' * len(fixtures)}):\n{body}"
    return "\n\n\n".join([head, test, *fixtures, *_helpers_for(body)]) + "\n"


def _main() -> None:
    try:
        word, text = "source", pytest_source(json.loads(sys.stdin.buffer.readline()))
    except Refused as refusal:
        word, text = "cannot", str(refusal)
    sys.stdout.buffer.write(f"{word} {len(text.encode())}\n{text}".encode())


if __name__ == "__main__":
    _main()
