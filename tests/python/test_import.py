"""`import`, on files of our own."""

import json
import sys

import pytest

from trace_files import Capture, call, compute, master_file, placed, tensor

pytest.importorskip("torch")

X = tensor(1, 1, 64, 96)
HEIGHTS = placed("L1", "HEIGHT_SHARDED", [32, 96], (1, 0))


def run_import(tilecheck, text, *words):
    file = tilecheck.write("trace.json", text)
    return tilecheck("import", file.name, "--out", "calls", "--python", sys.executable, *words)


def imported(tilecheck, text):
    """The report, and the cases."""
    done = run_import(tilecheck, text, "--json")
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    return report, [json.loads((tilecheck.folder / file).read_text()) for file in report["files"]]


def test_a_call_keeps_its_shapes_placements_and_attributes(tilecheck):
    sharded = tensor(1, 1, 64, 96, dtype="BFLOAT8_B", memory=HEIGHTS)
    text = master_file(call("ttnn.transpose", sharded, -2, -1, memory_config=placed("L1")))
    _, (case,) = imported(tilecheck, text)
    upload, step = case["steps"]
    assert (upload["shape"], upload["dtype"]) == ([1, 1, 64, 96], "bfloat8_b")
    assert (upload["memory"]["shard_shape"], upload["memory"]["grid"]) == ([32, 96], [[0, 0, 1, 0]])
    assert (step["op"], step["dim0"], step["dim1"]) == ("transpose", -2, -1)
    assert step["memory"]["buffer_type"] == "l1"
    assert tilecheck("replay", "calls").returncode == 0


def test_a_call_keeps_its_configs(tilecheck):
    blocks = "MatmulMultiCoreReuseProgramConfig(compute_with_storage_grid_size=2-1,in0_block_w=3)"
    options = {"program_config": {"type": "Config", "repr": blocks}}
    options["compute_kernel_config"] = compute("LoFi")
    report, _ = imported(tilecheck, master_file(call("ttnn.matmul", X, tensor(96, 32), **options)))
    test = tilecheck("export", *report["files"], "--to", "ttnn", "--python", sys.executable).stdout
    assert "ttnn.CoreCoord(2, 1), in0_block_w=3" in test
    assert "fp32_dest_acc_en=False, math_fidelity=ttnn.MathFidelity.LoFi" in test
    compile(test, "test", "exec")


def test_a_table_may_be_longer_than_its_use_and_a_reshape_may_only_cut(tilecheck):
    heads, table = tensor(1, 4, 32, 64), tensor(1, 1, 128, 64)
    text = master_file(
        call("ttnn.experimental.rotary_embedding_llama", heads, table, table, tensor(1, 1, 32, 32)),
        call("ttnn.reshape", tensor(1, 1, 32, 64), [1, 1, 1, 64], [1, 1, 32, 64]),
        call("ttnn.transformer.scaled_dot_product_attention", heads, *[tensor(1, 2, 32, 64)] * 2),
    )
    shapes = [case["steps"][-1]["result_shapes"] for case in imported(tilecheck, text)[1]]
    assert shapes == [[[1, 4, 32, 64]], [[1, 1, 1, 64]], [[1, 4, 32, 64]]]


def test_equal_calls_are_one_case_that_runs_twice(tilecheck):
    text = master_file(call("ttnn.relu", X, count=3), call("ttnn.relu", X), call("ttnn.neg", X))
    report, (relu, neg) = imported(tilecheck, text)
    assert (report["cases"], report["calls"]) == (2, 5)
    assert [step["op"] for step in relu["steps"]].count("relu") == 2
    assert [step["op"] for step in neg["steps"]].count("neg") == 1


def test_what_is_skipped_is_told_with_its_reason(tilecheck):
    report, _ = imported(
        tilecheck,
        master_file(
            call("ttnn.relu", X),
            call("ttnn.all_gather", X, count=2),
            call("ttnn.my_own", X),
            call("ttnn.matmul", X, X),
            call("ttnn.deallocate", X),
        ),
    )
    skipped = {each["op"]: (each["count"], each["reason"]) for each in report["skipped"]}
    assert skipped.pop("ttnn.all_gather") == (2, "it needs several chips")
    assert skipped.pop("ttnn.my_own") == (1, "tilecheck has no reference for it")
    assert "does not take these arguments" in skipped.pop("ttnn.matmul")[1]
    assert (skipped, report["cases"], report["transfers"]) == ({}, 1, 1)


