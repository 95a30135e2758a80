"""The node cases of the onnx package, through the Backend."""

import warnings

import ipupy as ipu
import numpy as np
import onnx
from ipupy.onnx import Backend, UnsupportedModelError
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

# Values do not depend on the number of tiles, and a small chip compiles sooner.
CHIP = ipu.IPUModel("ipu2", tiles_per_ipu=64)


def as_arrays(given):
    return [numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each for each in given]


def is_right(found, expected, case):
    expected = np.asarray(expected)
    return (found.dtype, found.shape) == (expected.dtype, expected.shape) and np.allclose(
        found, expected, case.rtol, case.atol, equal_nan=True
    )


def test_most_cases_pass_and_the_rest_are_refused():
    passed, wrong = 0, []
    with warnings.catch_warnings():
        # Making the cases overflows on purpose, and some of them cast to double.
        warnings.simplefilter("ignore")
        for case in collect_testcases(None):
            try:
                prepared = Backend.prepare(case.model, chip=CHIP)
                pairs = [
                    pair
                    for inputs, outputs in case.data_sets
                    for pair in zip(prepared.run(as_arrays(inputs)), as_arrays(outputs), strict=True)
                ]
            except UnsupportedModelError:
                continue
            passed += 1
            wrong += [case.name for found, expected in pairs if not is_right(found, expected, case)]
    assert wrong == []
    assert passed >= 1700


def test_one_node_follows_new_shapes_and_axes():
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    node = helper.make_node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)
    for axis in range(3):
        [found] = Backend.run_node(node, [x, np.array([axis])], chip=CHIP)
        np.testing.assert_array_equal(found, x.sum(axis))
