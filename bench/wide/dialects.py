"""One conversation through the Responses and Messages routes, beside the chat route of the same server."""

import json
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from contest import Contest, Figures
from wide.cell import Cell, scaled, shape, size
from wide.served import CHAT, chat_server, post, words

LIMITS = {CHAT: "max_tokens", "/v1/messages": "max_tokens", "/v1/responses": "max_output_tokens"}
ROUNDS = 5


def text_in(event: dict[str, Any]) -> str:
    delta = event["choices"][0]["delta"] if "choices" in event else event.get("delta", "")
    return str(delta.get("content", delta.get("text", "")) if isinstance(delta, dict) else delta)


@dataclass(frozen=True)
class Talk:
    route: str
    prompt: int
    answer: int

    def events(self, url: str, route: str) -> Iterator[dict[str, Any]]:
        # Several turns, as an agent sends them.
        turns = [{"role": role, "content": words(self.prompt // 3)} for role in ("user", "assistant", "user")]
        body = {"input" if route == "/v1/responses" else "messages": turns, LIMITS[route]: self.answer}
        with post(url + route, body | {"stream": True, "temperature": 0, "ignore_eos": True}) as response:
            yield from (json.loads(line[6:]) for line in response if line.startswith(b"data: {"))

    def figures(self, url: str) -> Figures:
        seconds: dict[str, list[float]] = {self.route: [], CHAT: []}
        texts = set()
        for _ in range(1 + ROUNDS):
            for route, times in seconds.items():
                start = time.perf_counter()
                texts.add("".join(map(text_in, self.events(url, route))))
                times.append(time.perf_counter() - start)
        if len(texts) > 1 or "" in texts:
            sys.exit(f"{self.route} does not answer as {CHAT} does")
        ours, theirs = (self.answer / statistics.median(times[1:]) for times in seconds.values())
        return Figures(ours, theirs, "our chat route")


def draw_cell(contest: Contest, draw: Random) -> Cell:
    route, name = draw.choice([route for route in LIMITS if route != CHAT]), shape(contest, draw)
    talk = Talk(route, size(draw, 16, scaled(contest, 8192)), size(draw, 8, scaled(contest, 512)))

    def measure() -> Figures:
        with chat_server(contest, name, "--context", talk.prompt + talk.answer + 16) as url:
            return talk.figures(url)

    return Cell(f"{route}: {name} int4, {talk.prompt} in and {talk.answer} out", measure, goal=1 / 1.05)