def test_a_file_with_no_usable_call_is_no_success(tilecheck):
    done = run_import(tilecheck, master_file(call("ttnn.my_own", X)))
    assert (done.returncode, "every call was skipped" in done.stderr) == (3, True)


def test_the_tracers_older_notation(tilecheck):
    memory = {"memory_layout": "TensorMemoryLayout::INTERLEAVED", "buffer_type": "BufferType::L1"}
    stored = {"dtype": "DataType::FLOAT32", "memory_config": memory, "alignment": [1]}
    x = {"Tensor": {"storage": {}, "tensor_spec": {"logical_shape": [3, 5]}}}
    x["Tensor"]["tensor_spec"]["tensor_layout"] = stored
    hidden = "[ unsupported type , std::reference_wrapper<Dims>]"
    operations = {
        "ttnn::transpose": {"configurations": [[{"arg0": x}, {"arg1": "0"}, {"arg2": "1"}]]},
        "ttnn::permute": {"configurations": [[{"arg0": x}, {"arg1": hidden}]]},
    }
    report, (case,) = imported(tilecheck, {"operations": operations})
    upload, step = case["steps"]
    assert (upload["shape"], upload["layout"], step["op"]) == ([3, 5], "row_major", "transpose")
    assert "does not show" in report["skipped"][0]["reason"]


def test_a_folder_with_a_file_for_each_call_is_read_in_order_and_without_weights(tilecheck):
    (tilecheck.folder / "ops").mkdir()
    for number, name in ((10, "neg"), (9, "relu")):
        x = tensor(1, 2) | {"values": [[123.25, 456.5]]}
        entry = {"operation_name": f"ttnn.{name}", "args": [{"position": 0, "value": x}]}
        tilecheck.write(f"ops/{number}_{name}.json", entry | {"kwargs": {}})
    _, report = tilecheck.json("import", "ops", "--out", "calls", "--python", sys.executable)
    assert report["files"] == ["calls/0001-relu.json", "calls/0002-neg.json"]
    assert "123.25" not in (tilecheck.folder / report["files"][0]).read_text()


def test_a_capture_without_arguments_gives_the_calls_that_its_programs_show(tilecheck):
    capture = Capture().call("ttnn.repeat_interleave", [[4, 32]], [4, 96])
    capture.call("ttnn.topk", [[4, 64]], [4, 32])
    report, (case,) = imported(tilecheck, capture.text())
    assert (case["steps"][-1]["repeats"], case["steps"][-1]["dim"]) == (3, 1)
    assert "use end_graph_capture_to_file" in report["skipped"][0]["reason"]


def test_a_capture_takes_its_arguments_from_the_file_beside_it(tilecheck):
    arguments = {"0": str(tensor(4, 64)).replace("'", '"'), "dim": "0"}
    tilecheck.write("trace.python_io.json", [{"name": "ttnn.softmax", "arguments": arguments}])
    _, (case,) = imported(tilecheck, Capture().call("ttnn.softmax", [[4, 64]], [4, 64]).text())
    assert (case["steps"][-1]["op"], case["steps"][-1]["dim"]) == ("softmax", 0)


def test_a_call_that_hit_the_cache_comes_after_the_call_that_filled_it(tilecheck):
    capture = Capture().call("ttnn.neg", [[32, 64]], [32, 64])
    capture.call("ttnn.neg", [[64, 32]], [64, 32], hit=True).call("ttnn.neg", [[8, 8]], [8, 8])
    _, cases = imported(tilecheck, capture.text())
    shapes = [[step["shape"] for step in case["steps"] if "shape" in step] for case in cases]
    assert shapes == [[[32, 64]], [[32, 64], [64, 32]], [[8, 8]]]


CODE = "__import__('pathlib').Path('evaluated').touch()"


