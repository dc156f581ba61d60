"""The files around a tokenizer, and the sources of chat templates, against AutoTokenizer."""

import json
import shutil
from pathlib import Path

import pytest
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from clips import write_clip
from inputs.synthetic_speech import speak
from program import edit_json
from served import Server
from test_export import refused_export
from test_export_gguf import gguf, tables  # noqa: F401
from test_tokenizer_models import ranks, write_tiktoken

TEXT = "Why's the sky   blue?<|endoftext|>In 12345 words,\n\n"
TEXT += "I'LL say: Vie\u0323\u0302t नमस्ते<sep> <new>x</s>The 😀"
QUESTION = [{"role": "user", "content": "Why?"}]


def assert_same_ids(ingot, folder):
    expected = transformers.AutoTokenizer.from_pretrained(folder).encode(TEXT, add_special_tokens=False)
    assert ingot.json("tokenize", folder, "--prompt", TEXT) == expected


def trained_bytes():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=330, initial_alphabet=alphabet, special_tokens=["<|endoftext|>"])
    tokenizer.train_from_iterator([TEXT], trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


@pytest.mark.parametrize("model_type", ["gpt2", "qwen2"])
@pytest.mark.parametrize("settings", [{}, {"add_prefix_space": True, "additional_special_tokens": ["<sep>"]}])
def test_vocab_and_merges(ingot, tmp_path, model_type, settings):
    tokenizer = trained_bytes()
    tokenizer.model.save(str(tmp_path))
    edit_json(tmp_path / "config.json", model_type=model_type)
    if settings:
        edit_json(tmp_path / "tokenizer_config.json", **settings)
        edit_json(tmp_path / "added_tokens.json", **{"<new>": tokenizer.get_vocab_size()})
    assert_same_ids(ingot, tmp_path)


def test_qwen35s_rules_for_vocab_and_merges(ingot, tmp_path):
    vocab, merges = models.BPE.read_file(*trained_bytes().model.save(str(tmp_path)))
    edit_json(tmp_path / "config.json", model_type="qwen3_5")
    expected = transformers.Qwen3_5Tokenizer(vocab=vocab, merges=merges).encode(TEXT)
    assert ingot.json("tokenize", tmp_path, "--prompt", TEXT) == expected


def test_the_published_whisper_without_its_tokenizer_json(ingot, tmp_path):
    whole = Path(
        snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "*.txt", "model.safetensors"])
    )
    folder = shutil.copytree(whole, tmp_path / "whisper", ignore=shutil.ignore_patterns("tokenizer.json"))
    assert_same_ids(ingot, folder)
    clip = write_clip(tmp_path / "clip.wav", speak("Thank you very much for your help with the computer."))
    found, expected = (
        ingot.call("transcribe", each, clip, "--device", "cpu").stdout for each in (folder, whole)
    )
    assert found == expected and "you" in found


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("tokenizer_config.json", {"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": True}),
        (
            "tokenizer_config.json",
            {"added_tokens_decoder": {"330": {"content": "<new>", "lstrip": True, "special": False}}},
        ),
        ("tokenizer_config.json", {"pad_token": "<new>", "sep_token": "<sep>", "mask_token": "y"}),
        ("tokenizer_config.json", {"extra_special_tokens": {"image_token": "<new>"}}),
        ("special_tokens_map.json", {"additional_special_tokens": ["<new>", "<sep>"]}),
        ("added_tokens.json", {"<sep>": 330, "<new>": 331}),
    ],
    ids=str,
)
def test_what_the_other_files_add_to_a_tokenizer_json(ingot, tmp_path, file, settings):
    trained_bytes().save(str(tmp_path / "tokenizer.json"))
    edit_json(tmp_path / "config.json", model_type="gpt2")
    edit_json(tmp_path / file, **settings)
    assert_same_ids(ingot, tmp_path)


@pytest.mark.parametrize("settings", [{}, {"legacy": True}, {"add_prefix_space": False}], ids=str)
@pytest.mark.parametrize("model_type", ["llama", "mistral"])
def test_a_llama_tokenizer_goes_by_its_config(ingot, tmp_path, model_type, settings):
    """Llama 2's tokenizer.json puts a space after every special token."""
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.train_from_iterator(
        [TEXT], trainers.BpeTrainer(vocab_size=80, special_tokens=["<unk>", "<s>", "</s>"])
    )
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    edit_json(tmp_path / "config.json", model_type=model_type)
    edit_json(tmp_path / "tokenizer_config.json", tokenizer_class="LlamaTokenizer", **settings)
    assert_same_ids(ingot, tmp_path)


