"""Writes a trained network as ONNX, and reads the command line that says where."""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

MODELS = Path(__file__).parents[2] / "pixelops/filters/models"


class Export:
    """Builds a model from its input, "picture", node by node."""

    def __init__(self):
        self.nodes, self.constants = [], []

    def add(self, op_type, inputs, name, **attributes):
        self.nodes.append(helper.make_node(op_type, inputs, [name], name=name, **attributes))
        return name

    def constant(self, name, values):
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def doubled(self, x):
        """Enlarged by nearest neighbour."""
        nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.add("Resize", [x, "", self.constant("scales", np.float32([1, 1, 2, 2]))], "enlarged", **nearest)

    def save(self, name, description, path, **further_inputs):
        ends = {"picture": ["batch", 3, "height", "width"], **further_inputs}
        ends[self.nodes[-1].name] = ["batch", 3, "new_height", "new_width"]
        *sources, result = (helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, ends[end]) for end in ends)
        graph = helper.make_graph(self.nodes, name, sources, [result], self.constants)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        model.producer_name, model.doc_string = "pixelops", description
        onnx.checker.check_model(model, full_check=True)
        onnx.save(model, path)


def start(names, **defaults):
    """Read the command line, which has a flag for each of the `defaults`, and make torch repeatable."""
    parser = argparse.ArgumentParser(description="Train a built-in model.")
    parser.add_argument("name", choices=names, nargs="?", default=names[0])
    for flag, default in defaults.items():
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()
    args.output = args.output or MODELS / f"{args.name}.onnx"
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # the order of sums, and so the result, must not depend on the number of cores
    return args
