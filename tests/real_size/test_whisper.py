import json
import re
import time

import pytest
import torch
import transformers
from safetensors.torch import load_file

from clips import speechlike, write_clip
from inputs.seeded_whisper import WHERE, greedy_tokens, prompt_of, seeded_model, shortfall_of
from program import DEVICES

NEW_TOKENS = 100


@pytest.mark.parametrize("name", ["small", "turbo"])
def test_stages_and_tokens_match_transformers(ingot, tmp_path, name):
    model = seeded_model(name, WHERE).half()
    model.save_pretrained(tmp_path / name)
    exported = ingot.export(tmp_path / name, "--quant", "f16")
    clip, dump = write_clip(tmp_path / "clip.wav", speechlike(30)), tmp_path / "stages.safetensors"
    front = transformers.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    features = front(speechlike(30), sampling_rate=16000, return_tensors="pt").input_features.to(WHERE)
    prompt = prompt_of(model)

    # PyTorch plans attention anew for each length of the cache, so the warm-up must reach them all.
    greedy_tokens(model, features.half(), NEW_TOKENS)
    start = time.perf_counter()
    greedy_tokens(model, features.half(), NEW_TOKENS)
    theirs = time.perf_counter() - start
    model.float()
    flags = ["--language", "en", "--no-timestamps", "--no-fallback", "--max-new-tokens", NEW_TOKENS]
    for device in set(DEVICES) - {"reference"}:
        command = [
            "transcribe",
            exported,
            *flags,
            "--no-vad",
            "--batch",
            1,
            "--format",
            "json",
            "--device",
            device,
        ]
        tokens = json.loads(ingot.call(*command, clip, "--dump", dump).stdout)["tokens"]
        stages = load_file(dump)
        with torch.no_grad():
            expected = model(features, decoder_input_ids=torch.tensor([prompt + tokens[:-1]], device=WHERE))
        logits = expected.logits[0].cpu()
        encoder_error = (stages["encoder"] - expected.encoder_last_hidden_state[0].cpu()).abs().max().item()
        logit_error = (stages["logits"] - logits[: len(prompt)]).abs().max().item()
        shortfall = shortfall_of(model, logits, tokens)
        print(
            f"{name} on {device}: encoder off by {encoder_error:.1e} and logits by {logit_error:.1e}; "
            f"{len(set(tokens))} different tokens fall short by {shortfall:.1e}"
        )
        # The first pass over the clip also builds the pipelines.
        first, *later = re.findall(r"of audio in ([\d.]+) s", ingot.call(*command, clip, clip, clip).stderr)
        print(
            f"30 s and {NEW_TOKENS} tokens: {min(map(float, later)):.3f} s from the file (first {first}); "
            f"transformers in fp16 on {WHERE}: {theirs:.3f} s from the features"
        )
        # A GPU rounds activations to f16, and so does every device with keys and values.
        assert max(encoder_error, logit_error, shortfall) < 5e-2
