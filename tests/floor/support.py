"""A small model with weights, and checks on it."""

import numpy as np
import onnx

from tests.model.support import assert_close, oracle, parse, random


def network(seed=0):
    model = parse("""network (float[1,8,H,W] x) => (float[1,8,H,W] y) {
        a = Conv<pads=[1,1,1,1]>(x, w)
        b = Tanh(a)
        c = Conv<pads=[1,1,1,1]>(b, w)
        y = Add(c, x)
    }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(random(8, 8, 3, 3, seed=seed), "w"))
    return model


NETWORK = network()
ORACLE = oracle(NETWORK)


def feeds(height=12, width=17, seed=0):
    return {"x": random(1, 8, height, width, seed=seed)}


def check(session, *size, seed=0):
    given = feeds(*size, seed=seed)
    assert_close(session.run(None, given), ORACLE.run(None, given), 1e-4)


X = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)
