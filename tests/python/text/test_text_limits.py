"""Small tokenizers, templates and schemas that ask for much, under a cap on memory and processor time.

Each goes past one row of the table in docs/text.md, and the refusal must name that limit.
"""

import base64
import itertools
import json
import random
import re
import resource
import string
import struct
import sys

import pytest

from text_probe import Probe, Refusal

MEMORY = 1_500_000_000
SECONDS = 20


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


@pytest.fixture
def capped():
    with Probe(preexec_fn=cap) as running:
        yield running


def each(cases):
    """Runs a test on each row of {name: (arguments..., words of the refusal)}."""
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def refused(words):
    return pytest.raises(Refusal, match=re.escape(words))


def encode(probe, text):
    return probe.ask("encode", text=text, add_special=False, match_special=True)


def bpe(*more, **parts):
    spellings = dict.fromkeys([*string.printable, *more])
    model = {"vocab": {spelling: i for i, spelling in enumerate(spellings)}, "merges": []}
    return {"model": model, "decoder": {"type": "Fuse"}, **parts}


def added(*contents, **flags):
    return [{"id": 200 + i, "content": content, **flags} for i, content in enumerate(contents)]


def replace(old, new):
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def normalizers(*steps):
    return {"type": "Sequence", "normalizers": steps}


def split(pattern):
    return bpe(pre_tokenizer={"type": "Split", "pattern": {"Regex": pattern}})


def colliding(count):
    """Words that the vocabulary's hash puts into the first 32 of 2,048 slots."""

    def slot(word):
        value = 0x811C9DC5
        for byte in word.encode():
            value = (value ^ byte) * 0x01000193 % 2**32
        return (value ^ value >> 15) % 2048

    return itertools.islice((word for word in map(str, itertools.count()) if slot(word) < 32), count)


REPEATED_SPECIAL = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "s"}}] * 200 + [{"Sequence": {}}],
    "special_tokens": {"s": {"ids": [0] * 200}},
}
MANY_SPECIALS = {"default_vocab_size": 2**22, "default_num_special_tokens": 2**22 - 256}
PREPEND = {"type": "Prepend", "prepend": "a" * 4000}
GROWTH = "over 32 times longer"
STEPS = "over 50000000 steps, and 1000 for each byte"

TOKENIZERS = {
    "id": (bpe(added_tokens=[{"id": 2**31 - 1, "content": "x"}]), "", "token id from 0 to 4194303"),
    "special tokens": ({"vocab": [], "config": MANY_SPECIALS}, "", "expected 0 to 524288"),
    "long token": (bpe("a" * 4097), "", "at most 4096 bytes in a token"),
    "long added token": (bpe(added_tokens=added("a" * 4097)), "", "at most 4096 bytes in a token"),
    "collisions": (bpe(*colliding(1200)), "", "over 1024 tokens of the vocabulary collide"),
    "stage": (bpe(normalizer=normalizers(*[{"type": "NFC"}] * 65)), "", "at most 64 steps"),
    "post-processor": (bpe(post_processor=REPEATED_SPECIAL), "", "at most 256 tokens around a text"),
    "long pattern": (split(r"\x" * 200_000), "", "at most 16384 bytes in a pattern"),
    "doubling": (bpe(normalizer=normalizers(*[replace("a", "aa")] * 60)), "a", GROWTH),
    "prefix of each part": (
        bpe(normalizer=PREPEND, added_tokens=added("|", normalized=False)),
        "a|" * 500_000,
        GROWTH,
    ),
    "prefix of each added token": (
        bpe(normalizer=PREPEND, added_tokens=added(*map(str, range(999)))),
        "",
        GROWTH,
    ),
    "wide space": (bpe(pre_tokenizer={"type": "Metaspace", "replacement": "a" * 4000}), " " * 10**6, GROWTH),
    "decoder": (bpe(*(f"a{i}" for i in range(999)), decoder=replace("a", "b" * 4000)), "", GROWTH),
    "exponential pattern": (split(r"(a|aa)+\d"), "a" * 100, STEPS),
    "pattern that is slow at each place": (split(r"(a|a){1,18}\d"), "a" * 10_000, STEPS),
    "pattern that scans": (split(r"(?=a*+\d)"), "a" * 300_000, STEPS),
    "pattern that remembers": (split("(?:a|" + "(b)" * 1000 + r")+\d"), "a" * 10**6, "over 256 MiB"),
    "near misses": (bpe(added_tokens=added("a" * 4000 + "b")), "a" * 100_000, STEPS),
    "unigram": ({"model": {"vocab": [["a" * n, -1] for n in range(1, 1000)]}}, "a" * 100_000, STEPS),
}


