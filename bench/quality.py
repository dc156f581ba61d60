"""Measure what Ingot's and llama.cpp's quantizations lose, on the same tokens against the same reference.

CHECKPOINT is a folder with a Llama-style config.json, bf16 safetensors and a tokenizer. Another family
needs --gguf. The reference is the checkpoint's own weights. Ingot runs every file, since it keeps a GGUF
file's very numbers. The text comes with Python: its licence and three help topics. Only Ingot's files are
made anew on a second run.
"""

import argparse
import json
import struct
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import numpy.typing as npt

from engines import Ingot, Logits, run
from inputs.gguf_names import GGUF_NAMES
from inputs.random_gguf import Shape, entry, metadata, text

PASSAGE_TOKENS = 512
F32, BF16 = 0, 30


def passages(program: Path, checkpoint: Path) -> list[list[int]]:
    licence = (Path(sysconfig.get_path("stdlib")) / "LICENSE.txt").read_text()
    texts = [licence, topics["objects"], topics["naming"], topics["debugger"]]
    ids = [json.loads(run(program, "tokenize", checkpoint, "--prompt", each[:8000])) for each in texts]
    return [each[:PASSAGE_TOKENS] for each in ids]


def bf16_tensors(checkpoint: Path) -> Iterator[tuple[str, npt.NDArray[np.uint16]]]:
    for path in sorted(checkpoint.glob("model*.safetensors")):
        data = np.memmap(path, np.uint8, "r")
        start = 8 + struct.unpack("<Q", bytes(data[:8]))[0]
        for name, record in json.loads(bytes(data[8:start])).items():
            if name == "__metadata__":
                continue
            if record["dtype"] != "BF16":
                raise SystemExit(f"{path}: {name} is {record['dtype']}. Use a checkpoint in bf16")
            first, last = record["data_offsets"]
            yield name, data[start + first : start + last].view(np.uint16).reshape(record["shape"])


def write_gguf(checkpoint: Path, path: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise SystemExit(f"{checkpoint}: is not a Llama without RoPE scaling. Use one, such as SmolLM2")
    width, heads = config["hidden_size"], config["num_attention_heads"]
    tied = config.get("tie_word_embeddings", False)
    shape = Shape(
        "llama", width, config["intermediate_size"], config["num_hidden_layers"], heads,
        config["num_key_value_heads"], config.get("head_dim", width // heads), config["vocab_size"], tied,
    )  # fmt: skip
    settings = metadata(shape) | {
        "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "llama.rope.freq_base": float(config["rope_theta"]),
    }
    tensors = dict(bf16_tensors(checkpoint))
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(settings))
    header += b"".join(entry(*item) for item in settings.items())
    offset = 0
    for name, bits in tensors.items():
        for theirs, ours in GGUF_NAMES.items():
            name = name.replace(theirs, ours)
        header += text(name) + struct.pack(f"<I{bits.ndim}Q", bits.ndim, *reversed(bits.shape))
        header += struct.pack("<IQ", F32 if bits.ndim == 1 else BF16, offset)
        offset += (4 if bits.ndim == 1 else 2) * bits.size
    with path.open("wb") as out:
        out.write(header + bytes(-len(header) % 32))
        for name, bits in tensors.items():
            if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring rows
                bits = bits.reshape(-1, 2, shape.head_size // 2, width).swapaxes(1, 2)
            out.write((bits.astype(np.uint32) << 16 if bits.ndim == 1 else bits).tobytes())


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        partial = path.with_stem("partial")
        make(partial)
        partial.replace(path)
    return path


def log_softmax(logits: Logits) -> npt.NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))


def print_row(name: str, file: Path, logits: Logits, reference: Logits) -> None:
    # A passage's first prediction has no context, and its error can outweigh a hundred others.
    scored = np.flatnonzero(np.arange(len(reference)) % PASSAGE_TOKENS)
    pairs = ((log_softmax(reference[row]), log_softmax(logits[row])) for row in scored)
    divergences = np.array([np.exp(p) @ (p - q) for p, q in pairs])
    error = divergences.std() / np.sqrt(len(divergences))
    agreement = np.mean((logits.argmax(1) == reference.argmax(1))[scored])
    size = file.stat().st_size / 1e6
    print(f"| {name} | {size:.1f} | {divergences.mean():.5f} ± {error:.5f} | {agreement:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, metavar="CHECKPOINT")
    parser.add_argument("--ingot", type=Path, default=Path("build/ingot"))
    parser.add_argument("--llama-quantize", default="llama-quantize")
    parser.add_argument("--gguf", type=Path, help="the checkpoint in bf16, from llama.cpp's converter")
    parser.add_argument("--folder", type=Path, required=True, help="for this checkpoint's files and logits")
    parser.add_argument("--threads", type=int, default=4)
    parser.add_argument("--peer", nargs="*", default=["Q4_K_M", "Q8_0"], help="llama.cpp's types")
    parser.add_argument("--quant", nargs="*", default=["int4", "int8"], help="such as 'int4 --uniform'")
    options = parser.parse_args()
    folder, threads = options.folder, options.threads
    folder.mkdir(parents=True, exist_ok=True)

    prompts = passages(options.ingot, options.checkpoint)
    ingot, model = Ingot(options.ingot, threads), folder / "model.ingot"

    def logits_of(source: Path, *flags: str) -> Logits:
        run(options.ingot, "export", source, "-o", model, *flags)
        return np.concatenate([ingot.logits(model, "cpu", prompt) for prompt in prompts])

    saved = cached(folder / "reference.npy", lambda path: np.save(path, logits_of(options.checkpoint)))
    reference = np.load(saved, mmap_mode="r")
    print("| File | MB | KL divergence | Same top token |\n|---|---|---|---|")
    for kind in options.peer:

        def quantize(path: Path, kind: str = kind) -> None:
            unrounded = options.gguf or cached(
                folder / "BF16.gguf", lambda to: write_gguf(options.checkpoint, to)
            )
            run(options.llama_quantize, unrounded, path, kind, threads)

        gguf = cached(folder / f"{kind}.gguf", quantize)
        print_row(f"llama.cpp {kind}", gguf, logits_of(gguf), reference)
    for quant in options.quant:
        print_row(
            f"Ingot `{quant}`", model, logits_of(options.checkpoint, "--quant", *quant.split()), reference
        )


if __name__ == "__main__":
    main()
