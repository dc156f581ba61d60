"""`ingot perplexity`, against transformers' loss."""

import math

import pytest
import torch
import transformers

TEXT = "The quick brown fox jumps over the lazy dog. " * 5


@pytest.mark.parametrize("context", [None, 17])
@torch.no_grad()
def test_it_agrees_with_transformers(ingot, chat_model, tmp_path, device, context):
    model = transformers.AutoModelForCausalLM.from_pretrained(chat_model)
    ids = torch.tensor(transformers.AutoTokenizer.from_pretrained(chat_model).encode(TEXT))
    passages = [each[None] for each in ids.split(context or len(ids)) if len(each) > 1]
    losses = [(model(each, labels=each).loss, each.numel() - 1) for each in passages]
    count = sum(scored for _, scored in losses)
    (tmp_path / "text").write_text(TEXT)
    flags = [
        "--prompt-file",
        tmp_path / "text",
        "--device",
        device,
        *(["--context", context] if context else []),
    ]
    report = ingot.json("perplexity", chat_model, *flags)
    assert (report["tokens"], report["scored_tokens"]) == (len(ids), count)
    expected = math.exp(sum(loss * scored for loss, scored in losses) / count)
    assert report["perplexity"] == pytest.approx(expected, rel=1e-4)


def test_a_text_needs_something_to_predict(ingot, chat_model):
    assert "under two tokens" in ingot.refusal("perplexity", chat_model, "--prompt", "")
