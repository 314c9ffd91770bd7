"""On a driver that draws: `doctor`, the fault cases against onnxruntime, and a photo against NumPy."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from pixelops import Filter
from pixelops.cpu.ops import CPUOps
from tests.ops.test_faults import CASES, ON_THE_CPU

PHOTO = skimage.data.astronaut()[20:220, 110:370]


@functools.cache
def stored_cases():
    cases = {}
    for name, case in CASES.items():
        model, feeds = case.build()
        runs = [(given, case.oracle(model).run(None, given)) for given in (feeds, *case.later())]
        cases[name] = model.SerializeToString(), name not in ON_THE_CPU, runs, {"rtol": case.rtol, "atol": case.atol}
    return pickle.dumps(cases)


def check(python, folder):
    """Yields what was seen, and whether that is right."""
    run = functools.partial(python.run, folder=folder, timeout=900)
    found = json.loads(run("-m", "pixelops", "doctor", "--json"))
    yield f"doctor on {found['gpus'][0]['renderer']}", found["ok"]

    (folder / "cases.pickle").write_bytes(stored_cases())
    failures = json.loads(run(Path(__file__).with_name("run_cases.py"), "cases.pickle").splitlines()[-1])
    yield f"{len(CASES) - len(failures)} of {len(CASES)} fault cases", not failures
    yield from ((f"{name}: {why}", False) for name, why in failures.items())

    Image.fromarray(PHOTO).save(folder / "photo.png")
    run("-m", "pixelops", "filter", "-m", "upscale2x", "photo.png", "-o", "upscaled.png", "--device", "gpu")
    with Image.open(folder / "upscaled.png") as upscaled:
        difference = np.abs(np.int16(upscaled) - Filter("upscale2x", ops=CPUOps())(PHOTO)).max()
    yield f"{folder / 'upscaled.png'} is within {difference}/255 of NumPy's", difference <= 1
