"""Models that tiles cannot simply follow: those that see the whole picture, wrap round, or are very deep."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

from pixelops import Filter
from pixelops.filters.tiling.runner import PictureRunner
from pixelops.support.errors import InputError
from tests.filters.networks import FINISH, GLOBAL, SAME, baked, distance, ints, photo, reference, save
from tests.filters.test_tiling import counted, pixels_of, planes_of

pytestmark = pytest.mark.filterwarnings("ignore:.*its tiles disagree")

# Its gain comes from a thumbnail, as in enhancers that make a 3D LUT.
STEERED = f"""{ints("small", 1, 3, 16, 16)} t = Resize<mode="linear">(x, , , small) g = GlobalAveragePool(t)
    k = Constant<value_float=0.4>() f = Div(k, g) y = Mul(x, f)"""
# The mean of its rows' means: the same, in a form that is not recognised as a statistic.
EXPOSED = """r = ReduceMean<axes=[3]>(x) g = ReduceMean<axes=[2]>(r) k = Constant<value_float=0.4>() f = Div(k, g)
    y = Mul(x, f)""".replace("(x)", "(x,)")
FIXED = "float[1,3,48,48] x"


def fixed(body):
    return baked(48, body).replace(",)", ")")


def graded(height=150, width=200):
    """A photo that grows brighter downwards, so that no two tiles have the same exposure."""
    return np.uint8(data.chelsea()[:height, :width] * np.linspace(0.3, 1, height)[:, None, None])


def exposed(pixels):
    return (pixels * (0.4 * 255 / pixels.mean((0, 1)))).clip(0, 255)


@pytest.fixture
def tile_sizes(monkeypatch):
    """The height and width of each picture that is run."""
    sizes, values = [], PictureRunner.values
    monkeypatch.setattr(PictureRunner, "values", lambda *given: sizes.append(given[2].shape[:2]) or values(*given))
    return sizes


@pytest.mark.parametrize("options", [{}, {"memory": 0.05}, {"tile": 20}])
@pytest.mark.parametrize("body", [*GLOBAL.values(), STEERED], ids=[*GLOBAL, "steered"])
def test_a_model_that_sees_the_whole_picture_runs_whole_in_any_memory(cpu, tmp_path, body, options):
    model = save(tmp_path, body)
    apply = Filter(model, ops=cpu, **options)
    assert "sees the whole picture" in apply.summary
    assert distance(counted(apply, photo())[0], reference(model, photo())) <= 0.51


def test_the_gpu_goes_beyond_its_usual_memory_but_not_beyond_what_is_given(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr("pixelops.filters.tiling.chain.USUAL_BUDGET", 1e5)
    model = save(tmp_path, STEERED)
    for options, drawn in ({}, True), ({"memory": 0.1}, False):
        apply, before = Filter(model, ops=gpu, **options), gpu.draws
        assert distance(apply(graded()), reference(model, graded())) <= 0.51
        assert (gpu.draws > before) == drawn


def test_without_any_memory_it_is_reduced_and_says_so(ops, tmp_path, monkeypatch):
    monkeypatch.setattr("pixelops.filters.tiling.any_size._free_main_memory", lambda: 0)
    model = save(tmp_path, STEERED)
    with pytest.warns(UserWarning, match="effect is carried"):
        result = Filter(model, ops=ops, memory=0.4)(graded())
    assert np.abs(result - reference(model, graded())).mean() < 1.5


@pytest.mark.parametrize("options", [{}, {"memory": 0.5}])
def test_a_fixed_size_gives_one_exposure_and_keeps_the_detail(ops, tmp_path, options):
    apply = Filter(save(tmp_path, fixed(EXPOSED), FIXED), ops=ops, **options)
    alpha = np.uint8(np.arange(200) + 1)[None].repeat(150, 0)
    for result in (
        apply(graded()),
        apply(np.dstack([graded(), alpha])),
        pixels_of(apply.apply(planes_of(ops, graded()))[0]),
    ):
        assert np.abs(result[..., :3] - exposed(graded())).mean() < 1
        assert result.shape[2] == 3 or distance(result[..., 3], alpha) <= 2


def test_an_upscaler_whose_tiles_disagree_gets_its_tones_from_the_whole(cpu, tmp_path):
    model = save(tmp_path, fixed(EXPOSED).replace("y =", "e =") + " y = Resize(e, , twice)", FIXED)
    pixels = graded(90, 120)
    assert np.abs(Filter(model, ops=cpu)(pixels) - exposed(pixels).repeat(2, 0).repeat(2, 1)).mean() < 2


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_tiles_that_agree_are_cross_faded_at_full_detail(cpu, tmp_path, dtype):
    faint = "r = ReduceMean<axes=[3]>(x,) k = Constant<value_float=0.001>() f = Mul(r, k) s = Mul(x, x) y = Add(s, f)"
    apply = Filter(save(tmp_path, fixed(faint).replace(", x)", ", fixed)"), FIXED), ops=cpu)
    white = 255 if dtype is np.uint8 else 1
    result, count = counted(apply, dtype(photo() * (white / 255)))
    assert count > 4 and distance(result / white, (photo() / 255) ** 2) < 1 / 255


def test_small_steps_between_tiles_are_not_left_to_add_up(cpu, tmp_path):
    pixels = np.linspace(0.45, 0.55, 600)[:, None, None] * np.ones((600, 100, 3))
    with pytest.warns(UserWarning, match="tiles disagree.*48x48"):
        result = Filter(save(tmp_path, fixed(EXPOSED), FIXED), ops=cpu)(pixels)
    assert distance(result * 255, exposed(pixels * 255)) < 1


def test_a_stream_keeps_to_one_way(cpu, tmp_path, tile_sizes):
    stream = Filter(save(tmp_path, fixed(EXPOSED), FIXED), ops=cpu).stream()
    stream(graded())
    tile_sizes.clear()
    stream(np.full((150, 200, 3), 99, np.uint8))  # whose tiles would agree
    assert len(tile_sizes) < 8


def test_work_size(ops, tmp_path):
    model = save(tmp_path, "y = Sqrt(x)")
    assert np.abs(Filter(model, ops=ops, work_size=(50, 40))(graded()) - reference(model, graded())).mean() < 1.5
    model = save(tmp_path, "y = ReduceMean<axes=[1]>(x)")
    small = Image.fromarray(np.float32(photo().mean(2))).resize((20, 30))
    assert distance(Filter(model, ops=ops, work_size="20x30")(photo())[..., 0], small.resize((101, 75))) < 3
    with pytest.raises(InputError, match="--work-size needs"):
        Filter("upscale2x", ops=ops, work_size="20x30")


def test_lyt_net_keeps_its_exposure_at_any_size(cpu, shared):
    apply = Filter(shared / "models/lyt-net-lowlight.onnx", ops=cpu, input_range="-1..1", output_range="-1..1")
    dark = Image.eval(Image.fromarray(data.rocket()).resize((960, 720)), lambda value: value // 4)
    assert np.abs(apply(dark).resize((320, 240)) - np.asarray(apply(dark.resize((320, 240))), float)).mean() < 2


WRAP = f'{ints("p", 0, 0, 2, 2, 0, 0, 2, 2)} a = Pad<mode="wrap">(x, p)'
CIRCULAR = f"""{ints("zero", 0)} {ints("two", 2)} {ints("back", -2)} {ints("end", 9999)} {ints("w", 3)}
    l = Slice(x, back, end, w) r = Slice(x, zero, two, w) b = Concat<axis=3>(l, x, r)
    u0 = Slice(b, back, end, two) d = Slice(b, zero, two, two) a = Concat<axis=2>(u0, b, d)"""


@pytest.mark.parametrize("ending", ["y = Sigmoid(u)", "s = Sigmoid(u) y = Resize(s, , twice)", "mixed"])
@pytest.mark.parametrize("padding", [WRAP, CIRCULAR], ids=["Pad", "Concat"])
def test_wrap_padding_wraps_round_the_picture(ops, tmp_path, padding, ending):
    rest = f"t = Conv(a, w_4_3_5) {FINISH}" if ending == "mixed" else f"u = Conv(a, w_3_3_5) {ending}"
    model = save(tmp_path, f"{padding} {rest}", opset=19)
    result, count = counted(Filter(model, ops=ops, tile=32), photo())
    assert distance(result, reference(model, photo())) <= 0.51
    assert count > 4 or ending == "mixed"


def deep(blocks):
    """Like ESRGAN: it sees a pixel farther with each block, but ever more faintly, and then enlarges many channels."""
    layers = [f"k = Constant<value_float=0.03>() h0 = {SAME}(x, w_4_3_3)"]
    layers += [f"c{n} = {SAME}(h{n}, w_4_4_3) s{n} = Mul(c{n}, k) h{n + 1} = Add(h{n}, s{n})" for n in range(blocks)]
    end = "v = Relu(t) u = Conv(v, w_3_24_1) s = Sigmoid(u) y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(s)"
    return " ".join([*layers, f"a = Resize(h{blocks}, , twice) b = Resize(a, , twice) t = Conv(b, w_24_4_1)", end])


def test_a_deep_model_overlaps_by_its_real_reach(cpu, tmp_path, tile_sizes):
    model, pixels = save(tmp_path, deep(130)), photo(260, 330)
    apply = Filter(model, ops=cpu, tile=64)
    result = apply(pixels)
    tiles = tile_sizes[-tile_sizes.count(tile_sizes[-1]) :]
    assert len(tiles) > 4 and sum(map(np.prod, tiles)) < 2 * 260 * 330
    assert distance(result, reference(model, pixels)) <= 2


def test_an_end_in_strips_gives_the_same_from_larger_tiles(ops, tmp_path, monkeypatch):
    model, pixels = save(tmp_path, deep(70)), photo(150, 190)
    (tmp_path / "net.recipe.toml").write_text("version = 1\nreach = 24")
    result, count = counted(Filter(model, ops=ops, memory=14), pixels)
    assert distance(result, reference(model, pixels)) <= 2
    monkeypatch.setattr("pixelops.filters.tiling.tiled_model.with_end_in_strips", lambda _: None)
    assert counted(Filter(model, device="cpu", memory=14), pixels)[1] > count > 1


def test_a_far_and_strong_reach_is_not_cut_short(cpu, tmp_path):
    model = save(tmp_path, "y = MaxPool<kernel_shape=[1,301], pads=[0,150,0,150]>(x)")
    pixels = np.tile(photo(20, 300), (1, 3, 1)) // np.uint8(np.linspace(1, 5, 900))[:, None]
    for options in {"memory": 0.2}, {"tile": 100}:
        assert distance(Filter(model, ops=cpu, **options)(pixels), reference(model, pixels)) <= 0.51
