"""Parakeet and both Voxtrals at their published sizes. transformers is given Ingot's own features, which the
tiny checkpoints' tests compare with its front ends."""

import json
import re

import pytest
import torch
import transformers

from clips import speechlike
from make_tiny import write
from peer import best_seconds
from program import DEVICES
from stages import transcribe
from tiny_configs import rope
from writers import nemo_layout

WHERE = "cuda" if torch.cuda.is_available() else "cpu"
DEVICE = DEVICES[-1]
# Relative L2 error, with activations rounded to f16 on a GPU and keys and values everywhere.
ALLOWED = 1e-2


def seeded(model_class, config, folder, dtype, adjust=lambda model: None):
    torch.manual_seed(0)
    with torch.device(WHERE), torch.no_grad():
        model = model_class(config).eval()
        for weight in model.parameters():
            if weight.ndim == 1:
                weight.add_(0.1 * torch.randn_like(weight))
        adjust(model)
    write(model.to(dtype), folder)
    # Loading restores the float32 tables of rotary frequencies.
    return model_class.from_pretrained(folder, dtype=torch.float32, device_map=WHERE)


def check(name, **pairs):
    errors = {
        stage: ((ours - theirs.cpu()).norm() / theirs.norm().cpu()).item()
        for stage, (ours, theirs) in pairs.items()
    }
    print(name, {stage: f"{error:.1e}" for stage, error in errors.items()})
    assert max(errors.values()) < ALLOWED


def time_in_int4(ingot, source, flags, theirs):
    """From the file to the last token, beside theirs(tokens), which starts from the features."""
    exported, clip = ingot.export(source, "--quant", "int4"), ingot.folder / "clip.wav"
    command = ["transcribe", exported, *flags, "--no-vad", "--batch", 1, "--device", DEVICE, clip]
    tokens = len(json.loads(ingot.call(*command, "--format", "json").stdout)["tokens"])
    ours = min(map(float, re.findall(r"of audio in ([\d.]+) s", ingot.call(*command, clip, clip).stderr)))
    peer = best_seconds(lambda: theirs(tokens), runs=2)
    print(f"{tokens} tokens: {ours:.3f} s in int4; transformers in bf16 {peer:.3f} s; {peer / ours:.1f}x")


def text_config(**changes):
    return {
        "vocab_size": 131072,
        "hidden_size": 3072,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "rms_norm_eps": 1e-5,
        "max_position_embeddings": 131072,
    } | changes


@torch.no_grad()
def test_voxtral(ingot, tmp_path):
    config = transformers.VoxtralConfig(
        audio_config={
            "hidden_size": 1280,
            "intermediate_size": 5120,
            "num_hidden_layers": 32,
            "num_attention_heads": 20,
        },
        text_config=text_config(num_hidden_layers=30, intermediate_size=8192, **rope(1e8)),
        audio_token_id=24,
    )
    model = seeded(transformers.VoxtralForConditionalGeneration, config, tmp_path / "model", torch.bfloat16)
    exported, flags = ingot.export(tmp_path / "model"), ["--max-new-tokens", 100]
    _, stages = transcribe(ingot, exported, speechlike(30), *flags, device=DEVICE)
    features = stages["features"].T[None].to(WHERE)
    ids = torch.tensor([[1, 3, 25] + [24] * 375 + [4, 34]], device=WHERE)
    check(
        "Voxtral",
        encoder=(stages["encoder"], model.model.get_audio_features(features).pooler_output),
        logits=(stages["logits"], model(input_ids=ids, input_features=features).logits[0]),
    )
    model.bfloat16()
    inputs = {"input_ids": ids, "input_features": features.bfloat16(), "do_sample": False}
    time_in_int4(
        ingot,
        tmp_path / "model",
        flags,
        lambda n: model.generate(**inputs, min_new_tokens=n, max_new_tokens=n),
    )


@torch.no_grad()
def test_voxtral_realtime(ingot, tmp_path):
    config = transformers.VoxtralRealtimeConfig(
        audio_config=rope(1e6),
        text_config=text_config(
            num_hidden_layers=26, intermediate_size=9216, sliding_window=8192, **rope(1e6)
        ),
    )
    model = seeded(
        transformers.VoxtralRealtimeForConditionalGeneration, config, tmp_path / "model", torch.bfloat16
    )
    exported = ingot.export(tmp_path / "model")
    _, stages = transcribe(ingot, exported, speechlike(20), device=DEVICE)
    features = stages["features"].T[None].to(WHERE)
    prompt = [1] + [32] * 38
    ids = torch.tensor([prompt + stages["logits"].argmax(1).tolist()[:-1]], device=WHERE)
    logits = model(input_ids=ids, input_features=features, num_delay_tokens=6).logits[0, len(prompt) - 1 :]
    check(
        "Voxtral Realtime",
        encoder=(stages["encoder"], model.get_audio_features(input_features=features).pooler_output[0]),
        logits=(stages["logits"], logits),
    )
    model.bfloat16()
    inputs = {
        "input_ids": ids[:, : len(prompt)],
        "input_features": features.bfloat16(),
        "num_delay_tokens": 6,
    }
    time_in_int4(
        ingot, tmp_path / "model", [], lambda n: model.generate(**inputs, do_sample=False, max_new_tokens=n)
    )


@torch.no_grad()
@pytest.mark.parametrize(("name", "pieces"), [("v2", 1024), ("v3", 8192)])
def test_parakeet(ingot, tmp_path, name, pieces):
    config = transformers.ParakeetTDTConfig(
        encoder_config={
            "num_mel_bins": 128,
            "attention_bias": False,
            "convolution_bias": False,
            "scale_input": False,
        },
        vocab_size=pieces + 1,
        blank_token_id=pieces,
    )

    def take_two_frames_a_step(model):  # about the pace of speech; left alone it writes ten tokens a frame
        model.joint.head.bias[pieces + 1 + 2] += 5

    model = seeded(
        transformers.ParakeetForTDT, config, tmp_path / "model", torch.float32, take_two_frames_a_step
    )
    source = tmp_path / "model"
    if name == "v2":  # which is published only as a NeMo archive
        source = nemo_layout.convert(source, tmp_path / "v2.nemo", nemo_layout.train_pieces())
    exported = ingot.export(source, "--quant", "f16")
    _, stages = transcribe(ingot, exported, speechlike(30), device=DEVICE)
    encoded = model.get_audio_features(input_features=stages["features"][None].to(WHERE))
    predicted, _ = model.decoder.lstm(model.decoder.embedding(torch.tensor([[pieces]], device=WHERE)))
    first = model.joint.head(
        torch.relu(encoded.pooler_output[0, 0] + model.decoder.decoder_projector(predicted)[0, 0])
    )
    check(
        f"Parakeet {name}, {len(stages['logits'])} steps",
        encoder=(stages["encoder"], encoded.last_hidden_state[0]),
        logits=(stages["logits"][0], first),
    )
    model.bfloat16()
    features = stages["features"][None].to(WHERE).bfloat16()
    inputs = {
        "input_features": features,
        "decoder_start_token_id": pieces,
        "max_new_tokens": len(stages["logits"]),
    }
    inputs["suppress_tokens"] = list(range(pieces + 1, pieces + 1 + len(config.durations)))
    print(f"transformers takes {model.generate(**inputs).sequences.shape[1]} steps")
    time_in_int4(ingot, source, [], lambda _: model.generate(**inputs))
