"""What happens around a running model: closed streams, an overwritten file, forks and Python's exit."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from embedded import BUILD, LIBRARY, ROOT, run
from program import PROGRAM
from served import ENDLESS, Server, events


@pytest.mark.parametrize("closed", [[2], [1], [0, 1, 2]], ids=str)
def test_nothing_is_printed_into_a_file(ingot, tiny, tmp_path, closed):
    model, path = ingot.export(tiny("llama31")), tmp_path / "closed.safetensors"
    command = [PROGRAM, "run", model, "--tokens", "5,6,7", "--max-new-tokens", "2", "--logits", path]
    subprocess.run([*command, "--device", "cpu"], check=True, preexec_fn=lambda: list(map(os.close, closed)))
    assert torch.equal(load_file(path)["logits"], ingot.logits(model, [5, 6, 7], "cpu"))


@pytest.fixture
def served_file(ingot, tiny):
    model = ingot.export(tiny("llama31"), "--quant", "f32")
    with Server(ingot.cache, model, "--no-prefix-reuse") as server:
        yield server, model


def flip_weights(model):
    with model.open("r+b") as file:
        file.seek(model.stat().st_size // 4)
        file.write(b"\x3c" * (model.stat().st_size // 2))


def with_the_old_time(model):
    before = model.stat()
    flip_weights(model)
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "overwrite", [flip_weights, with_the_old_time, lambda model: model.write_bytes(b"x")]
)
def test_an_overwritten_model_gives_an_error_and_no_answer(served_file, overwrite):
    server, model = served_file
    server.ids([5, 6, 7], 8)
    overwrite(model)
    status, answer = server.ask("/v1/completions", {"prompt": [5, 6, 7]})
    assert status >= 500 and "was overwritten" in answer["error"]["message"]
    status, health = server.ask("/health")
    assert status == 503 and "was overwritten" in str(health)


def test_a_model_that_is_cut_in_mid_answer_ends_the_stream_with_an_error(ingot, scripted, tmp_path):
    model = shutil.copy(scripted, tmp_path / "model.ingot")
    with (
        Server(ingot.cache, model) as server,
        server.open("/v1/completions", ENDLESS | {"stream": True}) as stream,
    ):
        chunks = events(stream)
        next(chunks)
        os.truncate(model, 0)
        assert "was overwritten" in list(chunks)[-1]["error"]["message"]


def test_a_model_that_is_touched_or_renamed_over_gives_the_same_answers(served_file, ingot, tiny):
    server, model = served_file
    before = server.ids([5, 6, 7], 8)
    model.write_bytes(model.read_bytes())
    assert server.ids([5, 6, 7], 8) == before
    ingot.call("export", tiny("qwen2"), "-o", model)
    assert server.ids([5, 6, 7], 8) == before


def python(script, model, device="cpu"):
    start = (
        f"import os, sys, ingot\nload = lambda: ingot.Model(sys.argv[1], device='{device}')\nmodel = load()\n"
    )
    variables = {"PYTHONPATH": str(ROOT / "python"), "INGOT_LIBRARY": str(BUILD / "lib" / LIBRARY)}
    return run(sys.executable, "-c", start + script, model, env=os.environ | variables, timeout=120)


@pytest.mark.parametrize("ending", ["", "sys.exit(0)"])
def test_python_ends_cleanly_with_streams_open(scripted, ending):
    # Much to tear down gives the workers time to call back.
    script = (
        "ballast = [[n] for n in range(500_000)]\nstreams = [load().stream('forever') for _ in range(3)]\n"
    )
    assert (
        python(f"{script}print(*(next(stream).text for stream in streams))\n{ending}", scripted).count(
            "again"
        )
        == 3
    )


FORK = """
stream = model.stream("forever")
next(stream)
if os.fork() == 0:
    for use in (lambda: model.generate("Hi"), lambda: list(stream), lambda: load().generate("Hi")):
        try:
            print(use().text, flush=True)
        except ingot.Error as error:
            print(error, flush=True)
    model.close()
    del stream
    os._exit(0)  # as multiprocessing ends a child
assert os.wait()[1] == 0
stream.close()
print(model.generate("Hi").text)
"""


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_the_child_of_a_fork_is_told_and_can_load_its_own_model(scripted, device):
    inherited, stream, own, parents = python(FORK, scripted, device).splitlines()
    assert "before a fork" in inherited and "before a fork" in stream
    assert own == parents and own.startswith("Café")
