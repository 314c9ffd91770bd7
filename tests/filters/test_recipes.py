"""Recipes and their downloads. Every address here is on localhost."""

import hashlib
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from pixelops import Filter
from pixelops.cli.main import main
from pixelops.filters.recipes.catalogue import catalogue, offered
from pixelops.filters.recipes.recipe import File, Recipe
from pixelops.support.errors import ModelError
from tests.filters.networks import distance, photo, save
from tests.filters.server import serving
from tests.filters.test_conventions import is_toned, toned

NAMES = [
    "photo4x",
    "photo4x-fast",
    "anime4x",
    "anime4x-fast",
    "anime2x",
    "remove-background",
    "portrait",
    "inpaint",
    "lowlight",
    "depth",
]
FIELDS = {"input_range": "imagenet", "output_range": "0..255"}
TEXT = 'version = 1\ninput_range = "imagenet"\noutput_range = "0..255"\n'


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("PIXELOPS_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return tmp_path / "models"


@pytest.fixture
def data(tmp_path):
    return save(tmp_path, toned("imagenet", "0..255")).read_bytes()


@pytest.fixture
def offer(data, monkeypatch):
    """Puts the model in the catalogue as `toner`, at an address."""

    def add(address):
        file = File(hashlib.sha256(data).hexdigest(), f"{address}/v1/toner%201.onnx?download=1", len(data))
        monkeypatch.setitem(catalogue(), "toner", replace(Recipe.of({"licence": "MIT", **FIELDS}), files=(file,)))

    return add


def test_a_name_is_downloaded_once_and_needs_no_flag(cpu, data, offer, models, capsys):
    asked = []
    with serving(lambda path: asked.append(path) or (200, {}, data)) as address:
        offer(address)
        for held in ("no", "yes"):
            assert main(["models"]) == 0
            assert next(x for x in capsys.readouterr().out.splitlines() if x.startswith("toner")).endswith(held)
            assert is_toned(pickle.loads(pickle.dumps(Filter("toner", device="cpu")))(photo()))
    assert len(asked) == 1
    assert os.listdir(models) == ["toner 1.onnx"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda data: (200, {}, data[:-1] + b"x"), "wrong checksum"),
        (lambda data: (200, {"Content-Length": len(data)}, data[:100]), "IncompleteRead"),
        (lambda data: (404, {}, b""), "404"),
        (None, "Connection refused"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_which_file_to_put_where(cpu, data, offer, models, answer, cause):
    def refused():
        with pytest.raises(ModelError, match=f"Cannot get toner: .*{cause}.*toner%201.onnx.* as {models}/toner 1.onnx"):
            Filter("toner", ops=cpu)

    with serving(lambda _: answer(data)) as address:
        offer(address)
        answer and refused()
    answer or refused()  # the server has gone
    assert os.listdir(models) == []
    (models / "toner 1.onnx").write_bytes(data)
    assert is_toned(Filter("toner", ops=cpu)(photo()))


def test_another_file_of_that_name_is_neither_used_nor_replaced(cpu, data, offer, models):
    models.mkdir()
    (models / "toner 1.onnx").write_bytes(b"mine")
    with serving(lambda _: (200, {}, data)) as address, pytest.raises(ModelError, match="checksum differs"):
        offer(address)
        Filter("toner", ops=cpu)
    assert (models / "toner 1.onnx").read_bytes() == b"mine"


def test_a_copy_of_a_known_file_gets_its_recipe(cpu, offer, tmp_path):
    offer("http://127.0.0.1")
    apply = Filter(tmp_path / "net.onnx", ops=cpu)
    assert is_toned(apply(photo())) and "imagenet (recipe)" in apply.summary


def test_a_recipe_beside_a_model_gives_way_to_flags(cpu, data, tmp_path):
    (tmp_path / "net.recipe.toml").write_text(TEXT, "utf-8-sig", newline="\r\n")
    assert is_toned(Filter(tmp_path / "net.onnx", ops=cpu)(photo()))
    halved = Filter(tmp_path / "net.onnx", ops=cpu, output_range="0..510")(photo())
    assert distance(halved * 2.0, Filter(tmp_path / "net.onnx", ops=cpu)(photo())) <= 1


def test_a_recipe_with_addresses_is_a_model(cpu, data, tmp_path):
    with serving(lambda _: (200, {}, data)) as address:
        file = f'[[files]]\nurl = "{address}/a.onnx"\nsha256 = "{hashlib.sha256(data).hexdigest()}"'
        (tmp_path / "far.recipe.toml").write_text(TEXT + file)
        assert is_toned(Filter(tmp_path / "far.recipe.toml", ops=cpu)(photo()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "version = 1"),
        ("version = 2", "later pixelops"),
        ("version = 1\ncutout = yes\n", "line 2"),
        ("version = 1\ninput_rang = 1", "no field 'input_rang'"),
        ('version = 1\nwork_side = "big"', "work_side is a whole number"),
        ('version = 1\nmask = "black"', "mask is one of"),
        ('version = 1\nwork_size = "320"', "work-size"),
        ("version = 1\nfiles = [1]", "a table"),
        ('version = 1\nfiles = [{sha256 = "0", url = "http://127.0.0.1/..%2Fup"}]', "address of a file"),
    ],
)
def test_a_wrong_recipe_is_named(cpu, data, tmp_path, text, cause):
    (tmp_path / "net.recipe.toml").write_text(text)
    with pytest.raises(ModelError, match=rf"net\.recipe\.toml.*{cause}"):
        Filter(tmp_path / "net.onnx", ops=cpu)


@pytest.mark.parametrize(
    ("name", "shape", "expected"),
    [
        ("portrait", (3000, 4000), (512, 672)),
        ("portrait", (500, 700), (480, 672)),
        ("portrait", (9, 4000), (32, 4000)),
        ("portrait", (200, 100), (1024, 512)),
        ("depth", (3000, 4000), (518, 686)),
        ("depth", (100, 150), (518, 784)),
    ],
)
def test_work_sizes_are_their_authors(name, shape, expected):
    assert catalogue()[name].work_shape(*shape) == expected


def test_the_depth_recipe_on_a_model_of_its_form(ops, tmp_path, monkeypatch):
    body = """s = MaxPool<kernel_shape=[1,1], strides=[14,14]>(image)
        k = Constant<value_floats=[1.0, 1.0, 14.0, 14.0]>()
        t = Resize(s, , k) u = Mean(t, image) depth = ReduceMean<axes=[1], keepdims=0>(u)"""
    path = save(tmp_path, body, "float[B,3,H,W] image", "float[B,H,W] depth")
    monkeypatch.setattr("pixelops.filters.recipes.catalogue.fetch", lambda *_: path)
    ramp = np.tile(np.linspace(60, 180, 90).astype(np.uint8)[None, :, None], (61, 1, 3))
    apply = Filter("depth", ops=ops)
    assert distance(apply(ramp)[..., 0], (ramp[..., 0] - 60.0) * 255 / 120) < 5
    assert "not been tried" in apply.summary


def test_the_command_lists_each_name_with_its_size_and_licence(capsys):
    assert main(["models"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()[1 : len(offered()) + 1]}
    assert {*NAMES, "upscale2x", "pixel-art"} <= lines.keys() and "video-matting" not in lines
    assert all(word in lines["photo4x"] for word in ("33.54 MB", "BSD-3-Clause", " no"))
    assert [name for name in lines if "untested" in lines[name]] == ["depth"]


def test_a_plain_run_imports_no_library_for_downloads():
    code = """import sys, numpy, pixelops
pixelops.Filter("upscale2x", device="cpu")(numpy.zeros((9, 9), "u1"))
sys.exit(bool({"pooch", "platformdirs", "psutil", "requests"} & {*sys.modules}))"""
    subprocess.run([sys.executable, "-c", code], check=True)
