"""Processor time and peak memory of each kind of job, at a usual size and at ten times that.

Most jobs use tiny seeded models, so that the products do not hide the work around them. Every job gets one
thread, and its time is user plus system, which other programs on the machine hardly change. The exit status
is 1 if anything grows faster than its job needs.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soxr
from huggingface_hub import snapshot_download
from PIL import Image
from safetensors.numpy import save_file

from inputs.recordings import RATE, talk
from inputs.synthetic_speech import meeting

ROOT = Path(__file__).parents[1]
PUBLISHED = "HuggingFaceTB/SmolLM2-135M-Instruct"
RELEASED = ROOT / "tests/formats/v2"
ONE_THREAD = ["--device", "cpu", "--threads", "1"]
SLACK = 1.5  # for noise, and for data that outgrows the processor's caches
WIDTH, VOCABULARY = 64, 49152
# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import os, signal, sys
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
_, status, usage = os.wait4(child, 0)
with open(sys.argv[1], "w") as report:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(status != 0)
"""


@dataclass
class Usage:
    seconds: float
    megabytes: float


@dataclass
class Job:
    title: str
    usual: int
    run: Callable[[int], Usage]
    # The powers of the size with which the job itself grows.
    time_power: int = 1
    memory_power: int = 1


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"scaling.py: the job was cut short: {what}")


