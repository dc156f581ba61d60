"""LoRA adapters, against peft with the adapter attached."""

import shutil
import warnings

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import make_tiny
from program import edit_json
from stages import distance, transcribe
from test_export import IDS, matrix_formats, refused_export
from test_trainer_checkpoints import hub_of  # noqa: F401
from tiny_goldens import golden
from writers import gguf_writer

ATTENTION = ["q_proj", "v_proj"]


def load(tiny, family):
    return make_tiny.families()[family][0].from_pretrained(tiny(family), attn_implementation="eager")


def train(model, folder, config=None, save=None, **options):
    """Stands in for training: moves everything that peft would train, and saves the adapter."""
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        config = config or peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": ATTENTION} | options)
        adapted = peft.get_peft_model(model, config).eval()
        with torch.no_grad():
            for parameter in adapted.parameters():
                if parameter.requires_grad:
                    parameter.add_(0.05 * torch.randn_like(parameter))
        adapted.save_pretrained(folder, **save or {})
    return adapted


def assert_matches(ingot, adapted, source, *flags, ids=IDS):
    with torch.no_grad():
        expected = adapted(input_ids=torch.tensor([ids])).logits[0]
    torch.testing.assert_close(ingot.logits(ingot.export(source, *flags), ids), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        *(
            (family, {"target_modules": "all-linear"})
            for family in (
                "llama31",
                "mistral",
                "qwen2",
                "qwen3",
                "gemma3",
                "qwen35",
                "qwen35_moe_text",
                "gpt2",
            )
        ),
        ("llama31", {"use_rslora": True}),
        (
            "llama31",
            {
                "rank_pattern": {"v_proj": 2, r"^model\.layers\.1\..*": 7},
                "alpha_pattern": {"0.self_attn.q_proj": 20},
            },
        ),
        ("llama31", {"layers_to_transform": [1], "lora_dropout": 0.5}),
        ("llama_odd", {"use_dora": True, "target_modules": ["k_proj", "down_proj", "embed_tokens"]}),
        ("gpt2", {"use_dora": True, "target_modules": ["c_attn", "c_proj", "wpe"], "fan_in_fan_out": True}),
        ("gemma3_text", {"use_dora": True, "target_modules": ["embed_tokens"]}),
        ("llama_odd", {"bias": "all"}),
        ("llama_odd", {"bias": "lora_only", "lora_bias": True}),
        ("llama32", {"lora_bias": True, "target_modules": ["q_proj", "gate_proj", "o_proj", "lm_head"]}),
        ("llama31", {"modules_to_save": ["lm_head", "input_layernorm", "layers.1.mlp"]}),
        ("llama32", {"modules_to_save": ["lm_head"]}),
        ("llama32", {"modules_to_save": ["embed_tokens"]}),
        ("llama32", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
        ("llama32", {"target_modules": ["embed_tokens"]}),
        ("llama32", {"target_modules": ["lm_head"]}),
        ("llama32", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
        ("llama31", {"trainable_token_indices": [5, 40, 7]}),
        ("llama32", {"trainable_token_indices": [5, 40, 7]}),
        ("llama32", {"trainable_token_indices": {"embed_tokens": [5, 6], "lm_head": [9]}}),
        ("llama31", {"trainable_token_indices": {"embed_tokens": [5, 6], "lm_head": [9]}}),
        *(("llama31", {"init_lora_weights": name}) for name in (False, "orthogonal", "mica", "nora")),
    ],
    ids=str,
)
def test_an_adapter_that_names_its_base(ingot, tiny, tmp_path, family, options):
    assert_matches(ingot, train(load(tiny, family), tmp_path / "lora", **options), tmp_path / "lora")


@pytest.mark.parametrize("family", ["llama31", "llama32", "gemma3"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"modules_to_save": ["embed_tokens"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"trainable_token_indices": [258]},
    ],
    ids=str,
)
def test_an_adapter_with_more_tokens(ingot, tiny, tmp_path, family, options):
    model = load(tiny, family)
    model.resize_token_embeddings(260, mean_resizing=False)
    adapted = train(model, tmp_path / "lora", save={"save_embedding_layers": True}, **options)
    assert_matches(ingot, adapted, tmp_path / "lora", ids=[*IDS, 258, 259])


@pytest.mark.parametrize(
    ("family", "targets"),
    [
        ("whisper_turbo", ["q_proj", "k_proj", "fc1", "proj_out"]),
        ("voxtral", "all-linear"),
        ("voxtral_realtime", "all-linear"),
        ("parakeet_tdt", ["q_proj", "linear1", "pointwise_conv1"]),
    ],
)
def test_speech_models(ingot, tiny, tmp_path, family, targets):
    adapted = train(load(tiny, family), tmp_path / "lora", target_modules=targets)
    with torch.no_grad():
        expected = golden(adapted.get_base_model())
    flags = ["--max-new-tokens", 4] if family in ("voxtral", "whisper_turbo") else []
    stages = transcribe(ingot, tmp_path / "lora", expected["waveform"], *flags, device="reference")[1]
    encoder = expected["encoder" if "encoder" in expected else "audio_embeds"].flatten(0, -2)
    assert distance(stages["encoder"], encoder[: len(stages["encoder"])]) < 2e-4

    # The decoder too, by the merged weights.
    model = adapted.get_base_model()
    if family == "whisper_turbo":
        model.config.tie_word_embeddings = False
        model.proj_out.base_layer.weight = torch.nn.Parameter(model.proj_out.base_layer.weight.clone())
    make_tiny.write(adapted.merge_and_unload(), tmp_path / "merged")
    merged = transcribe(ingot, tmp_path / "merged", expected["waveform"], *flags, device="reference")[1]
    assert distance(stages["logits"], merged["logits"]) < 2e-4


def test_an_adapter_that_transformers_attached_and_saved(ingot, tiny, tmp_path):
    model = load(tiny, "gemma3")
    torch.manual_seed(0)
    model.add_adapter(peft.LoraConfig(target_modules=["q_proj", "fc1"], init_lora_weights=False))
    model.save_pretrained(tmp_path / "lora")
    assert_matches(ingot, model, tmp_path / "lora")


def test_whisper_takes_the_adapters_generation_config(ingot, tiny, tmp_path):
    train(load(tiny, "whisper_turbo"), tmp_path / "lora")
    edit_json(tmp_path / "lora/generation_config.json", begin_suppress_tokens=[7])
    assert ingot.json("inspect", tmp_path / "lora")["task"]["suppressed_first"] == [7]


def test_every_way_to_name_an_adapter(ingot, tiny, copy_of, tmp_path):
    folder, base = tmp_path / "lora", copy_of("llama31")
    adapted = train(load(tiny, "llama31"), folder, save={"safe_serialization": False})
    for name in ("optimizer.pt", "scheduler.pt", "rng_state.pth"):
        torch.save({"step": 1}, folder / name)
    edit_json(folder / "adapter_config.json", base_model_name_or_path="llama31")
    assert_matches(ingot, adapted, folder)
    assert_matches(ingot, adapted, folder / "adapter_model.bin")

    edit_json(folder / "adapter_config.json", base_model_name_or_path="/moved/away")
    message = refused_export(ingot, folder)
    assert "base_model_name_or_path" in message and "--lora" in message
    assert_matches(ingot, adapted, base, "--lora", folder)

    shutil.copytree(folder, base, dirs_exist_ok=True)
    assert_matches(ingot, adapted, base)
    assert_matches(ingot, adapted, base / "model.safetensors")
    assert_matches(ingot, adapted, base, "--lora", base)


def test_a_gguf_base(ingot, tiny, tmp_path):
    model = load(tiny, "llama32")
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
    gguf_writer.write_model(tmp_path / "base.gguf", model, lambda name: "Q8_0")
    adapted = train(model, tmp_path / "lora")
    assert_matches(ingot, adapted, tmp_path / "base.gguf", "--lora", tmp_path / "lora", "--quant", "f32")


def test_a_sixteen_bit_base_keeps_its_format(ingot, tiny, tmp_path):
    load(tiny, "llama31").bfloat16().save_pretrained(tmp_path / "base")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base", dtype=torch.float32)
    assert_matches(ingot, train(model, tmp_path / "lora"), tmp_path / "lora", "--quant", "f32")
    assert set(matrix_formats(ingot, ingot.export(tmp_path / "lora")).values()) == {"bf16"}


def test_the_adapters_tokenizer_and_template_win(ingot, chat_model, tmp_path):
    folder, messages = tmp_path / "lora", [{"role": "user", "content": "The fox<tool>"}]
    train(transformers.AutoModelForCausalLM.from_pretrained(chat_model), folder)

    def check(tokenizer):
        expected = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert (
            ingot.json("run", folder, "--prompt", messages[0]["content"], "-n", 1)["prompt_tokens"]
            == expected
        )
        assert ingot.json("tokenize", folder, "--prompt", "<tool>") == tokenizer.encode("<tool>")[1:]

    tokenizer = transformers.AutoTokenizer.from_pretrained(chat_model)
    check(tokenizer)
    tokenizer.add_tokens(["<tool>"])
    tokenizer.chat_template = "{{ messages[0].content + eos_token }}"
    tokenizer.save_pretrained(folder)
    check(tokenizer)


@pytest.mark.parametrize("on_hub", ["base", "adapter", "both"])
def test_the_hub(ingot, tiny, copy_of, tmp_path, hub_of, on_hub):  # noqa: F811
    folder, base = tmp_path / "lora", copy_of("llama31")
    adapted = train(load(tiny, "llama31"), folder)
    if on_hub == "base":
        hub_of(base).revisions = {"v2"}
        edit_json(folder / "adapter_config.json", base_model_name_or_path="acme/tiny", revision="v2")
    else:
        hub_of(folder if on_hub == "adapter" else shutil.copytree(folder, base, dirs_exist_ok=True))
    assert_matches(ingot, adapted, folder if on_hub == "base" else "acme/tiny")


def test_the_cache_sees_the_adapter_and_its_base(ingot, copy_of, tmp_path):
    folder, base = tmp_path / "lora", copy_of("llama31")
    train(transformers.AutoModelForCausalLM.from_pretrained(base), folder)
    seen = []

    def look(source):
        seen.append(ingot.logits(source, IDS))
        assert torch.equal(seen[-1], ingot.logits(ingot.export(source), IDS))
        assert not any(torch.equal(seen[-1], earlier) for earlier in seen[:-1])

    look(folder)
    edit_json(folder / "adapter_config.json", lora_alpha=9)
    look(folder)
    edit_json(base / "config.json", rms_norm_eps=0.1)
    look(folder)
    look(base)
    edit_json(folder / "adapter_config.json", lora_alpha=3)
    shutil.copytree(folder, base, dirs_exist_ok=True)
    look(base)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("peft_type", name) for name in ("IA3", "ADALORA", "PROMPT_TUNING")),
        *(("init_lora_weights", name) for name in ("pissa_niter_4", "olora", "loftq")),
        ("task_type", "SEQ_CLS"),
        ("alora_invocation_tokens", [5]),
        ("layer_replication", [[0, 2], [1, 2]]),
        ("target_parameters", ["mlp.experts.down_proj"]),
        ("arrow_config", {"top_k": 2}),
        ("target_modules", ["q_proj"]),
        ("exclude_modules", ["1.self_attn.v_proj"]),
        ("layers_to_transform", 0),
        ("use_qalora", True),
        ("use_dora", True),
        ("rank_pattern", {"(": 2}),
    ],
)
def test_what_is_not_followed_is_refused_by_name(ingot, tiny, tmp_path, key, value):
    train(load(tiny, "llama31"), tmp_path / "lora")
    edit_json(tmp_path / "lora/adapter_config.json", **{key: value})
    message = refused_export(ingot, tmp_path / "lora")
    assert "adapter_config.json" in message and key in message


