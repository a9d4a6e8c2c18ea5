"""Words the pytest for a case with a declared op."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from tilecheck import _export, _ttnn_release, _ttnn_source
from tilecheck._calls import BLOCK_FLOATS, Call, Symbols
from tilecheck._catalogue.expression import HELPERS, Expression
from tilecheck._declared import rows
from tilecheck._declared.op import DeclaredOp, Function, named_by
from tilecheck._declared.parts import Choice
from tilecheck._declared.source import Definitions
from tilecheck._model.recorded import op_of_step
from tilecheck._ops import torch_expression
from tilecheck._protocol import Json, Refused

_RESULTS_AS_SEEN = "[(result, x.clone()) for result, x in zip(results, got)]"
_CATALOGUE_IMPORTS = {
    "F.": "import torch.nn.functional as F",
    "Any": "from typing import Any",
    "Callable": "from collections.abc import Callable",
}


def _as_argument(group: object) -> str:
    return f"[{', '.join(group)}]" if isinstance(group, list) else str(group)


class _Writer:
    def __init__(self, ops: Mapping[str, DeclaredOp], on_device: bool, of_golden: bool) -> None:
        self._ops = ops
        self._on_device = on_device
        self._of_golden = of_golden
        self.definitions = Definitions()
        self.uses_catalogue = False
        self._functions: dict[tuple[Function, str], str] = {}

    def body(self, brief: Json, judges: bool = True) -> tuple[list[str], Symbols]:
        symbols = Symbols()
        lines: list[str] = []
        live: dict[int, None] = {}
        earlier_results = []
        for entry, execution in zip(brief["steps"], brief["executions"], strict=False):
            call = symbols.call(entry["step"], entry.get("result"))
            if "trace" in call.step or "event" in call.step or call.step.get("queue"):
                raise Refused("a test of a declared op has no traces and one queue")
            if op := self._ops.get(call.op) or op_of_step(call.step):
                self.uses_catalogue |= bool(op.function)
                lines += self._call(op, call) + (
                    self._checks(op, call, execution["results"]) if judges else []
                )
                spent = op.overwritten(op.grouped(call.numbers, call.step))
                if entry is not brief["steps"][-1]:
                    earlier_results.append(f"earlier_results_{call.target}")
                    lines.append(f"{earlier_results[-1]} = {_RESULTS_AS_SEEN}")
            else:
                lines += self._built_in(call, execution["results"], symbols)
                spent = [] if call.targets else call.numbers
                live |= dict.fromkeys(call.targets)
            for group in spent:
                for number in group if isinstance(group, list) else [group]:
                    live.pop(number, None)
        untouched = [f"assert_same({self._host(f't{n}')}, h{n})  # still untouched" for n in live]
        for name in earlier_results:
            check = f"    assert_same({self._host('result')}, seen)  # still untouched"
            untouched += [f"for result, seen in {name}:", check]
        return lines + untouched * judges, symbols

    def _host(self, tensor: str) -> str:
        return f"download({tensor})" if self._on_device else tensor

    def _built_in(self, call: Call, outcomes: list[Json], symbols: Symbols) -> list[str]:
        lines = [
            f"h{call.target} = {_export.values_source(each['upload'], call.result)}"
            for each in outcomes
            if "upload" in each
        ]
        if self._on_device:
            is_rounded = not lines or call.result["dtype"] in BLOCK_FLOATS
            lines.append(_ttnn_source.statement(call, symbols, _ttnn_release.is_old_release()))
            return lines + [f"h{n} = download(t{n})" for n in call.targets if is_rounded]
        lines = lines or [
            f"h{each.target} = {torch_expression(each)}" for each in call.each_result()
        ]
        return lines + [f"t{n} = h{n}.clone()" for n in call.targets]

    def _named(self, role: str, function: Function) -> str:
        """Defines it once, under a name that says what it is."""
        if (function, role) not in self._functions:
            source = (
                function.source()
                if isinstance(function, Expression)
                else self.definitions.expression(function)
            )
            others = sum(key[1] == role for key in self._functions)
            name = self._functions[function, role] = f"the_{role}" + f"_{others + 1}" * (others > 0)
            head, _, result = source.removeprefix("lambda").partition(":")
            is_plain_lambda = re.match(r"lambda\b", source) and "=" not in head
            self.definitions.statements.append(
                f"def {name}({head.strip()}):\n    return{result}"
                if is_plain_lambda
                else f"{name} = {source}"
            )
        return self._functions[function, role]

    def _invocation(
        self, op: DeclaredOp, role: str, call: Call, tensors: list[str], first: str = ""
    ) -> str:
        function: Function = getattr(op, role)
        keywords = {}
        for name, value in op.keywords(call.step).items():
            attribute = op.attributes[name]
            is_choice = isinstance(attribute, Choice)
            keywords[name] = (
                self.definitions.chosen(attribute, rows.position_of(call.step[name], attribute))
                if is_choice and isinstance(attribute, Choice)
                else repr(value)
            )
        if role == "run":
            is_placed = self._on_device and "memory" in call.step
            memory = _ttnn_source.memory_config(call.result["memory"]) if is_placed else "None"
            keywords |= dict.fromkeys(op.memory_keywords(), memory)
        arguments = [first] * bool(first) + [*map(_as_argument, op.grouped(tensors, call.step))]
        arguments += [f"{name}={value}" for name, value in named_by(function, keywords).items()]
        return f"{self._named(role, function)}({', '.join(arguments)})"

    def _results(
        self, op: DeclaredOp, call: Call, invocation: str, tensors: list[str], name: str
    ) -> list[str]:
        overwritten = ", ".join(map(_as_argument, op.overwritten(op.grouped(tensors, call.step))))
        return (
            [invocation, f"{name} = listed([{overwritten}])"]
            if overwritten
            else [f"{name} = listed({invocation})"]
        )

    def _call(self, op: DeclaredOp, call: Call) -> list[str]:
        tensors = call.operands("t")
        lines = self._results(
            op, call, self._invocation(op, "run", call, tensors), tensors, "results"
        )
        lines.append(
            "got = [download(result) for result in results]" if self._on_device else "got = results"
        )
        return lines if op.reference else [*lines, f"h{call.target} = joined(got)"]

    def _checks(self, op: DeclaredOp, call: Call, outcomes: list[Json]) -> list[str]:
        lines = []
        if self._on_device and "memory" in call.step:
            memory = call.result["memory"]
            buffer = f"ttnn.BufferType.{memory['buffer_type'].upper()}"
            lines.append(f"assert all(x.memory_config().buffer_type == {buffer} for x in results)")
            lines.append(
                f"assert all(x.is_sharded() == {'shard_shape' in memory} for x in results)"
            )
        if not outcomes:
            return lines
        if self._of_golden and op.golden:
            plain = [
                f"{x}.float()" if "float" in type_["dtype"] else f"{x}.long()"
                for x, type_ in zip(call.operands("h"), call.types, strict=True)
            ]
            golden = self._invocation(op, "golden", call, plain)
            lines.append(f"got = listed({golden})  # in place of the op's")
        wide = call.operands("w")
        lines += [f"w{n} = wide(h{n}).clone()" for n in dict.fromkeys(call.numbers)]
        invocation = self._invocation(op, "reference", call, wide)
        if op.in_place:
            changed = ", ".join(map(_as_argument, op.overwritten(op.grouped(wide, call.step))))
            invocation = f"listed({invocation}) or [{changed}]"
        lines.append(f"want = [torch.as_tensor(x).detach() for x in listed({invocation})]")
        assertions = [self._assertion(op, call, place, each) for place, each in enumerate(outcomes)]
        if not op.allows:
            return lines + assertions
        results = "[wide(x) for x in got]" if len(outcomes) > 1 else "wide(got[0])"
        condition = f"if not {self._invocation(op, 'allows', call, wide, results)}:"
        return [*lines, condition, textwrap.indent("\n".join(assertions), "    ")]

    def _assertion(self, op: DeclaredOp, call: Call, place: int, outcome: Json) -> str:
        got, want = f"got[{place}]", f"want[{place}]"
        if self._of_golden:
            got = f"{got}.detach().reshape({want}.shape)"
        tolerance = outcome["tolerance"]
        if tolerance["all_open"]:
            return f"assert {got}.shape == {want}.shape  # No value is defined for these inputs."
        if outcome["is_integer"]:
            words = f"as_stored({got}), as_stored({want}.to({got}.dtype))"
            same = f"assert_near({words}, rtol=0, atol=0, skip={tolerance['open']})"
            if op.exact or op.allows:
                return same
            return (
                f"if not picks_alike([{', '.join(call.operands('w'))}], {got}, {want}):\n    {same}"
            )
        if op.exact and not tolerance["rtol"] and not tolerance["atol"]:
            return f"assert_same({got}, {want}.to({got}.dtype))"
        return _export.near_assertion(
            got, f"rounded_like({want}, {got})", tolerance, f"special({want})"
        )


def _function(head: str, lines: list[str]) -> str:
    return f"def {head}:\n" + textwrap.indent("\n".join(lines or ["pass"]), "    ")


def _heading(brief: Json, on_device: bool) -> str:
    """As comments, which no text of the case can end."""
    import torch

    library = (
        f"ttnn {_ttnn_release.version()}, for a {brief['arch']} device"
        if on_device
        else f"torch {torch.__version__}"
    )
    observed = brief["note"].splitlines()[1:] if "\nObserved on " in brief["note"] else []
    lines = [*observed, f"Written with {library}."]
    lines += _export.sanitizer_advice(brief) if on_device else []
    printable = ("".join(filter(str.isprintable, line)) for line in lines)
    # Python reads "coding:" in the first two lines as the file's encoding.
    return "\n".join(
        [
            "# A reproducer from tilecheck.",
            "#",
            *(f"# {part}" for line in printable for part in textwrap.wrap(line, 98)),
        ]
    )


def _with_helpers(writer: _Writer, ours: list[str]) -> list[str]:
    """The definitions, our own functions and their helpers, which give way to a user's names."""
    definitions = writer.definitions.statements
    files = [Path(__file__).parents[1] / file for file in HELPERS if writer.uses_catalogue]
    helpers = _export.helpers_for("\n".join(definitions * writer.uses_catalogue + ours), files)
    ours = ours + helpers
    for name in writer.definitions.names():
        if any(helper.startswith(f"def {name}(") for helper in helpers):
            ours = [re.sub(rf"(?<![.\w]){name}\(", f"{name}_(", part) for part in ours]
    return definitions + ours


