"""The generation settings that travel with a model, against transformers' generate()."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file

from embedded import import_package
from program import edit_json, joined
from served import Server
from stages import transcribe
from test_export import refused_export
from test_export_gguf import gguf  # noqa: F401

PROMPT = [1, 9, 30, 9, 12, 30, 9, 44]
LENGTH = 24


def reference(folder, prompt=PROMPT, **options):
    """The answer without its end token. Ids without text are never drawn."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    if (folder / "tokenizer.json").exists():
        options["tokenizer"] = transformers.AutoTokenizer.from_pretrained(folder)
        spare = torch.arange(model.config.vocab_size) >= len(options["tokenizer"])
        options["logits_processor"] = [lambda _, scores: scores.masked_fill(spare, -torch.inf)]
    tokens = model.generate(torch.tensor([prompt]), **options)[0, len(prompt) :].tolist()
    ends = model.generation_config.eos_token_id
    return tokens[:-1] if tokens[-1] in (ends if isinstance(ends, list) else [ends]) else tokens


def answer(ingot, folder, *flags, prompt=PROMPT):
    return ingot.json("run", folder, "--tokens", joined(prompt), "--device", "reference", *flags)


@pytest.fixture(scope="module")
def plain(tiny):
    return reference(tiny("llama31"), max_new_tokens=LENGTH)


RULES = {
    "suppress_tokens": lambda t: {"suppress_tokens": [t[0], t[3], 9999]},
    "begin_suppress_tokens": lambda t: {"begin_suppress_tokens": [t[0], t[3]]},
    "bad_words_ids": lambda t: {"bad_words_ids": [t[2:5], [t[9]], [2]]},
    "sequence_bias": lambda t: {
        "sequence_bias": [[[t[1], 77], 30.0], [[t[0]], 0.5], [[9], 2.5]],
        "repetition_penalty": 1.3,
    },
    "an_infinite_bias": lambda t: {"sequence_bias": [[t[1:3], -torch.inf]], "note": '" Infinity'},
    "no_repeat_ngram_size": lambda t: {"no_repeat_ngram_size": 2, "sequence_bias": [[[9], 9.0], [[30], 8.0]]},
    "no_repeat_of_one": lambda t: {"no_repeat_ngram_size": 1, "sequence_bias": [[[9], 9.0], [[31], 8.0]]},
    "encoder_no_repeat_ngram_size": lambda t: {
        "encoder_no_repeat_ngram_size": 2,
        "sequence_bias": [[[44, 9], 30.0], [[9, 12], 30.0]],
    },
    "encoder_repetition_penalty": lambda t: {"encoder_repetition_penalty": 4.0},
    "min_new_tokens": lambda t: {"eos_token_id": [2, t[3]], "min_new_tokens": 4},
    "just_enough_tokens": lambda t: {"eos_token_id": [2, t[3]], "min_new_tokens": 3},
    "min_length": lambda t: {"eos_token_id": [2, t[3]], "min_length": len(PROMPT) + 4},
    "exponential_decay_length_penalty": lambda t: {"exponential_decay_length_penalty": [3, 1.6]},
}


@pytest.mark.parametrize("rule", RULES)
def test_greedy_tokens(ingot, copy_of, plain, rule):
    folder = copy_of("llama31")
    edit_json(folder / "generation_config.json", **{"eos_token_id": 2} | RULES[rule](plain))
    expected = reference(folder, max_new_tokens=LENGTH)
    assert expected != plain
    assert answer(ingot, folder, "-n", LENGTH)["tokens"] == expected


def test_a_forced_end_is_still_a_cut(ingot, copy_of, plain, tmp_path):
    folder = copy_of("llama31")
    edit_json(folder / "generation_config.json", eos_token_id=2, forced_eos_token_id=2)
    report = answer(ingot, folder, "-n", 6)
    assert report["tokens"] == reference(folder, max_new_tokens=6) == plain[:5]
    with Server(tmp_path, folder) as server:
        served = server.greedy(PROMPT, 6, ignore_eos=False)["choices"][0]
    assert served["token_ids"] == plain[:5] and served["finish_reason"] == report["finish_reason"] == "length"


