"""Models that give more than colours: alpha, logits, depth and classes."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pixelops import Filter
from pixelops.filters.recipes.conventions import GuessWarning
from pixelops.support.errors import InputError
from tests.filters.networks import LOCAL, SAME, distance, ints, photo, reference, save
from tests.filters.support import noise

ANY = "float[?,?,?,?]"
RGBA = "float[1,4,H,W] x"


def grey_times(gain, offset=0.0):
    numbers = f"a = Constant<value_float={gain:.1f}>() b = Constant<value_float={offset:.1f}>()"
    return f"{numbers} m = ReduceMean<axes=[1]>(x) t = Mul(m, a) y = Add(t, b)"


@pytest.mark.parametrize("tile", [None, 40])
def test_logits_become_a_mask(ops, tmp_path, tile):
    model, expected = save(tmp_path, grey_times(20, -10)), 255 / (1 + np.exp(10 - photo().mean(2) * 20 / 255))
    with pytest.warns(GuessWarning, match="give sigmoid"):
        assert distance(Filter(model, ops=ops, cutout=True, tile=tile)(photo())[..., 3], expected) <= 0.51
    assert distance(Filter(model, ops=ops, output_range="sigmoid")(photo())[..., 0], expected) <= 0.51


def test_logits_that_are_all_positive_on_the_probe_are_no_depth_in_a_cutout(cpu, tmp_path):
    with pytest.warns(GuessWarning, match="give sigmoid"):
        assert Filter(save(tmp_path, grey_times(4, 3)), ops=cpu, cutout=True)(photo())[..., 3].min() > 240


@pytest.mark.filterwarnings("ignore:.*probe picture")
@pytest.mark.parametrize("options", [{}, {"output_range": "minmax"}, {"tile": 30}])
@pytest.mark.parametrize("gain", [8, 3000])
def test_depth_is_stretched_over_the_whole_picture(ops, tmp_path, gain, options):
    apply, grey = Filter(save(tmp_path, grey_times(gain)), ops=ops, **options), photo().mean(2)
    assert distance(apply(photo())[..., 0], (grey - grey.min()) * 255 / np.ptp(grey)) <= 0.51
    assert apply(np.full((9, 9, 3), 99, np.uint8)).max() == 0


def test_python_hears_when_the_probe_overrules_a_range(cpu, tmp_path, recwarn):
    Filter(save(tmp_path, "y = Identity(x)"), ops=cpu)
    assert not recwarn
    with pytest.warns(GuessWarning, match="-1..1.*input_range") as told:
        Filter(save(tmp_path, "a = Add(x, x) y = Tanh(a)"), ops=cpu)
    assert told[0].filename == __file__


@pytest.mark.parametrize(
    ("ending", "result"),
    [
        ("y = Identity(s)", ANY),
        ("y = Softmax<axis=1>(s)", ANY),
        ("y = Transpose<perm=[0,2,3,1]>(s)", ANY),
        ("y = ArgMax<axis=1, keepdims=0>(s)", "int64[?,?,?]"),
    ],
)
def test_classes_get_colours_or_cut_out_all_but_the_first(ops, tmp_path, ending, result):
    body = f"k = Constant<value_float=60.0>() n = Neg(x) c = Concat<axis=1>(x, n) s = Mul(c, k) {ending}"
    model, pixels = save(tmp_path, body, result=f"{result} y"), np.zeros((8, 9, 3), np.uint8)
    for channel in range(3):
        pixels[:, 3 * channel : 3 * channel + 3, channel] = 255
    colours = np.repeat([(0, 0, 0), (128, 0, 0), (0, 128, 0)], 3, axis=0)
    assert (Filter(model, ops=ops)(pixels) == colours).all()
    assert (Filter(model, ops=ops, scale=3)(pixels) == colours.repeat(3, 0)).all()
    assert (Filter(model, ops=ops, cutout=True)(pixels)[..., 3] == [0] * 3 + [255] * 6).all()


def test_two_classes_are_a_mask(cpu, tmp_path):
    model = save(tmp_path, "m = ReduceMean<axes=[1]>(x) n = Neg(m) y = Concat<axis=1>(n, m)")
    assert distance(Filter(model, ops=cpu)(photo())[..., 0], 255 / (1 + np.exp(-2 * photo().mean(2) / 255))) <= 0.51


def test_the_plain_result_of_several(cpu, tmp_path):
    body = f"light = {SAME}(x, w_3_3_3) map = Sigmoid(light) y = Mul(x, map) m = ReduceMean<axes=[1]>(y)"
    model = save(tmp_path, body, result=f"{ANY} map, {ANY} y")
    assert distance(Filter(model, ops=cpu)(photo()), reference(model, photo())) <= 0.51
    model = save(tmp_path, body, result=f"{ANY} y, {ANY} m")
    assert distance(Filter(model, ops=cpu, cutout=True)(photo())[..., 3:], reference(model, photo())) <= 0.51
    for unclear in (
        model,
        save(tmp_path, "y = Sqrt(x) r = Mul(y, y) d = Sub(r, x)", result=f"{ANY} r, {ANY} d", name="b.onnx"),
    ):
        with pytest.raises(InputError, match="--model-output"):
            Filter(unclear, ops=cpu)


@pytest.mark.parametrize("tile", [None, 8])
def test_an_rgba_model_sees_and_sets_alpha(ops, tmp_path, tile):
    pixels = noise(16, 50, 4)
    same = Filter(save(tmp_path, "y = Mul(x, x)", RGBA), ops=ops, tile=tile)
    assert distance(same(pixels), pixels / 255 * pixels) <= 0.51
    assert same(pixels[..., :3]).shape == (16, 50, 3) and same(pixels[..., :2]).shape == (16, 50, 2)
    keyed = f"{ints('order', 0, 1, 2, 1)} y = Gather<axis=1>(x, order)"
    for source in RGBA, "float[1,3,H,W] x":
        result = Filter(save(tmp_path, keyed, source), ops=ops, tile=tile)(pixels[..., :3])
        assert distance(result, pixels[..., [0, 1, 2, 1]]) == 0


def logo():
    picture = Image.new("RGBA", (100, 40))
    ImageDraw.Draw(picture).text((3, 5), "Logo Text", font=ImageFont.load_default(18), fill="black")
    return picture


def on_white(picture):
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


@pytest.mark.parametrize("options", [{}, {"tile": 24}])
def test_alpha_goes_through_an_upscaler(ops, options):
    upscale = Filter("upscale2x", ops=ops, **options)
    result, wanted = upscale(logo()), np.asarray(upscale(on_white(logo())), float)
    ours, bicubic = (abs(on_white(x) - wanted).mean() for x in (result, logo().resize(result.size)))
    assert ours < 0.6 * bicubic
    assert np.asarray(result)[66:, :, 3].max() == 0  # what is clear stays so
    assert distance(upscale.start(logo()).result(), result) <= 1


def test_a_model_that_changes_tones_leaves_alpha_resampled(cpu, tmp_path):
    model, pixels = save(tmp_path, LOCAL["shuffle"][0]), noise(9, 9, 4)
    assert distance(Filter(model, ops=cpu)(pixels), Filter(model, ops=cpu, alpha="resample")(pixels)) == 0


def test_opaque_pictures_and_a_games_pictures_pay_nothing_for_alpha(gpu):
    def draws(work):
        work()
        before = gpu.draws
        work()
        return gpu.draws - before

    usual, asked = Filter("upscale2x", ops=gpu), Filter("upscale2x", ops=gpu, alpha="model")
    opaque = np.dstack([photo(), np.full((75, 101), 255, np.uint8)])
    assert draws(lambda: usual(opaque)) == draws(lambda: usual(photo()))
    colours, alpha = (gpu.tensor(np.float32(noise(1, count, 9, 9) / 255)) for count in (3, 1))
    assert draws(lambda: usual.apply(colours, alpha)[1].numpy()) < draws(lambda: asked.apply(colours, alpha)[1].numpy())
