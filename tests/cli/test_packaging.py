import shutil
import subprocess
import sys
import zipfile

import pytest


@pytest.fixture
def source(pytestconfig, tmp_path):
    """A copy to build from, so that no earlier build's list of files takes part."""
    root, copy = pytestconfig.rootpath, tmp_path / "source"
    for name in ("pixelops", "glsl"):
        shutil.copytree(root / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("setup.cfg", "pyproject.toml", "MANIFEST.in"):
        shutil.copy(root / name, copy)
    return copy


def test_a_wheel_built_from_the_sdist_holds_every_module_shader_and_model(source):
    paths = {path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()}
    expected = {f"pixelops/{path.removeprefix('pixelops/')}" for path in paths}
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("pixelops/")} == expected
