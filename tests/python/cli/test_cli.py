"""The commands as a user meets them."""

import os

import pytest
import torch
import transformers

from program import edit_json, joined

QUESTION = "Why is the sky blue?"
ON_CPU = ["--device", "cpu"]


def tokenizer_of(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)


def answer(ingot, model, *flags):
    return ingot.json("run", model, "--prompt", QUESTION, "-n", 24, *ON_CPU, *flags)


@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_a_chat_answer_matches_transformers(ingot, chat_model, penalty, device):
    tokenizer = tokenizer_of(chat_model)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    model = transformers.AutoModelForCausalLM.from_pretrained(chat_model)
    spare_ids = list(range(len(tokenizer), model.config.vocab_size))
    options = {"repetition_penalty": penalty, "suppress_tokens": spare_ids, "eos_token_id": None}
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=24, **options)[0, len(prompt) :].tolist()

    command = ["run", chat_model, "--system", "Be brief.", "--prompt", QUESTION, "-n", 24, "--ignore-eos"]
    command += ["--repetition-penalty", penalty, "--device", device]
    report = ingot.json(*command)
    assert report["prompt_tokens"] == prompt and prompt.count(1) == 1
    assert report["tokens"] == expected
    assert report["text"] == tokenizer.decode(expected, skip_special_tokens=True)
    assert report["prefill_tokens_per_second"] > 0 and report["decode_tokens_per_second"] > 0

    streamed = ingot.call(*command)
    assert streamed.stdout == report["text"].removesuffix("\n") + "\n"
    for line in (f"Device: {report['device']}\n", f"Prompt tokens: {len(prompt)}\n", "Prefill: ", "Decode: "):
        assert line in streamed.stderr


@pytest.mark.parametrize("text", [QUESTION, "<s>" + QUESTION])
@pytest.mark.parametrize("added_by", ["tokenizer.json", "tokenizer_config.json", "both"])
def test_a_raw_prompt_has_one_bos(ingot, chat_model, text, added_by):
    expected = tokenizer_of(chat_model).encode(QUESTION)
    if added_by != "tokenizer.json":
        edit_json(chat_model / "tokenizer_config.json", add_bos_token=True)
    if added_by == "tokenizer_config.json":
        edit_json(chat_model / "tokenizer.json", post_processor=None)
    report = ingot.json("run", chat_model, "--raw", "--prompt", text, "-n", 1, *ON_CPU)
    assert report["prompt_tokens"] == expected and expected.count(1) == 1


def test_the_template_file_wins_over_the_inline_one(ingot, chat_model):
    before = answer(ingot, chat_model)["prompt_tokens"]
    edit_json(chat_model / "tokenizer_config.json", chat_template=[{"name": "default", "template": "fox"}])
    assert answer(ingot, chat_model)["prompt_tokens"] == before
    (chat_model / "chat_template.jinja").unlink()
    assert answer(ingot, chat_model)["prompt_tokens"] == ingot.json("tokenize", chat_model, "--prompt", "fox")


@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "tokenizer_config.json"])
def test_a_stop_token_from_any_file_ends_the_answer(ingot, chat_model, file):
    tokens = answer(ingot, chat_model)["tokens"]
    stop = tokens[3]
    if file == "tokenizer_config.json":
        (chat_model / "chat_template.jinja").write_text(
            tokenizer_of(chat_model).chat_template.replace("{{ eos_token }}", "</s>")
        )
        edit_json(
            chat_model / file, eos_token={"content": tokenizer_of(chat_model).convert_ids_to_tokens(stop)}
        )
    else:
        edit_json(chat_model / file, eos_token_id=[255, stop])
    report = answer(ingot, chat_model)
    assert (report["tokens"], report["finish_reason"]) == (tokens[: tokens.index(stop)], "stop")


def test_a_stop_text_is_left_out(ingot, chat_model):
    text = answer(ingot, chat_model, "--ignore-eos")["text"]
    stop = text[8:11]
    report = answer(ingot, chat_model, "--ignore-eos", "--stop", "[never, said]", "--stop", stop)
    assert report["text"] == text[: text.index(stop)]


def test_sampling_follows_the_checkpoint_and_the_seed(ingot, chat_model):
    def draw(*flags):
        return answer(ingot, chat_model, "--ignore-eos", *flags)["tokens"]

    greedy = draw()
    edit_json(chat_model / "generation_config.json", do_sample=True, temperature=2.0, top_k=0)
    assert draw("--seed", 1) == draw("--seed", 1) != draw("--seed", 2)
    assert draw() != draw()
    assert max(draw()) < len(tokenizer_of(chat_model))
    for flags in (["--temperature", 0], ["--top-k", 1], ["--top-p", 1e-6], ["--min-p", 1]):
        assert draw(*flags) == greedy


def test_a_prompt_from_a_file_or_a_pipe(ingot, chat_model, tmp_path):
    text = "日本 é\nThe quick fox"
    expected = tokenizer_of(chat_model).encode(text, add_special_tokens=False)
    (tmp_path / "prompt.txt").write_text(text, encoding="utf-8-sig")
    for model in (chat_model, chat_model / "tokenizer.json", ingot.export(chat_model)):
        assert ingot.json("tokenize", model, "--prompt-file", tmp_path / "prompt.txt") == expected
    assert ingot.call("tokenize", chat_model, "--prompt-file", "-", input=text).stdout == f"{expected}\n"


def test_an_empty_message_is_refused(ingot, chat_model):
    assert "empty" in ingot.refusal("run", chat_model, "--prompt", "")


