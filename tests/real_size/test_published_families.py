"""Published models of three families, on the CPU. They take 9 GB from the hub, and 13 GB of memory."""

import pytest
import torch
import transformers

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.mark.parametrize(
    ("name", "quant", "answer"),
    [
        ("EleutherAI/pythia-160m", "f32", "France"),
        ("ibm-granite/granite-3.1-1b-a400m-instruct", "f32", "Paris"),
        ("HuggingFaceTB/SmolLM3-3B", "bf16", "Paris"),
    ],
)
@torch.no_grad()
def test_it_gives_the_logits_and_the_tokens_of_transformers(ingot, name, quant, answer):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    text = "The Eiffel Tower is located in the city of"
    if tokenizer.chat_template:
        options = {"add_generation_prompt": True, "enable_thinking": False, "tokenize": False}
        text = tokenizer.apply_chat_template(QUESTION, **options)
    ids = tokenizer.encode(text, add_special_tokens=False)
    assert ingot.json("tokenize", name, "--prompt", text) == ids
    exported = ingot.export(name, "--quant", quant)
    logits, tokens = ingot.run(exported, ids, "cpu", new_tokens=12)
    exported.unlink()

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    expected = model(torch.tensor([ids + tokens[:-1]])).logits[0]
    error = (logits - expected[: len(ids)]).norm() / expected[: len(ids)].norm()
    print(f"{name}: logits within {error:.1e}, and {tokenizer.decode(tokens)!r}")
    assert error < (1e-4 if quant == "f32" else 0.005)  # otherwise keys and values are kept in f16
    assert tokens == expected[len(ids) - 1 :].argmax(1).tolist()
    assert answer in tokenizer.decode(tokens)
