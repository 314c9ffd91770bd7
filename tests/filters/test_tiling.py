import dataclasses
import weakref

import numpy as np
import pytest

from pixelops import Filter
from pixelops.filters.geometry.tracing import trace_shapes
from pixelops.filters.recipes.catalogue import find
from pixelops.filters.recipes.network import Network
from pixelops.filters.recipes.options import Options
from pixelops.filters.tiling.runner import PictureRunner
from pixelops.gl.texture import Texture
from pixelops.support.errors import DeviceMemoryError, ModelError
from tests.devices import poisoned_ops
from tests.filters.networks import LOCAL, baked, distance, photo, reference, save


def counted(apply, pixels):
    """The result, and how often progress was reported: once for each tile that is run, and once at the end."""
    fractions = []
    result = apply(pixels, progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[0] > 0 and fractions[-1] == 1
    return result, len(fractions) - 1


def planes_of(ops, pixels):
    return ops.tensor(np.float32(pixels / 255).transpose(2, 0, 1)[None])


def pixels_of(planes):
    return planes.numpy()[0].transpose(1, 2, 0) * 255


@pytest.mark.parametrize("kind", LOCAL)
def test_geometry_comes_from_the_graph(cpu, tmp_path, kind):
    body, *expected = LOCAL[kind]
    network = Network("net", find(str(save(tmp_path, body))), Options(), cpu)
    shape = network.geometry
    assert shape.local and not shape.baked
    assert [
        shape.scale,
        shape.multiple,
        shape.lead(0),
        trace_shapes(network.graph, 3, shape.size).overlap(0),
    ] == expected


@pytest.mark.parametrize("kind", LOCAL)
def test_whole_picture_matches_onnxruntime(cpu, tmp_path, kind):
    body, scale, multiple, border, _ = LOCAL[kind]
    model = save(tmp_path, body, "float[1,3,32,48] x")
    for pixels in (photo(), photo(3, 4)):
        height, width, _ = pixels.shape
        padded = np.pad(pixels, [*((border, border + -n % multiple) for n in (height, width)), (0, 0)], "edge")
        expected = reference(model, padded)[: max(round(height * scale), 1), : round(width * scale)]
        assert distance(Filter(model, ops=cpu)(pixels), expected) <= 0.51


@pytest.mark.parametrize("kind", LOCAL)
def test_tiles_match_the_whole_picture(cpu, tmp_path, kind):
    model, pixels = save(tmp_path, LOCAL[kind][0]), np.float32(photo() / 255)
    whole = Filter(model, ops=cpu)(pixels)
    for tile in (13, 40, 74):
        result, count = counted(Filter(model, ops=cpu, tile=tile), pixels)
        assert count > 1
        assert distance(result, whole) < 2e-5


@pytest.mark.parametrize("kind", ["u-net", "instance norm", "group norm", "max gate"])
def test_tiles_in_shaders(gpu, cpu, tmp_path, kind):
    model, before = save(tmp_path, LOCAL[kind][0]), gpu.draws
    result, count = counted(Filter(model, ops=gpu, tile=32), photo())
    assert gpu.draws - before >= count >= 6
    assert distance(result, Filter(model, ops=cpu)(photo())) <= 1


def test_statistics_of_tiles_in_half_precision(cpu, tmp_path):
    body = f"k = Constant<value_float=2000.0>() big = Mul(x, k) {LOCAL['instance norm'][0].replace('(x,', '(big,')}"
    model = save(tmp_path, body)
    result = Filter(model, device="gpu", precision="fp16", tile=48)(photo())
    assert distance(result, Filter(model, ops=cpu)(photo())) <= 3


@pytest.mark.parametrize(("channels", "source"), [(1, 3), (2, 3), (4, 3), (3, 1), (4, 1)])
def test_tiles_keep_alpha_and_chroma_exact(cpu, tmp_path, channels, source):
    body = (
        LOCAL["shuffle"][0]
        .replace("w_36_3", f"w_36_{source}")
        .replace("w_3_4", f"w_{source}_4")
        .replace("<pads=[1,1,1,1]>(x", "(x")
    )
    model = save(tmp_path, body, f"float[1,{source},H,W] x")
    pixels = np.dstack([photo(), photo()[..., 0] * (photo()[..., 1] > 120)])[
        ..., [[0], [0, 3], [0, 1, 2], [0, 1, 2, 3]][channels - 1]
    ]
    whole, (tiled, count) = (
        Filter(model, ops=cpu, strength=0.8)(pixels),
        counted(Filter(model, ops=cpu, strength=0.8, tile=20), pixels),
    )
    assert count > 9
    assert distance(tiled, whole) <= 1


def test_tiles_keep_alpha_exact_where_the_scale_does_not_divide_the_size(cpu, tmp_path):
    model, pixels = save(tmp_path, LOCAL["shrunk"][0], "float[1,3,45,45] x"), np.dstack([photo(), photo()[..., 0]])
    assert distance(Filter(model, ops=cpu, tile=20)(pixels), Filter(model, ops=cpu)(pixels)) <= 1


@pytest.mark.parametrize("kind", ["plain", "unpadded", "shuffle", "u-net", "instance norm"])
def test_a_baked_size_is_tiled(cpu, tmp_path, kind):
    body, pixels = LOCAL[kind][0], photo(77, 101)
    expected = Filter(save(tmp_path, body), ops=cpu)(pixels)
    apply = Filter(save(tmp_path, baked(48, body), "float[1,3,48,48] x"), ops=cpu)
    assert "fixed 48x48" in apply.summary
    assert distance(apply(pixels), expected) <= 1
    assert distance(pixels_of(apply.apply(planes_of(cpu, pixels))[0]), expected) <= 0.51
    assert apply(photo(5, 60)).shape == apply.result_shape((5, 60, 3)) == (5 * apply.scale, 60 * apply.scale, 3)


def test_baked_tiles_stay_on_the_gpu(gpu, cpu, tmp_path, monkeypatch):
    model, pixels = save(tmp_path, baked(32, LOCAL["mean gate"][0]), "float[1,3,32,32] x"), photo(32, 50)
    apply = Filter(model, ops=gpu)
    apply.apply(planes_of(gpu, pixels))  # new programs are checked, which reads
    with monkeypatch.context() as patch:
        patch.setattr(Texture, "read", lambda *_: pytest.fail("read back"))
        colours, _ = apply.apply(planes_of(gpu, pixels))
    assert distance(pixels_of(colours), Filter(model, ops=cpu)(pixels)) <= 0.51


@pytest.fixture
def textures(monkeypatch):
    """The bytes of texture that are alive, after each allocation."""
    alive, totals, make = weakref.WeakKeyDictionary(), [], Texture.__init__

    def made(self, context, spec):
        make(self, context, spec)
        alive[self] = spec.bytes
        totals.append(sum(alive.values()))

    monkeypatch.setattr(Texture, "__init__", made)
    return totals


def test_tiling_keeps_to_the_memory_limit(cpu, textures):
    pixels = photo(390, 380)
    with poisoned_ops() as gpu:
        result, count = counted(Filter("upscale2x", ops=gpu, memory=8), pixels)
    assert count > 1
    assert 2e6 < max(textures) <= 8e6
    assert distance(result, Filter("upscale2x", ops=cpu)(pixels)) <= 1


def test_tiling_keeps_to_the_texture_side(cpu):
    with poisoned_ops() as gpu:
        gpu.pool.context.limits = dataclasses.replace(gpu.pool.context.limits, texture_side=256)
        assert distance(Filter("upscale2x", ops=gpu)(photo(90, 300)), Filter("upscale2x", ops=cpu)(photo(90, 300))) <= 1


def test_lack_of_memory_makes_tiles_smaller(cpu, monkeypatch):
    expected, run = Filter("upscale2x", ops=cpu)(photo(200, 200)), PictureRunner.values

    def values(self, names, picture, *rest):
        if picture.size > 3 * room:
            raise DeviceMemoryError("The driver reported GL_OUT_OF_MEMORY.")
        return run(self, names, picture, *rest)

    monkeypatch.setattr(PictureRunner, "values", values)
    room = 100 * 100
    assert distance(Filter("upscale2x", ops=cpu)(photo(200, 200)), expected) <= 1
    room = 0
    with pytest.raises(DeviceMemoryError, match="OUT_OF_MEMORY"):
        Filter("upscale2x", ops=cpu)(photo())


def test_nan_in_one_tile_is_an_error(cpu, tmp_path):
    pixels = np.full((40, 40, 3), 99, np.uint8)
    pixels[33, 21] = 0
    with pytest.raises(ModelError, match="NaN"):
        Filter([save(tmp_path, "t = Mul(x, x) y = Div(t, x)"), "blur"], ops=cpu, tile=16)(pixels)


@pytest.mark.parametrize("options", [{}, {"scale": 1.3}, {"size": "31x"}, {"average": True}])
def test_a_chain_that_does_not_fit_gives_the_same(cpu, options):
    models, pixels = ["sharpen", "upscale2x"], np.dstack([photo(), photo()[..., 0]])
    result, count = counted(Filter(models, ops=cpu, memory=0.5, **options), pixels)
    assert count > 2
    assert distance(result, Filter(models, ops=cpu, **options)(pixels)) <= 1


def test_a_picture_costs_one_upload_of_bytes_and_one_read(gpu, monkeypatch):
    apply, crossings = Filter(["sharpen", "upscale2x"], ops=gpu), []
    apply(photo())

    def noting(method):
        return lambda texture, *rest: crossings.append(texture.spec.format.dtype) or method(texture, *rest)

    for name in ("write", "read"):
        monkeypatch.setattr(Texture, name, noting(getattr(Texture, name)))
    apply(photo())
    assert crossings == [np.uint8, np.uint8]
