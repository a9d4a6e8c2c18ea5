"""`check`, on PyTorch in this process."""

import json
import math
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

import declared_ops  # noqa: E402
from tilecheck import axis, check, choice, declare, integer, real, tensor, within  # noqa: E402

X = {"x": tensor("... n")}
BF16 = {"x": tensor("n", dtypes=["bfloat16"])}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failure_of(op, cases=60, **options):
    with pytest.raises(AssertionError) as failed:
        check(op, cases=cases, seed=1, **options)
    return str(failed.value)


def run_pasted(message, folder):
    first = message.split("-" * 100)[0]
    (folder / "test_pasted.py").write_text(first.split("The shrunk call:")[1].lstrip())
    command = [sys.executable, "-I", "-m", "pytest", "-q", "test_pasted.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("name", "cases", "most_elements"),
    [
        ("scan", 200, 1001),
        ("top", 20, 3),
        ("conv", 20, 10),
        ("attention", 20, 10),
        ("lookup", 60, 5000),
        ("join", 40, 4),
        ("update", 20, 3),
        ("product", 30, 258),
    ],
)
def test_a_mistake_is_found_and_its_twin_passes(name, cases, most_elements, tmp_path):
    report = check(getattr(declared_ops, name), cases=cases, seed=1)
    # Ordinary data cannot judge a product of thousands of bfloat16 terms.
    assert report.refused == 0 and report.judged_calls > (0.7 if name == "product" else 0.9) * cases

    message = failure_of(getattr(declared_ops, f"{name}_wrong"), cases)
    [saved] = (tmp_path / "tilecheck-out").glob("*.json")
    steps = json.loads(saved.read_text())["steps"]
    assert sum(math.prod(step["shape"]) for step in steps if step["op"] == "input") <= most_elements
    assert (
        f"# Observed on torch {torch.__version__}" in message and "import tilecheck" not in message
    )
    pasted = run_pasted(message, tmp_path)
    assert pasted.returncode == 1 and "AssertionError" in pasted.stdout, pasted.stdout


def test_a_saved_failure_runs_first_and_the_pasted_test_passes_after_the_fix(tmp_path):
    def shifted(offset):
        return declare("shift", inputs=X, run=lambda x: x + offset, reference=lambda x: x + 1)

    message = failure_of(shifted(2), cases=5)
    assert "wrong_value:shift" in failure_of(shifted(2), cases=0)
    assert run_pasted(message.replace("offset = 2", "offset = 1"), tmp_path).returncode == 0
    check(shifted(1), cases=5)


def test_constraints_hold_in_every_call():
    seen = []

    def run(x, ids, k, mode):
        assert x.shape[1] % 24 == 0 and x.shape[2] == 3 * k and 8 <= k <= x.shape[0]
        assert x.min() >= 2 and x.max() < 3 and ids.min() >= 0 and ids.max() < len(x)
        seen.append((x.shape, mode))
        return x[ids]

    op = declare(
        "narrow",
        inputs={
            "x": tensor("v 24*d 3*k", low=2, high=3),
            "ids": tensor("i", ["uint32"], low=0, high="v"),
        },
        attributes={"k": integer(8, "v"), "mode": choice(None, torch.float32, (1, 2))},
        accepts=lambda i, k: i != k,
        run=run,
        reference=lambda x, ids: x[ids],
        exact=True,
    )
    assert check(op, cases=60, seed=1).refused == 0
    assert {mode for _, mode in seen} == {None, torch.float32, (1, 2)}
    assert len(set(seen)) > 15


@pytest.mark.parametrize(
    ("accuracy", "allowed", "too_much"),
    [
        (None, lambda x: x * 1.005, lambda x: x * 1.03),
        (within(rtol=0.1), lambda x: x * 1.08, lambda x: x * 1.12),
        (within(atol=1), lambda x: x + 0.25, lambda x: x + 1.5),
        ({"bfloat16": within(ulps=4)}, lambda x: x * 1.011, lambda x: x * 1.05),
        (within(roundings=8), lambda x: x * 1.03, lambda x: x * 1.3),
        (within(), lambda x: x + 0, lambda x: x * 1.005),
    ],
)
def test_an_accuracy_allows_so_much_and_no_more(accuracy, allowed, too_much):
    options = {"inputs": BF16, "reference": lambda x: x, "accuracy": accuracy}
    check(declare("near", run=allowed, **options), cases=20, seed=1)
    assert "wrong_value:far" in failure_of(declare("far", run=too_much, **options), 20)


def test_float32_inputs_get_bfloat16s_allowance_only_if_it_is_stated():
    def narrow(factor, **stated):
        return declare(
            "narrow",
            inputs={"x": tensor("n", dtypes=["float32"])},
            run=lambda x: (x * factor).bfloat16().float(),
            reference=lambda x: x,
            accuracy=within(roundings=1, ulps=1, **stated),
        )

    check(narrow(1, in_bfloat16=True), cases=20, seed=1)
    failure_of(narrow(1), 20, out="unstated")
    failure_of(narrow(1.04, in_bfloat16=True), 20, out="wrong")


def test_a_rounded_intermediate_result_is_allowed_for():
    def cancels(x):
        return 1 - x.sigmoid()

    check(declare("cancels", inputs=BF16, run=cancels, reference=cancels), cases=40, seed=1)
    failure_of(declare("off", inputs=BF16, run=lambda x: 1.03 - x.sigmoid(), reference=cancels), 20)


def test_values_that_cancel_may_differ_by_a_rounding():
    def mixed(a, b):
        return a + 0.965 * (b - a)

    inputs = {
        name: tensor("256 64", ["bfloat16"], low=-end, high=end)
        for name, end in [("a", 64), ("b", 1)]
    }
    check(declare("mixed", inputs=inputs, run=mixed, reference=mixed), cases=10, seed=1)
    failure_of(
        declare("off", inputs=inputs, run=lambda a, b: a + 0.93 * (b - a), reference=mixed), 2
    )


