"""Batch norm to second order against Chainer, which also differentiates fixed statistics."""

import chainer
import chainer.functions as F
import named_calls
import numpy as np
import pytest
from differential import Row, check_row
from draw import FLOATS, call


class Chainer:
    errors = ()

    @staticmethod
    def variable(array, constant):
        return chainer.Variable(array.copy(), requires_grad=not constant)

    @staticmethod
    def numpy(value):
        return value.array

    @staticmethod
    def varies(value):
        return value.requires_grad

    @staticmethod
    def grad(outputs, inputs, seeds, again):
        return chainer.grad(outputs, inputs, seeds, enable_double_backprop=again)


def batch_norm(training):
    def draw(d):
        (x, scale, *others), attrs = named_calls.batch_norm(d)
        scale[scale == 0] = 1  # Chainer's second gradient divides by it.
        return call(x, scale, *others, **attrs | {"training": training})

    return draw


def chainer_batch_norm(x, scale, bias, mean, variance, axis, epsilon, momentum, training):
    others = tuple(a for a in range(x.ndim) if a != axis % x.ndim)
    if not training:
        y = F.fixed_batch_normalization(x, scale, bias, mean, variance, epsilon, others)
        return y, mean, variance
    running = {"running_mean": mean.array, "running_var": variance.array}  # Updated in place.
    y = F.batch_normalization(x, scale, bias, eps=epsilon, decay=momentum, axis=others, **running)
    return y, mean, variance


ROWS = {
    "training": Row(batch_norm(True), chainer_batch_norm, constants=(3, 4), outputs=1),
    "fixed": Row(batch_norm(False), chainer_batch_norm, outputs=1),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", ROWS)
def test_batch_norm_agrees_with_chainer(mode, dtype):
    with np.errstate(all="ignore"):
        check_row(Chainer, "batch_norm", ROWS[mode], dtype)