def test_voxtral_transcribes_by_its_rules(ingot, tiny, copy_of):
    folder, golden = copy_of("voxtral"), load_file(tiny("voxtral") / "golden.safetensors")
    ids = golden["input_ids"]
    edit_json(folder / "generation_config.json", suppress_tokens=[2, int(golden["greedy"][0, ids.shape[1]])])
    model = transformers.VoxtralForConditionalGeneration.from_pretrained(folder)
    expected = model.generate(input_ids=ids, input_features=golden["features"], max_new_tokens=4)
    report, _ = transcribe(ingot, folder, golden["waveform"], "--max-new-tokens", 4)
    assert report["tokens"] == expected[0, ids.shape[1] :].tolist()


def test_a_forced_first_token(ingot, copy_of):
    folder = copy_of("llama31")
    edit_json(folder / "generation_config.json", eos_token_id=2, forced_bos_token_id=7)
    second = reference(folder, [1], max_new_tokens=2)[1]
    edit_json(folder / "generation_config.json", begin_suppress_tokens=[second])
    for prompt in ([1], PROMPT):
        assert answer(ingot, folder, "-n", 6, prompt=prompt)["tokens"] == reference(
            folder, prompt, max_new_tokens=6
        )


@pytest.mark.parametrize("limit", [{"max_new_tokens": 5, "max_length": 9}, {"max_length": 13}])
def test_the_publishers_length_is_the_default(ingot, copy_of, plain, limit):
    folder = copy_of("llama31")
    edit_json(folder / "generation_config.json", eos_token_id=2, **limit)
    report = answer(ingot, folder)
    assert (report["tokens"], report["finish_reason"]) == (reference(folder), "length")
    assert answer(ingot, folder, "-n", LENGTH)["tokens"] == plain


def test_keys_in_the_models_config_count_only_without_a_generation_config(ingot, copy_of, plain):
    folder = copy_of("llama31")
    edit_json(folder / "config.json", suppress_tokens=[plain[1]], repetition_penalty=1.5)
    assert answer(ingot, folder, "-n", LENGTH)["tokens"] == reference(folder, max_new_tokens=LENGTH) != plain
    edit_json(folder / "generation_config.json", eos_token_id=2)
    assert answer(ingot, folder, "-n", LENGTH)["tokens"] == reference(folder, max_new_tokens=LENGTH) == plain


def test_the_end_token_of_a_text_config(ingot, copy_of):
    folder = copy_of("qwen35")
    tokens = answer(ingot, folder, "-n", 8)["tokens"]
    text = json.loads((folder / "config.json").read_text())["text_config"]
    edit_json(folder / "config.json", text_config=text | {"eos_token_id": tokens[4]})
    model = transformers.Qwen3_5ForConditionalGeneration.from_pretrained(folder)
    expected = model.generate(torch.tensor([PROMPT]), max_new_tokens=8)[0, len(PROMPT) : -1].tolist()
    assert answer(ingot, folder, "-n", 8)["tokens"] == expected and len(expected) <= 4


