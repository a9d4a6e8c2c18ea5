"""What TT-NN's functions give, with their own parameters. `export` copies these.

Each stands below those that it uses. They also run on tensors that have only a shape, so no branch
may depend on a value. A call that TT-NN would refuse may raise anything.
"""

from typing import Any

import torch
import torch.nn.functional as F

from tilecheck._catalogue.torch_helpers import (
    affine,
    normalised,
    on_planes,
)


def after(x: Any, activations: Any) -> Any:
    """Each is a name, and then any parameters."""
    for each in [activations] if isinstance(activations, str) else activations or []:
        name, *words = each.split()
        numbers = [float(word) for word in words]
        name = {"recip": "reciprocal", "gelu_approx": "gelu"}.get(name, name)
        if name in ("softplus", "leaky_relu", "elu"):
            x = getattr(F, name)(x, *numbers)
        elif name in ("relu", "relu6", "silu", "gelu", "mish", "hardswish", "hardsigmoid"):
            x = getattr(F, name)(x)
        elif name in (
            "sigmoid",
            "tanh",
            "exp",
            "log",
            "sqrt",
            "rsqrt",
            "reciprocal",
            "square",
            "neg",
            "abs",
        ):
            x = getattr(torch, name)(x)
        else:
            raise ValueError(f"the activation {name} is not known")
    return x


def like_copy(input_tensor: Any, *placement: Any) -> Any:
    return input_tensor


def like_typecast(input_tensor: Any, *dtypes: Any) -> Any:
    assert input_tensor.is_floating_point(), "integers are converted only by the built-in op"
    assert all("float" in dtype for dtype in dtypes), "integers are made only by the built-in op"
    return input_tensor


def like_to_layout(input_tensor: Any, layout: str = "", *placement: Any) -> Any:
    return input_tensor


def like_filled(value: float, input_tensor: Any, *placement: Any, layout: str = "") -> Any:
    return torch.full_like(input_tensor, value)


def like_unary(name: str, input_tensor: Any) -> Any:
    return after(input_tensor, name)


def like_softplus(input_tensor: Any, *, beta: float = 1.0, threshold: float = 20.0) -> Any:
    return F.softplus(input_tensor, beta, threshold)


def like_clamp(input_tensor: Any, min: Any = None, max: Any = None) -> Any:
    return input_tensor.clamp(min, max)


def like_binary(
    name: str,
    input_tensor_a: Any,
    input_tensor_b: Any,
    *,
    activations: Any = None,
    input_tensor_a_activations: Any = None,
    input_tensor_b_activations: Any = None,
) -> Any:
    a = after(input_tensor_a, input_tensor_a_activations)
    b = after(torch.as_tensor(input_tensor_b), input_tensor_b_activations)
    return after(getattr(torch, name)(a, b), activations)


def like_where(predicate: Any, true_value: Any, false_value: Any) -> Any:
    return torch.where(predicate != 0, true_value, false_value)


def like_addcmul(a: Any, b: Any, c: Any, *, value: float = 1.0) -> Any:
    return a + value * b * c


def like_plus_one(input_tensor: Any, *cores: Any, skip_negative_entries: bool = False) -> Any:
    return input_tensor + 1


def like_matmul(
    input_tensor_a: Any,
    input_tensor_b: Any,
    *,
    bias: Any = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    activation: Any = None,
) -> Any:
    a = input_tensor_a.mT if transpose_a else input_tensor_a
    b = input_tensor_b.mT if transpose_b else input_tensor_b
    return after(affine(a @ b, None, bias), activation)


def like_norm(
    centred: bool,
    input_tensor: Any,
    *,
    epsilon: float = 1e-12,
    weight: Any = None,
    bias: Any = None,
    residual_input_tensor: Any = None,
) -> Any:
    x = affine(input_tensor, None, residual_input_tensor)
    # In row-major layout these come as rows of 32.
    weight, bias = (None if row is None else row.reshape(x.shape[-1]) for row in (weight, bias))
    return affine(normalised(x, -1, epsilon, centred), weight, bias)


def like_batch_norm(
    input: Any,
    *,
    running_mean: Any,
    running_var: Any,
    training: bool = False,
    eps: float = 1e-5,
    momentum: float = 0.1,
    weight: Any = None,
    bias: Any = None,
) -> Any:
    assert not training, "it would update its statistics"
    return affine((input - running_mean) / (running_var + eps).sqrt(), weight, bias)


def like_softmax(input_tensor: Any, dim: int = -1) -> Any:
    return input_tensor.softmax(dim)


def like_scale_mask_softmax(input_tensor: Any, scale: Any = None, mask: Any = None) -> Any:
    return affine(input_tensor, scale, mask).softmax(-1)


def like_attention_softmax(
    input_tensor: Any, *, head_size: int = 1, attention_mask: Any = None
) -> Any:
    return like_scale_mask_softmax(input_tensor, head_size**-0.5, attention_mask)


def like_reduction(
    name: str, input_tensor: Any, dim: Any = None, keepdim: bool = False, *, scalar: float = 1.0
) -> Any:
    dims = list(range(input_tensor.dim())) if dim is None else dim
    return getattr(torch, name)(input_tensor * scalar, dims, keepdim)


def like_fast_reduce_nc(input: Any, *, dims: list[int]) -> Any:
    return input.sum(dims, keepdim=True)


