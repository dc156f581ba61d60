"""faster-whisper and whisper.cpp with 8-bit weights, each converted from a checkpoint of transformers."""

import json
import struct
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import ctranslate2
import faster_whisper
import gguf
import numpy as np
import safetensors.numpy

from inputs.recordings import Floats

Transcriber = Callable[[Floats], str]

GGML_MAGIC = 0x67676D6C
GGML_MOSTLY_Q8_0 = 2007  # the thousands are the version of the quantized formats
GGML_SIZES = [
    "vocab_size",
    *["max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"],
    *["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"],
    "num_mel_bins",
]
# Applied in this order to a tensor's name.
GGML_RENAMINGS = {
    "model.": "",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "layers": "blocks",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}


def load_faster_whisper(checkpoint: Path, stem: Path, threads: int) -> tuple[str, Any]:
    folder = stem.with_name(f"{stem.name}-ctranslate2")
    if not (folder / "tokenizer.json").exists():
        converter = ctranslate2.converters.TransformersConverter(
            str(checkpoint), copy_files=["preprocessor_config.json", "tokenizer.json"]
        )
        converter.convert(str(folder), quantization="int8", force=True)
    model = faster_whisper.WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=threads)
    return f"faster-whisper {version('faster-whisper')}, CTranslate2 {version('ctranslate2')}", model


def open_faster_whisper(checkpoint: Path, stem: Path, threads: int) -> tuple[str, Transcriber]:
    description, model = load_faster_whisper(checkpoint, stem, threads)

    def transcribe(samples: Floats) -> str:
        segments, _ = model.transcribe(
            samples, language="en", beam_size=1, temperature=0, without_timestamps=True
        )
        return "".join(segment.text for segment in segments)

    return description, transcribe


def open_batched_faster_whisper(checkpoint: Path, stem: Path, threads: int) -> tuple[str, Transcriber]:
    """Greedy, and otherwise as it comes: it finds the speech, detects the language and batches 8 windows."""
    description, model = load_faster_whisper(checkpoint, stem, threads)
    pipeline = faster_whisper.BatchedInferencePipeline(model)

    def transcribe(samples: Floats) -> str:
        return "".join(segment.text for segment in pipeline.transcribe(samples, beam_size=1)[0])

    return description, transcribe


def open_whisper_cpp(checkpoint: Path, stem: Path, threads: int) -> tuple[str, Transcriber]:
    import pywhispercpp.model

    path = stem.with_name(f"{stem.name}-q8_0.bin")
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            write_ggml(checkpoint, file)
        partial.rename(path)
    features = pywhispercpp.model.Model.system_info()
    if "AVX2 = 1" not in features and "NEON = 1" not in features:
        sys.exit(f"whisper.cpp has neither AVX2 nor NEON code, so it is no fair match: {features}")
    model = pywhispercpp.model.Model(
        str(path),
        redirect_whispercpp_logs_to=None,
        context_params={"flash_attn": True},
        n_threads=threads,
        language="en",
        no_timestamps=True,
        temperature_inc=0.0,
        greedy={"best_of": 1},
        print_progress=False,
    )

    def transcribe(samples: Floats) -> str:
        return " ".join(segment.text for segment in model.transcribe(samples))

    enabled = " ".join(part.split()[-3] for part in features.split("|") if part.rstrip().endswith("= 1"))
    return f"pywhispercpp {version('pywhispercpp')}, with {enabled}", transcribe


def write_ggml(checkpoint: Path, file: BinaryIO) -> None:
    from transformers import WhisperFeatureExtractor
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    config = json.loads((checkpoint / "config.json").read_text())
    write_integers(file, GGML_MAGIC, *(config[key] for key in GGML_SIZES), GGML_MOSTLY_Q8_0)
    filters = WhisperFeatureExtractor.from_pretrained(checkpoint).mel_filters.T
    write_integers(file, *filters.shape)
    file.write(filters.astype(np.float32).tobytes())

    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    vocabulary = json.loads((checkpoint / "vocab.json").read_text())
    write_integers(file, len(vocabulary))
    for token in sorted(vocabulary, key=vocabulary.get):
        write_integers(file, len(token))
        file.write(bytes(byte_of[letter] for letter in token))

    for name, tensor in safetensors.numpy.load_file(checkpoint / "model.safetensors").items():
        for old, new in GGML_RENAMINGS.items():
            name = name.replace(old, new)
        write_ggml_tensor(file, name, tensor.astype(np.float32))


def write_ggml_tensor(file: BinaryIO, name: str, tensor: Floats) -> None:
    kind = gguf.GGMLQuantizationType.F32
    if ".conv" in name and name.endswith(".bias"):
        tensor = tensor.reshape(-1, 1)
    elif ".conv" in name:
        kind = gguf.GGMLQuantizationType.F16
    elif tensor.ndim == 2 and name.endswith(".weight"):
        kind = gguf.GGMLQuantizationType.Q8_0
    write_integers(file, tensor.ndim, len(name), kind, *reversed(tensor.shape))
    file.write(name.encode() + gguf.quants.quantize(tensor, kind).tobytes())


def write_integers(file: BinaryIO, *values: int) -> None:
    file.write(struct.pack(f"<{len(values)}i", *values))
