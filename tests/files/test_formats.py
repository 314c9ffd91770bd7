"""Whatever FFmpeg or Pillow reads is read; the rest is refused by its name, or counted."""

import os
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from pixelops import Filter, filter_files
from tests.files.ffmpeg import CLIP, TONE, codecs, ffmpeg, played, probe, times
from tests.files.support import PROFILE, Tag, camera_exif, deep_noise, error, opened, smooth

NOISE = deep_noise(4, 16, 16)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", ["tga", "dds", "ppm", "jp2", "qoi", "sgi", "pcx", "j2k", "im", "ico"])
def test_pillows_formats(noted, suffix, channels):
    channels = 3 if (suffix, channels) in (("ppm", 4), ("pcx", 4), ("qoi", 1)) else channels
    pixels = NOISE[..., :channels].astype(np.uint8)
    Image.fromarray(pixels.squeeze()).save(f"a.{suffix}")
    assert noted(f"a.{suffix}", "out/") == ""
    (name,) = os.listdir("out")
    assert name == f"a.{suffix if suffix in ('tga', 'dds', 'ppm', 'jp2') else 'png'}"
    assert error(opened(f"out/{name}"), pixels) == 0


@pytest.mark.parametrize("suffix", ["ppm", "jp2", "sgi", "dpx", "pam", "jxl"])
def test_sixteen_bits_are_never_cut(noted, suffix):
    imagecodecs.imwrite("a.png", pixels := np.ascontiguousarray(NOISE[..., :3]))
    if suffix == "jp2":
        imagecodecs.imwrite("a.jp2", pixels, reversible=True)
    elif suffix == "jxl":
        noted("a.png", "a.jxl")
        assert probe("a.jxl")["streams"][0]["color_transfer"] == "iec61966-2-1"
    else:
        ffmpeg(f"-i a.png -pix_fmt rgb48be a.{suffix}")
    noted(f"a.{suffix}", "out/")
    noted(next(Path("out").iterdir()), "b.png")
    assert error(imagecodecs.imread("b.png"), pixels) == 0


def test_a_photoshop_file_is_its_flattened_picture(noted):
    resources = struct.pack(">4sHHI", b"8BIM", 0x40F, 0, len(PROFILE)) + PROFILE + bytes(len(PROFILE) % 2)
    header = struct.pack(">4sH6xHIIHHII", b"8BPS", 1, 3, 32, 48, 8, 3, 0, len(resources))
    Path("a.psd").write_bytes(header + resources + bytes(6) + np.moveaxis(smooth(), 2, 0).tobytes())
    noted("a.psd", "out/")
    assert (error(opened("out/a.png"), smooth()), opened("out/a.png").info["icc_profile"]) == (0, PROFILE)


def test_a_jpeg_of_twelve_bits(through):
    pixels = smooth().astype(np.uint16) << 4
    Path("a.jpg").write_bytes(imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12, subsampling="444"))
    assert error(imagecodecs.imread(through("a.jpg", "b.png")) / 16, pixels) < 16