def test_nothing_in_a_file_is_evaluated(tilecheck):
    text = master_file(
        call("ttnn.softmax", X, dim=CODE),
        call("ttnn.softmax", X, **{f"dim={CODE},x": 1}),
        call("ttnn.relu", X, memory_config={"repr": CODE}),
        call("ttnn.matmul", X, tensor(96, 32), program_config={"repr": "dump_tensor(name='x')"}),
        call("ttnn.gelu", X, variant=f"GeluVariant.{CODE}"),
        call(f"ttnn.relu; {CODE}", X),
    )
    report, cases = imported(tilecheck, text)
    assert len(cases) + sum(each["count"] for each in report["skipped"]) == 6
    assert "__import__" not in json.dumps(cases) and "dump_tensor" not in json.dumps(cases)
    assert not (tilecheck.folder / "evaluated").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"program_config": {"object": "dump_tensor", "fields": {}}},
        {"program_config": {"object": "CoreGrid", "fields": {f"x={CODE},y": 1}}},
        {"program_config": {"enum": "os.system"}},
        {"program_config": {"enum": "DataType.__class__"}},
    ],
)
def test_a_recorded_step_names_only_known_classes(tilecheck, options):
    step = {"op": "ttnn.relu-recorded", "in": ["x"], "out": "y", "result_shapes": [[2]]}
    step |= {"args": [{"tensor": 0}], "options": options}
    file = tilecheck.case({"op": "input", "out": "x", "shape": [2]}, step)
    done = tilecheck("export", file, "--to", "ttnn", "--python", sys.executable)
    assert (done.returncode, done.stdout) == (2, "")
    assert "not known" in done.stderr or "not a name" in done.stderr


WHOLE = Capture().call("ttnn.neg", [[8, 8]], [8, 8]).text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n".join(WHOLE.splitlines()[:20]), "trace.json:20: the file is cut short"),
        ("", "trace.json: the file is empty"),
        (WHOLE.rstrip().removesuffix("]") + ",]", "not valid JSON"),
        ('{\n"graph": [}', "trace.json:2: "),
        ('{"name": "a package"}', "neither a graph capture"),
        ("[\n1, 2]", "trace.json:2: this is neither a graph capture"),
        ('{"version": 1, "steps": []}', "this is a case already"),
        ('[\n{"node_type": "function_start"}\n]', "trace.json:2: the entry that ends here"),
        ("[" * 100, "nested deeper than the limit"),
    ],
)
def test_a_bad_file_is_named_with_its_place(tilecheck, text, message):
    done = run_import(tilecheck, text)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not list(tilecheck.folder.glob("calls/*"))


def test_a_second_import_overwrites_nothing(tilecheck):
    first, _ = imported(tilecheck, master_file(call("ttnn.relu", X)))
    before = (tilecheck.folder / first["files"][0]).read_text()
    second, _ = imported(tilecheck, master_file(call("ttnn.relu", tensor(2, 2))))
    assert second["files"] != first["files"]
    assert (tilecheck.folder / first["files"][0]).read_text() == before


def test_a_call_that_never_returned_loses_no_later_call(tilecheck):
    capture = Capture().call("ttnn.neg", [[32, 64]], [32, 64])
    capture.call("ttnn.abs", [[32, 64]], [32, 64])
    del capture.nodes[-1]
    report, cases = imported(tilecheck, capture.call("ttnn.relu", [[8, 8]], [8, 8]).text())
    assert [case["steps"][-1]["op"] for case in cases] == ["neg", "relu"]
    assert report["skipped"] == [{"op": "ttnn.abs", "reason": "it did not return", "count": 1}]


def test_an_odd_convolution_is_skipped_alone(tilecheck):
    report, _ = imported(tilecheck, master_file(call("ttnn.conv2d", X, X), call("ttnn.relu", X)))
    assert (report["cases"], report["skipped"][0]["op"]) == (1, "ttnn.conv2d")


def test_a_second_import_repeats_no_case_and_tells_of_old_ones(tilecheck):
    imported(tilecheck, master_file(call("ttnn.neg", X), call("ttnn.relu", X)))
    done = run_import(tilecheck, master_file(call("ttnn.relu", X)))
    assert len(list((tilecheck.folder / "calls").iterdir())) == 2
    assert "1 other file" in done.stderr


@pytest.mark.parametrize(("dtype", "status"), [("BFLOAT16", 0), ("BFLOAT8_B", 1)])
def test_an_activation_of_a_block_float_operand_is_unjudged(tilecheck, dtype, status):
    silu = [{"type": "UnaryOpType", "repr": "UnaryOpType.SILU"}]
    other = tensor(1, 1, 64, 96, dtype=dtype)
    text = master_file(call("ttnn.multiply", X, other, input_tensor_b_activations=silu))
    _, (case,) = imported(tilecheck, text)
    from tilecheck._model.recorded import op_of_step

    accuracy = op_of_step(case["steps"][-1]).accuracy("bfloat16", ["bfloat16", dtype.lower()])
    assert (accuracy.atol > 1) == bool(status)