def test_a_model_without_a_tokenizer_takes_ids_or_another_tokenizer(ingot, tiny, chat_model):
    model = ingot.folder / "bare.ingot"
    assert "ids only" in ingot.call("export", tiny("llama31"), "-o", model).stderr
    command = ["run", model, "--tokens", "[1, 5]", "-n", 3, *ON_CPU]
    assert ingot.call(*command).stdout == joined(ingot.json(*command)["tokens"]) + "\n"
    assert "has no tokenizer" in ingot.refusal("run", model, "--prompt", QUESTION)
    given = ingot.export(tiny("llama31"), "--tokenizer", chat_model / "tokenizer.json")
    assert answer(ingot, given)["text"] == answer(ingot, chat_model)["text"]


def test_a_checkpoint_is_exported_once_until_it_changes(ingot, chat_model):
    def exports(*flags):
        return "Exporting" in ingot.call("inspect", chat_model, *flags).stderr

    assert [exports(), exports(), exports("--quant", "int8"), exports()] == [True, False, True, False]
    os.utime(chat_model / "model.safetensors", (0, 0))
    assert [exports(), exports()] == [True, False]
    assert len(list(ingot.cache.rglob("*.ingot"))) == 2


def test_the_context_bounds_prompt_and_answer(ingot, copy_of):
    folder, logits = copy_of("qwen2"), ingot.folder / "logits.safetensors"
    edit_json(folder / "config.json", max_position_embeddings=200)
    model = ingot.export(folder)
    message = ingot.refusal(
        "run", model, "--tokens", joined(range(140)), "--context", 128, "--logits", logits
    )
    assert "140" in message and "128" in message and not logits.exists()
    message = ingot.refusal("run", model, "--tokens", joined(range(250)))
    assert "250" in message and "200" in message
    message = ingot.refusal("run", model, "--tokens", 1, "--context", 300)
    assert "300" in message and "200" in message

    result = ingot.call("run", model, "--tokens", joined(range(190)), "--ignore-eos", *ON_CPU)
    assert len(result.stdout.split(",")) == 10 and "was cut" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("rnu MODEL", "Did you mean 'run'?"),
        ("run MODEL --promt hello", "Did you mean '--prompt'?"),
        ("run MODEL --tokens 1 --temp 0", "Did you mean '--temperature'?"),
        ("run MODEL --tokens 1 --max-tokens=5", "Did you mean '--max-new-tokens'?"),
        ("export MODEL --ouput x", "Did you mean '--output'?"),
        ("run MODEL --prompt two words", "quotes"),
        ("run MODEL", "--prompt"),
        ("run MODEL --tokens 1 --prompt a", "exactly one"),
        ("run MODEL --tokens 1,x", "'x'"),
        ("run MODEL --tokens 256", "id 256"),
        ("run MODEL --tokens 1 -n -1", "-1"),
        ("run MODEL --tokens 1 --top-p 7", "7"),
        ("run MODEL --tokens 1 --device abacus", "abacus"),
        ("run MODEL --tokens 1 --quant int4", "already exported"),
        ("run MODEL --tokens 1 --audio a.wav", "only text"),
        ("run MODEL --tokens 1 --logits MODEL", "overwritten"),
        ("run MODEL --prompt-file absent.txt", "absent.txt"),
        ("run models/absent.ingot --tokens 1", "no such file"),
        ("export MODEL -o x --quant int7", "int7"),
        ("export MODEL -o x --group-size 64", "--group-size"),
        ("export MODEL -o x", "expected a checkpoint, found an .ingot file"),
        ("bench", "--limits"),
        ("bench MODEL --depth 131072", "131072"),
    ],
)
def test_bad_usage_gets_one_message(ingot, tiny, arguments, named):
    model = ingot.export(tiny("qwen2"))
    assert named in ingot.refusal(*(model if word == "MODEL" else word for word in arguments.split()))


def test_inspect(ingot, chat_model):
    report = ingot.json("inspect", chat_model)
    parameters = transformers.AutoModelForCausalLM.from_pretrained(chat_model).num_parameters()
    rope_frequencies = 8
    assert report["parameters"] == parameters + rope_frequencies
    assert report["assets"] == ["chat_template", "tokenizer"]
    assert report["task"]["context_limit"] == 131072
    text = ingot.call("inspect", chat_model, "--graph").stdout
    assert "q_proj+k_proj+v_proj" in text and "gated(" in text


@pytest.mark.parametrize(("family", "batch"), [("qwen3", 1), ("mistral", 1), ("mistral", 3)])
def test_bench(ingot, tiny, family, batch, device):
    sizes = ["--prefill", 70, "--decode", 8, "--depth", 100, "--batch", batch, "--repeat", 2]
    report = ingot.json("bench", tiny(family), *sizes, "--profile", "--device", device)
    assert report["device"].startswith(device.split(":")[0])
    for phase in ("prefill", "decode"):
        assert report[f"{phase}_tokens_per_second"] > 0
        assert sum(row["operations"] for row in report[f"{phase}_profile"]) > 0


def test_bench_counts_the_bytes_of_a_token(ingot, tiny):
    report = ingot.json("bench", tiny("llama31"), "--prefill", 0, "--decode", 10, "--depth", 20, *ON_CPU)
    matrices = 2 * 64 * (64 + 32 + 32 + 64 + 3 * 192) + 256 * 64
    keys_and_values = 2 * 2 * 32 * (20 + 1 + 10 // 2)
    assert report["decode_bytes_per_token"] == 4 * (matrices + keys_and_values)
    assert report["prefill_tokens_per_second"] == 0


def test_bench_measures_bandwidth(ingot):
    assert 1e8 < ingot.json("bench", "--limits", *ON_CPU)["bytes_per_second"] < 1e13
