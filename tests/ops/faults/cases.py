"""The register of fault cases."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.host.oracle import onnxruntime_session

CASES = {}


@dataclass(frozen=True)
class Case:
    build: Callable  # gives the model and its feeds
    rtol: float = 1e-4
    atol: float = 1e-5
    open_because: str = ""  # why ONNX does not fix the result, and what is expected
    later: Callable = list  # gives further feeds for the same session
    oracle: Callable = onnxruntime_session


def case(**options):
    def register(build):
        CASES[build.__name__] = Case(build, **options)
        return build

    return register
