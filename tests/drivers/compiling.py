"""On a device that only compiles: real models must do so quickly, and with no spill."""

import json
import os
import re
from pathlib import Path

import onnx.parser

from pixelops import InferenceSession
from pixelops.cpu.ops import CPUOps
from pixelops.filters.recipes.catalogue import find_model
from pixelops.gl.compilations import Compilation
from tests.drivers.packages import PROJECT

SHARED = Path(os.environ.get("PIXELOPS_SHARED", PROJECT.parent / "shared")).absolute() / "models"
BUILT_IN = {"upscale2x": 5, "dejpeg": 5}  # the most CPU seconds, unless it is prepared
THIRD_PARTY = {"realesr-animevideov3": 5, "squeezenet-fp16": 15, "yolox-nano": 15}
# The picture models have no product of two tensors, and no statistics of rows.
ATTENTION = """<ir_version: 10, opset_import: ["" : 20]>
g (float[1,6,197,64] x) => (float[1,6,197,64] y) <float[1] scale = {2}> {
    keys = Transpose<perm = [0, 1, 3, 2]>(x)  scores = MatMul(x, keys)  shares = Softmax(scores)
    mixed = MatMul(shares, x)  sum = Add(mixed, x)  y = LayerNormalization(sum, scale)
}"""
EMULATION = 7
FRAME = 1, 3, 360, 640
# A line of statistics for a fragment shader. Without one, the compiler has given up, or a spill would go unseen.
STATISTICS = re.compile(r"FS (SIMD\d+ )?shader|\(PS|FRAG(MENT)? shader")
# A session's second plan comes after seconds of work, which a device that does nothing never gets to.
SKIP_THE_FIRST_PLAN = """
import runpy
from pixelops.runtime import efforts
efforts.FIRST = efforts.USUAL._replace(fixed=True)
runpy.run_module("pixelops", run_name="__main__")
"""
PLANS = {
    "first": (["-m", "pixelops"], []),
    "second": (["-c", SKIP_THE_FIRST_PLAN], []),
    "prepared": (["-m", "pixelops"], ["--prepare"]),
}


def check(python, folder, quick):
    """Yields what was seen, and whether that is right."""
    models = {name: (name, most) for name, most in BUILT_IN.items()}
    onnx.save(onnx.parser.parse_model(ATTENTION), folder / "attention.onnx")
    models["attention"] = folder / "attention.onnx", 5
    for name, most in {} if quick else THIRD_PARTY.items():
        if (path := SHARED / f"{name}.onnx").exists():
            models[name] = path, most
        else:
            yield f"{name} is left out: set PIXELOPS_SHARED to a folder that has models/{path.name}", None
    for name, (model, most) in models.items():
        most *= EMULATION if python.emulated else 1
        times, faults = {}, {}
        for plan in PLANS if not quick or name == "upscale2x" else ["first"]:
            times[plan], found = _compile(python, folder, model, plan)
            # `prepare` tries kernels to the edge, and a real GPU's clock would turn down one that spills.
            faults |= {f"{name}, {plan} plan: {fault}": None if plan == "prepared" else False for fault in found}
        told = ", ".join(f"{plan} {seconds:.1f} s" for plan, seconds in times.items())
        yield f"{name} compiles: {told}", all(times[plan] <= most for plan in times if plan != "prepared")
        yield from faults.items()


def _compile(python, folder, model, plan):
    x, *_ = InferenceSession(find_model(str(model)), ops=CPUOps()).get_inputs()
    shape = ",".join(str(size if isinstance(size, int) else usual) for size, usual in zip(x.shape, FRAME, strict=True))
    start, options = PLANS[plan]
    command = *start, "bench", model, "--compile-only", "--json", "--shape", f"{x.name}={shape}", *options
    found = json.loads(python.run(*command, folder=folder, timeout=300))
    programs = [Compilation(**program) for program in found["programs"]]
    faults = [f"{program.label} spills" for program in programs if program.spilled]
    silent = [
        p for p in programs if p.label.startswith(("Conv", "MatMul")) and not any(map(STATISTICS.search, p.messages))
    ]
    return found["compile_s"], faults + [f"{program.label} has no statistics" for program in silent]
