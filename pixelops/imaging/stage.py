"""One model of a filter, and what it takes and gives as a picture."""

from __future__ import annotations

import numpy as np

from pixelops.cpu.ops import CPUOps
from pixelops.errors import InputError, ModelError
from pixelops.imaging.builtin import find_model
from pixelops.imaging.planes import enlarge, luma, to_planes
from pixelops.session import InferenceSession
from pixelops.tensor import Tensor

FLOAT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}
PROBE_SIDE = 64


def probe_picture(width: int, height: int, channels: int) -> np.ndarray:
    """Gradients and hard edges, clear of black and white, as (height, width, channels) bytes."""
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    disc = np.hypot(x - 0.5, y - 0.5) < 0.3
    ramps = np.dstack(np.broadcast_arrays(x, y, (x + y) / 2))[..., :channels]
    return (25 + 205 * np.where(disc[..., None], 1 - ramps, ramps)).astype(np.uint8)


class Stage:
    """A model from NCHW planes in 0..1 to as many planes, a whole number of times as large. Others are refused."""

    def __init__(self, name: str, ops: CPUOps) -> None:
        self.name, self.ops = name, ops
        self._session = InferenceSession(find_model(name), ops=ops)
        self._read_signature()
        self.scale = self._probe()

    def __call__(self, planes: Tensor) -> Tensor:
        """Filter grey or RGB planes. Either kind stays what it is."""
        ops, (_, channels, height, width) = self.ops, planes.shape
        self._check_size(width, height)
        if channels == self.channels:
            return self._filter(planes)
        if channels == 1:
            return luma(ops, self._filter(ops.expand(planes, [1, 3, height, width])))
        brightness = luma(ops, planes)
        chroma = enlarge(ops, ops.sub(planes, brightness), self.scale)
        return ops.clip(ops.add(self._filter(brightness), chroma), 0.0, 1.0)

    def prepare(self, width: int, height: int) -> None:
        self._check_size(width, height)
        self._session.prepare({self._input: (1, self.channels, height, width)})

    def _read_signature(self) -> None:
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        if len(inputs) != 1:
            raise self._refusal(f"it has {len(inputs)} inputs")
        pictures = [output for output in outputs if not output.shape or len(output.shape) == 4]
        if len(pictures) != 1:
            raise self._refusal(f"it has {len(pictures)} picture outputs")
        (source,), (result,) = inputs, pictures
        if source.type not in FLOAT_TYPES or result.type not in FLOAT_TYPES:
            raise self._refusal(f"it takes {source.type} and gives {result.type}")
        sizes = [size if isinstance(size, int) and size > 0 else None for size in source.shape or [None] * 4]
        if len(sizes) != 4 or sizes[0] not in (1, None) or sizes[1] not in (1, 3, None) or sizes[3] in (1, 3):
            raise self._refusal(f"its input has shape {source.shape}")
        self._input, self._output, self._dtype = source.name, result.name, FLOAT_TYPES[source.type]
        self.channels, self._height, self._width = sizes[1] or 3, sizes[2], sizes[3]

    def _probe(self) -> int:
        """Run a known picture, to learn the scale and to see that a picture in 0..1 comes out."""
        width, height = self._width or PROBE_SIDE, self._height or PROBE_SIDE
        result = self._run(to_planes(self.ops, probe_picture(width, height, self.channels))).numpy()
        scale = max(result.shape[-1] // width, 1) if result.ndim else 1
        if result.shape != (1, self.channels, scale * height, scale * width):
            raise self._refusal(f"it turns shape {(1, self.channels, height, width)} into {result.shape}")
        # Sharpening overshoots and brightening saturates, so only a result that is far out counts.
        stray = np.mean((result < -0.25) | (result > 1.5)) > 0.2
        flat = np.ptp(result.clip(0, 1)) < 0.01
        if stray or flat or not np.isfinite(result).all():
            raise self._refusal(f"it turns a picture in 0..1 into values in {result.min():.3g}..{result.max():.3g}")
        return scale

    def _check_size(self, width: int, height: int) -> None:
        if self._width not in (None, width) or self._height not in (None, height):
            raise InputError(
                f"{self.name} takes only pictures of {self._width or 'any'}x{self._height or 'any'} pixels, "
                f"not {width}x{height}. Resize the picture, or export the model with a dynamic size."
            )

    def _run(self, planes: Tensor) -> Tensor:
        try:
            (result,) = self._session.run_tensors([self._output], {self._input: self.ops.cast(planes, to=self._dtype)})
        except (InputError, ModelError) as error:
            raise type(error)(f"{self.name} fails on a picture of shape {planes.shape}: {error}") from error
        return self.ops.cast(result, to=np.float32)

    def _filter(self, planes: Tensor) -> Tensor:
        ops, (_, channels, height, width) = self.ops, planes.shape
        result = self._run(planes)
        if result.shape != (1, channels, self.scale * height, self.scale * width):
            raise InputError(
                f"{self.name} turns a {width}x{height} picture into shape {result.shape}, which is not {self.scale} "
                "times its size. Crop the picture to a size that the model's strides divide."
            )
        # Clipping would hide NaN and infinity as black or white pixels.
        if not np.isfinite(ops.reduce_max(ops.abs(result)).numpy()).all():
            raise ModelError(f"{self.name} gives NaN or infinity for this picture. If the precision is fp16, try fp32.")
        return ops.clip(result, 0.0, 1.0)

    def _refusal(self, cause: str) -> ModelError:
        return ModelError(
            f"{self.name} cannot be a filter: {cause}. A filter takes one float NCHW picture in 0..1, grey or RGB, "
            "and gives one like it, a whole number of times as large. InferenceSession runs other models."
        )
