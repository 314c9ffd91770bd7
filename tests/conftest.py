import os
from pathlib import Path

import pytest

from pixelops.cpu.ops import CPUOps
from tests.devices import poisoned_ops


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
