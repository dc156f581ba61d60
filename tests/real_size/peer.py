import time

import torch


def best_seconds(work, runs=3):
    """The first run also warms PyTorch up, which plans attention anew for each length."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
