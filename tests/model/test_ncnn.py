"""Each layer against ncnn itself, and files as they go wrong."""

import numpy as np
import pytest

from pixelops import Filter, InferenceSession
from pixelops.support.errors import ModelError
from tests.filters.authors import run_ncnn
from tests.filters.networks import distance, photo

X = np.random.default_rng(0).random((4, 10, 14), np.float32) - np.float32(0.3)
GATE = "Split 1 2 x a b; Pooling 1 1 a p 0=1 4=1; InnerProduct 1 1 p g 0=4 1=1 2=16 9=4"


def write(folder, layers, *arrays):
    """An array is a count of plain floats, or "f32 N", "f16 N" or "table N" for tagged ones."""
    lines = ["Input in 0 1 x"] + [
        line.strip().replace(" ", f" layer{number} ", 1) for number, line in enumerate(layers.split(";"))
    ]
    blobs = sum(int(line.split()[3]) for line in lines)
    (folder / "m.param").write_text(f"7767517\n{len(lines)} {blobs}\n" + "\n".join(lines) + "\n")
    dice, data = np.random.default_rng(1), b""
    for array in arrays:
        kind, count = ("", array) if isinstance(array, int) else array.split()
        values = dice.uniform(-0.3 if kind else 0.1, 0.4, 256 if kind == "table" else int(count))
        tag = {"": [], "f32": [0], "f16": [0x01306B47], "table": [1]}[kind]
        data += np.array(tag, "<u4").tobytes() + values.astype("<f2" if kind == "f16" else "<f4").tobytes()
        data += dice.bytes(int(count)) if kind == "table" else b""
        data += bytes(-len(data) % 4)
    (folder / "m.bin").write_bytes(data)
    return folder / "m.param"


def both(layer):
    return f"Split 1 2 x a b; Sigmoid 1 1 b c; {layer}"


CASES = [
    ("Convolution 1 1 x y 0=5 1=3 4=1 5=1 6=180 9=2 -23310=1,0.1", "f16 180", 5),
    ("Convolution 1 1 x y 0=3 1=3 11=2 2=2 12=1 3=2 13=1 4=2 14=0 15=1 16=3 6=72 9=1", "f32 72"),
    ("Convolution 1 1 x y 0=3 1=2 3=2 4=-233 6=48 9=3 -23310=2,-0.1,0.1", "table 48"),
    ("Convolution 1 1 x y 0=3 1=4 4=-234 6=192 9=6 -23310=2,0.3,0.4", "f32 192"),
    ("ConvolutionDepthWise 1 1 x y 0=6 1=3 4=1 5=1 6=108 7=2 9=5", "f16 108", 6),
    ("Deconvolution 1 1 x y 0=3 1=4 3=2 4=3 5=1 6=192", "f16 192", 3),
    ("Deconvolution 1 1 x y 0=5 1=3 3=2 4=1 18=1 6=180 9=4", "f32 180"),
    ("DeconvolutionDepthWise 1 1 x y 0=6 1=2 3=2 6=48 7=2", "f32 48"),
    (f"{GATE}; BinaryOp 2 1 b g y 0=2", "f16 16", 4),
    (f"{GATE}; Scale 2 1 b g y 0=-233", "f32 16", 4),
    (f"{GATE}; Flatten 1 1 g h; Reshape 1 1 h i 0=1 1=1 2=-1; BinaryOp 2 1 b i y 0=2", "f32 16", 4),
    ("InnerProduct 1 1 x y 0=3 2=1680", "f32 1680"),
    ("Pooling 1 1 x y 0=0 1=3 2=2",),
    ("Pooling 1 1 x y 0=1 1=3 2=2 3=1 5=1",),
    ("Pooling 1 1 x y 0=1 1=3 2=1 3=1 5=1 6=1",),
    ("Pooling 1 1 x y 0=0 4=1",),
    *((f"Interp 1 1 x y 0={mode} 1=2.0 2=1.5",) for mode in (1, 2, 3)),
    ("Interp 1 1 x y 0=3 1=0.5 2=0.5",),
    ("Interp 1 1 x y 0=2 3=13 4=20 6=1",),
    ("Split 1 2 x a b; Pooling 1 1 a c 1=2 2=2; Interp 2 1 c b y 0=2 5=1",),
    *((f"{kind} 1 1 x y 0=2 1={mode}",) for kind in ("PixelShuffle", "Reorg") for mode in (0, 1)),
    ("Crop 1 1 x y -23309=2,1,2 -23310=2,-2,-3 -23311=2,-2,-1",),
    ("Crop 1 1 x y -23309=1,1 -23310=1,3 -23311=1,0",),
    ("Crop 1 1 x y 0=1 1=2 2=0 3=5 4=6 5=-233",),
    ("Crop 1 1 x y 0=2 1=1 3=-233 4=-233 5=-233 6=3 7=2",),
    ("Split 1 2 x a b; Pooling 1 1 b c 1=5; Crop 2 1 a c y 0=2 1=2",),
    ("Slice 1 2 x a b -23300=2,1,-233 1=0; Concat 2 1 b a y",),
    ("Slice 1 2 x a b -23300=2,-233,-233 1=2; Concat 2 1 b a y 0=1",),
    *((f"Padding 1 1 x y 0=1 1=2 2=3 3=0 4={mode} 5=0.5",) for mode in range(3)),
    *((both(f"BinaryOp 2 1 a c y 0={kind}"),) for kind in (0, 1, 2, 3, 4, 5, 7, 9)),
    ("BinaryOp 1 1 x y 0=7 1=1 2=0.5",),
    *((both(f"Eltwise 2 1 a c y 0={kind}"),) for kind in (0, 1, 2, "1 -23301=2,0.2,1.0")),
    *((f"Sigmoid 1 1 x s; UnaryOp 1 1 s y 0={kind}",) for kind in range(17)),
    *((f"{kind} 1 1 x y",) for kind in ("TanH", "AbsVal", "Mish", "Swish", "ReLU", "HardSwish", "HardSigmoid", "GELU")),
    ("ReLU 1 1 x a 0=0.2; Clip 1 1 a b 0=-0.03 1=0.5; Dropout 1 1 b c 0=0.5; Noop 1 1 c y",),
    ("PReLU 1 1 x y 0=4", 4),
    ("Scale 1 1 x y 0=4 1=1", 4, 4),
    ("BatchNorm 1 1 x y 0=4 1=0.01", 4, 4, 4, 4),
    ("InstanceNorm 1 1 x y 0=4", 4, 4),
    ("MemoryData 0 1 k 0=1 1=1 2=4; BinaryOp 2 1 x k y 0=2", 4),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].split(";")[-1].strip())
