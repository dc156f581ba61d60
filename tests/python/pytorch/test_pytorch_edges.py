"""Edge values through many ops at once, against eager PyTorch. A failure names each wrong expression."""

import math
import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from exported import Function, call, save
from program import DEVICES, Ingot

NAN, INF = math.nan, math.inf
SMALL = [0.0, -0.0, 1e-20, -1e-6, 0.1, 0.5, -0.5, 0.999, 1, -1, 1.5, -2.5, 2, 3, -7, 8]
REALS = torch.tensor(
    [*SMALL, NAN, INF, -INF, 20, -70, 88, 1000, -65537.5, 2**24, 3e9, -1e10, 1e20, -1e30, 3e37]
)
INTEGERS = torch.tensor([0, 1, -1, 2, -3, 9, 255, -256, 50000, 100000, 2**24, 2**24 + 1, 2**31 - 1, -(2**31)])


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("edges"))


def difference(found, wanted, atol):
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"{found.dtype}{list(found.shape)} for {wanted.dtype}{list(wanted.shape)}"
    if wanted.is_floating_point():
        wrong = ~torch.isclose(found, wanted, rtol=1e-4, atol=atol, equal_nan=True)
    else:
        wrong = found != wanted
    if not wrong.any():
        return None
    return f"{found[wrong][:4].tolist()} for {wanted[wrong][:4].tolist()} at {wrong.nonzero()[:4].tolist()}"


def compare(ingot, expressions, *calls, atol=1e-37, decomposed=False):
    """Each call is a dict of the tensors that the expressions name. Semicolons and line ends part those."""
    texts = [text.strip() for text in expressions.replace("\n", ";").split(";") if text.strip()]

    def body(m, *inputs):
        names = {"torch": torch, "F": F, "nan": NAN, "inf": INF} | dict(zip(calls[0], inputs, strict=True))
        return [eval(text, names) for text in texts]

    inputs = [tuple(x.clone() for x in each.values()) for each in calls]
    model = ingot.export(save(Function(body), inputs, ingot.folder / "model.pt2", decomposed))
    failures = []
    for device in DEVICES:
        for found, given in zip(call(ingot, model, inputs, device), inputs, strict=True):
            for index, (text, wanted) in enumerate(zip(texts, body(None, *given), strict=True)):
                if problem := difference(found[f"output_{index}"], wanted, atol):
                    failures.append(f"{device}: {text} gives {problem}")
    assert not failures, "\n".join(failures)


def each(pattern, words):
    return "".join(
        pattern.replace("@", str(word)) + ";" for word in (words.split() if isinstance(words, str) else words)
    )


def test_functions_of_one_real(ingot):
    methods = """neg abs sign square reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan
    asin acos atan sinh cosh tanh asinh acosh atanh erf erfc floor ceil trunc frac round sigmoid relu isnan
    isinf isfinite nan_to_num logical_not bool half bfloat16"""
    layers = "relu6 hardtanh hardsigmoid leaky_relu elu celu selu softplus logsigmoid"
    others = """
    x.clamp(-1, 2); x.clamp(min=nan); x.clamp(3, 1); F.threshold(x, 0.5, -1); x.half().float()
    x.bfloat16().float(); x ** 2; x ** 0.5; x ** -0.5; x ** -1; x ** -2; x ** 0; x ** 5; 2 ** x; x * 0
    x / -0.0; x.round(decimals=-1); (x.sign() + 4.5).erfc().log()
    (2 ** x.clamp(-99, 99).round()).log2().floor(); x.half() == 0.1; F.silu(x.clamp(min=-50))
    F.silu(x.clamp(max=-200)); F.gelu(x.clamp(-1e30, -200), approximate="tanh")
    x.nan_to_num().clamp(-9e18, 9e18).long(); x.nan_to_num().clamp(-2e9, 2e9).int()
    torch.full_like(x, -0.0).reciprocal()
    """
    zeros = each("1 / x.@()", "neg floor ceil trunc round sqrt relu") + "1 / (x * 2); 1 / (x * -3)"
    compare(ingot, each("x.@()", methods) + each("F.@(x)", layers) + others + zeros, {"x": REALS})