def test_errors_that_are_each_small_may_not_all_lean_one_way():
    op = declare(
        "leaning",
        inputs={"x": tensor("4096 64", dtypes=["bfloat16"], low=-1, high=1)},
        run=lambda x: x.float().sum(1) + 0.037,
        reference=lambda x: x.sum(1),
        accuracy=within(roundings=1),
    )
    assert "each element of t1 could be right" in failure_of(op, 3)


def test_among_equal_values_no_index_may_stand_twice():
    def twice(x):
        values, indices = x.topk(2)
        return values, indices[[0, 0]] if values[0] == values[1] else indices

    options = {
        "inputs": {"x": tensor("4", ["int32"], low=0, high=3)},
        "reference": lambda x: x.topk(2),
    }
    assert "wrong_value:twice" in failure_of(declare("twice", run=twice, **options))


def test_allows_takes_other_right_answers_only():
    options = {
        "inputs": BF16,
        "reference": lambda x: x.abs(),
        "allows": lambda y, x: torch.equal(y.abs(), x.abs()),
    }
    check(declare("any_sign", run=lambda x: x.clone(), **options), cases=10, seed=1)
    failure_of(declare("twice", run=lambda x: 2 * x, **options), 10)


def test_without_a_reference_the_twins_judge(tmp_path):
    report = check(declare("steady", inputs=X, run=lambda x: x.max(-1)), cases=20, seed=1)
    assert report.judged_calls >= 20 and report.unjudged_calls == 0
    message = failure_of(declare("noisy", inputs=X, run=lambda x: x + torch.rand(x.shape)), 5)
    assert "unstable:noisy" in message
    assert "AssertionError" in run_pasted(message, tmp_path).stdout


def test_an_input_must_stay_as_it_is():
    op = declare("careless", inputs=X, run=lambda x: x.neg_().clone(), reference=lambda x: -x)
    assert "clobbered" in failure_of(op, 10)


def test_a_result_must_outlast_the_next_call(tmp_path):
    def into_one_buffer(x, buffers={}):  # noqa: B006
        return buffers.setdefault((x.shape, x.dtype), x.clone()).copy_(x)

    op = declare("thrifty", inputs=X, run=into_one_buffer, reference=lambda x: x, exact=True)
    message = failure_of(op, 30)
    assert message.startswith("clobbered")
    assert "AssertionError" in run_pasted(message, tmp_path).stdout


def test_a_call_that_cannot_be_written_as_code_says_why():
    state = {"generator": torch.Generator()}
    op = declare("opaque", inputs=X, run=lambda x: x + len(state), reference=lambda x: x)
    message = failure_of(op, 3)
    assert '{"op": "opaque"' in message and "no pytest for wrong_value:opaque" in message


def test_a_reference_that_says_nothing_is_no_pass():
    op = declare("blind", inputs=X, run=lambda x: x, reference=lambda x: x * math.nan)
    with pytest.raises(RuntimeError, match="nothing was judged"):
        check(op, cases=5)


def test_refusing_everything_is_no_pass():
    def refuse(x):
        raise RuntimeError("not on a Sunday")

    with pytest.raises(RuntimeError, match="not on a Sunday"):
        check(declare("shy", inputs=X, run=refuse, reference=lambda x: x), cases=5)


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (
            {"reference": lambda x: x[5, 5, 5, 5, 5, 5, 5]},
            "the reference of slip raised IndexError",
        ),
        ({"run": lambda x: x.no_such_method()}, "the run of slip raised AttributeError"),
        ({"accepts": lambda n: n / 0}, "the accepts of slip raised ZeroDivisionError"),
    ],
)
def test_an_exception_names_its_line(functions, words):
    [function] = functions.values()
    op = declare("slip", inputs=X, **{"run": lambda x: x, "reference": lambda x: x, **functions})
    with pytest.raises(
        ValueError, match=f"test_declared.py:{function.__code__.co_firstlineno}: {words}"
    ):
        check(op, cases=5)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (lambda: {"inputs": {"x": tensor("n", dtypes=["bf16"])}}, "unknown dtype 'bf16'"),
        (lambda: {"inputs": {"x": tensor("n ...")}}, "only in front"),
        (lambda: {"inputs": {"x": tensor("n, m")}}, "is no number, name or formula"),
        (lambda: {"inputs": {"x": tensor("n", high="v")}}, "names 'v', which is no dim"),
        (lambda: {"dims": {"m": integer(1, 4)}}, "which no shape or range uses"),
        (lambda: {"dims": {"n": integer(9, 4)}}, "is empty"),
        (lambda: {"dims": {"n": integer(1, "n")}}, "depend on each other"),
        (lambda: {"attributes": {"dim": axis("y")}}, "names none of the inputs"),
        (
            lambda: {"attributes": {"scale": real(0, 1)}},
            r"run cannot be called as run\(x, scale=\)",
        ),
        (lambda: {"attributes": {"scale": 2}}, "must be an integer, real, choice or axis"),
        (lambda: {"in_place": "y"}, "which is no input"),
        (lambda: {"run": lambda x: (x, x)}, "should give 1 of the backend's tensors"),
        (lambda: {"accepts": lambda n: False}, "no call of slip could be drawn"),
    ],
)
def test_a_mistake_in_a_declaration_names_its_place(parts, words):
    with pytest.raises(ValueError, match=rf"test_declared.py:\d+: .*{words}"):
        check(
            declare(
                "slip", **{"inputs": X, "run": lambda x: x, "reference": lambda x: x, **parts()}
            )
        )
