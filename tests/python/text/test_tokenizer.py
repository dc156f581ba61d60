"""Compares encoding and decoding with the tokenizers library."""

import functools
import json
import random
import time
import unicodedata
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from text_probe import Refusal

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
QWEN2 = LLAMA3.replace("{1,3}", "")
QWEN35 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + SPACES
UPPER, LOWER = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = rf"{UPPER}*{LOWER}+|{UPPER}+{LOWER}*|" + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES

WORDS = [
    *("the", "The", "quick", "token", "tokens", "Hello", "world", "I'm", "DON'T", "we'LL", "it'ſ", "a_b"),
    *("1", "12345", "3.14", "٣٤", "²", "Ⅷ", "Việt", "Vie\u0323\u0302t", "e\u0302\u0323", "İ", "ΟΔΟΣ", "ß"),
    *(
        "你好",
        "世界",
        "。",
        "、",
        "こんにちは",
        "한글",
        "\u1112\u1161\u11ab",
        "नमस्ते",
        "Привет",
        "ﬁ",
        "ｶﾞ",
        "Ⓐ",
    ),
    *("😀", "👩\u200d🚀", "▁", "Ġ", "...", "-", "--", "!?", "$", "(", "/", "<", "|>", "<0x41>", "\0", "\x7f"),
    *(" ", " ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", "\v", "\x1c", "\x85", "\xa0", "\u180e", "\u3000"),
]
# Characters that every Unicode version since 9 classes and normalizes alike.
RANGES = [(0, 0x24F), (0x300, 0x34E), (0x391, 0x3A1), (0x2000, 0x2064), (0x3041, 0x3096), (0x1F600, 0x1F64F)]
MARKERS = ["<s>", "</s>", "<think>"]


def random_texts(count, extra=(), seed=0):
    rng = random.Random(seed)

    def part():
        if extra and rng.random() < 0.15:
            return rng.choice(extra)
        return rng.choice(WORDS) if rng.random() < 0.9 else chr(rng.randint(*rng.choice(RANGES)))

    return ["", " ", *("".join(part() for _ in range(rng.randint(1, 30))) for _ in range(count))]


def train(normalizer=None, pre_tokenizer=None, decoder=None, alphabet=(), size=900, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, pre_tokenizer, decoder
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<unk>", "<s>", "</s>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    tokenizer.train_from_iterator(random_texts(150, seed=1), trainer)
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer


def edited(tokenizer, edit):
    description = json.loads(tokenizer.to_str())
    edit(description)
    return Tokenizer.from_str(json.dumps(description))


def add_to_vocabulary(description, spellings):
    vocabulary = description["model"]["vocab"]
    for spelling in spellings:
        vocabulary.setdefault(spelling, len(vocabulary))


BOS = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])


def byte_level(pattern, normalizer=None, **options):
    steps = [pre.Split(Regex(pattern), "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)]
    return train(normalizer, pre.Sequence(steps), decoders.ByteLevel(), pre.ByteLevel.alphabet(), **options)


def llama3():
    tokenizer = byte_level(LLAMA3, ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), BOS])
    # Without the later merges, some tokens can be reached only whole.
    return edited(tokenizer, lambda d: d["model"].update(merges=d["model"]["merges"][:200]))


def mistral(normalizer, pre_tokenizer):
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    options = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    tokenizer = train(normalizer, pre_tokenizer, decoders.Sequence(steps), **options)
    tokenizer.post_processor = BOS
    return edited(tokenizer, lambda d: add_to_vocabulary(d, (f"<0x{byte:02X}>" for byte in range(256))))


def bytes_only():
    spellings = [chr(byte) if 32 <= byte < 127 else f"<0x{byte:02X}>" for byte in range(256)]
    tokenizer = Tokenizer(models.BPE({s: i for i, s in enumerate(spellings)}, [], byte_fallback=True))
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_tokens(spellings)
    return tokenizer


def published(name):
    return Path(hf_hub_download(name, "tokenizer.json")).read_text()


FAMILIES = {
    "smollm2": lambda: published("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "gpt2": lambda: published("openai-community/gpt2"),
    "whisper": lambda: published("openai/whisper-tiny"),
    "llama3": lambda: llama3().to_str(),
    "qwen2": lambda: byte_level(QWEN2, norm.NFC()).to_str(),
    "qwen3.5": lambda: byte_level(QWEN35, norm.NFC()).to_str(),
    "tekken": lambda: byte_level(TEKKEN).to_str(),
    "mistral": lambda: mistral(None, pre.Metaspace(prepend_scheme="first", split=False)).to_str(),
    "mistral-legacy": lambda: mistral(
        norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]), None
    ).to_str(),
    "bytes": lambda: bytes_only().to_str(),
}


@functools.cache
def family(name):
    return FAMILIES[name]()


def load(probe, description):
    reference = Tokenizer.from_str(description)
    assert probe.ask("load", tokenizer=json.loads(description)) == max(reference.get_vocab().values()) + 1
    return reference


def encode(probe, text, add_special=False, match_special=True):
    return probe.ask("encode", text=text, add_special=add_special, match_special=match_special)


