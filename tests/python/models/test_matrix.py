"""Every family, unquantized and in int4, on every back end, from export to output.

The reference is always transformers: on the checkpoint, or in int4 on the numbers that the file holds.
"""

import functools

import pytest
import torch
from safetensors.torch import load_file

import tiny_configs
import tiny_goldens
from program import Ingot, tolerance
from stages import assert_matches_golden, golden_stages, relative_error, transcribe
from stored_model import with_stored_numbers

# One checkpoint of each architecture. Their variants run unquantized.
TEXT = ["llama32", "mistral", "qwen2", "qwen3", "qwen35", "qwen35_moe_short", "gpt2", "gemma3_text", "gemma3"]
VARIANTS = [name for name in tiny_configs.text_families() if name not in TEXT]
# With the flags under which each decodes as transformers does.
SPEECH = {
    "whisper_turbo": ["--language", "en", "--no-timestamps", "--no-fallback", "--max-new-tokens", 12],
    "parakeet_tdt": [],
    "voxtral": ["--max-new-tokens", 12],
    "voxtral_realtime": [],
}


def allowed_in_int4(device, with_rounded_activations):
    """The reference back end rounds only its keys and values, to f16."""
    return 0.005 if device == "reference" else with_rounded_activations


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("matrix"))


@pytest.fixture(scope="module")
def golden(tiny):
    return lambda name: load_file(tiny(name) / "golden.safetensors")


@pytest.fixture(scope="module")
def export(ingot, tiny):
    return functools.cache(lambda name, quant: ingot.export(tiny(name), "--quant", quant))


@pytest.fixture(scope="module")
def golden_in_int4(ingot, tiny, export):
    @functools.cache
    @torch.no_grad()
    def compute(name):
        path = export(name, "int4")
        return tiny_goldens.golden(
            with_stored_numbers(name, tiny(name), path, ingot.json("inspect", path)["weights"])
        )

    return compute


@pytest.fixture(scope="module")
def output(ingot, golden, export):
    """Gives the stages and the tokens of a family in one format on one device."""

    def run(name, quant, device):
        model = export(name, quant)
        if name in SPEECH:
            report, stages = transcribe(ingot, model, golden(name)["waveform"], *SPEECH[name], device=device)
            return stages, report["tokens"]
        logits, tokens = ingot.run(model, golden(name)["input_ids"][0], device, new_tokens=12)
        return {"logits": logits}, tokens

    return run


@pytest.mark.parametrize("name", TEXT + VARIANTS)
def test_text_unquantized(output, golden, name, device):
    stages, tokens = output(name, "f32", device)
    torch.testing.assert_close(stages["logits"], golden(name)["logits"][0], atol=tolerance(device), rtol=0)
    assert tokens == golden(name)["greedy"][0, -12:].tolist()


@pytest.mark.parametrize("name", TEXT)
def test_text_in_int4(output, golden, golden_in_int4, name, device):
    stages, tokens = output(name, "int4", device)
    assert relative_error(stages["logits"], golden_in_int4(name)["logits"][0]) < allowed_in_int4(device, 0.04)
    assert 0 < relative_error(stages["logits"], golden(name)["logits"][0]) < 0.5
    assert len(tokens) == 12 and tokens[0] == stages["logits"][-1].argmax()


@pytest.mark.parametrize("name", SPEECH)
def test_speech_unquantized(output, golden, name, device):
    stages, tokens = output(name, "f32", device)
    assert_matches_golden(name, tokens, stages, golden(name), device)


@pytest.mark.parametrize("name", SPEECH)
def test_speech_in_int4(output, golden, golden_in_int4, name, device):
    """Activations rounded to 8 bits cost about 1% in each of some twenty products."""
    stages, tokens = output(name, "int4", device)
    expected, unrounded = (golden_stages(name, source(name))[1] for source in (golden_in_int4, golden))
    # These two give a row for each step, and from the second on a row depends on the tokens that were chosen.
    rows = 1 if name in ("parakeet_tdt", "voxtral_realtime") else None
    assert relative_error(stages["encoder"], expected["encoder"]) < allowed_in_int4(device, 0.05)
    # The tiny Parakeet takes the mean out of its encoder's frames, which doubles their relative error.
    allowed = allowed_in_int4(device, 0.1 if name == "parakeet_tdt" else 0.05)
    assert relative_error(stages["logits"][:rows], expected["logits"][:rows]) < allowed
    assert 0 < relative_error(stages["encoder"], unrounded["encoder"]) < 0.5
    assert tokens and stages["logits"].isfinite().all()
