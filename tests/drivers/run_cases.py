"""Runs on the driver under test, where only pixelops is installed: the fault cases that `drawing` has stored."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np

from pixelops import GPUPixelOps, InferenceSession

ops, failures = GPUPixelOps(), {}
for name, (model, strict, runs, tolerance) in pickle.loads(Path(sys.argv[1]).read_bytes()).items():
    try:
        session = InferenceSession(model, ops=ops, strict=strict)
        for feeds, expected in runs:
            before = ops.draws
            for got, want in zip(session.run(None, feeds), expected, strict=True):
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(got, want, **tolerance, strict=True)
                else:
                    np.testing.assert_array_equal(got, want, strict=True)
            assert ops.draws > before or not strict, "no shader ran"
    except Exception as error:
        failures[name] = " ".join(str(error).split())[:300]
print(json.dumps(failures))
