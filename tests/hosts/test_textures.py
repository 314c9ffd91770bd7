"""Filters and conversions on a moderngl host's textures."""

import gc

import moderngl
import numpy as np
import pytest
from PIL import Image

import pixelops
from pixelops import CPUOps, DeviceError, Filter, GPUPixelOps, InputError
from pixelops.gl.context import Context
from pixelops.gl.texture import Texture
from pixelops.runtime.profiling import steps_of
from tests.gl.processes import run_apart
from tests.hosts.support import assert_same, download, expected, picture, upload, write_model


@pytest.fixture(scope="module")
def live(attached, model):
    return Filter(model, ops=attached)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_texture_gives_one_like_it_without_visiting_the_cpu(host, live, model, channels, monkeypatch):
    wanted = expected(model, picture(channels))
    live(upload(host, picture(channels, seed=1)))  # a new kernel is checked by reading a result
    monkeypatch.delattr(Texture, "read")
    result = live(upload(host, picture(channels)))
    assert result.ctx is host
    assert_same(download(result), wanted)


def test_the_model_sees_a_picture_the_right_way_up(host, live, model):
    wanted = expected(model, picture())
    assert np.abs(expected(model, picture()[::-1])[::-1] - wanted.astype(int)).max() > 8
    assert_same(download(live(upload(host, picture()[::-1]), origin="top"))[::-1], wanted)


@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "f4"), (np.float16, "f2")])
def test_float_textures_stay_floats(host, live, model, dtype, name):
    pixels = (picture(4) / 255).astype(dtype)
    result = live(host.texture((13, 10), 4, pixels[::-1].tobytes(), dtype=name))
    assert_same(download(result, dtype), expected(model, pixels.astype(np.float32)), levels=1e-3)


def test_half_precision(host, model):
    with GPUPixelOps(host, precision="fp16") as ops:
        assert_same(download(Filter(model, ops=ops)(upload(host, picture(4)))), expected(model, picture(4)))


def test_an_srgb_texture_is_filtered_as_it_is_stored(host, live, model):
    texture = host.texture((13, 10), 4, picture(4)[::-1].tobytes(), internal_format=0x8C43)
    assert_same(download(live(texture)), expected(model, picture(4)))


def test_the_result_goes_where_it_is_sent(host, live, model):
    source, wanted = upload(host, picture(4)), expected(model, picture(4)[..., :3])
    target = host.texture((26, 20), 4)
    assert live(source, out=target, opaque=True) is target
    assert_same(download(target), np.dstack([wanted, np.full((20, 26), 255)]))
    page = upload(host, np.zeros((30, 40, 3), np.uint8))
    framebuffer = host.framebuffer([page])
    framebuffer.viewport = 3, 2, 26, 20
    live(source, out=framebuffer, opaque=True)
    assert_same(download(page), np.pad(wanted, [(8, 2), (3, 11), (0, 0)]))
    assert_same(download(live(framebuffer)), expected(model, download(page)[8:28, 3:29]))


def test_a_target_of_another_size_is_filled(host, live, model):
    wanted = Image.fromarray(expected(model, picture())).resize((60, 33), Image.Resampling.BILINEAR)
    assert_same(download(live(upload(host, picture()), out=host.texture((60, 33), 3))), np.asarray(wanted), levels=2)


def test_a_returned_texture_is_the_callers_until_it_is_dropped(host, live, attached):
    first = live(upload(host, picture()))
    name, pixels = first.glo, download(first)
    live(upload(host, picture(seed=1)))
    np.testing.assert_array_equal(download(first), pixels)
    del first
    attached.finish()
    assert not attached.engine.context.raw.is_texture(name)


@pytest.mark.parametrize("host_step", [False, True])
def test_a_job_captures_its_texture_and_fills_the_target_last(host, attached, tmp_path, host_step):
    model = write_model(tmp_path / "model.onnx", host_step)
    live, source = Filter([model, model], ops=attached), upload(host, picture())
    target, wanted = upload(host, np.zeros((40, 52, 3), np.uint8)), expected([model, model], picture())
    assert_same(download(live(source)), wanted)
    with steps_of(attached) as drawn:
        job, most = live.start(source, out=target), 0
        assert not drawn
        source.write(bytes(13 * 10 * 3))
        while not job.step(0):
            most = max(most, sum("Conv" in step.label for step in drawn))
            drawn.clear()
            assert not download(target).any()
    assert most == 1
    assert job.result() is target
    assert_same(download(target), wanted)


def test_prepare_leaves_nothing_to_compile_or_allocate(host, model, monkeypatch):
    with GPUPixelOps(host) as ops:
        live = Filter(model, ops=ops)
        live.prepare((13, 10))
        compiled = ops.engine.resources.programs.compiled
        monkeypatch.delattr(ops.engine.context.gl, "texture_array")
        monkeypatch.delattr(moderngl.Context, "texture_array")
        monkeypatch.delattr(type(ops.engine), "plan")
        for channels in (3, 4):
            source = upload(host, picture(channels))
            live(source, out=host.texture((99, 77), 4))
            live(host.texture((13, 10), channels, dtype="f2"))
            assert_same(download(live.start(source).result()), expected(model, picture(channels)))
        assert ops.engine.resources.programs.compiled == compiled


