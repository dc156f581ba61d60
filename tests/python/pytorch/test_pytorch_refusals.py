"""A call is refused where PyTorch would raise or take another branch, or where Ingot could not be right."""

import json
import re
from collections import namedtuple

import pytest
import torch
from torch import nn
from torch.export import Dim

from exported import Function, assert_matches, call, call_arguments, edited, saved

Pair = namedtuple("Pair", "first second")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="Pair")


def refusal(ingot, model, *inputs):
    flags, _ = call_arguments(ingot, model, [inputs])
    return ingot.call("call", model, "--device", "cpu", *flags, status=2).stderr.splitlines()[-1]


def assert_runs(ingot, model, module, *inputs):
    assert_matches(call(ingot, model, [inputs]), [module(*inputs)], 1e-5)


@pytest.mark.parametrize(
    ("condition", "same", "other"),
    [
        (lambda n: n != 4, 5, 4),
        (lambda n: n - 2 != 0, 4, 2),
        (lambda n: n // 4 != 1, 9, 5),
        (lambda n: n % 3 == 0, 6, 1),
        (lambda n: n & 1 == 1, 5, 4),
        (lambda n: n**0.5 < 2.1, 4, 5),
    ],
)
def test_a_branch_on_a_size(ingot, condition, same, other):
    module = Function(lambda m, x: x + 1 if condition(x.shape[0]) else x - 1)
    model = ingot.export(saved(ingot, module, torch.ones(3), dynamic_shapes=(({0: Dim.AUTO},),)))
    assert_runs(ingot, model, module, torch.ones(same))
    assert f"inputs_0.dim0 is {other}, and the model" in refusal(ingot, model, torch.ones(other))


class Nested(nn.Module):
    def forward(self, xs, fixed, named, count, *, extra):
        tensors = xs[0], xs[1].second, named["It's"], named[3], extra
        return (
            sum(x.sum() if x.shape[0] % 2 else -x.sum() for x in tensors) + (count if count != 7 else fixed),
        )


@pytest.mark.parametrize("strict", [False, True])
def test_branches_on_nested_inputs(ingot, strict):
    def nest(a, b, c, d, e, count, extra):
        return ([a, Pair(b, c)], 2, {"It's": d, 3: e}, count), {"extra": extra}

    any_size = {0: Dim.AUTO}
    args, kwargs = nest(*[torch.ones(3) for _ in range(5)], 5, torch.ones(3))
    (xs, _, named, count), _ = nest(*[any_size] * 5, Dim.AUTO, None)
    shapes = {"xs": xs, "fixed": None, "named": named, "count": count, "extra": any_size}
    model = ingot.export(saved(ingot, Nested(), *args, kwargs=kwargs, dynamic_shapes=shapes, strict=strict))
    good = [
        torch.ones(5),
        torch.ones(4),
        torch.ones(7),
        torch.ones(9),
        torch.ones(3),
        torch.tensor(8),
        torch.ones(5),
    ]
    args, kwargs = nest(*good)
    assert_matches(call(ingot, model, [good]), [Nested()(*args, **kwargs)], 1e-5)
    for index in (0, 2, 3, 4, 5, 6):
        bad = torch.tensor(7) if index == 5 else torch.ones(4)
        assert "the model was exported for" in refusal(ingot, model, *good[:index], bad, *good[index + 1 :])


@pytest.mark.parametrize(
    "guard", ["L['y'].size()[0] != 4", "math.tan(L['input'].size()[0]) > 0", "L['input'].size()[1] > 0"]
)
def test_a_guard_that_cannot_be_checked(ingot, guard):
    archive = saved(ingot, nn.ReLU(), torch.ones(3), dynamic_shapes=({0: Dim.AUTO},))
    archive = edited(
        archive, "model.json", lambda text: json.dumps(json.loads(text) | {"guards_code": [guard]})
    )
    message = ingot.refusal("export", archive, "-o", ingot.folder / "refused.ingot")
    assert guard in message and "cannot check" in message


def test_a_squeeze_that_would_drop_the_batch(ingot):
    module = Function(lambda m, x: x.squeeze())
    model = ingot.export(saved(ingot, module, torch.ones(3, 1, 2), dynamic_shapes=(({0: Dim.AUTO},),)))
    assert_runs(ingot, model, module, torch.ones(4, 1, 2))
    assert "would drop another dimension" in refusal(ingot, model, torch.ones(1, 1, 2))


def asserting(m, x, n):
    torch._assert_async((x > 0).all(), "x must be positive")
    torch._assert_async(x.sum() < 100)
    count = n.item()
    torch._check(count != 5)
    torch.sym_constrain_range(count, min=1, max=8)
    torch._check(count % 4 != 3)
    return x * count


@pytest.mark.parametrize("decomposed", [False, True])
def test_assertions(ingot, decomposed):
    module, x = Function(asserting), torch.ones(2)
    program = torch.export.export(module, (x, torch.tensor(2)))
    torch.export.save(program.run_decompositions() if decomposed else program, ingot.folder / "model.pt2")
    # PyTorch saves a stock message for a scalar, unless a pass has put the assertion into the graph.
    stock = rb"Runtime assertion failed for expression Ne\(u0, 5\)[^\"]*"
    archive = edited(
        ingot.folder / "model.pt2", "model.json", lambda text: re.sub(stock, b"five is unlucky", text)
    )
    model = ingot.export(archive)
    assert_runs(ingot, model, module, x, torch.tensor(4))
    assert "x must be positive" in refusal(ingot, model, torch.tensor([-1.0, 2]), torch.tensor(2))
    if not decomposed:  # which drops an assertion without a message
        assert "an assertion of the model fails" in refusal(ingot, model, x * 60, torch.tensor(2))
    for count, message in (5, "five is unlucky"), (9, "from 1 up to 8"), (7, "% 4) != 3"):
        assert message in refusal(ingot, model, x, torch.tensor(count))


def as_double(value):
    return torch.tensor([value], dtype=torch.float64)


@pytest.mark.parametrize(
    ("body", "good", "bad", "message"),
    [
        (lambda m, x: 7 // x, [2], [0], "divides an integer by zero"),
        (lambda m, x: torch.arange(4.0)[x * x], [1], [65536], "was given the index 2147483647"),
        (lambda m, x: m.total.add_(x * x) + 0, [3], [50000], "self.total needs over 32 bits"),
        (lambda m, x: x + (x * x).item(), [3], [65536], ".item() needs over 32 bits"),
        (lambda m, x: x.index_add(0, x * 0, x), [3], [2**30], "may need over 32 bits"),
        (lambda m, x: x.double() % 10, [13], [2**24 + 1], "beyond 2^24"),
        (lambda m, x: (x * 3).long(), as_double(2.5), as_double(2**23 + 1), "beyond 2^24"),
        (lambda m, x: x.log(), as_double(2), as_double(1e300), "computes float64 as float32"),
        (lambda m, x: x - 1e9, as_double(2), as_double(1e9 + 1), "computes float64 as float32"),
        (lambda m, x: x.exp().log(), as_double(2), as_double(100), "overflows float32"),
        (lambda m, x: x + 1, torch.ones(1, dtype=torch.uint8), [300], "holds 300, and the model takes U8"),
    ],
)
def test_values_that_cannot_be_computed(ingot, body, good, bad, message):
    def module():
        return Function(body, total=torch.zeros(1, dtype=torch.long))

    model = ingot.export(saved(ingot, module(), torch.as_tensor(good)))
    assert_runs(ingot, model, module(), torch.as_tensor(good))
    assert message in refusal(ingot, model, torch.as_tensor(bad))
