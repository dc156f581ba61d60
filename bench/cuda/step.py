"""One step of a Llama-shaped model as a replayed graph, from the first norm to the logits."""

import dataclasses
import itertools
import statistics
from collections.abc import Callable

import torch
from binding import Kernels, Matrix, paged
from torch import Tensor

from random_gguf import Shape


def milliseconds(launch: Callable[[], object], seconds: float = 0.5) -> float:
    """The median over the later half of the replays, by when the card has settled at its power limit."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    times: list[float] = []
    while sum(times) < 1000 * seconds:
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(5)]  # type: ignore[no-untyped-call]
        for mark in marks:
            graph.replay()
            mark.record()
        torch.cuda.synchronize()
        times += [first.elapsed_time(second) for first, second in itertools.pairwise(marks)]
    return statistics.median(times[len(times) // 2 :])


class Model:
    def __init__(self, kernels: Kernels, shape: Shape, bits: int) -> None:
        self.kernels, self.shape = kernels, shape
        queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
        sizes = [(queries + 2 * keys, shape.width), (shape.width, queries)]
        sizes += [(2 * shape.feed_forward, shape.width), (shape.width, shape.feed_forward)]
        self.layers = [[self.matrix(bits, *size) for size in sizes] for _ in range(shape.layers)]
        self.head = self.matrix(bits, shape.vocabulary, shape.width)
        self.gain = torch.ones(shape.width)

    def matrix(self, bits: int, features: int, columns: int) -> Matrix:
        return self.kernels.random_matrix(bits, features, columns)[0]

    def tokens_a_second(self, sequences: int, depth: int, rows: int) -> float:
        kernels, shape = self.kernels, self.shape
        earlier = [torch.randn(depth, shape.kv_heads, shape.head_size).half()] * sequences
        batch = paged([(depth, rows)] * sequences, earlier, earlier)
        batches = [dataclasses.replace(batch, pages=batch.pages.clone()) for _ in self.layers]
        angles = 7 * torch.rand(sequences * rows, shape.head_size // 2)
        rotary = torch.cat([angles.cos(), angles.sin()], 1)
        embeddings = torch.randn(sequences * rows, shape.width)

        def step() -> Tensor:
            stream = embeddings.clone()
            x = kernels.norm(stream, self.gain)
            for (qkv, out, up, down), pages in zip(self.layers, batches, strict=True):
                seen = kernels.attention(kernels.linear(qkv, x), rotary, pages)
                x = kernels.add_and_norm(out, seen, stream, self.gain)
                x = kernels.add_and_norm(down, kernels.gated(up, x), stream, self.gain)
            return kernels.linear(self.head, x if rows == 1 else kernels.norm(stream[-1:], self.gain))

        # Kernels overlap only in the graph, so a race would show as a difference.
        expected, replayed = step(), []
        time = milliseconds(lambda: replayed.append(step()))
        if not torch.equal(replayed[0], expected):
            raise RuntimeError("the replayed step gave other logits than the kernels one by one")
        return 1000 * sequences * rows / time
