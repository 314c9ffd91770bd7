import json

import onnx
import pytest

from benchmarks.graphs import model_of
from pixelops.cli.main import main


@pytest.fixture
def model(tmp_path):
    """One 3x3 layer from 3 to 4 channels, of any height."""
    layer = model_of(lambda b: b.relu(b.conv("input", 4, 3)), [1, 3, 8, 8])
    del layer.graph.value_info[:]
    for value in (*layer.graph.input, *layer.graph.output):
        value.type.tensor_type.shape.dim[2].dim_param = "height"
    onnx.save(layer, tmp_path / "layer.onnx")
    return str(tmp_path / "layer.onnx")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_json_accounts_for_the_work(model, capsys, precision):
    options = ["--json", "--device", "gpu", "--precision", precision, "--shape", "input=1,3,6,8"]
    assert main(["bench", model, *options]) == 0
    report = json.loads(capsys.readouterr().out)
    (conv,) = (step for step in report["steps"] if step["kernel"])
    assert conv["multiply_adds"] == 4 * 6 * 8 * 3 * 9
    assert conv["kernel"].split()[0] in ("texture", "block", "literal")
    assert report["draws"] == sum(step["draws"] for step in report["steps"]) > 0
    assert report["precision"] == precision


def test_text_names_the_kernel_and_the_ceiling(model, capsys):
    assert main(["bench", model, "--device", "gpu", "--shape", "input=1,3,6,8"]) == 0
    text = capsys.readouterr().out
    assert "Conv 3->4 3x3 [" in text and "of the ceiling" in text


def test_the_cpu_has_no_steps(model, capsys):
    assert main(["bench", model, "--device", "cpu", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["device"] == "cpu" and "run_ms" in report and "steps" not in report


def test_bad_arguments_get_one_line(model, capsys):
    for arguments, named in ((["missing.onnx"], "missing.onnx"), ([model, "--shape", "input=1,5,6,8"], "axis 1")):
        assert main(["bench", *arguments, "--device", "cpu"]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert named in line


def test_shaders_go_to_a_new_folder_only(model, tmp_path, capsys):
    command = ["bench", model, "--shape", "input=1,3,6,8", "--shaders"]
    assert main([*command, str(tmp_path / "shaders")]) == 0
    texts = [path.read_text() for path in sorted((tmp_path / "shaders").iterdir())]
    assert any(text.startswith("// Conv 3->4 3x3 [") and "px_relu(" in text for text in texts)
    for folder in tmp_path / "shaders", f"{model}/shaders":
        assert main([*command, str(folder)]) == 1
    assert len(capsys.readouterr().err.splitlines()) == 2
