"""Where results go, and what they may never replace."""

import os
import threading
from pathlib import Path

import pytest
from PIL import Image

from pixelops import Filter
from pixelops.batch.run import BatchError, filter_files
from pixelops.media.codecs.png import Png
from pixelops.support.errors import InputError
from tests.files.support import files, opened


def make(*names, format=None):
    """Each picture is told by its width: 1, 2, 3 and so on."""
    for width, name in enumerate(names, 1):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (width, 2), "teal").save(name, format)


def widths(folder="out"):
    return {path.relative_to(folder).as_posix(): opened(path).width for path in Path(folder).rglob("*.*")}


def test_a_tree_is_kept(identity):
    make("in/é 猫.JPG", "in/sub/deeper/b.gif", "in/.hidden/c.png", "in/._d.png")
    make("in/png.jpg", "in/photo.dat", format="PNG")
    Path("in/notes.txt").write_text("BMX")
    done = []
    filter_files(identity, "in", "out", progress=done.append)
    assert widths() == {"é 猫.JPG": 1, "sub/deeper/b.gif": 2, "png.jpg": 1, "photo.dat": 2}
    assert (opened("out/é 猫.JPG").format, opened("out/png.jpg").format) == ("JPEG", "PNG")
    assert (done, done[-1]) == (sorted(done), 1)


def test_several_folders_keep_their_names(identity):
    make("x/a.png", "y/a.png", "b.png")
    filter_files(identity, ["x", Path("y/"), "b.png", "./b.png"], "out")
    assert widths() == {"x/a.png": 1, "y/a.png": 2, "b.png": 3}


@pytest.mark.parametrize(
    ("names", "format", "expected"),
    [
        (["a.png", "a.jpg"], "webp", ["a.png.webp", "a.jpg.webp"]),
        (["a.png", "a.jpg"], "png", ["a.png", "a.jpg.png"]),
        (["a.png", "a.jpg", "a.jpg.png"], "png", ["a.png", "a.jpg-2.png", "a.jpg.png"]),
        (["x/a.png", "y/a.png", "a-2.png"], None, ["a.png", "a-3.png", "a-2.png"]),
        (["x/A.png", "y/a.PNG"], None, ["A.png", "a-2.PNG"]),
        (["x/\u00e9.png", "y/e\u0301.png"], None, ["\u00e9.png", "e\u0301-2.png"]),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_two_inputs_never_share_an_output(identity, names, format, expected, order):
    make(*names)
    with pytest.warns(UserWarning, match="another input has its name"):
        filter_files(identity, names[::order], "out", format=format, overwrite=True)
    assert widths() == {name: width for width, name in enumerate(expected, 1)}


def test_linked_output_folders_do_not_merge_outputs(identity):
    make("in/x/a.png", "in/y/a.png")
    os.makedirs("out/x")
    os.symlink("x", "out/y")
    with pytest.warns(UserWarning, match="another input"):
        filter_files(identity, "in", "out", overwrite=True)
    assert widths("out/x") == {"a.png": 1, "a-2.png": 2}


@pytest.mark.parametrize("output", ["a.png", ".", "./", "soft.png", "hard.png", "here/a.png", "new/../a.png"])
def test_an_input_is_never_replaced(refusal, output):
    make("a.png")
    os.symlink("a.png", "soft.png")
    os.symlink(".", "here")
    os.link("a.png", "hard.png")
    assert "is an input" in refusal("a.png", output, overwrite=True)


def test_one_input_is_not_replaced_by_anothers_result(identity):
    make("in/a.png", "in/in/a.png")
    with pytest.raises(BatchError, match="is an input"):
        filter_files(identity, "in", ".", overwrite=True)
    assert widths(".") == {"a.png": 1, "in/a.png": 1, "in/in/a.png": 2}


def test_an_output_folder_inside_the_input_is_not_read(identity):
    make("in/a.png", "in/sub/b.png")
    os.symlink("..", "in/sub/circle")
    os.symlink("out", "in/shortcut")
    os.symlink("out/sub", "in/inner")
    for _ in range(2):
        filter_files(identity, "in", "in/out", overwrite=True)
    assert widths("in/out") == {"a.png": 1, "sub/b.png": 2}
    with pytest.raises(InputError, match="input folder"):
        filter_files(identity, "in", "in/sub/circle", format="jpg")


def test_a_rerun_resumes(identity, double):
    make("in/a.png", "in/b.png")
    filter_files(identity, "in/a.png", "out/")
    assert [outcome.skipped for outcome in filter_files(double, "in", "out")] == [True, False]
    assert widths() == {"a.png": 1, "b.png": 4}
    filter_files(double, "in", "out", overwrite=True)
    assert widths() == {"a.png": 2, "b.png": 4}


def test_a_bad_file_does_not_end_the_batch(models):
    make("in/a.png", "in/b.png", "in/c.png")
    Path("in/b.png").write_bytes(Path("in/b.png").read_bytes()[:45])
    with pytest.raises(BatchError, match=r"missing\.png.*1 more") as failure:
        filter_files(Filter(models["identity"], device="cpu"), ["missing.png", "in"], "out")
    assert {outcome.source for outcome in failure.value.outcomes if outcome.error} == {"missing.png", "in/b.png"}
    assert widths() == {"in/a.png": 1, "in/c.png": 3}


@pytest.mark.parametrize(
    ("inputs", "output", "options"),
    [
        ("a.png", "out", {}),
        ("a.png", "", {}),
        ([], "out", {}),
        ("empty", "out", {}),
        (["a.png", "b.png"], "out.png", {}),
        ("a.png", "out.png", {"format": "jpg"}),
        ("a.png", "out/", {"format": "doc"}),
        ("a.png", "out/", {"quality": 0}),
        ("a.png", "out/", {"depth": 9}),
    ],
)
def test_wrong_arguments(identity, inputs, output, options):
    make("a.png", "b.png")
    os.mkdir("empty")
    before = files()
    with pytest.raises(InputError):
        filter_files(identity, inputs, output, **options)
    assert files() == before


def test_decoding_and_encoding_overlap_the_filter(identity, monkeypatch):
    """The third picture is being read, the second filtered and the first written, at one moment."""
    make("in/a.png", "in/b.png", "in/c.png")
    meeting = threading.Barrier(3, timeout=20)
    read, call, write = Png.read, Filter.__call__, Png.write

    def meet(width, wanted):
        if width == wanted:
            meeting.wait()

    def late_read(self, file):
        meet(self.measure(file).width, 3)
        return read(self, file)

    def late_write(self, picture, *rest):
        meet(picture.frames[0].pixels.shape[1], 1)
        write(self, picture, *rest)

    monkeypatch.setattr(Png, "read", late_read)
    monkeypatch.setattr(Png, "write", late_write)
    monkeypatch.setattr(Filter, "__call__", lambda self, x, **_: meet(x.shape[1], 2) or call(self, x))
    filter_files(identity, "in", "out")
    assert len(widths()) == 3


def test_a_long_batch_starts_before_every_header_is_read(identity, monkeypatch):
    make(*(f"in/{number}.png" for number in range(150)))
    measured, progress, measure = [], [], Png.measure
    monkeypatch.setattr("pixelops.batch.survey.SAMPLE", 5)
    monkeypatch.setattr(Png, "measure", lambda self, file: measured.append(file.name) or measure(self, file))
    filter_files(identity, "in", "out", progress=lambda done: progress.append((len(measured), done)))
    assert progress[0][0] < len(measured) == len(widths()) == 150
    assert (progress, progress[-1][1]) == (sorted(progress), 1)
