"""The operators that take their definition from Paddle, against Paddle."""

import named_calls
import paddle
import pytest
from differential import Row, cases, check_row
from draw import FLOATS, call


class Paddle:
    errors = (ValueError,)

    @staticmethod
    def variable(array, constant):
        return paddle.to_tensor(array, stop_gradient=constant or array.dtype.kind != "f")

    @staticmethod
    def numpy(value):
        return value.numpy()

    @staticmethod
    def varies(value):
        return not value.stop_gradient

    @staticmethod
    def grad(outputs, inputs, seeds, again):
        return paddle.grad(outputs, inputs, seeds, create_graph=again, allow_unused=True)


def paddle_addmm(addend, x, y, **attrs):
    return paddle.addmm(paddle.atleast_2d(addend), x, y, **attrs)


def batch_size_like(d):
    x, shape = d.any_array(1), d.shape(1)
    source, target = d.randrange(x.ndim), d.randrange(len(shape))
    shape[target] = -1
    attrs = {"value": d.pick(0, 3), "input_dim_idx": source, "output_dim_idx": target}
    return call(x, shape=shape, dtype=d.dtype.name, **attrs)


def paddle_batch_size_like(x, shape, dtype, value, input_dim_idx, output_dim_idx):
    """Paddle keeps this operator, but no longer has a public function for it."""
    return paddle._C_ops.full_batch_size_like(
        x, shape, getattr(paddle, dtype), value, input_dim_idx, output_dim_idx, paddle.CPUPlace()
    ).detach()


def batch_norm(d):
    inputs, attrs = named_calls.batch_norm(d)
    return call(*inputs, **attrs | {"epsilon": 2**-10, "momentum": 0.75, "unbiased": False})


def paddle_batch_norm(x, scale, bias, mean, variance, axis, unbiased, **attrs):
    """Paddle's running variance is biased, and its attributes are float32."""
    running = mean.clone(), variance.clone()
    attrs |= {"training": True, "use_global_stats": not attrs["training"]}
    y = paddle.nn.functional.batch_norm(x.moveaxis(axis, 1), *running, scale, bias, **attrs)
    return y.moveaxis(1, axis), *running


def meshgrid(d):
    """Paddle has only the "ij" order, and no gradient for a single input."""
    return call([d.any_array(0, 1) for _ in range(d.randint(2, 3))])


NUMBERS = (*FLOATS, "int64", "int32")

# Where orders is 1, Paddle has no second gradient. Where least_size is, it gives wrong results for
# empty tensors: bmm leaves its result unset, and the fill drops axes.
TABLE = {
    "addmm": Row(named_calls.addmm, paddle_addmm, dtypes=FLOATS, orders=1),
    "batch_norm": Row(batch_norm, paddle_batch_norm, constants=(3, 4), outputs=1),
    "bmm": Row(named_calls.bmm, paddle.bmm, dtypes=FLOATS, least_size=1),
    "fill_constant_batch_size_like": Row(
        batch_size_like, paddle_batch_size_like, dtypes=NUMBERS, least_size=1
    ),
    "flatten": Row(named_calls.flatten, paddle.flatten, dtypes=NUMBERS, orders=1),
    "meshgrid": Row(meshgrid, paddle.meshgrid, dtypes=NUMBERS, orders=1),
    "roll": Row(
        named_calls.roll, lambda x, shift, axis: x.roll(shift, axis), dtypes=NUMBERS, orders=1
    ),
}


@pytest.mark.parametrize(("op", "dtype"), cases(TABLE))
def test_agrees_with_paddle(op, dtype):
    check_row(Paddle, op, TABLE[op], dtype)


def test_paddle_has_no_data_norm_to_compare_with():
    assert "data_norm" not in [*dir(paddle._C_ops), *paddle.base.core.get_all_op_names()]
