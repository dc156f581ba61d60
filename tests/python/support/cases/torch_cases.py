"""Small modules that between them use the ATen ops that Ingot imports, at several sizes each."""

import math

import torch
from torch import nn
from torch.nn import functional as F

from exported import Case, Function

CASES = {}
SIZES = [(3, 7), (1, 12), (4, 5)]


def case(inputs, sizes=SIZES, parts=dict):
    def register(body):
        CASES[body.__name__] = Case(lambda: Function(body, **parts()), inputs, sizes)
        return body

    return register


def rows(batch, length):
    return (torch.randn(batch, length, 8),)


def rows_and_ids(batch, length):
    return torch.randn(batch, length, 8), torch.randint(0, 8, (batch, length))


def images(batch, length):
    return (torch.randn(batch, 4, length + 6, 10),)


def trained(module):
    """Moves a norm off its neutral start."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    return module


@case(rows)
def arithmetic(m, x):
    y, positive, unit = x[:, :1], x.abs() + 0.5, x.tanh() * 0.9
    functions = "neg sign square exp exp2 expm1 sin cos atan sinh cosh asinh erf floor ceil trunc frac round"
    return (
        [getattr(x, name)() for name in functions.split()],
        [
            getattr(positive, name)()
            for name in ("reciprocal", "sqrt", "rsqrt", "log", "log2", "log10", "log1p")
        ],
        (unit.tan(), unit.asin(), unit.acos(), unit.atanh(), (positive + 1).acosh()),
        (
            torch.add(x, y, alpha=2),
            1 - x,
            x * y,
            x / positive,
            2 / positive,
            x % 0.75,
            x.fmod(-0.75),
            x // 0.5,
        ),
        (x**2, x**3, positive**-0.5, positive**y, 2**x, x.maximum(y), torch.min(x, y), x.atan2(y)),
        (x.clamp(-0.5, 0.5), x.clamp(min=y), x.lerp(y, 0.3), x.addcmul(y, y, value=2), x.log().nan_to_num(7)),
        (x / x.shape[1] ** 0.5, x * x.shape[0], x.double().sum(-1), x.shape[1] * 2),
    )


@case(rows, parts=lambda: {"prelu": nn.PReLU()})
def activations(m, x):
    names = (
        "relu relu6 sigmoid tanh silu gelu hardtanh hardsigmoid hardswish leaky_relu elu celu selu softplus"
    )
    x = x * 3
    return (
        [getattr(F, name)(x) for name in [*names.split(), "logsigmoid", "mish", "glu"]],
        (F.gelu(x, approximate="tanh"), F.threshold(x, 0.5, -1), m.prelu(x), x * torch.sigmoid(1.702 * x)),
        (x.softmax(1), x.log_softmax(-1), x.softmax(0)),
    )


@case(rows_and_ids)
def integers(m, x, ids):
    signed, mask = ids - 4, x > 0
    return (
        (signed // 3, signed % 3, signed.div(3, rounding_mode="trunc"), signed / 3, signed.abs(), signed**2),
        (ids & 5, ids | 1, ids ^ 3, ~ids, ids * 0.5, 2**ids, signed.clamp(-1, 2), signed.to(torch.uint8)),
        (ids == 3, ids != 3, ids < 3, ids <= 2.5, ids >= 3, x[..., 0] > signed),
        (~mask, mask & (x < 1), mask | (x < -1), mask.logical_xor(x.abs() > 1), mask + mask, mask.sum(1)),
        (
            mask.any(-1),
            mask.all(1),
            (x * 3).long(),
            signed.bool(),
            mask.float(),
            x.log().isnan(),
            (1 / ids).isinf(),
        ),
        (
            x.masked_fill(mask, -math.inf),
            torch.where(mask, x, 2),
            torch.where(ids > 3, 1, -1),
            F.one_hot(ids, 8),
        ),
        (ids.cumsum(1), ids.amax(1), ids.argmax(), ids.sort(stable=True), ids.diff(dim=1)),
    )


@case(rows)
def reductions(m, x):
    y = x.transpose(1, 2)
    return (
        (
            x.sum(),
            x.sum((0, 2)),
            y.mean(1, keepdim=True),
            x.mean((1, 2)),
            x.prod(-1),
            x.amin((0, 1)),
            x.max(),
        ),
        (x.max(1), y.min(-1, keepdim=True), x.argmax(1), x.argmin(), x.var(1), x.std((1, 2), correction=0)),
        (torch.var_mean(x, -1), x.norm(dim=1), torch.linalg.vector_norm(x, 1, -1), F.normalize(x, 3, 1)),
        (x.logsumexp(1), y.cumsum(2), x.topk(3), x.topk(2, 1, largest=False), x.sort(1, descending=True)),
        (x.argsort(-1), F.cosine_similarity(x, x[:, :1], -1), x[:, :1].expand_as(x).sum(1)),
    )


@case(rows)
def views(m, x):
    batch, length, _ = x.shape
    heads = x.view(batch, length, 2, 4).permute(0, 2, 1, 3)
    return (
        (heads, heads.reshape(batch * 2, -1), heads.flatten(1, 2) + 1, x.permute(2, 0, 1).reshape(4, -1)),
        (x[:, 1:], x[:, :-1], x[:, -2:], x[:, ::2], x[:, 1::3, 2:7:2], x[:, -1], x[0], x[..., None, 3]),
        (x[:, length // 2 :], x.narrow(1, length - 3, 2), x.split(3, -1), x.chunk(2, 2), x.unbind(2)[5]),
        (
            x.mT,
            x.movedim(0, -1),
            x[0].T,
            x.unsqueeze(1).expand(-1, 3, -1, -1),
            x.unflatten(2, (4, 2)).squeeze(2),
        ),
        (
            x.unfold(1, 3, 2),
            x[:, :4].diagonal(1, 1, 2),
            x.as_strided((batch, 2, 3), (length * 8, 4, 2), 1),
            x,
        ),
    )


@case(rows)
def joining(m, x):
    y = x.transpose(1, 2)
    return (
        (torch.cat([x, x * 2], 1), torch.cat([y, torch.ones_like(y[:, :2])], 1), torch.stack([x, -x], -1)),
        (
            x.repeat(2, 1, 3),
            x.tile(2),
            x.repeat_interleave(2, 1),
            x.flip(1, 2),
            x.roll((2, -1), (1, 2)),
            x.roll(3),
        ),
        (F.pad(x, (1, 2, 3, 0), value=4), F.pad(x, (-1, 2, 1, -2))),
        [F.pad(y, (2, 3), mode) for mode in ("reflect", "replicate", "circular")],
        (F.pixel_shuffle(y[..., None], 2), F.pixel_unshuffle(x[..., None].expand(-1, -1, -1, 2), 2)),
    )


@case(rows)
def creation(m, x):
    batch, length, _ = x.shape
    steps = torch.arange(length)
    return (
        (steps, torch.arange(2, length * 2, 3), torch.arange(0, 1, 0.25), torch.linspace(-1, 1, 5)),
        (
            torch.zeros(batch, 2),
            x.new_ones(length),
            torch.full((2, length), 2.5),
            torch.full_like(steps, batch),
        ),
        (torch.eye(length), x.tril(), torch.ones(length, length).triu(1), torch.tensor([1.0, 2.0]) * batch),
        (torch.meshgrid(steps, torch.arange(3), indexing="ij"), torch.hann_window(8) * x, torch.ones(2, 3)),
    )


@case(rows_and_ids, parts=lambda: {"table": nn.Embedding(8, 6), "order": torch.tensor([5, 0, 2])})
def indexing(m, x, ids):
    batch = torch.arange(x.shape[0])[:, None]
    steps, chosen = torch.arange(x.shape[1]), ids[..., None]
    return (
        (m.table(ids), m.table(steps % 8), m.table(m.order), x.index_select(2, m.order), x[..., m.order - 4]),
        (x[batch, steps, ids], x[batch, :, ids[:, :2]], x[:, steps, ids[0]], x[0].T[ids]),
        (x.gather(2, chosen), x.gather(1, ids[:, :2, None] % 4)),
        (x.scatter(2, chosen, 9.0), x.scatter_add(1, chosen % 3, x), x.scatter(2, chosen, -x)),
        (x.index_copy(2, m.order, x[..., :3]), x.index_add(2, m.order % 2, x[..., :3], alpha=2)),
        (
            x[0, :4].take_along_dim(chosen[0, :4], 1),
            x.index_fill(2, m.order, 1),
            x.index_put((batch, steps, ids), x[..., 0], accumulate=True),
        ),
        (x.slice_scatter(x[:, :2], 1, 1, 5, 2), x.select_scatter(x[:, 0], 1, -1)),
    )


@case(rows)
def in_place(m, x):
    y = x * 2
    early, flat, copied = y[:, 1], y.view(-1), y.mT.contiguous()
    y[:, 1:3] = 5
    y[..., 0] += x[..., 1]
    y[0, -1].relu_()
    y.mT[:, 2].mul_(3)
    y.chunk(2, -1)[1].add_(1)
    y[y > 4.5] = -1
    flat[3] = 9
    copied.zero_()
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        z = torch.zeros_like(y)
        z[:, ::2] = y[:, ::2]
    return y, early + 1, copied, z


@case(rows)
def converted_in_place(m, x):
    y = x * 2
    y.to(torch.float32).clamp_(max=1)
    y.double().add_(100)
    return y


def matrices():
    return {"linear": nn.Linear(8, 5), "weight": nn.Parameter(torch.randn(8, 8)), "low": torch.randn(8, 2)}


@case(rows, parts=matrices)
def products(m, x):
    return (
        (m.linear(x), m.linear(x.transpose(0, 1)), m.linear(x[0, 0]), x @ m.weight, m.weight @ x.mT),
        (
            x @ (m.weight + m.low @ m.low.T),
            x @ x.mT,
            x.mT @ x,
            x[:, None] @ x.mT,
            x @ x[0, 0],
            x[0, 0] @ x.mT,
        ),
        (torch.addmm(m.weight[0], x[0], m.weight, beta=2, alpha=0.5), torch.baddbmm(x[..., :1], x, x.mT)),
        (
            torch.einsum("bti,bsi->bts", x, x),
            torch.einsum("...i,ij,jk", x, m.weight, m.low),
            x[0, 0].outer(x[0, 1]),
        ),
        (torch.einsum("bti->ib", x), F.silu(m.linear(x)) * m.linear(x), F.linear(x, x[0])),
    )


def norm_layers():
    layers = {
        "layer": nn.LayerNorm(10),
        "rms": nn.RMSNorm(10, 1e-6),
        "batch": nn.BatchNorm2d(4),
        "group": nn.GroupNorm(2, 4),
        "instance": nn.InstanceNorm2d(4, affine=True),
    }
    return {name: trained(layer) for name, layer in layers.items()}


@case(images, parts=norm_layers)
def norms(m, x):
    return (
        [layer(x + 3) for layer in m.children()],
        F.layer_norm(x[:, :, :5], (5, 10)),
        F.layer_norm(x.mT[..., :4], (4,)),
    )


def convolution_layers():
    return {
        "plain": nn.Sequential(
            nn.Conv2d(4, 6, 3, 2, 1), trained(nn.BatchNorm2d(6)), nn.ReLU(), nn.Conv2d(6, 3, 1)
        ),
        "dilated": nn.Conv2d(4, 5, (3, 2), (1, 2), (2, 0), (2, 1), bias=False),
        "same": nn.Conv2d(4, 4, (3, 5), padding="same", padding_mode="reflect"),
        "grouped": nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 6, 3, groups=2)),
        "depthwise": nn.Conv2d(4, 8, 3, 2, 1, groups=4),
        "transposed": nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
        "sound": nn.Sequential(
            nn.Flatten(2), nn.Conv1d(4, 6, 5, 3), nn.Conv1d(6, 6, 3, groups=6), nn.ConvTranspose1d(6, 2, 4, 2)
        ),
        "volume": nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Conv3d(2, 3, (2, 3, 2), (1, 2, 1), 1)),
        "patches": nn.Unfold(3, padding=1, stride=2),
    }


@case(images, parts=convolution_layers)
def convolutions(m, x):
    return [layer(x) for layer in m.children()], F.conv2d(x, x[:1, :, :2, :2])


@case(images)
def pools(m, x):
    return (
        (
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, 2, dilation=2),
            F.max_pool1d(x[:, 0], 3, 2, ceil_mode=True),
        ),
        (F.avg_pool2d(x, 2), F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), F.avg_pool3d(x[:, None], 2)),
        (F.avg_pool1d(x[:, 0], 3, 3, 1, ceil_mode=True), F.adaptive_avg_pool2d(x, 1)),
        (F.adaptive_avg_pool2d(x[:, :, :7], (3, 4)), F.adaptive_max_pool2d(x[:, :, :7], (2, 5))),
    )


@case(images, [(2, 3), (1, 3), (3, 3)])
def resampling(m, x):
    return (
        [F.interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear", "bicubic")],
        (
            F.interpolate(x, (5, 13), mode="bilinear", align_corners=True),
            F.interpolate(x, (4, 15), mode="nearest-exact"),
        ),
        (F.interpolate(x[:, 0], scale_factor=1.5, mode="linear"), F.interpolate(x, (12, 7))),
    )


def recurrent_layers():
    return {
        "lstm": nn.LSTM(8, 5, 2, batch_first=True, bidirectional=True),
        "gru": nn.GRU(8, 5, batch_first=True),
        "cell": nn.LSTMCell(8, 5),
    }


@case(rows, [(2, 3)], recurrent_layers)
def recurrent(m, x):
    return m.lstm(x), m.gru(x), m.cell(x[:, 0])


def attention_layers():
    return {
        "encoder": nn.TransformerEncoderLayer(8, 2, 16, batch_first=True),
        "heads": nn.MultiheadAttention(8, 2, batch_first=True),
    }


@case(rows_and_ids, parts=attention_layers)
def attention(m, x, ids):
    q = x.unflatten(2, (4, 2)).transpose(1, 2)
    k, v = q[:, :2] * 2, q[:, 2:].flip(-1)
    seen = (ids > 2) | (torch.arange(x.shape[1]) == 0)
    return (
        (
            m.encoder(x, src_key_padding_mask=~seen),
            m.heads(x, x[:, :3], x[:, :3], key_padding_mask=~seen[:, :3]),
        ),
        F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
        F.scaled_dot_product_attention(q, q, q, (ids > 5)[:, None, :, None], scale=0.3),
        F.scaled_dot_product_attention(x, x[:, 1:], x[:, 1:, :3]),
    )


def block_parts():
    layers = {name: nn.Linear(8, 8) for name in ("q", "k", "v", "out", "gate", "up")}
    return layers | {"gain": torch.rand(8), "shift": torch.rand(8)}


@case(rows, parts=block_parts)
def spelled_out(m, x):
    y = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * m.gain
    q, k, v = (layer(y).unflatten(2, (2, 4)).transpose(1, 2) for layer in (m.q, m.k, m.v))
    future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
    weights = (q @ k.mT / 2).masked_fill(future, -math.inf).softmax(-1)
    x = x + m.out((weights @ v).transpose(1, 2).flatten(2))
    y = (x - x.mean(-1, keepdim=True)) / torch.sqrt(x.var(-1, correction=0, keepdim=True) + 1e-5)
    y = m.gain * y + m.shift
    gate = m.gate(y)
    y = gate * torch.sigmoid(gate) * m.up(y)
    y = 0.5 * y * (1 + torch.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))
    return y * 0.5 * (1 + torch.erf(y / math.sqrt(2)))


class Decoder(nn.Module):
    """Keeps keys and values in buffers, which it slices at a position that it reads from a tensor."""

    CONTEXT = 16

    def __init__(self, reads_all=False):
        super().__init__()
        self.reads_all = reads_all  # older PyTorch cannot trace the other way
        self.embedding = nn.Embedding(50, 32)
        self.norm = trained(nn.RMSNorm(32, 1e-6))
        self.qkv = nn.Linear(32, 64)
        self.head = nn.Linear(32, 50, bias=False)
        self.head.weight = self.embedding.weight
        self.register_buffer("keys", torch.zeros(1, 2, self.CONTEXT, 8))
        self.register_buffer("values", torch.zeros(1, 2, self.CONTEXT, 8), persistent=False)
        self.register_buffer("calls", torch.tensor(10))

    def forward(self, ids, position):
        length, start = ids.shape[1], position.item()
        torch._check(start >= 0)
        torch._check(start + length <= self.CONTEXT)
        places = torch.arange(length) + position
        x = self.embedding(ids) + torch.sin(places[:, None] * torch.linspace(0, 1, 32))
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (8, 8)).transpose(1, 2).split([4, 2, 2], 1)
        self.keys.narrow(2, start, length).copy_(k)
        self.values.index_copy_(2, places, v)
        self.calls += 1
        end = self.CONTEXT if self.reads_all else start + length
        k, v = (cache.narrow(2, 0, end).repeat_interleave(2, 1) for cache in (self.keys, self.values))
        future = torch.arange(end) > places[:, None]
        weights = (q @ k.mT / 8**0.5).masked_fill(future, -math.inf).softmax(-1)
        return self.head(x + (weights @ v).transpose(1, 2).flatten(2)), self.calls * 1


def tokens(length, position):
    return torch.randint(0, 50, (1, length)), torch.tensor([position])


CASES["decoder"] = Case(Decoder, tokens, [(3, 0), (5, 3), (1, 8), (1, 9), (6, 10), (2, 4)])
CASES["decoder_of_whole_cache"] = Case(lambda: Decoder(reads_all=True), tokens, CASES["decoder"].sizes)
