"""Converts a PyTorch checkpoint to ONNX, once. spandrel tells the architecture from the weights' names and shapes."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import Any

from pixelops.support.atomic import atomic_write
from pixelops.support.checksums import sha256_of
from pixelops.support.errors import ModelError
from pixelops.support.extras import require
from pixelops.support.folders import models_folder

SUFFIXES = (".pth", ".pt", ".ckpt", ".safetensors")
FIXED_SIDE = 256  # for an architecture whose export holds for one size alone


def converted(path: Path) -> bytes:
    """The stored conversion needs no PyTorch, so later runs start quickly."""
    stored = models_folder() / "converted" / f"{sha256_of(path)}.onnx"
    if stored.is_file():
        return stored.read_bytes()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter doubts every branch; `_follows_the_size` settles that
        data = _exported(_recognised(path))
    try:
        stored.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(stored) as file:
            file.write(data)
    except OSError as error:
        warnings.warn(f"{path.name} is converted each time: {stored.parent}: {error.strerror}.", stacklevel=2)
    return data


def _recognised(path: Path) -> Any:
    spandrel, torch = (require(module, "torch", f"A {path.suffix} model") for module in ("spandrel", "torch"))
    try:
        if path.suffix.lower() == ".safetensors":
            weights = require("safetensors.torch", "torch", "A .safetensors model").load_file(path)
        else:  # spandrel's own loader would run TorchScript
            weights = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # pickle's, zip's and safetensors' errors have no common base
        raise ModelError(
            "It is damaged, or holds code besides its weights, which pixelops never runs. "
            "Download it again, or save its state_dict alone."
        ) from error
    try:
        return spandrel.ModelLoader().load_from_state_dict(weights).eval()
    except Exception as error:
        raise ModelError("spandrel does not know its architecture. Use its author's ONNX export.") from error


def _exported(found: Any) -> bytes:
    import torch

    class Whole(torch.nn.Module):
        """With what spandrel does around the network, such as changing the range."""

        def __init__(self) -> None:
            super().__init__()
            self.network = found.model.float()

        def forward(self, *pictures: Any) -> Any:
            return found._call_fn(self.network, *pictures)

    def sample(height: int, width: int) -> tuple[Any, ...]:
        needs, dice = found.size_requirements, torch.Generator().manual_seed(0)
        size = [-(-max(side, needs.minimum) // needs.multiple_of) * needs.multiple_of for side in (height, width)]
        picture = torch.rand(1, found.input_channels, *size, generator=dice)
        return (picture, (picture[:, :1] > 0.8).float()) if found.purpose == "Inpainting" else (picture,)

    model, file = Whole().eval(), io.BytesIO()
    try:
        with torch.no_grad():
            given = sample(64, 96)
            free = not found.size_requirements.square and _follows_the_size(model, given, sample(160, 128))
            given = given if free else sample(FIXED_SIDE, FIXED_SIDE)
            names = ["picture", "mask"][: len(given)]
            axes = {name: {2: "height", 3: "width"} for name in names if free}
            torch.onnx.export(model, given, file, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)  # type: ignore[arg-type, unused-ignore]
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(f"PyTorch cannot export this {found.architecture.name} model to ONNX: {cause}.") from error
    return file.getvalue()


def _follows_the_size(model: Any, given: tuple[Any, ...], other: tuple[Any, ...]) -> bool:
    """Whether a trace at one size, which is what the exporter writes down, is right at another."""
    import torch

    try:
        return bool(torch.allclose(torch.jit.trace(model, given, check_trace=False)(*other), model(*other), atol=1e-3))
    except RuntimeError:
        return False
