"""Llama's relatives against transformers, at seeded shapes and with their options on and off."""

import pytest
import torch
import transformers

from family_configs import FAMILIES, random_model, save_as_published
from program import DEVICES, edit_json, tolerance
from stages import relative_error

IDS = torch.randint(3, 256, (40,), generator=torch.Generator().manual_seed(0))
UNLIKE_LLAMA = {("deepseek_v3", 1), ("gemma4_text", 0), ("gpt_oss", 1), ("lfm2", 1), ("stablelm", 1)}


@torch.no_grad()
def assert_matches(ingot, source, model, device, ids=IDS, new_tokens=4):
    """The prompt's logits, and the tokens that decoding then draws."""
    logits, tokens = ingot.run(source, ids, device, new_tokens)
    torch.testing.assert_close(
        logits, model(ids[None], use_cache=False).logits[0], atol=tolerance(device), rtol=0
    )
    for token in tokens:
        assert token == model(ids[None], use_cache=False).logits[0, -1].argmax()
        ids = torch.cat([ids, torch.tensor([token])])


@pytest.mark.parametrize("family", FAMILIES)
def test_as_save_pretrained_writes_it(ingot, tmp_path, family):
    for seed in (0, 1):
        model = random_model(family, seed)
        model.save_pretrained(tmp_path / str(seed))
        # A software GPU compiles for seconds. It gets every family if INGOT_TEST_DEVICES names it alone.
        everywhere = len(DEVICES) == 1 or (family, seed) in UNLIKE_LLAMA
        for device in DEVICES if everywhere else ["cpu"]:
            assert_matches(ingot, tmp_path / str(seed), model, device)


@pytest.mark.parametrize("family", FAMILIES)
def test_as_it_is_published(ingot, tmp_path, family):
    for seed in (2, 3):
        save_as_published(random_model(family, seed), tmp_path / str(seed))
        model = transformers.AutoModelForCausalLM.from_pretrained(
            tmp_path / str(seed), attn_implementation="eager"
        )
        assert_matches(ingot, tmp_path / str(seed), model, "cpu")


@pytest.mark.parametrize("family", ["deepseek_v3", "gemma4_text", "gpt_oss", "gpt_neox", "lfm2"])
@torch.no_grad()
def test_with_rounded_keys(ingot, tmp_path, family):
    model = random_model(family, 0)
    model.save_pretrained(tmp_path / "model")
    exported = ingot.export(tmp_path / "model", "--quant", "f16")
    errors = (ingot.logits(exported, IDS, "cpu") - (expected := model(IDS[None]).logits[0])).norm(dim=1)
    assert (errors / expected.norm(dim=1)).median() < 0.01  # rounding may swap a token's last expert


@pytest.mark.parametrize("length", [61, 64, 65])
def test_longrope_changes_all_positions_once_a_sequence_is_long(ingot, tmp_path, length):
    model = random_model("phi3", 1, sliding_window=None)
    assert model.config.original_max_position_embeddings == 64
    model.save_pretrained(tmp_path / "model")
    for device in DEVICES if length == 61 else ["cpu"]:
        assert_matches(ingot, tmp_path / "model", model, device, torch.cat([IDS, IDS])[:length], new_tokens=8)


def test_deepseek_keeps_only_the_latent(ingot, tmp_path):
    config = (model := random_model("deepseek_v3", 0)).config
    model.save_pretrained(tmp_path / "model")
    memory = ingot.json("export", tmp_path / "model", "-o", tmp_path / "a.ingot", "--quant", "f16")["memory"]
    floats = config.num_hidden_layers * (config.kv_lora_rank + config.qk_rope_head_dim)
    assert memory["state_per_1000_tokens"] == 1000 * 2 * floats


@pytest.mark.parametrize(("wrapper", "family"), [("mistral3", "ministral3"), ("gemma4", "gemma4_text")])
@torch.no_grad()
def test_the_text_model_of_one_that_sees(ingot, tmp_path, wrapper, family):
    text = random_model(family, 0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.AutoConfig.for_model(
        wrapper,
        text_config=text.config.to_dict(),
        vision_config=sizes | {"head_dim": 16, "num_key_value_heads": 1, "position_embedding_size": 8},
        tie_word_embeddings=text.config.tie_word_embeddings,
    )
    whole = transformers.AutoModelForImageTextToText.from_config(config)
    whole.model.language_model.load_state_dict(text.model.state_dict())
    whole.lm_head.load_state_dict(text.lm_head.state_dict())
    whole.save_pretrained(tmp_path / "model")
    assert relative_error(ingot.logits(tmp_path / "model", IDS, "cpu"), text(IDS[None]).logits[0]) < 1e-5


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("gpt_oss", "swiglu_limit", 5.0),
        ("deepseek_v3", "scoring_func", "softmax"),
        ("deepseek_v3", "kv_lora_rank", 1024),
        ("gemma4_text", "use_bidirectional_attention", "all"),
        ("gemma4_text", "per_layer_config", {"1": {"intermediate_size": 8}}),
        ("granite", "logit_scale", 2.0),
        ("olmo2", "clip_qkv", 8.0),
        ("phi", "hidden_act", "relu"),
        ("smollm3", "no_rope_layers", [1]),
        ("phi3", "rope_scaling", {"type": "longrope", "short_factor": [1], "long_factor": [1]}),
    ],
)
def test_a_setting_that_is_not_followed_is_refused(ingot, tmp_path, family, key, value):
    random_model(family, 0).save_pretrained(tmp_path / "model")
    edit_json(tmp_path / "model/config.json", **{key: value})
    assert key in ingot.refusal("export", tmp_path / "model", "-o", tmp_path / "a.ingot")
