"""Show a model's inputs and outputs, where its operators run and why, and the memory that it needs."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from typing import TYPE_CHECKING, Any

from pixelops.cli.common import add_device_arguments
from pixelops.cli.shapes import add_shape_argument, input_shapes
from pixelops.support.errors import PixelOpsError
from pixelops.support.text import printable

if TYPE_CHECKING:
    from pixelops.runtime.session import InferenceSession


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file")
    add_shape_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_device_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pixelops.cpu.ops import CPUOps
    from pixelops.runtime.session import InferenceSession

    session = InferenceSession(args.model, ops=CPUOps())
    report = _describe(session, args) | _trace(session, args)
    print(json.dumps(report, indent=2, default=str) if args.json else "\n".join(map(printable, _lines(report))))
    return 0


def _describe(session: InferenceSession, args: argparse.Namespace) -> dict[str, Any]:
    model = session.model
    return {
        "model": args.model,
        "producer": model.metadata.producer_name,
        "opsets": {domain or "ai.onnx": version for domain, version in model.opsets.items()},
        "inputs": [{"name": arg.name, "type": arg.type, "shape": arg.shape} for arg in model.inputs],
        "outputs": [{"name": arg.name, "type": arg.type, "shape": arg.shape} for arg in model.outputs],
        "operators": dict(Counter(node.op_type for node in model.graph.all_nodes()).most_common()),
        "weight_bytes": model.weight_bytes,
        "warnings": session.warnings,
    }


def _trace(session: InferenceSession, args: argparse.Namespace) -> dict[str, Any]:
    """What a run in shaders is made of. Where that cannot be found out, the rest of the report still stands."""
    from pixelops.runtime.device import requested_device, shared_gpu
    from pixelops.runtime.placement import find_placement

    shapes = input_shapes(session, args.shape)
    if requested_device(args.device) == "cpu":
        return {"device": "cpu", "note": "Every node runs in NumPy."}
    graph = session.model.graph_for(session.model.graph.outputs)
    try:
        gpu = shared_gpu(args.precision)
    except PixelOpsError as error:
        if requested_device(args.device):
            raise
        return {"device": "cpu", "note": f"Every node runs in NumPy. {error}"}
    found = {"device": "gpu", "renderer": gpu.renderer, "software": gpu.software, "shapes": shapes}
    try:
        placement = find_placement(gpu, graph, session.zeros(shapes))
    except (PixelOpsError, MemoryError) as error:
        return found | {"note": f"A run on zeros of these shapes fails; give others with --shape. {error}"}
    nodes = [{"name": n.name, "op_type": n.op_type, **place._asdict()} for n, place in placement.places.items()]
    return found | {"nodes": nodes, "draws": placement.draws, "memory_bytes": placement.memory}


def _lines(report: dict[str, Any]) -> list[str]:
    opsets = ", ".join(f"{domain} {version}" for domain, version in report["opsets"].items())
    lines = [f"Model: {report['model']}", f"Opsets: {opsets}", f"Weights: {report['weight_bytes'] / 1e6:.2f} MB"]
    for title in ("inputs", "outputs"):
        lines += [f"{title.title()}:", *(f"  {x['name']}  {x['type']}  {x['shape']}" for x in report[title])]
    lines.append("Operators: " + ", ".join(f"{name} x{count}" for name, count in report["operators"].items()))
    if "renderer" in report:
        advice = " (software: sessions use NumPy unless PIXELOPS_DEVICE=gpu)" if report["software"] else ""
        lines.append(f"Renderer: {report['renderer']}{advice}")
        lines.append("Traced with: " + ", ".join(f"{name} {list(shape)}" for name, shape in report["shapes"].items()))
    if "nodes" in report:
        lines.append(f"One run: {report['draws']} draws, {report['memory_bytes'] / 1e6:.2f} MB of textures")
        groups = Counter((node["where"], node["op_type"], node["why"]) for node in report["nodes"])
        for (where, op_type, why), count in sorted(groups.items()):
            lines.append(f"  {where:7}{count:5}  {op_type}" + (f": {why}" if why else ""))
    return [*lines, *([report["note"]] if "note" in report else []), *(f"Warning: {w}" for w in report["warnings"])]
