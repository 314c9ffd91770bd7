import os
import signal
import socket
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from PIL import Image

from pixelops import Filter, PixelOpsError
from pixelops.batch.run import BatchError, filter_files
from tests.files.support import error, opened, smooth


@pytest.fixture(scope="module")
def cluster():
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=2, **addresses) as cluster:
        yield cluster


@pytest.fixture
def photos(folder):
    os.mkdir("in")
    for index in range(16):
        Image.fromarray(smooth(shift=index)).save(f"in/{index}.png")


def die_in_the_second_write(marker):
    """Runs on one of the test's own workers, which then kills itself with a file half written."""
    from pixelops.media.codecs.png import Png

    write, calls = Png.write, []

    def dying(self, picture, file, quality):
        calls.append(file)
        if len(calls) > 1:
            file.write(b"half")
            file.flush()
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        write(self, picture, file, quality)

    Png.write = dying


def count_contexts():
    import gc

    return sum(type(thing).__name__ == "GPUPixelOps" for thing in gc.get_objects())


def test_the_command_uses_one_context_on_each_worker(cluster, photos, command, capsys, gpu):
    assert command(f"in -o out --cluster {cluster.scheduler_address}", model="double", device="gpu") == 0
    assert f"16 files on 2 x {gpu.renderer}" in capsys.readouterr().err
    assert opened("out/15.png").size == (96, 64)
    with Client(cluster) as client:
        assert list(client.run(count_contexts).values()) == [1, 1]


def test_a_worker_killed_midway_costs_no_file(cluster, photos, models):
    Path("in/bad.png").write_bytes(Path("in/0.png").read_bytes()[:80])
    with Client(cluster) as client:
        client.run(die_in_the_second_write, os.path.abspath("killed"), workers=[cluster.workers[0].worker_address])
    with pytest.raises(BatchError, match=r"^in/bad\.png") as failure:
        filter_files(Filter(models["identity"], device="cpu"), "in", "out", cluster=cluster.scheduler_address)
    assert os.path.exists("killed")
    assert sum(not outcome.error for outcome in failure.value.outcomes) == 16
    assert set(os.listdir("out")) == {f"{index}.png" for index in range(16)}
    assert all(error(opened(f"out/{index}.png"), smooth(shift=index)) == 0 for index in range(16))


def test_an_address_with_no_scheduler(identity, photos, monkeypatch):
    monkeypatch.setattr("pixelops.batch.cluster.PATIENCE_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in ("nonsense://", f"127.0.0.1:{closed.getsockname()[1]}"):
            with pytest.raises(PixelOpsError, match="no Dask scheduler"):
                filter_files(identity, "in", "out", cluster=address)
