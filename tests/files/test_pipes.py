"""pixelops between two other commands."""

import io
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.files.ffmpeg import CLIP, TONE, codecs, ffmpeg, played, times
from tests.files.support import smooth

FORMS = {"y4m": "yuv4mpegpipe"} | {kind: f"image2pipe -c:v {kind}" for kind in ("png", "mjpeg", "ppm", "bmp")}
FORMS |= {"tiff": "image2pipe -pix_fmt rgb24 -c:v tiff", "qoi": "image2pipe -c:v qoi"}


@pytest.fixture
def piped(command, monkeypatch, capsysbinary):
    def run(data, line, status=0, **options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert command(line, **options) == status
        return capsysbinary.readouterr()

    return run


def started(models, *arguments):
    command = [sys.executable, "-m", "pixelops", "filter", "-m", models["identity"], "--device", "cpu", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0)


def take(process, length):
    data = b""
    while len(data) < length:
        assert select.select([process.stdout], [], [], 20)[0], "nothing came"
        data += (more := process.stdout.read(length - len(data)))
        assert more
    return data


@pytest.mark.parametrize("kind", FORMS)
def test_every_frame_comes_through(piped, kind):
    stream = ffmpeg(f"{CLIP} -frames:v 5 -f {FORMS[kind]} -")
    Path("result").write_bytes(piped(stream, "- -o -" + " --format png" * (kind == "tiff")).out)
    Path("given").write_bytes(stream)
    ffmpeg(f"{CLIP} -frames:v 5 -c:v png a.mov")
    assert np.abs(played("result") - played("a.mov" if kind == "tiff" else "given")).mean() <= 4 * (kind == "mjpeg")


@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p10le", "gray"])
def test_y4m_is_unchanged(piped, layout):
    stream = ffmpeg(f"{CLIP} -frames:v 3 -r 30000/1001 -pix_fmt {layout} -strict -1 -f yuv4mpegpipe -")
    header, _, frames = piped(stream, "- -o -").out.partition(b"\n")
    assert (header.split()[:7], frames) == (stream.split()[:7], stream.partition(b"\n")[2])


@pytest.mark.parametrize("kind", ["y4m", "ppm"])
def test_a_frame_at_a_time(models, kind):
    stream = ffmpeg(f"{CLIP} -frames:v 6 -f {FORMS[kind]} -")
    size = 6 + 64 * 48 * 3 // 2 if kind == "y4m" else len(stream) // 6
    with started(models, "-", "-o", "-") as process:
        process.stdin.write(stream[: -3 * size])
        take(process, 3 * size)
        for left in (3, 2):
            process.stdin.write(frame := stream[-left * size :][:size])
            assert take(process, size)[-size // 2 :][:100] in frame
        process.send_signal(signal.SIGTERM)  # while it waits for more
        assert process.wait(20) == 143


def test_a_reader_that_leaves(models):
    ffmpeg(f"{CLIP.replace('d=1', 'd=10')} a.mp4")
    with started(models, "a.mp4", "-o", "-", "--format", "y4m") as process:
        take(process, 100)
        process.stdout.close()
        assert process.wait(20) == 141


def test_pipes_and_files_mix(piped):
    ffmpeg(f"{CLIP} {TONE} -t 0.2 a.mkv")
    pictures, y4m = (piped(b"", f"a.mkv -o - --format {kind}") for kind in ("png", "y4m"))
    assert b"left out" in pictures.err and b"left out" in y4m.err
    for data, name in ((pictures.out, "b.mp4"), (y4m.out, "c.mp4"), (Path("a.mkv").read_bytes(), "d.mp4")):
        piped(data, f"- -o {name}")
        assert np.diff(times(name)) == pytest.approx([0.04] * 4, abs=0.002)
        assert np.abs(played(name) - played("a.mkv")).mean() < 8
    assert b"already exists" in piped(y4m.out, "- -o c.mp4", status=1).err
    Path("e.mp4").write_bytes(piped(Path("d.mp4").read_bytes(), "- -o -").out)
    assert codecs("e.mp4") == codecs("d.mp4")
    piped(pictures.out, "- -o out/")
    assert sorted(os.listdir("out")) == [f"stdin-00000{number}.png" for number in range(1, 6)]
    assert b"holds 5 pictures" in piped(pictures.out, "- -o one.png", status=1).err


@pytest.mark.parametrize("kind", ["png", "y4m"])
def test_a_stream_that_breaks_off_is_reported(piped, kind):
    stream = ffmpeg(f"{CLIP} -frames:v 3 -f {FORMS[kind]} -")
    result = piped(stream[:-300], "- -o -", status=int(kind == "png"))
    assert result.out.count(b"IHDR" if kind == "png" else b"FRAME\n") == 2
    assert b"truncated" in result.err or b"damaged" in result.err


def test_a_phones_photo_is_one_picture(piped):
    photo = Image.fromarray(smooth())
    photo.save("a.jpg", "MPO", save_all=True, append_images=[photo])
    assert piped(Path("a.jpg").read_bytes(), "- -o -").out.count(b"\xff\xd8\xff") == 1
