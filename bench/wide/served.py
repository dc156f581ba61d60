"""A server for a model with random weights, which gets a vocabulary of made-up words."""

import contextlib
import itertools
import json
import string
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.client import HTTPResponse
from pathlib import Path
from random import Random
from typing import Any

from contest import Contest
from inputs import random_gguf

CHAT = "/v1/chat/completions"
TEMPLATE = "{% for turn in messages %}{{ turn.content }} {% endfor %}"
SPACE, END = "\u0120", "<|end|>"


@contextlib.contextmanager
def server(contest: Contest, model: Path, *flags: object) -> Iterator[str]:
    """Its URL."""
    device = ["--device", contest.device, "--threads", contest.options.threads]
    command = list(map(str, [contest.options.ingot, "serve", model, "--port", 0, *device, *flags]))
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        assert process.stdout
        try:
            if not (line := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"ingot serve {model} does not start: {log.read()}")
            yield line.split()[-1]
        finally:
            process.terminate()


def write_tokenizer(folder: Path, size: int) -> None:
    """Single bytes, then words with and without a space before them. A few end in JSON's marks."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    spellings = dict.fromkeys([END, *map(chr, printable), *map(chr, range(256, 512 - len(printable)))])
    draw = Random(0)
    endings = ['"', '",', '":', '"}', ",", ".", *[""] * 400]
    for letters in itertools.cycle(range(1, 10)):
        if len(spellings) == size:
            break
        word = "".join(draw.choices(string.ascii_lowercase, k=letters))
        spellings[draw.choice(["", SPACE]) + word + draw.choice(endings)] = None
    vocabulary = {spelling: index for index, spelling in enumerate(spellings)}
    as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    folder.mkdir()
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": END}))
    (folder / "template.jinja").write_text(TEMPLATE)
    (folder / "tokenizer.json").write_text(
        json.dumps(
            {
                "model": {"type": "BPE", "vocab": vocabulary, "merges": [], "ignore_merges": True},
                "added_tokens": [{"id": 0, "content": END, "special": True}],
                "pre_tokenizer": as_bytes,
                "decoder": as_bytes,
            }
        )
    )


def chat_server(contest: Contest, shape: str, *flags: object) -> contextlib.AbstractContextManager[str]:
    folder = Path(contest.options.folder) / f"words-{shape}"
    if not folder.exists():
        write_tokenizer(folder, random_gguf.SHAPES[shape].vocabulary)
    text = ["--tokenizer", folder / "tokenizer.json", "--chat-template", folder / "template.jinja"]
    return server(contest, contest.model(shape, "int4"), *text, "--no-prefix-reuse", *flags)


def words(count: int) -> str:
    """Each is one token."""
    return " a" * count


def post(url: str, body: dict[str, Any]) -> HTTPResponse:
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        response: HTTPResponse = direct.open(url, json.dumps(body).encode())
    except urllib.error.HTTPError as error:
        sys.exit(f"{url} answers {error.code}: {error.read().decode()}")
    return response
