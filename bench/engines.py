"""Ingot and its two peers, each as something that can be timed and asked for logits."""

import contextlib
import ctypes
import importlib
import itertools
import json
import os
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Logits = npt.NDArray[np.float32]
# Takes one measurement, in tokens a second.
Timer = Callable[[], float]


@dataclass(frozen=True)
class Case:
    phase: str  # prefill or decode
    tokens: int
    depth: int = 0  # the tokens that are already in the context
    sequences: int = 1  # that decode together

    def __str__(self) -> str:
        many = f" x {self.sequences} sequences" if self.sequences > 1 else ""
        return f"{self.phase} {self.tokens}{many}" + (f", {self.depth} deep" if self.depth else "")

    def tokens_of(self, phase: str) -> int:
        return self.tokens if phase == self.phase else 0


def run(*command: object) -> str:
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True)
    except OSError as error:
        sys.exit(f"{words[0]} cannot be run: {error.strerror}")
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} ended with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def python_package(program: Path) -> Any:
    """This checkout's, on the library that was built with the program, unless INGOT_LIBRARY names one."""
    folder = program.absolute().parent
    if library := next(itertools.chain(folder.glob("lib/libingot.so*"), folder.glob("libingot.so*")), None):
        os.environ.setdefault("INGOT_LIBRARY", str(library))
    sys.path.append(str(Path(__file__).parents[1] / "python"))
    return importlib.import_module("ingot")


class Ingot:
    def __init__(self, program: Path, threads: int) -> None:
        self.program, self.threads = program, threads

    def export(self, gguf: Path) -> Path:
        model = gguf.with_suffix(".ingot")
        run(self.program, "export", gguf, "-o", model)
        return model

    def logits(self, model: Path, device: str, tokens: list[int]) -> Logits:
        path = model.with_suffix(".logits")
        prompt = ["--tokens", ",".join(map(str, tokens)), "--max-new-tokens", 1]
        run(
            self.program,
            "run",
            model,
            *prompt,
            "--logits",
            path,
            "--device",
            device,
            "--threads",
            self.threads,
        )
        contents = path.read_bytes()
        path.unlink()
        start = 8 + struct.unpack_from("<Q", contents)[0]
        tensor = json.loads(contents[8:start])["logits"]
        first, last = tensor["data_offsets"]
        return np.frombuffer(contents[start + first : start + last], np.float32).reshape(tensor["shape"])

    def bench(self, device: str, *arguments: object) -> dict[str, Any]:
        output = run(
            self.program, "bench", *arguments, "--device", device, "--threads", self.threads, "--json"
        )
        return dict(json.loads(output))

    def time(self, model: Path, device: str, case: Case, repeat: int, *flags: object) -> dict[str, Any]:
        sizes = ["--prefill", case.tokens_of("prefill"), "--decode", case.tokens_of("decode")]
        return self.bench(
            device,
            model,
            *sizes,
            "--depth",
            case.depth,
            "--batch",
            case.sequences,
            "--repeat",
            repeat,
            *flags,
        )


class GpuPeer:
    """llama-bench, and llama-batched-bench beside it, with the back end that they were built for."""

    def __init__(self, program: Path, gguf: Path, threads: int) -> None:
        self.program, self.flags = program, ["-m", gguf, "-t", threads, "-ngl", 99, "-fa", 1]
        self.description = "llama.cpp"

    @contextlib.contextmanager
    def timers(self, case: Case, repeat: int) -> Iterator[list[Timer]]:
        yield [lambda: self._together(case) if case.sequences > 1 else self._alone(case, repeat)]

    def _alone(self, case: Case, repeat: int) -> float:
        sizes = [
            "-p",
            case.tokens_of("prefill"),
            "-n",
            case.tokens_of("decode"),
            "-d",
            case.depth,
            "-r",
            repeat,
        ]
        # Either size of step can be the faster.
        steps = ["-ub", "512,2048" if case.tokens_of("prefill") > 512 else 2048 if case.depth > 2048 else 512]
        results = list(
            map(json.loads, run(self.program, *self.flags, *sizes, *steps, "-o", "jsonl").splitlines())
        )
        if not results[0]["gpu_info"]:
            sys.exit("llama-bench found no GPU and ran on the CPU. Check the driver and the loader")
        self.description = f"llama-bench with {results[0]['backends']} on {results[0]['gpu_info']}"
        return max(float(statistics.median(result["samples_ts"])) for result in results)

    def _together(self, case: Case) -> float:
        depth = max(case.depth, 1)
        sizes = ["-npp", depth, "-ntg", case.tokens, "-c", case.sequences * (depth + case.tokens)]
        twice = ["-npl", f"{case.sequences},{case.sequences}"]  # the first warms up
        output = run(
            self.program.with_name("llama-batched-bench"),
            *self.flags,
            *sizes,
            *twice,
            "--output-format",
            "jsonl",
        )
        return max(
            float(json.loads(line)["speed_tg"]) for line in output.splitlines() if line.startswith("{")
        )

    def close(self) -> None:
        pass


