"""huggingface_hub itself, against a hub on localhost."""

import hashlib
import os
import sys
from functools import partial

import huggingface_hub
import onnx
import pytest

from pixelops import Filter, InferenceSession
from pixelops.support.errors import ModelError, PixelOpsError
from tests.filters.networks import LOCAL, distance, photo, reference, save
from tests.filters.server import serving
from tests.model.test_ncnn import UPSCALER, write

COMMITS = {"main": "a" * 40, "v1": "b" * 40, "refs%2Fpr%2F7": "b" * 40}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Gives the folders that owner/repo has at main and at v1."""

    def answer(path):
        _, repository, _, revision, file = path[1:].split("/", 4)
        commit = COMMITS.get(revision, revision)
        if repository == "gated":
            return 403, {"X-Error-Code": "GatedRepo", "X-Error-Message": "Access to it is restricted."}, b""
        if not (tmp_path / commit).is_dir():
            return 404, {"X-Error-Code": "RevisionNotFound", "X-Error-Message": f"Invalid rev id: {revision}"}, b""
        if not (tmp_path / commit / file).is_file():
            return 404, {"X-Error-Code": "EntryNotFound", "X-Error-Message": "Entry not found"}, b""
        data = (tmp_path / commit / file).read_bytes()
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(data).hexdigest()}, data

    folders = [tmp_path / COMMITS[name] / "onnx" for name in ("main", "v1")]
    for folder in folders:
        folder.mkdir(parents=True)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    with serving(answer) as address:
        local = partial(huggingface_hub.hf_hub_download, endpoint=address, cache_dir=tmp_path / "cache", token=False)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", local)
        yield folders


def with_external_data(folder, kind):
    path = save(folder, LOCAL[kind][0])
    expected = reference(path, photo())
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return expected


@pytest.mark.parametrize(("revision", "number"), [("", 0), ("@v1", 1), ("@refs/pr/7", 1), (f"@{'b' * 40}", 1)])
def test_a_revision_comes_with_its_own_external_data(cpu, hub, revision, number):
    expected = [with_external_data(folder, kind) for folder, kind in zip(hub, ("plain", "dilated"), strict=True)]
    assert distance(Filter(f"hf:owner/repo{revision}/onnx/net.onnx", ops=cpu)(photo()), expected[number]) <= 0.51


def test_an_ncnn_model_comes_with_its_weights(cpu, hub):
    expected = Filter(write(hub[0], *UPSCALER), ops=cpu)(photo())
    assert distance(Filter("hf:owner/repo/onnx/m.param", ops=cpu)(photo()), expected) == 0


def test_external_data_may_lie_in_the_shared_store_and_nowhere_else(cpu, hub, tmp_path):
    expected = with_external_data(hub[0], "plain")
    Filter("hf:owner/repo/onnx/net.onnx", ops=cpu)
    model = next((tmp_path / "cache").glob("*/snapshots/*/onnx/net.onnx"))
    blob = model.with_name("weights.bin").resolve()

    def move_to(folder):
        folder.mkdir(parents=True)
        blob.resolve().rename(folder / "data")
        blob.unlink(missing_ok=True)
        blob.symlink_to(os.path.relpath(folder / "data", blob.parent))

    move_to(tmp_path / "cache/blobs/ab")
    for name in "hf:owner/repo/onnx/net.onnx", model:
        assert distance(Filter(name, ops=cpu)(photo()), expected) <= 0.51
    move_to(tmp_path / "private")
    with pytest.raises(ModelError, match="outside the model's folder"):
        InferenceSession(model, ops=cpu)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf:owner/repo", "names no file"),
        ("hf:owner/repo/no.onnx", "404, Entry not found"),
        ("hf:owner/repo@v9/onnx/net.onnx", "404, Invalid rev id: v9"),
        ("hf:owner/gated/net.onnx", "403, Access to it is restricted. If.*log in"),
        ("hf:a/b/../c.onnx", "outside"),
    ],
)
def test_the_hubs_own_reason_is_shown(cpu, hub, name, cause):
    with pytest.raises(ModelError, match=cause):
        Filter(name, ops=cpu)


def test_the_hub_needs_its_extra(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(PixelOpsError, match=r"\[hub\]"):
        Filter("hf:owner/repo/net.onnx", ops=cpu)