def test_functions_of_two_reals(ingot):
    methods = "add sub mul maximum minimum atan2 eq ne lt le gt ge logical_and logical_xor"
    others = """
    x % y; x.fmod(y); x // y; 1 / (x // y); x.div(y, rounding_mode="trunc"); x / y; x ** y; x.clamp(min=y)
    x.lerp(y, 1.0); torch.where(x > y, x, y); x % 0.7; x // 0.1; x.fmod(-3)
    """
    # Without quotients that overflow, which PyTorch's vector and scalar kernels treat differently.
    x, y = REALS[:-3, None], torch.tensor([*SMALL[:2], *SMALL[3:], NAN, INF, -INF, 1000])
    compare(ingot, each("x.@(y)", methods) + others, {"x": x, "y": y})


def test_rows_of_special_reals(ingot):
    rows = [
        [3, NAN, 1, 2],
        [-INF] * 4,
        [INF, 1, -INF, 0],
        [0, -0.0, 0, -1],
        [NAN, 5, NAN, INF],
        [0, -70, -INF, -80],
    ]
    expressions = each(
        "x.@(-1)", "sum mean prod amax amin argmax argmin cumsum softmax log_softmax logsumexp var any all"
    )
    expressions += each(
        "x.@[0]", ["max(1)", "min(1)", "sort()", "sort(0, True)", "topk(2)", "topk(3, largest=False)"]
    )
    expressions += each(
        "x.@[1]", ["max(1)", "min(-2)", "sort(stable=True)", "sort(stable=True, descending=True)"]
    )
    expressions += each("torch.linalg.vector_norm(x, @, -1)", "0 1 2 3 inf -inf")
    expressions += (
        "F.max_pool1d(x[None], 2); F.avg_pool1d(x[None], 2); F.adaptive_max_pool1d(x[None], 3); x.any(dim=())"
    )
    compare(ingot, expressions, {"x": torch.tensor(rows)})


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_query_that_sees_no_key(ingot, decomposed):
    torch.manual_seed(0)
    seen = torch.tensor([[True, False, True], [False] * 3, [True] * 3])
    expressions = """
    F.scaled_dot_product_attention(q, q, q, seen); (q @ q.mT).masked_fill(~seen, -inf).softmax(-1) @ q
    (q @ q.mT * 50).masked_fill(~seen, -1e9).softmax(-1) @ q
    (q @ q.mT).masked_fill(~seen, -3e38).masked_fill(~seen[0], -3e38).softmax(-1) @ q
    """
    compare(
        ingot, expressions, {"q": torch.randn(1, 2, 3, 4), "seen": seen}, atol=1e-5, decomposed=decomposed
    )


@pytest.mark.parametrize("decomposed", [False, True])
def test_int64(ingot, decomposed):
    expressions = """
    a * b; a + b; a - b; -a; a.abs(); a.square(); a ** 3; a ** 9; a ** b.clamp(-2, 70); 3 ** a.clamp(0, 45)
    a.relu(); a * b % 1000003; a * b // (b | 1); (a * b).div(b | 1, rounding_mode="trunc")
    (a * b).fmod(b | 1); a // (b | 1); a * 6364136223846793005 + 1442695040888963407; a * b * a % (2**61 - 1)
    (a * b) ^ a; (a * b) & -256; ~(a * b); a * b > 2**31; a * b == 2500000000; a * b <= a; a < 2**40
    (a * b).bool(); (a * b).sign(); (a * b).float(); a * b / 7; (a * b).int(); (a * b).to(torch.uint8)
    (a * b).clamp(-(2**40), 2**33); (a * b).maximum(a); a.add(b, alpha=70000); torch.where(a > b, a * b, a)
    a.masked_fill(a > 0, 2**63 - 1); a.masked_fill(a < 0, 2.5); torch.full_like(a, 2**53 + 1)
    (a * b).T[1:, ::2].flip(0); torch.cat([a * b, a], 1); F.pad(a * b, (1, -1), value=7); (a * b).tril()
    b.outer(b); (a * b)[b % 3]; (a * b).index_copy(1, b[:1], a)
    b.index_add(0, b % 2, b % 99) if False else b.diff(n=2); a.sum(); (a * b).sum(0); b.cumsum(0)
    (a * b).cumsum(1); b[1:].prod(); (a * b).amax(1); (a * b).argmin(0); (a * b).max(); b.sort()[0]
    b.argsort(descending=True); b.topk(3)[0]; (a * b).sort(stable=True)[1]; (a * b).topk(2, 0, False)[0]
    torch.arange(50000, 50003) ** 2 + a; torch.tensor([70000]) * 70000 + a; a.int().addcmul(a.int(), b)
    a * b.shape[0]; torch.linspace(0, 49, 50, dtype=torch.long); F.hardtanh(a, -5, 2**24 + 1)
    a.floor() + a.ceil() + a.round()
    """.replace("b.index_add(0, b % 2, b % 99) if False else ", "")
    compare(ingot, expressions, {"a": INTEGERS[:, None], "b": INTEGERS}, decomposed=decomposed)


