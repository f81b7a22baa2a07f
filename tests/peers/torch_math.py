"""PyTorch's counterparts of the math, linalg and reduce families."""

import functools
import math

import named_calls
import numpy as np
import torch
from differential import Row
from draw import FINITE, FLOATS, INTEGERS, call


def unary(low=-4, high=4):
    return lambda d: call(d.array(d.shape(), low, high))


def binary(d):
    return call(*d.broadcasting(2))


def division(d):
    x, y = d.broadcasting(2)
    if d.dtype.kind != "f" or d.kind != "extreme":
        y = np.where(y == 0, y + 1, y)
    # The least integer over -1 stops PyTorch with a signal.
    return call(x, np.where(y == -1, y - 1, y) if d.dtype.kind == "i" else y)


def power(d):
    shape = d.shape()
    x = d.array(d.narrowed(shape), 0.25, 4)
    y = d.array(d.narrowed(shape), -3 if d.dtype.kind == "f" else 0, 4)
    return call(x, y if d.dtype.kind == "f" else np.maximum(y, y - y))


def clip(d):
    x, low, high = d.broadcasting(3)
    return call(x, *d.pick((low, None), (None, high), (low, high)))


def where(d):
    x, y, like = d.broadcasting(3)
    return call(d.mask(like.shape), x, y)


def cast(d):
    return call(d.array(d.shape(), 0, 100), dtype=d.pick(*FLOATS, *INTEGERS, "bool"))


def bit_cast(d):
    return call(d.any_array(), dtype=f"int{8 * d.dtype.itemsize}")


def shift(d):
    x, y = d.broadcasting(2)
    return call(x, np.asarray(y % (8 * d.dtype.itemsize), d.dtype))


def rounding(d):
    x = d.any_array() * d.dtype.type(d.pick(1e-6, 1e-2, 1, 50))
    return call(np.asarray(x), format=d.pick("float16", "bfloat16"))


def matmul(d):
    batch, k = d.shape(0, 2), d.size()
    x = d.pick([k], [*d.narrowed(batch), d.size(), k], [*batch, d.size(), k])
    y = d.pick([k], [*d.narrowed(batch), k, d.size()], [k, d.size()])
    return call(d.array(x), d.array(y))


def square_matrices(d):
    size = min(d.size(), 7)
    return call(d.array([*d.shape(0, 2), size, size], -1, 1) + 3 * np.eye(size, dtype=d.dtype))


def swapped(x, swap):
    return x.swapaxes(-1, -2) if swap else x


def gemm(d):
    batch, swap_x, swap_y = d.shape(0, 2), d.flag(), d.flag()
    x, y = named_calls.matrices(d, d.narrowed(batch), d.narrowed(batch))
    return call(swapped(x, swap_x), swapped(y, swap_y), transpose_x=swap_x, transpose_y=swap_y)


def einsum(d):
    sizes, batch = dict(zip("ijkl", d.sizes(4), strict=True)), d.shape(0, 1)
    terms = ["".join(d.choices("ijkl", k=d.randint(0, 3))) for _ in range(d.randint(1, 3))]
    dots = d.pick("", "", "...")
    arrays = [d.array((d.narrowed(batch) if dots else []) + [sizes[c] for c in t]) for t in terms]
    labels = sorted(set("".join(terms)))
    result = "->" + dots + "".join(d.sample(labels, d.randint(0, len(labels))))
    return call(arrays, subscripts=",".join(dots + term for term in terms) + d.pick("", result))


def widened(x):
    return x if x.is_floating_point() else x.long()


def reduction(**choices):
    def draw(d):
        x = d.any_array()
        attrs = {name: d.choice(values) for name, values in choices.items()}
        return call(x, axis=d.maybe(d.axes(x.ndim)), keepdims=d.flag(), **attrs)

    return draw


def near_one(d, x):
    """Many factors must lie near 1, or their product overflows."""
    return 1 + x / 100 if x.dtype.kind == "f" and d.kind != "extreme" and x.size > 30 else x


def product(d):
    (x,), attrs = reduction()(d)
    return call(near_one(d, x), **attrs)


def over_axes(reduce):
    """NumPy's axes for reduce(x, axis). To PyTorch, an empty list of axes means all of them."""

    def peer(x, axis, keepdims, **attrs):
        axes = range(x.ndim) if axis is None else sorted(a % x.ndim for a in axis)
        kept = [a for a in range(x.ndim) if a not in axes]
        count = math.prod(x.shape[a] for a in axes)
        rows = x.permute([*kept, *axes]).reshape([*(x.shape[a] for a in kept), count])
        out = reduce(rows, -1, **attrs)
        ones = [1 if a in axes else size for a, size in enumerate(x.shape)]
        return out.reshape(ones) if keepdims else out

    return peer


def vector_norm(x, axis, ord):
    if x.shape[axis] == 0:  # PyTorch refuses some orders, and gives others derivatives of NaN.
        return x.sum(axis) + (math.inf if ord < 0 else 0)
    return torch.linalg.vector_norm(x, ord, axis)


def variance(x, axis, ddof):
    """Where the divisor is 0, PyTorch's gradients are a mixture of zeros and NaN."""
    if x.shape[axis] > ddof:
        return x.var(axis, correction=ddof)
    if x.shape[axis] == 0:
        return x.sum(axis) + math.nan
    return (x - x.mean(axis, keepdim=True)).square().sum(axis) / 0


def position(d):
    x = d.any_array()
    return call(x, axis=d.maybe(d.axis(x.ndim)) if x.ndim else None, keepdims=d.flag())


def torch_position(function):
    return lambda x, axis, keepdims: function(widened(x), axis, keepdims)