@each(TOKENIZERS)
def test_tokenizer(capped, case):
    tokenizer, text, words = case
    with refused(words):
        capped.ask("load", tokenizer=tokenizer)
        encode(capped, text)


def test_implied_merges(capped, tmp_path):
    tokens = [*(bytes([byte]) for byte in range(256)), *(b"a" * n for n in range(2, 2000))]
    lines = (f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens))
    (tmp_path / "tokenizer.model").write_text("".join(lines))
    with refused("imply over 128"):
        capped.ask("load", file=str(tmp_path / "tokenizer.model"))


def test_a_character_map_with_a_cycle(capped, tmp_path):
    # The trie's edge for "a" leads back to its root. Around it lies a SentencePiece model of one piece.
    units = [0] * ord("a") + [ord("a") << 10 | ord("a")]

    def field(number, body):
        length = [len(body)] if len(body) < 128 else [len(body) % 128 + 128, len(body) // 128]
        return bytes([number << 3 | 2, *length]) + body

    trie = struct.pack(f"<I{len(units)}I", 4 * len(units), *units)
    (tmp_path / "tokenizer.model").write_bytes(field(1, field(1, b"a")) + field(3, field(2, trie)))
    capped.ask("load", file=str(tmp_path / "tokenizer.model"))
    with refused("a rule of over 256 bytes"):
        encode(capped, "a" * 10**6)


def test_the_greatest_id_and_the_worst_honest_growth_pass(capped):
    steps = [{"type": "Metaspace", "replacement": "▁"}, {"type": "ByteLevel", "add_prefix_space": False}]
    tokenizer = bpe(
        "Ù",
        normalizer={"type": "NFKC"},
        pre_tokenizer={"type": "Sequence", "pretokenizers": steps},
        added_tokens=[{"id": 2**22 - 1, "content": "<e>"}],
    )
    assert capped.ask("load", tokenizer=tokenizer) == 2**22
    assert encode(capped, "\ufdfa" * 20_000 + "<e>")[-1] == 2**22 - 1


def forever(body, before=""):
    return before + "{% for i in range(100000) %}{% for j in range(100000) %}" + body + "{% endfor %}" * 2


def iterated(first, then):
    return f"{{% set s = namespace(x={first}) %}}" + forever(f"{{% set s.x = {then} %}}")


def recursive(body, before=""):
    return before + "{% macro m() %}" + body + "{% endmacro %}{{ m() }}"


TOO_DEEP = "past about 60 brackets, 150 blocks or 200 macro calls"
TOO_LONG = "over 50000000 steps"
BIG_LIST = "{% set big = [0] * 3000000 %}"

TEMPLATES = {
    "source": ("{{1}}" * 200_001, "the template is over 1"),
    "name": ("{{ " + "n" * 257 + " }}", "over 256 characters"),
    "arguments": ("{{ dict(" + "a=1," * 257 + ") }}", "over 256 arguments"),
    "brackets": ("{{ " + "(" * 100_000 + " }}", TOO_DEEP),
    "blocks": ("{% if 1 %}" * 10_000, TOO_DEEP),
    "recursion": (recursive("{{ m() }}"), TOO_DEEP),
    "chain": ("{{ 1" + " + 1" * 100_000 + " }}", "over 300 operations"),
    "nested value": (iterated("[]", "[s.x]"), "over 256 levels"),
    "range": ("{{ range(10 ** 12) }}", "over 100000 numbers"),
    "doubled string": (iterated("'a'", "s.x ~ s.x"), "a text of over 64"),
    "doubled list": (iterated("[0]", "s.x + s.x"), "over 4000000 items"),
    "output": (forever("x" * 1000), "a text of over 64"),
    "escapes": (r"{{ ('\x01' * 1000 * 60000) | tojson }}", "a text of over 64"),
    "shared value": (
        "{% set x = ['a' * 1000] %}" + "{% set x = [x, x] %}" * 60 + "{{ x }}",
        "a text of over 64",
    ),
    "characters": ("{{ ('a' * 1000 * 60000) | list }}", "over 512"),
    "path": ("{{ [0] | map(attribute='.' * 1000 * 60000) }}", "over 512"),
    "copies in loops": (recursive("{% for i in big if m() %}{% endfor %}", BIG_LIST), "over 512"),
    "copies in literals": (recursive("{{ [" + "0," * 400_000 + "m()] }}"), "over 512"),
    "macros": (forever("{% macro m() %}{% endmacro %}"), "over 512"),
    "loops": (forever(""), TOO_LONG),
    "scopes": ("{% with %}" * 140 + forever("{{ n }}" * 100) + "{% endwith %}" * 140, TOO_LONG),
    "long key": (forever("{% set n = namespace(d) %}", "{% set d = {'a' * 1000 * 9000: 0} %}"), TOO_LONG),
    "search": (forever("{{ 1 in big }}", BIG_LIST), TOO_LONG),
}


@each(TEMPLATES)
def test_template(capped, case):
    source, words = case
    with refused(words):
        capped.ask("render", source=source, variables={})


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


def copies(count, length):
    """Branches that each take on a long list of names from around them."""
    return {"type": "null", "required": ["n"] * length, "anyOf": [{"minimum": i} for i in range(count)]}


def slow_to_tell_apart():
    """Objects that differ only in their last member, after many whose types take a long search."""
    members = {f"m{i}": ref("wide") for i in range(100)}
    branches = [{"properties": members | {"z": {"const": i}}} for i in range(64)]
    wide = {"anyOf": [ref("list")] * 400}
    definitions = {"wide": wide, "list": {"enum": [0] * 2000}}
    return {"type": "object", "required": [*members, "z"], "oneOf": branches, "$defs": definitions}


EXPANSION = "over 20000000 steps to expand"
ANNOTATED = {"$defs": {"a": {f"k{i}": 0 for i in range(12_000)}}}

SCHEMAS = {
    "size": ([{"description": "x" * 300_000}], "at most 262144"),
    "nesting": ([nested(150)], "over 100 levels"),
    "chain of references": ([ref(0) | {"$defs": {i: ref(i + 1) for i in range(5000)}}], "over 100 levels"),
    "list": ([{"enum": list(range(2001))}], "at most 2000"),
    "oneOf": ([{"oneOf": [{"const": i} for i in range(65)]}], "at most 64"),
    "pattern": ([{"pattern": "a" * 2001}], "over 2000 characters"),
    "groups": ([{"pattern": "(" * 900 + ")" * 900}], "nested over 32 deep"),
    "grammar": ([{"anyOf": [{"maximum": 1e300 * i} for i in range(1, 2000)]}], "over 1500000 parts"),
    "copies": ([copies(2000, 40_000)], EXPANSION),
    "copies in many tools": ([copies(300, 10_000)] * 128, EXPANSION),
    "allOf": ([{"allOf": [{"required": [str(i)] * 10} for i in range(2000)]}], EXPANSION),
    "annotations": ([ANNOTATED | {"anyOf": [ref("a") | {"minItems": i} for i in range(2000)]}], EXPANSION),
    "comparison": ([slow_to_tell_apart()], EXPANSION),
}


@each(SCHEMAS)
def test_schema(capped, case):
    schemas, words = case
    capped.ask("load", tokenizer=bpe())
    with refused(words):
        capped.ask("may_begin", schemas=schemas, text="")


def windows(count, length):
    """Strings that hold a certain letter and then `length` more, so that each text has its own state."""
    return {"anyOf": [{"pattern": f"[a-{chr(ord('b') + i % 24)}].{{{length + i}}}!"} for i in range(count)]}


def test_an_ambiguous_schema_with_a_large_vocabulary(capped):
    words = map("".join, itertools.product(string.ascii_lowercase[:16], repeat=4))
    capped.ask("load", tokenizer=bpe(*words))
    with refused("choosing one token takes over 50000000 steps"):
        capped.ask("may_begin", schemas=[windows(1000, 10)], text='"a')


def test_a_long_answer_to_an_ambiguous_schema_frees_its_states(capped):
    capped.ask("load", tokenizer=bpe())
    nesting = {"anyOf": [{"items": {"$ref": "#"}}, windows(2, 40)]}
    letters = "".join(random.Random(0).choices("abcz", k=2000))
    answer = "[" * 50 + json.dumps(letters + "a" * 40 + "a!") + "]" * 50
    assert capped.ask("may_begin", schemas=[nesting], text=answer)
    with refused("no token that continues"):  # the answer is whole, and this vocabulary has no end token
        capped.ask("may_begin", schemas=[nesting], text=answer + "]")