def test_a_layer_gives_what_ncnn_does(cpu, tmp_path, case):
    path = write(tmp_path, *case)
    (result,) = InferenceSession(path, ops=cpu).run(None, {"x": X[None]})
    expected = run_ncnn(path, X)
    np.testing.assert_allclose(result.squeeze(), expected.squeeze(), atol=2e-4, rtol=1e-4, strict=True)


UPSCALER = "Convolution 1 1 x a 0=12 1=3 4=1 5=1 6=324 9=4; PixelShuffle 1 1 a y 0=2", "f16 324", 12


def test_either_file_names_a_filter_however_it_was_saved(ops, tmp_path):
    path = write(tmp_path, *UPSCALER)
    expected = run_ncnn(path, photo().transpose(2, 0, 1) / 255).transpose(1, 2, 0) * 255
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    for name in path, path.with_suffix(".bin"):
        assert distance(Filter(name, ops=ops, tile=40)(photo()), expected) <= 0.51


@pytest.mark.parametrize(
    ("suffix", "damage", "cause"),
    [
        (".bin", None, r"'m\.bin', are missing"),
        (".bin", lambda data: data[:-8], "cut short"),
        (".bin", lambda data: data + bytes(8), "another model"),
        (".bin", lambda data: b"\x38\x4b\x0d\0" + data[4:], "int8"),
        (".bin", lambda data: b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (".param", lambda data: b"<!DOCTYPE html>", "raw file"),
        (".param", lambda data: data[: data.rindex(b"Pixel")], "cut short"),
        (".param", lambda data: data.replace(b"PixelShuffle", b"Strange\x1b"), r"does not read: Strange\\x1b"),
        (".param", lambda data: data.replace(b"9=4", b"18=0.5"), "layer0.*parameter 18"),
        (".param", lambda data: data.replace(b"0=12", b"0=0"), "layer0.*damaged"),
        (".param", lambda data: data.replace(b"6=324", b"6=99999999999"), "cut short"),
        (".param", lambda data: data.replace(b"1 1 a y", b"1 1 z y"), "layer1.*damaged"),
    ],
)
def test_what_is_wrong_is_named(cpu, tmp_path, suffix, damage, cause):
    path = write(tmp_path, *UPSCALER)
    file = path.with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    with pytest.raises(ModelError, match=rf"m\.param.*{cause}"):
        Filter(path, ops=cpu)
