import numpy as np
import onnxruntime
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from pixelops import Filter
from pixelops.filters.recipes.catalogue import find_model
from samples.training.evaluate_upscale2x import HELD_OUT, gains_on_a_jpeg, scores
from samples.training.pictures import PHOTOS, TEXTURES


def test_beats_bicubic_by_one_and_a_half_decibels_on_held_out_photos(gpu):
    assert not {*HELD_OUT} & {*PHOTOS, *TEXTURES}
    upscale, before = Filter("upscale2x", ops=gpu), gpu.draws
    gains = [model - bicubic for bicubic, model in (scores(upscale, name, "BICUBIC") for name in HELD_OUT)]
    assert gpu.draws > before
    assert np.mean(gains) >= 1.5
    assert min(gains) > 0.5


@pytest.mark.parametrize("reduction", ["BOX", "LANCZOS"])
def test_beats_bicubic_after_other_reductions(cpu, reduction):
    bicubic, model = scores(Filter("upscale2x", ops=cpu), "astronaut", reduction)
    assert model > bicubic + 1


@pytest.mark.parametrize("quality", [40, 85])
def test_beats_lanczos_on_a_jpeg(cpu, quality):
    upscale = Filter("upscale2x", ops=cpu)
    gains = [gains_on_a_jpeg(upscale, name, quality)[0] for name in ("chelsea", "astronaut")]
    assert np.mean(gains) >= 0.6 and min(gains) > 0


def test_matches_onnxruntime(ops):
    pixels = data.astronaut()[40:117, 170:271]
    session = onnxruntime.InferenceSession(find_model("upscale2x"))
    (expected,) = session.run(None, {"picture": np.float32(pixels / 255).transpose(2, 0, 1)[None]})
    expected = expected[0].transpose(1, 2, 0).clip(0, 1) * 255
    assert np.abs(Filter("upscale2x", ops=ops)(pixels) - expected).max() <= 0.51


def test_half_precision_is_close(cpu):
    pixels = data.astronaut()[40:117, 170:271]
    half = Filter("upscale2x", device="gpu", precision="fp16")
    assert half.ops.precision == "fp16"
    assert np.abs(half(pixels).astype(int) - Filter("upscale2x", ops=cpu)(pixels)).max() <= 2


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (128, 128, 128), (255, 0, 0), (40, 120, 220)])
def test_flat_colour_stays_flat_up_to_the_border(cpu, colour):
    result = Filter("upscale2x", ops=cpu)(np.full((9, 9, 3), colour, np.uint8))
    assert np.abs(result.astype(int) - colour).max() <= 1


def test_border_is_better_than_bicubic(cpu):
    original = Image.fromarray(data.astronaut())
    small = original.resize((256, 256), Image.Resampling.BICUBIC)
    border = np.pad(np.zeros((504, 504), bool), 4, constant_values=True)
    bicubic, model = (
        peak_signal_noise_ratio(np.asarray(original)[border], np.asarray(result)[border])
        for result in (small.resize(original.size, Image.Resampling.BICUBIC), Filter("upscale2x", ops=cpu)(small))
    )
    assert model > bicubic + 1


def test_file_is_small():
    assert find_model("upscale2x").stat().st_size < 200_000
