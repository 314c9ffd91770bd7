"""How kernels are chosen."""

import itertools

import numpy as np
import onnxruntime
import pytest

from benchmarks.graphs import GRAPHS, build
from pixelops import GPUPixelOps, InferenceSession
from pixelops.gl.families import NVIDIA
from pixelops.gl.limits import Limits
from pixelops.gpu.kernels.chooser import Chooser, Layer
from pixelops.gpu.kernels.conv_form import ConvProblem
from pixelops.gpu.kernels.library import Library
from pixelops.ops.core.views import Windows
from pixelops.support.disk_cache import DiskCache, Findings
from pixelops.support.effort import Effort
from tests.floor.drivers import LOWEST_LIMITS

LIMITS = Limits(texture_side=16384, draw_buffers=8, samplers=16, block_bytes=65536, block_alignment=256, family=NVIDIA)


def on_hardware():
    return Chooser(Library(LIMITS, half=False), Findings(DiskCache(""), ""))


def layer(depth, channels, side, window=3, fixed=True):
    windows = Windows((window, window), (1, 1), (1, 1))
    return Layer(ConvProblem(1, depth, channels, side, side, windows, 1, fixed), b"", "layer", None)


@pytest.mark.parametrize(
    ("problem", "horizon", "family"),
    [
        (layer(64, 64, 224), 4, "block"),
        (layer(512, 512, 7), 4, "texture"),
        (layer(24, 24, 256), 1, "block"),
        (layer(24, 24, 256), 300, "literal"),
        (layer(24, 24, 256, fixed=False), 300, "block"),
    ],
)
def test_each_family_wins_where_it_should_on_hardware(problem, horizon, family):
    assert on_hardware().choose([problem], Effort(horizon))[0].weights == family


def test_a_deep_layer_is_shared_out_over_quads():
    (kernel,) = on_hardware().choose([layer(256, 256, 14, window=1)], Effort(4))
    assert kernel.quad.texels == 4


@pytest.mark.parametrize(
    ("channels", "side", "horizon", "planes"),
    [(128, 28, 4, True), (512, 7, 4, False), (512, 7, 150, True), (24, 256, 150, False), (128, 500, 150, False)],
)
def test_winograd_planes_are_for_small_layers_whose_weights_are_worth_the_room(channels, side, horizon, planes):
    assert on_hardware().library.prefers_planes(layer(channels, channels, side).problem, horizon) == planes


def test_only_small_layers_are_cut_into_partial_sums():
    library = on_hardware().library
    assert library.pieces(layer(512, 512, 7).problem) > 1
    assert library.pieces(layer(128, 256, 144).problem) == 1


def test_a_measurement_overrules_the_estimate():
    timed = []

    def timer(trials):
        timed.extend(offer.kernel for _, offer in trials)
        return [1.0] * (len(trials) - 1) + [0.001]

    assert on_hardware().choose([layer(64, 64, 224)], Effort(300), timer) == timed[-1:]


def test_some_kernel_serves_every_ordinary_layer_under_the_lowest_limits():
    roomy = {"texture_side": 2**16}  # for the weights
    limits = Limits(**LOWEST_LIMITS | roomy, block_alignment=256, family=NVIDIA)
    library = Library(limits, half=False)
    for depth, channels, window in itertools.product((1, 3, 64, 2048), (1, 10, 2048), (1, 3, 11, 31)):
        assert library.offers(layer(depth, channels, 20, window).problem)


@pytest.mark.parametrize(
    ("name", "precision", "prepared"),
    [*((name, "fp32", False) for name in GRAPHS), ("compact", "fp16", False), ("espcn", "fp32", True)],
)
def test_benchmark_graph_matches_onnxruntime(gpu, name, precision, prepared):
    model, ops = build(name), GPUPixelOps(precision=precision, pool=gpu.pool)
    feeds = {"input": np.random.default_rng(0).random(GRAPHS[name][1], np.float32)}
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    session = InferenceSession(model, ops=ops, strict=True)
    if prepared:
        session.prepare()
    compiled, draws = ops.engine.resources.programs.compiled, ops.draws
    (got,) = session.run(None, feeds)
    assert np.abs(got - want).max() <= {"fp32": 1e-4, "fp16": 1e-2}[precision] * np.abs(want).max()
    assert ops.draws > draws
    assert (ops.engine.resources.programs.compiled == compiled) == prepared
