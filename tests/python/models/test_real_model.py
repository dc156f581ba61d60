"""A published model, by its name on the hub. This needs the network, or the model in the hub's cache."""

from pydoc_data.topics import topics

import pytest
import torch
import transformers
from safetensors.torch import load_file

from program import DEVICES, Ingot, joined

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


def test_an_int8_cache_costs_less_than_int8_weights_do_in_llama_cpp(ingot):
    """Prints the figures of docs/performance.md. Q8_0 weights cost this model a divergence of 0.004."""
    ids = transformers.AutoTokenizer.from_pretrained(NAME)(topics["specialnames"]).input_ids[:1024]
    path = ingot.folder / "logits.safetensors"

    def log_probabilities(*flags):
        common = ["--tokens", joined(ids), "-n", 0, "--logits", path, "--device", "cpu"]
        ingot.call("run", NAME, "--quant", "f32", *common, *flags)
        return load_file(path)["logits"].log_softmax(1)

    exact, rounded = log_probabilities(), log_probabilities("--int8-cache")
    divergence = (exact.exp() * (exact - rounded)).sum(1).mean()
    agreement = (exact.argmax(1) == rounded.argmax(1)).float().mean()
    print(f"KL divergence {divergence:.5f}, top-token agreement {agreement:.1%}")
    assert 0 < divergence < 0.003
