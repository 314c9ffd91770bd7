import subprocess
import sys

import pytest

from pixelops.cli.main import COMMANDS, main


def test_help_lists_the_commands_and_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "pixelops", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in COMMANDS)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "pixelops.cli.main" in imported
    assert not imported & {"numpy", "onnx", "PIL", "moderngl"}


@pytest.mark.parametrize("arguments", [[], ["filter"], ["filter", "a", "-m", "b", "-o", "c", "--\x1b[2J"]])
def test_wrong_usage_is_one_line(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert "--help" in line
    assert line.isprintable()
