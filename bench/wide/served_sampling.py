"""The server's answers with log-probabilities, a schema, filters or penalties, beside its greedy ones."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random
from typing import Any

from contest import Contest, Figures
from wide.cell import Cell, scaled, shape, size
from wide.served import CHAT, chat_server, post, words

PROMPT, ROUNDS = 16, 3
ITEM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["name", "count"],
    "additionalProperties": False,
}
SCHEMA = {"name": "items", "schema": {"type": "array", "items": ITEM, "minItems": 100}}
SETTINGS: dict[str, dict[str, Any]] = {
    "log-probabilities": {"logprobs": True, "top_logprobs": 5},
    "a schema": {"response_format": {"type": "json_schema", "json_schema": SCHEMA}, "ignore_eos": False},
    "top-p": {"temperature": 0.8, "top_p": 0.9},
    "top-p and a penalty": {"temperature": 0.8, "top_p": 0.9, "presence_penalty": 1.5},
}


@dataclass(frozen=True)
class Crowd:
    clients: int
    answer: int

    def rate(self, url: str, settings: dict[str, Any]) -> float:
        body = {"messages": [{"role": "user", "content": words(PROMPT)}], "max_tokens": self.answer}
        body |= {"temperature": 0, "ignore_eos": True} | settings

        def ask(seed: int) -> bytes:
            with post(url + CHAT, body | {"seed": seed}) as response:
                return response.read()

        with ThreadPoolExecutor(self.clients) as pool:
            start = time.perf_counter()
            answers = list(pool.map(ask, range(self.clients)))
            seconds = time.perf_counter() - start
        return float(sum(json.loads(answer)["usage"]["completion_tokens"] for answer in answers) / seconds)

    def figures(self, url: str, settings: dict[str, Any]) -> Figures:
        rounds = [[self.rate(url, each) for each in (settings, {})] for _ in range(ROUNDS)]
        ours, greedy = map(max, zip(*rounds, strict=True))
        return Figures(ours, greedy, "our greedy")


def cell_for(contest: Contest, name: str, setting: str, clients: int) -> Cell:
    crowd = Crowd(clients, 24 if contest.on_cpu else 256)

    def measure() -> Figures:
        with chat_server(contest, name, "--context", 2 * PROMPT + crowd.answer, "--batch", clients) as url:
            return crowd.figures(url, SETTINGS[setting])

    return Cell(f"server: {name} int4, {clients} clients with {setting}", measure, goal=0.9)


def draw_cell(contest: Contest, draw: Random) -> Cell:
    clients = draw.choice([1, size(draw, 2, scaled(contest, 128))])
    return cell_for(contest, shape(contest, draw), draw.choice(list(SETTINGS)), clients)
