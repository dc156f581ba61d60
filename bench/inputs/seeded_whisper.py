"""Whisper at its published sizes with seeded weights, which never ends a text, and a way to run it."""

from typing import Any

import torch
import transformers

# Mel bins, vocabulary, width, encoder layers and decoder layers.
SIZES = {
    "tiny": (80, 51865, 384, 4, 4),
    "base": (80, 51865, 512, 6, 6),
    "small": (80, 51865, 768, 12, 12),
    "turbo": (128, 51866, 1280, 32, 4),
}
WHERE = "cuda" if torch.cuda.is_available() else "cpu"
END = 50257


def seeded_model(size: str, where: str) -> Any:
    mels, vocabulary, width, encoder_layers, decoder_layers = SIZES[size]
    config = transformers.WhisperConfig(
        vocab_size=vocabulary,
        num_mel_bins=mels,
        d_model=width,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        encoder_attention_heads=width // 64,
        decoder_attention_heads=width // 64,
        encoder_ffn_dim=4 * width,
        decoder_ffn_dim=4 * width,
        bos_token_id=END,
        eos_token_id=END,
        pad_token_id=END,
        decoder_start_token_id=END + 1,
    )
    torch.manual_seed(0)
    with torch.device(where), torch.no_grad():
        model: Any = transformers.WhisperForConditionalGeneration(config)
        for weight in model.parameters():
            if weight.ndim == 1:
                weight.add_(0.1 * torch.randn_like(weight))
        # Strong positions and mixed signs keep the tied head from repeating one token.
        model.model.decoder.embed_positions.weight.normal_()
        model.model.decoder.layer_norm.weight.normal_()
    model.generation_config.suppress_tokens = [END]
    model.generation_config.begin_suppress_tokens = []
    return model.eval()


def prompt_of(model: Any) -> list[int]:
    """For English without timestamps."""
    no_timestamps = model.config.vocab_size - 1502
    return [END + 1, END + 2, no_timestamps - 4, no_timestamps]


def greedy_tokens(model: Any, features: torch.Tensor, count: int) -> list[list[int]]:
    """A plain loop over all windows at once, which is faster than `generate`."""
    with torch.no_grad():
        encoded = model.model.encoder(features)
        ids, cache, drawn = torch.tensor([prompt_of(model)] * len(features), device=features.device), None, []
        for _ in range(count):
            step = model(
                encoder_outputs=encoded, decoder_input_ids=ids, past_key_values=cache, use_cache=True
            )
            ids, cache = step.logits[:, -1:].argmax(-1), step.past_key_values
            drawn.append(ids)
    return torch.cat(drawn, 1).tolist()


def shortfall_of(model: Any, logits: torch.Tensor, tokens: list[int]) -> float:
    """How far any token lies below the best that is allowed, in the logits that led to them."""
    no_timestamps = prompt_of(model)[-1]
    steps = logits[-len(tokens) :].float().clone()
    steps[:, [END, END + 1, *range(no_timestamps - 5, no_timestamps + 1)]] = -torch.inf
    return float((steps.max(1).values - steps[range(len(tokens)), tokens]).max())
