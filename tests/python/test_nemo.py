"""Parakeet from a NeMo archive: a tar file of YAML, a pickle and a SentencePiece model."""

import io
import os
import re
import tarfile

import pytest
import sentencepiece
import torch
import yaml
from safetensors.torch import load_file
from transformers.convert_slow_tokenizer import ParakeetConverter

from make_tiny import speechlike
from stages import distance, transcribe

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
preprocessor: {sample_rate: 16000, normalize: per_feature, window_size: 0.025, window_stride: 0.01, window: hann,
               features: 128, n_fft: 512, log: true, frame_splicing: 1, dither: 1.0e-05, pad_to: 0}
encoder: {feat_in: 128, feat_out: -1, n_layers: 2, d_model: 64, use_bias: false, subsampling: dw_striding,
          subsampling_factor: 8, subsampling_conv_channels: 16, causal_downsampling: false, reduction: null,
          ff_expansion_factor: 4, self_attention_model: rel_pos, n_heads: 2, att_context_size: [-1, -1],
          xscaling: false, conv_kernel_size: 9, conv_norm_type: batch_norm, conv_context_size: null}
decoder: {blank_as_pad: true, prednet: {pred_hidden: 32, pred_rnn_layers: 2}, vocab_size: 32}
joint: {jointnet: {joint_hidden: 32, activation: relu, dropout: 0.2}, num_extra_outputs: 5}
decoding: {strategy: greedy_batch, model_type: tdt, durations: [0, 1, 2, 3, 4], greedy: {max_symbols: 10}}
"""


@pytest.fixture(scope="module")
def pieces():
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


@pytest.fixture
def nemo(tiny, tmp_path, pieces):
    def write(extra=None, encoder=None):
        state = torch.nn.Module().state_dict()  # an OrderedDict with attributes, as NeMo saves
        for published, weight in load_file(tiny("parakeet_tdt") / "model.safetensors").items():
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
        settings = yaml.safe_load(SETTINGS)
        settings["encoder"].update(encoder or {})
        members = {
            "model_config.yaml": yaml.safe_dump(settings).encode(),
            "0123abcd_tokenizer.model": pieces,
            "model_weights.ckpt": weights.getvalue(),
        }
        with tarfile.open(tmp_path / "tiny.nemo", "w") as archive:
            for name, contents in members.items():
                member = tarfile.TarInfo("./" + name)
                member.size = len(contents)
                archive.addfile(member, io.BytesIO(contents))
        return tmp_path / "tiny.nemo"

    return write


def test_it_matches_transformers_and_sentencepiece(ingot, tiny, nemo, pieces):
    golden = load_file(tiny("parakeet_tdt") / "golden.safetensors")
    report, stages = transcribe(ingot, nemo(), golden["waveform"], "--word-timestamps")
    assert distance(stages["logits"], golden["logits"]) < 5e-3
    spoken = [token for token in golden["greedy"][0].tolist() if token != 0]  # 0 is <unk>
    assert report["tokens"] == spoken
    expected = sentencepiece.SentencePieceProcessor(model_proto=pieces).decode(spoken)
    assert report["text"].split() == expected.split()
    words = [word for segment in report["segments"] for word in segment["words"]]
    assert words and all(0 <= word["start"] < word["end"] <= 4 for word in words)


def test_the_tokenizer_that_transformers_converts_gives_the_same_text(ingot, copy_of, pieces):
    """It has a precompiled normalizer, which decoding does not need."""
    folder = copy_of("parakeet_tdt")
    (ingot.folder / "pieces.model").write_bytes(pieces)
    converted = ParakeetConverter(str(ingot.folder / "pieces.model")).converted()
    converted.add_tokens(["<blank>"])
    converted.save(str(folder / "tokenizer.json"))
    report = transcribe(ingot, folder, speechlike(4))[0]
    assert len(report["text"]) > 10
    assert report["text"].split() == converted.decode(report["tokens"]).split()
    assert "Precompiled" in ingot.refusal("tokenize", folder, "--prompt", "the rain")


def test_a_pickle_runs_nothing(ingot, nemo, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    message = ingot.refusal("export", nemo(extra={"hook": MakesFolder()}), "-o", tmp_path / "out.ingot")
    assert "mkdir" in message and "runs no code" in message
    assert not (tmp_path / "made").exists() and not (tmp_path / "out.ingot").exists()


def test_a_setting_that_would_change_the_result_is_refused(ingot, nemo, tmp_path):
    message = ingot.refusal(
        "export", nemo(encoder={"att_context_size": [70, 13]}), "-o", tmp_path / "out.ingot"
    )
    assert "encoder.att_context_size" in message


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.95])
def test_a_truncated_archive_is_refused(ingot, nemo, tmp_path, kept):
    path = nemo()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert "ownload it again" in ingot.refusal("export", path, "-o", tmp_path / "out.ingot")
