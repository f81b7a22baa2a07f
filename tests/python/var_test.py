import inspect
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad as og

A = np.array([[1.5, -2.0], [3.0, 0.25]])
B = np.array([[2.0, 3.0], [3.0, -1.0]])
CUBE = np.arange(120.0).reshape(2, 3, 4, 5)


def evaluate(function, *arrays, unknown_sizes=False):
    program = og.Program()
    inputs = [
        program.input(f"x{i}", [-1] * a.ndim if unknown_sizes else a.shape, a.dtype)
        for i, a in enumerate(arrays)
    ]
    return og.Executor(program).run(dict(zip(inputs, arrays, strict=True)), [function(*inputs)])[0]


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"],
)
def test_operators_are_numpys_with_vars_numbers_and_arrays_on_either_side(name):
    op = getattr(operator, name)
    for function in (
        op,
        lambda a, _: op(a, 2),
        lambda _, b: op(np.float32(1.5), b),
        lambda _, b: op(A, b),
        lambda a, _: op(a, [2, 3]),
    ):
        assert_allclose(evaluate(function, A, B), function(A, B), strict=True)


def test_unary_logical_and_matrix_operators_are_numpys():
    for function in (
        lambda a, b: abs(-a) @ +b.T,
        lambda a, b: ~(a > 0) | (b > 2) & (a < 3) ^ True,
    ):
        assert_array_equal(evaluate(function, A, B), function(A, B), strict=True)


MASK = CUBE[:, :, 0, 0] % 40 == 0
KEYS = np.s_[
    1, -1, (0, 1, 2, 3), (), ..., None, np.int32(1), [1, 0, -1], [], MASK,
]  # fmt: skip
KEYS += (
    np.s_[1:],
    np.s_[::-1, 5:, -9:9:3],
    np.s_[:, 2:0:-1, :-3:-1],
    np.s_[..., 0],
    np.s_[0, ..., None, 1, -2],
    np.s_[None, 1, None, ..., ::2, None],
    np.s_[:, [[0], [2]], 1:3],
    np.s_[..., [4, 0]],
    np.s_[:, [0, 2], [[1], [-1]]],
    np.s_[..., [0, 2], [1, -1], :],
    np.s_[[0, 1], :, [3, 1]],
    np.s_[0, :, [3, 1]],
    np.s_[:, [0, 1], ..., [3, 1], :],
    np.s_[:, [0, 1], None, [3, 1]],
    np.s_[MASK, 1:, 2],
    np.s_[..., [True, False, True, True, False]],
)


@pytest.mark.parametrize("unknown_sizes", [False, True])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indexing_is_numpys(key, unknown_sizes):
    result = evaluate(lambda x: x[key], CUBE, unknown_sizes=unknown_sizes)
    assert_array_equal(result, CUBE[key], strict=True)


def test_vars_and_sizes_can_be_indices():
    ids = np.array([1, 0, 1], np.int32)
    assert_array_equal(evaluate(lambda x, i: x[i, i], A, ids), A[ids, ids])
    assert_array_equal(evaluate(lambda x: x[x > 1], A), A[A > 1])
    last_half = evaluate(lambda x: x[..., x.size(-1) // 2 :], CUBE, unknown_sizes=True)
    assert_array_equal(last_half, CUBE[..., 2:])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (2, "index 2 is out of range"),
        (np.s_[0, 0, 0], "2 axes, but 3"),
        (np.s_[..., ...], "one ellipsis"),
        (np.s_[::0], "is 0"),
        (1.0, "not an index"),
        ([True], "mask of shape"),
        (np.s_[[0], [2]], "out of range"),
    ],
)
def test_bad_indices_are_errors(key, message):
    with pytest.raises(og.Error, match=message):
        evaluate(lambda x: x[key], A)


