"""Makes the released .ingot files of one format version, and what each must give.

    ./dev shell python tests/formats/make.py tests/formats/v2 [NAME ...]

Weights are seeded. NAME.ingot comes from the `ingot` program. NAME.json (a command, and what it prints) and
NAME.safetensors (the tensors that it writes) come from transformers or PyTorch. A file that is there has been
released, and is left alone.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed  # registers its ops
import transformers as tf
from safetensors.torch import save_file
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer.modules import Normalize
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

sys.path.insert(0, str(Path(__file__).parents[1] / "python/support"))
sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))

import exported
import make_tiny
import pictures
import tiny_embedders
import tiny_goldens
import tiny_vision
from cases import control_flow_cases
from clips import speechlike, write_clip
from family_configs import random_model, save_as_published
from ingot_reader import read_matrices
from program import Ingot, edit_json, joined
from stages import END_TOKEN
from tiny_configs import qwen35_text, rope
from writers import gguf_writer, quantizers

CLIP = speechlike(1.0)
NEW_TOKENS = 8
GREEDY = ["--temperature", "0", "--ignore-eos", "--max-new-tokens", str(NEW_TOKENS)]
KEPT_ROWS = 16  # of each tensor, from its end
IDS = torch.arange(3, 43)[None]
CORPUS = "[system] [user] [assistant] Why is the sky blue? Be brief.\nThe quick brown fox jumps: é日本"
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}[{{ message.role }}] {{ message.content | trim }}"
    "{{ eos_token }}{% endfor %}{% if add_generation_prompt %}[assistant] {% endif %}"
)
DECODER = {
    "vocab_size": 48,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "max_position_embeddings": 4096,
    "bos_token_id": 1,
    "eos_token_id": END_TOKEN,
    **rope(1e4),
}


@dataclass
class Expected:
    command: list[str]  # it lacks only the model and the file to write
    prints: dict[str, object]
    tensors: dict[str, torch.Tensor]


class Workshop:
    """Makes the files of one name."""

    def __init__(self, model: Path, scratch: Path):
        self.model, self.checkpoint, self.ingot = model, scratch / model.stem, Ingot(scratch)

    def seeded(self, kind: type, config: tf.PreTrainedConfig) -> tf.PreTrainedModel:
        """Writes the checkpoint, and gives what transformers reads from it."""
        model = kind(config).eval()
        make_tiny.randomise(model, seed=1)
        make_tiny.write(model, self.checkpoint)
        return kind.from_pretrained(self.checkpoint, attn_implementation="eager")

    def export(self, *flags: str) -> None:
        self.ingot.call("export", self.checkpoint, "-o", self.model, *flags)

    def called(self, case: exported.Case, inputs: Path) -> Expected:
        """The module is called twice, at other sizes than the example's."""
        self.checkpoint = case.save(self.checkpoint.with_suffix(".pt2"))
        self.export()
        ports = self.ingot.json("inspect", self.model)["task"]["inputs"]
        module, arguments = case.module(), case.calls()[-1]
        save_file({port["name"]: x for port, x in zip(ports, arguments, strict=True)}, inputs)
        module(*arguments)
        outputs = {f"output_{index}": tensor for index, tensor in enumerate(module(*arguments))}
        return Expected(["call", *["--input", inputs.name] * 2], {}, outputs)


def trained_tokenizer(size: int, special_tokens: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=special_tokens, show_progress=False)
    tokenizer.train_from_iterator([CORPUS], trainer)
    return tokenizer


def continuation(model: tf.PreTrainedModel, ids: torch.Tensor) -> list[int]:
    whole = tiny_goldens.greedy(lambda x: model(x, use_cache=False).logits, ids, NEW_TOKENS)
    return whole[0, -NEW_TOKENS:].tolist()


