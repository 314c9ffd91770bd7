"""Broken and oversized files, missing extras, and writes that fail."""

import contextlib
import errno
import io
import os
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from pixelops import BatchError, filter_files
from pixelops.media.content import identify
from tests.files.ffmpeg import CLIP, ffmpeg
from tests.files.support import deep_noise, error, files, opened, smooth

pillow_heif.register_heif_opener()
NOISE = Image.fromarray(deep_noise(3, 64, 64).astype(np.uint8))


def truncations(name):
    data = Path(name).read_bytes()
    for part in (0, 0.01, 0.2, 0.45, 0.7, 0.9):
        Path(name).write_bytes(data[: int(len(data) * part)])
        yield name


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "bmp", "gif", "avif", "heic"])
@pytest.mark.parametrize("frames", [1, 3])
def test_truncated(refusal, suffix, frames):
    others = [NOISE.rotate(90), NOISE.rotate(180)] if frames > 1 and suffix not in ("jpg", "bmp") else []
    NOISE.save(f"a.{suffix}", save_all=bool(others), append_images=others, duration=50)
    for name in truncations(f"a.{suffix}"):
        assert "cannot hold" not in refusal(name, f"b.{suffix}")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_truncated_deep(refusal, suffix):
    imagecodecs.imwrite(f"a.{suffix}", deep_noise(3, 64, 64))
    for name in truncations(f"a.{suffix}"):
        refusal(name)


def claim_size(width, height):
    NOISE.save("a.png")
    data = bytearray(Path("a.png").read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("a.png").write_bytes(data)


def test_the_limit_is_250_megapixels(refusal):
    claim_size(20000, 12500)
    with open("a.png", "rb") as file:
        assert identify(file).measure(file).pixels == 250_000_000
    claim_size(20000, 12501)
    assert "250 megapixels" in refusal("a.png")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "bmp", "gif"])
def test_pillows_own_limit_neither_applies_nor_changes(through, monkeypatch, suffix):
    NOISE.save(f"a.{suffix}")
    with monkeypatch.context() as patch:
        patch.setattr("pixelops.media.frames.STRIP_PIXELS", 640)
        patch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
        through(f"a.{suffix}", "b.png")
        assert Image.MAX_IMAGE_PIXELS == 1000
    assert opened("b.png").size == NOISE.size


def test_a_raw_photo_is_not_mistaken_for_its_preview(refusal):
    tifffile.imwrite("a.dng", smooth(), extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    assert "raw" in refusal("a.dng")


def test_a_pipe_is_not_waited_for(refusal):
    os.mkfifo("a.png")
    assert "not a plain file" in refusal("a.png")


@pytest.mark.parametrize(
    ("module", "source", "target", "extra"),
    [
        ("pillow_heif", "a.heic", "b.png", "photo"),
        ("pillow_heif", "a.png", "b.heic", "photo"),
        ("imagecodecs", "deep.png", "b.png", "photo"),
        ("av", "a.mp4", "b.mp4", "video"),
    ],
)
def test_a_missing_extra_is_named(refusal, monkeypatch, module, source, target, extra):
    NOISE.save("a.heic")
    NOISE.save("a.png")
    imagecodecs.imwrite("deep.png", deep_noise(3))
    Path("a.mp4").write_bytes(b"\0\0\0\x20ftypisom")
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install '.[{extra}]'" in refusal(source, target)


@pytest.mark.parametrize(("failure", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt, 130)])
def test_an_unfinished_write_leaves_the_old_output(command, monkeypatch, failure, status):
    def save(picture, file, *_, **__):
        file.write(b"half")
        raise failure

    NOISE.save("a.png")
    Path("out.png").write_bytes(b"old")
    before = files()
    monkeypatch.setattr(Image.Image, "save", save)
    assert command("a.png -o out.png --overwrite") == status
    assert files() == before


MEASURE_MEMORY = """
import sys, numpy
from pixelops.batch.run import filter_files, Filter
def memory(key): return int(open("/proc/self/status").read().split(key)[1].split()[0]) * 1024
class Widen(Filter):
    def __call__(self, pixels, **_): return pixels.repeat(4, axis=1)
apply, before = Widen(sys.argv[1], device="cpu"), memory("VmRSS:")
sys.modules["pixelops.support.read_ahead"].PIXELS_AHEAD = 10**6
filter_files(apply, "in", "out")
print(memory("VmHWM:") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_large_pictures_need_three_times_the_input_plus_the_output(models):
    os.mkdir("in")
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        Image.fromarray(smooth()).resize((3500, 3500)).save(f"in/{name}")
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE_MEMORY, models["identity"]]))
    assert 4 < peak / (3500 * 3500 * 3) < 3 + 4
    assert error(opened("out/c.jpg").resize((48, 32)), smooth()) < 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    "suffix", ["jpg", "strips.jpg", "bmp", "png", "tif", "tga", "ppm", "gif", "webp", "mp4", "mkv"]
)
def test_a_disk_that_fills_during_the_last_write(command, monkeypatch, suffix):
    import resource

    source = "a.mp4" if suffix in ("mp4", "mkv") else "a.png"
    ffmpeg(f"{CLIP} a.mp4")
    NOISE.convert("L").save("a.png")
    monkeypatch.setattr("pixelops.media.codecs.jpeg.LARGE_PIXELS", 1 if "strips" in suffix else 10**9)
    assert command(f"{source} -o out.{suffix}") == 0
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with contextlib.redirect_stderr(io.StringIO()) as said:
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(f"out.{suffix}") - 20, limits[1]))
        try:
            status = command(f"{source} -o out.{suffix} --overwrite")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, files()) == (1, before)
    assert "File too large" in said.getvalue()


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(identity, monkeypatch, has_links):
    def link(*_):
        raise PermissionError

    NOISE.save("a.png")
    os.mkdir("out")
    if not has_links:
        monkeypatch.setattr(os, "link", link)
    (outcome,) = filter_files(identity, "a.png", "out", progress=lambda _: Path("out/a.png").touch())
    with pytest.raises(BatchError, match="already exists"):
        filter_files(identity, "a.png", "out/b.png", progress=lambda _: Path("out/b.png").touch())
    filter_files(identity, "a.png", "out/c.png")
    assert outcome.skipped
    assert {path.name: path.stat().st_size > 0 for path in Path("out").iterdir()} == {
        "a.png": False,
        "b.png": False,
        "c.png": True,
    }


def test_a_large_jpeg_needs_no_temporary_folder(through, monkeypatch):
    NOISE.save("a.png")
    monkeypatch.setattr("pixelops.media.codecs.jpeg.LARGE_PIXELS", 1)
    monkeypatch.setattr("tempfile.tempdir", os.path.abspath("missing"))
    assert error(opened(through("a.png", "b.jpg", quality=100)), NOISE) < 1


def test_a_request_to_end_cleans_up(command, monkeypatch):
    ffmpeg(f"{CLIP} a.mp4")
    before = files()
    monkeypatch.setattr("pixelops.media.video.writer.Writer.write", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        command("a.mp4 -o b.mp4")
    assert (files(), signal.getsignal(signal.SIGTERM)) == (before, signal.SIG_DFL)
