"""Models as their authors exported them, against onnxruntime run with the conventions that they document."""

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from skimage import data

from pixelops import Filter
from tests.filters.networks import distance, photo, reference

pytestmark = pytest.mark.filterwarnings("ignore:.*probe picture")


@pytest.fixture
def model(shared):
    return lambda name: next((shared / "models").glob(f"{name}*.onnx"))


def run_channels_last(path, values):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: np.float32(values)[None]})[0][0]


@pytest.mark.parametrize(
    ("name", "channels", "pads", "gain"),
    [
        ("acnet", 1, (0, 0), 1),
        ("waifu2x", 3, (7, 7), 1),
        ("realesr", 3, (0, 0), 1),
        ("style-unity", 3, (0, 1), 255),
    ],
)
def test_no_flags_are_needed_whole_or_tiled(cpu, model, name, channels, pads, gain):
    pixels = photo(*(151, 163) if gain > 1 else (43, 59))[..., :channels]
    result = Filter(model(name), ops=cpu)(pixels)
    expected = reference(model(name), np.pad(pixels, [pads, pads, (0, 0)], "edge"), gain)
    assert distance(result, expected[: result.shape[0], : result.shape[1]]) <= 0.52
    assert distance(Filter(model(name), ops=cpu, tile=24)(pixels), result) <= 1


def test_espcn_is_tiled_at_its_baked_size(cpu, model):
    pixels = photo(224, 301)[..., :1]
    result = Filter(model("espcn"), ops=cpu)(pixels)
    assert distance(result[:, :650], reference(model("espcn"), pixels[:, :224])[:, :650]) <= 0.52
    assert distance(result[:, -650:], reference(model("espcn"), pixels[:, -224:])[:, -650:]) <= 0.52


def test_selfie_segmentation_gives_a_mask(cpu, model):
    picture = Image.fromarray(data.astronaut()[:301, :477])
    small = np.asarray(picture.resize((256, 144), Image.Resampling.BICUBIC))
    expected = Image.fromarray(run_channels_last(model("selfie"), small / 255)[..., 0] * 255).resize(picture.size)
    assert np.abs(np.asarray(Filter(model("selfie"), ops=cpu)(picture)) - np.asarray(expected)).mean() < 1


def test_sci_gives_its_second_output_with_or_without_its_recipe(cpu, model, tmp_path):
    dark, unknown = photo() // 6, onnx.load(model("sci"))
    unknown.doc_string = "Another checksum."
    onnx.save(unknown, tmp_path / "sci.onnx")
    for path in model("sci"), tmp_path / "sci.onnx":
        assert distance(Filter(path, ops=cpu)(dark), reference(path, dark)) <= 0.52


@pytest.mark.parametrize("flags", [{}, {"input_range": "-1..1"}])
def test_lyt_net_is_signed(cpu, model, flags):
    dark = photo(240, 320) // 6
    expected = (run_channels_last(model("lyt"), dark / 127.5 - 1) + 1) * 127.5
    assert distance(Filter(model("lyt"), ops=cpu, **flags)(dark), expected) <= 0.6


def test_ffdnet_takes_its_noise_level(ops, shared):
    path, pixels = shared / "catalogue/ffdnet-sigma.onnx", photo(32, 40)
    feeds = {"image": np.float32(pixels / 255).transpose(2, 0, 1)[None], "sigma": np.full((1, 1, 1, 1), 0.1, "f4")}
    expected = onnxruntime.InferenceSession(path).run(None, feeds)[0][0].transpose(1, 2, 0).clip(0, 1) * 255
    assert distance(Filter(path, ops=ops, inputs={"sigma": 0.1})(pixels), expected) <= 0.51
