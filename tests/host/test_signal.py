import numpy as np
import pytest

from tests.host.oracle import agree, f32, i64, normal


@pytest.mark.parametrize(("parts", "inverse", "onesided"), [(1, 0, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0), (2, 1, 1)])
@pytest.mark.parametrize("length", [None, 5, 16])
def test_dft(cpu, rng, parts, inverse, onesided, length):
    inputs = normal(rng, 2, 9, 3, parts), length and i64(length), i64(1)
    cropped = inverse and onesided and length == 5  # onnxruntime keeps bins that so short a signal cannot have
    agree(cpu, "DFT", *inputs, inverse=inverse, onesided=onesided, reference=cropped, tolerance=1e-4)


@pytest.mark.parametrize("onesided", [0, 1])
def test_stft(cpu, rng, onesided):
    agree(cpu, "STFT", normal(rng, 2, 90, 1), i64(7), normal(rng, 16), onesided=onesided, tolerance=1e-4)


def test_stft_of_a_signal_that_takes_several_parts(cpu, rng):
    agree(cpu, "STFT", normal(rng, 1, 20_000, 1), i64(2), None, i64(128), tolerance=1e-4)


def test_stft_keeps_the_quiet_bins_of_a_steady_signal(cpu):
    signal, window = np.full((1, 20, 1), 0.3, np.float32), np.hanning(21)[:-1].astype(np.float32)
    angles = 2 * np.pi * np.outer(range(11), range(20)) / 20
    expected = np.cos(angles) @ (signal.ravel().astype(np.float64) * window)
    np.testing.assert_allclose(cpu.stft(signal, i64(5), window).numpy()[0, 0, :, 0], expected, rtol=1e-5, atol=1e-13)


@pytest.mark.parametrize("op_type", ["HannWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(cpu, op_type, periodic):
    agree(cpu, op_type, i64(33), periodic=periodic)


@pytest.mark.parametrize(("bands", "length", "rate"), [(80, 400, 16000), (40, 511, 22050), (128, 2048, 44100)])
@pytest.mark.parametrize("low", [0, 125])
def test_mel_weight_matrix(cpu, bands, length, rate, low):
    [matrix] = agree(cpu, "MelWeightMatrix", i64(bands), i64(length), i64(rate), f32(low), f32(7600))
    np.testing.assert_array_equal(matrix.max(0), 1)
