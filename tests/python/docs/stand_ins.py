"""Tiny models and files under the names that the docs use."""

import base64
import json
import shutil
import subprocess

import numpy as np
import peft
import torch
import transformers as tf
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import mock_hub
import tiny_vision
from clips import speechlike, spoken, write_clip
from make_tiny import randomise
from pictures import disc
from test_voxtral_prompts import with_tekken
from tiny_configs import TEXT
from tiny_embedders import save_body, save_reranker
from writers import meta_layout
from writers.gguf_writer import write_model
from writers.quantized_archives import with_static_cache

TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant:"
# A letter for each byte, and as many more as Llama 3's tokenizer adds to its ranks.
SPELLINGS = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *(f"word{index}" for index in range(256))]

# The repositories that each tiny checkpoint stands for.
REPOSITORIES = {
    "chat": [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "Qwen/Qwen3-0.6B",
        "ibm-granite/granite-4.0-350m",
    ],
    "vision": ["HuggingFaceTB/SmolVLM-256M-Instruct"],
    "embedder": ["sentence-transformers/all-MiniLM-L6-v2"],
    "reranker": ["cross-encoder/ms-marco-MiniLM-L6-v2"],
    "whisper": ["openai/whisper-base", "openai/whisper-small", "openai/whisper-large-v3-turbo"],
    "parakeet": ["nvidia/parakeet-tdt-0.6b-v3"],
    "voxtral": ["mistralai/Voxtral-Mini-3B-2507"],
}


class Hub(mock_hub.Server):
    """Serves each folder of `checkpoints` under all its names."""

    def __init__(self, checkpoints):
        self.parts = {}
        for kind in REPOSITORIES:
            files = {path.name: path.read_bytes() for path in (checkpoints / kind).iterdir()}
            self.parts[kind] = mock_hub.Hub(files)
            self.parts[kind].PAGE_SIZE = len(files)
        super().__init__()

    def answer(self, handler):
        for kind, names in REPOSITORIES.items():
            for name in names:
                if f"/{name}/" in handler.path:
                    handler.path = handler.path.replace(name, "acme/tiny")
                    return self.parts[kind].answer(handler)
        handler.reply(404, headers={"X-Error-Code": "RepoNotFound"})

    def server_close(self):
        for part in self.parts.values():
            part.server_close()
        super().server_close()


def save_tokenizer(folder, spellings, **settings):
    tokenizer = Tokenizer(models.BPE({text: index for index, text in enumerate(spellings)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **settings).save_pretrained(folder)


def write_checkpoints(folder, tiny):
    sizes = {"vocab_size": len(SPELLINGS), "max_position_embeddings": 2048}
    model = tf.LlamaForCausalLM(tf.LlamaConfig(**TEXT | sizes)).eval()
    with torch.no_grad():
        randomise(model, seed=0)
    model.generation_config.max_new_tokens = 8
    model.save_pretrained(folder / "chat")
    save_tokenizer(folder / "chat", SPELLINGS, chat_template=TEMPLATE)

    tiny_vision.Reference("smolvlm", folder / "vision")
    save_body(folder / "embedder", "bert")
    save_reranker(folder / "reranker", "bert")
    shutil.copytree(tiny("parakeet_tdt"), folder / "parakeet")
    with_tekken(shutil.copytree(tiny("voxtral"), folder / "voxtral"), {"chunk_length_s": 30.0})
    shutil.copytree(tiny("whisper_small"), folder / "whisper")
    save_tokenizer(folder / "whisper", [*SPELLINGS, *(f"more{index}" for index in range(512, 51865))])
    # Random weights would write to the limit, and then try again at every temperature.
    for kind in "vision", "whisper", "voxtral":
        (folder / kind / "generation_config.json").write_text(json.dumps({"max_new_tokens": 8}))


def write_language_models(folder, chat):
    for name in "MODEL", "CHECKPOINT", "FOLDER":
        (folder / name).symlink_to(chat)
    model = tf.AutoModelForCausalLM.from_pretrained(chat)
    tokenizer = {"model": "gpt2", "pre": "gpt-2", "tokens": SPELLINGS, "merges": ["word1 0"]}
    tokenizer["token_type"] = [1] * len(SPELLINGS)
    metadata = {f"tokenizer.ggml.{key}": value for key, value in tokenizer.items()}
    write_model(
        folder / "model.gguf", model, lambda _: "Q8_0", **metadata, **{"tokenizer.chat_template": TEMPLATE}
    )

    meta = folder / "Llama3.2-1B-Instruct"
    meta_layout.write(model, meta)
    shutil.copy(meta / "consolidated.00.pth", folder / "stories110M.pt")
    shutil.copy(meta / "params.json", folder)
    ranks = [f"{base64.b64encode(bytes([rank])).decode()} {rank}\n" for rank in range(256)]
    (folder / "tokenizer.model").write_text("".join(ranks))

    torch.export.save(with_static_cache(model, 80), folder / "llama.pt2")
    base = tf.AutoModelForCausalLM.from_pretrained(chat)
    peft.get_peft_model(base, peft.LoraConfig(r=2)).save_pretrained(folder / "my-adapter")


def write_files(folder, chat, ingot):
    """What a reader has in the working folder."""
    write_language_models(folder, chat)
    ingot.call("export", chat, "-o", folder / "smol.ingot")

    images = torch.ones(2, 3)
    torch.export.save(torch.export.export(torch.nn.Linear(3, 2), (images,)), folder / "model.pt2")
    np.save(folder / "images.npy", images.numpy())
    ingot.call("export", folder / "model.pt2", "-o", folder / "decoder.ingot")
    for name in "prompt", "next":
        save_file({"input": images}, folder / f"{name}.safetensors")

    (folder / "recordings").mkdir()
    clip = write_clip(folder / "vortrag.wav", spoken(2))
    write_clip(folder / "recordings/tone.wav", speechlike(1))
    subprocess.run(["ffmpeg", "-v", "error", "-i", clip, "talk.mp3", "talk.m4a"], cwd=folder, check=True)
    shutil.copy(folder / "talk.mp3", folder / "recordings")
    disc("red").save(folder / "photo.jpg")
    (folder / "lines.txt").write_text("A cat sleeps.\nAir scatters blue light.\n")
