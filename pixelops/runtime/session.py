"""InferenceSession: a model and the device that runs it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pixelops import limits
from pixelops.cpu.ops import CPUOps
from pixelops.model.declarations import NodeArg
from pixelops.model.graph import Graph
from pixelops.model.loading import Model, ModelMetadata
from pixelops.model.reading import Source
from pixelops.ops.core import fallbacks
from pixelops.ops.standard.sequences import Value
from pixelops.runtime.device import choose_ops
from pixelops.runtime.job import Job
from pixelops.runtime.stand_in import compat
from pixelops.support.errors import FallbackError, InputError
from pixelops.support.lru import Lru
from pixelops.support.stages import Stages, run_through
from pixelops.support.tensor import Shape, Tensor, is_float

if TYPE_CHECKING:
    from pixelops.gpu.ops import GPUPixelOps
    from pixelops.runtime.replay import Replayer

MOST_RUNNERS = 64  # one for each choice of outputs
SAMPLES = 1024  # of a result, to look for overflow in


class Interpreter:
    """Runs a graph node by node, where there is nothing to trace or prepare."""

    def __init__(self, ops: CPUOps, graph: Graph) -> None:
        self._ops, self._graph = ops, graph

    def run(self, feeds: dict[str, Value]) -> list[Value]:
        return run_through(self.stages(feeds))

    def stages(self, feeds: dict[str, Value]) -> Stages[list[Value]]:
        return self._graph.stages(self._ops, feeds)

    def start(self, feeds: dict[str, Value]) -> Job[list[Value]]:
        return Job(self._ops, self.stages(feeds))

    def prepare(self, feeds: dict[str, Value]) -> None:
        pass

    def expect(self, seconds: float) -> None:
        pass


def runner_for(
    ops: CPUOps,
    graph: Graph,
    outputs: Sequence[str],
    to_host: bool,
    open_axes: Mapping[str, tuple[bool, ...]] = {},
    identity: Callable[[], str | None] = lambda: None,
) -> Interpreter | Replayer:
    if ops.device_type != "gpu":
        return Interpreter(ops, graph)
    from pixelops.runtime.replay import Replayer  # loads OpenGL, which the CPU does without

    return Replayer(cast("GPUPixelOps", ops), graph, outputs, to_host, open_axes, identity)


class InferenceSession(compat.ValueCalls):
    """Runs an ONNX model, given as a path, bytes or a ModelProto, with the same calls as onnxruntime.

    `ops` is the device; see `choose_ops` for the default. `strict` raises `FallbackError` where the CPU would compute
    on float data that depends on an input. onnxruntime's own arguments are accepted, and change nothing.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        *,
        ops: CPUOps | None = None,
        strict: bool = False,
        disabled_optimizers: Any = None,
        enable_fallback: Any = None,
        read_config_from_model: Any = None,
    ) -> None:
        if isinstance(sess_options, CPUOps) or not isinstance(ops, CPUOps | None):
            raise InputError("Give the device as ops=CPUOps() or ops=GPUPixelOps().")
        self.model = Model(path_or_bytes)
        self.ops = ops or choose_ops("gpu" if strict else None)
        self.strict = strict
        self.warnings = self.model.warnings
        self._options = sess_options or compat.SessionOptions()
        self._inputs = {arg.name: arg for arg in (*self.model.inputs, *self.model.overridable)}
        self._overridable = frozenset(arg.name for arg in self.model.overridable)
        self._runners: Lru[Interpreter | Replayer] = Lru(MOST_RUNNERS)

    @limits.enough_memory()
    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The named outputs, or all of them, as arrays that the caller owns."""
        with self.ops._in_one_visit():
            results = [_to_numpy(value) for value in self._run(output_names, input_feed, to_host=True)]
        if self.ops.precision == "fp16" and any(map(_overflowed, results)):
            warnings.warn("A result holds NaN or infinity. If fp16 overflowed, use fp32.", RuntimeWarning, stacklevel=3)
        return results

    @limits.enough_memory()
    def run_tensors(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """Like `run`, but gives Tensors and reads nothing back."""
        return self._run(output_names, input_feed, to_host=False)

    @limits.enough_memory()
    def start(
        self, input_feed: Mapping[str, Any], output_names: Sequence[str] | None = None, *, read_back: bool = True
    ) -> Job[list[Any]]:
        """One run as a job, whose result is a list of Tensors. The inputs are captured now.

        With `read_back` the job also brings the values to the host, so that `numpy()` does not wait for the GPU.
        """
        feeds = self._accept(input_feed, copy=True)
        with self._watching():
            return self._runner(output_names, feeds, read_back).start(feeds)

    @limits.enough_memory()
    def prepare(self, shapes: Mapping[str, Shape] | None = None) -> None:
        """Compile and allocate now for many runs on inputs of these shapes. Fixed shapes may be left out."""
        feeds = self.zeros(shapes)
        with self._watching():
            for to_host in (True, False):
                self._runner(None, feeds, to_host).prepare(feeds)

    @limits.enough_memory()
    def zeros(self, shapes: Mapping[str, Shape] | None = None) -> dict[str, Value]:
        """Feeds of zeros with these shapes, or the declared ones."""
        shapes = shapes or {}
        self._check_names(shapes)
        names = [*(arg.name for arg in self.model.inputs if not arg.optional), *shapes]
        return self._accept({name: self._inputs[name].zeros(shapes.get(name)) for name in names}, copy=False)

    def _run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], to_host: bool) -> list[Value]:
        # Results on the host are copied before the caller can touch a feed again; Tensors may outlive that.
        feeds = self._accept(input_feed, copy=not to_host)
        with self._watching():
            return self._runner(output_names, feeds, to_host).run(feeds)

    def _watching(self) -> AbstractContextManager[None]:
        return fallbacks.watching(_refuse_floats) if self.strict else nullcontext()

    def _check_names(self, named: Mapping[str, Any]) -> None:
        if not isinstance(named, Mapping):
            raise InputError(f"Expected a dict with the keys {_names(self.model.inputs)}, not {type(named).__name__}.")
        for name in named:
            if name not in self._inputs:
                raise InputError(f"The model has no input {name!r}. Its inputs are {_names(self.model.inputs)}.")

    def _accept(self, input_feed: Mapping[str, Any], copy: bool) -> dict[str, Value]:
        self._check_names(input_feed)
        feeds = {}
        for arg in self.model.inputs:
            if arg.name not in input_feed and not arg.optional:
                raise InputError(f"Input {arg.name!r} is missing. The model's inputs are {_names(self.model.inputs)}.")
            feeds[arg.name] = arg.accept(input_feed.get(arg.name), copy)
        for name in sorted(self._overridable.intersection(input_feed)):
            feeds[name] = self._inputs[name].accept(input_feed[name], copy)
        return feeds

    def _runner(
        self, output_names: Sequence[str] | None, feeds: Iterable[str], to_host: bool
    ) -> Interpreter | Replayer:
        if isinstance(output_names, str) or not isinstance(output_names, Iterable | None):
            raise InputError(f"Expected None or a list of output names, not {output_names!r}.")
        wanted = () if output_names is None else tuple(map(str, output_names))
        outputs, overridden = wanted or self.model.graph.outputs, self._overridable.intersection(feeds)
        return self._runners.get((outputs, overridden, to_host), lambda: self._new_runner(outputs, overridden, to_host))

    def _new_runner(
        self, outputs: tuple[str, ...], overridden: frozenset[str], to_host: bool
    ) -> Interpreter | Replayer:
        for name in outputs:
            if name not in self.model.graph.outputs:
                raise InputError(f"The model has no output {name!r}. Its outputs are {_names(self.model.outputs)}.")
        graph, fingerprint = self.model.graph_for(outputs, overridden), self.model.fingerprint
        open_axes = {name: tuple(not isinstance(size, int) for size in arg.shape) for name, arg in self._inputs.items()}

        def identity() -> str | None:
            return repr((fingerprint.digest, outputs, sorted(overridden), to_host)) if fingerprint else None

        return runner_for(self.ops, graph, outputs, to_host, open_axes, identity)

    def get_inputs(self) -> list[NodeArg]:
        return list(self.model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self.model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self.model.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self.model.metadata

    def get_session_options(self) -> Any:
        return self._options

    def get_providers(self) -> list[str]:
        return compat.get_available_providers() if self.ops.device_type == "gpu" else [compat.CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """Providers do not choose the device: `ops` does."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back on. To refuse work on the CPU, use `strict`."""

    enable_fallback = disable_fallback


def _refuse_floats(what: str, tensors: Sequence[Tensor]) -> None:
    if any(is_float(tensor.dtype) for tensor in tensors):
        raise FallbackError(f"{what} would run on the CPU, which strict=True forbids. Leave out strict to allow it.")


def _overflowed(result: Any) -> bool:
    """Going by a sample, which costs the same for any size."""
    if not isinstance(result, np.ndarray) or result.dtype.kind != "f":
        return False
    return not np.isfinite(result.reshape(-1)[:: result.size // SAMPLES | 1]).all()


def _to_numpy(value: Value) -> Any:
    if isinstance(value, list):
        return [_to_numpy(item) for item in value]
    return None if value is None else value.numpy()


def _names(args: Iterable[NodeArg]) -> list[str]:
    return [arg.name for arg in args]
