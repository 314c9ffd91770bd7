"""Loads and runs small models with seeded damage, and counts the outcomes: `python -m tests.model.mutations`.

The process caps its own memory and each case's time. If it dies, the last seed on stderr is the cause.
"""

import argparse
import faulthandler
import json
import random
import resource
import sys
import time
import traceback
from collections import Counter

import numpy as np
from onnx import ModelProto, defs, helper, numpy_helper

from pixelops import CPUOps, GPUPixelOps, InferenceSession, PixelOpsError
from pixelops.ops.core.registry import OPERATORS
from tests.conformance.cases import CASES, on_plain_tensors, unpacked
from tests.model.support import parse

MEMORY_BYTES, CPU_SECONDS = 4 * 2**30, 30

INTEGERS = [
    0,
    1,
    -1,
    2,
    3,
    -2,
    5,
    7,
    64,
    1000,
    -1000,
    10**5,
    10**6,
    2**31 - 1,
    2**31,
    -(2**31),
    2**40,
    2**63 - 1,
    -(2**63),
]
FLOATS = [0.0, -1.0, 0.5, 3.0, 1e-9, 1e-40, 1e4, 1e9, -1e9, 3e38, np.inf, -np.inf, np.nan]
STRINGS = ["", "\x1b[2J", "*/ #error {0} $x", "../x", "SAME_UPPER", "linear", "edge", "a" * 5000]

NETWORKS = [
    """g (float[1,3,8,8] x) => (float[?,?] y)
        <float[2,3,1,1] w = {1, 2, 3, 4, 5, 6}, float[4] s = {1, 1, 2, 2}, int64[2] flat = {2, -1}> {
        c = Conv <pads = [1, 1, 1, 1], strides = [1, 1]> (x, w)
        r = Resize <mode = "linear"> (c, , s)
        p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
        t = ConvTranspose <strides = [2, 2]> (p, w)
        f = Reshape(t, flat)
        y = Softmax(f)
    }""",
    """g (float[3] x) => (float[3] y, float[?,3] all) <int64 n = {4}, bool go = {1}, float top = {50}> {
        y, all = Loop (n, go, x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] u, float[3] item) {
            u = Add(v, v)
            most = ReduceMax <keepdims = 0> (u)
            d = Less(most, top)
            item = If (d) <then_branch = p () => (float[3] a) { a = Neg(u) },
                           else_branch = q () => (float[3] e) { e = Relu(x) }>
        }>
    }""",
    """g (float[2,3] x) => (float[?,?] y) <int64[2] size = {2, 3}, int64[2] times = {2, 1}, int64[2] at = {0, 3}> {
        k = ConstantOfShape(size)
        a = acme.Outer <axis = 0> (x, k)
        t = Tile(a, times)
        parts = SplitToSequence(t)
        j = ConcatFromSequence <axis = 0> (parts)
        y = Gather(j, at)
    }
    <domain: "acme", opset_import: ["": 21, "acme": 1]>
    Outer <axis> (a, b) => (c) { s = acme.Inner(a, b) c = Concat <axis: int = @axis> (s, a) }
    <domain: "acme", opset_import: ["": 21]>
    Inner (a, b) => (c) { c = Add(a, b) }""",
]


def originals():
    """Lists of (model, feeds): one for each operator in ONNX's node tests, and the networks."""
    by_operator = {}
    for case in filter(on_plain_tensors, CASES.values()):
        graph, inputs = case.model.graph, unpacked(case.data_sets[0][0])
        if len(graph.node) == 1 and sum(x.size for x in inputs) < 2000:
            feeds = {info.name: np.asarray(x) for info, x in zip(graph.input, inputs, strict=True)}
            by_operator.setdefault(graph.node[0].op_type, []).append((case.model, feeds))
    networks = [parse(text, acme=1) for text in NETWORKS]
    shapes = [[size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim] for model in networks]
    whole = [(model, {"x": np.ones(shape, np.float32)}) for model, shape in zip(networks, shapes, strict=True)]
    return [by_operator[name] for name in sorted(by_operator)] + [whole] * 60


def fields_in(message):
    """Every (message, field) below `message` that holds something."""
    for field, value in message.ListFields():
        if field.name not in ("doc_string", "producer_name"):
            yield message, field
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from fields_in(inner)


