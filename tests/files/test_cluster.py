import os
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from PIL import Image

from pixelops import Filter, PixelOpsError
from pixelops.batch.run import BatchError, filter_files
from tests.files.support import error, opened, smooth

ADDRESSES = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=2, **ADDRESSES) as cluster:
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


def on_workers(cluster, function, *arguments, count=2):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        return list(client.run(function, *arguments, workers=list(client.nthreads())[:count]).values())


def meddle(kind, detail):
    """Runs on the test's own workers, and first undoes any earlier meddling."""
    import pixelops
    from pixelops.batch import worker
    from pixelops.media.codecs.png import Png

    patch = vars(worker).setdefault("patch", pytest.MonkeyPatch())
    patch.undo()
    access, read, filter_pixels, open_filter = os.access, Png.read, Filter.__call__, Filter.__init__

    def crashing(self, file):
        if file.name.endswith(detail):
            os.kill(os.getpid(), signal.SIGKILL)
        return read(self, file)

    def slow(*arguments, **keywords):
        time.sleep(detail)
        return filter_pixels(*arguments, **keywords)

    def counted(*arguments, **keywords):
        with open(detail, "a") as file:
            file.write("1")
        open_filter(*arguments, **keywords)

    changes = {
        "blind": (os, "access", lambda path, mode: detail not in str(path) and access(path, mode)),
        "old": (pixelops, "__version__", detail),
        "crash": (Png, "read", crashing),
        "slow": (Filter, "__call__", slow),
        "count": (Filter, "__init__", counted),
    }
    if kind:
        patch.setattr(*changes[kind])


@pytest.fixture
def run(cluster, photos, models):
    def run(output="out", address=cluster.scheduler_address, **options):
        return filter_files(Filter(models["identity"], device="cpu"), "in", output, cluster=address, **options)

    yield run
    on_workers(cluster, meddle, None, None)


@pytest.mark.parametrize(
    ("kind", "detail", "cause"),
    [("blind", "/in/", "does not see"), ("blind", "/out/", "does not see"), ("old", "0.0.1", "has pixelops 0.0.1")],
)
def test_a_worker_that_cannot_do_the_batch_gets_none_of_it(cluster, run, kind, detail, cause):
    on_workers(cluster, meddle, kind, detail, count=1)
    with pytest.warns(UserWarning, match=f"is not used: it {cause}"):
        run()
    assert len(os.listdir("out")) == 16
    on_workers(cluster, meddle, kind, detail)
    with pytest.raises(PixelOpsError, match=f"cannot run the filter: it {cause}"):
        run(overwrite=True)
    assert len(os.listdir("out")) == 16


def test_a_file_that_crashes_workers_fails_alone(cluster, run):
    class Crashing(WorkerPlugin):  # so that workers which are restarted crash too
        def setup(self, worker):
            meddle("crash", "/11.png")

    with Client(cluster) as client:
        client.register_plugin(Crashing(), name="crashing")
        try:
            with pytest.raises(BatchError, match=r"^in/11\.png: 2 workers died while they had it\.$"):
                run()
        finally:
            client.wait_for_workers(2)
            client.unregister_worker_plugin("crashing")
    assert set(os.listdir("out")) == {f"{index}.png" for index in range(16) if index != 11}


def test_ctrl_c_stops_the_tasks_and_few_were_sent(cluster, run):
    def interrupt(_):
        sent.append(len(cluster.scheduler.tasks))
        raise KeyboardInterrupt

    sent = []
    on_workers(cluster, meddle, "slow", 0.3)
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    written = os.listdir("out")
    time.sleep(1)
    assert os.listdir("out") == written
    assert not any(name.startswith(".") for name in written)
    assert sent[0] <= 8


def test_two_batches_at_once_each_build_their_filter_once(cluster, run):
    on_workers(cluster, meddle, "count", os.path.abspath("built"))
    together = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: run(name, progress=lambda _: together.wait()), ["one", "two"]))
    assert (len(os.listdir("one")), len(os.listdir("two")), Path("built").read_text()) == (16, 16, "1111")


def test_losing_every_worker_ends_the_batch(run, monkeypatch):
    with LocalCluster(n_workers=1, threads_per_worker=1, **ADDRESSES) as small:

        def lose(_):
            monkeypatch.setattr("pixelops.batch.cluster.PATIENCE_SECONDS", 1)
            small.scale(0)
            small.sync(small._correct_state)

        with pytest.raises(BatchError, match="no worker left") as failure:
            run(address=small.scheduler_address, progress=lose)
    assert len(failure.value.outcomes) == 16