def assert_agrees(probe, reference, texts):
    for text in texts:
        for match_special in (False, True):
            reference.encode_special_tokens = not match_special
            ids = reference.encode(text, add_special_tokens=False).ids
            assert encode(probe, text, match_special=match_special) == ids, repr(text)
        for skip in (False, True):
            assert probe.ask("decode", ids=ids, skip_special=skip) == reference.decode(ids, skip), repr(text)
        assert "".join(probe.ask("stream", ids=ids)) == reference.decode(ids), repr(text)


@pytest.mark.parametrize("name", FAMILIES)
def test_family(probe, name):
    reference = load(probe, family(name))
    added = [token.content for token in reference.get_added_tokens_decoder().values()]
    assert_agrees(probe, reference, random_texts(300, added[:20] + added[100:110]))
    for text in random_texts(20):
        assert encode(probe, text, add_special=True) == reference.encode(text).ids


def any_unicode(count, seed=0):
    """Texts from every plane, with unassigned characters, and what random bytes decode to."""
    rng = random.Random(seed)

    def part():
        if rng.random() < 0.3:
            return rng.choice(WORDS)
        if rng.random() < 0.3:
            return rng.randbytes(6).decode(errors="replace")
        return chr(
            rng.randint(*rng.choice([(0, 0x7FF), (0x800, 0xD7FF), (0xE000, 0x1FFFF), (0x20000, 0x10FFFF)]))
        )

    return ["".join(part() for _ in range(rng.randint(1, 20))) for _ in range(count)]


def assert_round_trip(probe, text, expected):
    ids = encode(probe, text, match_special=False)
    assert probe.ask("decode", ids=ids, skip_special=False) == expected, repr(text)
    assert "".join(probe.ask("stream", ids=ids)) == expected, repr(text)


def assert_streams_any_ids(probe, size):
    rng = random.Random(0)
    for _ in range(200):
        # The first thousand or so hold the single bytes.
        ids = [rng.randrange(-1, rng.choice([300, 1300, size + 2])) for _ in range(12)]
        assert "".join(probe.ask("stream", ids=ids)) == probe.ask("decode", ids=ids, skip_special=True), ids


@pytest.mark.parametrize("name", FAMILIES)
def test_any_text_comes_back(probe, name):
    reference = load(probe, family(name))
    for text in any_unicode(300):
        if name == "smollm2":  # its vocabulary lacks some bytes
            expected = reference.decode(reference.encode(text).ids)
        elif name.startswith("qwen"):  # Unicode versions agree on NFC only for characters that both know
            text = "".join(c for c in text if unicodedata.category(c) != "Cn")
            expected = unicodedata.normalize("NFC", text)
        elif name.startswith("mistral") and "<0x41>" in text:  # merges may spell that byte's token
            expected = reference.decode(reference.encode(text, add_special_tokens=False).ids)
        elif name.startswith("mistral"):
            # Its mark is a space, and the newer form takes a first one for its own.
            expected = text.replace("▁", " ").removeprefix(" " if name == "mistral" else "")
        else:
            expected = text
        assert_round_trip(probe, text, expected)
    assert_streams_any_ids(probe, reference.get_vocab_size())


@pytest.mark.parametrize("name", ["smollm2", "llama3", "qwen3.5", "tekken", "mistral"])
def test_long_runs(probe, name):
    reference = load(probe, family(name))
    for text in [
        "a" * 131072,
        "A" * 50000,
        "\n" * 9000,
        " \n" * 9000,
        " " * 50000 + "x",
        "\u0302\u0323" * 20000,
    ]:
        start = time.monotonic()
        ids = encode(probe, text)
        assert time.monotonic() - start < 2
        assert ids == reference.encode(text, add_special_tokens=False).ids


def test_broken_characters_are_repaired_alike(probe):
    reference = load(probe, family("qwen2"))
    rng = random.Random(0)
    for _ in range(1000):
        ids = [rng.randrange(300) for _ in range(12)]
        assert "".join(probe.ask("stream", ids=ids)) == reference.decode(ids)


def test_a_stray_fallback_byte_spares_its_neighbours(probe):
    # The tokenizers library would replace the whole run of bytes, which a stream cannot take back.
    load(probe, family("bytes"))
    broken = "é".encode() + b"\xff" + "你".encode()
    assert probe.ask("decode", ids=list(broken), skip_special=True) == broken.decode(errors="replace")


def test_a_byte_tokenizer_whose_entries_are_all_added_tokens(probe):
    load(probe, family("bytes"))
    assert [len(encode(probe, text, add_special=True)) for text in ("A", "one two three")] == [1, 13]