def test_random_integer_expressions(ingot):
    choose = random.Random(0).choice
    forms = """(@+@) (@-@) (@*@) (@*@) (@//(@|1)) (@%(@|1)) (@&@) (@^@) @.maximum(@) @.minimum(@)
    torch.where(@<@,@,@) (-@) @.abs() (@*1000003) (@%1000) (@&65535) @.clamp(-9,70000) @.cumsum(-1)
    @.sum(0,True) @.int() @.short()"""

    def expression(depth):
        if depth == 0:
            return choose(["a", "b", "(b>0).long()", "torch.arange(14)"])
        first, *rest = choose(forms.split()).split("@")
        return first + "".join(expression(depth - 1) + part for part in rest)

    # Without the lowest integer, whose quotient by -1 stops PyTorch.
    values = INTEGERS.clamp(min=1 - 2**31)
    compare(ingot, ";".join(expression(3) for _ in range(40)), {"a": values[:, None], "b": values})


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32], ids=str)
def test_narrow_integers_wrap(ingot, dtype):
    expressions = """
    a * b; a + b; a - b; -a; a.abs(); ~a; a ** 5; a * 100 // 3; a % -3; a // (b | 2); a + 300; a * b > a
    a == 511; a > -1; b.sum(); b.cumsum(0); b.cumsum(0, dtype=b.dtype); b.sort()[0]; a.long() * b; a / 300
    a.asin(); a.atanh(); 1 - a; b.index_add(0, b.long() % 2, b); a.maximum(b.long().sum())
    """
    compare(ingot, expressions, {"a": INTEGERS[:, None].to(dtype), "b": INTEGERS.to(dtype)})


def test_truth_values(ingot):
    expressions = """
    b.diff(); b.diff(n=2); b.diff(n=3, prepend=b); a + b; a * b; a ^ b; a > b; a.maximum(b); a + 1; a * 2.5
    a & True; a == 2; b.sum(); b.sum(dtype=torch.bool); b.prod(); b.cumsum(0); b.sort()[0]; b.max(0)[1]
    b.sign(); b.masked_fill(a[1], 2); b.index_put((b.long(),), b, accumulate=True); torch.where(a, b, 3)
    F.pad(b, (1, 1), value=1); a.add(b, alpha=False); (b * 2 - 1)[:2].sum(dtype=torch.bool)
    """
    compare(
        ingot,
        expressions,
        {"a": torch.tensor([[False], [True]]), "b": torch.tensor([False, True, False, True, True])},
    )


def test_pads_that_cut(ingot):
    amounts = [(-1, 1), (2, -1), (-1, -2), (0, -1), (-2, 2), (1, -1, -1, 2)]
    expressions = "".join(
        each(f"F.pad(x, {pad}, '@')", "constant reflect replicate circular") for pad in amounts
    )
    compare(ingot, expressions, *({"x": torch.arange(4.0 * width).view(1, 4, width)} for width in (9, 7)))