def pytest_source(brief: Json, target: str, ops: Mapping[str, DeclaredOp]) -> str:
    """Raises Refused if the test cannot be written."""
    on_device = target == "ttnn"
    device = "device" * on_device
    writer = _Writer(ops, on_device, brief["note"].startswith("wrong_golden"))
    functions, lines = [], []
    for number, earlier in enumerate(brief["history"]):
        functions.append(_function(f"earlier_{number}({device})", writer.body(earlier, False)[0]))
        lines.append(f"earlier_{number}({device})")
    own, symbols = writer.body(brief)
    lines += own
    for number, twin in enumerate(brief["twins"]):
        twin_lines, twin_symbols = writer.body(twin, False)
        steps = [
            f'"""The same call, {twin["condition"]}."""',
            *twin_lines,
            f"return h{twin_symbols.number(twin['of'])}",
        ]
        functions.append(_function(f"twin_{number}({device})", steps))
        lines += [
            "device.disable_and_clear_program_cache()",
            "device.enable_program_cache()",
        ] * on_device
        first = f"h{symbols.number(twin['of'])}"
        lines.append(f"assert_twins({first}, twin_{number}({device}), {twin['tolerance']})")
    if brief["repeat"] > 1:
        lines = [
            f"for _ in range({brief['repeat']}):  # It fails only now and then.",
            textwrap.indent("\n".join(lines), "    "),
        ]
    parts = [_function(f"test_{brief['name']}({device})", lines), *functions]
    parts = _with_helpers(writer, parts + [_export.FIXTURE.format(options="")] * on_device)
    imports = writer.definitions.imports | {"import torch"}
    imports |= {"import pytest", "import ttnn"} if on_device else set()
    if writer.uses_catalogue:
        imports |= {line for word, line in _CATALOGUE_IMPORTS.items() if word in "".join(parts)}
    return (
        "\n\n\n".join([f"{_heading(brief, on_device)}\n\n" + "\n".join(sorted(imports)), *parts])
        + "\n"
    )
