import os
import shutil
import warnings
from pathlib import Path

import pytest

from pixelops.cpu.ops import CPUOps
from tests.devices import poisoned_ops
from tests.floor.drivers import FLOOR, SHADERS, complaints

os.environ.update(FLOOR.environment, PIXELOPS_CACHE="off")  # so that no test depends on an earlier one


@pytest.fixture(scope="session", autouse=True)
def _every_shader_is_valid_glsl_140_and_300_es(tmp_path_factory):
    yield
    if not shutil.which("glslangValidator"):
        warnings.warn("glslangValidator is missing, so shaders were checked only by this driver", stacklevel=1)
    elif found := complaints(SHADERS, tmp_path_factory.mktemp("shaders")):
        pytest.fail(f"glslangValidator refuses {len(found)} shaders. The first: {found[0]}")


@pytest.fixture(scope="session")
def cpu():
    return CPUOps()


@pytest.fixture(scope="session")
def gpu():
    return poisoned_ops()


@pytest.fixture(params=["cpu", "gpu"])
def ops(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party models, which the project may not hold."""
    path = Path(os.environ.get("PIXELOPS_SHARED", Path(__file__).parents[2] / "shared"))
    if not (path / "models").is_dir():
        pytest.skip(f"no third-party models in {path}; set PIXELOPS_SHARED to a folder that has models/")
    return path
