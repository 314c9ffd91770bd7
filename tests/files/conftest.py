import warnings

import onnx
import onnx.parser
import pytest

from pixelops import Filter
from pixelops.batch.run import BatchError, filter_files
from pixelops.cli.main import main
from tests.files.support import files

BODIES = {
    "identity": "y = Identity(x)",
    "double": 's = Constant<value_floats=[1.0, 1.0, 2.0, 2.0]>() y = Resize<mode="nearest">(x, , s)',
    "invert": "one = Constant<value_float=1.0>() y = Sub(one, x)",
    "mask": "y = ReduceMean<axes=[1]>(x)",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, body in BODIES.items():
        text = f'<ir_version: 8, opset_import: ["" : 17]> g (float[N,3,H,W] x) => (float[?,?,?,?] y) {{ {body} }}'
        onnx.save(onnx.parser.parse_model(text), folder / f"{name}.onnx")
    return {name: str(folder / f"{name}.onnx") for name in BODIES}


@pytest.fixture(scope="session")
def identity(cpu, models):
    return Filter(models["identity"], ops=cpu)


@pytest.fixture(scope="session")
def double(cpu, models):
    return Filter(models["double"], ops=cpu)


@pytest.fixture
def through(identity):
    """Filters one file and gives the output's path. An unexpected note fails the test: see `filterwarnings`."""

    def run(source, target=None, model=identity, **options):
        (outcome,) = filter_files(model, source, target or f"out/{source}", **options)
        return outcome.target

    return run


@pytest.fixture
def noted(identity):
    """Filters one file, and gives its notes as one text."""

    def run(source, target, model=identity, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            (outcome,) = filter_files(model, source, target, **options)
        return " ".join(outcome.notes)

    return run


@pytest.fixture
def seen(monkeypatch):
    """The frames of videos that the model is given."""
    pictures, stream = [], Filter.stream

    def spying(self):
        call = stream(self)
        return lambda pixels, **keywords: pictures.append(pixels.copy()) or call(pixels, **keywords)

    monkeypatch.setattr(Filter, "stream", spying)
    return pictures


@pytest.fixture
def refusal(identity, monkeypatch):
    """Checks that a file is refused before the model runs, and with nothing written; gives the message."""

    def check(source, target="out.png", model=identity, **options):
        before = files()
        with monkeypatch.context() as patch, pytest.raises(BatchError) as failure:
            patch.setattr(Filter, "_filter", lambda *_, **__: pytest.fail("the model ran"))
            filter_files(model, source, target, **options)
        assert files() == before
        assert str(failure.value).startswith(f"{source}: ")
        return str(failure.value)

    return check


@pytest.fixture
def command(models):
    def run(line, *inputs, model="identity", device="cpu"):
        return main(["filter", *inputs, *line.split(), "-m", models.get(model, model), "--device", device])

    return run
