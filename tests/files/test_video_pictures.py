"""A video's pictures: their colour, shape and fields."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest

from pixelops import Filter
from pixelops.support.errors import InputError
from tests.files.ffmpeg import CLIP, codecs, ffmpeg, played, probe, times
from tests.files.support import PROFILE, clip_with_boxes, mp4_box

SITES = {"left": (0, 0.5), "center": (0.5, 0.5), "topleft": (0, 0)}


def centre(weights):
    y, x = np.indices(weights.shape)
    return np.array([(weights * x).sum(), (weights * y).sum()]) / weights.sum()


def red_centre(name):
    stream = probe(name)["streams"][0]
    width, height = stream["width"], stream["height"]
    red = played(name, "yuv420p")[width * height * 5 // 4 :].reshape(height // 2, width // 2) - 128
    return 2 * centre(red * (red > 3)) + SITES[stream.get("chroma_location", "left")]


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("target", ["b.mp4", "b.mkv", "b.webm"])
def test_colour_stays_in_its_place(noted, double, seen, site, target):
    y, x = np.mgrid[:24, :32]
    blob = 128 + 60 * np.exp(-((2 * x - 31.5) ** 2 + (2 * y - 23) ** 2) / 50)
    data = bytes([128]) * (64 * 48 * 5 // 4) + blob.round().astype("u1").tobytes()
    ffmpeg(f"-f rawvideo -s 64x48 -pix_fmt yuv420p -i - -chroma_sample_location {site} -qp 0 a.mp4", data)
    noted("a.mp4", target, double, quality=100)
    redness = seen[-1][..., 0].astype(float) - seen[-1][..., 2]
    assert centre(redness * (redness > 6)) == pytest.approx(red_centre("a.mp4"), abs=0.1)
    assert red_centre(target) == pytest.approx(2 * red_centre("a.mp4") + 0.5, abs=0.15)


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "yuva420p", "yuv444p16le", "gray", "gray16le", "bgra"])
def test_any_samples_come_through_a_lossless_codec_whole(noted, layout):
    noise = np.random.default_rng(0).bytes(64 * 48 * 8)
    made = layout.replace("10le", "16le")
    ffmpeg(f"-f rawvideo -s 64x48 -pix_fmt {made} -i - -frames:v 1 -pix_fmt {layout} -c:v ffv1 a.mkv", noise)
    assert noted("a.mkv", "b.mkv") == ""
    assert ffmpeg("-i b.mkv -f rawvideo -") == ffmpeg("-i a.mkv -f rawvideo -")


def test_levels_beyond_the_legal_range_survive_enlarging_but_not_a_new_picture(noted, double, cpu, models):
    luma = np.tile(np.arange(256, dtype="u1"), (16, 1))
    ffmpeg("-f rawvideo -pix_fmt yuv420p -s 256x16 -i - -c:v ffv1 a.mkv", luma.tobytes() + b"\x80" * 2048)
    noted("a.mkv", "b.mkv", double)
    assert played("b.mkv", "yuv420p")[:512:2] == pytest.approx(np.arange(256), abs=1)
    noted("a.mkv", "c.mkv", Filter(models["invert"], ops=cpu))
    assert played("c.mkv", "yuv420p")[:256] == pytest.approx(251 - np.arange(256).clip(16, 235), abs=1)


@pytest.mark.parametrize("bits", ["", "10le"])
def test_ycgco(noted, seen, cpu, models, bits):
    samples = bytes([130, 128 + 70, 128 - 10])  # of (50, 200, 70)
    data = b"".join(bytes([sample]) * 256 for sample in samples)
    ffmpeg("-f rawvideo -pix_fmt yuv444p -s 16x16 -i - -c:v ffv1 plain.mkv", data)
    ffmpeg(f"-i plain.mkv -pix_fmt yuv444p{bits} -colorspace ycgco -color_range pc -c:v ffv1 a.mkv")
    noted("a.mkv", "b.mkv", Filter(models["invert"], ops=cpu))
    assert seen[-1][0, 0] / np.iinfo(seen[-1].dtype).max * 255 == pytest.approx([50, 200, 70], abs=2)
    assert played("b.mkv", "yuv444p", "-color_range pc")[::256] == pytest.approx([125, 58, 138], abs=16 if bits else 2)
    assert probe("b.mkv")["streams"][0]["color_space"] == "ycgco"


def test_an_unstated_matrix_stays_so_in_high_definition(noted):
    ffmpeg("-f lavfi -i color=0x28c83c:s=1280x16:d=0.04 a.mp4")
    noted("a.mp4", "b.mp4")
    assert "color_space" not in probe("b.mp4")["streams"][0]
    assert np.abs(played("b.mp4") - played("a.mp4")).max() <= 1


@pytest.mark.parametrize(("made", "kept"), [("prores_ks -pix_fmt yuva444p10le", "prores"), ("png", "png")])
@pytest.mark.parametrize("codec", [None, "prores"])
def test_alpha_in_a_mov(noted, made, kept, codec):
    ffmpeg(f"-f lavfi -i color=0x28c83c@0.5:s=64x48:d=0.08,format=rgba -c:v {made} a.mov")
    noted("a.mov", "b.mov", codec=codec)
    assert codecs("b.mov") == [codec or kept]
    assert np.abs(played("b.mov", "rgba") - played("a.mov", "rgba")).max() <= 2


def test_an_anamorphic_video_keeps_its_shape_at_any_size(noted, cpu, models):
    ffmpeg("-f lavfi -i testsrc2=s=72x48:d=0.08 -aspect 16:9 a.mp4")
    for size in ("192x108", "144x96", "96x96"):
        noted("a.mp4", f"{size}.mp4", Filter(models["identity"], ops=cpu, size=size))
        assert probe(f"{size}.mp4")["streams"][0]["display_aspect_ratio"] == "16:9"


@pytest.mark.parametrize(
    ("order", "options"),
    [("tff", "a.mp4"), ("bff", "a.mts"), ("tff", "-q:v 1 a.vob"), ("bff", "-c:v ffv1 -field_order bb a.mkv")],
)
def test_each_field_becomes_a_frame(noted, seen, order, options):
    fields = f"geq=lum='40+16*N':cb=128:cr=128,interlace=lowpass=0:scan={order}"
    ffmpeg(
        f'-f lavfi -i color=s=64x48:r=50:d=0.2 -vf "{fields}" -flags +ildct+ilme -top {int(order == "tff")} {options}'
    )
    assert "deinterlaced, to 50 frames" in noted(options.split()[-1], "b.mp4")
    assert probe("b.mp4")["streams"][0].get("field_order", "progressive") == "progressive"
    assert np.diff(times("b.mp4")) == pytest.approx([0.02] * 9, abs=1e-3)
    luma = played("b.mp4", "yuv420p").reshape(10, -1)[:, : 64 * 48].reshape(10, 48, 64)[:, 8:-8]
    assert luma.mean(axis=(1, 2))[1:-1] == pytest.approx(40 + 16 * np.arange(1, 9), abs=3)
    assert max(picture[8:-8].std() for picture in seen[1:-1]) < 3


def test_a_crop_in_the_container_is_applied(noted):
    clip_with_boxes("a.mp4", mp4_box(b"clap", struct.pack(">8i", 120, 1, 80, 1, 0, 1, 0, 1)))
    assert noted("a.mp4", "b.mp4") == ""
    whole = played("plain.mp4", "gray").reshape(-1, 96, 160)
    assert np.abs(played("b.mp4", "gray").reshape(-1, 80, 120) - whole[:, 8:88, 20:140]).mean() < 2


def test_a_change_of_size_is_fitted_in(noted):
    for number, size in enumerate(("160x96", "48x96")):
        ffmpeg(f"-f lavfi -i color=white:s={size}:d=0.08 -c:v libvpx-vp9 -deadline realtime {number}.webm")
    Path("list.txt").write_text("file 0.webm\nfile 1.webm\n")
    ffmpeg("-f concat -i list.txt -c copy a.webm")
    assert "size changes" in noted("a.webm", "b.webm")
    assert (played("b.webm", "gray").reshape(4, 96, 160)[:, 48] > 128).sum(axis=1).tolist() == [160, 160, 48, 48]


def test_every_video_stream_is_filtered(noted, double):
    ffmpeg(f"{CLIP} -f lavfi -i testsrc2=s=32x32:r=10:d=1 -map 0 -map 1 a.mkv")
    assert noted("a.mkv", "b.mkv", double) == ""
    streams = probe("b.mkv", "-count_frames")["streams"]
    assert [(stream["width"], stream["nb_read_frames"]) for stream in streams] == [(128, "25"), (64, "10")]
    assert "further video streams" in noted("a.mkv", "b.y4m")


def test_360_degrees_stereo_and_a_profile_are_kept_or_named(noted, double):
    projection = mp4_box(b"proj", mp4_box(b"prhd", bytes(16)) + mp4_box(b"equi", bytes(20)))
    boxes = mp4_box(b"st3d", bytes(4) + b"\1") + mp4_box(b"sv3d", mp4_box(b"svhd", bytes(4) + b"x\0") + projection)
    clip_with_boxes("a.mp4", boxes + mp4_box(b"colr", b"prof" + PROFILE))
    assert noted("a.mp4", "b.mp4", double) == ""
    kinds = [
        {data["side_data_type"] for data in probe(name)["streams"][0]["side_data_list"]} for name in ("a.mp4", "b.mp4")
    ]
    assert kinds[0] == kinds[1]
    assert len(times("b.mp4")) == len(times("a.mp4"))
    assert "left out: its colour profile; 360-degree layout; stereo layout" in noted("a.mp4", "b.avi")


def test_hdr_mastering_data_is_named(noted):
    display = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
    ffmpeg(f"{CLIP} -t 0.08 -pix_fmt yuv420p10le -c:v libx265 -x265-params 'log-level=none:{display}' a.mp4")
    assert "HDR mastering data" in noted("a.mp4", "b.mp4")


def test_captions_in_the_pictures(noted, double):
    caption = b"\xb5\x00\x31GA94\x03\x41\xff\xfc\xc1\xc2\xff"
    message = b"\0\0\1\6\4" + bytes([len(caption)]) + caption + b"\x80"
    stream = ffmpeg(f"{CLIP} -t 0.2 -bf 0 -f h264 -")
    Path("a.h264").write_bytes(re.sub(rb"\x00\x00\x01[\x65\x41]", lambda found: message + found[0], stream))
    assert "captions" not in noted("a.h264", "b.mp4", double)
    assert Path("b.mp4").read_bytes().count(b"GA94") == 5
    assert (
        np.abs(played("b.mp4", "gray").reshape(5, 96, 128)[:, ::2, ::2].ravel() - played("a.h264", "gray")).mean() < 3
    )
    assert "captions" in noted("a.h264", "b.webm")


@pytest.mark.parametrize(
    ("codec", "target"), [("hevc", "b.mp4"), ("ffv1", "b.mkv"), ("mpeg4", "b.avi"), ("vp9", "b.mp4")]
)
def test_a_codec_may_be_chosen(noted, codec, target):
    ffmpeg(f"{CLIP} -t 0.12 a.mp4")
    assert noted("a.mp4", target, codec=codec) == ""
    assert codecs(target) == [codec]


def test_a_wrong_codec(through, refusal):
    ffmpeg(f"{CLIP} -t 0.12 a.mp4")
    assert "another --codec" in refusal("a.mp4", "b.webm", codec="h264")
    with pytest.raises(InputError, match="no video encoder 'aac'"):
        through("a.mp4", codec="aac")
