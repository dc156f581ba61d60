"""Exports a PyTorch module, and calls it on a batch of another size. Usage: export_module.py OUTPUT"""

import sys

import numpy as np
import torch

import ingot

module = torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.GELU(), torch.nn.Linear(16, 3)).eval()
batch = torch.export.Dim("batch")
path = ingot.export(module, (torch.randn(5, 4),), sys.argv[1], dynamic_shapes=({0: batch},))

rows = np.arange(8, dtype=np.float32).reshape(2, 4)
(output,) = ingot.Model(path).call(rows)
np.testing.assert_allclose(output, module(torch.from_numpy(rows)).detach().numpy(), atol=1e-4)
print(*output.flatten(), sep="\n")
