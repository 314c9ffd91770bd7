import numpy as np
import pytest
from PIL import Image
from skimage import data

from pixelops import Filter
from pixelops.support.errors import InputError, ModelError
from tests.filters.networks import distance
from tests.filters.support import DOUBLE, INVERT, noise, noise_picture, save_model, scaled

SHAPES = [(7, 13), (7, 13, 1), (7, 13, 2), (7, 13, 3), (7, 13, 4), (1, 1, 3), (1, 5), (3, 3, 3), (16, 16, 4)]


@pytest.mark.parametrize("channels", [1, 3])
def test_identity_gives_back_every_kind_of_array(ops, tmp_path, channels):
    apply = Filter(save_model(tmp_path, inputs=f"float[N,{channels},H,W] x"), ops=ops)
    for pixels in [*(noise(*shape) for shape in SHAPES), np.arange(256, dtype=np.uint8).reshape(16, 16)]:
        np.testing.assert_array_equal(apply(pixels), pixels, strict=True)


def test_flipped_views_and_floats(ops, tmp_path):
    apply = Filter(save_model(tmp_path, INVERT), ops=ops)
    view = noise(9, 8, 3)[::-1, ::2, ::-1]
    np.testing.assert_array_equal(apply(view), 255 - view)
    np.testing.assert_allclose(apply(view / 255), 1 - view / 255, atol=1e-6, strict=True)


def test_results_are_rounded_and_clipped(ops, tmp_path):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    result = Filter(save_model(tmp_path, scaled(1.25, -0.1)), ops=ops)(ramp)
    assert distance(result, (ramp * 1.25 - 25.5).clip(0, 255)) <= 0.5


def test_pixels_are_converted_in_shaders(gpu, tmp_path):
    apply = Filter(save_model(tmp_path), ops=gpu)  # the model itself needs no draw
    before = gpu.draws
    apply(noise(8, 8, 3))
    assert gpu.draws > before


def test_one_channel_model_filters_luma_and_chroma_is_resampled(ops, tmp_path):
    photo = Image.fromarray(data.chelsea()[100:141, 150:205])
    result = Filter(save_model(tmp_path, DOUBLE, "float[1,1,H,W] x"), ops=ops)(photo)
    kernels = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.BICUBIC
    for got, band, kernel in zip(result.convert("YCbCr").split(), photo.convert("YCbCr").split(), kernels, strict=True):
        assert distance(got, band.resize(result.size, kernel)) <= 2


def test_chain_runs_in_order(ops, tmp_path):
    halve, invert = save_model(tmp_path, scaled(0.5), name="a.onnx"), save_model(tmp_path, INVERT, name="b.onnx")
    pixels = noise(5, 6, 3)
    assert distance(Filter([halve, invert], ops=ops)(pixels), 255 - pixels / 2) <= 0.5


def test_prepare_keeps_results_and_other_sizes(ops):
    apply, pixels = Filter(["upscale2x", "upscale2x"], ops=ops), noise(6, 9, 3)
    expected = apply(pixels)
    apply.prepare((9, 6))
    assert distance(apply(pixels), expected) <= 1
    assert apply(noise(5, 4)).shape == (20, 16)


def test_half_precision_model(ops, tmp_path):
    model = save_model(tmp_path, inputs="float16[1,3,H,W] x", outputs="float16[1,3,H,W] y")
    np.testing.assert_array_equal(Filter(model, ops=ops)(noise(9, 9, 3)), noise(9, 9, 3))


def test_alpha_is_resampled_if_asked(ops):
    picture = noise_picture("RGBA")
    alpha = Filter("upscale2x", ops=ops, alpha="resample")(picture).getchannel("A")
    expected = picture.getchannel("A").convert("F").resize(alpha.size, Image.Resampling.BICUBIC)
    assert distance(alpha, np.clip(expected, 0, 255)) <= 0.51


def test_hidden_black_leaves_no_fringe(ops):
    sprite = np.zeros((24, 24, 4), np.uint8)
    sprite[8:16, 8:16] = 240, 200, 40, 255
    result = Filter("upscale2x", ops=ops)(sprite)
    assert np.abs(result[result[..., 3] > 0][:, :3].astype(int) - (240, 200, 40)).max() <= 3


def test_identity_keeps_the_colours_of_invisible_pixels(ops, tmp_path):
    pixels = noise(12, 12, 4)
    pixels[:, :7, 3] = 0
    np.testing.assert_array_equal(Filter(save_model(tmp_path), ops=ops)(pixels), pixels)


def test_nan_on_one_picture_is_an_error(ops, tmp_path):
    apply = Filter(save_model(tmp_path, "t = Mul(x, x) y = Div(t, x)"), ops=ops)
    pixels = np.full((9, 9, 3), 99, np.uint8)
    np.testing.assert_array_equal(apply(pixels), pixels)
    pixels[4, 5, 1] = 0
    with pytest.raises(ModelError, match="NaN"):
        apply(pixels)


@pytest.mark.parametrize(
    "picture",
    [
        "photo.png",
        noise(3, 8, 8),
        noise(8),
        noise(0, 4, 3),
        np.int32(noise(4, 4)),
        noise(4, 4) * 1.0,
        np.full((2, 2), np.nan),
    ],
)
def test_what_is_no_picture_is_refused(cpu, picture):
    with pytest.raises(InputError):
        Filter("upscale2x", ops=cpu)(picture)


def test_wrong_arguments(cpu):
    with pytest.raises(ModelError, match=r"upscale3x.*upscale2x"):
        Filter("upscale3x", ops=cpu)
    with pytest.raises(InputError, match="built-in name"):
        Filter([], ops=cpu)
    with pytest.raises(InputError, match="already has"):
        Filter("upscale2x", ops=cpu, precision="fp16")
    with pytest.raises(InputError, match="width, height"):
        Filter("upscale2x", ops=cpu).prepare((0, 4))


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_device_keyword(device):
    assert Filter("upscale2x", device=device).ops.device_type == device
