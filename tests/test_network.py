import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import psnr

import aesfa
from aesfa.networks.aesfa import AesFA
from aesfa.networks.colours import PALETTE
from aesfa.networks.folds import folded
from aesfa.networks.grin import CHANNELS, GraphLayers
from aesfa.networks.network import instance_norm
from aesfa.networks.weights import load_network


@pytest.mark.parametrize(("low", "expected"), [("style_a", "output_a"), ("style_b", "output_high_a_low_b")])
def test_float32_matches_the_authors_code(authors_file, golden, low, expected):
    network = load_network(authors_file)
    photo, a, b = (torch.tensor(golden[name]).permute(2, 0, 1)[None] / 255 for name in ("content", "style_a", low))
    with torch.no_grad():
        lows = {name: kernel for name, kernel in network.predict_kernels(b).items() if name.startswith("low")}
        painted = network(photo, network.predict_kernels(a) | lows)
    assert np.abs(painted[0].permute(1, 2, 0).numpy() - golden[expected]).max() < 1e-4


def test_the_library_matches_the_authors_code(authors_file, golden):
    model = aesfa.load(authors_file)
    a, b = (model.encode_style(golden[name], size=64) for name in ("style_a", "style_b"))
    for style, expected in ((a, "output_a"), (aesfa.blend(high=a, low=b), "output_high_a_low_b")):
        assert psnr(model.stylize(golden["content"], style), golden[expected].clip(0, 1) * 255) > 55


@given(seed=st.integers(0, 999), batch=st.integers(1, 2), rows=st.integers(2, 6), columns=st.integers(2, 6))
def test_folds_change_nothing_at_any_pixel(seed, batch, rows, columns):
    torch.manual_seed(seed)
    plain = AesFA().double()
    photo, painting = torch.rand(2, batch, 3, 8 * rows, 8 * columns, dtype=torch.float64)
    with torch.no_grad():
        a, b = (network(photo, network.predict_kernels(painting)) for network in (plain, folded(plain)))
    assert (a - b).abs().max() < 1e-9


def test_a_tiles_halo_covers_all_that_a_segment_depends_on(each_model):
    network, width = each_model.engine.network, 256
    x = [torch.rand(1, 3, 16, width, generator=torch.manual_seed(0))]
    kernels = {name: kernel.detach() for name, kernel in network.predict_kernels(x[0]).items()}
    segments = network.segments()
    for segment, following, norms in zip(segments, [*segments[1:], None], network.NORMS, strict=True):
        given, seen = [part.detach().requires_grad_() for part in x], []
        x = segment(given, kernels, lambda name, features, seen=seen: seen.append(name) or features)
        assert len(seen) == norms
        outputs = list(x) if following else [network.picture(x, kernels)]
        if following:
            following(x, kernels, lambda _, features, outputs=outputs: outputs.append(features) or features)
        middle = sum(y[..., y.shape[3] // 2 : y.shape[3] * 17 // 32].square().sum() for y in outputs)
        for gradient in torch.autograd.grad(middle, given):
            columns = gradient.abs().sum((0, 1, 2)).nonzero() * (width // gradient.shape[3])
            assert 128 - network.HALO <= columns.min() <= columns.max() < 136 + network.HALO


def test_graph_layers_by_equations_7_to_9():
    """Nodes (1, 0) and (1, 1) give A = [[1, 1], [1, 2]] and D = (2, 3)."""
    features, means = torch.zeros(2, CHANNELS, 1), torch.zeros(2, CHANNELS)
    features[:, 0, 0], features[1, 1, 0], means[:, 0] = 1, 1, torch.tensor([6.0, 12.0])
    graph = GraphLayers().requires_grad_(False)
    graph.theta[:, 0] = torch.tensor([2.0, 0.5])
    first = [2 * (6 / 2 + 12 / 6**0.5), 2 * (6 / 6**0.5 + 12 * 2 / 3)]
    second = [0.5 * (first[0] / 2 + first[1] / 6**0.5), 0.5 * (first[0] / 6**0.5 + first[1] * 2 / 3)]
    assert graph(features, means)[:, 0].tolist() == pytest.approx(second, rel=1e-4)


def test_grin_by_equation_10_and_without_its_graph_at_inference(grin):
    network = grin.engine.network
    content, painting = torch.tensor([1.0, 3]).expand(1, CHANNELS, 1, 2), torch.tensor([4.0, 10]).repeat(1, CHANNELS)
    description = torch.cat([painting, torch.zeros(1, PALETTE)], 1)
    restyled = network.restyle([content], network.predict(description), instance_norm)  # Mean 7, deviation 3.
    assert restyled[0, 0, 0].tolist() == pytest.approx([4, 10], rel=1e-4)
    both = torch.rand(2, 3, 32, 32, generator=torch.manual_seed(0))
    assert torch.allclose(
        network.predict_kernels(both)["mean"][:1], network.predict_kernels(both[:1])["mean"], atol=1e-4
    )
