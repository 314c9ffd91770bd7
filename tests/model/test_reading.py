"""Files: every way to name one, external data, and damage."""

import os
import random as generator

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from pixelops import InferenceSession, InputError, ModelError, PixelOpsError
from tests.model.support import assert_close, one_node, parse, random

W = random(3, 4)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 48\n"


def weighted():
    return one_node("Add", 21, [np.zeros((3, 4), np.float32), W.tolist()])[0]


def assert_adds_weights(source, cpu):
    assert_close(InferenceSession(source, ops=cpu).run(None, {"x0": W}), [W + W])


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "folder" / "model.onnx"
    path.parent.mkdir()
    onnx.save(weighted(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


class BytesPath:
    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return os.fsencode(self.path)


@pytest.mark.parametrize("kind", [str, lambda path: path, BytesPath, lambda path: path.read_bytes(), onnx.load])
def test_sources(cpu, tmp_path, kind):
    onnx.save(weighted(), path := tmp_path / "modèle 1.onnx")
    assert_adds_weights(kind(path), cpu)


def test_a_proto_is_neither_changed_nor_followed(cpu):
    model = weighted()
    session = InferenceSession(model, ops=cpu)
    assert model == weighted()
    model.graph.initializer[0].raw_data = bytes(48)
    assert_close(session.run(None, {"x0": W}), [W + W])


def test_not_a_source(cpu):
    with pytest.raises(InputError, match="path, bytes or a ModelProto, not int"):
        InferenceSession(3, ops=cpu)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "empty"), (LFS_POINTER, "git lfs pull"), (b"<html>\n", "not an ONNX model")],
)
def test_bad_files_are_named_in_one_line(cpu, tmp_path, content, cause):
    path = tmp_path / "bad.onnx"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ModelError, match=rf"\A.*bad\.onnx.*{cause}.*\Z"):
        InferenceSession(path, ops=cpu)


def test_a_folder(cpu, tmp_path):
    with pytest.raises(ModelError, match=tmp_path.name):
        InferenceSession(tmp_path, ops=cpu)


def test_every_truncation_is_refused(cpu):
    model = weighted()
    model.opset_import.insert(0, helper.make_opsetid("ai.onnx.ml", 2))
    data = model.SerializeToString()
    for size in range(len(data)):
        with pytest.raises(ModelError):
            InferenceSession(data[:size], ops=cpu)


def test_damage_gives_only_our_own_errors(cpu):
    data = parse("""
        g (float[2, 3] x, bool c) => (float[?, ?] y) <float[3] w = {1, 2, 3}> {
            t = Transpose <perm = [1, 0]> (x)
            u = Einsum <equation = "ij,i->ij"> (t, w)
            y = If (c) <then_branch = a () => (float[?, ?] p) { p = Softmax <axis = 1> (u) },
                        else_branch = b () => (float[?, ?] q) { q = Cast <to = 1> (u) }>
        }""").SerializeToString()
    dice, refused = generator.Random(0), 0
    for _ in range(2000):
        damaged = bytearray(data)
        damaged[dice.randrange(len(data))] = dice.randrange(256)
        try:
            InferenceSession(damaged, ops=cpu).run(None, {"x": random(2, 3), "c": True})
        except PixelOpsError as error:
            assert str(error).isprintable()
            refused += 1
    assert refused > 1000


def test_external_data_is_found_from_any_working_folder(cpu, external, monkeypatch):
    assert_adds_weights(external, cpu)
    monkeypatch.chdir(external.parent)
    assert_adds_weights("model.onnx", cpu)


def test_external_data_in_a_cache_of_links(cpu, external, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for name, blob in (("model.onnx", "0a"), ("weights.bin", "1b")):
        (snapshot / name).symlink_to((external.parent / name).rename(external.parent / blob))
    assert_adds_weights(snapshot / "model.onnx", cpu)


@pytest.mark.parametrize("route", ["relative", "absolute", "link"])
def test_external_data_stays_in_the_models_folder(cpu, external, tmp_path, route):
    outside = (external.parent / "weights.bin").rename(tmp_path / "weights.bin")
    (external.parent / "link.bin").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    locations = {"relative": "../weights.bin", "absolute": str(outside), "link": "link.bin"}
    model.graph.initializer[0].external_data[0].value = locations[route]
    external.write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match="outside the model's folder"):
        InferenceSession(external, ops=cpu)


@pytest.mark.parametrize(("content", "cause"), [(None, "missing"), (bytes(47), "cut short"), (LFS_POINTER, "LFS")])
def test_bad_external_data(cpu, external, content, cause):
    (data := external.parent / "weights.bin").unlink()
    if content is not None:
        data.write_bytes(content)
    with pytest.raises(ModelError, match=rf"model\.onnx.*weights\.bin.*{cause}"):
        InferenceSession(external, ops=cpu)


def test_external_data_needs_a_path(cpu, external, monkeypatch):
    monkeypatch.chdir(external.parent)
    with pytest.raises(ModelError, match="Give the model's path"):
        InferenceSession(external.read_bytes(), ops=cpu)


@pytest.mark.parametrize("indices", [[1, 11], [[0, 1], [2, 3]]])
def test_sparse_initializers(cpu, indices):
    model = weighted()
    del model.graph.initializer[:]
    values, at = numpy_helper.from_array(np.float32([5, 7]), "x1"), numpy_helper.from_array(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, at, [3, 4]))
    dense = np.float32([[0, 5, 0, 0], [0, 0, 0, 0], [0, 0, 0, 7]])
    assert_close(InferenceSession(model, ops=cpu).run(None, {"x0": W}), [W + dense])