def generation(model: tf.PreTrainedModel) -> Expected:
    return Expected(
        ["run", "--tokens", joined(IDS[0]), *GREEDY],
        {"tokens": continuation(model, IDS)},
        {"logits": model(IDS, use_cache=False).logits[0]},
    )


def prompt_logits(model: tf.PreTrainedModel) -> Expected:
    return Expected(
        ["run", "--tokens", joined(IDS[0]), "--max-new-tokens", "0"],
        {"prompt_tokens": IDS[0].tolist()},
        {"logits": model(IDS).logits[0]},
    )


def chat(shop: Workshop) -> Expected:
    model = shop.seeded(tf.Qwen3ForCausalLM, tf.Qwen3Config(**DECODER | {"vocab_size": 64}))
    words = trained_tokenizer(64, ["<pad>", "<s>", "</s>"])
    words.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer = tf.PreTrainedTokenizerFast(
        tokenizer_object=words, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )
    tokenizer.save_pretrained(shop.checkpoint)
    shop.export()
    system, question = "Be brief.", "Why is the sky blue? "
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt").input_ids
    tokens = continuation(model, ids)
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    return Expected(
        ["run", "--system", system, "--prompt", question, *GREEDY],
        {"prompt_tokens": ids[0].tolist(), "tokens": tokens, "text": text},
        {"logits": model(ids).logits[0]},
    )


def hybrid(shop: Workshop) -> Expected:
    sizes = {
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 2,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
        "num_experts": 3,
        "moe_intermediate_size": 16,
        "shared_expert_intermediate_size": 16,
        "tie_word_embeddings": True,
        **rope(1e4, partial_rotary_factor=0.5, mrope_section=[2, 1, 1], mrope_interleaved=True),
    }
    model = shop.seeded(tf.Qwen3_5MoeForCausalLM, tf.Qwen3_5MoeTextConfig(**qwen35_text() | DECODER | sizes))
    shop.export()
    return generation(model)


def family(name: str, seed: int = 0, **changes: object) -> Callable[[Workshop], Expected]:
    """One of family_configs.py, at the least sizes."""
    least = {"vocab_size": 48, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}

    def make(shop: Workshop) -> Expected:
        model = random_model(name, seed, **least | heads | changes)
        save_as_published(model, shop.checkpoint)
        shop.export()
        return generation(model)

    return make


def images(shop: Workshop, name: str) -> Expected:
    reference, picture = tiny_vision.Reference(name, shop.checkpoint), pictures.noise(40, 27)
    shop.export()
    picture.save(shop.model.with_name("picture.png"))
    messages = [tiny_vision.question("What is it?", 1)]
    return Expected(
        ["run", "--prompt", "What is it?", "--image", "picture.png", *GREEDY],
        {"tokens": reference.answer(messages, [picture], NEW_TOKENS)},
        {"logits": reference.logits(messages, [picture])},
    )


def rounded(shop: Workshop, flags: str) -> Expected:
    """transformers runs on the stored numbers, as the tests' own reader decodes them."""
    sizes = {"hidden_size": 64, "intermediate_size": 72, "num_hidden_layers": 2, "head_dim": 32}
    model = shop.seeded(tf.LlamaForCausalLM, tf.LlamaConfig(**DECODER | sizes))
    shop.export(*flags.split())
    stored = read_matrices(shop.model, shop.ingot.json("inspect", shop.model)["weights"], model.state_dict())
    for name, (_, numbers) in stored.items():
        model.get_parameter(name).copy_(numbers)
    return prompt_logits(model)


def wide_llama(shop: Workshop, layers: int = 1, **sizes: int) -> tf.PreTrainedModel:
    sizes = {"hidden_size": 256, "num_hidden_layers": layers, "tie_word_embeddings": False} | sizes
    return shop.seeded(tf.LlamaForCausalLM, tf.LlamaConfig(**DECODER | sizes))


