"""Small files in the notations of TT-NN's graph capture and of tt-metal's model tracer."""

import json


def tensor(*shape, dtype="BFLOAT16", layout="TILE", memory=None):
    return {
        "type": "ttnn.Tensor",
        "original_shape": list(shape),
        "original_dtype": f"DataType.{dtype}",
        "layout": f"Layout.{layout}",
        "storage_type": "StorageType.DEVICE",
        "memory_config": memory or placed(),
    }


def placed(buffer="DRAM", layout="INTERLEAVED", shard=None, last_core=(0, 0)):
    grid = [{"start": {"x": 0, "y": 0}, "end": dict(zip("xy", last_core, strict=True))}]
    return {
        "buffer_type": f"BufferType.{buffer}",
        "memory_layout": f"TensorMemoryLayout.{layout}",
        "shard_spec": shard and {"grid": grid, "shape": shard, "orientation": "ROW_MAJOR"},
    }


def compute(fidelity="HiFi4"):
    return {"math_fidelity": f"MathFidelity.{fidelity}", "fp32_dest_acc_en": "False"}


def call(name, *args, count=1, **kwargs):
    arguments = {f"arg{i}": each for i, each in enumerate(args)} | kwargs
    return name, {"arguments": arguments, "executions": [{"count": count}]}


def master_file(*calls):
    operations = {}
    for name, configuration in calls:
        operations.setdefault(name, {"configurations": []})["configurations"].append(configuration)
    return json.dumps({"metadata": {"models": ["ours"]}, "operations": operations}, indent=1)


PRINTED_DRAM = (
    "MemoryConfig(memory_layout=TensorMemoryLayout::INTERLEAVED,buffer_type=BufferType::DRAM,"
    "shard_spec=std::nullopt,nd_shard_spec=std::nullopt,created_with_nd_shard_spec=0)"
)


class Capture:
    def __init__(self):
        self.nodes = []
        self._add("capture_start", None)

    def _add(self, kind, params, **more):
        number = len(self.nodes)
        node = {"counter": number, "node_type": kind, "params": params, "connections": []}
        self.nodes.append(node | {"arguments": [], "input_tensors": []} | more)
        return number

    def _tensor(self, shape):
        params = {"dtype": "DataType::BFLOAT16", "layout": "Layout::TILE", "storage_type": "DEVICE"}
        params |= {"memory_config": PRINTED_DRAM, "shape": f"Shape({shape})"}
        return self._add("tensor", params | {"tensor_id": len(self.nodes)})

    def call(self, name, inputs, result, attributes="attributes()", hit=False):
        """A function of Python that runs one program."""
        self._add("function_start", {"name": name})
        program = {"name": "SomeDeviceOperation", "program_cache_hit": hit}
        start = self._add("function_start", program, arguments=[attributes])
        self.nodes[start]["input_tensors"] = [self._tensor(shape) for shape in inputs]
        self._add("function_end", {"name": program["name"]}, connections=[len(self.nodes) + 1])
        self._tensor(result)
        self._add("function_end", {"name": name})
        return self

    def text(self):
        return json.dumps([*self.nodes, {"node_type": "capture_end"}], indent=1)
