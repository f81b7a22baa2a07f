import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad as og
from opgrad import ops
from opgrad.testing import OpTest

X = np.random.default_rng(0).normal(size=(2, 3, 4))
CALLS = []


@og.composite
def swish(x, *, beta=1.0):
    """x * sigmoid(beta * x)."""
    CALLS.append(x)
    return x * ops.sigmoid(beta * x)


@og.composite
def scaled_rows(x, bias=None, *, axis: int = -1):
    rows = ops.reshape(swish(x, beta=2), shape=[x.size() // x.size(axis), -1])
    return ops.add_n([rows, bias]) / ops.sqrt(x.size(axis)), x


def run(function, *arrays):
    program = og.Program()
    inputs = [program.input(f"x{i}", [-1] * a.ndim, a.dtype) for i, a in enumerate(arrays)]
    fetches = function(*inputs)
    fetches = fetches if isinstance(fetches, list | tuple) else [fetches]
    return og.Executor(program).run(dict(zip(inputs, arrays, strict=True)), fetches)


def numpy_swish(x, beta):
    return x / (1 + np.exp(-beta * x))


@pytest.mark.parametrize("x", [X, X[0, 0, 0], X[:0]], ids=["3-d", "0-d", "empty"])
def test_one_recording_serves_every_dtype_rank_and_order(x):
    test = OpTest("swish", {"x": x}, {"beta": 0.3}, reference=lambda x: numpy_swish(x, 0.3))
    test.check_output().check_grad().check_second_order()
    assert len(CALLS) == 1


def test_it_joins_the_other_operators():
    assert ops.swish is swish
    assert "x * sigmoid(beta * x)." in swish.__doc__
    assert "beta (float, default 1)" in swish.__doc__


def test_sizes_optional_inputs_and_other_composites_work_in_a_body(program):
    rows = numpy_swish(X, 2).reshape(6, 4)
    assert_allclose(run(scaled_rows, X)[0], rows / 2)
    assert_allclose(run(scaled_rows, X, rows)[0], rows)
    assert_array_equal(run(scaled_rows, X)[1], X)
    assert scaled_rows(program.input("x", X.shape), axis=1)[0].shape == (8, 3)


def test_numbers_and_constants_take_the_dtype_beside_them():
    @og.composite
    def mixed(x, *, step=0.1):
        signs = ops.where(x > 0, 1.0, -1.0) + ops.cast(x > 1, dtype=x.dtype)
        return ops.leaky_relu(signs, negative_slope=1 / step) * np.array([0.1, 0.2, 0.3, 0.4])

    for x in (X, X.astype(np.float32)):
        expected = np.where(x > 0, 1 + (x > 1), -10) * np.array([0.1, 0.2, 0.3, 0.4], x.dtype)
        assert_array_equal(run(mixed, x)[0], expected.astype(x.dtype), strict=True)


def test_integers_lists_and_indexing_work_in_a_body():
    @og.composite(name="pick_and_split", dtypes={"index": ["int32", "int64"]})
    def pick(xs: list[og.Var], index, *, parts: int):
        return ops.split(ops.concat(xs)[index, ..., ::-1] * 2 + xs[0][0, -1], parts=parts, axis=-1)

    a, index = np.arange(8).reshape(2, 4), np.array([3, 0], np.int32)
    results = run(lambda a, i: pick([a, -a], i, parts=2), a, index)
    assert_array_equal(
        results, np.split(np.vstack([a, -a])[index, ::-1] * 2 + 3, 2, -1), strict=True
    )


def test_random_ops_draw_independently_and_stop_in_inference(program):
    @og.composite
    def two_masks(x):
        return ops.dropout(x, p=0.5), ops.dropout(x, p=0.5)

    x = program.constant(np.ones(200))
    masks = [*two_masks(x), *two_masks(x)]
    *drawn, gradient = og.Executor(program).run({}, masks + og.grad(ops.sum(masks[1]), x))
    assert len({mask.tobytes() for mask in drawn}) == 4
    assert_array_equal(gradient, drawn[1])
    assert_array_equal(og.Executor(program.for_inference()).run({}, masks), 1)


@pytest.mark.parametrize("name", ["model.pbtxt", "model.pb"])
def test_a_saved_program_runs_without_python(program, python, tmp_path, name):
    scaled_rows(program.input("x", (-1, 4), "float64"))[0].named("y")
    og.save_program(tmp_path / name, program)
    np.save(tmp_path / "x.npy", X[0])
    python("-m", "opgrad", "run", name, "x=x.npy", "--fetch=y", "--out=.", cwd=tmp_path)
    assert_allclose(np.load(tmp_path / "y.npy"), numpy_swish(X[0], 2) / 2)
    assert str(og.load_program(tmp_path / name)) == str(program)


def test_only_the_same_definition_can_be_registered_again():
    again = [og.composite(lambda x: x * 3, name="thrice") for _ in range(2)]
    assert again[0] is again[1]
    for name in ("thrice", "relu"):
        with pytest.raises(og.Error, match="a different operator"):
            og.composite(lambda x: x * 4, name=name)


def test_an_error_in_a_body_names_its_line_and_the_callers(program):
    gram = og.composite(lambda x: x @ x, name="gram")
    with pytest.raises(og.Error, match=r"gram, made at composite_test.* in matmul, made at compos"):
        gram(program.input("x", (2, 3)))


OUTSIDE = og.Program().input("outside", ())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: x * x.shape[0], "every rank and size"),
        (lambda x, *, flag=True: x if flag else -x, "cannot branch"),
        (lambda x: x + OUTSIDE, "from outside"),
        (lambda x: x + CALLS[0], "another composite"),
        (lambda x: sum(ops.split(x, parts=2)), "Index it"),
        (lambda x: ops.sum(x, axs=1), 'Did you mean "axis"'),
        (lambda x: None, "must return"),
        (lambda x, beta=1: x, r"Put a \* before it"),
        (lambda x, *, beta: x, "needs a type"),
    ],
)
def test_a_body_that_cannot_be_recorded_registers_nothing(body, message):
    with pytest.raises(og.Error, match=message):
        og.composite(body, name="refused")
    assert "refused" not in dir(ops)
    assert (OUTSIDE + 1).shape == ()
