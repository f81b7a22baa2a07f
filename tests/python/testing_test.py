import dataclasses

import numpy as np
import pytest

import opgrad as og
from opgrad import testing

X = np.random.default_rng(0).normal(size=(2, 3))
CHECKS = [testing.check_backward, testing.check_double_backward, testing.check_forward_mode]
ROLL = testing.OpTest("roll", {"X": X}, {"shift": 1}, {"Out": np.roll(X, 1)})


@testing.backend_matrix
def test_a_right_operator_passes_in_each_setting(setting):
    ROLL.check_output(setting).check_grad(setting).check_second_order(setting)


def test_the_matrix_covers_backends_dtypes_and_threads():
    settings = {(s.backend, s.dtype.name, s.threads > 1) for s in testing.every_setting()}
    assert len(settings) == 8


def test_lists_references_and_stated_gradients():
    testing.OpTest(
        "concat",
        inputs={"X": [[1.0], [2.0, 3.0]]},
        reference=lambda *xs: np.concatenate(xs),
        output_gradients={"Out": [4.0, 5.0, 6.0]},
        gradients={"X": [[4.0], [5.0, 6.0]]},
    ).check_output().check_grad()
    testing.OpTest("pow", {"X": -abs(X), "Y": 2.0}).check_grad(no_grad_set=["Y"])
    testing.OpTest("gather", {"X": X, "Index": [2]}).check_error("out of range")


def test_wrong_expectations_fail_and_say_where():
    close = dataclasses.replace(ROLL, outputs={"Out": np.roll(X, 1) * 1.001})
    with pytest.raises(AssertionError, match="roll on reference_float32.*seed 0: Out"):
        close.check_output()
    dataclasses.replace(close, rtol=0.01).check_output()
    with pytest.raises(AssertionError, match="X@GRAD"):
        dataclasses.replace(ROLL, gradients={"X": X}).check_grad()
    with pytest.raises(AssertionError, match="but it ran"):
        ROLL.check_error("anything")


@pytest.mark.parametrize("check", CHECKS)
def test_any_function_can_be_checked(check):
    check(lambda x, y: og.ops.tanh(og.layers.linear(x * y, 2)), {"x": X, "y": X[0]})
    check(lambda x: [x**3, x[0]], {"x": X}, unknown_sizes=True)
    with pytest.raises(AssertionError, match="culprit"):
        check(lambda x, y: x**2 + y**2 * og.ops.stop_gradient(y), {"x": X, "culprit": X})
    with pytest.raises(KeyError):
        check(lambda x: {}[x], {"x": X})
