import pytest
import torch
import transformers

from program import DEVICES

PROMPT_TOKENS = 150
NEW_TOKENS = 16


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """A checkpoint shaped like Llama 3.2 1B, and the float32 model that transformers makes of it."""
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        rms_norm_eps=1e-5,
        max_position_embeddings=131072,
        tie_word_embeddings=True,
        rope_parameters={
            "rope_type": "llama3",
            "rope_theta": 5e5,
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 8192,
        },
    )
    folder = tmp_path_factory.mktemp("llama")
    where = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    with torch.device(where), torch.no_grad():
        model = transformers.LlamaForCausalLM(config)
        for weight in model.parameters():
            if weight.ndim == 1:
                weight.add_(0.2 * torch.randn_like(weight))
    model.to(torch.bfloat16).save_pretrained(folder)
    return folder, transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32).to(where)


def logits_of(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids], device=model.device)).logits[0].cpu()


# In bf16 a GPU rounds activations to f16, and so does every device with keys and values.
@pytest.mark.parametrize(("quant", "allowed"), [("f32", 5e-3), ("bf16", 5e-2)])
def test_logits_and_tokens_match_transformers(ingot, llama, quant, allowed):
    folder, model = llama
    ids = torch.randint(0, 128000, (PROMPT_TOKENS,), generator=torch.Generator().manual_seed(1)).tolist()
    exported = ingot.export(folder, "--quant", quant)
    for device in set(DEVICES) - {"reference"}:
        logits, tokens = ingot.run(exported, ids, device, NEW_TOKENS)
        expected = logits_of(model, ids + tokens[:-1])
        error = (logits - expected[:PROMPT_TOKENS]).abs().max().item()
        # Each token must be transformers' choice, or tied with it within the tolerance.
        steps = expected[PROMPT_TOKENS - 1 :]
        shortfall = (steps.max(1).values - steps[range(NEW_TOKENS), tokens]).max().item()
        print(f"{quant} on {device}: logits differ by {error:.1e}, tokens fall short by {shortfall:.1e}")
        assert error < allowed
        assert shortfall < allowed
