"""Published models, and ones from onnxruntime's quantiser, against onnxruntime."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from pixelops import FallbackError, InferenceSession
from tests.model.support import assert_close, assert_like_onnxruntime, declarations, oracle, parse, random

IN_SHADERS = """acnet-hdn0 espcn-x3 lyt-net-lowlight mnist realesr-animevideov3 sci-lowlight selfie-segmentation
    squeezenet-fp16 style-unity waifu2x-upconv7-noise2 yolox-nano yunet"""
PARTLY_ON_THE_CPU = "gesture-lstm shufflenet-v2-int8"

# Its logits reach 14, where one step of float16 moves a probability by 0.8%, and onnxruntime rounds at other points.
TOLERANCES = {"squeezenet-fp16": 1e-2}


def feeds_for(shared, name):
    (entry,) = (e for e in json.loads((shared / "models/models.json").read_text()) if e["file"] == f"{name}.onnx")
    dice = np.random.default_rng(0)
    return {x["name"]: dice.uniform(x["low"], x["high"], x["shape"]).astype(x["dtype"]) for x in entry["inputs"]}


@pytest.mark.parametrize("name", IN_SHADERS.split() + PARTLY_ON_THE_CPU.split())
def test_published_model(ops, shared, name):
    on_gpu, before = ops.device_type == "gpu", getattr(ops, "draws", 0)
    strict, tolerance = on_gpu and name in IN_SHADERS.split(), TOLERANCES.get(name, 1e-4)
    path = shared / "models" / f"{name}.onnx"
    assert_like_onnxruntime(ops, path, feeds_for(shared, name), tolerance=tolerance, strict=strict)
    assert not on_gpu or ops.draws > before


@pytest.mark.parametrize("name", IN_SHADERS.split() + PARTLY_ON_THE_CPU.split())
def test_declarations(cpu, shared, name):
    path = shared / "models" / f"{name}.onnx"
    assert declarations(InferenceSession(path, ops=cpu)) == declarations(oracle(path))


def float_model():
    model = parse("""
        g (float[1,3,12,12] x) => (float[1,5] y) {
            c = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
            r = Relu(c)
            d = Conv <pads = [1, 1, 1, 1], group = 6> (r, w2)
            gate = Sigmoid(d)
            m = Mul(d, gate)
            a = Add(m, r)
            l = LeakyRelu(a)
            both = Concat <axis = 1> (l, r)
            p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (both)
            q = AveragePool <kernel_shape = [2, 2]> (p)
            mean = GlobalAveragePool(q)
            flat = Flatten(mean)
            e = Gemm <transB = 1> (flat, w3, b3)
            y = MatMul(e, w4)
        }""")
    shapes = {"w1": (6, 3, 3, 3), "b1": (6,), "w2": (6, 1, 3, 3), "w3": (7, 12), "b3": (7,), "w4": (7, 5)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(random(*s), name) for name, s in shapes.items())
    return model


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": random(1, 3, 12, 12, seed=seed)} for seed in range(8))

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_quantized_model(ops, tmp_path, form, per_channel):
    path, unsigned = tmp_path / "int8.onnx", quantization.QuantType.QUInt8
    # Without reduce_range, onnxruntime's own sums saturate on processors that lack VNNI.
    options = {"per_channel": per_channel, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(float_model(), path, weight_type=unsigned, **options)
    else:
        style = quantization.QuantFormat[form]
        quantization.quantize_static(float_model(), path, Samples(), style, activation_type=unsigned, **options)
    strict = form == "QDQ" and ops.device_type == "gpu"
    session, expected = InferenceSession(path, ops=ops, strict=strict), oracle(path)
    for seed in (0, 1):
        feeds = {"x": random(1, 3, 12, 12, seed=seed)}
        # A value that lies on a rounding boundary may fall either way: a step or two of the output's 255.
        assert_close(session.run(None, feeds), expected.run(None, feeds), 2 / 255)


def test_the_lstm_is_a_fallback(gpu, shared):
    session = InferenceSession(shared / "models/gesture-lstm.onnx", ops=gpu, strict=True)
    with pytest.raises(FallbackError, match="LSTM"):
        session.run(None, feeds_for(shared, "gesture-lstm"))