def test_sizes_are_ints_when_known_and_take_the_other_dtype_when_not(program):
    x = program.input("x", (-1, 3), "float64")
    assert (x.shape, x.ndim, x.dtype, x.size(1)) == ((-1, 3), 2, np.float64, 3)
    assert isinstance(2 * x.size(0) - 1, og.Size)
    flat = og.ops.reshape(x, shape=[x.size()]) / x.size(0)
    assert_array_equal(og.Executor(program).run({x: np.ones((4, 3))}, [flat])[0], [0.25] * 12)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / x.shape[0],
        lambda x: x.shape[0] ** 2 * x.astype("int64") - (1 - x.shape[1]),
        lambda x: x.reshape(x.shape[1], x.shape[0]),
        lambda x: x.reshape(x.shape[0] * x.shape[1] // 2, -1),
        lambda x: x.reshape(x.shape[::-1]),
        lambda x: x[: x.shape[0], -x.shape[0] :],
        lambda x: x[x.shape[0] - 1],
        lambda x: (x == x.shape[0]) | (x.shape[1] < x),
    ],
)
def test_a_shape_computes_with_the_sizes_of_the_run(function):
    x = np.arange(8.0).reshape(2, 4)
    assert_array_equal(evaluate(function, x, unknown_sizes=True), function(x))


def test_an_unknown_size_declares_an_input_but_is_no_number(program):
    x = program.input("x", (None, 3))
    assert str(program.input("y", x.shape).shape) == "(-1, 3)"
    assert "size_of" not in str(program)
    with pytest.raises(TypeError):
        range(x.shape[0])
    with pytest.raises(og.Error, match="not known until"):
        bool(x.shape[0] > 1)


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (np.asarray, og.Error, "no values until it is fetched"),
        (lambda x: og.relu(x), AttributeError, "Use opgrad.ops.relu"),
        (lambda x: og.ops.dropout(x, 0.5), TypeError, "by keyword: p"),
        (lambda x: x.program.input("y", 3), og.Error, "a shape is a tuple"),
        (lambda x: og.minimize(x.sum(), og.Sgd()), og.Error, r"^Minimize at \S*var_test.py"),
    ],
)
def test_a_habit_from_another_library_is_told_the_way_out(program, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(program.input("x", (3,)))


def test_python_cannot_branch_on_a_var_or_iterate_over_one(program):
    x = program.input("x", (3,))
    with pytest.raises(og.Error, match="where"):
        bool(x > 0)
    with pytest.raises(TypeError):
        list(x)
    with pytest.raises(TypeError):
        x + "one"
    assert x not in (None, "x")


def test_dtypes_are_never_promoted(program):
    with pytest.raises(og.Error, match="one dtype"):
        program.input("x", (2,)) + np.ones(2)


def test_functions_have_the_signature_and_text_of_their_record():
    assert str(inspect.signature(og.ops.sum)) == (
        "(x: Operand, *, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Var"
    )
    assert "keepdims (bool, default false)" in og.ops.sum.__doc__
    assert all(getattr(og.ops, name).__doc__ for name in dir(og.ops))
    with pytest.raises(AttributeError, match='Did you mean "tanh"'):
        og.ops.tanhh  # noqa: B018


def test_slots_take_lists_keywords_and_none(program):
    x = program.input("x", (4,), "float64")
    low, high = og.ops.split(x, parts=2)
    values, places = og.ops.top_k(og.ops.concat([high, [7], low]), k=2)
    fetches = [values, places, og.ops.clip(x, max=2), og.ops.arange(0, 2, 1, program=program)]
    results = og.Executor(program).run({x: [1, 2, 3, 4]}, fetches)
    assert [r.tolist() for r in results] == [[7, 4], [2, 1], [1, 2, 2, 2], [0, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: og.ops.sum(x, 0), "by keyword: axis"),
        (lambda x: og.ops.sum(x, axs=0), 'Did you mean "axis"'),
        (lambda x: og.ops.sum(x, axis=0.5), '"axis"'),
        (lambda x: og.ops.sum(x, axis=2**70), "64 bits"),
        (lambda x: og.ops.sum(x, axis=object()), "cannot be a value of type object"),
        (lambda x: og.ops.add(x), "Y is missing"),
        (lambda x: og.ops.add(np.ones(3), "one", program=x.program), "the input Y"),
        (lambda x: og.ops.add(1, 2), "needs a Var"),
        (lambda x: og.ops.cast(x, dtype=np.float16), "no dtype float16"),
        (lambda x: x + og.Program().input("y", ()), "another program"),
    ],
)
def test_a_bad_call_is_an_error_and_adds_nothing(program, call, message):
    x = program.input("x", (3,))
    before = str(program)
    with pytest.raises(og.Error, match=message):
        call(x)
    assert str(program) == before
