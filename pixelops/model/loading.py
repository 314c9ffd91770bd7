"""A model, loaded and checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx import ModelProto, defs

from pixelops.model import passes
from pixelops.model.declarations import NodeArg
from pixelops.model.fingerprint import Fingerprint
from pixelops.model.graph import Graph
from pixelops.model.importer import Importer, check_runnable, versions_of
from pixelops.model.reading import Source, TensorReader, path_of, read_apart
from pixelops.support.collector import collector_paused
from pixelops.support.errors import InputError, ModelError
from pixelops.support.tensor import Tensor
from pixelops.support.text import printable


@dataclass(frozen=True)
class ModelMetadata:
    """As in onnxruntime."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]

    @classmethod
    def from_proto(cls, model: ModelProto) -> ModelMetadata:
        graph, custom = model.graph, {entry.key: entry.value for entry in model.metadata_props}
        return cls(
            model.producer_name,
            graph.name,
            graph.doc_string,
            model.domain,
            model.doc_string,
            model.model_version,
            custom,
        )


class Model:
    """Every error from loading is one line that names the file."""

    def __init__(self, source: Source) -> None:
        self.path = path_of(source)
        subject = f"Cannot load {str(self.path)!r}" if self.path else "Cannot load the model"
        try:
            with collector_paused():
                self._load(*read_apart(source))
        except (ModelError, InputError) as error:
            raise ModelError(printable(f"{subject}: {error}")) from error
        except MemoryError as error:
            raise ModelError(f"{subject}: Its tensors do not fit in memory.") from error
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            # Damage that still parses can put anything anywhere.
            raise ModelError(printable(f"{subject}: It is damaged ({error}). Download or export it again.")) from error

    def _load(self, proto: ModelProto, apart: dict[str, bytes]) -> None:
        self.metadata = ModelMetadata.from_proto(proto)
        self.opsets = versions_of(proto.opset_import) or {"": 1}
        if self.opsets.get("", 0) > defs.onnx_opset_version():
            raise ModelError(
                f"It uses opset {self.opsets['']}, but the installed onnx package stops at "
                f"{defs.onnx_opset_version()}. Upgrade onnx and pixelops, or export with an older opset."
            )
        importer = Importer(proto.functions, TensorReader(self.path, apart))
        self.graph, self._allowance = importer.main_graph(proto.graph, self.opsets), importer.reader.folding
        # A custom operator's code is not in the model, so nothing could tell that it had changed.
        self.fingerprint = None if importer.uses_custom_operators else Fingerprint(proto, importer.arrays)
        check_runnable(self.graph)
        stored = {t.name for t in (*proto.graph.initializer, *(s.values for s in proto.graph.sparse_initializer))}
        declared = [NodeArg.from_proto(info) for info in proto.graph.input]
        self.inputs = [arg for arg in declared if arg.name not in stored]
        # Until IR version 4 every initializer had to be listed as an input, so being listed meant nothing.
        self.overridable = [arg for arg in declared if arg.name in stored and proto.ir_version >= 4]
        self.outputs = [NodeArg.from_proto(info) for info in proto.graph.output]
        self.warnings = [
            f"{node.label}: attribute {name!r} is ignored; it does not affect the result."
            for node in self.graph.all_nodes()
            for name in node.ignored
        ]
        self._folded = passes.simplify(self.graph, replace(self._allowance))

    @property
    def weight_bytes(self) -> int:
        """The size of the constants that a run reads."""
        graphs = [self._folded, *(graph for node in self._folded.all_nodes() for graph in node.subgraphs.values())]
        return sum(x.array.nbytes for graph in graphs for x in graph.constants.values() if isinstance(x, Tensor))

    def graph_for(self, outputs: Sequence[str], overridden: frozenset[str] = frozenset()) -> Graph:
        """The graph that gives `outputs`, folded except for the initializers that feeds replace."""
        if not overridden and tuple(outputs) == self._folded.outputs:
            return self._folded
        if not overridden:
            return passes.drop_unused(replace(self._folded, outputs=tuple(outputs)))
        constants = {name: value for name, value in self.graph.constants.items() if name not in overridden}
        graph = replace(self.graph, outputs=tuple(outputs), constants=constants)
        return passes.simplify(graph, replace(self._allowance))
