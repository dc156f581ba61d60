"""Time embeddings and images beside sentence-transformers, ONNX Runtime and transformers.

It downloads published models. With --random it makes them with random weights, and BERT-base takes MiniLM's
place. Ingot is called through its Python package, and both sides start from text or from a file.
"""

import argparse
import functools
import importlib
import itertools
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
import transformers as tf
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

from engines import python_package

MINILM, SMOLVLM = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolVLM-256M-Instruct"
LEAST_COSINE = {"f32": 0.99999, "f16": 0.999, "int8": 0.999}
QUESTION = "What is in this picture?"
TEMPLATE = (
    "{% for message in messages %}User:{% for part in message.content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}\n{% endfor %}Assistant:"
)
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Result:
    """Seconds for the same work."""

    ours: float
    peers: dict[str, float]
    check: str

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    def line(self, name: str) -> str:
        others = ", ".join(f"{peer} {seconds:.3f} s" for peer, seconds in self.peers.items())
        return (
            f"{self.peers[self.fastest] / self.ours:5.2f}x {name}: {self.ours:.3f} s; {others}; {self.check}"
        )


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    time.sleep(0.2)  # the other side's idle threads spin for a while
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


@functools.cache
def manual_sentences() -> list[str]:
    """Python's own manual: natural English of mixed length, which every machine here has."""
    text = " ".join(" ".join(topics.values()).split())
    found = re.split(r"(?<=[a-z)]\.) (?=[A-Z])", text)
    return [each for each in dict.fromkeys(found) if len(each) < 600]


def photograph(path: Path, width: int, height: int, seed: int) -> Path:
    """Smooth shapes with some grain, so that its file is as large as a photograph's."""
    generator = np.random.default_rng(seed)
    shapes = Image.fromarray(generator.integers(0, 240, (6, 8, 3), np.uint8)).resize((width, height))
    grainy = np.asarray(shapes) // 16 * 15 + generator.integers(0, 16, (height, width, 3), np.uint8)
    Image.fromarray(grainy).save(path, quality=90)
    return path


def image_processor() -> Any:
    """The faster one needs torchvision."""
    return tf.Idefics3ImageProcessor if tf.utils.is_torchvision_available() else Idefics3ImageProcessorPil


def random_bert(folder: Path, layers: int) -> None:
    words = sorted({word for each in manual_sentences() for word in re.findall(r"[^\W_]+|\S", each.lower())})
    spellings = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tf.BertTokenizer({word: index for index, word in enumerate(spellings)}).save_pretrained(folder)
    tf.BertModel(tf.BertConfig(num_hidden_layers=layers)).half().save_pretrained(folder)


def random_smolvlm(folder: Path, layers: int) -> None:
    tiles = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    special = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *tiles]
    spellings = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    spellings += [f"unused{index}" for index in range(len(spellings), 49280)]
    pieces = Tokenizer(models.BPE({spelling: index for index, spelling in enumerate(spellings)}, []))
    pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces.add_special_tokens(special)
    images = image_processor()(size={"longest_edge": 2048}, max_image_size={"longest_edge": 512})
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=pieces, chat_template=TEMPLATE)
    images.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    vision = {"hidden_size": 768, "num_attention_heads": 12, "image_size": 512, "patch_size": 16}
    text = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
    text |= {
        "vocab_size": len(spellings),
        "max_position_embeddings": 8192,
        "num_hidden_layers": layers * 5 // 2,
    }
    config = tf.Idefics3Config(
        vision_config=vision | {"num_hidden_layers": layers},
        text_config=text,
        scale_factor=4,
        image_token_id=0,
        pad_token_id=3,
    )
    tf.Idefics3ForConditionalGeneration(config).bfloat16().save_pretrained(folder)


