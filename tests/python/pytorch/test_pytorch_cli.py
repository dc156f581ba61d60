"""What `ingot export`, `call` and `inspect` make of archives and inputs, good and bad."""

import json
import re

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.export import Dim

from cases.torch_cases import CASES, tokens
from exported import Function, assert_matches, call, call_arguments, edited, save, saved


class Pair(nn.Module):
    def forward(self, ids, extra):
        return ids.sum() + extra.sum(1) if extra.shape[0] % 2 == 0 else extra


class Airy(nn.Module):
    def forward(self, x):
        x.igamma(x)  # nothing reads it, so it is not needed
        return torch.special.airy_ai(x)


class Bessel(nn.Module):
    def forward(self, x):
        return torch.special.bessel_y0(x)


def call_refusal(ingot, model, **inputs):
    save_file(inputs, ingot.folder / "in.safetensors")
    output = ingot.folder / "refused.safetensors"
    flags = ["--input", ingot.folder / "in.safetensors", "--output", output, "--device", "cpu"]
    message = ingot.call("call", model, *flags, status=2).stderr.splitlines()[-1]
    assert not output.exists()
    return message


def export_refusal(ingot, archive, *flags):
    return ingot.refusal("export", archive, "-o", ingot.folder / "refused.ingot", *flags)


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return CASES["decoder"].save(tmp_path_factory.mktemp("decoder") / "decoder.pt2")


def test_all_missing_ops_are_listed_with_their_modules(ingot):
    module = nn.Sequential(Airy(), nn.Flatten(0), Bessel(), Bessel())
    result = ingot.call(
        "export", saved(ingot, module, torch.ones(2, 3)), "-o", ingot.folder / "x.ingot", status=2
    )
    assert result.stderr.splitlines()[:3] == [
        f"ingot: {ingot.folder}/model.pt2: uses 2 ops that Ingot lacks:",
        "  aten.special_airy_ai.default in 0 (Airy)",
        "  aten.special_bessel_y0.default in 2 (Bessel), 3 (Bessel)",
    ]


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Sequential(nn.Dropout()), r"aten.dropout.default in 0 \(Dropout\): is random. Call .eval\(\)"),
        (nn.BatchNorm1d(3), r"updates its statistics. Call .eval\(\)"),
    ],
)
def test_what_cannot_be_imported_is_explained(ingot, module, message):
    assert re.search(message, export_refusal(ingot, saved(ingot, module, torch.ones(2, 3))))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda m, x: torch.randn_like(x), "Draw random numbers outside the model"),
        (lambda m, x: x.to(torch.complex64).asinh(), "complex aten.asinh"),
    ],
)
def test_a_missing_op_has_its_remedy(ingot, function, message):
    archive = saved(ingot, Function(function), torch.ones(2))
    assert message in ingot.call("export", archive, "-o", ingot.folder / "x.ingot", status=2).stderr


def test_unknown_versions_are_named_beside_known_ones(ingot, decoder):
    known = "Ingot reads archive version 0 with schema version 8"
    message = export_refusal(ingot, edited(decoder, "archive_version", lambda _: b"3"))
    assert "has archive version 3" in message and known in message
    newer = {"schema_version": {"major": 9, "minor": 0}, "torch_version": "3.1"}
    message = export_refusal(
        ingot, edited(decoder, "model.json", lambda text: json.dumps(json.loads(text) | newer))
    )
    assert "has schema version 9 (from PyTorch 3.1)" in message and known in message


def test_an_lstm_state_with_an_axis_too_many(ingot):
    def misdescribe(text):
        program = json.loads(text)
        graph = program["graph_module"]["graph"]
        lstm = next(node for node in graph["nodes"] if "lstm" in node["target"])
        for state in lstm["outputs"][1:]:
            graph["tensor_values"][state["as_tensor"]["name"]]["sizes"].insert(1, {"as_int": 1})
        return json.dumps(program)

    def archive(module):
        return edited(saved(ingot, module, x), "model.json", misdescribe)

    x, lstm = torch.randn(3, 2, 8), nn.LSTM(8, 5).requires_grad_(False)
    message = export_refusal(ingot, archive(Function(lambda m, x: m.lstm(x)[1][0][-1], lstm=lstm)))
    assert "an LSTM's final state" in message and "PyTorch 2.13" in message
    model = ingot.export(archive(Function(lambda m, x: m.lstm(x)[0], lstm=lstm)))
    assert_matches(call(ingot, model, [(x,)]), [[lstm(x)[0]]], 1e-4)


def test_damaged_archives_are_refused(ingot, decoder):
    assert "missing or damaged" in export_refusal(ingot, edited(decoder, "weight_0", lambda data: data[:-4]))
    assert "not valid JSON" in export_refusal(ingot, edited(decoder, "model.json", lambda data: data[:-4]))
    cut = ingot.folder / "cut.pt2"
    cut.write_bytes(decoder.read_bytes()[:1000])
    assert "cut short" in export_refusal(ingot, cut)
    torch.save({"weight": torch.ones(2)}, cut)
    assert "was not written by torch.export.save" in export_refusal(ingot, cut)
    assert "--check" in export_refusal(ingot, decoder, "--check")


