"""An op with a mistake in it, and its declaration. See docs/guide/my-op.md."""

import torch

from tilecheck import check, declare, tensor

BLOCK = 32


def running_sum(x):
    """The cumulative sum along the last dim, one block at a time."""
    sums, carry = [], 0
    for block in x.split(BLOCK, dim=-1):
        sums.append(block.cumsum(-1) + carry)
        carry = block.sum(-1, keepdim=True)
    return torch.cat(sums, dim=-1)


my_op = declare(
    "running_sum",
    inputs={"x": tensor("... n", dtypes=["float32"])},
    run=running_sum,
    reference=lambda x: x.cumsum(-1),
)


def test_running_sum():
    check(my_op, seed=1)
