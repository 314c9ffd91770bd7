"""Small picture models of many kinds, with seeded weights, and onnxruntime's answers for them."""

import re

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper
from skimage import data

SAME = "Conv<pads=[1,1,1,1]>"
HALVE = "Conv<pads=[1,1,1,1], strides=[2,2]>"
FINISH = f"u = {SAME}(t, w_3_4_3) y = Sigmoid(u)"
CONSTANTS = {
    "twice": np.float32([1, 1, 2, 2]),
    "half": np.float32([1, 1, 0.5, 0.5]),
    "half_again": np.float32([1, 1, 1.5, 1.5]),
    "ones": np.ones(4, np.float32),
    "zeros": np.zeros(4, np.float32),
    "two_ones": np.ones(2, np.float32),
    "two_zeros": np.zeros(2, np.float32),
    "spatial": np.int64([2, 3]),
}


def ints(name, *values):
    return f"{name} = Constant<value_ints={list(values)}>()"


def save(folder, body, source="float[1,3,H,W] x", result="float[?,?,?,?] y", name="net.onnx", opset=17, **metadata):
    """A name such as w_4_3_5 stands for weights of shape (4, 3, 5, 5)."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {opset}]> g ({source}) => ({result}) {{ {body} }}'
    )
    random = np.random.default_rng(0)
    arrays = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", body)}
    for weights, *sizes in sorted(set(re.findall(r"\b(w_(\d+)_(\d+)_(\d+)\w*)", body))):
        outputs, inputs, side = map(int, sizes)
        arrays[weights] = np.float32(random.normal(0, 2 / side / inputs**0.5, (outputs, inputs, side, side)))
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in arrays.items())
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, folder / name)
    return folder / name


def reference(path, pixels, gain=1, offset=0):
    """The result of an NCHW model, at any size, as floats in 0..255."""
    model = onnx.load(path)
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.ClearField("shape")
    model.graph.ClearField("value_info")
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    planes = np.float32(np.atleast_3d(pixels) / 255 * gain + offset).transpose(2, 0, 1)[None]
    first, *others = session.get_inputs()
    zeros = {arg.name: np.zeros((1, 128, 1, 1), np.float32) for arg in others}  # a JPEG's tables, not known
    result = session.run(None, {first.name: planes, **zeros})[-1]
    return ((result[0].transpose(1, 2, 0) - offset) / gain).clip(0, 1) * 255


def photo(height=75, width=101):
    return data.astronaut()[30 : 30 + height, 120 : 120 + width].copy()


def distance(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).max()


def resized(mode, factors, extra=""):
    return f'a = {SAME}(x, w_4_3_3) t = Resize<mode="{mode}" {extra}>(a, , {factors}) {FINISH}'


def gated(pool):
    return f"a = {SAME}(x, w_4_3_3) s = {pool} g = Conv(s, w_4_4_1) t = Mul(a, g) {FINISH}"


# Models that tiles can follow exactly, with their scale, size multiple, eaten border and overlap.
LOCAL = {
    "plain": (f"t = {SAME}(x, w_4_3_3) {FINISH}", 1, 1, 0, 4),
    "unpadded": ("t = Conv(x, w_4_3_5) u = Conv(t, w_3_4_3) y = Sigmoid(u)", 1, 1, 3, 6),
    "dilated": (f"t = Conv<pads=[4,4,4,4], dilations=[4,4]>(x, w_4_3_3) {FINISH}", 1, 1, 0, 10),
    "lopsided": (f"t = Conv<pads=[0,3,3,0]>(x, w_4_3_4) {FINISH}", 1, 1, 0, 5),
    "shuffle": (f"a = {SAME}(x, w_36_3_3) t = DepthToSpace<blocksize=3>(a) {FINISH}", 3, 1, 0, 3),
    "unshuffle": (
        f"a = SpaceToDepth<blocksize=2>(x) b = {SAME}(a, w_16_12_3) t = DepthToSpace<blocksize=2>(b) {FINISH}",
        *(1, 2, 0, 6),
    ),
    "transposed": (f"t = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(x, w_3_4_4) {FINISH}", 2, 1, 0, 2),
    "u-net": (
        f"""a = {SAME}(x, w_4_3_3) b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a) c = {HALVE}(b, w_4_4_3)
        d = Resize<mode="linear">(c, , twice) e = Add(d, b) f = Resize(e, , twice) g = Concat<axis=1>(f, a)
        t = {SAME}(g, w_4_8_3) {FINISH}""",
        *(1, 4, 0, 20),
    ),
    "averaged": (f"a = {SAME}(x, w_4_3_3) t = AveragePool<kernel_shape=[5,5], pads=[2,2,2,2]>(a) {FINISH}", 1, 1, 0, 8),
    "cubic": (resized("cubic", "twice"), 2, 1, 0, 7),
    "shrunk": (resized("linear", "half"), 0.5, 2, 0, 8),
    "fractional": (resized("linear", "half_again"), 1.5, 2, 0, 6),
    "reflected": (
        f'{ints("p", 0, 0, 2, 2, 0, 0, 2, 2)} a = Pad<mode="reflect">(x, p) t = Conv(a, w_4_3_5) {FINISH}',
        1,
        1,
        0,
        6,
    ),
    "instance norm": (
        f"""a = {HALVE}(x, w_4_3_3) b = InstanceNormalization(a, ones, zeros) c = Relu(b) d = Resize(c, , twice)
        e = {SAME}(d, w_4_4_3) t = InstanceNormalization(e, ones, zeros) {FINISH}""",
        *(1, 2, 0, 6),
    ),
    "group norm": (
        f"""a = {SAME}(x, w_4_3_3) {ints("groups", 1, 2, -1)} b = Reshape(a, groups) s = Shape(a)
        c = InstanceNormalization(b, two_ones, two_zeros) t = Reshape(c, s) {FINISH}""",
        *(1, 1, 0, 4),
    ),
    "mean gate": (gated("GlobalAveragePool(a)"), 1, 1, 0, 4),
    "max gate": (gated("GlobalMaxPool(a)"), 1, 1, 0, 4),
    "norm gate": (
        gated("ReduceL2<axes=[2,3]>(a)")
        .replace("Mul(a, g)", "Div(a, s)")
        .replace("u =", "k = Constant<value_float=40.0>() v = Mul(t, k) u =")
        .replace("(t, w_3", "(v, w_3"),
        1,
        1,
        0,
        4,
    ),
}
# Models in which a pixel depends on the whole picture, or on its size.
GLOBAL = {
    "aligned corners": resized("linear", "twice", ', coordinate_transformation_mode="align_corners"'),
    "row means": f"a = {SAME}(x, w_4_3_3) m = ReduceMean<axes=[3]>(a) t = Add(a, m) {FINISH}",
    "sum over size": f"""s = ReduceSum(x, spatial) n = Size(x) f = Cast<to=1>(n) m = Div(s, f) a = Sub(x, m)
        t = {SAME}(a, w_4_3_3) {FINISH}""",
    "mirror": f"""{ints("back", -1)} {ints("end", -9999)} {ints("axis", 3)} a = Slice(x, back, end, axis, back)
        t = {SAME}(a, w_4_3_3) {FINISH}""",
}


def baked(side, body):
    """`body`, for one size alone."""
    return f"{ints('shape', 1, 3, side, side)} fixed = Reshape(x, shape) {body.replace('(x,', '(fixed,')}"