@pytest.mark.parametrize("affix", ["add_bos_token", "add_eos_token"])
def test_the_ends_of_a_plain_prompt(ingot, copy_of, affix):
    folder = copy_of("gpt2")
    (folder / "vocab.json").write_text(json.dumps({"a": 0, "b": 1, "<|endoftext|>": 2, "ab": 3}))
    (folder / "merges.txt").write_text("#version: 0.2\na b\n")
    edit_json(folder / "tokenizer_config.json", **{affix: True})
    expected = transformers.AutoTokenizer.from_pretrained(folder).encode("aab")
    assert ingot.json("run", folder, "--raw", "--prompt", "aab", "-n", 1)["prompt_tokens"] == expected
    assert len(expected) == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"split_special_tokens": True},
        {
            "clean_up_tokenization_spaces": True,
            "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": True,
        },
    ],
)
def test_what_is_not_followed_is_refused_by_name(ingot, chat_model, settings):
    edit_json(chat_model / "tokenizer_config.json", **settings)
    assert f"tokenizer_config.json: {next(iter(settings))}" in refused_export(ingot, chat_model)


def test_a_tiktoken_file_of_another_family_is_not_guessed_at(ingot, copy_of):
    folder = copy_of("llama31")
    write_tiktoken(folder / "tokenizer.model", dict(list(ranks().items())[:300]))
    assert "Llama 3, found 300" in refused_export(ingot, folder)
    assert "Llama 3, found 300" in ingot.refusal("tokenize", folder / "tokenizer.model", "--prompt", "Hi")


def prompt_of(ingot, source):
    return ingot.json("run", source, "--prompt", "Why?", "-n", 1, "--device", "reference")["prompt_tokens"]


def expected_prompt(folder, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True, **options)["input_ids"]


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("tokenizer_config.json", {"pad_token": "<pad>", "unk_token": "<s>", "boi_token": "</s>"}),
        ("tokenizer_config.json", {"extra_special_tokens": {"boi_token": "<pad>"}}),
        ("special_tokens_map.json", {"pad_token": {"content": "<pad>"}, "eos_token": "<s>"}),
    ],
    ids=str,
)
def test_a_template_sees_every_named_token(ingot, chat_model, file, settings):
    template = "{{ pad_token }}{{ messages[0].content }}{{ unk_token }}fox{{ boi_token }}{{ eos_token }}"
    (chat_model / "chat_template.jinja").write_text(template)
    edit_json(chat_model / file, **settings)
    assert prompt_of(ingot, chat_model) == expected_prompt(chat_model)


TOOLS = [
    {"type": "function", "function": {"name": "fox", "parameters": {"type": "object", "properties": {}}}}
]
USUAL = "{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}"
WITH_TOOLS = (
    "{{ tools | tojson }}{% for m in messages %}{{ m.content }}{% for call in m.tool_calls or [] %}"
    '<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "</tool_call>{% endfor %}{% endfor %}"
)


@pytest.mark.parametrize("as_files", [False, True])
def test_the_template_for_tools(ingot, tmp_path, as_files):
    folder = tmp_path / "model"
    sizes = {"vocab_size": 330, "n_embd": 16, "n_layer": 1, "n_head": 2, "eos_token_id": 0}
    transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).save_pretrained(folder)
    templates = {"tool_use": WITH_TOOLS, "rag": "unused", "default": USUAL}
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained_bytes(), bos_token="<|endoftext|>", chat_template=templates
    ).save_pretrained(folder, save_jinja_files=as_files)
    assert (folder / "additional_chat_templates").exists() == as_files
    assert prompt_of(ingot, folder) == expected_prompt(folder)
    with Server(tmp_path, folder) as server:
        status, answer = server.ask(
            "/v1/chat/completions", {"messages": QUESTION, "tools": TOOLS, "max_tokens": 1}
        )
    assert status == 200, answer
    assert answer["usage"]["prompt_tokens"] == len(expected_prompt(folder, tools=TOOLS))


def test_a_template_for_tools_alone_is_not_taken_for_none(ingot, chat_model):
    (chat_model / "chat_template.jinja").unlink()
    edit_json(
        chat_model / "tokenizer_config.json", chat_template=[{"name": "tool_use", "template": WITH_TOOLS}]
    )
    assert "with tools" in ingot.refusal("run", ingot.export(chat_model), "--prompt", "Why?")


def test_a_gguf_files_named_tokens_and_end(ingot, gguf):  # noqa: F811
    tokenizer = Tokenizer(models.BPE())
    tokenizer.train_from_iterator(["Why?"], trainers.BpeTrainer(special_tokens=["<s>", "</s>"]))
    keys = {
        "model": "gpt2",
        "pre": "gpt-2",
        "padding_token_id": 1,
        "unknown_token_id": 0,
        "add_eos_token": True,
    }
    metadata = {f"tokenizer.ggml.{key}": value for key, value in keys.items()} | tables(tokenizer)
    path, _ = gguf(**metadata, **{"tokenizer.chat_template": "{{ pad_token }}{{ unk_token }}"})
    assert prompt_of(ingot, path) == [1, 0]
    assert ingot.json("run", path, "--raw", "--prompt", "W", "-n", 1)["prompt_tokens"] == [
        *tokenizer.encode("W").ids,
        1,
    ]
