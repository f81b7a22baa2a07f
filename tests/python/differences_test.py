"""Results that the tests in tests/peers found to depart from a peer. See docs/differences.md."""

import numpy as np
import pytest

import opgrad as og
from opgrad import ops

INF = np.inf


def derivative(function, point, *positions):
    """`function` at `point`, differentiated by the input at each of `positions` in turn."""
    program = og.Program()
    feeds = {f"x{i}": np.array(value, "float64") for i, value in enumerate(point)}
    inputs = [program.input(name, value.shape, "float64") for name, value in feeds.items()]
    result = function(*inputs)
    for position in positions:
        (result,) = og.grad([ops.sum(result)], [inputs[position]])
    return og.Executor(program).run(feeds, [result])[0].tolist()


def test_clip_gives_the_gradient_at_a_bound_to_x():
    assert [derivative(ops.clip, ([1, 2], 1, 2), i) for i in range(3)] == [[1, 1], 0, 0]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_mixed_derivative_of_pow_at_exponent_zero_is_the_reciprocal(order):
    assert derivative(ops.pow, (4, 0), *order) == pytest.approx(0.25)


def test_second_derivatives_at_a_kink_are_those_of_one_side():
    assert derivative(ops.elu, [0], 0, 0) == 1
    assert derivative(ops.prelu, ([0], [0.5]), 0, 1) == [1]
    assert derivative(ops.huber_loss, (1, 0), 0, 0) == 1


def test_singular_points_have_second_derivatives_of_zero():
    assert derivative(ops.atan2, (0, 0), 0, 1) == 0
    assert derivative(lambda x: ops.norm(x, ord=-1), [[0, 2]], 0, 0) == [0, 0]


@pytest.mark.parametrize(("order", "expected"), [(INF, 0), (-INF, INF), (-1, INF)])
def test_norm_of_nothing_is_the_identity_of_its_reduction(order, expected):
    assert derivative(lambda x: ops.norm(x, ord=order), [[]]) == expected


def test_an_infinitely_wrong_logit_has_an_infinite_loss():
    assert derivative(ops.binary_cross_entropy_with_logits, (-INF, 0.5)) == INF


def test_an_infinite_scale_multiplies_the_normalised_value():
    assert derivative(lambda *xs: ops.batch_norm(*xs)[0], ([[1], [3]], [INF])) == [[-INF], [INF]]