class CpuPeer:
    """llama.cpp compiled for this processor, called as llama-bench calls it."""

    def __init__(self, gguf: Path, threads: int) -> None:
        try:
            import llama_cpp
        except ImportError:
            sys.exit("The CPU peer is llama-cpp-python, which is not installed. Use ./dev bench")
        self.api, self.threads = llama_cpp, threads
        self.ignore_log = llama_cpp.llama_log_callback(lambda level, text, data: None)
        llama_cpp.llama_log_set(self.ignore_log, None)
        llama_cpp.llama_backend_init()
        features = llama_cpp.llama_print_system_info().decode()
        if "AVX2 = 1" not in features and "NEON = 1" not in features:
            sys.exit(f"The CPU peer has neither AVX2 nor NEON code, so it is no fair match: {features}")
        self.description = (
            f"llama-cpp-python {llama_cpp.__version__}, {features.replace(' = 1 |', '').strip()}"
        )
        parameters = llama_cpp.llama_model_default_params()
        parameters.n_gpu_layers = 0
        self.model = llama_cpp.llama_model_load_from_file(bytes(gguf), parameters)
        if not self.model:
            sys.exit(f"llama.cpp cannot load {gguf}. Delete the file to have it made again")
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))

    def close(self) -> None:
        self.api.llama_model_free(self.model)

    def logits(self, tokens: list[int]) -> Logits:
        with self._context(len(tokens), flash_attention=False) as context:
            batch = self._batch(tokens)
            wanted = (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
            batch.logits = ctypes.cast(wanted, ctypes.POINTER(ctypes.c_int8))
            self._decode(context, batch)
            rows = np.ctypeslib.as_array(self.api.llama_get_logits(context), (len(tokens), self.vocabulary))
            return np.array(rows, np.float32)

    @contextlib.contextmanager
    def timers(self, case: Case, repeat: int) -> Iterator[list[Timer]]:
        """One with flash attention and one without, since either can be the faster."""
        size = case.depth + case.tokens
        with (
            self._context(size, flash_attention=True, sequences=case.sequences) as on,
            self._context(size, flash_attention=False, sequences=case.sequences) as off,
        ):
            yield [self._timer(context, case, repeat) for context in (on, off)]

    @contextlib.contextmanager
    def prompted(self, tokens: int, steps: int = 0) -> Iterator[None]:
        """Holds a context that has just read so many tokens, and then taken so many steps of one."""
        with self._context(tokens + steps, flash_attention=True) as context:
            self._feed(context, tokens, self.api.llama_n_batch(context))
            self._feed(context, steps, 1)
            yield

    def _timer(self, context: Any, case: Case, repeat: int) -> Timer:
        step, memory = self.api.llama_n_batch(context), self.api.llama_get_memory(context)

        def once(tokens: int) -> float:
            self.api.llama_memory_seq_rm(memory, -1, case.depth, -1)
            if case.sequences > 1:
                return tokens * case.sequences / self._feed_together(context, tokens, case)
            return tokens / self._feed(context, tokens, step if case.phase == "prefill" else 1)

        self._feed(context, case.depth, step)
        for other in range(1, case.sequences):
            self.api.llama_memory_seq_cp(memory, 0, other, -1, -1)
        once(case.tokens if case.phase == "prefill" else 1)  # llama-bench's warm-up
        return lambda: statistics.median(once(case.tokens) for _ in range(repeat))

    def _feed(self, context: Any, count: int, step: int) -> float:
        """The seconds that `count` random tokens take, `step` at a time."""
        tokens = np.random.default_rng(0).integers(self.vocabulary, size=count).tolist()
        batches = [self._batch(tokens[first : first + step]) for first in range(0, count, step)]
        start = time.perf_counter()
        for batch in batches:
            self._decode(context, batch)
        return time.perf_counter() - start

    def _feed_together(self, context: Any, steps: int, case: Case) -> float:
        """The seconds of so many steps, each with a token for every sequence."""
        batch = self.api.llama_batch_init(case.sequences, 0, 1)
        batch.n_tokens = case.sequences
        start = time.perf_counter()
        for position in range(case.depth, case.depth + steps):
            for row in range(case.sequences):
                batch.token[row], batch.pos[row], batch.logits[row] = position + row, position, 1
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, row
            self._decode(context, batch)
        self.api.llama_batch_free(batch)
        return time.perf_counter() - start

    def _batch(self, tokens: list[int]) -> Any:
        ids = ctypes.cast((ctypes.c_int32 * len(tokens))(*tokens), ctypes.POINTER(ctypes.c_int32))
        return self.api.llama_batch(n_tokens=len(tokens), token=ids)

    def _decode(self, context: Any, batch: Any) -> None:
        if status := self.api.llama_decode(context, batch):
            sys.exit(f"llama_decode failed with status {status}")
        self.api.llama_synchronize(context)

    @contextlib.contextmanager
    def _context(self, size: int, flash_attention: bool, sequences: int = 1) -> Iterator[Any]:
        parameters = self.api.llama_context_default_params()
        parameters.n_ctx, parameters.n_seq_max = size * sequences, sequences
        parameters.n_threads = parameters.n_threads_batch = self.threads
        parameters.flash_attn_type = int(flash_attention)
        context = self.api.llama_init_from_model(self.model, parameters)
        if not context:
            sys.exit(f"llama.cpp cannot make a context of {size} tokens")
        try:
            yield context
        finally:
            self.api.llama_free(context)