def cumsum(d):
    x = d.any_array(1)
    return call(x, axis=d.axis(x.ndim), reverse=d.flag())


def running_product(d):
    (x,), attrs = cumsum(d)
    return call(near_one(d, x), **attrs)


def running(scan):
    return lambda x, axis, reverse: (
        scan(x.flip(axis), axis).flip(axis) if reverse else scan(x, axis)
    )


def top_k(d):
    x = d.any_array(1)
    axis = d.axis(x.ndim)
    return call(x, k=d.randint(0, x.shape[axis]), axis=axis, largest=d.flag())


def sorted_top_k(x, k, axis, largest):
    """torch.topk leaves the order of ties open."""
    return [t.narrow(axis, 0, k) for t in x.sort(dim=axis, descending=largest, stable=True)]


def sum_to_like(d):
    x = d.any_array()
    return call(x, d.mask(d.narrowed(x.shape)))


# docs/differences.md explains each row that compares less than everything.
TABLE = {
    **{
        op: Row(unary(), getattr(torch, op))
        for op in """abs asinh atan ceil cos cosh erf erfc exp expm1 floor isfinite isinf isnan
        logical_not negative sin sinh square tanh trunc""".split()  # noqa: SIM905
    },
    **{op: Row(unary(-0.9, 0.9), getattr(torch, op)) for op in ("acos", "asin", "atanh", "log1p")},
    **{op: Row(unary(0.1), getattr(torch, op)) for op in ("log", "reciprocal", "rsqrt", "sqrt")},
    **{
        op: Row(binary, getattr(torch, op))
        for op in """add bitwise_and bitwise_or bitwise_xor
        greater greater_equal less less_equal logical_and logical_or logical_xor
        maximum minimum multiply not_equal subtract""".split()  # noqa: SIM905
    },
    "acosh": Row(unary(1.1), torch.acosh),
    "add_n": Row(
        lambda d: call(d.broadcasting(d.randint(1, 4))), lambda xs: functools.reduce(torch.add, xs)
    ),
    "atan2": Row(binary, torch.atan2, orders_at_kinks=1),
    "bit_cast": Row(
        bit_cast, lambda x, dtype: x.detach().view(getattr(torch, dtype)), dtypes=FLOATS
    ),
    "cast": Row(cast, lambda x, dtype: x.to(getattr(torch, dtype)), FINITE),
    "clip": Row(clip, torch.clamp, orders_at_kinks=0),
    "divide": Row(division, torch.divide),
    "equal": Row(binary, torch.eq),
    "floor_divide": Row(division, lambda x, y: torch.div(x, y, rounding_mode="floor")),
    "fmod": Row(division, torch.fmod),
    "identity": Row(unary(), torch.clone),
    "left_shift": Row(shift, torch.bitwise_left_shift),
    "pow": Row(power, torch.pow, orders_at_kinks=1),
    "remainder": Row(division, torch.remainder),
    "right_shift": Row(shift, torch.bitwise_right_shift),
    "round": Row(unary(-2.5, 2.5), torch.round),
    "round_to_format": Row(
        rounding, lambda x, format: x.detach().to(getattr(torch, format)).to(x.dtype)
    ),
    "sign": Row(unary(), lambda x: torch.where(x.isnan(), x, x.sign())),
    "stop_gradient": Row(unary(), torch.detach),
    "tan": Row(unary(-1.4, 1.4), torch.tan),
    "where": Row(where, torch.where),
    # linalg
    "addmm": Row(named_calls.addmm, torch.addmm),
    "bmm": Row(named_calls.bmm, torch.bmm),
    "cofactors": Row(
        square_matrices, lambda x: torch.det(x)[..., None, None] * torch.inverse(x).mT, FINITE
    ),
    "det": Row(square_matrices, torch.det, FINITE),
    "einsum": Row(
        einsum, lambda xs, subscripts: torch.einsum(subscripts, [*map(widened, xs)]).to(xs[0].dtype)
    ),
    "gemm": Row(
        gemm,
        lambda x, y, transpose_x, transpose_y: swapped(x, transpose_x) @ swapped(y, transpose_y),
    ),
    "matmul": Row(matmul, torch.matmul),
    # reduce
    "all": Row(reduction(), over_axes(lambda x, axis: x.all(axis).bool())),
    "any": Row(reduction(), over_axes(lambda x, axis: x.any(axis).bool())),
    "arg_top_k": Row(top_k, lambda x, **attrs: sorted_top_k(x, **attrs)[1]),
    "argmax": Row(position, torch_position(torch.argmax)),
    "argmin": Row(position, torch_position(torch.argmin)),
    "cumprod": Row(running_product, running(torch.cumprod)),
    "cumsum": Row(cumsum, running(torch.cumsum)),
    "logcumsumexp": Row(cumsum, running(torch.logcumsumexp)),
    "logsumexp": Row(reduction(), over_axes(torch.logsumexp)),
    "max": Row(reduction(), over_axes(torch.amax)),
    "mean": Row(reduction(), over_axes(torch.mean)),
    "min": Row(reduction(), over_axes(torch.amin)),
    "norm": Row(
        reduction(ord=(0, 1, 2, 2, 3, 0.5, -1, math.inf, -math.inf)),
        over_axes(vector_norm),
        orders_at_kinks=1,
    ),
    "prod": Row(product, over_axes(torch.prod)),
    "sum": Row(reduction(), over_axes(torch.sum)),
    "sum_to_like": Row(sum_to_like, lambda x, like: x.sum_to_size(like.shape)),
    "top_k": Row(top_k, sorted_top_k),
    "var": Row(reduction(ddof=(0, 1, 2)), over_axes(variance)),
}
