import numpy as np
import pytest
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from pixelops import Filter, filter_files
from pixelops.filters.recipes.catalogue import find_model
from pixelops.support.errors import InputError
from samples.training.evaluate_restorers import HELD_OUT, compressed, from_a_sensor, grainy, noisy, psnr, scores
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


@pytest.mark.parametrize(
    ("name", "damage", "level", "gain"),
    [
        ("denoise", noisy, 20, 2.5),
        ("denoise", from_a_sensor, 90, 0.8),
        ("dejpeg", compressed, 10, 1),
        ("dejpeg", compressed, 50, 1),
    ],
)
def test_restorers_beat_pillow_on_held_out_photos(cpu, name, damage, level, gain):
    assert not {*HELD_OUT} & {*PHOTOS}
    restore = Filter(name, ops=cpu)
    _, pillow, model = np.transpose([scores(restore, damage, level, photo) for photo in HELD_OUT])
    assert np.mean(model - pillow) >= gain
    assert min(model - pillow) > 0


@pytest.mark.parametrize("saved", [lambda picture: picture, lambda picture: compressed(picture, 90)])
def test_denoise_beats_a_blur_on_a_cameras_grain_in_fur(cpu, saved):
    clean = Image.fromarray(data.chelsea()[:256, 100:356])
    damaged = saved(grainy(clean, 14))
    blurred = max(psnr(clean, damaged.filter(ImageFilter.GaussianBlur(radius))) for radius in (0.6, 0.9, 1.2))
    assert psnr(clean, Filter("denoise", ops=cpu)(damaged)) > blurred + 0.8


def test_denoise_leaves_a_clean_picture(cpu):
    assert psnr(data.astronaut(), Filter("denoise", ops=cpu)(data.astronaut())) > 45


@pytest.mark.parametrize(("quality", "least"), [(100, -0.01), (98, -0.1), (95, 0.2)])
def test_dejpeg_reads_the_files_tables_and_spares_a_good_one(cpu, tmp_path, quality, least):
    clean, source, result = data.astronaut()[::2, ::2], tmp_path / "a.jpg", tmp_path / "b.png"
    Image.fromarray(clean).save(source, quality=quality, subsampling=0)
    filter_files(Filter("dejpeg", ops=cpu), source, result)
    assert psnr(clean, Image.open(result)) > psnr(clean, Image.open(source)) + least


def test_the_tables_reach_only_the_first_model_in_every_kind_of_call(ops, cpu):
    file = compressed(Image.fromarray(photo(24, 32)), 100)
    apply, pixels = Filter("dejpeg", ops=ops), np.asarray(file)
    for result in apply(file), apply.start(file).result(), apply(pixels, quantization=file.quantization):
        assert distance(result, pixels) == 0
    chain = Filter(["sharpen", "dejpeg"], ops=cpu)
    assert distance(chain(file), chain(pixels)) == 0 < distance(apply(pixels), pixels)
    with pytest.raises(InputError, match="quantization is"):
        apply(pixels, quantization={0: [1, 2]})


def scale2x(pixels):
    padded = np.pad(pixels, [(1, 1), (1, 1), (0, 0)], "edge")
    result = pixels.repeat(2, 0).repeat(2, 1)
    for y, x, row, column in np.ndindex(*pixels.shape[:2], 2, 2):
        down, across = [tuple(p) for p in padded[[y, y + 2], x + 1]], [tuple(p) for p in padded[y + 1, [x, x + 2]]]
        if down[0] != down[1] and across[0] != across[1] and down[row] == across[column]:
            result[2 * y + row, 2 * x + column] = across[column]
    return result


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pixel_art_rounds_slants_and_keeps_the_palette(ops, channels):
    palette = np.uint8([[200, 10, 30, 255], [201, 10, 30, 255], [7, 90, 250, 128]])[:, :channels]
    sprite = palette[np.random.default_rng(0).integers(3, size=(11, 40))]
    for tile in None, 16:
        assert distance(Filter("pixel-art", ops=ops, tile=tile)(sprite), scale2x(sprite)) == 0
    result = Filter(["pixel-art"] * 2, ops=ops, scale=3)(sprite)
    assert {*map(bytes, result.reshape(-1, channels))} == {*map(bytes, palette)}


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
    damaged = np.array(noisy(Image.fromarray(photo(height, width)), 20))
    padded = np.pad(damaged, [(0, -height % multiple), (0, -width % multiple), (0, 0)], "edge")
    before, expected = gpu.draws, reference(find_model(name), padded)[:height, :width]
    assert distance(Filter(name, ops=gpu, tile=tile)(damaged), expected) <= 0.51
    assert gpu.draws > before