class Encoders:
    """`options` are those of this script, or of the wide benchmark."""

    def __init__(self, options: argparse.Namespace, is_random: bool, layers: int = 12) -> None:
        self.options, self.is_random, self.layers = options, is_random, layers
        has_gpu = options.device != "cpu" and torch.cuda.is_available()
        self.peer_device, self.seeds = (
            "cuda" if has_gpu else "cpu",
            itertools.count(random.randrange(1 << 30)),
        )
        self.package = python_package(options.ingot)
        torch.set_num_threads(options.threads)
        tf.logging.set_verbosity_error()
        tf.logging.disable_progress_bar()

    def checkpoint(self, name: str, make: Callable[[Path, int], None]) -> str:
        folder = Path(self.options.folder) / f"{make.__name__}-{self.layers}"
        if self.is_random and not (folder / "model.safetensors").exists():
            torch.manual_seed(0)
            make(folder, self.layers)
        return str(folder) if self.is_random else name

    def load(self, name: str, quant: str) -> Any:
        return self.package.Model(name, device=self.options.device, threads=self.options.threads, quant=quant)

    def onnx_runtime(self, tokenizer: Any) -> Callable[[list[str]], Vectors]:
        runtime = importlib.import_module("onnxruntime")
        settings = runtime.SessionOptions()
        settings.intra_op_num_threads = self.options.threads
        session = runtime.InferenceSession(
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), settings
        )

        def encode(texts: list[str]) -> Vectors:
            """In batches of like lengths, so that little is padding."""
            ids, rows = (
                tokenizer(texts, truncation=True)["input_ids"],
                np.empty((len(texts), 384), np.float32),
            )
            order = np.argsort([len(each) for each in ids])
            for batch in np.array_split(order, max(len(texts) // 16, 1)):
                padded = np.array([ids[at] + [0] * (len(ids[batch[-1]]) - len(ids[at])) for at in batch])
                mask = (padded > 0).astype(np.int64)
                inputs = {"input_ids": padded, "attention_mask": mask, "token_type_ids": 0 * mask}
                rows[batch] = (mask[:, None].astype(np.float32) @ session.run(None, inputs)[0])[:, 0]
            return rows

        return encode

    def embeddings(self, count: int, quants: list[str], with_onnx: bool = False) -> dict[str, Result]:
        name, on_gpu = self.checkpoint(MINILM, random_bert), self.peer_device == "cuda"
        precision = {"dtype": torch.float16 if on_gpu else torch.float32}
        reference = SentenceTransformer(name, device=self.peer_device, model_kwargs=precision)
        peers: dict[str, Callable[[list[str]], Vectors]] = {
            f"sentence-transformers in batches of {size}": functools.partial(
                reference.encode, batch_size=size
            )
            for size in ([32, 128, 512] if on_gpu else [32])
        }
        if with_onnx:
            peers["ONNX Runtime"] = self.onnx_runtime(reference.tokenizer)
        sides = peers | {
            quant: functools.partial(self.load(name, quant).embed, truncate=True) for quant in quants
        }
        seconds: dict[str, list[float]] = {side: [] for side in sides}
        cosines: dict[str, list[float]] = {side: [] for side in sides}
        # The first round warms up. Each has other sentences, so no side gains by remembering their lengths.
        for size in [count if on_gpu else 64] + [count] * self.options.rounds:
            texts, expected = random.Random(next(self.seeds)).choices(manual_sentences(), k=size), None
            for side, encode in sides.items():
                if (
                    side in peers
                    and len(seconds[side]) > 1
                    and seconds[side][1] > 2 * min(seconds[each][1] for each in peers)
                ):
                    continue  # it is far from being the fastest
                taken, vectors = timed(functools.partial(encode, texts))
                vectors = torch.nn.functional.normalize(torch.tensor(vectors).float())
                expected = vectors if expected is None else expected
                seconds[side].append(taken)
                cosines[side] += (vectors * expected).sum(1).tolist()
        for side, found in cosines.items():
            if not statistics.mean(found) >= LEAST_COSINE.get(side, 0.999):
                sys.exit(f"{side}: the mean cosine with the reference is {statistics.mean(found):.5f}")
        medians = {side: statistics.median(each[1:]) for side, each in seconds.items()}
        check = "cosine {:.5f} on average, {:.5f} at least"
        return {
            quant: Result(
                medians[quant],
                {peer: medians[peer] for peer in peers},
                check.format(statistics.mean(cosines[quant]), min(cosines[quant])),
            )
            for quant in quants
        }

    def first_token(self, width: int, height: int, quants: list[str], dtypes: list[str]) -> dict[str, Result]:
        name = self.checkpoint(SMOLVLM, random_smolvlm)
        images, tokenizer = image_processor().from_pretrained(name), tf.AutoTokenizer.from_pretrained(name)
        processor = tf.Idefics3Processor(images, tokenizer, 64, chat_template=tokenizer.chat_template)
        parts = [{"type": "image"}, {"type": "text", "text": QUESTION}]

        def theirs(model: Any, path: Path) -> list[int]:
            """Its likeliest tokens."""
            text = processor.apply_chat_template(
                [{"role": "user", "content": parts}], add_generation_prompt=True
            )
            inputs = processor(text=text, images=[Image.open(path)], return_tensors="pt").to(
                self.peer_device, model.dtype
            )
            with torch.inference_mode():
                return list(model(**inputs, logits_to_keep=1).logits[0, -1].topk(3).indices.tolist())

        def ours(model: Any, path: Path) -> list[int]:
            return list(
                model.generate(QUESTION, images=path, max_new_tokens=1, temperature=0, ignore_eos=True).tokens
            )

        load = tf.AutoModelForImageTextToText.from_pretrained
        sides = {
            f"transformers in {dtype}": functools.partial(
                theirs, load(name, dtype=dtype).to(self.peer_device)
            )
            for dtype in dtypes
        }
        peers = list(sides)
        sides |= {quant: functools.partial(ours, self.load(name, quant)) for quant in quants}
        seconds: dict[str, list[float]] = {side: [] for side in sides}
        # A processor needs no warming up for seconds of work. Each picture is new, so none is remembered.
        warming = 0 if self.peer_device == "cpu" else 2
        for _ in range(warming + self.options.rounds):
            path, tokens = (
                photograph(Path(self.options.folder) / "picture.jpg", width, height, next(self.seeds)),
                {},
            )
            for side, answer in sides.items():
                taken, tokens[side] = timed(functools.partial(answer, path))
                seconds[side].append(taken)
                if tokens[side][0] not in tokens[peers[0]]:
                    sys.exit(f"{side}: its token {tokens[side][0]} is not among {tokens[peers[0]]}")
        medians = {side: statistics.median(each[warming:]) for side, each in seconds.items()}
        check = "its token is among the reference's first three"
        return {
            quant: Result(medians[quant], {peer: medians[peer] for peer in peers}, check) for quant in quants
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--ingot", type=Path, default="build/ingot", help="the program, with lib/ beside it")
    add("--device", default="cpu", help="Ingot's; for any other than the CPU, the peers use CUDA if they can")
    add("--threads", type=int, default=os.cpu_count(), help="for both")
    add("--rounds", type=int, default=3, help="turns that each side gets")
    add("--folder", type=Path, default=Path(tempfile.gettempdir()) / "ingot-bench", help="for the files")
    add("--random", action="store_true", help="needs no network")
    add("--layers", type=int, default=12, help="of the random models")
    add("--sentences", type=int, default=2000, help="0 skips them")
    add("--picture", default="1280x960", help="its size; 0x0 skips it")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    encoders, on_cpu = Encoders(options, options.random, options.layers), options.device == "cpu"
    if options.sentences > 0:
        quants = ["f32", "int8"] if on_cpu else ["f16"]
        for quant, result in encoders.embeddings(options.sentences, quants, not options.random).items():
            print(result.line(f"{options.sentences} sentences in {quant}"), flush=True)
    width, height = map(int, options.picture.split("x"))
    if width > 0:
        quants, dtypes = (["bf16", "int8"], ["float32", "bfloat16"]) if on_cpu else (["bf16"], ["bfloat16"])
        for quant, result in encoders.first_token(width, height, quants, dtypes).items():
            print(result.line(f"a picture of {options.picture} in {quant}"), flush=True)


if __name__ == "__main__":
    main()