@pytest.mark.parametrize("shape", [(16, 16), (9, 300, 2), (75, 100, 3), (600, 7, 4)])
def test_jpeg_xl(through, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    Path("a.jxl").write_bytes(imagecodecs.jpegxl_encode(pixels, lossless=True))
    assert error(imagecodecs.imread(through("a.jxl")), pixels) == 0


def test_jpeg_xl_keeps_its_metadata_and_colour(through):
    Image.fromarray(smooth()).save("a.jpg", exif=camera_exif(), xmp=b"<x/>")
    result = opened(through(through("a.jpg", "b.jxl"), "c.png"))
    assert (result.getexif()[Tag.Artist], result.info["xmp"]) == ("Photographer", b"<x/>")
    assert error(result, smooth()) < 2
    Image.fromarray(smooth()).save("a.jpg", icc_profile=PROFILE)
    Path("packed.jxl").write_bytes(imagecodecs.jpegxl_encode_jpeg(Path("a.jpg").read_bytes()))
    assert opened(through("packed.jxl", "d.png")).info["icc_profile"] == PROFILE
    ffmpeg("-i c.png -vf setparams=color_primaries=bt2020:color_trc=smpte2084 -pix_fmt rgb48 -distance 0 hdr.jxl")
    assert b"cICP\x09\x10" in through("hdr.jxl", "e.png").read_bytes()


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_floats_beyond_the_range_survive(noted, models, request, device, channels):
    pixels = np.float32(NOISE[..., :channels] / 65535)
    pixels[0, :4, 0] = 4000, -0.25, np.nan, np.inf
    colours = {"photometric": "rgb" if channels > 1 else "minisblack", "extrasamples": [2] * (channels == 4)}
    tifffile.imwrite("a.tif", pixels.squeeze(), **colours)
    apply = Filter(models["identity"], ops=request.getfixturevalue(device))
    for source, target in (("a.tif", "b.exr"), ("b.exr", "c.tif")):
        assert "beyond 0..1 are kept" in noted(source, target, apply)
    np.testing.assert_allclose(np.atleast_3d(tifffile.imread("c.tif")), pixels, rtol=1e-5, atol=1e-6)
    assert "are clipped" in noted("a.tif", "d.png", apply, depth=16)


@pytest.mark.parametrize("made", ["a.exr", "-format half a.exr", "a.pfm", "a.hdr"])
def test_highlights_are_enlarged(noted, double, made):
    pixels = np.full((3, 8, 8), 0.5, "f4")
    pixels[:, :4] = 6
    if made == "a.hdr":
        Path(made).write_bytes(imagecodecs.rgbe_encode(np.ascontiguousarray(np.moveaxis(pixels, 0, 2))))
    else:
        ffmpeg(f"-f rawvideo -pix_fmt gbrpf32le -s 8x8 -i - {made}", pixels.tobytes())
    noted(made.split()[-1], "b.tif", double)
    assert sorted(tifffile.imread("b.tif")[[0, 15], 5, 1]) == pytest.approx([0.5, 6], rel=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_folder_of_videos_keeps_their_names_where_it_can(identity):
    os.mkdir("in")
    kinds = {"mts": "-c:v libx264 -c:a ac3", "vob": "-c:a ac3", "mpg": "", "wmv": "", "flv": "-ar 44100", "mxf": ""}
    kinds |= {
        "3gp": "-c:v libx264 -c:a aac",
        "ogv": "",
        "rm": "",
        "nut": "",
        "m2v": "-an",
        "h264": "-an",
        "mjpeg": "-an -q:v 1",
    }
    kinds |= {"dv": "-s 720x576 -t 0.2 -ac 2 -pix_fmt yuv420p"}
    for kind, options in kinds.items():
        ffmpeg(f"{CLIP} {TONE} -t 0.2 {options} in/{kind}.{kind}")
    for outcome in filter_files(identity, "in", "out"):
        kind = outcome.target.stem
        assert outcome.target.suffix == (
            ".mkv" if kind in ("ogv", "rm", "nut", "m2v", "h264", "mjpeg", "dv") else f".{kind}"
        )
        assert len(codecs(outcome.target)) == len(codecs(outcome.source))
        assert len(times(outcome.target)) == (10 if kind == "dv" else 5), kind
        if kind != "dv":
            assert np.abs(played(outcome.target) - played(outcome.source)).mean() < 6, kind
    assert len(os.listdir("out")) == len(kinds)


def test_a_folders_summary_counts_what_was_passed_over(command, capsys):
    os.mkdir("in")
    Image.fromarray(smooth()).save("in/a.png")
    Image.fromarray(smooth()).save("in/b.eps")
    Image.fromarray(smooth()).save("in/c.nef", "TIFF")
    ffmpeg(f"{TONE} in/d.m4a")
    Path("in/e.txt").write_text("words\n" * 500)
    Path("in/f.txt").write_text("BMX")
    Path("in/g.ts").write_text("export const a = 1;\n")
    Path("in/h.bin").write_bytes(np.random.default_rng(0).bytes(50000))
    assert command("in -o out") == 0
    assert os.listdir("out") == ["a.png"]
    assert "1 written, 7 passed over (2 .txt, 1 .eps, 1 .nef" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n", "playlist"),
        ("a.avi", b"ffconcat version 1.0\nfile real.ts\n", "playlist"),
        ("a.png", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "PostScript"),
        ("a.svg", b'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>', "text"),
        ("a.cr3", b"\0\0\0\x18ftypcrx \0\0\0\1", "raw"),
        ("a.jpg", b"", "empty"),
    ],
)
def test_what_is_not_read_is_called_by_its_name(refusal, name, content, cause):
    ffmpeg(f"{CLIP} real.ts")
    Path(name).write_bytes(content)
    assert cause in refusal(name, "b.mkv")


def test_ffmpeg_can_open_no_other_file():
    from pixelops.media.video import packets

    ffmpeg(f"{CLIP} real.ts")
    Path("list").write_text("ffconcat version 1.0\nfile real.ts\n")
    with open("list", "rb") as file, pytest.raises(ValueError, match="Invalid"):
        packets.opened(file)
    assert probe("list")["streams"]


def test_a_png_with_long_text(through):
    chunks, history = PngImagePlugin.PngInfo(), "".join(f"<li>{number:016x}</li>" for number in range(50000))
    chunks.add_itxt("XML:com.adobe.xmp", history, zip=True)
    Image.fromarray(smooth()).save("a.png", pnginfo=chunks)
    assert opened(through("a.png")).info["xmp"] == history.encode()
    assert len(history) > PngImagePlugin.MAX_TEXT_CHUNK


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["tga", "dds", "ppm", "jp2", "jxl", "exr", "dpx", "qoi"])
def test_truncated(refusal, suffix):
    Image.fromarray(deep_noise(3, 64, 64).astype(np.uint8)).save("whole.png")
    ffmpeg(f"-i whole.png a.{suffix}") if suffix != "dds" else opened("whole.png").save("a.dds")
    data = Path(f"a.{suffix}").read_bytes()
    for part in (0.01, 0.5, 0.9):
        Path(f"a.{suffix}").write_bytes(data[: int(len(data) * part)])
        refusal(f"a.{suffix}", "b.tif")
