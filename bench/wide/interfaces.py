"""A prompt and its answer through `run`, the server and Python, as the caller waits for them.

The peer is called directly, so it pays for no interface. Only beside `run` does it load its model too.
"""

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import serving
from contest import Contest, Figures
from engines import Case, CpuPeer, python_package, run
from wide.cell import Cell, scaled, shape, size
from wide.served import server


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Job:
    contest: Contest
    shape: str
    prompt: int
    answer: int

    @functools.cached_property
    def model(self) -> Path:
        return self.contest.model(self.shape, "int4")

    def figures(self, ours: float, theirs: float, peer: str = "llama.cpp") -> Figures:
        return Figures(self.answer / ours, self.answer / theirs, peer)

    def peer_seconds(self) -> float:
        seconds = 0.0
        with contextlib.closing(self.contest.peer(self.shape, "int4")) as peer:
            for case in (Case("prefill", self.prompt), Case("decode", self.answer - 1, self.prompt)):
                with peer.timers(case, self.contest.repeats(case)) as timers:
                    seconds += case.tokens / max(timer() for timer in timers)
        return seconds

    def peer_process(self) -> None:
        with contextlib.closing(self.contest.peer(self.shape, "int4")) as peer:
            if isinstance(peer, CpuPeer):
                with peer.prompted(self.prompt, self.answer - 1):
                    return
            sizes = ["-p", 0, "-n", 0, "-pg", f"{self.prompt},{self.answer - 1}"]
            run(peer.program, *peer.flags, *sizes, "-r", 1, "--no-warmup")

    def through_run(self) -> Figures:
        options = self.contest.options
        sizes = ["--tokens", ",".join(["1"] * self.prompt), "-n", self.answer, "--ignore-eos"]
        command = [
            options.ingot,
            "run",
            self.model,
            *sizes,
            "--device",
            options.device,
            "--threads",
            options.threads,
        ]
        # The first turn fills the caches of files and of pipelines.
        turns = [(seconds_of(lambda: run(*command)), seconds_of(self.peer_process)) for _ in range(2)]
        return self.figures(*turns[-1])

    def served_seconds(self) -> list[float]:
        """Of a fresh server's first request, and of two more."""
        work = serving.Work(self.prompt, self.answer)
        with server(self.contest, self.model, "--context", self.prompt + self.answer + 1) as url:
            streams = [serving.run_round(url, work, 1, 1)[0] for _ in range(3)]
        return [stream.arrivals[-1] - stream.start for stream in streams]

    def through_server(self) -> Figures:
        return self.figures(self.served_seconds()[-1], self.peer_seconds())

    def first_request(self) -> Figures:
        first, _, warm = self.served_seconds()
        return self.figures(first, warm, "our third")

    def through_python(self) -> Figures:
        options = self.contest.options
        with python_package(options.ingot).Model(
            self.model, device=options.device, threads=options.threads
        ) as model:
            answer = functools.partial(
                model.generate, max_new_tokens=self.answer, ignore_eos=True, temperature=0
            )
            seconds = [seconds_of(functools.partial(answer, [token] * self.prompt)) for token in (1, 2)]
        return self.figures(seconds[-1], self.peer_seconds())


def draw_cell(contest: Contest, draw: Random) -> Cell:
    job = Job(
        contest,
        shape(contest, draw),
        size(draw, 16, scaled(contest, 8192)),
        size(draw, 8, scaled(contest, 512)),
    )
    name = f"{job.shape} int4, {job.prompt} in and {job.answer} out"
    return draw.choice(
        [
            Cell(f"run, from its start: {name}", job.through_run),
            Cell(f"server: {name}", job.through_server),
            Cell(f"server's first request: {name}", job.first_request, goal=1 / 1.2),
            Cell(f"Python: {name}", job.through_python),
        ]
    )
