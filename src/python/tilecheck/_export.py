"""Words the pytests of `tilecheck export`. It needs neither torch nor ttnn."""

import ast
import json
import math
import re
import struct
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from tilecheck import _torch_source, _ttnn_release, _ttnn_source
from tilecheck._calls import BLOCK_FLOATS, Call, Symbols, is_float, literal, values_of
from tilecheck._ops import BINARY, OPS, PLACEMENT, torch_expression
from tilecheck._protocol import Json, Refused

_Statement = Callable[[Call], str]

FIXTURE = """\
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


def _list(items: Iterable[str]) -> str:
    text = ", ".join(items)
    if len(text) > 60:
        lines = textwrap.wrap(text, 92, break_on_hyphens=False, break_long_words=False)
        text = "\n" + textwrap.indent("\n".join(lines), "    ") + "\n"
    return f"[{text}]"


def _listing(words: list[int], dtype: str) -> str:
    return f"torch.tensor({_list(map(_short, values_of(words, dtype)))})"


def _fill(upload: Json, type_: Json) -> str:
    dtype, count = type_["dtype"], math.prod(type_["shape"])
    seed, low, high = (upload.get(key) for key in ("seed", "low", "high"))
    match upload["fill"]:
        case "iota":
            return f"torch.arange({count})"
        case "mask":
            return f"(random_words({seed}, {count}) < 0)"
        case "sparse":
            return f"sparse_floats({seed}, {type_['shape']}, {upload['period']}, {high})"
        case "edges":
            return f"edge_{'floats' if is_float(dtype) else 'integers'}({seed}, {count})"
    if is_float(dtype):
        host = f"torch.{_torch_source.host_dtype(dtype)}"
        return f"random_floats({seed}, {count}, {low}, {high}, {host})"
    return f"random_integers({seed}, {count}, {int(upload['low'])}, {int(upload['high'])})"


def values_source(upload: Json, type_: Json) -> str:
    dtype = type_["dtype"]
    flat = _listing(upload["words"], dtype) if "words" in upload else _fill(upload, type_)
    return _torch_source.narrowed(f"{flat}.reshape({type_['shape']})", dtype)


def _is_exact(tolerance: Json) -> bool:
    return not any(tolerance[key] for key in ("rtol", "atol", "open", "all_open", "skips_special"))


def _special_values(call: Call, want: str, outcome: Json, stride: int) -> str:
    """Source for the list of positions where a NaN or an infinity leaves the result open."""
    operands = call.operands("h") if outcome.get("is_elementwise") else []
    if "expected" in outcome:
        shape = call.result["shape"]
        operands = [f"{name}.expand({shape}).flatten()[::{stride}]" for name in operands]
    return f"special({', '.join([want, *operands])})"


def _assertion(call: Call, got: str, want: str, outcome: Json, stride: int = 1) -> str:
    tolerance = outcome["tolerance"]
    if tolerance["all_open"]:
        return f"assert {got}.shape == {want}.shape  # No value is defined for these inputs."
    if outcome.get("picks") and 0 not in call.result["shape"]:
        dim = call.step.get("dim") if call.types[0]["shape"] else None
        return f"assert_picks(h{call.numbers[0]}, {got}, {want}, {dim}, skip={tolerance['open']})"
    copies = "upload" in outcome or OPS[call.op].moves
    if _is_exact(tolerance) and copies and call.result["dtype"] not in BLOCK_FLOATS:
        return f"assert_same({got}, {want})"
    return near_assertion(
        got, want, tolerance, _special_values(call, want, outcome, stride), stride
    )


def near_assertion(got: str, want: str, tolerance: Json, special: str, stride: int = 1) -> str:
    # Three digits, and never rounded down.
    keys = ("rtol", "atol", "rms") if tolerance.get("rms") and stride == 1 else ("rtol", "atol")
    options = [f"{key}={tolerance[key] * 1.01:.3g}" for key in keys]
    listed = [position // stride for position in tolerance["open"] if position % stride == 0]
    if skips := [str(listed)] * bool(listed) + [special] * tolerance["skips_special"]:
        options.append(f"skip={' + '.join(skips)}")
    near = f"assert_near({got}, {want}, {', '.join(options)})"
    if "own" not in tolerance:
        return near
    own = tolerance["own"]
    bounds = _list("None" if bound is None else f"{bound * 1.01:.3g}" for bound in own["bounds"])
    return f"{near}\nassert_each_near({got}, {want}, stride={own['stride']}, bounds={bounds})"


def _ttnn_expression(call: Call) -> str:
    """As PyTorch's, but that TT-NN clamps an integer to these two dtypes."""
    largest = {"uint16": 0xFFFF, "uint32": 0xFFFFFFFF}.get(call.result["dtype"])
    first = call.types[0]["dtype"]
    if call.op in ("typecast", *BINARY) and largest and not is_float(first):
        unconverted = replace(call, results=[{**call.result, "dtype": first}])
        return f"{torch_expression(unconverted)}.long().clamp(0, {largest})"
    return torch_expression(call)