def change_adapter(folder, change):
    path = folder / "adapter_model.safetensors"
    save_file(change({name: w.clone() for name, w in load_file(path).items()}), path)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda f: (f / "adapter_model.safetensors").unlink(), "without its adapter_model.safetensors"),
        (lambda f: (f / "adapter_config.json").unlink(), "without its adapter_config.json"),
        (lambda f: edit_json(f / "adapter_config.json", r=8), "of rank 8"),
        (lambda f: change_adapter(f, lambda t: {}), "are empty"),
        (lambda f: change_adapter(f, lambda t: {k: w for k, w in t.items() if "_A" in k}), "lora_B"),
        (lambda f: change_adapter(f, lambda t: {k: w.repeat(1, 2) for k, w in t.items()}), "fit the shape"),
        (
            lambda f: change_adapter(f, lambda t: {k.replace(".1.", ".9."): w for k, w in t.items()}),
            "layers.9.",
        ),
    ],
)
def test_an_unsound_adapter_is_refused(ingot, tiny, copy_of, damage, named):
    folder = copy_of("llama31")
    train(load(tiny, "llama31"), folder)
    damage(folder)
    assert named in ingot.call("export", folder, "-o", ingot.folder / "a.ingot", status=2).stderr


def test_several_are_merged_in_turn(ingot, tiny, tmp_path):
    merged = train(load(tiny, "llama31"), tmp_path / "first").merge_and_unload()
    adapted = train(merged, tmp_path / "second", target_modules=["q_proj", "up_proj"], use_dora=True)
    assert_matches(
        ingot, adapted, tiny("llama31"), "--lora", tmp_path / "first", "--lora", tmp_path / "second"
    )