def like_argmax(input_tensor: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return input_tensor.argmax(dim, keepdim)


def like_topk(
    input_tensor: Any, k: int = 32, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    assert sorted, "its results may come in any order"
    return tuple(input_tensor.topk(k, dim, largest))


def like_reshape(input_tensor: Any, shape: list[int], padded_shape: Any = None) -> Any:
    if padded_shape == list(input_tensor.shape) and min(shape) > 0:
        return input_tensor[tuple(map(slice, shape))]
    return input_tensor.reshape(shape)


def like_squeeze(input_tensor: Any, dim: Any = None) -> Any:
    return input_tensor.squeeze() if dim is None else input_tensor.squeeze(dim)


def like_unsqueeze(input_tensor: Any, dim: int) -> Any:
    return input_tensor.unsqueeze(dim)


def like_unsqueeze_to_4d(input_tensor: Any) -> Any:
    return input_tensor.reshape([1] * (4 - input_tensor.dim()) + list(input_tensor.shape))


def like_permute(input_tensor: Any, dims: list[int]) -> Any:
    return input_tensor.permute(dims)


def like_transpose(input_tensor: Any, dim1: int, dim2: int) -> Any:
    return input_tensor.transpose(dim1, dim2)


def like_concat(tensors: Any, dim: int = 0, *, groups: int = 1) -> Any:
    pieces = zip(*(x.chunk(groups, dim) for x in tensors), strict=True)
    return torch.cat([piece for group in pieces for piece in group], dim)


def like_stack(tensors: Any, dim: int = 0) -> Any:
    return torch.stack(tensors, dim)


def like_split(input_tensor: Any, split_size: Any, dim: int = 0) -> Any:
    return input_tensor.split(split_size, dim)


def like_chunk(input_tensor: Any, chunks: int, dim: int = 0) -> Any:
    return input_tensor.chunk(chunks, dim)


def like_slice(input_tensor: Any, slice_start: Any, slice_end: Any, slice_step: Any = None) -> Any:
    assert all(end <= n for end, n in zip(slice_end, input_tensor.shape, strict=True))
    steps = slice_step or [1] * len(slice_end)
    return input_tensor[tuple(map(slice, slice_start, slice_end, steps))]


def like_untilize_with_unpadding(input_tensor: Any, output_tensor_end: list[int]) -> Any:
    ends = [last + 1 for last in output_tensor_end]
    return like_slice(input_tensor, [0] * len(ends), ends)


def like_pad(input_tensor: Any, padding: Any, value: float) -> Any:
    return F.pad(input_tensor, [n for pair in reversed(padding) for n in pair], value=value)


def like_repeat(input_tensor: Any, repeat_dims: list[int]) -> Any:
    return input_tensor.repeat(repeat_dims)


def like_repeat_interleave(input_tensor: Any, repeats: int, dim: int) -> Any:
    # Old versions of PyTorch need the size for a tensor with no data.
    size = repeats * input_tensor.shape[dim]
    return input_tensor.repeat_interleave(repeats, dim, output_size=size)


def like_upsample(input_tensor: Any, scale_factor: Any, *, mode: str = "nearest") -> Any:
    planes = input_tensor.permute(0, 3, 1, 2)
    return F.interpolate(planes, scale_factor=scale_factor, mode=mode).permute(0, 2, 3, 1)


def like_embedding(
    input_tensor: Any,
    weight: Any,
    *,
    layout: str = "",
    padding_idx: Any = None,
    embeddings_type: str = "generic",
) -> Any:
    assert embeddings_type != "binary"
    ids = input_tensor.flatten(0, -2) if input_tensor.dim() > 2 else input_tensor
    return weight.flatten(0, -2)[ids]


def like_gather(input: Any, dim: int, index: Any) -> Any:
    return input.gather(dim, index)


def like_scatter(input: Any, dim: int, index: Any, src: Any) -> Any:
    assert index.shape[dim] <= input.shape[dim] and index.shape == src.shape
    return input.scatter(dim, index, src)


def as_image(x: Any, *extents: int) -> Any:
    assert x.shape[-1] == extents[-1], "its channels are padded"
    return x.reshape(extents)


def with_margins(image: Any, padding: list[int]) -> Any:
    top, bottom, left, right = padding if len(padding) == 4 else padding[:1] * 2 + padding[1:] * 2
    return F.pad(image, (0, 0, left, right, top, bottom))


def like_conv2d(
    *,
    input_tensor: Any,
    weight_tensor: Any,
    in_channels: int,
    out_channels: int,
    batch_size: int,
    input_height: int,
    input_width: int,
    kernel_size: list[int],
    stride: Any = (1, 1),
    padding: Any = (0, 0),
    dilation: Any = (1, 1),
    groups: int = 1,
    bias_tensor: Any = None,
    activation: Any = None,
) -> Any:
    assert list(weight_tensor.shape) == [out_channels, in_channels / groups, *kernel_size]
    image = as_image(input_tensor, batch_size, input_height, input_width, in_channels)
    bias = None if bias_tensor is None else bias_tensor.reshape(out_channels)
    padded = with_margins(image, list(padding))
    return after(
        on_planes(F.conv2d, padded, weight_tensor, bias, stride, 0, dilation, groups), activation
    )


def like_max_pool2d(
    input_tensor: Any,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool = False,
) -> Any:
    image = as_image(input_tensor, batch_size, input_h, input_w, channels)
    return on_planes(F.max_pool2d, image, kernel_size, stride, padding, dilation, ceil_mode)


def like_avg_pool2d(
    input_tensor: Any,
    batch_size: int,
    input_h: int,
    input_w: int,
    channels: int,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Any = None,
) -> Any:
    image = as_image(input_tensor, batch_size, input_h, input_w, channels)
    window = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return on_planes(F.avg_pool2d, image, *window)
