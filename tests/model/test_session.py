"""Feeds, results, and the surface that onnxruntime's clients use."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import pixelops
from pixelops import FallbackError, InferenceSession, InputError
from tests.model.support import assert_close, assert_like_onnxruntime, declarations, one_node, oracle, parse, random

X = random(2, 3)
MODEL = parse("""
    g (float[batch,3] x, int32 k, float[3] w) => (float[batch,3] y, int32 twice) <float[3] w = {1, 4, 9}> {
        root = Sqrt(w) y = Mul(x, root) twice = Add(k, k)
    }""")
Y = X * np.float32([1, 2, 3])


@pytest.mark.parametrize(
    "x",
    [X, X.tolist(), list(X), np.asfortranarray(X), X.repeat(2, 1)[:, ::2], X[::-1].copy()[::-1], X.astype(">f4")],
    ids=["array", "lists", "rows", "column-major", "strided", "reversed", "big-endian"],
)
def test_feeds_of_any_kind(ops, x):
    assert_close(InferenceSession(MODEL, ops=ops).run(None, {"x": x, "k": 4}), [Y, np.array(8, np.int32)])


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"x": X, "k": 1, "z": 1}, r"no input 'z'. Its inputs are \['x', 'k'\]"),
        ({"x": X}, "'k' is missing"),
        ({"x": X.astype(float), "k": 1}, r"'x' expects tensor\(float\) of shape \['batch', 3\], but got float64"),
        ({"x": X[0], "k": 1}, "rank 1 instead of 2"),
        ({"x": X.T, "k": 1}, "axis 1 must have size 3"),
        ({"x": [[1, 2, 3], [4]], "k": 1}, "does not make an array"),
        ({"x": None, "k": 1}, "but got NoneType"),
        ({"x": [["1", "2", "3"]], "k": 1}, "but got strings"),
        ({"x": X, "k": 1.5}, "int32 cannot hold"),
        ({"x": X, "k": 2**31}, "int32 cannot hold"),
        ([X, 1], "Expected a dict"),
    ],
)
def test_wrong_feeds_say_what_was_expected(cpu, feeds, message):
    with pytest.raises(InputError, match=message):
        InferenceSession(MODEL, ops=cpu).run(None, feeds)


def test_output_names(ops):
    session, feeds = InferenceSession(MODEL, ops=ops), {"x": X, "k": np.int32(1)}
    assert_close(session.run(("twice", "y", "y"), feeds), [np.array(2, np.int32), Y, Y])
    assert len(session.run([], feeds)) == 2
    for names, message in ((["root"], r"Its outputs are \['y', 'twice'\]"), ("y", "list of output names")):
        with pytest.raises(InputError, match=message):
            session.run(names, feeds)


def test_strings(ops):
    session = InferenceSession(parse("g (string[?] a, string b) => (string[?] y) { y = StringConcat(a, b) }"), ops=ops)
    for a in (["é", ""], np.array(["é", ""]), np.array(["é".encode(), b""], object)):
        assert_close(session.run(None, {"a": a, "b": "!"}), [np.array(["é!", "!"], object)])
    assert session.run(None, {"a": ["a\0"], "b": "b\0"})[0].tolist() == ["a\0b\0"]
    for a, message in (([b"\xff"], "not UTF-8"), ([1], "but got int"), (np.ones(2), "but got float")):
        with pytest.raises(InputError, match=message):
            session.run(None, {"a": a, "b": "!"})


def test_an_overridden_initializer_holds_for_one_run(ops):
    plain = {"x": X, "k": np.array(1, np.int32)}
    assert_like_onnxruntime(ops, MODEL, plain, plain | {"w": X[0] + 2}, plain | {"w": X[1] + 2}, plain)


def test_results_belong_to_the_caller(ops):
    model = parse("g (float[2,3] x) => (float[2,3] x, float[3,2] t, float[1] w) <float[1] w = {7}> {t = Transpose(x)}")
    session, x = InferenceSession(model, ops=ops), X.copy()
    for result in session.run(None, {"x": x}):
        result[...] = 0
    arrays, tensors = session.run(None, {"x": x}), session.run_tensors(None, {"x": x})
    x[...] = 0
    session.run_tensors(None, {"x": x})
    assert_close(arrays, [X, X.T, np.float32([7])])
    assert_close([tensor.numpy() for tensor in tensors], arrays)


def test_tensors_stay_on_their_device(ops):
    session = InferenceSession(parse("g (float[?,3] x) => (float[?,3] y) { y = Add(x, x) }"), ops=ops)
    session.prepare({"x": (2, 3)})
    (y,) = session.run_tensors(None, {"x": ops.tensor(X)})
    (z,) = session.run_tensors(None, {"x": y})
    assert z.device_type == ops.device_type
    assert_close([y.numpy(), z.numpy()], [2 * X, 4 * X])


def test_a_constant_tensor_is_an_ordinary_feed(ops):
    session = InferenceSession(one_node("Neg", 21, [X])[0], ops=ops)
    for x in (X, 2 * X):
        assert_close(session.run(None, {"x0": ops.constant(value=x)}), [-x])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({}, "declared as"), ({"x": (2, 4)}, "size 3"), ({"x": (-1, 3)}, "whole numbers"), ({"z": ()}, "no input 'z'")],
)
def test_prepare_checks_its_shapes(cpu, shapes, message):
    with pytest.raises(InputError, match=message):
        InferenceSession(MODEL, ops=cpu).prepare(shapes)


def test_threads_share_a_session(ops):
    session = InferenceSession(MODEL, ops=ops)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: session.run(["y"], {"x": X * n, "k": n})[0], range(16)))
    assert_close(results, [Y * n for n in range(16)])


def test_strict_names_the_node_every_time(gpu):
    model, feeds = one_node("Det", 21, [random(3, 3)])
    InferenceSession(model, ops=gpu).run(None, feeds)
    session = InferenceSession(model, ops=gpu, strict=True)
    for _ in range(2):
        with pytest.raises(FallbackError, match=r"Node 'node' \(Det\)"):
            session.run(None, feeds)


def test_strict_allows_shapes_constants_and_parameters(gpu):
    model = parse("""
        g (float[1,1,2,3] x, float[4] scales) => (float[?,?,?,?] y) <float[2,2] w = {1, 2, 3, 4}> {
            factor = Det(w) size = Size(x) count = Cast <to = 1> (size) k = Div(factor, count)
            big = Resize(x, "", scales) y = Mul(big, k)
        }""")
    runs, before = [{"x": X[None, None], "scales": np.float32([1, 1, n, 2])} for n in (2, 3)], gpu.draws
    assert_like_onnxruntime(gpu, model, *runs, strict=True)
    assert gpu.draws > before


def test_declarations_and_metadata_are_as_in_onnxruntime(cpu):
    model = parse("""
        name (double[n,?,3] a, seq(int8[2]) b, optional(bool[2]) c, string d, float16[2] w)
            => (double[n,?,3] y, float16[2] z) <float16[2] w = {0, 0}> { y = Neg(a) z = Identity(w) }""")
    model.producer_name, model.doc_string, model.domain, model.model_version = "maker", "about", "org", 3
    onnx.helper.set_model_props(model, {"character": "a\nb"})
    ours, theirs = InferenceSession(model, ops=cpu), oracle(model)
    assert declarations(ours) == declarations(theirs)
    for field, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), field)


def test_a_client_of_onnxruntime(monkeypatch):
    monkeypatch.setenv("PIXELOPS_DEVICE", "cpu")
    ort = pixelops
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.disable_prepacking", "1")
    providers = [("CUDAExecutionProvider", {"device_id": 0}), *ort.get_available_providers()]
    session = ort.InferenceSession(MODEL.SerializeToString(), sess_options=options, providers=providers)
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_session_options().get_session_config_entry("session.disable_prepacking") == "1"
    assert_close(session.run(output_names=["y"], input_feed={"x": X, "k": 1}, run_options=ort.RunOptions()), [Y])


def test_importing_loads_nothing_slow_and_every_name_exists():
    code = "import sys, pixelops; assert not {'numpy', 'onnx', 'moderngl'} & sys.modules.keys()\n"
    code += "from pixelops import *; assert not {'onnxruntime', 'onnx.reference'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_ort_values_and_bindings(ops):
    session = InferenceSession(
        parse("g (float[2,3] x) => (float[2,3] y, float[2,3] z) { y = Neg(x) z = Abs(x) }"), ops=ops
    )
    x, buffer = random(2, 3), np.zeros((2, 3), np.float32)
    [y] = session.run_with_ort_values(["y"], {"x": pixelops.OrtValue.ortvalue_from_numpy(x)})
    assert (y.shape(), y.device_name()) == ([2, 3], ops.device_type)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", y)
    binding.bind_output("z")
    binding.bind_ortvalue_output("y", pixelops.OrtValue.ortvalue_from_numpy(buffer))
    session.run_with_iobinding(binding)
    assert_close([*binding.copy_outputs_to_cpu(), buffer], [np.abs(x), x, x])
    binding.bind_cpu_input("x", x)
    x *= 2  # as in onnxruntime, a bound array is read at each run
    session.run_with_iobinding(binding)
    assert_close(binding.get_outputs()[1].numpy(), -x)
