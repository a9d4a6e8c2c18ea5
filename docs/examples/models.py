"""Three small models for TT-NN. `python models.py DIR` records the calls of each under DIR."""

import sys

import torch
import ttnn

import tilecheck

L1 = ttnn.L1_MEMORY_CONFIG


def tiled(device, *shape, dtype=ttnn.bfloat16):
    values = torch.randn(shape) / 4
    return ttnn.from_torch(values, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)


def decoder_layer(device, tokens=64, width=128, heads=4, kv_heads=2):
    depth = width // heads
    fast = ttnn.WormholeComputeKernelConfig(
        math_fidelity=ttnn.MathFidelity.LoFi, packer_l1_acc=True
    )
    ids = ttnn.from_torch(torch.randint(500, (1, tokens)), dtype=ttnn.uint32, device=device)
    table = ttnn.from_torch(torch.randn(500, width), dtype=ttnn.bfloat16, device=device)
    x = ttnn.unsqueeze_to_4D(ttnn.embedding(ids, table, layout=ttnn.TILE_LAYOUT))

    normed = ttnn.rms_norm(x, weight=tiled(device, 1, width), epsilon=1e-5)
    fused = ttnn.linear(
        normed,
        tiled(device, width, (heads + 2 * kv_heads) * depth, dtype=ttnn.bfloat8_b),
        bias=tiled(device, 1, (heads + 2 * kv_heads) * depth),
        core_grid=ttnn.CoreGrid(y=2, x=4),
        memory_config=L1,
    )
    q, k, v = ttnn.experimental.nlp_create_qkv_heads(
        fused, num_heads=heads, num_kv_heads=kv_heads, transpose_k_heads=False
    )
    cos, sin = tiled(device, 1, 1, tokens, depth), tiled(device, 1, 1, tokens, depth)
    turn = tiled(device, 1, 1, 32, 32)
    q = ttnn.experimental.rotary_embedding_llama(q, cos, sin, turn)
    k = ttnn.experimental.rotary_embedding_llama(k, cos, sin, turn)
    ttnn.fill_cache(tiled(device, 2, kv_heads, 128, depth), k, 1)
    chunks = ttnn.SDPAProgramConfig(
        compute_with_storage_grid_size=(4, 2), q_chunk_size=32, k_chunk_size=32
    )
    attended = ttnn.transformer.scaled_dot_product_attention(
        q, k, v, is_causal=True, program_config=chunks
    )
    x = x + ttnn.matmul(ttnn.experimental.nlp_concat_heads(attended), tiled(device, width, width))

    normed = ttnn.layer_norm(x, weight=tiled(device, 1, width), bias=tiled(device, 1, width))
    blocks = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(4, 2),
        in0_block_w=2,
        out_subblock_h=1,
        out_subblock_w=2,
        per_core_M=1,
        per_core_N=2,
        transpose_mcast=False,
        fused_activation=ttnn.UnaryWithParam(ttnn.UnaryOpType.SILU),
    )
    wide = tiled(device, width, 2 * width, dtype=ttnn.bfloat4_b)
    gate = ttnn.linear(normed, wide, program_config=blocks, compute_kernel_config=fast)
    up = ttnn.linear(normed, tiled(device, width, 2 * width), compute_kernel_config=fast)
    hidden = ttnn.mul(gate, up, dtype=ttnn.bfloat8_b)
    x = ttnn.add(x, ttnn.linear(hidden, tiled(device, 2 * width, width), dtype=ttnn.bfloat16))
    scores = ttnn.softmax(x[:, :, tokens - 1 :, :] * 0.5, dim=-1)
    return ttnn.argmax(ttnn.untilize(scores), dim=-1)


def resnet_block(device, side=14, channels=32):
    def convolved(x, size, activation=None):
        weight = ttnn.from_torch(torch.randn(channels, channels, 3, 3) / 16, dtype=ttnn.bfloat16)
        bias = ttnn.from_torch(torch.randn(1, 1, 1, channels), dtype=ttnn.bfloat16)
        config = ttnn.Conv2dConfig(
            weights_dtype=ttnn.bfloat8_b,
            activation=activation,
            shard_layout=ttnn.TensorMemoryLayout.HEIGHT_SHARDED,
        )
        return ttnn.conv2d(
            input_tensor=x,
            weight_tensor=weight,
            bias_tensor=bias,
            device=device,
            in_channels=channels,
            out_channels=channels,
            batch_size=1,
            input_height=size,
            input_width=size,
            kernel_size=(3, 3),
            stride=(1, 1),
            padding=(1, 1),
            conv_config=config,
        )

    image = torch.randn(1, channels, 2 * side, 2 * side)
    x = ttnn.permute(ttnn.from_torch(image, dtype=ttnn.bfloat16, device=device), (0, 2, 3, 1))
    x = ttnn.reshape(x, (1, 1, 4 * side * side, channels))
    x = ttnn.max_pool2d(x, 1, 2 * side, 2 * side, channels, [3, 3], [2, 2], [1, 1], [1, 1])
    x = ttnn.to_layout(ttnn.sharded_to_interleaved(x, L1), ttnn.TILE_LAYOUT)
    y = convolved(convolved(x, side, ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)), side)
    x = ttnn.to_memory_config(x, y.memory_config())
    y = ttnn.add_(y, x, activations=[ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)])
    pooled = ttnn.mean(ttnn.to_memory_config(y, ttnn.DRAM_MEMORY_CONFIG), dim=2, keepdim=True)
    return ttnn.linear(pooled, tiled(device, channels, 10), bias=tiled(device, 1, 10))


def mamba_step(device, users=32, width=64, states=32):
    projected = ttnn.linear(tiled(device, 1, 1, users, width), tiled(device, width, 2 * width))
    x, gate = ttnn.split(projected, width, dim=3)
    window = ttnn.concat([tiled(device, 3, 1, users, width), x], dim=0)
    x = ttnn.silu(ttnn.sum(window * tiled(device, 4, 1, 1, width), dim=0, keepdim=True))
    delta = ttnn.softplus(ttnn.linear(x, tiled(device, width, width)), beta=1.0, threshold=20.0)
    b, c = (ttnn.matmul(x, tiled(device, width, states)) for _ in range(2))

    delta = ttnn.repeat_interleave(delta, states, dim=3)
    decay = ttnn.exp(delta * ttnn.neg(ttnn.abs(tiled(device, 1, 1, 1, width * states))))
    drive = delta * ttnn.repeat(b, (1, 1, 1, width)) * ttnn.repeat_interleave(x, states, dim=3)
    state = ttnn.addcmul(drive, decay, tiled(device, 1, 1, users, width * states), value=1.0)
    terms = ttnn.reshape(state * ttnn.repeat(c, (1, 1, 1, width)), (1, users, width, states))
    y = ttnn.transpose(ttnn.transpose(ttnn.sum(terms, dim=3, keepdim=True), 2, 3), 1, 2)
    y = ttnn.multiply(y, gate, input_tensor_b_activations=[ttnn.UnaryOpType.SILU])
    return ttnn.typecast(y, ttnn.bfloat8_b)


MODELS = (decoder_layer, resnet_block, mamba_step)

if __name__ == "__main__":
    device = ttnn.CreateDevice(0, l1_small_size=16384)
    for model in MODELS:
        with tilecheck.record(f"{sys.argv[1]}/{model.__name__}"):
            model(device)
    ttnn.close_device(device)