def test_bos_is_not_doubled(probe):
    reference = load(probe, family("llama3"))
    assert encode(probe, "<s>Hello", add_special=True) == reference.encode("Hello").ids


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
PATTERNS = [
    *(r"\s", r"\w+", r"\W", r"\h+", r"\p{Han}+", r"[\w-]+", r"^.", r".$", r"\u4f60|\v", r"\d*", r"(?=e)"),
    r" ?[^(\s|[.,!?…。、])]+",
]
STEPS = [
    *({"normalizer": step} for step in [norm.NFC(), norm.NFD(), norm.NFKC(), norm.NFKD(), norm.Lowercase()]),
    *(
        {"normalizer": step}
        for step in [norm.Strip(), norm.Strip(left=False), norm.Replace(Regex(" {2,}"), " ")]
    ),
    {"normalizer": norm.Strip(), "pre_tokenizer": pre.Metaspace(prepend_scheme="first")},
    *({"pre_tokenizer": pre.Split("-", how, invert)} for how in BEHAVIORS for invert in (False, True)),
    *(
        {"pre_tokenizer": pre.Split(Regex(r"\p{L}"), how, invert)}
        for how in BEHAVIORS
        for invert in (False, True)
    ),
    *({"pre_tokenizer": pre.Split(Regex(pattern), "isolated")} for pattern in PATTERNS),
    *({"pre_tokenizer": pre.Punctuation(how)} for how in BEHAVIORS),
    *({"pre_tokenizer": step} for step in [pre.Digits(True), pre.Digits(False), pre.CharDelimiterSplit(".")]),
    *({"pre_tokenizer": step} for step in [pre.Whitespace(), pre.WhitespaceSplit()]),
    {"pre_tokenizer": pre.ByteLevel(add_prefix_space=True), "decoder": decoders.ByteLevel()},
    *(
        {
            "pre_tokenizer": pre.Sequence([pre.Digits(), pre.Metaspace(prepend_scheme=scheme)]),
            "decoder": decoders.Metaspace(prepend_scheme=scheme),
        }
        for scheme in ("always", "first", "never")
    ),
]


@pytest.mark.parametrize("steps", STEPS, ids=lambda steps: repr(next(iter(steps.values()))))
def test_step(probe, steps):
    # The vocabulary is trained without the split, so that a missing boundary changes the tokens.
    tokenizer = train(steps.get("normalizer"), None, steps.get("decoder"), [*"▁Ġ"], unk_token="<unk>")
    tokenizer.pre_tokenizer = steps.get("pre_tokenizer")
    assert_agrees(probe, load(probe, tokenizer.to_str()), random_texts(60, MARKERS))


@pytest.mark.parametrize("options", [{}, {"unk_token": "<unk>"}, {"unk_token": "<unk>", "fuse_unk": True}])
def test_unknown_characters(probe, options):
    assert_agrees(probe, load(probe, train(**options).to_str()), ["aกขb ค", *random_texts(30)])


def test_added_token_options(probe):
    tokenizer = byte_level(QWEN2, norm.Lowercase())
    tokens = [
        AddedToken("[L]", lstrip=True, normalized=False),
        AddedToken("[R]", rstrip=True, normalized=False),
        AddedToken("[R]+", lstrip=True, rstrip=True, normalized=False),
        AddedToken("word", single_word=True),
        AddedToken("[n]", normalized=True),
        AddedToken("\n\n", normalized=False),
    ]
    tokenizer.add_tokens(tokens)
    tokenizer.add_special_tokens([AddedToken("<e>", rstrip=True)])
    extra = [*(token.content for token in tokens), "[N]", "WORD", "<e>"]
    assert_agrees(probe, load(probe, tokenizer.to_str()), random_texts(500, extra))


@pytest.mark.parametrize(
    "processor",
    [
        processors.TemplateProcessing(
            single="<s> <unk> $A </s>", special_tokens=[("<unk>", 0), ("<s>", 1), ("</s>", 2)]
        ),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
    ],
)
def test_post_processor(probe, processor):
    tokenizer = Tokenizer.from_str(family("qwen2"))
    tokenizer.post_processor = processor
    load(probe, tokenizer.to_str())
    assert encode(probe, "Hello", add_special=True) == tokenizer.encode("Hello").ids


@pytest.mark.parametrize(
    ("part", "change", "named"),
    [
        ("model", {"type": "WordLevel"}, "WordLevel"),
        ("model", {"dropout": 0.1}, "dropout"),
        ("model", {"end_of_word_suffix": "</w>"}, "end_of_word_suffix"),
        ("model", {"merges": ["a nowhere"]}, "nowhere"),
        ("model", {"merges": ["a b c"]}, "two tokens"),
        ("model", {"vocab": {"a": 2**40}}, "token id"),
        ("model", {"vocab": {"a": 0, "b": 0}}, "share the id"),
        ("normalizer", {"type": "Nmt"}, "Nmt"),
        ("pre_tokenizer", {"type": "UnicodeScripts"}, "UnicodeScripts"),
        ("pre_tokenizer", {"type": "Split", "pattern": {"Regex": "(a"}}, "does not compile"),
        ("pre_tokenizer", {"type": "Split", "pattern": {"Regex": "[a-z&&[^b]]"}}, "&&"),
        ("decoder", {"type": "CTC"}, "CTC"),
    ],
)
def test_refusal_names_the_cause(probe, part, change, named):
    description = json.loads(family("qwen2"))
    description[part].update(change)
    with pytest.raises(Refusal, match=f"^tokenizer.json: .*{named}"):
        probe.ask("load", tokenizer=description)
