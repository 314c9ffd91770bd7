"""The cache on disk saves the next launch its planning, and can cost nothing but time."""

import errno
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from pixelops import GPUPixelOps, InferenceSession, register_operator
from pixelops.gpu.planning import best_plan as selection
from pixelops.ops.custom import CUSTOM_OPERATORS
from pixelops.support import disk_cache
from pixelops.support.disk_cache import DiskCache
from tests.model.support import assert_close, oracle, parse, random
from tests.plans.support import convolutions, detector, picture, watch


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PIXELOPS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def launch(gpu, monkeypatch):
    """Runs a model as a new process would, checks the result, and gives how many shaders it wrote."""
    costs = watch(monkeypatch)

    def run(model, feeds, precision="fp32", prepare=False):
        before, ops = costs["written"], GPUPixelOps(precision=precision, pool=gpu.pool)
        session = InferenceSession(model, ops=ops)
        if prepare:
            session.prepare({name: x.shape for name, x in feeds.items()})
        assert_close(session.run(None, feeds), oracle(model).run(None, feeds), 1e-4 if precision == "fp32" else 2e-2)
        assert ops.draws
        return costs["written"] - before

    return run


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_next_launch_plans_nothing_even_for_another_size(launch, folder):
    assert launch(convolutions(), picture(2, 20, 24))
    assert not launch(convolutions(), picture(3, 9, 31))
    weights = onnx.numpy_helper.to_array(max(convolutions().graph.initializer, key=lambda x: len(x.raw_data)))
    assert not any(weights.flat[100:104].tobytes() in path.read_bytes() for path in entries(folder))


def test_every_segment_is_kept(launch):
    feeds = {"x": random(1, 3, 32, 32)}
    assert launch(detector(), feeds) > 1 >= launch(detector(), feeds)  # which reads back any layout


def test_other_weights_another_precision_and_other_code_have_plans_of_their_own(launch, monkeypatch):
    feeds = picture(1, 8, 8)
    assert launch(convolutions(1), feeds) and launch(convolutions(2), feeds) and launch(convolutions(2), feeds, "fp16")
    monkeypatch.setattr(disk_cache, "_code_digest", lambda: b"another release")
    assert launch(convolutions(1), feeds)


def test_a_changed_data_file_is_another_model(launch, tmp_path):
    path = tmp_path / "model.onnx"
    for factor in 2, 3:
        model = parse("g (float[4] x) => (float[4] y) { y = Mul(x, c) }")
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([factor]), "c"))
        (tmp_path / "data").unlink(missing_ok=True)
        onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
        assert launch(str(path), {"x": random(4)})


def test_a_custom_operator_is_never_taken_from_the_cache(gpu, monkeypatch):
    model = parse("g (float[2] x) => (float[2] y) { y = mine.Scale(x) }", mine=1)
    for factor in 2, 3:
        register_operator("mine", "Scale", lambda x, factor=factor: x * factor, glsl=f"{{0}} * {factor}.0")
        (y,) = InferenceSession(model, ops=GPUPixelOps(pool=gpu.pool)).run(None, {"x": np.float32([1, 2])})
        del CUSTOM_OPERATORS["mine", "Scale"]
        assert y.tolist() == [factor, 2 * factor]


def test_prepare_is_paid_for_once(launch, monkeypatch):
    feeds = picture(1, 12, 12)
    assert launch(convolutions(), feeds, prepare=True)
    monkeypatch.setattr(selection, "make_plan", None)
    launch(convolutions(), feeds, prepare=True)
    assert not launch(convolutions(), feeds)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[:40] + data[:39:-1]])
def test_a_damaged_cache_is_replaced(launch, folder, damage):
    launch(convolutions(), picture(1, 8, 8))
    for path in entries(folder):
        path.write_bytes(damage(path.read_bytes()) + b" ")
    assert launch(convolutions(), picture(1, 8, 8)) and not launch(convolutions(), picture(1, 8, 8))


@pytest.mark.parametrize("fault", ["off", "a file", "read-only", "full"])
def test_a_cache_that_cannot_be_written_costs_only_time(launch, folder, monkeypatch, fault):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC if fault == "full" else errno.EROFS, "no")

    monkeypatch.chdir(folder.parent)
    if fault == "off":
        monkeypatch.setenv("PIXELOPS_CACHE", "off")
    elif fault == "a file":
        folder.write_text("mine")
    else:
        monkeypatch.setattr(*((os, "replace") if fault == "full" else (tempfile, "mkstemp")), refuse)
    assert launch(convolutions(), picture(1, 8, 8)) and launch(convolutions(), picture(1, 8, 8))
    assert entries(folder.parent) == [folder] * (fault == "a file")


def test_it_is_bounded_and_removes_only_its_own_oldest_entries(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 200_000)
    cache = DiskCache("")
    cache.write("first", bytes(5000))
    (entries(folder)[0].parent / "notes.txt").write_text("mine")
    for number in range(100):
        cache.write(str(number), bytes(5000))
        os.utime(cache._path(str(number)), (number, number))
        assert cache.read("first") and sum(path.stat().st_size for path in entries(folder)) <= 200_000
    assert cache.read("99") and not cache.read("0") and any(path.name == "notes.txt" for path in entries(folder))


def test_a_reader_sees_a_whole_entry_while_others_write():
    def work(number):
        cache = DiskCache("")
        cache.write("key", bytes([number]) * 100_000)
        return cache.read("key")

    with ThreadPoolExecutor(8) as threads:
        assert all(len(data) == 100_000 and len(set(data)) == 1 for data in threads.map(work, range(200)))
