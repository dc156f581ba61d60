"""Tiny seeded models of other architectures, as transformers writes them."""

import pytest
import torch
import transformers

from exported import Case, Function, check

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
TEXT = SMALL | {"vocab_size": 100, "use_cache": False, "pad_token_id": 1}
SEQUENCES = {"d_model": 32, "vocab_size": 100, "use_cache": False, "pad_token_id": 1} | {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 48}.items()
}
STAGES = {"depths": [2, 1], "hidden_sizes": [16, 32]}


def text(batch, length):
    mask = torch.arange(length) < length - torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(3, 100, (batch, length)), "attention_mask": mask.long()}


def translation(batch, length):
    return text(batch, length) | {"decoder_input_ids": torch.randint(3, 100, (batch, length - 2))}


def image(batch, _):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


def sound(batch, length):
    return {"input_values": torch.randn(batch, 400 * length)}


def speech(batch, length):
    return {
        "input_features": torch.randn(batch, 80, 20),
        "decoder_input_ids": torch.randint(3, 100, (batch, length)),
    }


SOUND = SMALL | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 4}
ARCHITECTURES = {
    "RobertaModel": (text, TEXT),
    "MPNetModel": (text, TEXT),
    "DebertaV2Model": (text, TEXT | {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}),
    "ModernBertModel": (text, TEXT | {"local_attention": 4}),
    "GPT2LMHeadModel": (text, TEXT | {"attn_implementation": "eager"}),
    "LlamaForCausalLM": (text, TEXT | {"num_key_value_heads": 2}),
    "Gemma2ForCausalLM": (
        text,
        TEXT | {"num_key_value_heads": 2, "head_dim": 8, "attn_implementation": "eager"},
    ),
    "T5ForConditionalGeneration": (
        translation,
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "vocab_size": 100, "use_cache": False},
    ),
    "BartModel": (translation, SEQUENCES),
    "WhisperModel": (speech, SEQUENCES | {"max_source_positions": 10}),
    "HubertModel": (sound, SOUND),
    "Wav2Vec2ConformerModel": (sound, SOUND),
    "MobileNetV2Model": (image, {"depth_multiplier": 0.25, "initializer_range": 0.3}),
    "ConvNextModel": (image, STAGES | {"num_stages": 2}),
    "SwinModel": (
        image,
        {"image_size": 32, "embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4},
    ),
    "Dinov2Model": (image, SMALL | {"image_size": 48, "patch_size": 8}),
    "CLIPVisionModel": (image, SMALL | {"image_size": 32, "patch_size": 8}),
    "SegformerForSemanticSegmentation": (image, STAGES | {"num_encoder_blocks": 2, "sr_ratios": [2, 1]}),
}


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture(ingot, name, decomposed):
    inputs, settings = ARCHITECTURES[name]
    kind, names = getattr(transformers, name), list(inputs(2, 5))

    def body(module, *tensors):
        return module.model(**dict(zip(names, tensors, strict=True)))[0]

    case = Case(
        lambda: Function(body, model=kind(kind.config_class(**settings))),
        lambda *sizes: tuple(inputs(*sizes).values()),
        [(2, 9), (1, 13), (3, 6)],
    )
    check(ingot, case, case.save(ingot.folder / "model.pt2", decomposed), ["cpu"])
