import json
import re
import time

import pytest
import torch
import transformers
from safetensors.torch import load_file

from clips import speechlike, write_clip
from program import DEVICES

NEW_TOKENS = 100
# Mel bins, vocabulary, width, encoder layers and decoder layers.
SIZES = {"whisper-small": (80, 51865, 768, 12, 12), "whisper-large-v3-turbo": (128, 51866, 1280, 32, 4)}
WHERE = "cuda" if torch.cuda.is_available() else "cpu"
END = 50257


def seeded_model(mels, vocabulary, width, encoder_layers, decoder_layers):
    config = transformers.WhisperConfig(
        vocab_size=vocabulary,
        num_mel_bins=mels,
        d_model=width,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        encoder_attention_heads=width // 64,
        decoder_attention_heads=width // 64,
        encoder_ffn_dim=4 * width,
        decoder_ffn_dim=4 * width,
        bos_token_id=END,
        eos_token_id=END,
        pad_token_id=END,
        decoder_start_token_id=END + 1,
    )
    torch.manual_seed(0)
    with torch.device(WHERE), torch.no_grad():
        model = transformers.WhisperForConditionalGeneration(config).eval()
        for weight in model.parameters():
            if weight.ndim == 1:
                weight.add_(0.1 * torch.randn_like(weight))
        # Strong positions and mixed signs keep the tied head from repeating one token.
        model.model.decoder.embed_positions.weight.normal_()
        model.model.decoder.layer_norm.weight.normal_()
    model.generation_config.suppress_tokens = [END]
    model.generation_config.begin_suppress_tokens = []
    return model.half()


@torch.no_grad()
def seconds_in_transformers(model, features, prompt, tokens):
    """From features on the device to the last greedy token."""
    start = time.perf_counter()
    encoded = model.model.encoder(features)
    ids, cache = torch.tensor([prompt], device=WHERE), None
    for _ in range(tokens):
        step = model(encoder_outputs=encoded, decoder_input_ids=ids, past_key_values=cache, use_cache=True)
        ids, cache = step.logits[:, -1:].argmax(-1), step.past_key_values
    ids.item()
    return time.perf_counter() - start


@pytest.mark.parametrize("name", SIZES)
def test_stages_and_tokens_match_transformers(ingot, tmp_path, name):
    mels, vocabulary, *_ = SIZES[name]
    model = seeded_model(*SIZES[name])
    model.save_pretrained(tmp_path / name)
    exported = ingot.export(tmp_path / name, "--quant", "f16")
    clip, dump = write_clip(tmp_path / "clip.wav", speechlike(30)), tmp_path / "stages.safetensors"
    front = transformers.WhisperFeatureExtractor(feature_size=mels)
    features = front(speechlike(30), sampling_rate=16000, return_tensors="pt").input_features.to(WHERE)
    no_timestamps = vocabulary - 1502
    prompt = [END + 1, END + 2, no_timestamps - 4, no_timestamps]

    # PyTorch plans attention anew for each length of the cache, so the warm-up must reach them all.
    seconds_in_transformers(model, features.half(), prompt, NEW_TOKENS)
    theirs = seconds_in_transformers(model, features.half(), prompt, NEW_TOKENS)
    model.float()
    flags = ["--language", "en", "--no-timestamps", "--no-fallback", "--max-new-tokens", NEW_TOKENS]
    for device in set(DEVICES) - {"reference"}:
        command = ["transcribe", exported, *flags, "--format", "json", "--device", device]
        tokens = json.loads(ingot.call(*command, clip, "--dump", dump).stdout)["tokens"]
        stages = load_file(dump)
        with torch.no_grad():
            expected = model(features, decoder_input_ids=torch.tensor([prompt + tokens[:-1]], device=WHERE))
        logits = expected.logits[0].cpu()
        encoder_error = (stages["encoder"] - expected.encoder_last_hidden_state[0].cpu()).abs().max().item()
        logit_error = (stages["logits"] - logits[: len(prompt)]).abs().max().item()
        # Each token must be transformers' choice among those allowed, or tied with it within the tolerance.
        steps = logits[len(prompt) - 1 :].clone()
        steps[:, [END, END + 1, *range(no_timestamps - 5, no_timestamps + 1)]] = -torch.inf
        shortfall = (steps.max(1).values - steps[range(NEW_TOKENS), tokens]).max().item()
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