def _outcomes(calls: list[Call], executions: list[Json]) -> Iterator[tuple[Call, Json]]:
    """Each result of these executions, with what the reference says of it."""
    for execution in executions:
        yield from zip(calls[execution["index"]].each_result(), execution["results"], strict=True)


def _torch_body(calls: list[Call], executions: list[Json]) -> list[str]:
    """Compares each result with the reference's, and goes on from that so no error builds up."""
    lines: list[str] = []
    drifted: set[int] = set()
    for call, outcome in _outcomes(calls, executions):
        name, shape, dtype = f"h{call.target}", call.result["shape"], call.result["dtype"]
        if dtype in BLOCK_FLOATS:
            raise Refused(f"PyTorch has no {dtype}")
        if "upload" in outcome:
            lines.append(f"{name} = {values_source(outcome['upload'], call.result)}")
            drifted.discard(call.target)
            continue
        lines += [f"{name} = {torch_expression(call)}", f"assert list({name}.shape) == {shape}"]
        if drifted & set(call.numbers):
            drifted.add(call.target)
            continue
        stride, is_exact = outcome["expected"]["stride"], _is_exact(outcome["tolerance"])
        lines.append(f"want = {_listing(outcome['expected']['words'], dtype)}")
        if outcome["picks"]:
            lines.append(_assertion(call, name, f"want.reshape({shape})", outcome))
        else:
            got = f"{name}.flatten()" + f"[::{stride}]" * (stride > 1)
            lines.append(_assertion(call, got, "want", outcome, stride))
        if not is_exact and stride > 1:
            drifted.add(call.target)
        elif not is_exact or outcome["picks"]:
            lines.append(f"{name} = want.reshape({shape}).to({name}.dtype)")
    return lines


def _checks(call: Call, outcome: Json) -> list[str]:
    """Judges one result, and then takes the device's values as the host's."""
    host, got = f"h{call.target}", f"download(t{call.target})"
    if "upload" in outcome:
        taken = [] if _is_exact(outcome["tolerance"]) else [f"{host} = {got}"]
        return [_assertion(call, got, host, outcome), *taken]
    return [
        f"assert t{call.target}.dtype == ttnn.{call.result['dtype']}",
        f"want = {_ttnn_expression(call)}",
        _assertion(call, got, "want", outcome),
        *(_placement_assertions(call) if "memory" in call.step and "out" in call.step else []),
        f"{host} = {got}",
    ]


def _watched_body(calls: list[Call], executions: list[Json], statement: _Statement) -> list[str]:
    """Judges each step on the inputs that the device really had."""
    lines: list[str] = []
    live: list[int] = []
    for call, execution in zip(calls, executions, strict=True):
        outcomes = list(_outcomes(calls, [execution]))
        lines += [
            f"h{call.target} = {values_source(outcome['upload'], call.result)}"
            for _, outcome in outcomes
            if "upload" in outcome
        ]
        lines.append(statement(call))
        lines += [line for each, outcome in outcomes for line in _checks(each, outcome)]
        live = [n for n in live if n not in (call.targets or call.numbers)] + call.targets
    if lines and lines[-1].startswith("h"):
        lines.pop()
    untouched = [n for n in live if n not in calls[-1].targets]
    return lines + [f"assert_same(download(t{n}), h{n})  # still untouched" for n in untouched]


def _placement_assertions(call: Call) -> list[str]:
    memory, got = call.result["memory"], f"t{call.target}.memory_config()"
    if 0 in call.result["shape"]:
        return []
    if call.op in PLACEMENT or memory["memory_layout"] == "interleaved":
        return [f"assert {got} == {_ttnn_source.memory_config(memory)}"]
    buffer_type = f"ttnn.BufferType.{memory['buffer_type'].upper()}"
    return [f"assert {got}.is_sharded() and {got}.buffer_type == {buffer_type}"]