def quantized_gguf(shop: Workshop, *flags: str) -> Expected:
    """Each product has a type of its own. Only the first of attention and of the MLP are 256 wide."""
    types = [
        {"attn_output": "Q5_1", "attn": "Q2_K", "ffn_down": "IQ4_NL", "ffn": "Q3_K"},
        {"attn_output": "Q5_0", "attn": "Q4_K", "ffn_down": "MXFP4", "ffn": "IQ4_XS"},
    ]

    def type_of(name: str) -> str:
        if not name.startswith("blk"):
            return "Q5_K" if "embd" in name else "Q6_K"
        return next(kind for part, kind in types[int(name.split(".")[1])].items() if part in name)

    model = wide_llama(shop, len(types))
    shop.checkpoint = shop.checkpoint.with_suffix(".gguf")
    gguf_writer.write_model(shop.checkpoint, model, type_of)
    shop.export(*flags)
    return prompt_logits(model)


def quantized_by(shop: Workshop, write: Callable[..., None], **options: object) -> Expected:
    model = wide_llama(shop, hidden_size=128, intermediate_size=128, head_dim=64, vocab_size=48)
    write(model, shop.checkpoint, **options)
    shop.export()
    return prompt_logits(model)


def windowed(shop: Workshop) -> Expected:
    """A Whisper with windows of 1 s, and so with 51 timestamps."""
    tokenizer = trained_tokenizer(48, [])
    end, start, english, german, translate, transcribe, _, previous, _, no_timestamps = range(48, 58)
    config = tf.WhisperConfig(
        vocab_size=no_timestamps + 52,
        num_mel_bins=32,
        d_model=16,
        max_source_positions=50,
        max_target_positions=32,
        decoder_start_token_id=start,
        suppress_tokens=None,
        begin_suppress_tokens=None,
        **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], end),
        **dict.fromkeys(["encoder_layers", "decoder_layers"], 1),
        **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 2),
        **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], 32),
    )
    model = shop.seeded(tf.WhisperForConditionalGeneration, config)
    tokenizer.save(str(shop.checkpoint / "tokenizer.json"))
    suppressed = list(range(start, no_timestamps + 1))
    edit_json(
        shop.checkpoint / "generation_config.json",
        is_multilingual=True,
        lang_to_id={"<|en|>": english, "<|de|>": german},
        task_to_id={"translate": translate, "transcribe": transcribe},
        prev_sot_token_id=previous,
        no_timestamps_token_id=no_timestamps,
        suppress_tokens=suppressed,
        begin_suppress_tokens=[end],
        alignment_heads=[[0, 1]],
    )
    shop.export()

    front = tf.WhisperFeatureExtractor(feature_size=config.num_mel_bins, chunk_length=1)
    features = front(CLIP, sampling_rate=16000, return_tensors="pt").input_features
    prompt = torch.tensor([[start, german, transcribe, no_timestamps]])
    model.generation_config = tf.GenerationConfig.from_pretrained(shop.checkpoint)
    model.generation_config.update(decoder_start_token_id=start, eos_token_id=end, pad_token_id=end)
    tokens = model.generate(features, language="de", task="transcribe", max_new_tokens=NEW_TOKENS)[0].tolist()
    output = model(features, decoder_input_ids=prompt)
    flags = f"--language de --no-timestamps --no-fallback --word-timestamps --max-new-tokens {NEW_TOKENS}"
    return Expected(
        ["transcribe", "clip.wav", *flags.split()],
        {"tokens": tokens, "text": tokenizer.decode([token for token in tokens if token < end])},
        {"encoder": output.encoder_last_hidden_state[0], "logits": output.logits[0]},
    )


def transducer(shop: Workshop) -> Expected:
    encoder = {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_mel_bins": 128,
        "subsampling_conv_channels": 4,
    }
    config = tf.ParakeetTDTConfig(
        encoder_config=encoder, vocab_size=17, blank_token_id=16, decoder_hidden_size=16, num_decoder_layers=1
    )
    golden = tiny_goldens.golden_parakeet(shop.seeded(tf.ParakeetForTDT, config), CLIP)
    shop.export()
    return Expected(
        ["transcribe", "clip.wav"],
        {"tokens": golden["greedy"][0].tolist()},
        {"encoder": golden["encoder"][0], "logits": golden["logits"]},
    )


