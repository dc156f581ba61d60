"""Modules that do what the 25 of ExecuTorch's Metal tests do. Its custom ops are spelled out."""

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention as sdpa

from exported import Case, Function


def random(*shapes):
    return lambda: tuple(torch.randn(shape) for shape in shapes)


def plain(body, *shapes):
    return Case(lambda: Function(lambda m, *inputs: body(*inputs)), random(*shapes))


def int4(rows, inputs, outputs, bias=False):
    """Its weights are numbers that 4 bits in groups of 32 can hold, so that rounding them loses nothing."""

    def make():
        layer = nn.Linear(inputs, outputs, bias)
        codes = torch.randint(-8, 8, (outputs, inputs // 32, 32))
        codes[..., 0] = -8
        layer.weight.data = (codes / 2 ** torch.randint(7, 10, (outputs, inputs // 32, 1))).flatten(1)
        return layer

    return Case(make, random((rows, inputs)))


def heads(x, count=4):
    return x.unflatten(-1, (count, -1)).transpose(1, 2)


def shared_heads(x):
    return heads(x, 1).expand(-1, 4, -1, -1)


def chosen_experts():
    def body(m, x, experts):
        return (m.weight[experts] @ x[..., None]).squeeze(-1)

    def inputs():
        return torch.randn(4, 64), torch.tensor([3, 0, 3, 1])

    return Case(lambda: Function(body, weight=nn.Parameter(torch.randn(4, 24, 64) / 8)), inputs)


def gated_delta_rule(m, q, k, v, decay, beta):
    outputs = []
    for step in range(q.shape[1]):
        key = nn.functional.normalize(k[:, step], dim=-1)[..., None, :]
        m.state.mul_(decay[:, step, :, None, None].sigmoid())
        error = (v[:, step] - (m.state * key).sum(-1)) * beta[:, step, :, None].sigmoid()
        m.state.add_(error[..., None] * key)
        outputs.append((m.state * q[:, step, :, None]).sum(-1))
    return torch.stack(outputs, 1)


def voxtral_convolutions():
    return nn.Sequential(
        nn.Conv1d(128, 160, 3, padding=1), nn.GELU(), nn.Conv1d(160, 160, 3, 2, 1), nn.GELU()
    )


QKV = [(2, 4, 16, 64)] * 3
PACKED = [(2, 19, 256)] * 3
SHARED = [(2, 5, 256), (2, 19, 64), (2, 19, 64)]

MODULES = {
    "add": plain(torch.add, (10,), (10,)),
    "mm": plain(torch.mm, (3, 4), (4, 5)),
    "mm_weight_param": Case(
        lambda: Function(lambda m, x: x.mm(m.weight), weight=nn.Parameter(torch.randn(4, 5))), random((3, 4))
    ),
    "linear_nobias": Case(lambda: nn.Linear(7, 101, bias=False), random((127, 7))),
    "linear_bias": Case(lambda: nn.Linear(7, 101), random((127, 7))),
    "linear_nobias_int4": int4(127, 128, 256),
    "linear_bias_int4": int4(127, 128, 256, bias=True),
    "linear_int4_qmv_impl": int4(1, 640, 8198),
    "linear_int4_qmv_impl_small_odd": int4(1, 32, 3),
    "linear_int4_qmv_impl_small_even": int4(1, 32, 10),
    "conv1d_nobias": Case(lambda: nn.Conv1d(3, 5, 3, bias=False), random((2, 3, 10))),
    "conv1d_bias": Case(lambda: nn.Conv1d(3, 5, 3, padding=1), random((2, 3, 10))),
    "conv1d_voxtral": Case(voxtral_convolutions, random((1, 128, 100))),
    "sdpa": plain(sdpa, *QKV),
    "sdpa_add": plain(lambda q, k, v: sdpa(q, k, v) + sdpa(k, v, q), *QKV),
    "sdpa_strided": plain(lambda q, k, v: sdpa(heads(q), heads(k), heads(v)), *PACKED),
    "sdpa_strided_broadcast": plain(
        lambda q, k, v: sdpa(heads(q), shared_heads(k), shared_heads(v)), *SHARED
    ),
    "sdpa_strided_broadcast_attn_mask": plain(
        lambda q, k, v, mask: sdpa(heads(q), shared_heads(k), shared_heads(v), mask), *SHARED, (1, 1, 5, 19)
    ),
    "sdpa_contiguous_causal": plain(lambda q, k, v: sdpa(q, k, v, is_causal=True), *QKV),
    "sdpa_strided_causal": plain(lambda q, k, v: sdpa(heads(q), heads(k), heads(v), is_causal=True), *PACKED),
    "sdpa_head_dim_256": plain(sdpa, *[(1, 2, 9, 256)] * 3),
    "narrow_last_dim": plain(lambda x: x.narrow(-1, 0, 8) * x.narrow(-1, 8, 8), (2, 4, 16)),
    "topk": Case(
        lambda: Function(lambda m, x: x.topk(4)),
        lambda: (torch.stack([torch.randperm(64) / 8 for _ in range(3)]),),
    ),
    "gather_qmv": chosen_experts(),
    "gated_delta_rule": Case(
        lambda: Function(gated_delta_rule, state=torch.zeros(1, 2, 16, 16)),
        random(*[(1, 4, 2, 16)] * 3, *[(1, 4, 2)] * 2),
        [(), ()],
    ),
}
