"""Every family, unquantized and in int4, on every back end, from export to output.

Unquantized, the reference is transformers. In int4 it is the reference back end on the same file, which
test_models.py ties to transformers; the distance to the float model only has to be that of rounding.
"""

import functools

import pytest
import torch
from safetensors.torch import load_file

import tiny_configs
from program import Ingot, tolerance
from stages import assert_matches_golden, relative_error, transcribe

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


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("matrix"))


@pytest.fixture(scope="module")
def golden(tiny):
    return lambda name: load_file(tiny(name) / "golden.safetensors")


@pytest.fixture(scope="module")
def output(ingot, tiny, golden):
    """Gives the stages and the tokens of a family in one format on one device."""

    @functools.cache
    def export(name, quant):
        return ingot.export(tiny(name), "--quant", quant)

    @functools.cache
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
def test_text_in_int4(output, golden, name, device):
    stages, tokens = output(name, "int4", device)
    assert relative_error(stages["logits"], output(name, "int4", "reference")[0]["logits"]) < 0.04
    assert 0 < relative_error(stages["logits"], golden(name)["logits"][0]) < 0.5
    assert len(tokens) == 12 and tokens[0] == stages["logits"][-1].argmax()


@pytest.mark.parametrize("name", SPEECH)
def test_speech_unquantized(output, golden, name, device):
    stages, tokens = output(name, "f32", device)
    assert_matches_golden(name, tokens, stages, golden(name), device)


@pytest.mark.parametrize("name", SPEECH)
def test_speech_in_int4(output, name, device):
    """Activations rounded to 8 bits cost about 1% in each of some twenty products."""
    stages, tokens = output(name, "int4", device)
    assert relative_error(stages["encoder"], output(name, "int4", "reference")[0]["encoder"]) < 0.05
    assert 0 < relative_error(stages["encoder"], output(name, "f32", device)[0]["encoder"]) < 0.5
    assert tokens and stages["logits"].isfinite().all()