def change_field(model, dice):
    """Replace, drop or repeat any one value."""
    fields = list(fields_in(model))
    message, field = dice.choice(fields)
    names = [
        x for owner, f in fields if f.name in ("input", "output") and not f.message_type for x in getattr(owner, f.name)
    ]
    pools = {
        field.CPPTYPE_STRING: STRINGS + names * 3,
        field.CPPTYPE_FLOAT: FLOATS,
        field.CPPTYPE_INT64: INTEGERS + list(range(6, 29, 3)),
        field.CPPTYPE_INT32: range(-1, 30),
    }
    pool = (
        [op_type for _, op_type in sorted(OPERATORS)] + ["Outer"]
        if field.name == "op_type"
        else pools.get(field.cpp_type)
    )
    value = dice.choice(pool) if pool and dice.random() < 0.8 else None
    value = value.encode() if value is not None and field.type == field.TYPE_BYTES else value
    if field.is_repeated:
        items = getattr(message, field.name)
        at = dice.randrange(len(items))
        if value is not None:
            items[at] = value
        elif dice.random() < 0.5:
            del items[at]
        else:
            items.append(items[at])
    elif value is None:
        message.ClearField(field.name)
    else:
        setattr(message, field.name, value)


def change_attribute(model, dice):
    """Give a node an odd value for a number that its operator takes, whether it has one already or not."""
    node = dice.choice([message for message, field in fields_in(model) if field.name == "op_type"])
    declared = defs.get_schema(node.op_type).attributes if defs.has(node.op_type) else {}
    numeric = {name: a.type.name for name, a in sorted(declared.items()) if a.type.name in ("INT", "INTS", "FLOAT")}
    if not numeric:
        change_tensor(model, dice)
        return
    name = dice.choice(list(numeric))
    old = next((a for a in node.attribute if a.name == name), None) or node.attribute.add()
    value = dice.choice(FLOATS if numeric[name] == "FLOAT" else INTEGERS)
    if numeric[name] == "INTS":
        value = changed(list(old.ints) or [1] * dice.choice([1, 2, 2, 4]), value, dice)
    old.CopyFrom(helper.make_attribute(name, value))


def change_tensor(model, dice):
    """Give a tensor other values, another shape or another type, and leave it well formed."""
    if not model.graph.initializer:
        return
    tensor = dice.choice(model.graph.initializer)
    array, how = numpy_helper.to_array(tensor), dice.random()
    if how < 0.2 and array.size:
        array = np.resize(
            array, [dice.choice([0, 1, 2, 3, 5]) for _ in range(dice.choice([array.ndim, dice.randrange(6)]))]
        )
    elif how < 0.3 and array.dtype.kind in "fiub":
        array = array.astype(dice.choice(["f2", "f4", "f8", "i1", "u1", "i4", "i8", "u8", "?", "c8"]))
    elif array.size and array.dtype.kind in "fiub":
        value = dice.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)
        array = np.reshape(changed(array.ravel().tolist(), value, dice), array.shape).astype(array.dtype)
    tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def changed(items, value, dice):
    at, everywhere = dice.randrange(len(items)), dice.random() < 0.3
    return [value if everywhere or index == at else item for index, item in enumerate(items)]


def mutant(seed, groups):
    """A damaged model's bytes, and its feeds. Most inputs move into the model, where damage can reach them."""
    dice = random.Random(seed)
    original, feeds = dice.choice(dice.choice(groups))
    model, feeds = ModelProto.FromString(original.SerializeToString()), dict(feeds)
    for info in list(model.graph.input)[dice.random() < 0.7 :]:
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop(info.name), info.name))
        model.graph.input.remove(info)
    if dice.random() < 0.15:
        data = bytearray(model.SerializeToString())
        at = dice.randrange(len(data))
        data[at : at + dice.choice([0, 1, 1, 1, 4, len(data)])] = dice.randbytes(1)
        return bytes(data), feeds
    before = model.SerializeToString()
    with np.errstate(all="ignore"):
        for change in dice.choices([change_tensor, change_attribute], k=dice.randrange(3)):
            change(model, dice)
    while model.SerializeToString() == before or (model.graph.node and dice.random() < 0.2):
        change_field(model, dice)
    return model.SerializeToString(), feeds


def outcome(data, feeds, ops):
    try:
        InferenceSession(data, ops=ops).run(None, feeds)
    except PixelOpsError as error:
        return "refused" if str(error).isprintable() else f"unprintable {error!r}"
    except Exception:
        return traceback.format_exc(-2)
    return "ran"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", type=int, default=5000, help="how many to run on CPUOps")
    parser.add_argument("--gpu", type=int, default=1000, help="how many to run on GPUPixelOps")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args, groups, counts = parser.parse_args(), originals(), Counter()
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for ops, count in (CPUOps(), args.cpu), (GPUPixelOps(), args.gpu):
        for seed in range(args.first, args.first + count):
            print(seed, end=" ", file=sys.stderr, flush=True)
            resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + CPU_SECONDS, resource.RLIM_INFINITY))
            result = outcome(*mutant(seed, groups), ops)
            counts[result if result in ("ran", "refused") else f"seed {seed}, {ops.device_type}: {result}"] += 1
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
