import os
import subprocess

import moderngl
import pytest

from pixelops import GPUPixelOps
from pixelops.gl.current import current, switch
from pixelops.gl.guest import Guest
from tests.devices import PoisonedPool
from tests.hosts.support import write_model


@pytest.fixture(scope="session")
def display():
    """An X server of our own."""
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-noreset"]
    server = subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        number = int(pipe.readline())
    yield {"DISPLAY": f":{number}", "SDL_VIDEODRIVER": "x11", "SDL_AUDIODRIVER": "dummy", "PIXELOPS_GL": ""}
    server.terminate()
    server.wait()


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "lopsided.onnx")


@pytest.fixture(scope="module")
def host():
    """An application's moderngl context, which stays current."""
    context = moderngl.create_context(standalone=True, backend="egl")
    yield context
    switch(current(), None)
    context.release()


@pytest.fixture(scope="module")
def attached(host):
    context = Guest(host)
    yield GPUPixelOps(pool=PoisonedPool(context))
    context.close()
