"""Fourier transforms, their windows, and mel filters."""

from __future__ import annotations

from typing import Any

import numpy as np

from pixelops import limits
from pixelops.ops.core.arguments import Flag, axis_of, dtype_of, expect_shape, replaced, require
from pixelops.ops.core.primitives import Primitives
from pixelops.ops.core.registry import host_operator
from pixelops.ops.core.views import Windows
from pixelops.ops.host.arrays import Array, floats, scalar, whole

FRAME_ELEMENTS = 1 << 20  # how many samples STFT transforms at a time


def from_pairs(x: Array) -> Array:
    """ONNX keeps a real part, and perhaps an imaginary one, along the last axis."""
    require(x.ndim > 1 and x.shape[-1] in (1, 2), f"Expected a signal whose last axis is 1 or 2 long, not {x.shape}.")
    parts = np.ascontiguousarray(floats(x))
    return (parts if x.shape[-1] == 1 else parts.view(np.result_type(parts, np.complex64)))[..., 0]


def to_pairs(z: Array) -> Array:
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z[..., None]


def spectrum(signal: Array, length: int, axis: int, onesided: int) -> Array:
    require(not (onesided and np.iscomplexobj(signal)), "A one-sided spectrum needs a real signal.")
    return np.fft.rfft(signal, length, axis) if onesided else np.fft.fft(signal, length, axis)


def cosine_window(size: Array, periodic: int, dtype: Any, *coefficients: float) -> Array:
    length = whole("size", size)
    limits.check_length(length, "elements in a window")
    angles = 2 * np.pi * np.arange(length) / (length if periodic else length - 1)
    return (np.cos(np.outer(angles, range(len(coefficients)))) @ coefficients).astype(dtype_of(dtype))


class Signal(Primitives):
    @host_operator("DFT")
    def dft(
        self,
        input: Array,
        dft_length: Array | None = None,
        axis: Array | None = None,
        *,
        inverse: Flag = 0,
        onesided: Flag = 0,
    ) -> Array:
        """Discrete Fourier transform along `axis`, by default the last before the real and imaginary parts."""
        signal = from_pairs(input)
        along = axis_of(-2 if axis is None else scalar("axis", axis), input.ndim)
        require(along < signal.ndim, "The last axis holds real and imaginary parts, and cannot be transformed.")
        natural = 2 * (input.shape[along] - 1) if inverse and onesided else input.shape[along]
        length = whole("dft_length", np.array(natural) if dft_length is None else dft_length, 1)
        limits.check_length(length, "elements in a transform")
        limits.check_size(replaced(input.shape, along, length))
        if not inverse:
            return to_pairs(spectrum(signal, length, along, onesided)).astype(input.dtype)
        restored = np.fft.irfft(signal, length, along) if onesided else np.fft.ifft(signal, length, along)
        return to_pairs(restored).astype(input.dtype)

    @host_operator("STFT")
    def stft(
        self,
        signal: Array,
        frame_step: Array,
        window: Array | None = None,
        frame_length: Array | None = None,
        *,
        onesided: Flag = 1,
    ) -> Array:
        """The spectrum of each windowed frame."""
        signal = signal[..., None] if signal.ndim == 2 else signal  # as PyTorch exports it
        expect_shape("signal", signal, "batch", "length", "parts")
        natural = signal.shape[1] if window is None else window.size
        length = whole("frame_length", np.array(natural) if frame_length is None else frame_length, 1)
        expect_shape("window", window, length)
        require(length <= signal.shape[1], f"A frame of {length} is longer than the signal, {signal.shape[1]}.")
        frames = Windows((length,), (whole("frame_step", frame_step, 1),), (1,)).numpy(from_pairs(signal))
        limits.check_size(frames.shape)
        # In float32, quiet bins cancel to exactly 0, and a vocoder that divides for their phase gets NaN.
        weights = (np.ones(length) if window is None else window).astype(np.float64)
        parts = np.array_split(frames, 1 + frames.size // FRAME_ELEMENTS, 1)
        return np.hstack([to_pairs(spectrum(p * weights, length, -1, onesided)).astype(signal.dtype) for p in parts])

    @host_operator("HannWindow")
    def hann_window(self, size: Array, *, output_datatype: Any = 1, periodic: Flag = 1) -> Array:
        """A raised cosine that falls to zero."""
        return cosine_window(size, periodic, output_datatype, 0.5, -0.5)

    @host_operator("HammingWindow")
    def hamming_window(
        self, size: Array, *, alpha: float = 0.54, beta: float = 0.46, output_datatype: Any = 1, periodic: Flag = 1
    ) -> Array:
        """A raised cosine, `alpha - beta * cos`."""
        return cosine_window(size, periodic, output_datatype, alpha, -beta)

    @host_operator("BlackmanWindow")
    def blackman_window(self, size: Array, *, output_datatype: Any = 1, periodic: Flag = 1) -> Array:
        """Blackman's three-term cosine window."""
        return cosine_window(size, periodic, output_datatype, 0.42, -0.5, 0.08)

    @host_operator("MelWeightMatrix")
    def mel_weight_matrix(
        self,
        num_mel_bins: Array,
        dft_length: Array,
        sample_rate: Array,
        lower_edge_hertz: Array,
        upper_edge_hertz: Array,
        *,
        output_datatype: Any = 1,
    ) -> Array:
        """Triangular filters, evenly spaced in mels, with one row per bin of a one-sided spectrum."""
        bands, length = whole("num_mel_bins", num_mel_bins), whole("dft_length", dft_length, 1)
        rate = whole("sample_rate", sample_rate, 1)
        low, high = scalar("lower_edge_hertz", lower_edge_hertz), scalar("upper_edge_hertz", upper_edge_hertz)
        require(0 <= low <= high <= rate / 2, f"Expected edges in order from 0 to {rate / 2} Hz, not {low} and {high}.")
        limits.check_length((length // 2 + 1) * (bands + 2), "filter weights")
        hertz = np.geomspace(700 + low, 700 + high, bands + 2, endpoint=False) - 700  # mels are linear in log(700 + f)
        edges = (length + 1) * hertz // rate
        left, centre, right = edges[:-2], edges[1:-1], edges[2:]
        bins = np.arange(length // 2 + 1)[:, None]
        slopes = np.where(bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre))
        return np.where(bins == centre, 1, np.fmax(slopes, 0)).astype(dtype_of(output_datatype))
