"""Rewrites a Parakeet checkpoint from transformers' layout into a NeMo archive."""

import io
import json
import re
import tarfile

import sentencepiece
import torch
import yaml
from safetensors.torch import load_file

NEMO_NAMES = [
    (r"subsampling\.layers", "pre_encode.conv"),
    (r"subsampling\.linear", "pre_encode.out"),
    ("relative_k_proj", "linear_pos"),
    ("o_proj", "linear_out"),
    (r"\b([qkv])_proj", r"linear_\1"),
    (r"bias_([uv])", r"pos_bias_\1"),
    (r"conv\.norm", "conv.batch_norm"),
    (r"decoder\.embedding", "decoder.prediction.embed"),
    (r"decoder\.lstm", "decoder.prediction.dec_rnn.lstm"),
    ("encoder_projector", "joint.enc"),
    (r"decoder\.decoder_projector", "joint.pred"),
    (r"joint\.head", "joint.joint_net.2"),
]
SETTINGS = """
preprocessor: {sample_rate: 16000, normalize: per_feature, window_size: 0.025, window_stride: 0.01,
               window: hann, features: 128, n_fft: 512, log: true, frame_splicing: 1, dither: 1.0e-05}
encoder: {feat_in: 128, feat_out: -1, n_layers: 2, d_model: 64, use_bias: false, subsampling: dw_striding,
          subsampling_factor: 8, subsampling_conv_channels: 16, causal_downsampling: false, reduction: null,
          ff_expansion_factor: 4, self_attention_model: rel_pos, n_heads: 2, att_context_size: [-1, -1],
          xscaling: false, conv_kernel_size: 9, conv_norm_type: batch_norm, conv_context_size: null}
decoder: {blank_as_pad: true, prednet: {pred_hidden: 32, pred_rnn_layers: 2}, vocab_size: 32}
joint: {jointnet: {joint_hidden: 32, activation: relu, dropout: 0.2}, num_extra_outputs: 5}
decoding: {strategy: greedy_batch, model_type: tdt, durations: [0, 1, 2, 3, 4], greedy: {max_symbols: 10}}
"""


def train_pieces():
    """A SentencePiece model of 32 pieces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the rain in spain stays in the plain.", "it is a hat. she sat there"]),
        model_writer=model,
        vocab_size=32,
        model_type="bpe",
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


def settings_of(config):
    settings, encoder = yaml.safe_load(SETTINGS), config["encoder_config"]
    settings["encoder"] |= {
        "n_layers": encoder["num_hidden_layers"],
        "d_model": encoder["hidden_size"],
        "n_heads": encoder["num_attention_heads"],
        "subsampling_conv_channels": encoder["subsampling_conv_channels"],
    }
    settings["decoder"]["vocab_size"] = config["vocab_size"] - 1
    settings["decoder"]["prednet"]["pred_hidden"] = config["decoder_hidden_size"]
    return settings


def convert(source, target, pieces, extra=None, encoder=None):
    """`extra` goes into the state dict, and `encoder` into that section of the settings."""
    state = torch.nn.Module().state_dict()  # an OrderedDict with attributes, as NeMo saves
    for published, weight in load_file(source / "model.safetensors").items():
        name = published
        for pattern, replacement in NEMO_NAMES:
            name = re.sub(pattern, replacement, name)
        # cuDNN leaves an LSTM's weights as views into one storage.
        state[name] = (
            torch.cat([torch.ones(3), weight.flatten()])[3:].view_as(weight)
            if "lstm" in name
            else weight.clone()
        )
    state["preprocessor.featurizer.fb"] = torch.ones(257, 128).T[None]
    state.update(extra or {})
    weights = io.BytesIO()
    torch.save(state, weights)
    settings = settings_of(json.loads((source / "config.json").read_text()))
    settings["encoder"] |= encoder or {}
    members = {
        "model_config.yaml": yaml.safe_dump(settings).encode(),
        "0123abcd_tokenizer.model": pieces,
        "model_weights.ckpt": weights.getvalue(),
    }
    with tarfile.open(target, "w") as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo("./" + name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return target
