"""Modules with torch.cond and torch.while_loop. Calls take each branch, and loop never, once and often."""

import torch
from torch import cond, nn, while_loop

from exported import Case, Function


def zero():
    return torch.zeros((), dtype=torch.long)


def rows_and_number(rows, number):
    return torch.randn(rows, 8), torch.tensor(number)


def case(body, sizes=((3, 1), (5, 0), (2, 4), (6, 3)), **parts):
    """`parts` are made anew for each module."""
    return Case(
        lambda: Function(body, **{name: make() for name, make in parts.items()}), rows_and_number, sizes
    )


def linear():
    return nn.Linear(8, 8)


def repeat(count, step, *values):
    """Applies `step` to the values so many times."""
    return while_loop(lambda i, *_: i < count, lambda i, *xs: (i + 1, *step(*xs)), (zero(), *values))[1:]


def layers(m, x, n):
    skipped = m.first(x).relu()
    y = cond(n > 1, lambda x: m.shared(x) * x.shape[0], lambda x: x.cos(), (x + skipped,))
    bias = m.last(skipped)
    (y,) = repeat(n, lambda y: ((m.shared(y) + bias).tanh(),), y)
    return y + skipped


def several_results(m, x, n):
    def then(x, n):
        return x.t().contiguous(), x.argmax(1) + n * 2**40, x > 0, x.sum()

    def otherwise(x, n):
        return (x.t() * 2).contiguous(), x.argmin(1), x < 0, x.mean()

    turned, places, mask, _ = cond(n % 2 == 1, then, otherwise, (x, n))
    return turned.add_(1), places, torch.where(mask, x, 0)


def by_a_size(m, x, n):
    y = cond(x.shape[0] > 4, lambda x: x[:2].clone(), lambda x: torch.cat([x, x]), (x,))
    return m.head(y).softmax(0), y.shape[0] * x


def numbers_from_branches(m, x, n):
    y, count = cond(n > 2, lambda x: (x + 1, 2), lambda x: (x - 1, 5), (x,))
    return y[:, :count] * count


def nested_branches(m, x, n):
    def inner(x, sign):
        return cond(n % 2 == 0, lambda x: x.sin() * sign, lambda x: x.exp() * sign, (x,))

    return cond(n > 1, lambda x: inner(x + 1, 1), lambda x: inner(x + 1, -1) + x.sin(), (x,)) + (x + 1).sin()


def until_small(m, x, n):
    def halve(steps, y):
        return steps + 1, y / 2

    return while_loop(lambda _, y: y.abs().max() > 1, halve, (zero(), x * n * n))


def real_numbers(m, x, n):
    """Both branches read a real number out of a tensor."""
    return cond(n > 1, lambda x: x * x.max().item(), lambda x: x + x.min().item(), (x,)) / x.std().item()


def swapping(m, x, n):
    """Values that only change places, and integers that outgrow 32 bits."""
    swapped = repeat(n, lambda a, b, c: (c.clone(), a.clone(), b.clone()), x + 1, x * 2, x - 3)
    return swapped, repeat(n * 20, lambda a, b: (a + b, a.clone()), zero() + 1, zero())


def over_rows(m, x, n):
    """A recurrent layer of any length, which reads its position as a number."""

    def step(i, state, states):
        row = i.item()
        torch._check(row >= 0)
        torch._check(row < x.shape[0])
        state = (m.cell(state) + x[row]).tanh()
        return i + 1, state, states.index_copy(0, i[None], state[None])

    return while_loop(lambda i, *_: i < x.shape[0], step, (zero(), torch.zeros(8), torch.zeros_like(x)))


def nested_loops(m, x, n):
    def outer(i, y):
        (y,) = repeat(i, lambda y: (y * 0.5 + x,), y)
        return i + 1, cond(i % 2 == 0, lambda y: m.cell(y), lambda y: y.flip(0), (y,))

    def looping(x):
        return while_loop(lambda i, _: i < n, outer, (zero(), x.sin()))[1].clone()

    return cond(n != 1, looping, lambda x: -x, (x,))


def counting(m, x, n):
    (count,) = while_loop(lambda i: i * i < x.shape[0] * 7, lambda i: (i + 2,), (0,))
    return x * count


def with_a_buffer(m, x, n):
    (total,) = repeat(n, lambda total: (total + x.mean(0),), m.total.clone())
    m.total.copy_(cond(total.sum() > 0, lambda t: t * 0.5, lambda t: t + 1, (total,)))
    return m.total + x


CASES = {
    "layers": case(layers, first=linear, shared=linear, last=linear),
    "several_results": case(several_results),
    "by_a_size": case(by_a_size, head=linear),
    "numbers_from_branches": case(numbers_from_branches),
    "nested_branches": case(nested_branches),
    "until_small": case(until_small),
    "real_numbers": case(real_numbers),
    "swapping": case(swapping),
    "over_rows": case(over_rows, cell=linear),
    "nested_loops": case(nested_loops, cell=linear),
    "counting": case(counting),
    "with_a_buffer": case(with_a_buffer, total=lambda: torch.zeros(8)),
    "fixed_sizes": case(nested_loops, [(3, 3), (3, 1), (3, 4)], cell=linear),
}
