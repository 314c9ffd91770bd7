"""OpenGL's own names as pictures, and the formats that textures have: swizzled, float and depth."""

import ctypes

import moderngl
import numpy as np
import pytest
from PIL import Image

import pixelops
from pixelops import Filter, GLFramebuffer, GLTexture, GPUPixelOps, InputError
from pixelops.gl.context import Context
from pixelops.gl.texture import Texture
from tests.filters.networks import save
from tests.filters.test_inputs import FILL, PICTURE
from tests.gl.processes import run_apart
from tests.hosts.support import assert_same, download, expected, picture, upload


@pytest.fixture(scope="module")
def live(attached, model):
    return Filter(model, ops=attached)


def named(texture):
    return GLTexture(texture.glo, texture.size)


def floats(host, pixels):
    return host.texture(pixels.shape[1::-1], pixels.shape[2], pixels[::-1].tobytes(), dtype=f"f{pixels.itemsize}")


def contents(ops, texture):
    return pixelops.to_tensor(ops, texture, layout="nhwc").numpy()[0]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_name_is_as_good_as_its_texture(host, live, model, channels):
    source, target = upload(host, picture(channels)), host.texture((26, 20), channels)
    source.filter = moderngl.NEAREST_MIPMAP_LINEAR, moderngl.LINEAR  # OpenGL's default, which lacks its mipmaps
    out = GLTexture(ctypes.c_uint(target.glo), np.array(target.size))
    assert live(named(source), out=out) is out
    assert_same(download(target), expected(model, picture(channels)))
    with live.ops.engine.context as context:
        context.raw.use_texture(source.glo)
        assert context.raw.texture_setting(0x2801) == moderngl.NEAREST_MIPMAP_LINEAR


def test_a_new_texture_lives_as_long_as_its_handle(host, live, model, attached):
    source = upload(host, picture())
    result = live.start(named(source)).result()
    name = result.name
    attached.finish()
    assert_same(255 * contents(attached, result), expected(model, picture()), levels=1.01)
    del result
    attached.finish()
    assert not attached.engine.context.raw.is_texture(name)


def test_part_of_a_framebuffer_is_read_and_another_written(host, live, model):
    wanted = picture(3, (40, 30))
    page = upload(host, wanted)
    name = (framebuffer := host.framebuffer([page])).glo
    live(GLFramebuffer(name, (27, 20, 13, 10)), out=GLFramebuffer(name, (1, 0, 26, 20)))
    wanted[10:, 1:27] = expected(model, wanted[:10, 27:])
    assert_same(download(framebuffer.color_attachments[0]), wanted)


@pytest.mark.parametrize("samples", [None, 0, 4])
def test_without_a_window_the_screen_is_the_bound_framebuffer(host, live, model, samples):
    """As in Qt's widget, which has a texture, or a renderbuffer for several samples."""
    page = host.texture((26, 20), 4) if samples is None else host.renderbuffer((26, 20), samples=samples)
    widget = host.framebuffer([page])
    pixelops.to_texture(live.ops, picture()[None] / 255, GLFramebuffer(widget.glo, (0, 0, 13, 10)), layout="nhwc")
    widget.viewport = 0, 0, 13, 10
    widget.use()
    live("screen")
    shown = contents(live.ops, GLFramebuffer(widget.glo, (0, 0, 26, 20)))
    assert_same(255 * shown, expected(model, picture()), levels=1.01)


def test_bad_names_are_refused(host, live):
    good, page, layers = upload(host, picture()), host.simple_framebuffer((8, 8)), host.texture_array((4, 4, 2), 4)
    depths = host.framebuffer(depth_attachment=host.depth_texture((4, 4)))
    for make, message in [
        (lambda: GLTexture(good, (13, 10)), "integers"),
        (lambda: GLTexture(good.glo, 13), "width, height"),
        (lambda: GLTexture(good.glo, (10, 13)), "is 13x10"),
        (lambda: GLTexture(99999, (4, 4)), "deleted"),
        (lambda: GLTexture(layers.glo, (4, 4)), "GL_TEXTURE_2D"),
        (lambda: GLFramebuffer(0, (8, 8)), "x, y, width, height"),
        (lambda: GLFramebuffer(page.glo, (-1, 0, 4, 4)), "from 0 up"),
        (lambda: GLFramebuffer(page.glo, (0, 0, 0, 4)), "one pixel"),
        (lambda: GLFramebuffer(page.glo, (5, 0, 4, 4)), "past the 8x8"),
        (lambda: GLFramebuffer(99999, (0, 0, 4, 4)), "deleted"),
        (lambda: GLFramebuffer(depths.glo, (0, 0, 4, 4)), "no colours"),
    ]:
        with pytest.raises(InputError, match=message):
            live(make())
        with pytest.raises(InputError, match=message):
            live(good, out=make())
    assert host.error == "GL_NO_ERROR"


