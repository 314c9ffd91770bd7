import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

from pixelops import Filter
from pixelops.filters.recipes.catalogue import find_model
from samples.training.evaluate_restorers import DAMAGES, HELD_OUT, compressed, scores
from samples.training.pictures import PHOTOS
from tests.filters.networks import distance, photo, reference


def gaussian(pixels, deviation):
    return ndimage.gaussian_filter(pixels, deviation, mode="nearest", truncate=3, axes=(0, 1))


def sobel(pixels):
    return np.dstack(
        [np.hypot(*(ndimage.sobel(band, axis) for axis in (0, 1))) / 4 for band in pixels.transpose(2, 0, 1)]
    )


@pytest.mark.parametrize(
    ("name", "formula"),
    [("blur", lambda x: gaussian(x, 2)), ("sharpen", lambda x: 2 * x - gaussian(x, 1)), ("edges", sobel)],
)
def test_classic_filters(ops, name, formula):
    assert distance(Filter(name, ops=ops)(photo()), formula(photo().astype(float)).clip(0, 255)) <= 0.51


@pytest.mark.parametrize(("name", "level", "gain"), [("denoise", 20, 2.5), ("dejpeg", 10, 1), ("dejpeg", 50, 1)])
def test_restorers_beat_pillow_on_held_out_photos(cpu, name, level, gain):
    assert not {*HELD_OUT} & {*PHOTOS}
    restore = Filter(name, ops=cpu)
    _, pillow, model = np.transpose([scores(restore, DAMAGES[name][0], level, photo) for photo in HELD_OUT])
    assert np.mean(model - pillow) >= gain
    assert min(model - pillow) > 0


@pytest.mark.parametrize(("quality", "gain"), [(10, 1), (75, 0.5), (90, 0.2), (95, 0)])
@pytest.mark.parametrize("crop", [np.s_[:], np.s_[3:, 5:]], ids=["whole", "cropped"])
def test_dejpeg_helps_bad_and_good_files_on_and_off_the_grid(cpu, crop, quality, gain):
    clean = photo(203, 251)
    damaged = np.array(compressed(Image.fromarray(clean), quality))[crop]
    before, after = (peak_signal_noise_ratio(clean[crop], x) for x in (damaged, Filter("dejpeg", ops=cpu)(damaged)))
    assert after > before + gain


@pytest.mark.parametrize("tile", [None, 64])
@pytest.mark.parametrize(("name", "multiple"), [("denoise", 8), ("dejpeg", 8)])
def test_restorers_in_shaders(gpu, name, multiple, tile):
    height, width = 75, 251
    damaged = np.array(DAMAGES[name][0](Image.fromarray(photo(height, width)), 20))
    padded = np.pad(damaged, [(0, -height % multiple), (0, -width % multiple), (0, 0)], "edge")
    before, expected = gpu.draws, reference(find_model(name), padded)[:height, :width]
    assert distance(Filter(name, ops=gpu, tile=tile)(damaged), expected) <= 0.51
    assert gpu.draws > before
