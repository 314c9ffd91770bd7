"""Animations and documents, as files and as PIL images; and PIL's modes."""

import io
import pickle

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from pixelops.support.errors import PictureError
from tests.files.support import IFD, PROFILE, Tag, camera_exif, deep_noise, error, frames_of, smooth

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*(GIF holds 256|colours become RGB)")
DURATIONS = [40, 120, 70]


def save_animation(name, **options):
    first, *others = (Image.fromarray(smooth(12, 16, shift=shift)) for shift in (0, 10, 20))
    first.save(name, save_all=True, append_images=others, duration=DURATIONS, **options)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_keeps_frames_timing_and_loop(through, suffix):
    save_animation(f"a.{suffix}", loop=3)
    with Image.open(f"a.{suffix}") as source, Image.open(through(f"a.{suffix}")) as result:
        assert result.info.get("loop") == source.info.get("loop")
        assert [duration for _, duration in frames_of(result)] == DURATIONS
        for (pixels, _), (expected, _) in zip(frames_of(result), frames_of(source), strict=True):
            assert error(pixels, expected) <= (0 if suffix in ("gif", "png") else 3)


@pytest.mark.parametrize(("repeats", "plays"), [(None, 1), (0, 0), (2, 3)])
def test_the_number_of_plays_survives_every_format(through, repeats, plays):
    save_animation("a.gif", loop=repeats)
    with Image.open(through(through(through("a.gif", "b.webp"), "c.avif"), "d.png")) as result:
        assert result.info["loop"] == plays
    with Image.open(through("d.png", "e.gif")) as result:
        assert result.info.get("loop") == repeats
        assert [duration for _, duration in frames_of(result)] == DURATIONS


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_a_moving_sprite_leaves_no_trail(through, suffix):
    pixels = np.zeros((4, 8, 12, 4), np.uint8)
    pixels[0, :, :4], pixels[1, :, 4:8], pixels[3, 2:, 8:] = (255, 0, 0, 255), (0, 0, 0, 255), (0, 0, 255, 255)
    first, *others = map(Image.fromarray, pixels)
    first.save("a.png", save_all=True, append_images=others, duration=50)
    with Image.open(through(through("a.png", f"b.{suffix}"), f"c.{suffix}")) as result:
        np.testing.assert_array_equal([frame[..., 3] for frame, _ in frames_of(result, "RGBA")], pixels[..., 3])


@pytest.mark.parametrize("alpha", [False, True])
def test_a_gif_keeps_close_colours_apart(through, alpha):
    pixels = np.full((16, 16, 4), 255, np.uint8)
    pixels[..., :2] = np.dstack(np.mgrid[100:116, 100:116])
    pixels[0, 0, 3] = 0 if alpha else 255
    Image.fromarray(pixels[..., : 3 + alpha]).save("a.png")
    with Image.open(through("a.png", "b.gif")) as result:
        visible = pixels[..., 3] > 0
        np.testing.assert_array_equal(np.asarray(result.convert("RGBA"))[visible], pixels[visible])


def test_pages_keep_their_own_size_mode_and_metadata(through, double):
    pages = [Image.fromarray(smooth()), Image.new("1", (9, 5), 1), Image.fromarray(deep_noise(1)[..., 0])]
    pages[0].info["icc_profile"] = PROFILE
    pages[0].save("a.tif", save_all=True, append_images=pages[1:], dpi=(200, 200))
    with tifffile.TiffFile(through("a.tif", model=double)) as result:
        for page, source in zip(result.pages, [pages[0], pages[1].convert("L"), pages[2]], strict=True):
            assert error(page.asarray()[::2, ::2], source) == 0
            assert page.resolution == (200, 200)
        assert [page.iccprofile for page in result.pages] == [PROFILE, None, None]


def test_deep_pages_and_thumbnails(through):
    with tifffile.TiffWriter("a.tif") as tiff:
        for pixels, kind in ((deep_noise(3), 0), (smooth(4, 6), 1), (smooth(), 0)):
            tiff.write(pixels, photometric="rgb", subfiletype=kind)
    with tifffile.TiffFile(through("a.tif")) as result:
        first, second = (page.asarray() for page in result.pages)
    assert error(first, deep_noise(3)) == error(second, smooth()) == 0


def test_a_heic_keeps_its_pages(through):
    heif = pillow_heif.from_pillow(Image.fromarray(smooth()))
    heif.add_from_pillow(Image.fromarray(smooth(16, 24)))
    heif.save("a.heic")
    assert [page.size for page in pillow_heif.open_heif(through("a.heic"))] == [(48, 32), (24, 16)]


def test_frames_are_never_dropped(refusal):
    save_animation("a.gif")
    save_animation("a.tif")
    assert "cannot hold its animation" in refusal("a.gif", "b.jpg")
    assert "cannot hold its animation" in refusal("a.gif", "b.tif")
    assert "cannot hold its pages. Name a .tif" in refusal("a.tif", "b.png")


def test_an_animated_image_gives_an_animated_image(double):
    save_animation("a.gif", loop=2)
    with Image.open("a.gif") as source:
        result = double(source)
        assert source.tell() == 0
        expected = frames_of(source)
        source.seek(1)
        alone = double(source)
    pickle.loads(pickle.dumps(result)).save(data := io.BytesIO(), "GIF", save_all=True)
    assert Image.open(data).info["loop"] == 2
    for (pixels, duration), (original, time) in zip(frames_of(Image.open(data)), expected, strict=True):
        assert (error(pixels[::2, ::2], original), duration) == (0, time)
    assert error(np.asarray(alone)[::2, ::2], expected[1][0]) == 0
    assert not getattr(alone, "is_animated", False)


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_mode(identity, mode):
    if mode == "F":
        source = expected = Image.fromarray(np.float32(smooth()[..., 0] / 255))
    elif mode.startswith("I"):
        values = deep_noise(1)[..., 0]
        dtype = {"I": "=i4", "I;16B": ">u2", "I;16N": "=u2"}.get(mode, "<u2")
        source, expected = Image.frombytes(mode, (13, 7), values.astype(dtype).tobytes()), values
    else:
        becomes = ("L" if mode in ("1", "L", "LA", "La") else "RGB") + "A" * mode.endswith(("A", "a"))
        source = Image.fromarray(smooth(channels=4)).convert(becomes).convert(mode)
        expected = source.convert(becomes)
    assert error(identity(source), expected) < 1e-6


def test_an_image_keeps_its_metadata_and_the_callers_is_unchanged(double):
    source = Image.fromarray(smooth())
    source.info |= {"exif": camera_exif(6), "icc_profile": PROFILE, "dpi": (300, 300)}
    result = double(source)
    assert (result.size, result.info["icc_profile"], result.info["dpi"]) == ((64, 96), PROFILE, (300, 300))
    assert result.getexif().get_ifd(IFD.Exif)[Tag.ExifImageWidth] == 64
    assert Tag.Orientation not in result.getexif()
    assert (source.size, source.getexif()[Tag.Orientation]) == ((48, 32), 6)


def test_depth_that_pillow_drops_is_mentioned(identity):
    imagecodecs.imwrite("a.png", deep_noise(3))
    with Image.open("a.png") as source, pytest.warns(UserWarning, match="8 of its 16 bits"):
        identity(source)


def test_images_that_are_no_pictures(identity):
    with pytest.raises(PictureError, match="outside"):
        identity(Image.new("I", (2, 2), -1))
    with pytest.raises(PictureError, match="no pixels"):
        identity(Image.new("RGB", (0, 0)))