def transcript_of(golden: dict[str, torch.Tensor]) -> list[int]:
    tokens = [*golden["greedy"][0, golden["input_ids"].shape[1] :].tolist(), END_TOKEN]
    return tokens[: tokens.index(END_TOKEN)]


def prompted(shop: Workshop) -> Expected:
    encoder = {
        "hidden_size": 8,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_mel_bins": 32,
    }
    config = tf.VoxtralConfig(audio_config=encoder, text_config=dict(DECODER), audio_token_id=24)
    golden = tiny_goldens.golden_voxtral(shop.seeded(tf.VoxtralForConditionalGeneration, config), CLIP)
    shop.export()
    return Expected(
        ["transcribe", "clip.wav", "--max-new-tokens", "12"],
        {"tokens": transcript_of(golden)},
        {"encoder": golden["audio_embeds"], "logits": golden["logits"][0]},
    )


def stream(shop: Workshop) -> Expected:
    encoder = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "head_dim": 16,
        "sliding_window": 30,
        **rope(1e4),
    }
    config = tf.VoxtralRealtimeConfig(audio_config=encoder, text_config=DECODER | {"sliding_window": 48})
    golden = tiny_goldens.golden_realtime(
        shop.seeded(tf.VoxtralRealtimeForConditionalGeneration, config), CLIP
    )
    shop.export()
    # Nothing follows the last position, so Ingot does not compute it.
    return Expected(
        ["transcribe", "clip.wav"],
        {"tokens": transcript_of(golden)},
        {"encoder": golden["audio_embeds"][0, :-1], "logits": golden["logits"][0, :-1]},
    )


class Scorer(torch.nn.Module):
    """It has dynamic sizes, a buffer that calls change, and the ops that only imported models use."""

    def __init__(self) -> None:
        super().__init__()
        self.sight = torch.nn.Sequential(
            torch.nn.Conv2d(3, 16, 3, padding=1),
            torch.nn.BatchNorm2d(16),
            torch.nn.ReLU(),
            torch.nn.MaxPool2d(2),
        )
        self.embedding, self.norm = torch.nn.Embedding(12, 16), torch.nn.LayerNorm(16)
        self.head = torch.nn.Linear(16, 5)
        self.register_buffer("total", torch.ones(5))

    def forward(self, images: torch.Tensor, ids: torch.Tensor) -> tuple[torch.Tensor, ...]:
        patches, words = self.sight(images).flatten(2).transpose(1, 2), self.embedding(ids[:, 1:])
        mixed = torch.nn.functional.scaled_dot_product_attention(words, patches, patches)
        scores = self.head(self.norm(torch.cat([words, mixed.cumsum(1)], 1))).softmax(-1).mean(1)
        best, places = scores.topk(2)
        marked = scores.scatter(1, places, -best) + scores.gather(1, ids[:, :1] % 5)
        marked = torch.where(marked > 0, marked.sin(), torch.arange(ids.shape[0])[:, None])
        self.total[1:4] += scores.sum(0)[:3]
        return scores @ scores.T, marked, places, self.total * 2


def call(shop: Workshop) -> Expected:
    case = exported.Case(
        Scorer,
        lambda batch, length: (torch.randn(batch, 3, 8, 8), torch.randint(12, (batch, length))),
        [(2, 5), (3, 7)],
    )
    return shop.called(case, shop.model.with_name("inputs.safetensors"))


