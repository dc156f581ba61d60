"""Runs `ingot transcribe` and reads back the stages on the way to its text."""

import json

from safetensors.torch import load_file

from clips import write_clip
from program import tolerance

END_TOKEN = 2


def transcribe(ingot, model, samples, *flags, device="cpu"):
    """The report, and the stages."""
    clip, dump = write_clip(ingot.folder / "clip.wav", samples), ingot.folder / "stages.safetensors"
    result = ingot.call(
        "transcribe", model, clip, "--format", "json", "--dump", dump, "--device", device, *flags
    )
    return json.loads(result.stdout), {name: stage.clone() for name, stage in load_file(dump).items()}


def distance(ours, expected):
    assert ours.shape == expected.shape
    return (ours - expected.cpu()).abs().max().item()


def relative_error(found, expected):
    return float((found - expected).norm() / expected.norm())


def golden_stages(name, golden):
    """The tokens and the stages of one of make_tiny's speech models, in the shapes that Ingot dumps."""
    prompt = golden["input_ids"].shape[1] if "input_ids" in golden else 0
    features, logits = golden["features"][0], golden["logits"].flatten(0, -2)
    encoder = golden["encoder" if "encoder" in golden else "audio_embeds"].flatten(0, -2)
    tokens = golden["greedy"][0, prompt:].tolist()
    if name != "parakeet_tdt":
        features = features.T
    if name == "voxtral_realtime":  # nothing follows the last position, so it is not computed
        features, encoder, logits = features[:-8], encoder[:-1], logits[prompt - 1 : -1]
    if name.startswith("voxtral") and END_TOKEN in tokens:
        tokens = tokens[: tokens.index(END_TOKEN)]
    return tokens, {"features": features, "encoder": encoder, "logits": logits}


def assert_matches_golden(name, transcript, stages, golden, device):
    """Every stage, from the waveform on."""
    tokens, expected = golden_stages(name, golden)
    distances = {stage: distance(stages[stage], values) for stage, values in expected.items()}
    assert all(found < tolerance(device) for found in distances.values()), distances
    assert tokens and transcript == tokens
