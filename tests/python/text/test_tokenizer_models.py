"""SentencePiece and tiktoken files, and Unigram in tokenizer.json, against the libraries that own them."""

import base64
import functools
import io
import json
import time
from pathlib import Path

import mistral_common
import pytest
import sentencepiece
import tiktoken
import transformers
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, pre_tokenizers

from program import edit_json
from test_tokenizer import (
    LLAMA3,
    any_unicode,
    assert_agrees,
    assert_round_trip,
    assert_streams_any_ids,
    encode,
    load,
    published,
    random_texts,
)

MISTRAL = Path(mistral_common.__file__).parent / "data"
SYMBOLS = ["<sep>", "ﬁn", "a b", "\n\n", "<sep><sep>"]
LLAMA3_SPECIALS = {
    "begin_of_text": 0,
    "end_of_text": 1,
    "start_header_id": 6,
    "end_header_id": 7,
    "eot_id": 9,
}


def train(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(random_texts(400, seed=1)),
        model_writer=model,
        vocab_size=600,
        hard_vocab_limit=False,
        character_coverage=0.98,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return model.getvalue()


def from_hub(*name):
    return Path(hf_hub_download(*name)).read_bytes()


AS_LLAMA2 = {"byte_fallback": True, "normalization_rule_name": "identity", "remove_extra_whitespaces": False}
PIECES = {
    "t5": lambda: from_hub("google-t5/t5-small", "spiece.model"),
    "xlm-roberta": lambda: from_hub("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
    "mistral-v1": (MISTRAL / "tokenizer.model.v1").read_bytes,
    "mistral-v3": (MISTRAL / "mistral_instruct_tokenizer_240323.model.v3").read_bytes,
    "as-gemma": lambda: train(
        model_type="bpe", **AS_LLAMA2, add_dummy_prefix=False, user_defined_symbols=SYMBOLS
    ),
    "bpe-nfkc": lambda: train(model_type="bpe", user_defined_symbols=SYMBOLS),
    "unigram-symbols": lambda: train(user_defined_symbols=[*SYMBOLS, "ok", "e"]),
    "unigram-bytes": lambda: train(byte_fallback=True, normalization_rule_name="nmt_nfkc_cf"),
}


@functools.cache
def ranks():
    """A real vocabulary: the start of Tekken's, and a token that no merge reaches."""
    entries = json.loads((MISTRAL / "tekken_240718.json").read_text())["vocab"][:20000]
    tokens = dict.fromkeys([*(base64.b64decode(entry["token_bytes"]) for entry in entries), " नमस".encode()])
    return {token: rank for rank, token in enumerate(tokens)}


def write_tiktoken(path, table):
    """Gives the reference, with Llama 3's pattern and special tokens."""
    path.write_text("".join(f"{base64.b64encode(token).decode()} {rank}\n" for token, rank in table.items()))
    specials = {f"<|{name}|>": len(table) + index for name, index in LLAMA3_SPECIALS.items()}
    return tiktoken.Encoding("llama3", pat_str=LLAMA3, mergeable_ranks=table, special_tokens=specials)


@pytest.mark.parametrize("name", PIECES)
def test_sentencepiece(probe, tmp_path, name):
    path = tmp_path / "tokenizer.model"
    path.write_bytes(PIECES[name]())
    reference = sentencepiece.SentencePieceProcessor(str(path))
    assert probe.ask("load", file=str(path)) == reference.vocab_size()
    texts = random_texts(1000, [*SYMBOLS, "<s>", "<unk>", "[INST]", "[REFERENCE_DOC_1]", " " * 20, "." * 9])
    for text in [*texts, "".join(texts)]:
        ids = reference.encode(text)
        assert encode(probe, text) == ids, repr(text)
        if reference.unk_id() not in ids:
            assert probe.ask("decode", ids=ids, skip_special=True) == reference.decode(ids), repr(text)
    # The file holds its own normal forms, so no version of Unicode comes into this.
    for text in any_unicode(300):
        ids = reference.encode(text)
        assert encode(probe, text) == ids, repr(text)
        if reference.unk_id() not in ids:
            assert_round_trip(probe, text, reference.decode(ids))
    assert_streams_any_ids(probe, reference.vocab_size())
    for text in ["a" * 131072, "\n" * 9000, " " * 50000 + "x"]:
        start = time.monotonic()
        ids = encode(probe, text)
        assert time.monotonic() - start < 2
        assert ids == reference.encode(text)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"])
def test_unigram_with_a_precompiled_normalizer(probe, name):
    assert_agrees(probe, load(probe, published(name)), random_texts(500, ["</s>", "<mask>", "." * 9]))


def test_unigram_with_byte_fallback(probe):
    entries = [
        ("<unk>", 0),
        *((f"<0x{byte:02X}>", 0) for byte in range(256)),
        ("▁", -1),
        ("e", -2),
        ("the", -3),
    ]
    tokenizer = Tokenizer(models.Unigram(entries, 0, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    assert_agrees(probe, load(probe, tokenizer.to_str()), random_texts(100))


def test_tiktoken(probe, tmp_path):
    reference = write_tiktoken(tmp_path / "tokenizer.model", ranks())
    assert probe.ask("load", file=str(tmp_path / "tokenizer.model")) == len(ranks()) + 256
    for text in [*random_texts(1000, ["<|eot_id|>", "<|start_header_id|>", " नमस "]), "a" * 9000]:
        ids = reference.encode(text, allowed_special="all")
        assert encode(probe, text) == ids, repr(text)
        assert encode(probe, text, match_special=False) == reference.encode_ordinary(text), repr(text)
        assert probe.ask("decode", ids=ids, skip_special=False) == text
    for text in any_unicode(300):
        assert_round_trip(probe, text, text)
    assert_streams_any_ids(probe, len(ranks()) + 256)


def test_a_folder_with_only_a_tokenizer(ingot, tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(PIECES["mistral-v1"]())
    text = " Hello  <s>world 😀"
    expected = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model")).encode(text)
    for path in (tmp_path, tmp_path / "tokenizer.model"):
        assert ingot.json("tokenize", path, "--prompt", text) == expected


@pytest.mark.parametrize("legacy", [True, False])
def test_the_files_beside_a_sentencepiece_model_extend_it(ingot, tmp_path, legacy):
    (tmp_path / "tokenizer.model").write_bytes(PIECES["mistral-v1"]())
    edit_json(
        tmp_path / "tokenizer_config.json",
        legacy=legacy,
        chat_template="{{ messages[0].content }}",
        added_tokens_decoder={"32000": {"content": "<|im_end|>", "special": True, "normalized": False}},
    )
    text = "Hello<|im_end|>there</s>world"
    expected = transformers.LlamaTokenizer.from_pretrained(tmp_path).encode(text, add_special_tokens=False)
    assert 32000 in expected and 2 in expected
    assert ingot.json("tokenize", tmp_path, "--prompt", text) == expected


@pytest.mark.parametrize(
    ("contents", "named"),
    [
        (lambda: PIECES["mistral-v1"]()[:100000], "cut short"),
        (lambda: train(model_type="char"), "words or characters"),
        (lambda: b"IQ== 0\nIg== 2\n", "the rank 1 on line 2"),
        (lambda: b"IQ== 0\n", "all the single bytes"),
        (lambda: b"<html>Not found</html>", "none of them"),
        (lambda: b"", "none of them"),
    ],
)
def test_an_unsound_tokenizer_model_is_refused(ingot, tmp_path, contents, named):
    (tmp_path / "tokenizer.model").write_bytes(contents())
    message = ingot.refusal("tokenize", tmp_path / "tokenizer.model", "--prompt", "a")
    assert named in message and "tokenizer.model" in message