def prose(characters: int) -> str:
    text = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
    return (text * (characters // len(text) + 1))[:characters]


def lines(count: int) -> list[str]:
    """Of 60 characters. The number keeps one from reading as a command of the chat."""
    text = prose(60 * count).replace("\n", " ")
    return [f"{index}. {text[60 * index : 60 * index + 60]}." for index in range(count)]


def write_checkpoint(folder: Path, layers: int) -> Path:
    """A Mistral with one layer in each shard. Its window makes each token cost the same."""
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    shards: list[dict[str, tuple[int, ...]]] = [
        {f"model.layers.{layer}.{part}_layernorm": (WIDTH,) for part in ("input", "post_attention")}
        | {f"model.layers.{layer}.self_attn.{part}_proj": (WIDTH, WIDTH) for part in "qkvo"}
        | {f"model.layers.{layer}.mlp.{part}_proj": (WIDTH, WIDTH) for part in ("gate", "up", "down")}
        for layer in range(layers)
    ]
    shards[0] |= {"model.embed_tokens": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)}
    places: dict[str, str] = {}
    for index, shapes in enumerate(shards):
        tensors = {f"{name}.weight": random.standard_normal(shape, "f") / 8 for name, shape in shapes.items()}
        save_file(tensors, folder / f"{index}.safetensors")
        places |= dict.fromkeys(tensors, f"{index}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    config = {
        "model_type": "mistral",
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "sliding_window": 64,
        "max_position_embeddings": 1 << 20,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


class Bench:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program.absolute(), folder

    def measure(
        self, *arguments: object, typed: str = "", client: Callable[[str], None] | None = None
    ) -> tuple[Usage, str]:
        """With the standard output. `client` gets the first line of that, and then the program is stopped."""
        report, log = self.folder / "usage", self.folder / "log"
        command = list(map(str, [sys.executable, "-ISc", LAUNCHER, report, self.program, *arguments]))
        pipe = subprocess.PIPE
        with (
            log.open("w") as errors,
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, encoding="utf-8") as process,
        ):
            if client and process.stdout and (ready := process.stdout.readline()):
                try:
                    client(ready)
                finally:
                    process.terminate()
            output = process.communicate(typed)[0]
        if process.returncode != 0:
            sys.exit(f"scaling.py: ingot {arguments[0]} failed:\n{log.read_text()}")
        seconds, peak = map(float, report.read_text().split())
        return Usage(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6), output

    @cached_property
    def published(self) -> Path:
        self.measure("export", PUBLISHED, "--quant", "int8", "-o", self.folder / "published.ingot")
        return self.folder / "published.ingot"

    @cached_property
    def tiny(self) -> Path:
        """With the published model's tokenizer and chat template."""
        tokenizer = Path(snapshot_download(PUBLISHED, allow_patterns="tokenizer*")) / "tokenizer.json"
        source, model = write_checkpoint(self.folder / "tiny", 1), self.folder / "tiny.ingot"
        self.measure("export", source, "--tokenizer", tokenizer, "--quant", "int8", "-o", model)
        return model

    def tokenize(self, text_of: Callable[[int], str], kilobytes: int, model: Path | None = None) -> Usage:
        text = text_of(1000 * kilobytes)
        return self.measure("tokenize", model or self.tiny, "--prompt-file", "-", typed=text)[0]

    def long_message(self, kilobytes: int) -> Usage:
        flags = ["--prompt-file", "-", "-n", 1, *ONE_THREAD]
        return self.measure("run", self.tiny, *flags, typed=prose(1000 * kilobytes))[0]

    def published_prompt(self, tokens: int) -> Usage:
        ids = ",".join(str(100 + index % 1000) for index in range(tokens))
        return self.measure("run", self.published, "--tokens", ids, "-n", 1, *ONE_THREAD)[0]

    def long_answer(self, tokens: int) -> Usage:
        flags = ["--ignore-eos", "--repetition-penalty", 1.2, "--stop", "The very end", "--json", *ONE_THREAD]
        usage, output = self.measure("run", self.tiny, "--prompt", "Go on", "-n", tokens, *flags)
        require(len(json.loads(output)["tokens"]) == tokens, "the answer stopped early")
        return usage

    def serve(self, model: Path, route: str, body: dict[str, object], least_tokens: int) -> Usage:
        """One request, which is read as so many tokens at least."""

        def ask(ready: str) -> None:
            data, headers = json.dumps(body).encode(), {"Content-Type": "application/json"}
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(urllib.request.Request(ready.split()[-1] + route, data, headers)) as reply:
                usage = json.load(reply)["usage"]
            require(
                usage.get("prompt_tokens", usage.get("input_tokens")) > least_tokens, "input was left out"
            )

        flags = ["--port", 0, "--batch", 1, "--context", 5 * least_tokens, *ONE_THREAD]
        return self.measure("serve", model, *flags, client=ask)[0]

    def many_messages(self, route: str, count: int) -> Usage:
        roles = ["assistant", "user"]
        messages = [{"role": roles[index % 2], "content": line} for index, line in enumerate(lines(count))]
        keys = ("input", "max_output_tokens") if route == "/v1/responses" else ("messages", "max_tokens")
        return self.serve(self.tiny, route, dict(zip(keys, (messages, 1), strict=True)), 10 * count)

    def pool(self, command: str, count: int) -> Usage:
        flags = ["--prompt-file", "-", "--truncate", *(["--query", "Why?"] if command == "rerank" else [])]
        model = RELEASED / f"{command}.ingot"
        usage, output = self.measure(command, model, *flags, *ONE_THREAD, typed="\n".join(lines(count)))
        require(output.count("\n") == count, "texts were left out")
        return usage

    def perplexity(self, kilobytes: int) -> Usage:
        flags = ["--prompt-file", "-", "--context", 512, *ONE_THREAD]
        return self.measure("perplexity", self.tiny, *flags, typed=prose(1000 * kilobytes))[0]

    def picture(self, megapixels: int) -> Usage:
        side, path = int(1000 * megapixels**0.5), self.folder / "picture.jpg"
        Image.effect_noise((side, side), 30).convert("RGB").save(path)
        flags = ["--image", path, "--prompt", "What is it?", "-n", 1, *ONE_THREAD]
        return self.measure("run", RELEASED / "tiles.ingot", *flags)[0]

    def loop(self, turns: int) -> Usage:
        inputs, model = self.folder / "inputs.safetensors", RELEASED / "statements.ingot"
        save_file({"inputs_0": np.ones((4, 8), "f"), "inputs_1": np.array(turns)}, inputs)
        return self.measure("call", model, "--input", inputs, "--output", self.folder / "out", *ONE_THREAD)[0]

    def many_turns(self, count: int) -> Usage:
        flags = ["-n", 16, "--context", 1024, *ONE_THREAD]
        usage, output = self.measure("chat", self.tiny, *flags, typed="\n".join(lines(count)) + "\n")
        require(output.count("\n") >= count, "turns were not answered")
        return usage

    def recording(self, minutes: int) -> Path:
        """48 kHz stereo."""
        rate, clip = 48000, self.folder / "clip.wav"
        speech = soxr.resample(np.resize(talk(meeting(), 60).samples, 60 * RATE), RATE, rate)
        with wave.open(str(clip), "wb") as file:
            file.setparams((2, 2, rate, 0, "NONE", ""))
            for _ in range(minutes):
                file.writeframes((30000 * speech.clip(-1, 1)).astype("<i2").repeat(2).tobytes())
        return clip

    def dictate(self, minutes: int) -> Usage:
        flags = [self.recording(minutes), "--stream", *ONE_THREAD]
        return self.measure("transcribe", RELEASED / "windowed.ingot", *flags)[0]

    def many_recordings(self, count: int) -> Usage:
        (folder := self.folder / f"recordings-{count}").mkdir(exist_ok=True)
        for index in range(count):
            shutil.copy(RELEASED / "clip.wav", folder / f"{index}.wav")
        written = Path(tempfile.mkdtemp(dir=self.folder))
        flags = ["--output-dir", written, "--format", "srt,json", "--no-vad", *ONE_THREAD]
        usage = self.measure("transcribe", RELEASED / "windowed.ingot", folder, *flags)[0]
        require(len(list(written.iterdir())) == 2 * count, "recordings were left out")
        return usage

    def transcribe(self, kind: str, minutes: int) -> Usage:
        clip, model = self.recording(minutes), RELEASED / f"{kind}.ingot"
        # These seeded weights never end a text, so without a limit each piece is tried again in parts.
        limit = ["--max-new-tokens", 3072] if kind == "prompted" else []
        usage, output = self.measure("transcribe", model, clip, "--format", "srt", *limit, *ONE_THREAD)
        hour, minute, second = map(int, re.findall(r"--> (\d+):(\d+):(\d+)", output)[-1])
        require(3600 * hour + 60 * minute + second > 60 * minutes - 10, "the transcript ends early")
        return usage

    def export(self, shards: int) -> Usage:
        source = write_checkpoint(self.folder / f"shards-{shards}", shards)
        return self.measure("export", source, "-o", source / "model.ingot")[0]

    def load(self, layers: int) -> Usage:
        self.export(layers)
        model = self.folder / f"shards-{layers}/model.ingot"
        return self.measure("run", model, "--tokens", 1, "-n", 1, *ONE_THREAD)[0]

    def jobs(self) -> list[Job]:
        speech = {
            "Whisper": "windowed",
            "Parakeet": "transducer",
            "Voxtral": "prompted",
            "Voxtral Realtime": "stream",
        }
        return [
            Job("Tokenize prose, kB", 500, partial(self.tokenize, prose)),
            Job("Tokenize one letter repeated, kB", 130, partial(self.tokenize, lambda size: "a" * size)),
            Job(
                "Tokenize prose into word pieces, kB",
                500,
                partial(self.tokenize, prose, model=RELEASED / "embed.ingot"),
            ),
            Job("Template and read one message, kB", 30, self.long_message),
            *(
                Job(f"Serve one request to {route}, messages", 200, partial(self.many_messages, route))
                for route in ("/v1/chat/completions", "/v1/responses", "/v1/messages")
            ),
            Job("Chat in a context of 1024, turns", 50, self.many_turns, memory_power=0),
            Job("Answer with a penalty and a stop string, tokens", 1000, self.long_answer),
            Job("Read a prompt with SmolLM2-135M, tokens", 500, self.published_prompt, time_power=2),
            Job("Perplexity, kB", 10, self.perplexity),
            Job("Embed, texts", 1000, partial(self.pool, "embed")),
            Job("Rerank, documents", 1000, partial(self.pool, "rerank")),
            Job("Ask about a JPEG, megapixels", 10, self.picture),
            Job("Call a model with a loop, turns", 10_000, self.loop, memory_power=0),
            *(
                Job(f"Transcribe as {family}, minutes", 3, partial(self.transcribe, kind), memory_power=0)
                for family, kind in speech.items()
            ),
            Job("Transcribe live as Whisper, minutes", 3, self.dictate, memory_power=0),
            Job("Transcribe a folder to subtitles, files", 100, self.many_recordings),
            Job("Export, shards", 100, self.export),
            Job("Load that export, layers", 100, self.load),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--ingot", type=Path, default="build/ingot", help="the program")
    add("--folder", type=Path, default=tempfile.gettempdir(), help="for the inputs, while it runs")
    add("--factor", type=int, default=10, help="the larger size, as a multiple of the usual one")
    add("--rounds", type=int, default=3, help="runs of each job, of which the least counts")
    add("--only", default="", help="keeps the jobs whose titles hold this text")
    options = parser.parse_args()
    if options.factor < 2 or options.rounds < 1:
        parser.error("--factor must be at least 2, and --rounds at least 1")
    os.environ.pop("INGOT_API_KEY", None)
    options.folder.mkdir(parents=True, exist_ok=True)

    def least(job: Job, size: int) -> Usage:
        runs = [job.run(size) for _ in range(options.rounds)]
        return Usage(min(run.seconds for run in runs), min(run.megabytes for run in runs))

    too_fast = []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        jobs = [job for job in Bench(options.ingot, Path(folder)).jobs() if options.only in job.title]
        if not jobs:
            parser.error(f"no job's title holds '{options.only}'")
        print("| Job | Sizes | Processor time, s | Growth | Peak memory, MB | Growth |")
        print("|---|--:|--:|--:|--:|--:|")
        for job in jobs:
            small, large = least(job, job.usual), least(job, job.usual * options.factor)
            time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
            print(
                f"| {job.title} | {job.usual}, {job.usual * options.factor} "
                f"| {small.seconds:.2f}, {large.seconds:.2f} | {time:.1f} "
                f"| {small.megabytes:.0f}, {large.megabytes:.0f} | {memory:.1f} |",
                flush=True,
            )
            growths = [(time, job.time_power), (memory, job.memory_power)]
            if any(growth > SLACK * options.factor**power for growth, power in growths):
                too_fast.append(job.title)
    if too_fast:
        sys.exit(f"scaling.py: these grow faster than they need to: {'; '.join(too_fast)}")


if __name__ == "__main__":
    main()