def test_negative_dimensions(ingot):
    torch.manual_seed(0)
    expressions = each("x.@(DIM)", "sum amax argmax cumsum softmax logsumexp flip unsqueeze squeeze any")
    expressions += """
    x.sort(DIM)[1]; x.topk(1, DIM)[0]; x.roll(1, DIM); x.repeat_interleave(2, DIM); torch.stack([x, -x], DIM)
    torch.cat([x, -x], DIM); x.select(DIM, -1); x.narrow(DIM, -1, 1); x.unbind(DIM)[-1]; x.movedim(DIM, 0)
    x.unfold(DIM, 1, 1); x.index_select(DIM, i); x.index_fill(DIM, i - 1, 5); x.gather(DIM, (x * 0).long())
    x.diff(1, DIM, x); x.norm(dim=DIM); F.cosine_similarity(x, x + 1, DIM); F.normalize(x, dim=DIM)
    torch._weight_norm(x, x[:1, :1, :1], DIM)
    """
    expressions = ";".join(expressions.replace("DIM", str(dim)) for dim in (-1, -2, -3))
    compare(ingot, expressions, {"x": torch.randn(3, 1, 4), "i": torch.tensor([0])}, atol=1e-6)


@pytest.mark.parametrize("dim", [-2, -1, None])
def test_weight_norm(ingot, dim):
    torch.manual_seed(0)
    layer, x = nn.utils.parametrizations.weight_norm(nn.Linear(2, 3), dim=dim), torch.randn(1, 2)
    found = call(ingot, save(layer, [(x,)], ingot.folder / "model.pt2"), [(x,)])[0]["output_0"]
    torch.testing.assert_close(found, layer(x))


@pytest.mark.parametrize("widths", [[4], [5, 3, 23], [130]], ids=str)
def test_interpolation_by_factors(ingot, widths):
    torch.manual_seed(0)
    expressions = ""
    for factor in (0.7, 1.2, 2.1):
        start = f"scale_factor={factor}, mode='@'"
        expressions += each(f"F.interpolate(x, {start})", "nearest nearest-exact bilinear bicubic")
        expressions += each(f"F.interpolate(x, {start}, align_corners=True)", "bilinear bicubic")
        expressions += each(f"F.interpolate(x[0], {start})", "nearest nearest-exact linear")
        expressions += each(f"F.interpolate(x[None], {start})", "nearest nearest-exact trilinear")
    calls = [{"x": torch.randn(1, 2, 4, width)} for width in ([9, *widths] if len(widths) > 1 else widths)]
    compare(ingot, expressions, *calls, atol=1e-4)


def test_layers_with_special_reals(ingot):
    torch.manual_seed(0)
    x = torch.randn(3, 2, 6, 6)
    x[0, 0, 1, 1], x[1, 1, 5, 0] = NAN, INF
    expressions = """
    F.max_pool2d(x, 3, 2, 1, ceil_mode=True); F.avg_pool2d(x, 3, 2, 1, True, False)
    F.adaptive_avg_pool2d(x, (4, 1)); F.layer_norm(x, (6,)); F.rms_norm(x, (6,)); F.group_norm(x, 2)
    x @ x[2, 0]; x.tril(); x * (x > 0); x.std(-1); F.linear(x, torch.arange(12.0).view(2, 6) - 5).relu()
    F.conv2d(x, torch.ones(3, 2, 3, 3), padding=1).relu(); F.interpolate(x, scale_factor=2)
    F.prelu(x, torch.tensor([0.0, 2.0])); F.hardswish(x); F.mish(x); F.glu(x)
    """
    compare(ingot, expressions, {"x": x}, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_other_precisions(ingot, dtype):
    expressions = """
    x == 0.1; x > 0.1; x.long(); x.float(); x.half().float(); x * 2; x.sort()[0]; x.clamp(-1, 0.1)
    x.abs().argmax(); torch.full_like(x, 0.1) == x; x.masked_fill(x < 0, -inf)
    torch.arange(2047, 2052).to(x.dtype).long()
    """
    compare(ingot, expressions, {"x": torch.tensor([0.1, -3, 257, 2049, 60000, 0], dtype=dtype)})
