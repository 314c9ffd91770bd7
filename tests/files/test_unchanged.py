"""A model that changes nothing leaves a video as ffmpeg plays it. PIXELOPS_SEEDS asks for more of the drawn cases."""

import os
import random
import warnings
from fractions import Fraction

import numpy as np
import pytest

from tests.files.ffmpeg import BURST, burst_time, ffmpeg, played, probe, times

LAYOUTS = {
    "libx264 -crf 10": "yuv420p yuv422p yuv444p yuv420p10le yuvj420p",
    "libx265 -crf 10 -x265-params log-level=none": "yuv420p yuv420p10le",
    "libvpx-vp9 -crf 10 -deadline realtime": "yuv420p yuv444p",
    "ffv1": "yuv420p yuv411p yuv422p10le yuv444p16le gray bgr0",
    "prores_ks": "yuv422p10le yuv444p10le",
    "mjpeg -q:v 1": "yuvj420p yuvj422p",
    "mpeg4 -q:v 1 -bf 2": "yuv420p",
    "mpeg2video -q:v 1 -bf 2": "yuv420p",
    "wmv2 -q:v 1": "yuv420p",
    "flv -q:v 1": "yuv420p",
    "png": "rgb24",
    "rawvideo": "yuv420p yuv444p",
}
CONTAINERS = {  # their pictures and their sounds
    "mp4": ("libx264 libx265 mpeg4", "aac ac3 libmp3lame alac"),
    "mov": ("libx264 prores_ks mjpeg png", "aac pcm_s16le pcm_s24be"),
    "mkv": ("libx264 libx265 libvpx-vp9 ffv1 mpeg2video", "aac flac libopus libvorbis ac3 pcm_s16le"),
    "webm": ("libvpx-vp9", "libopus libvorbis"),
    "avi": ("libx264 mpeg4 mjpeg ffv1", "ac3 libmp3lame pcm_s16le"),
    "mts": ("libx264 mpeg2video", "ac3 aac"),
    "ts": ("libx264 libx265 mpeg2video", "mp2 aac"),
    "vob": ("mpeg2video", "ac3 mp2"),
    "mpg": ("mpeg2video", "mp2"),
    "wmv": ("wmv2", "wmav2"),
    "flv": ("flv libx264", "aac"),
    "3gp": ("libx264 mpeg4", "aac"),
    "mxf": ("mpeg2video", "pcm_s16le"),
    "nut": ("ffv1 rawvideo", "pcm_s16le"),
    "y4m": ("rawvideo", ""),
}
# Slopes of colour that move, with black and white beyond the legal range.
SCENE = "geq=lum='4+250*X/W':cb='128+70*sin(Y/14+N/9)':cr='128+70*cos(X/18)'"


def draw(seed):
    """The arguments that make a video, its name and its result's."""
    choose = random.Random(seed).choice
    kind = list(CONTAINERS)[seed % len(CONTAINERS)]
    pictures, sounds = (names.split() for names in CONTAINERS[kind])
    codec = choose([line for line in LAYOUTS if line.split()[0] in pictures])
    layout, rate = choose(LAYOUTS[codec].split()), choose(["25", "30000/1001", "24000/1001", "50"])
    inputs = f'-f lavfi -i "color=s=96x64:r={rate}:d=0.8,format=yuv444p,{SCENE},setsar={choose(["1", "1", "4/3"])}"'
    options = f"-c:v {codec} " * (kind != "y4m") + f"-pix_fmt {layout}" + " -bf 0" * (kind == "avi")  # which would lag
    if layout.startswith("yuv4"):
        options += choose(["", " -colorspace bt709", " -colorspace bt470bg", " -colorspace bt2020nc"])
        options += choose(["", " -color_range tv", " -color_range pc"])
        options += choose(["", " -chroma_sample_location center", " -chroma_sample_location topleft"])
    if sounds:
        delay = choose([0, 0, 0.2]) * (kind not in ("avi", "mxf"))
        burst = BURST.format(rate=48000 if kind in ("mxf", "webm", "mkv") else choose([44100, 48000]), seconds=0.8)
        sound = choose(sounds)
        channels = choose([1, 2, 6] if sound in ("aac", "ac3", "flac") else [1, 2])
        inputs, options = f"{inputs} -itsoffset {delay} {burst}", f"{options} -c:a {sound} -ac {channels}"
    others = [name for name in CONTAINERS if name != "nut"]
    target = choose([kind if kind in others else "mkv", choose(["mp4", "mkv"]), choose(others)])
    deep = "--depth 8" * (
        ("16le" in layout and target not in ("mkv", "avi")) or ("10le" in layout and target in ("vob", "mpg", "wmv"))
    )
    return f"{inputs} {options} a.{kind}", f"a.{kind}", f"b.{target}", 8 if deep else None


def shape(name):
    stream = probe(name, "-select_streams v:0")["streams"][0]
    aspect = Fraction(stream.get("sample_aspect_ratio", "1:1").replace(":", "/")) or 1
    return stream["width"], stream["height"], float(aspect)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PIXELOPS_SEEDS", 30))))
def test_any_video(through, seed):
    arguments, source, target, depth = draw(seed)
    print(arguments, "->", target)
    ffmpeg(arguments)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        through(source, target, quality=100, depth=depth)
    assert shape(target)[:2] == shape(source)[:2]
    if target not in ("b.vob", "b.mpg") or not any("pixel aspect" in str(note.message) for note in notes):
        assert shape(target)[2] == pytest.approx(shape(source)[2], rel=0.01)  # MPEG-2 knows four shapes of frame
    old, new = times(source), times(target)
    assert len(new) == len(old)
    assert np.nanmax(np.abs((new - new[0]) - (old - old[0]))) < 0.0025
    difference = (played(target) - played(source)).reshape(-1, 3)
    assert np.abs(difference).mean() < 2.5
    assert np.abs(difference.mean(axis=0)).max() < 1.5
    if "-c:a" in arguments and target != "b.y4m":
        whole_frames = target in ("b.avi", "b.mxf")  # they can delay a picture by no less
        assert burst_time(target) == pytest.approx(burst_time(source), abs=0.05 if whole_frames else 0.012)
