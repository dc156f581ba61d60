"""Published embedders through every interface, against sentence-transformers."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
from sentence_transformers import CrossEncoder, SentenceTransformer

from embedded import import_package
from program import Ingot
from served import Server, wait_until
from tiny_embedders import sentences

MINILM, RERANKER = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERY = "Why is the sky blue?"
TEXTS = [
    "Air scatters blue light more than red, so the sky looks blue.",
    "Ein naïver Bär aß 3½ Äpfel — 東京で。",
    "The bus leaves at 9:40; don't be late!",
    "",
]


def assert_close(found, expected, atol=1e-5):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=0)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("embedders"))


@pytest.fixture(scope="module")
def reference():
    return SentenceTransformer(MINILM, device="cpu")


@pytest.fixture(scope="module")
def scores():
    return CrossEncoder(RERANKER, device="cpu").predict([(QUERY, text) for text in TEXTS])


@pytest.fixture(scope="module")
def server(program):
    with Server(program.cache, MINILM, RERANKER, "--context", 4096) as running:
        yield running


def test_the_command_line(program, reference, scores):
    flags = ["--device", "cpu", *(word for text in TEXTS for word in ("-p", text))]
    expected = reference.encode(TEXTS)
    assert_close(program.json("embed", MINILM, *flags)["embeddings"], expected)
    rounded = program.json("embed", MINILM, *flags, "--quant", "int8")["embeddings"]
    assert np.sum(rounded * expected, 1).mean() > 0.999
    assert_close(program.json("rerank", RERANKER, "--query", QUERY, *flags)["scores"], scores, 1e-4)
    lines = program.call("rerank", RERANKER, "--query", QUERY, *flags).stdout.splitlines()
    assert [line.split("\t")[1:] for line in lines] == [
        [str(at + 1), TEXTS[at]] for at in np.argsort(-scores)
    ]


def test_word_pieces_equal_the_tokenizers_librarys(program, reference):
    generator = random.Random(0)
    ranges = [
        (1, 0x250),
        (0x300, 0x500),
        (0x2000, 0x2060),
        (0x3000, 0x3100),
        (0x4E00, 0x4F00),
        (0xAC00, 0xAD00),
    ]
    words = ["unaffable", "x" * 101, "[SEP]", "İstanbul", "ΟΔΟΣ", "\ufffd", "\ue000", "😀", " ", " ", "\n"]
    text = "".join(
        generator.choice([chr(generator.randrange(*generator.choice(ranges))), generator.choice(words)])
        for _ in range(8000)
    ).replace("\r", "")
    (program.folder / "text.txt").write_text(text)
    expected = reference.tokenizer(text, add_special_tokens=False, truncation=False)["input_ids"]
    assert program.json("tokenize", MINILM, "--prompt-file", program.folder / "text.txt") == expected


def test_the_openai_client(server, reference):
    def vectors(given, **more):
        answer = server.client.embeddings.create(model=MINILM, input=given, **more)
        assert [item.index for item in answer.data] == list(range(len(answer.data)))
        return [item.embedding for item in answer.data]

    expected, ids = reference.encode(TEXTS), reference.tokenizer(TEXTS)["input_ids"]
    assert_close(vectors(TEXTS), expected)  # it asks for base64
    assert_close(vectors(TEXTS, encoding_format="float", user="me"), expected)
    assert_close(vectors(TEXTS[0]), expected[:1])
    assert_close(vectors(ids), expected)
    assert_close(vectors(ids[1]), expected[1:2])
    assert_close(
        vectors(TEXTS, dimensions=50), reference.encode(TEXTS, truncate_dim=50, normalize_embeddings=True)
    )
    assert server.client.embeddings.create(model=MINILM, input=TEXTS).usage.prompt_tokens == sum(
        map(len, ids)
    )
    with pytest.raises(openai.BadRequestError, match="truncate") as refusal:
        vectors("word " * 300)
    assert refusal.value.code == "context_length_exceeded"
    assert_close(vectors("word " * 300, extra_body={"truncate": True}), reference.encode(["word " * 300]))
    listed = {model.id: model.capabilities for model in server.client.models.list()}
    assert listed == {MINILM: ["embedding"], RERANKER: ["rerank"]}


def test_the_route_that_reranks(server, scores):
    documents = [{"text": TEXTS[0]}, *TEXTS[1:]]
    status, answer = server.ask(
        "/v1/rerank", {"query": QUERY, "documents": documents, "top_n": 3, "return_documents": True}
    )
    order = np.argsort(-scores)[:3]
    assert status == 200
    assert [(each["index"], each["document"]["text"]) for each in answer["results"]] == [
        (at, TEXTS[at]) for at in order
    ]
    assert_close([each["relevance_score"] for each in answer["results"]], scores[order], 1e-4)


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("embeddings", {}, "input"),
        ("embeddings", {"input": []}, "from 1 to 2048"),
        ("embeddings", {"input": ["a"] * 2049}, "from 1 to 2048"),
        ("embeddings", {"input": [[]]}, "no tokens"),
        ("embeddings", {"input": [101, 30522]}, "30522"),
        ("embeddings", {"input": [101, "a"]}, "token id"),
        ("embeddings", {"input": "a", "dimensions": 385}, "384"),
        ("embeddings", {"input": "a", "encoding_format": "int8"}, "base64"),
        ("embeddings", {"input": "a", "model": RERANKER}, "cannot embed"),
        ("embeddings", {"input": "a", "prefix": " " * 40_000}, "Shorten"),
        ("embeddings", {"input": [101, 102], "prefix": "a"}, "no prompt"),
        ("rerank", {"documents": ["a"]}, "query"),
        ("rerank", {"query": "a", "documents": [1]}, "documents"),
        ("chat/completions", {"messages": []}, "generate text"),
    ],
)
def test_bad_requests(server, route, body, words):
    status, answer = server.ask(f"/v1/{route}", body)
    assert status == 400 and words in answer["error"]["message"]


def test_truncated_ids_keep_their_closing_token(server):
    ids, text = (
        server.ask("/v1/embeddings", {"input": each, "truncate": True})[1]["data"][0]["embedding"]
        for each in ([101, *[3899] * 400, 102], "dog " * 400)
    )
    assert ids == text


def test_clients_share_steps_and_a_short_request_overtakes(server, reference):
    def steps():
        return server.metric("steps_total", MINILM)

    large = server.send("/v1/embeddings", {"input": ["word " * 200] * 2000})
    wait_until(lambda: server.metric("sequences_running"))
    texts = sentences(8)
    with ThreadPoolExecutor(len(texts)) as pool:
        answers = list(pool.map(lambda text: server.ask("/v1/embeddings", {"input": text})[1], texts))
    assert server.metric("sequences_running") == 1
    assert_close([answer["data"][0]["embedding"] for answer in answers], reference.encode(texts))
    large.close()
    server.wait_until_idle()
    assert server.metric("sequences_cancelled_total") == 1 and steps() < 1000


def test_python_over_the_c_api(program, reference, scores, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(program.cache))
    package = import_package()
    with package.Model(MINILM, device="cpu") as model:
        expected = reference.encode(TEXTS)
        assert model.context == 256
        assert_close(model.embed(TEXTS), expected)
        assert_close(model.embed(TEXTS[0]), expected[0])
        assert_close(model.embed(reference.tokenizer(TEXTS)["input_ids"]), expected)
        assert_close(model.embed(TEXTS, prefix="So: "), reference.encode(TEXTS, prompt="So: "))
        assert model.embed([], dimensions=5).shape == (0, 5)
        with pytest.raises(package.InputError, match="truncate"):
            model.embed("word " * 300)
        with pytest.raises(package.InputError, match="can only embed"):
            model.generate("Hello")
        cancel = threading.Event()
        cancel.set()
        with pytest.raises(package.CancelledError):
            model.embed(TEXTS, cancel=cancel)
    with package.Model(RERANKER, device="cpu") as model:
        assert_close(model.rerank(QUERY, TEXTS), scores, 1e-4)