def test_stop_strings(ingot, chat_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(chat_model)
    tokens = reference(chat_model, max_new_tokens=LENGTH)
    pieces = [tokenizer.decode([token]) for token in tokens]
    at = next(i for i in range(2, LENGTH) if all(p.isascii() and p.strip() for p in pieces[i : i + 2]))
    edit_json(
        chat_model / "generation_config.json",
        eos_token_id=2,
        stop_strings=["never", pieces[at][-1] + pieces[at + 1][0]],
    )
    expected = reference(chat_model, max_new_tokens=LENGTH)
    report = answer(ingot, chat_model, "-n", LENGTH)
    assert (report["tokens"], report["finish_reason"]) == (expected, "stop") and len(expected) <= at + 2


def test_every_front_end(ingot, chat_model, tmp_path, monkeypatch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(chat_model)
    messages = [{"role": "user", "content": "Why?"}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    before = reference(chat_model, prompt, max_new_tokens=9)
    rules = {
        "suppress_tokens": before[:2],
        "no_repeat_ngram_size": 1,
        "min_new_tokens": 9,
        "max_new_tokens": 9,
    }
    edit_json(chat_model / "generation_config.json", eos_token_id=2, **rules)
    expected = reference(chat_model, prompt)
    text, model = tokenizer.decode(expected, skip_special_tokens=True), ingot.export(chat_model)

    assert ingot.json("run", model, "--prompt", "Why?", "--device", "cpu")["tokens"] == expected != before
    assert text.strip() in ingot.call("chat", model, "--device", "cpu", input="Why?\n").stdout
    with Server(tmp_path, model) as server:
        assert server.ids(prompt, 9, logit_bias={"0": 0}) == expected
        assert (
            server.ask("/v1/chat/completions", {"messages": messages})[1]["usage"]["completion_tokens"] == 9
        )
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path))
    assert list(import_package().Model(model, device="cpu", threads=1).generate("Why?").tokens) == expected


@pytest.mark.parametrize(
    "filters",
    [
        {"typical_p": 0.1},
        {"epsilon_cutoff": 0.03},
        {"eta_cutoff": 0.9},
        {"top_h": 0.15},
        {"top_k": 12, "typical_p": 0.5},
    ],
    ids=str,
)
def test_filters_keep_the_tokens_that_transformers_keeps(ingot, copy_of, tmp_path, filters):
    folder = copy_of("llama31")
    edit_json(
        folder / "generation_config.json", **{"do_sample": True, "temperature": 0.8, "top_k": 0} | filters
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    scores = model.generate(
        torch.tensor([PROMPT]), max_new_tokens=1, output_scores=True, return_dict_in_generate=True
    ).scores[0][0]
    kept = set(scores.isfinite().nonzero().flatten().tolist())
    assert 1 < len(kept) < 64
    with Server(tmp_path, folder) as server:
        answers = [server.greedy(PROMPT, 1, temperature=0.8, n=128, seed=1000 * batch) for batch in range(4)]
    assert {choice["token_ids"][0] for each in answers for choice in each["choices"]} == kept


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("num_beams", 4),
        ("penalty_alpha", 0.6),
        ("guidance_scale", 1.5),
        ("force_words_ids", [[5]]),
        ("dola_layers", "low"),
        ("token_healing", True),
        ("watermarking_config", {"bias": 2.0}),
        ("max_time", 3.0),
        ("stop_strings", ["no tokenizer"]),
        ("bad_words_ids", [[]]),
        ("sequence_bias", {"(1, 2)": 1.0}),
        ("suppress_tokens", ["5"]),
    ],
)
def test_what_is_not_followed_is_refused_by_name(ingot, copy_of, key, value):
    folder = copy_of("llama31")
    edit_json(folder / "generation_config.json", **{key: value})
    message = refused_export(ingot, folder)
    assert "generation_config.json" in message and key in message


def test_a_file_of_nothing_but_defaults(ingot, copy_of, plain):
    folder = copy_of("llama31")
    defaults = transformers.GenerationConfig._get_default_generation_params()
    edit_json(folder / "generation_config.json", **transformers.GenerationConfig().to_dict() | defaults)
    assert answer(ingot, folder, "--context", len(PROMPT) + LENGTH)["tokens"] == plain


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("llama.rope.scaling.yarn_attn_factor", 0.87),
        ("llama.rope.scaling.yarn_log_multiplier", 0.1),
        ("llama.attention.scale", 0.5),
        ("llama.attention.max_alibi_bias", 8.0),
        ("llama.final_logit_softcapping", 30.0),
        ("llama.logit_scale", 0.5),
        ("general.sampling.mirostat", 2),
    ],
)
def test_gguf_keys_that_are_not_followed_are_refused_by_name(ingot, gguf, key, value):  # noqa: F811
    assert key in refused_export(ingot, gguf(**{key: value})[0])


def test_a_gguf_files_sampling(ingot, gguf):  # noqa: F811
    flags, bare = ["-n", LENGTH, "--seed", 3], ingot.export(gguf()[0])
    path, _ = gguf(**{"general.sampling.temp": 0.75, "general.sampling.top_k": 20})
    expected = answer(ingot, bare, *flags, "--temperature", 0.75, "--top-k", 20)["tokens"]
    assert answer(ingot, path, *flags)["tokens"] == expected != answer(ingot, bare, *flags)["tokens"]

    path, model = gguf(**{"general.sampling.penalty_repeat": 2.0, "general.sampling.penalty_last_n": 3})
    penalty = transformers.RepetitionPenaltyLogitsProcessor(2.0)
    options = {"logits_processor": [lambda ids, scores: penalty(ids[:, -3:], scores)], "eos_token_id": None}
    expected = model.generate(torch.tensor([PROMPT]), max_new_tokens=LENGTH, **options)[0, len(PROMPT) :]
    assert answer(ingot, ingot.export(path, "--quant", "f32"), *flags)["tokens"] == expected.tolist()