def test_inputs_are_checked(ingot):
    half = Dim("half", min=2, max=8)
    shapes = ({0: 2 * half + 1}, {0: Dim.AUTO, 1: half})
    model = ingot.export(
        saved(ingot, Pair(), torch.ones(7, dtype=torch.long), torch.ones(4, 3), dynamic_shapes=shapes)
    )
    ids, extra = torch.arange(9), torch.ones(6, 4)
    assert call(ingot, model, [(ids.int(), extra.half())])[0]["output_0"].tolist() == [40] * 6
    for inputs, message in [
        ({"ids": ids}, r"expected the tensors \[ids, extra\], found \[ids\]"),
        (
            {"ids": ids.float(), "extra": extra},
            r"expected the input ids: I64\[2\*extra.dim1 \+ 1\], found F32\[9\]",
        ),
        ({"ids": ids[:8], "extra": extra}, r"found I64\[8\]"),
        ({"ids": ids[:7], "extra": extra}, r"where extra.dim1 is 3, found F32\[6, 4\]"),
        (
            {"ids": torch.arange(19), "extra": torch.ones(6, 9)},
            r"is 9, and the model takes extra.dim1 from 1 up to 8",
        ),
        ({"ids": ids, "extra": torch.ones(5, 4)}, r"is 5, and the model was exported for .*% 2\) == 0"),
        (
            {"ids": ids << 40, "extra": extra},
            "ids holds 1099511627776, and Ingot computes with 32-bit integers",
        ),
    ]:
        assert re.search(message, call_refusal(ingot, model, **inputs))
    assert "one --input and one --output" in ingot.refusal("call", model, "--input", "in.safetensors")


def test_indices_and_positions_are_checked(ingot, decoder):
    message = call_refusal(ingot, decoder, ids=torch.tensor([[1, 50]]), position=torch.tensor([0]))
    assert "embedding in embedding (Embedding) was given the index 50, and takes 0 to 49" in message
    message = call_refusal(ingot, decoder, ids=torch.tensor([[1, 2, 3, 4]]), position=torch.tensor([13]))
    assert re.search(r"u0 \(a number that the model reads from a tensor\) is 13, .* <= 16", message)


@pytest.mark.parametrize("decomposed", [False, True])
def test_an_input_that_is_changed_comes_back(ingot, decomposed):
    calls = [(torch.arange(4.0),)]
    archive = save(
        Function(lambda m, x: x[1:].add_(1).sum()), [(torch.zeros(4),)], ingot.folder / "m.pt2", decomposed
    )
    outputs = call(ingot, archive, calls)[0]
    assert {name: x.tolist() for name, x in outputs.items()} == {"output_0": 9, "inputs_0": [0, 2, 3, 4]}


class Appending(nn.Module):
    def forward(self, x, past, times: int):
        keys = torch.cat([past, x * times])
        return nn.functional.scaled_dot_product_attention(x, keys, keys)


def test_an_empty_input_and_a_number(ingot):
    x, shapes = torch.randn(3, 4), (None, {0: Dim("past", min=0, max=9)}, Dim.DYNAMIC)
    archive = saved(ingot, Appending(), x, torch.randn(5, 4), 2, dynamic_shapes=shapes)
    calls = [(x, torch.randn(length, 4), torch.tensor(length + 3)) for length in (0, 7)]
    assert_matches(call(ingot, archive, calls), [[Appending()(*inputs)] for inputs in calls], 1e-5)


def test_strided_weights(ingot):
    module = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last).requires_grad_(False)
    x = torch.randn(1, 3, 5, 5)
    torch.testing.assert_close(call(ingot, saved(ingot, module, x), [(x,)])[0]["output_0"], module(x))


@pytest.mark.parametrize(("quant", "error"), [("f16", 2e-3), ("int8", 2e-2), ("int4", 0.2)])
def test_quantization(ingot, quant, error):
    torch.manual_seed(0)
    layers = (
        nn.Conv2d(3, 64, 3),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.Conv2d(64, 256, 1),
        nn.GELU(),
        nn.Conv2d(256, 80, 1),
    )
    module, x = nn.Sequential(*layers).eval().requires_grad_(False), torch.randn(2, 3, 9, 9)
    model = ingot.export(saved(ingot, module, x), "--quant", quant, "--uniform")
    formats = [
        weight["format"] for weight in ingot.json("inspect", model)["weights"] if weight["layout"] != "dense"
    ]
    assert [name.split("/")[0] for name in formats] == [quant] * 3
    assert (call(ingot, model, [(x,)])[0]["output_0"] - module(x)).norm() < error * module(x).norm()


def test_timing_leaves_the_results_alone(ingot, decoder):
    flags, outputs = call_arguments(ingot, decoder, [tokens(3, 0)])
    report = ingot.json("call", decoder, *flags, "--device", "cpu", "--repeat", 3, "--profile")
    assert report["calls"][0]["output_0"] == {"dtype": "F32", "shape": [1, 3, 50]}
    assert report["seconds"] > 0 and report["profile"]
    assert load_file(outputs[0])["output_1"] == 11


def test_inspect(ingot, decoder):
    text = ingot.call("inspect", decoder, "--graph").stdout
    assert re.search(r"input +ids: I64\[1, ids.dim1\]", text) and "self.keys: F32[1, 2, 16, 8]" in text
    assert re.search(r"= overwrite\(self.keys, .* start=.*u0", text)
    dot = ingot.call("inspect", decoder, "--dot").stdout
    boxes = set(re.findall(r"^ +(n\w+) \[shape", dot, re.MULTILINE))
    arrows = re.findall(r"^ +(\w*) -> (\w*) ", dot, re.MULTILINE)
    assert dot.startswith("digraph") and dot.count("{") == dot.count("}") and "attend" in dot
    assert {end for arrow in arrows for end in arrow} == boxes


def test_other_commands_refuse_the_wrong_kind(ingot, decoder, tiny):
    assert "does not generate text" in ingot.refusal("run", decoder, "--tokens", "1")
    assert "ingot run" in ingot.refusal(
        "call", ingot.export(tiny("llama31")), "--input", "a", "--output", "b"
    )
