"""A published model, by its name on the hub. This needs the network, or the model in the hub's cache."""

import pytest
import torch
import transformers

from program import DEVICES, Ingot

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "Why is the sky blue?"
NEW_TOKENS = 8


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    """One cache for all devices, so that the model is exported once."""
    program = Ingot(tmp_path_factory.mktemp("real"))
    yield program
    for file in program.cache.rglob("*.ingot"):
        file.unlink()


@pytest.fixture(scope="module")
def expected():
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    messages = [{"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False)[
        0, len(prompt) :
    ]
    return {"prompt_tokens": prompt, "tokens": tokens.tolist(), "text": tokenizer.decode(tokens)}


@pytest.mark.parametrize("device", [device for device in DEVICES if device != "reference"])
def test_greedy_tokens_equal_those_of_transformers(ingot, expected, device):
    report = ingot.json(
        "run", NAME, "--quant", "f32", "--prompt", QUESTION, "-n", NEW_TOKENS, "--device", device
    )
    assert {key: report[key] for key in expected} == expected


def test_int4_still_knows_the_answer(ingot):
    report = ingot.json(
        "run",
        NAME,
        "--quant",
        "int4",
        "--prompt",
        "What is the capital of France?",
        "-n",
        16,
        "--device",
        "cpu",
    )
    assert "Paris" in report["text"]


def test_gpt2_gives_the_greedy_tokens_of_transformers(ingot):
    name, text = "openai-community/gpt2", "The capital of France is"
    prompt = transformers.AutoTokenizer.from_pretrained(name).encode(text)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=16, do_sample=False)[0].tolist()
    report = ingot.json("run", name, "--prompt", text, "-n", 16, "--device", "cpu")
    assert report["prompt_tokens"] + report["tokens"] == tokens