def test_bad_pictures_are_refused(host, live):
    good, released = upload(host, picture()), upload(host, picture())
    released.release()
    for source, keywords, message in [
        (released, {}, "released"),
        (good, {"out": released}, "released"),
        (good, {"out": host.depth_texture((4, 4))}, "colour texture"),
        (host.texture((4, 4), 4, dtype="u1"), {}, "integers"),
        (host.texture((4, 4), 4, samples=4), {}, "framebuffer"),
        (good, {"origin": "left"}, "origin"),
        (good, {"out": np.zeros(3)}, "out is"),
        ("picture.png", {}, "A picture is"),
    ]:
        with pytest.raises(InputError, match=message):
            live(source, **keywords)


def test_the_hosts_own_error_is_not_ours(host, live, attached):
    source = upload(host, picture())
    attached.engine.context.raw.viewport(0, 0, -1, -1)
    assert live(source).size == (26, 20)


def test_a_context_that_is_not_current_is_refused_until_it_is(host, live):
    source, other = upload(host, picture()), Context()
    job = live.start(source)
    with other:
        for use in (job.step, lambda: live(source), lambda: GPUPixelOps(host)):
            with pytest.raises(DeviceError, match="not current"):
                use()
    other.close()
    assert job.result().size == (26, 20)
    with pytest.raises(InputError, match="moderngl context"):
        GPUPixelOps("fp16")


def test_ops_that_were_never_closed_are_freed_by_the_next(host, attached):
    ops = GPUPixelOps.attach()
    name = ops.tensor(picture()).node.source.texture.array.glo
    del ops
    gc.collect()
    assert attached.engine.context.raw.is_texture(name)
    with GPUPixelOps.attach():
        assert not attached.engine.context.raw.is_texture(name)


def in_a_lesser_context(es, model):
    with Context(es=es) as host:
        live = Filter(model, ops=GPUPixelOps.attach())
        live.prepare((13, 10))
        target = host.gl.texture((26, 20), 4)
        live.start(upload(host.gl, picture(4)), out=target).result()
        assert_same(live.start(picture()).result(), expected(model, picture()))
        pixels = pixelops.to_tensor(live.ops, target, range="0..255", channel_order="rgba", layout="nhwc")
        assert_same(pixels.numpy()[0], expected(model, picture(4)), levels=1.01)


def test_es_and_gl_3_1_hosts(model):
    run_apart(in_a_lesser_context, True, model, MESA_GLES_VERSION_OVERRIDE="3.0")
    run_apart(in_a_lesser_context, False, model, MESA_GL_VERSION_OVERRIDE="3.1", MESA_GLSL_VERSION_OVERRIDE="140")


@pytest.mark.parametrize("kind", ["texture", "array", "cpu"])
def test_to_tensor_letterboxes_and_converts(host, attached, kind):
    pixels = picture(4, (24, 12))
    ops, source = CPUOps() if kind == "cpu" else attached, upload(host, pixels) if kind == "texture" else pixels
    x = pixelops.to_tensor(ops, source, (10, 9), letterbox=0.5, range="-1..1", channel_order="bgr", layout="nhwc")
    small = np.dstack([Image.fromarray(np.float32(pixels[..., c] / 255)).resize((10, 5), 2) for c in (2, 1, 0)])
    assert x.device_type == ops.device_type and pixelops.letterbox_area((24, 12), (10, 9)) == (0, 2, 10, 5)
    assert_same(x.numpy()[0], np.pad(2 * small - 1, [(2, 2), (0, 0), (0, 0)]), levels=1e-4)


def test_to_tensor_adds_and_drops_channels(attached):
    grey = pixelops.to_tensor(attached, picture(), channel_order="grey", range="0..255").numpy()
    assert_same(grey[0, 0], picture() @ [0.299, 0.587, 0.114], levels=1e-3)
    full = pixelops.to_tensor(attached, picture(1), channel_order="rgba", range="0..255", layout="nhwc").numpy()
    assert_same(full[0], np.dstack([picture(1)] * 3 + [np.full((10, 13), 255)]), levels=1e-3)


@pytest.mark.parametrize(
    "keywords", [{}, {"range": "imagenet", "channel_order": "bgr"}, {"layout": "nhwc", "origin": "top"}]
)
def test_to_texture_undoes_to_tensor(host, attached, keywords):
    x = pixelops.to_tensor(attached, upload(host, picture()), **keywords)
    for given in (x, x.numpy()):
        result = pixelops.to_texture(attached, given, host.texture((13, 10), 3), **keywords)
        assert_same(download(result), picture(), levels=0)


def test_conversions_refuse_what_is_no_picture(host, attached):
    with pytest.raises(InputError, match="1 to 4 channels"):
        pixelops.to_texture(attached, np.zeros((1, 8, 8, 3)), host.texture((4, 4), 3))
    for keywords in ({"size": (0, 3)}, {"letterbox": True}, {"range": "wide"}, {"layout": "chw"}):
        with pytest.raises(InputError):
            pixelops.to_tensor(attached, picture(), **keywords)
