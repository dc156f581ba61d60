import time

import torch

# It plans anew for each length of the cache, which makes the first answer take minutes.
torch.backends.cuda.enable_cudnn_sdp(False)


def best_seconds(work, runs=3):
    """The first run also warms PyTorch up."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