def statements(shop: Workshop) -> Expected:
    """Branches, loops, a size that depends on the data, and integers of 64 bits."""

    def body(m: torch.nn.Module, x: torch.Tensor, n: torch.Tensor) -> tuple[object, ...]:
        quantized, levels = torch.ops.quantized_decomposed, (0.1, 0, -128, 127, torch.int8)
        wide = x.argmax(1) + n * 2**40
        rounded = quantized.dequantize_per_tensor(quantized.quantize_per_tensor(x, *levels), *levels)
        loops = control_flow_cases.layers(m, x, n), *control_flow_cases.over_rows(m, x, n)[1:]
        return *loops, x[x > 0], wide.cumsum(0), rounded

    parts = dict.fromkeys(["first", "shared", "last", "cell"], control_flow_cases.linear)
    return shop.called(control_flow_cases.case(body, **parts), shop.model.with_name("rows.safetensors"))


def embed(shop: Workshop) -> Expected:
    texts = tiny_embedders.sentences(2)
    reference = tiny_embedders.save_embedder(shop.checkpoint, "mpnet", after=[Normalize()])
    shop.export()
    vectors = reference.encode(texts, convert_to_tensor=True)
    return Expected(["embed", "--prompt", texts[0], "--prompt", texts[1]], {}, {"embeddings": vectors})


def rerank(shop: Workshop) -> Expected:
    query, document = tiny_embedders.sentences(2)
    reference = CrossEncoder(str(tiny_embedders.save_reranker(shop.checkpoint, "bert")), device="cpu")
    shop.export()
    scores = reference.predict([(query, document)], convert_to_tensor=True)
    return Expected(["rerank", "--query", query, "--prompt", document], {}, {"scores": scores})


MAKERS = {
    **{make.__name__: make for make in (chat, hybrid, windowed, transducer, prompted, stream)},
    **{make.__name__: make for make in (call, statements, embed, rerank)},
    "sinks": family("gpt_oss", num_local_experts=3, head_dim=16),
    "latent": family(
        "deepseek_v3", 1, num_key_value_heads=2, n_routed_experts=6, moe_intermediate_size=16, kv_lora_rank=32
    ),
    "shared_cache": family("gemma4_text", num_hidden_layers=4, head_dim=16),
    "soft_caps": family("gemma2", head_dim=16),
    "long_rope": family("phi3", 1, original_max_position_embeddings=32),
    "convolution": family("lfm2"),
    "tiles": partial(images, name="smolvlm"),
    "quantized_panels": partial(rounded, flags="--quant int4 --embedding-quant f16"),
    "quantized_rows": partial(
        rounded, flags="--quant int4 --offsets --group-size 64 --embedding-quant bf16 --target gpu"
    ),
    "quantized_int8": partial(rounded, flags="--quant int8"),
    "quantized_gguf": quantized_gguf,
    "quantized_gguf_rows": lambda shop: quantized_gguf(shop, "--target", "gpu"),
    "quantized_fp8": partial(quantized_by, write=quantizers.write_fp8),
    "quantized_zeros": partial(
        quantized_by, write=quantizers.write_gptq, bits=3, group=64, symmetric=False, act_order=True
    ),
}


@torch.no_grad()
def main(folder: Path, names: list[str]) -> None:
    if unknown := set(names) - set(MAKERS):
        sys.exit(f"There is no maker of {', '.join(unknown)}. Choose from {', '.join(MAKERS)}")
    folder.mkdir(exist_ok=True)
    if not names and not (folder / "clip.wav").exists():
        write_clip(folder / "clip.wav", CLIP)
    for name in names or MAKERS:
        if (folder / f"{name}.json").exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            torch.manual_seed(0)
            expected = MAKERS[name](Workshop(folder / f"{name}.ingot", Path(scratch)))
        tensors = {key: tensor[-KEPT_ROWS:].contiguous().clone() for key, tensor in expected.tensors.items()}
        save_file(tensors, folder / f"{name}.safetensors")
        case = {"command": expected.command, "prints": expected.prints}
        (folder / f"{name}.json").write_text(json.dumps(case) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
