import sys
import types

import numpy as np
import onnx
import pytest
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

from pixelops import Filter
from pixelops.cli.main import main
from pixelops.filters.recipes.catalogue import BUILT_IN, find_model
from pixelops.support.errors import ModelError, PixelOpsError
from samples.training.evaluate_restorers import DAMAGES, HELD_OUT, compressed, scores
from samples.training.pictures import PHOTOS
from tests.filters.networks import LOCAL, distance, photo, reference, save


def gaussian(pixels, deviation):
    return ndimage.gaussian_filter(pixels, deviation, mode="nearest", truncate=3, axes=(0, 1))


def sobel(pixels):
    return np.dstack(
        [np.hypot(*(ndimage.sobel(band, axis) for axis in (0, 1))) / 4 for band in pixels.transpose(2, 0, 1)]
    )


@pytest.mark.parametrize(
    ("name", "formula"),
    [("blur", lambda x: gaussian(x, 2)), ("sharpen", lambda x: 2 * x - gaussian(x, 1)), ("edges", sobel)],
)
def test_classic_filters(ops, name, formula):
    assert distance(Filter(name, ops=ops)(photo()), formula(photo().astype(float)).clip(0, 255)) <= 0.51


@pytest.mark.parametrize(("name", "level", "gain"), [("denoise", 20, 2.5), ("dejpeg", 10, 1), ("dejpeg", 50, 1)])
def test_restorers_beat_pillow_on_held_out_photos(cpu, name, level, gain):
    assert not {*HELD_OUT} & {*PHOTOS}
    restore = Filter(name, ops=cpu)
    _, pillow, model = np.transpose([scores(restore, DAMAGES[name][0], level, photo) for photo in HELD_OUT])
    assert np.mean(model - pillow) >= gain
    assert min(model - pillow) > 0


@pytest.mark.parametrize(("quality", "gain"), [(10, 1), (75, 0.5), (90, 0.2), (95, 0)])
@pytest.mark.parametrize("crop", [np.s_[:], np.s_[3:, 5:]], ids=["whole", "cropped"])
def test_dejpeg_helps_bad_and_good_files_on_and_off_the_grid(cpu, crop, quality, gain):
    clean = photo(203, 251)
    damaged = np.array(compressed(Image.fromarray(clean), quality))[crop]
    before, after = (peak_signal_noise_ratio(clean[crop], x) for x in (damaged, Filter("dejpeg", ops=cpu)(damaged)))
    assert after > before + gain


@pytest.mark.parametrize("tile", [None, 64])
@pytest.mark.parametrize(("name", "multiple"), [("denoise", 2), ("dejpeg", 8)])
def test_restorers_in_shaders(gpu, name, multiple, tile):
    height, width = 75, 251
    damaged = np.array(DAMAGES[name][0](Image.fromarray(photo(height, width)), 20))
    padded = np.pad(damaged, [(0, -height % multiple), (0, -width % multiple), (0, 0)], "edge")
    before, expected = gpu.draws, reference(find_model(name), padded)[:height, :width]
    assert distance(Filter(name, ops=gpu, tile=tile)(damaged), expected) <= 0.51
    assert gpu.draws > before


def test_the_command_lists_them(capsys):
    assert main(["models"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[: len(BUILT_IN)]] == list(BUILT_IN)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for huggingface_hub, which serves the folder that it gives and caches as that does: with links."""
    served, cache = tmp_path / "served", tmp_path / "cache"
    (served / "owner/repo/onnx").mkdir(parents=True)

    def hf_hub_download(repo_id, filename):
        blob, link = cache / "blobs" / str(hash(filename)), cache / "snapshot" / filename
        for path in (blob, link):
            path.parent.mkdir(parents=True, exist_ok=True)
        blob.write_bytes((served / repo_id / filename).read_bytes())
        link.symlink_to(blob)
        return str(link)

    monkeypatch.setitem(sys.modules, "huggingface_hub", types.SimpleNamespace(hf_hub_download=hf_hub_download))
    return served / "owner/repo/onnx"


def test_a_model_from_the_hub_comes_with_its_external_data(cpu, hub):
    path = save(hub, LOCAL["plain"][0])
    expected = reference(path, photo())
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    assert distance(Filter("hf:owner/repo/onnx/net.onnx", ops=cpu)(photo()), expected) <= 0.51


@pytest.mark.parametrize(
    ("name", "cause"),
    [("hf:owner/repo", "names no file"), ("hf:owner/repo/no.onnx", "Cannot fetch"), ("hf:a/b/../c.onnx", "outside")],
)
def test_what_the_hub_cannot_give(cpu, hub, name, cause):
    with pytest.raises(ModelError, match=cause):
        Filter(name, ops=cpu)


def test_the_hub_needs_its_extra(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(PixelOpsError, match=r"\[hub\]"):
        Filter("hf:owner/repo/net.onnx", ops=cpu)


def test_the_hubs_own_answer_is_shown(cpu, monkeypatch):
    def hf_hub_download(*_):
        raise OSError("Check your connection.") from OSError("404 Not Found\nFor more information, see elsewhere.")

    monkeypatch.setitem(sys.modules, "huggingface_hub", types.SimpleNamespace(hf_hub_download=hf_hub_download))
    with pytest.raises(ModelError, match=r"no.onnx': 404 Not Found. Check the name"):
        Filter("hf:owner/repo/no.onnx", ops=cpu)
