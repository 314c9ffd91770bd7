import dataclasses
import io
import os
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixelops import Filter
from pixelops.filters.recipes.options import Options
from tests.files.support import error, files, opened, smooth


@pytest.fixture(autouse=True)
def picture(folder):
    Image.fromarray(smooth()).save("a.png")


@pytest.fixture
def refused(command, capsys):
    """Checks that a command fails and changes no file, and gives its last line."""

    def check(*arguments, **options):
        before = files()
        assert command(*arguments, **options) == 1
        assert files() == before
        lines = capsys.readouterr().err.splitlines()
        assert len(lines) <= 2
        return lines[-1]

    return check


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_chain(command, cpu, models, device):
    assert command("a.png -o out.png -m upscale2x", model="double", device=device) == 0
    assert error(opened("out.png"), Filter(["upscale2x", models["double"]], ops=cpu)(smooth())) < 0.1


def test_each_option_is_a_flag(command, capsys):
    with pytest.raises(SystemExit):
        command("--help")
    text = capsys.readouterr().out
    for field in dataclasses.fields(Options):
        assert field.metadata.get("flag", f"--{field.name.replace('_', '-')}") in text
    assert command("a.png -o out.png --size 24x --input-range -1..1 --output-range -1..1") == 0
    assert opened("out.png").size == (24, 16)


def test_a_batch_says_what_it_will_do_and_what_it_did(command, capsys, gpu):
    Image.fromarray(smooth()).save("b.jpg")
    assert command("a.png missing.png b.jpg -o out", device="gpu") == 1
    output = capsys.readouterr()
    forecast, _, failure, total = output.err.split("\n")[:-1]  # no progress bar in a pipe
    assert all(part in forecast for part in ("2 files", gpu.renderer, "about 00:", "B free"))
    assert "missing.png" in failure
    assert (total, output.out) == ("pixelops: 2 written, 1 failed.", "")
    assert command("a.png b.jpg -o out") == 0
    assert "2 skipped. Add --overwrite" in capsys.readouterr().err


def test_a_terminal_shows_the_time_left(command, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert command("a.png -o out.png") == 0
    assert "left" in capsys.readouterr().err.partition("0% |")[2]


def test_an_output_is_replaced_only_when_asked_and_stays_private(command, refused):
    Path("out.png").touch(0o600)
    assert "--overwrite" in refused("a.png -o out.png")
    assert command("a.png -o out.png --overwrite") == 0
    assert opened("out.png").size == (48, 32)
    assert Path("out.png").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("flags", "format"), [("", "PNG"), ("--format jpeg", "JPEG")])
def test_pipes(command, monkeypatch, capsysbinary, flags, format):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.png").read_bytes())))
    assert command(f"- -o - {flags}") == 0
    result = Image.open(io.BytesIO(capsysbinary.readouterr().out))
    assert (result.format, os.listdir()) == (format, ["a.png"])
    assert error(result, smooth()) < 1


def test_wrong_pipes(refused, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"text")))
    assert "standard input: it is text" in refused("- -o -")
    assert "one file" in refused("a.png a.png -o -")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "terminal" in refused("a.png -o -")


def test_standard_input_is_not_replaced_through_its_file(refused, monkeypatch):
    with open("a.png") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "never replaced" in refused("- -o a.png --overwrite")


def test_compare(command):
    Image.fromarray(smooth(4, 4)).save("a.compare.png")
    assert command("a.png a.compare.png -o out --compare", model="double") == 0
    assert opened("out/a.compare.png").size == (8, 8)
    both = np.asarray(opened("out/a.compare-2.png"))
    assert error(both[:, :96], opened("a.png").resize((96, 64), Image.Resampling.BICUBIC)) == 0
    assert error(both[:, -96:], opened("out/a.png")) == 0


@pytest.mark.parametrize("output", ["out.doc", "out", "a.png/out.png", "x" * 300 + ".png"])
def test_impossible_output(refused, output):
    assert output in refused(f"a.png -o {output}")


@pytest.mark.parametrize("content", [None, b"", b"\x08\x08\x3a\xff\x01"])
def test_missing_or_broken_model(refused, content):
    if content is not None:
        Path("bad.onnx").write_bytes(content)
    assert "bad.onnx" in refused("a.png -o out.png", model="bad.onnx")


def test_control_characters_are_escaped(refused):
    assert r"\x1b[2J\n.png" in refused("-o out.png", "\x1b[2J\n.png")


@pytest.mark.filterwarnings("default")
def test_a_librarys_warnings_name_the_file_once(command, capsys):
    tags = b"".join(struct.pack("<HHII", tag, 2, 99, 9999) for tag in (270, 271, 272))  # whose values are missing
    Image.new("RGB", (8, 8)).save("a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\3\0" + tags + bytes(4))
    assert command("a.jpg -o b.jpg", model="blur") == 0
    (line,) = [line for line in capsys.readouterr().err.splitlines() if "blur" not in line]
    assert line.startswith("pixelops: a.jpg: ")
