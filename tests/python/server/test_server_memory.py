"""The server's memory grows no faster than what it is sent and what it answers."""

import base64
import contextlib
import json
import random
import re
from pathlib import Path

import pytest

from program import Ingot
from served import CHAT, WHISPER, Server, form, user

CHATS, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
SIZE = 17_000_000
HELLO = {"messages": user("Hi"), "max_tokens": 1}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    ingot = Ingot(tmp_path_factory.mktemp("served"))
    models = [ingot.export(name) for name in (CHAT, WHISPER)]
    with Server(ingot.cache, *models, threads=0) as running:
        assert running.ask(CHATS, HELLO | {"n": 16})[0] == 200
        yield running
    for model in models:
        model.unlink()


@contextlib.contextmanager
def growth(server):
    """Gives a function that tells how far the peak of memory has risen."""
    process = Path(f"/proc/{server.process.pid}")

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])

    (process / "clear_refs").write_text("5")
    before = peak()
    yield lambda: peak() - before


def words():
    return "hello world " * (SIZE // 12)


def zeros():
    return [0] * (SIZE // 2)


def audio():
    return {"type": "input_audio", "input_audio": {"data": base64.b64encode(bytes(SIZE * 3 // 4)).decode()}}


BODIES = {
    "chat text": (CHATS, lambda: {"messages": user(words())}),
    "chat word": (CHATS, lambda: {"messages": user("a" * SIZE)}),
    "messages": (CHATS, lambda: {"messages": user("a") * (SIZE // 30)}),
    "audio": (CHATS, lambda: {"messages": user([audio()])}),
    "metadata text": (CHATS, lambda: HELLO | {"metadata": {"a": words()}}),
    "metadata list": (CHATS, lambda: HELLO | {"metadata": zeros()}),
    "tools": (CHATS, lambda: HELLO | {"tools": [{"type": "function", "function": {"description": words()}}]}),
    "schema": (CHATS, lambda: HELLO | {"response_format": {"json_schema": {"schema": {"enum": zeros()}}}}),
    "variables": (CHATS, lambda: HELLO | {"chat_template_kwargs": {"a": zeros()}}),
    "names": (CHATS, lambda: HELLO | {str(index): None for index in range(SIZE // 14)}),
    "unknown": (CHATS, lambda: HELLO | {"a": zeros()}),
    "list": (CHATS, zeros),
    "text": (COMPLETIONS, lambda: {"prompt": words()}),
    "ids": (COMPLETIONS, lambda: {"prompt": zeros()}),
    "prompts": (COMPLETIONS, lambda: {"prompt": [[]] * (SIZE // 3)}),
    "stop": (COMPLETIONS, lambda: {"prompt": "a", "stop": ["a"] * (SIZE // 4)}),
    "bias": (COMPLETIONS, lambda: {"prompt": "a", "logit_bias": dict.fromkeys(range(SIZE // 11), 1)}),
}


@pytest.mark.parametrize("shape", BODIES)
def test_a_large_body_is_measured_before_it_is_parsed(server, shape):
    path, make = BODIES[shape]
    body = json.dumps(make(), separators=",:").encode()
    with growth(server) as grown:
        assert server.ask(path, body)[0] == 400
        assert grown() < 4 * len(body)


def test_a_large_field_of_a_form(server):
    with growth(server) as grown:
        status, answer = server.ask("/v1/audio/transcriptions", **form(b"", prompt=words()))
        assert (status, answer["error"]["param"]) == (400, "prompt") and grown() < 4 * SIZE


@pytest.mark.parametrize("path", [CHATS, COMPLETIONS])
def test_a_text_far_beyond_the_context_is_not_encoded_whole(server, path):
    text = "a" * 1_000_000
    with growth(server) as grown:
        answer = server.ask(path, {"messages": user(text)} if path == CHATS else {"prompt": text})[1]
        assert answer["error"]["code"] == "context_length_exceeded" and grown() < 8 * len(text)


def test_choices_share_their_logit_bias(server):
    with growth(server) as grown:
        status, answer = server.ask(CHATS, HELLO | {"n": 128, "logit_bias": dict.fromkeys(range(49152), 1)})
        assert status == 200 and len(answer["choices"]) == 128 and grown() < 32_000_000


@pytest.mark.parametrize("path", [CHATS, COMPLETIONS])
def test_log_probabilities_take_less_than_three_times_their_text(ingot, chat_model, path):
    asked = (
        HELLO | {"logprobs": True, "top_logprobs": 20} if path == CHATS else {"prompt": [3], "logprobs": 20}
    )
    body = asked | {"n": 16, "max_tokens": 500, "ignore_eos": True}
    with Server(ingot.cache, chat_model, "--context", 600) as server:
        assert server.ask(path, body | {"logprobs": None, "top_logprobs": None})[0] == 200
        with growth(server) as grown, server.open(path, body) as response:
            text = response.read()
            assert len(json.loads(text)["choices"]) == 16 and grown() < 3 * len(text)


def test_a_request_is_json_exactly_if_python_reads_it(server):
    """Its punctuation is checked apart from the parser."""
    chance = random.Random(0)
    text = '{"prompt": [[3, 4], "a\\"]}"], "m\\u0061x_tokens": 0, "stop": ["\\\\"], "user": null}'
    for _ in range(400):
        at = chance.randrange(len(text))
        changed = text[:at] + chance.choice(["", *'{}[],:" \\0']) + text[at + chance.randrange(2) :]
        status, answer = server.ask(COMPLETIONS, changed.encode())
        try:
            parsed = json.loads(changed)
        except ValueError:
            assert status == 400, changed
        else:
            assert status == server.ask(COMPLETIONS, parsed)[0], (changed, answer)
