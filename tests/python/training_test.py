import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad as og

OPTIMIZERS = [og.Sgd, og.Momentum, og.Adagrad, og.RMSProp, og.Adam, og.AdamW]


def values_of(*fetches, feeds=None):
    return og.Executor(fetches[0].program).run(feeds, fetches)


def steps_on_a_slope(optimizer, count=1, **options):
    """Where a parameter is after each step, if it starts at 1 and its gradient is always 2."""
    program = og.Program()
    og.minimize(2 * program.parameter("w", 1, dtype="float64"), optimizer, **options)
    executor = og.Executor(program)
    return [executor.run() or executor.scope["w"] for _ in range(count)]


def test_gradients_go_to_any_order_and_forward(program):
    x = program.constant([1.0, 2.0])
    (first,) = og.grad(x**3, x, grad_outputs=[program.constant([1.0, 10.0])])
    (second,) = og.grad(og.ops.sum(first), [x])
    (along,) = og.jvp([x**3], [x], [x])
    assert_allclose(values_of(first, second, along), [[3, 120], [6, 120], [3, 24]], 1e-6)


def test_no_gradient_passes_a_mark(program):
    x = program.constant(3.0)
    a, b = x * 2, x * 5
    a.stop_gradient = True
    assert values_of(*og.grad(a + b + x, [x], no_grad_set=[b])) == [1]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_each_optimizer_fits_a_line(program, optimizer):
    x = program.constant(np.linspace(-1, 1, 16).reshape(16, 1))
    loss = og.ops.mean((og.layers.linear(x, 1, "fit") - (3 * x - 1)) ** 2)
    og.minimize(loss, optimizer(og.cosine_decay(0.3, 400)))
    executor = og.Executor(program)
    for _ in range(400):
        executor.run()
    assert_allclose([executor.scope["fit.w"][0], executor.scope["fit.b"]], [[3], [-1]], 0.05)


def test_settings_and_schedules_reach_the_optimizer():
    assert_allclose(steps_on_a_slope(og.Sgd()), [0.998])
    assert_allclose(steps_on_a_slope(og.Sgd(0.1, weight_decay=1)), [0.7])
    assert_allclose(steps_on_a_slope(og.Sgd(0.1), max_gradient_norm=1), [0.9], 1e-6)
    assert_allclose(steps_on_a_slope(og.Momentum(0.1, momentum=0.5, nesterov=True)), [0.7])
    assert_allclose(steps_on_a_slope(og.Adam(learning_rate=0.1, epsilon=2)), [0.95])
    assert_allclose(steps_on_a_slope(og.Sgd(lambda step: step + 1), 2), [-1, -5])
    assert_allclose(steps_on_a_slope(og.Sgd(og.warm_up(2, 1)), 3), [0, -2, -4])
    assert_allclose(steps_on_a_slope(og.Sgd(og.step_decay(1, 2, 0.5)), 3), [-1, -3, -4])
    assert_allclose(steps_on_a_slope(og.Sgd(og.exponential_decay(1, 0.5)), 2), [-1, -2])


def test_an_optimizer_can_be_a_function():
    kept = []

    def summing(update):
        kept.append(update)
        total = update.moment("total")
        update.set(total, total + update.gradient)
        update.set(update.parameter, update.parameter - update.rate(0.5) * total)

    assert_allclose(steps_on_a_slope(summing, 3), [1, 0, -2])
    with pytest.raises(og.Error, match="only during"):
        kept[0].step()


def test_an_exception_in_an_optimizer_comes_out_as_it_is_and_undoes_the_ops(program):
    loss = program.parameter("w", 1.0) ** 2
    before = str(program)
    with pytest.raises(ZeroDivisionError):
        og.minimize(loss, lambda _: 1 / 0)
    assert str(program) == before


def test_gradients_can_be_clipped_and_applied_by_hand(program):
    a, b = program.parameter("a", [0.0, 0.0]), program.parameter("b", 1.0)
    gradients = [program.constant([3.0, 4.0])]
    norm = og.global_norm(gradients)
    og.apply_gradients([a, b], [*og.clip_by_global_norm(gradients, 1), None], og.Sgd(1))
    executor = og.Executor(program)
    assert executor.run({}, [norm]) == [5]
    assert_allclose([*executor.scope["a"], executor.scope["b"]], [-0.6, -0.8, 1], 1e-6)


LAYERS = {
    "linear": (lambda f, x: f(x, 3, bias=False), (2, 4, 3), 1),
    "embedding": (lambda f, x: f(og.ops.argmax(x, axis=1), 4, 5, padding_idx=0), (2, 6, 5), 1),
    "prelu": (lambda f, x: f(x, per_channel=True), (2, 4, 6), 1),
    "conv1d": (lambda f, x: f(x, 8, kernel_size=3, stride=2, groups=2), (2, 8, 2), 2),
    "conv2d": (lambda f, x: f(x[:, None], 3, kernel_size=(1, 3), padding=1), (2, 3, 6, 6), 2),
    "conv_transpose1d": (
        lambda f, x: f(x, 1, kernel_size=2, stride=2, output_padding=1),
        (2, 1, 13),
        2,
    ),
    "conv_transpose2d": (lambda f, x: f(x[:, None], 1, kernel_size=2, dilation=2), (2, 1, 6, 8), 2),
    "batch_norm": (lambda f, x: f(x, axis=2), (2, 4, 6), 2),
    "data_norm": (lambda f, x: f(x[0], enable_scale_and_shift=True), (4, 6), 2),
    "layer_norm": (lambda f, x: f(x), (2, 4, 6), 2),
    "rms_norm": (lambda f, x: f(x, axis=1), (2, 4, 6), 1),
    "group_norm": (lambda f, x: f(x, 2), (2, 4, 6), 2),
    "instance_norm": (lambda f, x: f(x), (2, 4, 6), 2),
    "multi_head_attention": (lambda f, x: f(x[:, :1], 2, key=x), (2, 1, 6), 8),
    "lstm": (lambda f, x: f(x, 5)[2], (4, 5), 4),
    "gru": (lambda f, x: f(x, 5, batch_first=True)[1], (2, 5), 4),
}


@pytest.mark.parametrize("name", og.layers.__all__)
def test_each_layer_makes_its_parameters_and_runs(program, name):
    apply, shape, parameters = LAYERS[name]
    x = program.input("x", (2, 4, 6))
    y = apply(getattr(og.layers, name), x)
    assert (y.shape, len(program.parameters())) == (shape, parameters)
    assert np.isfinite(values_of(y, feeds={x: np.ones(x.shape, np.float32)})).all()


def test_every_cpp_layer_has_a_function(root):
    headers = "".join(path.read_text() for path in root.glob("operators/train/*_layers.h"))
    layers = {name.lower() for name in re.findall(r"^\w+ (\w+)\(const Operand&", headers, re.M)}
    assert layers == {name.replace("_", "") for name in og.layers.__all__}


def test_a_layers_error_names_the_callers_file(program):
    with pytest.raises(og.Error, match=r"training_test.py:\d+"):
        og.layers.linear(program.input("x", (2, -1)), 3)
