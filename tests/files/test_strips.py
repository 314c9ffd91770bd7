"""Large results are encoded a strip at a time."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from pixelops.media import frames, pictures
from pixelops.media.codecs import jpeg
from tests.files.support import PROFILE, Tag, camera_exif, deep_noise, error, opened
from tests.filters.support import noise


@pytest.fixture(autouse=True)
def short_strips(monkeypatch):
    monkeypatch.setattr(frames, "STRIP_PIXELS", 900)


@pytest.mark.parametrize("quality", [60, 95])
@pytest.mark.parametrize("shape", [(331, 45, 3), (331, 45), (320, 19, 3), (7, 45, 3)])
def test_a_jpeg_in_strips_decodes_as_one_that_is_whole(through, monkeypatch, shape, quality):
    tags = {"icc_profile": PROFILE} if len(shape) == 3 else {}
    Image.fromarray(noise(*shape)).save("a.png", exif=camera_exif(), **tags)
    whole = through("a.png", "whole.jpg", quality=quality)
    monkeypatch.setattr(jpeg, "LARGE_PIXELS", 1)
    joined = through("a.png", "joined.jpg", quality=quality)
    assert (b"\xff\xd0" in joined.read_bytes()) == (shape[0] > 16)  # a restart marker
    assert error(opened(joined), opened(whole)) == 0
    assert opened(joined).getexif()[Tag.Artist] == "Photographer"
    assert opened(joined).info.get("icc_profile") == tags.get("icc_profile")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("suffix", "read"), [("png", imagecodecs.imread), ("tif", tifffile.imread)])
def test_lossless_strips(through, suffix, read, dtype, channels):
    pixels = deep_noise(channels, 97, 31).astype(dtype)
    imagecodecs.imwrite("a.png", pixels)
    assert error(read(through("a.png", f"b.{suffix}")), pixels) == 0


@pytest.mark.parametrize("width", [29, 30, 31, 32])
def test_the_rows_of_a_bmp_are_padded(through, width):
    Image.fromarray(noise(97, width, 3)).save("a.png")
    assert error(opened(through("a.png", "b.bmp")), noise(97, width, 3)) == 0


def test_a_large_pil_result_takes_the_place_of_its_array(double, monkeypatch):
    monkeypatch.setattr(pictures, "LARGE_PIXELS", 1)
    pixels = noise(97, 31, 3)
    assert error(double(Image.fromarray(pixels)), double(pixels)) == 0


MEASURE_MEMORY = """
import sys, numpy
from pixelops.media import codecs
from pixelops.media import formats
from pixelops.media import frames
def memory(key): return int(open("/proc/self/status").read().split(key)[1].split()[0]) * 1024
codecs.base.ahead.__kwdefaults__["threads"] = 2
pixels = numpy.tile(numpy.random.default_rng(0).integers(0, 256, (4, 5000, 3), "u1"), (1000, 1, 1))
picture, before = frames.Picture([frames.Frame(pixels)]), memory("VmRSS:")
with open("out", "wb") as file:
    codecs.CODECS[formats.named(sys.argv[1])].write(picture, file, 95)
print((memory("VmHWM:") - before) / pixels.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
def test_writing_needs_no_copy_of_the_result(suffix):
    assert float(subprocess.check_output([sys.executable, "-c", MEASURE_MEMORY, suffix])) < 0.33
