"""Models that need more than the picture: masks, state and transparency."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image

from pixelops import BatchError, Filter, filter_files
from tests.files.ffmpeg import CLIP, ffmpeg, played, probe
from tests.files.support import frames_of, opened

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def model(ends, body):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {ends} {{ {body} }}'), "m.onnx")
    return "m.onnx"


def save(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(pixels)).save(name)


def test_each_input_finds_its_mask(command, cpu, capsys):
    path = model("(float[1,3,H,W] x, float[1,1,H,W] mask) => (float[1,3,H,W] y)", "y = Max(x, mask)")
    for number, (name, mask) in enumerate([("a.png", "a.png"), ("sub/b.bmp", "sub/b.png"), ("c.tif", "c.tif.png")]):
        save(f"in/{name}", np.zeros((8, 8, 3)))
        save(f"in/masks/{mask}", np.eye(8, k=number) * 255)
    save("in/d.png", np.zeros((8, 8, 3)))
    assert command("in -o out --mask in/masks", model=path) == 1
    said = capsys.readouterr().err
    assert "d.png: there is no mask" in said and "3 written, 1 failed, 3 passed over (3 masks)" in said
    for number, name in enumerate(["a.png", "sub/b.bmp", "c.tif"]):
        assert (np.asarray(opened(f"out/{name}"))[..., 0] > 127).tolist() == np.eye(8, k=number, dtype=bool).tolist()
    with pytest.raises(BatchError, match="is an input"):
        filter_files(Filter(path, ops=cpu), "in/a.png", "in/masks/a.png", mask="in/masks/a.png", overwrite=True)


def test_state_runs_through_one_video_animation_or_pipe_and_no_further(command, monkeypatch, capsysbinary):
    ends = "(float[1,3,H,W] x, float[1,3,H,W] old) => (float[1,3,H,W] y, float[1,3,H,W] new)"
    path, flags = model(ends, "y = Max(x, old) new = Identity(y)"), "--state old=new --input-range 0..1"
    os.mkdir("in")
    ffmpeg('-f lavfi -i "color=s=16x16:d=0.12,format=gbrp,geq=r=200-80*N:g=200-80*N:b=200-80*N" -c:v ffv1 in/a.mkv')
    ffmpeg("-i in/a.mkv in/b.apng")
    save("in/c.png", np.full((16, 16, 3), 10))
    assert command(f"in -o out {flags}", model=path) == 0
    assert set(played("out/a.mkv")) == {200}
    assert {pixels.min() for pixels, _ in frames_of(Image.open("out/b.apng"))} == {200}
    assert opened("out/c.png").getpixel((0, 0)) == (10, 10, 10)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ffmpeg("-i in/a.mkv -f image2pipe -c:v ppm -"))))
    assert command(f"- -o - {flags}", model=path) == 0
    assert capsysbinary.readouterr().out.count(b"\xc8") == 3 * 16 * 16 * 3


def test_a_cutout_gets_a_format_with_transparency(cpu, models):
    save("in/a.jpg", np.full((8, 8, 3), 100))
    ffmpeg(f"{CLIP} -t 0.08 in/b.mp4")
    filter_files(Filter(models["mask"], ops=cpu, cutout=True), "in", "out")
    assert opened("out/a.png").getpixel((0, 0))[3] == pytest.approx(100, abs=2)
    assert probe("out/b.mov")["streams"][0]["pix_fmt"].startswith("yuva")
