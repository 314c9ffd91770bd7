"""Each name against its author's steps. The files come from PIXELOPS_MODELS or the shared folder, never the network."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from skimage import data

from pixelops import Filter
from pixelops.filters.recipes.catalogue import catalogue
from tests.filters import authors
from tests.filters.networks import distance, photo


@pytest.fixture
def held(shared, tmp_path, monkeypatch):
    """Gives the first file of a recipe, once its files are in a models' folder of the test's own."""
    folders = [Path(os.environ.get("PIXELOPS_MODELS", tmp_path)), shared / "catalogue", shared / "models"]
    monkeypatch.setenv("PIXELOPS_MODELS", str(tmp_path))

    def gather(name):
        paths = []
        for file in catalogue()[name].files:
            found = [path for folder in folders for path in folder.glob("*.*") if path.stat().st_size == file.bytes]
            if not found:
                pytest.skip(f"the files of {name} are not here; set PIXELOPS_MODELS to a folder that has them")
            paths.append(tmp_path / (file.name or found[0].name))
            paths[-1].symlink_to(found[0])
        return paths[0]

    return gather


@pytest.mark.parametrize("name", ["photo4x", "photo4x-fast", "anime4x", "anime4x-fast", "anime2x"])
def test_an_upscaler_matches_ncnn_whole_and_tiled(cpu, held, name):
    path, pixels = held(name), photo(21, 31 if name in ("photo4x", "anime4x") else 131)
    expected = (authors.cugan if name == "anime2x" else authors.esrgan)(path, pixels)
    assert distance(Filter(name, ops=cpu)(pixels), expected) <= 0.51
    assert distance(Filter(name, ops=cpu, tile=24)(pixels), expected) <= 1


def test_anime2x_in_shaders_and_as_a_users_copy(gpu, held):
    path, before = held("anime2x"), gpu.draws
    assert distance(Filter(path, ops=gpu)(photo(21, 31)), authors.cugan(path, photo(21, 31))) <= 0.51
    assert gpu.draws > before


@pytest.mark.parametrize(("name", "steps"), [("remove-background", authors.rembg), ("portrait", authors.modnet)])
def test_a_cutout_matches_its_authors_mask(cpu, held, name, steps):
    pixels = np.asarray(Image.fromarray(data.astronaut()[:450] // 2).resize((900, 790)))
    expected, result = steps(held(name), pixels), Filter(name, ops=cpu)(pixels)
    assert authors.overlap(result[..., 3], expected) > 0.97
    assert (result[..., :3] == pixels).all()


def test_an_unknown_mask_model_runs_at_its_declared_size_and_gives_its_fused_output(cpu, held, tmp_path):
    path, pixels = held("remove-background"), np.asarray(Image.fromarray(data.astronaut()).resize((1024, 1024)))
    unknown = onnx.load(path)
    unknown.doc_string = "Another checksum."
    onnx.save(unknown, tmp_path / "unknown.onnx")
    apply = Filter(tmp_path / "unknown.onnx", ops=cpu, input_range="imagenet")
    assert "'1959'" in apply.summary
    assert authors.overlap(apply(pixels)[..., 0], authors.rembg(path, pixels)) > 0.95


def test_lowlight(ops, held):
    dark = data.astronaut() // 5
    assert distance(authors.sci(held("lowlight"), dark), Filter("lowlight", ops=ops, tile=300)(dark)) <= 0.51


def test_inpaint_fills_the_white_of_the_mask(cpu, held):
    path, pixels, mask = held("inpaint"), photo(150, 200), np.zeros((150, 200), np.uint8)
    apply = Filter("inpaint", ops=cpu)
    assert distance(apply(pixels, mask=mask), pixels) == 0
    mask[60:90, 80:120] = 255
    result = apply(pixels, mask=mask)
    assert distance(result, authors.migan(path, pixels, mask)) <= 1
    assert distance(result[:40], pixels[:40]) == 0 < distance(result, pixels) - 30


def test_video_matting_carries_its_state(cpu, held):
    path, frames = held("video-matting"), [data.astronaut()[:144, 140 + 4 * n : 300 + 4 * n] for n in range(3)]
    stream = Filter(path, ops=cpu).stream()
    for frame, expected in zip(frames, authors.video_matting(path, frames), strict=True):
        assert distance(stream(frame)[..., 0], expected) <= 0.51
