"""An op made of copy_pages.cpp, with a plain test and a property test. See docs/metal.md."""

from pathlib import Path

import pytest
import torch
import ttnn

from tilecheck import check, declare, tensor

KERNEL = str(Path(__file__).with_name("copy_pages.cpp"))
CORES = 4


def copy_pages(x):
    y = ttnn.allocate_tensor_on_device(x.spec, x.device())
    pages, page_bytes = x.buffer_num_pages(), x.buffer_aligned_page_size()
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(CORES - 1, 0))])
    arguments = ttnn.RuntimeArgs()
    for core in range(CORES):
        share = [pages * core // CORES, pages * (core + 1) // CORES]
        arguments[core][0] = [x.buffer_address(), y.buffer_address(), *share]
    source, target = (ttnn.TensorAccessorArgs(t).get_compile_time_args() for t in (x, y))
    kernel = ttnn.KernelDescriptor(
        kernel_source=KERNEL,
        core_ranges=cores,
        compile_time_args=[page_bytes, *source, *target],
        runtime_args=arguments,
        config=ttnn.ReaderConfigDescriptor(),
    )
    page = ttnn.CBFormatDescriptor(buffer_index=0, data_format=x.dtype, page_size=page_bytes)
    buffer = ttnn.CBDescriptor(total_size=page_bytes, core_ranges=cores, format_descriptors=[page])
    program = ttnn.ProgramDescriptor(kernels=[kernel], semaphores=[], cbs=[buffer])
    return ttnn.generic_op([x, y], program)


my_copy = declare(
    "my_copy",
    inputs={"x": tensor("... h w")},
    run=copy_pages,
    reference=lambda x: x,
    exact=True,
)


@pytest.fixture(scope="module")
def device():
    opened = ttnn.open_device(device_id=0)
    yield opened
    ttnn.close_device(opened)


def test_one_shape(device):
    x = torch.randn(128, 128, dtype=torch.bfloat16)
    y = copy_pages(ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device))
    assert torch.equal(ttnn.to_torch(y), x)


def test_random_shapes(device):
    check(my_copy, device=device, cases=10, seed=1)