def _unwatched_body(calls: list[Call], executions: list[Json], statement: _Statement) -> list[str]:
    """Only the end is judged, with bounds that allow for every step on the way."""
    lines: list[str] = []
    checks: dict[int, str] = {}
    freed = {n for call in calls if call.op == "deallocate" for n in call.numbers}
    for at, issued in enumerate(calls):
        for call, outcome in _outcomes(calls, [each for each in executions if each["at"] == at]):
            host, upload = f"h{call.target}", outcome.get("upload")
            value = values_source(upload, call.result) if upload else _ttnn_expression(call)
            lines.append(f"{host} = {value}")
            if call.target not in freed:
                checks[call.target] = _assertion(call, f"download(t{call.target})", host, outcome)
        lines.append(statement(issued))
        if issued.op == "input":
            lines.append(_ttnn_source.wait_for_queue(issued))
    return [*lines, "ttnn.synchronize_device(device)", *checks.values()]


def helpers_for(body: str, more_files: Iterable[Path] = ()) -> list[str]:
    """The source of each helper that the body uses, directly or not."""
    sources = {}
    own_files = map(Path(__file__).with_name, ("_ttnn_helpers.py", "_torch_helpers.py"))
    for file in (*own_files, *more_files):
        text = file.read_text()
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


def _body(brief: Json, arithmetic: str) -> list[str]:
    symbols = Symbols()
    calls = [symbols.call(entry["step"], entry.get("result")) for entry in brief["steps"]]
    if arithmetic == "float32":
        return _torch_body(calls, brief["executions"])
    statement = partial(_ttnn_source.statement, symbols=symbols, old=arithmetic != "tensix")
    write = _unwatched_body if brief["unwatched"] else _watched_body
    return write(calls, brief["executions"], statement)


def _history_functions(brief: Json, arithmetic: str) -> list[str]:
    """The earlier cases are run for what they leave behind, and are not judged."""
    functions = []
    for number, earlier in enumerate(brief["history"]):
        lines = [line for line in _body(earlier, arithmetic) if not line.startswith("assert")]
        body = textwrap.indent("\n".join(lines or ["pass"]), "    ")
        functions.append(f"def earlier_{number}(device):\n{body}")
    return functions


def sanitizer_advice(brief: Json) -> list[str]:
    kinds = "out_of_bounds|misaligned_transfer|uninitialised|missing_barrier|race|circular_buffer"
    if not re.match(f"({kinds}):", brief["note"]):
        return []
    return ["Its values may be right by luck, so run `tilecheck metal -- pytest FILE`."]


def pytest_source(brief: Json, arithmetic: str) -> str:
    """Raises Refused if the target library cannot express the case."""
    head, fixtures, earlier = "import torch", [], []
    lines = _body(brief, arithmetic)
    if arithmetic != "float32":
        about = " ".join([f"For a {brief['arch']} device.", *sanitizer_advice(brief)])
        head = f'"""{about}"""\n\nimport pytest\nimport torch\nimport ttnn'
        queued = any(case["unwatched"] for case in [brief, *brief["history"]])
        options = ", num_command_queues=2, trace_region_size=16 << 20" if queued else ""
        fixtures = [FIXTURE.format(options=options)]
        earlier = _history_functions(brief, arithmetic)
        lines = [f"earlier_{number}(device)" for number in range(len(earlier))] + lines
    body = textwrap.indent("\n".join(lines or ["pass"]), "    ")
    if brief["repeat"] > 1:
        loop = f"    for _ in range({brief['repeat']}):  # It fails only now and then."
        body = f"{loop}\n{textwrap.indent(body, '    ')}"
    if re.search(r"functional\.gelu", body):
        head += "\n\ntorch.backends.mkldnn.enabled = False  # Its gelu overflows."
    test = f"def test_{brief['name']}({'device' * len(fixtures)}):\n{body}"
    helpers = helpers_for("\n".join([body, *earlier]))
    return "\n\n\n".join([head, test, *earlier, *fixtures, *helpers]) + "\n"


def _main() -> None:
    arithmetic = _ttnn_release.arithmetic() if sys.argv[1] == "ttnn" else "float32"
    print(arithmetic, flush=True)
    try:
        word, text = "source", pytest_source(json.loads(sys.stdin.buffer.readline()), arithmetic)
    except Refused as refusal:
        word, text = "cannot", str(refusal)
    sys.stdout.buffer.write(f"{word} {len(text.encode())}\n{text}".encode())


if __name__ == "__main__":
    _main()