@pytest.mark.parametrize(("swizzle", "order"), [("BGRA", [2, 1, 0, 3]), ("GBAR", [3, 0, 1, 2]), ("RRRG", [0, 1])])
def test_a_swizzled_texture_is_read_and_written_as_it_is_shown(host, live, model, swizzle, order):
    source, target = upload(host, picture(len(order))[..., order]), host.texture((26, 20), len(order))
    source.swizzle = target.swizzle = swizzle
    live(source, out=target)
    assert_same(download(target), expected(model, picture(len(order)))[..., order])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("kind", ["texture", "name", "framebuffer"])
def test_floats_keep_their_values_above_one(host, live, model, dtype, kind):
    pixels = (picture() / 255).astype(dtype)
    pixels[2:7, 3:9] *= 40
    texture, within = floats(host, pixels), np.float32(pixels).clip(0, 1)
    source = {"texture": texture, "name": named(texture), "framebuffer": host.framebuffer([texture])}[kind]
    excess = [Image.fromarray(plane).resize((26, 20), 2) for plane in (pixels - within).transpose(2, 0, 1)]
    wanted = expected(model, within) + np.dstack(excess)
    assert wanted.max() > 25
    np.testing.assert_allclose(contents(live.ops, live(source)), wanted, rtol=2e-3, atol=1e-3)


def test_infinity_stays_bright_and_nan_does_not_spread(host, attached):
    pixels = np.full((10, 13, 3), 0.5, np.float32)
    pixels[0, 0], pixels[9, 12] = np.inf, np.nan
    result = download(Filter("blur", ops=attached)(floats(host, pixels)), np.float32)
    assert np.isfinite(result).all() and result[0, 0, 0] > 1e30 and result[1:].max() < 1


def test_a_mask_of_a_bright_picture_stays_a_mask(host, attached, tmp_path):
    live = Filter(save(tmp_path, "y = ReduceMean<axes=[1]>(x)", PICTURE), ops=attached)
    result = download(live(floats(host, np.full((10, 13, 3), 9, np.float32))), np.float32)
    assert_same(result, np.ones((10, 13, 1)), levels=1e-5)


def depths(seed=0, size=(13, 10)):
    return np.float32(picture(1, size, seed) / 256)


def test_a_depth_texture_is_a_grey_picture(host, attached):
    texture = host.depth_texture((13, 10), depths()[::-1].tobytes())
    for given in texture, named(texture):
        x = pixelops.to_tensor(attached, given, channel_order="grey", layout="nhwc")
        assert_same(x.numpy()[0], depths(), levels=1e-6)
    assert texture.compare_func == "<="


def test_a_depth_texture_is_a_second_input_that_is_read_at_each_call(host, attached, tmp_path, monkeypatch):
    texture = host.depth_texture((13, 10))
    model = save(tmp_path, "y = Mul(x, depth)", f"{PICTURE}, float[1,1,H,W] depth")
    live = Filter(model, ops=attached, inputs={"depth": texture})
    live.prepare((13, 10))
    for seed in range(3):
        texture.write(depths(seed)[::-1].tobytes())
        job = live.start(upload(host, picture()))
        assert_same(download(live(upload(host, picture()))), picture() * depths(seed))
        texture.write(bytes(13 * 10 * 4))
        assert_same(download(job.result()), picture() * depths(seed))
        monkeypatch.setattr(Texture, "read", None)
    monkeypatch.undo()
    texture.write(depths()[::-1].tobytes())
    large, tiled = picture(3, (52, 40)), Filter(model, ops=attached, inputs={"depth": named(texture)}, tile=32)
    assert_same(tiled(large), large * np.asarray(Image.fromarray(depths()[..., 0]).resize((52, 40), 2))[..., None])


def test_a_texture_is_a_mask(host, attached, tmp_path):
    model, mask = save(tmp_path, FILL, f"{PICTURE}, float[1,1,H,W] mask"), np.eye(10, 13, dtype=np.uint8)[..., None]
    source, texture = upload(host, picture()), upload(host, 255 * mask)
    for result in Filter(model, ops=attached)(source, mask=texture), Filter(model, ops=attached, mask=texture)(source):
        assert_same(download(result), picture() * (1 - mask))


def formats_on_es():
    with Context(es=True) as host:
        ops = GPUPixelOps.attach()
        bright = floats(host.gl, np.full((10, 13, 4), 3, np.float32))
        result = Filter("blur", ops=ops)(named(bright))
        assert_same(contents(ops, result), np.full((10, 13, 3), 3), levels=1e-4)
        result = Filter("blur", ops=ops)(GLFramebuffer((page := host.gl.framebuffer([bright])).glo, page.viewport))
        assert_same(contents(ops, result), np.full((10, 13, 3), 3), levels=1e-4)
        grey = upload(host.gl, picture(1))
        assert_same(255 * contents(ops, named(grey)), picture(1).repeat(3, 2), levels=1e-3)


def test_es_tells_formats_too():
    run_apart(formats_on_es, MESA_GLES_VERSION_OVERRIDE="3.0")
