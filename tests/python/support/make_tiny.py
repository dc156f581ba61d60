"""Write tiny, seeded, random checkpoints of every model family, with reference outputs.

    python make_tiny.py OUT_DIR [NAME ...]      (no NAME: all; --list prints the names)

OUT_DIR/NAME/ holds config.json, model.safetensors (float32, tensor names as published) and
golden.safetensors (inputs, logits, greedy tokens; for speech also waveform, features, encoder
output). Goldens are computed from the files after reloading them. `llama32` also gets original/
with consolidated.00.pth and params.json. No tokenizers are written. The sizes are in tiny_configs.py.

Needs transformers >= 5.9 (written against 5.17), torch, safetensors and, for Parakeet, librosa.
"""

import math
import sys
import zlib
from pathlib import Path

import torch
import transformers as tf
from safetensors.torch import save_file

from tiny_configs import speech_families, text_families
from tiny_goldens import FOUR_SECONDS, golden, parakeet_features
from writers import meta_layout


def randomise(model, seed):
    """Stock init leaves biases 0, norms 1 and attention flat, which hides most porting errors."""
    seen = set()
    for name, w in sorted(model.state_dict().items()):
        if not w.is_floating_point() or w.data_ptr() in seen:
            continue
        seen.add(w.data_ptr())
        gen = torch.Generator().manual_seed(seed ^ zlib.crc32(name.encode()))
        r = torch.randn(w.shape, generator=gen)
        if name.endswith(("encoder.embed_positions.weight", "audio_tower.embed_positions.weight")):
            half = w.shape[1] // 2
            angle = torch.arange(w.shape[0])[:, None] * 1e4 ** (-torch.arange(half) / (half - 1))
            w.copy_(torch.cat([angle.sin(), angle.cos()], 1))
        elif name.endswith("decoder.embed_positions.weight"):
            w.copy_(2 * r)
        elif name.endswith(("language_model.norm.weight", "decoder.layer_norm.weight", "ln_f.weight")):
            w.copy_(0.5 * r)  # mixed signs keep a tied head from echoing its input
        elif name.endswith("running_var"):
            w.copy_((0.3 * r).exp())
        elif name.endswith("sinks"):
            w.copy_(4 + r)  # as large as the best scores
        elif name.endswith("A_log"):
            w.copy_(r - 2)  # slow decay, so that the recurrent state matters
        elif w.ndim == 1 and name.endswith("weight"):
            w.copy_(w + 0.2 * r)  # around the norm's own neutral value, 0 or 1
        elif w.ndim == 1:
            w.copy_(0.1 * r)
        else:
            fan_in = w.shape[-1] if ".experts." in name else w[0].numel()
            if ".c_" in name:  # GPT-2 stores these transposed
                fan_in = len(w)
            # For peaked attention and varied output.
            gain = 3.0 if "q_proj" in name or "embed_tokens" in name else 1.0
            w.copy_(gain * r / math.sqrt(fan_in))
    if model.config.model_type.startswith("gemma"):
        model.lm_head.weight.div_(3)  # tied and scaled up, it would only echo its input
    if isinstance(model, tf.ParakeetForTDT):
        blank = model.config.blank_token_id
        model.decoder.embedding.weight.mul_(16)[blank] = 0  # the blank row is zero in NeMo
        model.joint.head.weight.sub_(model.joint.head.weight.mean(1, keepdim=True))
        model.joint.head.bias[blank] += 1.5  # a mix of blanks and tokens
        # Centre and widen the encoder's projection, or every frame would decode alike.
        frames = model.get_audio_features(input_features=parakeet_features(FOUR_SECONDS)).pooler_output[0]
        model.encoder_projector.bias.sub_((frames.mean(0) * 16).round() / 16).mul_(4)
        model.encoder_projector.weight.mul_(4)
    if isinstance(model, tf.VoxtralRealtimeForConditionalGeneration):
        model.lm_head.weight.mul_(4)  # tied: lets the previous token compete with the audio


def published_name(name, model_type):
    if model_type in ("voxtral", "voxtral_realtime", "gemma3"):
        if name.startswith("lm_head."):
            return "language_model." + name
        return name.removeprefix("model.").replace("language_model.", "language_model.model.")
    return name


def write(model, folder):
    """save_pretrained is avoided on purpose: it renames and splits some tensors."""
    folder.mkdir(parents=True, exist_ok=True)
    model.config.architectures = [type(model).__name__]
    model.config.save_pretrained(folder)
    tensors, seen = {}, set()
    for name, w in model.state_dict().items():
        if w.data_ptr() not in seen:  # a tied head is not stored
            seen.add(w.data_ptr())
            tensors[published_name(name, model.config.model_type)] = w.clone()
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def families():
    return text_families() | speech_families()


@torch.no_grad()
def make(name, folder):
    cls, config = families()[name]
    model = cls(config).eval()
    randomise(model, seed=zlib.crc32(name.encode()))
    write(model, folder)
    model, info = cls.from_pretrained(folder, attn_implementation="eager", output_loading_info=True)
    assert not any(info.values()), info
    result = {k: torch.as_tensor(v).contiguous().clone() for k, v in golden(model.eval()).items()}
    assert result["logits"].isfinite().all()
    save_file(result, folder / "golden.safetensors")
    if name == "llama32":
        meta_layout.write(model, folder / "original")


def main(args):
    names = list(families())
    if args == ["--list"]:
        print("\n".join(names))
    elif not args or args[0].startswith("-") or set(args[1:]) - set(names):
        sys.exit(__doc__)
    else:
        for name in args[1:] or names:
            make(name, Path(args[0]) / name)


tf.logging.set_verbosity_error()
tf.logging.disable_progress_bar()

if __name__ == "__main__":
    main(sys.argv[1:])
