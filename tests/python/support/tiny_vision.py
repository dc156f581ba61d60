"""Tiny seeded vision-language checkpoints, with tokenizers, templates and image processors."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

# Under its short name, it asks for torchvision, which it does not use.
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

import make_tiny
from tiny_configs import gemma3_text, qwen35_text

TILES = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
# The first stands for an image's embeddings, and the template writes the second list.
TOKENS = {
    "smolvlm": (["<image>", "<fake_token_around_image>", "<global-img>", *TILES], "<image>"),
    "gemma3": (["<image_soft_token>", "<start_of_image>", "<end_of_image>"], "<start_of_image>"),
    "qwen35": (
        ["<|image_pad|>", "<|vision_start|>", "<|vision_end|>"],
        "<|vision_start|><|image_pad|><|vision_end|>",
    ),
}
# As SmolVLM2's, it takes only lists of parts.
TEMPLATE = (
    "{% for message in messages %}<turn>{{ message.role }}\n{% for part in message.content %}"
    "{% if part.type == 'image' %}IMAGE{% else %}{{ part.text }}{% endif %}{% endfor %}{% endfor %}"
    "<turn>assistant\n"
)
# Its heads of 12 are padded.
TOWER = {"hidden_size": 24, "intermediate_size": 40, "patch_size": 4}
SIGLIP = TOWER | {"num_hidden_layers": 2, "num_attention_heads": 2}


def tokenizer_for(family):
    special = [*TOKENS[family][0], "<turn>", "<pad>"]
    letters = [*map(chr, range(33, 127)), "Ġ", "Ċ", "ĊĊ", "ĊĊĊ"]
    vocabulary = {spelling: index for index, spelling in enumerate([*special, *letters])}
    vocabulary |= {f"word{index}": index for index in range(len(vocabulary), 256)}
    # Line ends join, as Gemma's do across the edge of an image's own text.
    pieces = Tokenizer(models.BPE(vocabulary, [("Ċ", "Ċ"), ("ĊĊ", "Ċ")]))
    pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pieces.decoder = decoders.ByteLevel()
    pieces.add_special_tokens(special)
    names = (
        dict(zip(["image_token", "boi_token", "eoi_token"], special, strict=False))
        if family == "gemma3"
        else {}
    )
    return tf.PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", extra_special_tokens=names)


def published_processor(name):
    images, tokenizer = (
        Idefics3ImageProcessorPil.from_pretrained(name),
        tf.AutoTokenizer.from_pretrained(name),
    )
    return tf.Idefics3Processor(images, tokenizer, 64, chat_template=tokenizer.chat_template)


def parts_of(family):
    """The model's class, its configuration and its image processor."""
    if family == "smolvlm":
        text = {
            "vocab_size": 256,
            "hidden_size": 48,
            "intermediate_size": 64,
            "num_hidden_layers": 2,
            "num_attention_heads": 3,
        }
        config = tf.Idefics3Config(
            vision_config=SIGLIP | {"image_size": 16}, text_config=text, image_token_id=0, pad_token_id=40
        )
        sizes = {"size": {"longest_edge": 56}, "max_image_size": {"longest_edge": 16}}
        return tf.Idefics3ForConditionalGeneration, config, Idefics3ImageProcessorPil(**sizes)
    if family == "gemma3":
        vision = SIGLIP | {"image_size": 56, "vision_use_head": False}
        config = tf.Gemma3Config(
            text_config=gemma3_text(), vision_config=vision, mm_tokens_per_image=49, image_token_index=0
        )
        return (
            tf.Gemma3ForConditionalGeneration,
            config,
            tf.Gemma3ImageProcessorPil(size={"height": 56, "width": 56}),
        )
    text = {key: value for key, value in qwen35_text().items() if "expert" not in key and "moe" not in key}
    vision = TOWER | {"depth": 2, "num_heads": 2, "out_hidden_size": 128, "num_position_embeddings": 25}
    config = tf.Qwen3_5Config(
        text_config=text | {"intermediate_size": 64}, vision_config=vision, image_token_id=0
    )
    images = tf.Qwen2VLImageProcessorPil(size={"shortest_edge": 256, "longest_edge": 6000}, patch_size=4)
    return tf.Qwen3_5ForConditionalGeneration, config, images


class Reference:
    """Writes the checkpoint, and answers as transformers does."""

    @torch.no_grad()
    def __init__(self, family, folder):
        self.family, self.folder, self.tokenizer = family, folder, tokenizer_for(family)
        self.tokenizer.chat_template = TEMPLATE.replace("IMAGE", TOKENS[family][1])
        cls, config, self.images = parts_of(family)
        self.model = cls(config).eval()
        make_tiny.randomise(self.model, seed=1)
        make_tiny.write(self.model, folder)
        if family == "qwen35":  # whose whole processor needs torchvision, for video
            self.images.save_pretrained(folder)
        else:
            cls, tokens = (
                (tf.Gemma3Processor, {"image_seq_length": 49})
                if family == "gemma3"
                else (tf.Idefics3Processor, {"image_seq_len": 4})
            )
            self.processor = cls(self.images, self.tokenizer, **tokens)
            self.processor.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def inputs(self, messages, pictures):
        text = self.tokenizer.apply_chat_template(messages, tokenize=False)
        if self.family != "qwen35":
            return self.processor(text=[text], images=[pictures], return_tensors="pt")
        images, (first, *pieces) = self.images(pictures, return_tensors="pt"), text.split("<|image_pad|>")
        counts = images["image_grid_thw"].prod(1) // 4
        text = first + "".join(
            "<|image_pad|>" * count + piece for count, piece in zip(counts, pieces, strict=True)
        )
        ids = torch.tensor([self.tokenizer.encode(text)])
        return {
            "input_ids": ids,
            "attention_mask": torch.ones_like(ids),
            "mm_token_type_ids": (ids == 0).int(),
            **images,
        }

    @torch.no_grad()
    def logits(self, messages, pictures):
        return self.model(**self.inputs(messages, pictures)).logits[0]

    @torch.no_grad()
    def answer(self, messages, pictures, tokens):
        whole = self.model.generate(
            **self.inputs(messages, pictures), max_new_tokens=tokens, do_sample=False, eos_token_id=None
        )
        return whole[0, -tokens:].tolist()


def question(text, images=0, role="user"):
    return {"role": role, "content": [*[{"type": "image"}] * images, {"type": "text", "text": text}]}
