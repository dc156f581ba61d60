"""Past each limit of docs/limits.md comes one clear refusal, within a cap on memory and processor time."""

import io
import json
import resource
import struct
import tarfile
import zipfile

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.export import Dim

from exported import Function
from program import edit_json


def apply_caps():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def refusal(ingot, *arguments):
    lines = ingot.call(*arguments, status=2, preexec_fn=apply_caps).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def export_refusal(ingot, source):
    message = refusal(ingot, "export", source, "-o", ingot.folder / "refused.ingot")
    assert not (ingot.folder / "refused.ingot").exists()
    return message


def written(ingot, name, contents):
    (ingot.folder / name).write_bytes(contents)
    return ingot.folder / name


def test_a_text_has_an_end(ingot, copy_of):
    folder = copy_of("llama32")
    with (folder / "config.json").open("a") as config:
        config.truncate(10**12)
    assert "config.json: holds over 256 MiB" in export_refusal(ingot, folder)
    (folder / "config.json").unlink()
    (folder / "config.json").symlink_to("/dev/zero")
    assert "config.json: holds over 256 MiB" in export_refusal(ingot, folder)


@pytest.mark.parametrize(
    "opening, count, message",
    [("[", 10**6, "over 200 levels"), ("0,", 10**8, "over 10000000 values")],
)
def test_json(ingot, copy_of, opening, count, message):
    folder = copy_of("llama32")
    (folder / "config.json").write_text('{"a": [' + opening * count)
    assert message in export_refusal(ingot, folder)
    (folder / "config.json").unlink()


@pytest.mark.parametrize(
    "sizes", [{"num_hidden_layers": 2**31 - 1}, {"hidden_size": 2**30, "head_dim": 2**28}]
)
def test_a_config_cannot_ask_for_more_than_its_weights(ingot, copy_of, sizes):
    folder = copy_of("llama32")
    edit_json(folder / "config.json", **sizes)
    assert str(folder) in export_refusal(ingot, folder)


def test_shards(ingot):
    index = {"weight_map": {f"w{number}": f"{number}.safetensors" for number in range(10_001)}}
    written(ingot, "model.safetensors.index.json", json.dumps(index).encode())
    assert "names over 10000 files" in export_refusal(ingot, ingot.folder)


@pytest.mark.parametrize(
    "counts", [struct.pack("<QQ", 2**40, 0), struct.pack("<QQQIIQ", 0, 1, 0, 9, 0, 2**27)]
)
def test_gguf_counts(ingot, counts):
    path = written(ingot, "model.gguf", b"GGUF" + struct.pack("<I", 3) + counts)
    with path.open("a") as file:
        file.truncate(2**31)
    assert "over 10000000 values" in export_refusal(ingot, path)


def test_pickled_objects(ingot):
    with zipfile.ZipFile(ingot.folder / "pytorch_model.bin", "w") as archive:
        archive.writestr("model/data.pkl", b"]" * 10**8)
    assert "over 4000000 objects" in export_refusal(ingot, ingot.folder)
    (ingot.folder / "pytorch_model.bin").unlink()


def test_a_pickled_tensor_that_only_repeats(ingot):
    torch.save({"weight": torch.ones(1).expand(2**20, 2**20)}, ingot.folder / "pytorch_model.bin")
    assert "weight repeats 1 numbers" in export_refusal(ingot, ingot.folder)


@pytest.mark.parametrize(
    "settings, message",
    [
        ("a: b\n" * 300_000, "over 1 MiB"),
        (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 100_000}]", "aliases stand for too many values"),
        ("[" * 100_000, "not valid YAML"),
    ],
    ids=["long", "aliases", "deep"],
)
def test_nemo_settings(ingot, settings, message):
    with tarfile.open(ingot.folder / "model.nemo", "w") as archive:
        member = tarfile.TarInfo("model_config.yaml")
        member.size = len(settings)
        archive.addfile(member, io.BytesIO(settings.encode()))
    assert message in export_refusal(ingot, ingot.folder / "model.nemo")


def saved(ingot, module, *inputs, changes=None, **options):
    """A torch.export archive. `changes` maps the ending of a member's name to a function of its text."""
    torch.export.save(torch.export.export(module, inputs, **options), data := io.BytesIO())
    with zipfile.ZipFile(data) as old, zipfile.ZipFile(ingot.folder / "model.pt2", "w") as new:
        for name in old.namelist():
            edits = [change for ending, change in (changes or {}).items() if name.endswith(ending)]
            new.writestr(name, edits[0](old.read(name).decode()) if edits else old.read(name))
    return ingot.folder / "model.pt2"


def with_length(length):
    """Changes every size of 13 in a program."""
    return {"models/model.json": lambda text: text.replace('"as_int": 13}', f'"as_int": {length}}}')}


@pytest.mark.parametrize("length", [10**4, 10**8])
def test_a_long_recurrent_layer_is_not_unrolled(ingot, length):
    archive = saved(ingot, nn.LSTM(2, 2, num_layers=4), torch.ones(13, 1, 2), changes=with_length(length))
    ingot.call("export", archive, "-o", path := ingot.folder / "a.ingot", preexec_fn=apply_caps)
    assert path.stat().st_size < 100_000


def test_a_formula(ingot):
    def cubed(text):
        symbol = text[text.index("Symbol(") :].split(")")[0] + ")"
        return text.replace(symbol, "Pow(" * 30 + symbol + ", Integer(3))" * 30)

    options = {"changes": {"models/model.json": cubed}, "dynamic_shapes": [{0: Dim.DYNAMIC}]}
    assert "over 32 factors" in export_refusal(ingot, saved(ingot, nn.ReLU(), torch.ones(5), **options))


def test_an_archived_tensor_that_only_repeats(ingot):
    def widened(text):
        config = json.loads(text)
        config["config"]["weight"]["tensor_meta"] |= {
            "sizes": [{"as_int": 2**30}],
            "strides": [{"as_int": 0}],
        }
        return json.dumps(config)

    archive = saved(ingot, nn.PReLU(), torch.ones(3), changes={"weights_config.json": widened})
    assert "weight repeats 1 numbers" in export_refusal(ingot, archive)


def test_a_huge_constant_is_left_to_each_call(ingot):
    def body(_, x):
        return x + (torch.arange(13).unsqueeze(1) < torch.arange(13)).float().mean()

    export = ["export", ingot.folder / "model.pt2", "-o", ingot.folder / "model.ingot"]
    saved(ingot, Function(body), torch.ones(2), changes=with_length(40_000))
    ingot.call(*export, preexec_fn=apply_caps)
    assert export[-1].stat().st_size < 10**6

    saved(ingot, Function(body), torch.ones(2), changes=with_length(4200))
    ingot.call(*export)
    save_file({"inputs_0": torch.zeros(2)}, ingot.folder / "in.safetensors")
    files = ["--input", ingot.folder / "in.safetensors", "--output", ingot.folder / "out.safetensors"]
    ingot.call("call", export[-1], *files, "--device", "cpu")
    assert load_file(files[-1])["output_0"].tolist() == pytest.approx([4199 / 8400] * 2)
