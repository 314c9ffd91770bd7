"""`pixelops run` and `pixelops inspect`."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from pixelops.cli.main import main
from tests.model.support import assert_close, parse, random

X = random(3, 3)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PIXELOPS_DEVICE", raising=False)
    text = "g (float[n,m] x) => (float[?,?] y, float file) { s = Shape(x) t = Relu(x) y = Reshape(t, s) file = Det(x) }"
    onnx.save(parse(text), "model.onnx")
    np.save("x.npy", X)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(("feed", "device"), [("x=x.npy", "gpu"), ("x.npy", "cpu")])
def test_run(feed, device):
    assert main(["run", "model.onnx", "--device", device, feed, "-o", "out.npz"]) == 0
    with np.load("out.npz") as out:
        assert_close([out["y"], out["file"]], [np.maximum(X, 0), np.array(np.linalg.det(X))])


def test_run_writes_every_type_without_pickle():
    text = """g (float[3,3] "a=b") => (string[3,3] text, bfloat16[3,3] half, seq(float[1,3]) rows) {
        text = Cast <to = 8> ("a=b") half = Cast <to = 16> ("a=b") rows = SplitToSequence("a=b") }"""
    onnx.save(parse(text), "model.onnx")
    assert main(["run", "model.onnx", "a=b=x.npy", "-o", "out.npz", "--device", "cpu"]) == 0
    with np.load("out.npz", allow_pickle=False) as out:
        assert_close([out["text"].astype(np.float32), out["half"], out["rows.2"]], [X, X, X[2:]], 2**-8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.onnx x.npy -o new.npz", "absent.onnx"),
        ("model.onnx x=absent.npy -o new.npz", "absent.npy"),
        ("model.onnx x=pickled.npy -o new.npz", "pickled.npy"),
        ("model.onnx x=short.npy -o new.npz", "short.npy"),
        ("model.onnx z=x.npy -o new.npz", "a name from ['x']"),
        ("model.onnx x.npy x.npy -o new.npz", "twice"),
        ("model.onnx -o new.npz", "'x' is missing"),
        ("model.onnx x.npy -o old.npz", "--overwrite"),
        ("model.onnx x.npy -o old.npz --overwrite --strict", "(Det)"),
        ("model.onnx x.npy -o linked.npz --overwrite", "one of the inputs"),
        ("model.onnx x.npy -o model.onnx --overwrite", "one of the inputs"),
        ("model.onnx x.npy -o absent/new.npz", "folder"),
    ],
)
def test_a_failed_run_says_why_and_changes_nothing(capsys, arguments, message):
    np.save("pickled.npy", np.array([{}]))
    Path("short.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    Path("old.npz").write_bytes(b"precious")
    os.link("x.npy", "linked.npz")
    before = files()
    assert main(["run", *arguments.split(), "--device", "gpu"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert files() == before


def inspected(capsys, *arguments):
    assert main(["inspect", "model.onnx", *arguments]) == 0
    return capsys.readouterr().out


def test_inspect_tells_what_runs_where(capsys):
    report = json.loads(inspected(capsys, "--json", "--shape", "x=4,4"))
    assert report["inputs"] == [{"name": "x", "type": "tensor(float)", "shape": ["n", "m"]}]
    assert report["operators"] == {"Shape": 1, "Relu": 1, "Reshape": 1, "Det": 1}
    places = {node["op_type"]: node["where"] for node in report["nodes"]}
    assert places == {"Shape": "folded", "Relu": "gpu", "Reshape": "gpu", "Det": "cpu"}
    assert report["draws"] >= 1
    assert report["memory_bytes"] >= 4 * 4 * 4
    assert "Det: it is written in NumPy" in inspected(capsys, "--shape", "x=4x4")


def test_inspect_without_a_trace(capsys):
    assert "give others with --shape" in inspected(capsys)
    assert "Every node runs in NumPy" in inspected(capsys, "--device", "cpu")
    assert main(["inspect", "model.onnx", "--shape", "x=4"]) == 1


def test_inspect_escapes_names(capsys):
    model = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "\x1b[2Jx"
    onnx.save(model, "model.onnx")
    assert "\x1b" not in inspected(capsys) + inspected(capsys, "--json")
