"""A NumPy backend that greets as Tensix. Its argument names a mistake of large calls."""

import sys

import numpy as np

from tilecheck import Tensor, serve

MISTAKE = sys.argv[1] if len(sys.argv) > 1 else ""
OPS = ["sum", "mean", "matmul", "softmax", "layer_norm", "group_norm"]


def stored(values, dtype):
    values = np.asarray(values, np.float32)
    if dtype == "float32":
        return values
    bits = values.view(np.uint32)
    rounded = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000, np.uint32)
    return np.where(np.isnan(values), values, rounded.view(np.float32))


def terms_kept(k):
    if MISTAKE == "last_term" and k >= 256:
        return k - 1
    return (k - 1) // 32 * 32 if MISTAKE == "last_tile" and k > 32 else k


def reduce(step, x):
    if x.ndim == 0:
        return x
    k = x.shape[step["dim"]]
    total = x.take(range(terms_kept(k)), step["dim"]).sum(
        step["dim"], keepdims=step.get("keepdim", False)
    )
    return total / k if step["op"] == "mean" else total


def matmul(a, b):
    kept = terms_kept(a.shape[-1])
    return a[..., :kept] @ (b[:kept] if b.ndim == 1 else b[..., :kept, :])


def normalise(step, x, weight=None, bias=None):
    groups = step.get("num_groups")
    sets = x.reshape(len(x), x.shape[2], groups, -1) if groups else x
    axes = (1, 3) if groups else -1
    deviation = np.sqrt(sets.var(axes, keepdims=True) + step.get("epsilon", 1e-5))
    y = ((sets - sets.mean(axes, keepdims=True)) / deviation).reshape(x.shape)
    return y if weight is None else y * weight.ravel() + bias.ravel()


def softmax(x, dim):
    powers = np.exp(x - x.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)


def calculate(step, x, *others):
    if step["op"] == "matmul":
        return matmul(x, *others)
    if step["op"] in ("sum", "mean"):
        return reduce(step, x)
    if x.size == 0:
        return x
    x = np.atleast_1d(x)
    y = softmax(x, step["dim"]) if step["op"] == "softmax" else normalise(step, x, *others)
    is_wide = x.shape[step.get("dim", -1)] >= 1024
    return y * {"negated": -1, "zeros": 0}.get(MISTAKE, 1) if is_wide else y


class Backend:
    def __init__(self):
        self.tensors = {}

    def describe(self):
        return {"arithmetic": "tensix", "ops": OPS, "dtypes": ["bfloat16", "float32"]}

    def run(self, step, result, data):
        if step["op"] == "input":
            values = np.frombuffer(data, np.float32)
        else:
            values = calculate(step, *(self.tensors[n][0].astype(np.float64) for n in step["in"]))
        values = stored(values, result["dtype"]).reshape(result["shape"])
        self.tensors[step.get("out") or step["into"]] = values, result["dtype"]

    def fetch(self, name):
        values, dtype = self.tensors[name]
        return Tensor(list(values.shape), dtype, values.tobytes())

    def reset(self):
        self.tensors.clear()


np.seterr(all="ignore")
serve(Backend)
