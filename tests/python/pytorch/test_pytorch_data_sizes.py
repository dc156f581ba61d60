"""Sizes that depend on the data, loops over a dimension, and complex numbers, at several sizes."""

import pytest
import torch
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.nn import functional as F

from exported import Case, Function, check
from program import DEVICES, Ingot


@pytest.fixture(scope="module")
def ingot(tmp_path_factory):
    return Ingot(tmp_path_factory.mktemp("data_sizes"))


def rows_and_edge(rows, edge):
    return torch.randn(rows, 8), torch.tensor(edge)


def masks(m, x, edge):
    chosen = x[x[:, 0] > edge]
    changed = x.clone()
    changed[x > edge] = x[x > edge] * 2
    return (
        (m.linear(chosen).softmax(-1), chosen.sum(0), chosen.mT @ chosen, (chosen > 1).any(), changed),
        ((x > edge).nonzero(), torch.where(x > edge), x.masked_select(x < edge).sort()[0]),
        torch.unique((x * edge).round().clamp(-3, 3).long(), return_inverse=True, return_counts=True),
        (x[:, 1].repeat_interleave((x[:, 0] > edge) * 2), (x.abs() * 2).long().flatten().bincount()),
    )


def scans(m, x, edge):
    def step(carried, row):
        state, count = carried
        return ((m.linear(state) + row * gain).tanh(), count + 2**33), (state.sum(), count.clone())

    gain = m.linear(x).mean(0) * edge
    inner = map_rows(lambda row: scan(lambda a, b: (a + b, a * b), torch.zeros(()), row)[1], x)
    return scan(step, (torch.zeros(8), torch.tensor(1)), x, reverse=True), inner


def recurrent_layers(m, x):
    return m.lstm(x), m.gru(x)


def spectra(m, x):
    window = torch.hann_window(40)
    spectrum = torch.stft(x, 64, 16, 40, window, return_complex=True)
    turned = torch.view_as_complex(x[:, :12].reshape(-1, 6, 2)) * m.turns
    masked = spectrum * torch.sigmoid(spectrum.abs())
    low = torch.zeros(x.shape[0], 9, dtype=torch.complex64)
    low[:, :6] = torch.einsum("bi,i->bi", torch.fft.rfft(x)[:, :6], m.turns.conj())
    return (
        (spectrum, torch.view_as_real(turned), torch.istft(masked, 64, 16, 40, window, length=x.shape[1])),
        (
            torch.fft.irfft(low),
            torch.fft.ifft(torch.fft.fft(x, 1200) / (1 + 2j)).imag,
            torch.fft.fft(x, dim=0),
        ),
    )


def warps(m, x):
    grid = F.affine_grid(x[:, :2, 0, :3], [x.shape[0], 1, 5, 4], align_corners=False)
    patches = F.unfold(x, 2, padding=1)
    return F.grid_sample(x, grid, align_corners=False), F.fold(patches, (6, 7), 2, padding=1)


def quantities(m, x):
    return x << 3, x >> 2, x.abs() << (x & 7), x @ x.T, F.max_pool2d(x[None], 2), torch.isin(x, x[0])


# No row, some rows and all rows pass the edge.
EDGES = [(5, 0.0), (3, 9.0), (40, 0.5), (2, -9.0)]
CASES = {
    "masks": Case(lambda: Function(masks, linear=nn.Linear(8, 3)), rows_and_edge, EDGES),
    "scans": Case(lambda: Function(scans, linear=nn.Linear(8, 8)), rows_and_edge, EDGES),
    "short_scans": Case(lambda: Function(scans, linear=nn.Linear(8, 8)), rows_and_edge, EDGES[:1]),
    "long_recurrent": Case(
        lambda: Function(
            recurrent_layers, lstm=nn.LSTM(8, 5, 2, bidirectional=True, proj_size=3), gru=nn.GRU(8, 5)
        ),
        lambda batch: (torch.randn(300, batch, 8),),
        [(2,)],
    ),
    "spectra": Case(
        lambda: Function(spectra, turns=torch.polar(torch.ones(6), torch.arange(6.0))),
        lambda batch: (torch.randn(batch, 160),),
        [(2,), (5,)],
    ),
    "warps": Case(lambda: Function(warps), lambda batch: (torch.randn(batch, 3, 6, 7),), [(2,), (3,)]),
    "integers": Case(lambda: Function(quantities), lambda: (torch.randint(-99999, 99999, (4, 6)),)),
}


@pytest.mark.parametrize("name", CASES)
def test_they_match_eager(ingot, name):
    check(ingot, CASES[name], CASES[name].save(ingot.folder / "model.pt2"), DEVICES)


def test_a_recurrent_layer_of_any_length(ingot):
    from torch.export._patches import register_gru_while_loop_decomposition as any_length

    case = Case(
        lambda: Function(lambda m, x: m.gru(x), gru=nn.GRU(8, 5)),
        lambda n: (torch.randn(n, 2, 8),),
        [(5,), (70,)],
    )
    torch.ops.aten.gru.input._dispatch_cache.clear()  # of what an earlier export has left
    with any_length():
        archive = case.save(ingot.folder / "model.pt2")
    check(ingot, case, archive, DEVICES)
