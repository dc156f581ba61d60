"""Tiny seeded embedders and rerankers, saved by sentence-transformers or transformers themselves."""

import json
import random

import torch
import transformers as tf
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from make_tiny import randomise

PROSE = "the quick brown fox jumps over a lazy dog and why is sky blue because light scatters in air"
WORDS = [*PROSE.split(), "query", "passage"]
LETTERS = "abcdefghijklmnopqrstuvwxyz"
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
SIZES = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 80}
LONGEST = 200


def sentences(count, most_words=30, seed=0):
    generator = random.Random(seed)
    choices = [*WORDS, "Zebras", "café,", "日本", "it's", "don't!"]
    return [" ".join(generator.choices(choices, k=generator.randint(1, most_words))) for _ in range(count)]


def word_pieces(special):
    spellings = [*special, *dict.fromkeys([*WORDS, *LETTERS]), *(f"##{c}" for c in LETTERS), *",.'!:日"]
    return {spelling: index for index, spelling in enumerate(spellings)}


def byte_pairs():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=SPECIAL, initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    tokenizer.train_from_iterator([" ".join(WORDS * 2)], trainer)
    return tokenizer


def tokenizer_for(family):
    if family in ("bert", "distilbert"):
        cls = tf.BertTokenizer if family == "bert" else tf.DistilBertTokenizer
        return cls(word_pieces(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]))
    if family == "mpnet":
        return tf.MPNetTokenizer(word_pieces([*SPECIAL, "[UNK]"]))
    if family == "xlm-roberta":
        pieces = [*dict.fromkeys(f"▁{word}" for word in WORDS), "▁", *LETTERS]
        scored = [(name, 0.0) for name in SPECIAL] + [
            (piece, -2 - index / 9) for index, piece in enumerate(pieces)
        ]
        return tf.XLMRobertaTokenizer(scored, clean_up_tokenization_spaces=True)
    tokenizer = byte_pairs()
    if family == "roberta":
        tables = json.loads(tokenizer.to_str())["model"]
        return tf.RobertaTokenizer(tables["vocab"], [tuple(merge) for merge in tables["merges"]])
    tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 2)])
    return tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>", pad_token="<pad>")


def save_body(folder, family, cls=tf.AutoModel, **settings):
    tokenizer = tokenizer_for(family)
    tokenizer.model_max_length = LONGEST
    sizes = SIZES | {
        "distilbert": {"hidden_dim": 80},
        "roberta": {"type_vocab_size": 1},
        "xlm-roberta": {"type_vocab_size": 1},
        "qwen3": {"num_key_value_heads": 1, "head_dim": 16},
    }.get(family, {})
    config = tf.AutoConfig.for_model(
        family, **sizes | {"vocab_size": len(tokenizer), "max_position_embeddings": LONGEST + 2} | settings
    )
    model = cls.from_config(config).eval()
    with torch.no_grad():
        randomise(model, seed=len(family))
        for name, weight in model.named_parameters():
            if "relative_attention_bias" in name:
                weight.mul_(4)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_embedder(folder, family, pooling="mean", after=(), include_prompt=True, **settings):
    """Returns the reference, read back from the files."""
    body = modules.Transformer(str(save_body(folder / "body", family)))
    layers = [body, modules.Pooling(SIZES["hidden_size"], pooling, include_prompt), *after]
    SentenceTransformer(modules=layers, device="cpu", **settings).save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder), device="cpu")


def save_reranker(folder, family):
    return save_body(folder, family, tf.AutoModelForSequenceClassification, num_labels=1)
