"""torch.cond and torch.while_loop give what eager PyTorch gives. tests/archives decomposes them all too."""

import re

import pytest
import torch
from torch import cond, while_loop

from cases.control_flow_cases import CASES, zero
from exported import Function, assert_matches, call, call_arguments, check, saved
from program import DEVICES, Ingot


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    """One cache for all, so that a GPU is checked and its kernels are compiled once."""
    return Ingot(tmp_path_factory.mktemp("control_flow"))


def refusal(ingot, model, *inputs):
    flags, _ = call_arguments(ingot, model, [inputs])
    return ingot.call("call", model, "--device", "cpu", *flags, status=2).stderr.splitlines()[-1]


def export_refusal(ingot, module, *inputs):
    archive = saved(ingot, module, *inputs)
    return ingot.call("export", archive, "-o", ingot.folder / "refused.ingot", status=2).stderr


@pytest.mark.parametrize("name", CASES)
def test_control_flow(ingot, name):
    check(ingot, CASES[name], CASES[name].save(ingot.folder / "model.pt2"), DEVICES)


def test_nothing_is_computed_or_stored_twice(ingot):
    report = ingot.json("inspect", CASES["layers"].save(ingot.folder / "model.pt2"), "--graph")
    products = {each["name"]: each["graph"].count("= linear(") for each in report["functions"]}
    assert {name: count for name, count in products.items() if count} == {
        "cond_1": 1,
        "cond_1.then": 1,
        "while_2": 1,
        "while_2.body": 1,
    }
    assert sum(weight["layout"] != "dense" for weight in report["weights"]) == 3
    text = ingot.call("inspect", ingot.folder / "model.pt2", "--graph").stdout
    assert re.search(
        r"if cond_1\n  cond_1.then\(\)\nelse\n.*\nloop\n.*  while_2.body\(\)\nforward", text, re.DOTALL
    )


def test_only_the_branch_that_is_taken_is_checked(ingot):
    def look_up(x, index):
        count = index.item()
        torch._check(count != 2)
        return x[index] * count

    module = Function(lambda m, x, index, go: cond(go, look_up, lambda x, _: x[:1] + 1, (x, index)))
    x, yes, no = torch.arange(4.0), torch.tensor(True), torch.tensor(False)
    model = ingot.export(saved(ingot, module, x, torch.tensor([1]), yes))
    calls = [(x, torch.tensor([index]), go) for index, go in [(3, yes), (9, no), (2, no)]]
    assert_matches(call(ingot, model, calls), [module(*inputs) for inputs in calls], 1e-6)
    assert "was given the index 9, and takes -4 to 3" in refusal(ingot, model, x, torch.tensor([9]), yes)
    assert re.search(
        r"is 2, and the model was exported for .*!= 2", refusal(ingot, model, x, torch.tensor([2]), yes)
    )


def test_a_bad_index_ends_a_loop(ingot):
    def follow(m, links):
        return while_loop(lambda at: (at != 3).all(), lambda at: (links[at],), (zero()[None],))

    model = ingot.export(saved(ingot, Function(follow), torch.tensor([2, 3, 1, 0])))
    assert "was given the index 7" in refusal(ingot, model, torch.tensor([1, 7, 0, 0]))


def test_what_a_branch_lacks_is_listed(ingot):
    module = Function(lambda m, x: cond(x.sum() > 0, lambda x: x.igamma(x), lambda x: x.igammac(x), (x,)))
    message = export_refusal(ingot, module, torch.ones(2))
    assert (
        "uses 2 ops that Ingot lacks" in message and "aten.igamma." in message and "aten.igammac" in message
    )


@torch.no_grad()
def test_a_branch_that_writes_outside_itself_is_refused(ingot):
    def counting(m, x):
        return cond(x.sum() > 0, lambda x: x + m.count.add_(1), lambda x: x.cos(), (x,))

    message = export_refusal(ingot, Function(counting, count=torch.zeros(2)), torch.ones(2))
    assert "changes a tensor from outside in place. Return the new value" in message
