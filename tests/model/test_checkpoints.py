"""PyTorch's checkpoints. Converting needs the `torch` extra, which is too large for `make test`."""

import hashlib
import sys

import numpy as np
import pytest

from pixelops import Filter
from pixelops.support.errors import ModelError, PixelOpsError
from tests.filters.networks import LOCAL, distance, photo, reference, save


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("PIXELOPS_MODELS", str(tmp_path / "models"))
    return tmp_path / "models"


@pytest.fixture
def torch():
    pytest.importorskip("spandrel", reason="needs pip install '.[torch]'")
    import torch

    torch.manual_seed(0)
    return torch


def test_a_stored_conversion_needs_no_pytorch(cpu, tmp_path, models, monkeypatch):
    monkeypatch.setitem(sys.modules, "spandrel", None)
    (tmp_path / "4x.pth").write_bytes(b"weights")
    with pytest.raises(PixelOpsError, match=r"\.pth model needs spandrel.*\[torch\]"):
        Filter(tmp_path / "4x.pth", ops=cpu)
    (models / "converted").mkdir(parents=True)
    stored = save(models / "converted", LOCAL["plain"][0], name=f"{hashlib.sha256(b'weights').hexdigest()}.onnx")
    assert distance(Filter(tmp_path / "4x.pth", ops=cpu)(photo()), reference(stored, photo())) <= 0.51


def small_network(kind):
    from spandrel.architectures import ESRGAN, SPAN, Compact, SwinIR

    if kind == "SwinIR":
        sizes = {"embed_dim": 12, "depths": [2], "num_heads": [2], "window_size": 8, "img_size": 64}
        return SwinIR.SwinIR(upscale=2, upsampler="pixelshuffledirect", **sizes)
    return {
        "Compact": lambda: Compact.Compact(num_feat=8, num_conv=2, upscale=2),
        "ESRGAN": lambda: ESRGAN.ESRGAN(num_filters=8, num_blocks=1, scale=4),
        "SPAN": lambda: SPAN.SPAN(num_in_ch=3, num_out_ch=3, feature_channels=8, upscale=2, norm=False),
    }[kind]()


KINDS = [("Compact", ".safetensors"), ("ESRGAN", ".pth"), ("SPAN", ".pth"), ("SwinIR", ".pth")]


@pytest.mark.parametrize(("kind", "suffix"), KINDS)
def test_a_checkpoint_gives_what_spandrel_does_and_is_converted_once(cpu, torch, tmp_path, monkeypatch, kind, suffix):
    import spandrel
    from safetensors.torch import save_file

    path, weights = tmp_path / f"model{suffix}", small_network(kind).state_dict()
    save_file(weights, path) if suffix == ".safetensors" else torch.save({"params_ema": weights}, path)
    pixels = np.float32(photo(40, 56) / 255)
    expected = spandrel.ModelLoader().load_from_file(path).eval()(torch.from_numpy(pixels).permute(2, 0, 1)[None])
    for _ in range(2):
        result = Filter(path, ops=cpu, input_range="0..1", output_range="0..1")(pixels)
        assert distance(result, expected[0].permute(1, 2, 0).numpy()) < 1e-4
        monkeypatch.setitem(sys.modules, "spandrel", None)


def test_only_weights_are_loaded(cpu, torch, tmp_path):
    class Marking:
        def __reduce__(self):
            return open, (str(tmp_path / "mark"), "w")

    torch.save({"weights": Marking()}, tmp_path / "code.pth")
    with pytest.raises(ModelError, match=r"code\.pth.*holds code"):
        Filter(tmp_path / "code.pth", ops=cpu)
    assert not (tmp_path / "mark").exists()
    torch.save({"layer.weight": torch.zeros(3)}, tmp_path / "other.pth")
    with pytest.raises(ModelError, match="does not know its architecture"):
        Filter(tmp_path / "other.pth", ops=cpu)
