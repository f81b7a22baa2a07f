"""PyTorch's counterparts of the shape family."""

import math

import named_calls
import numpy as np
import torch
import torch.nn.functional as F
from differential import Row
from draw import call
from torch_math import unary


def with_axis(d, least=0):
    x = d.any_array(1, least=least)
    return x, d.axis(x.ndim)


def along_axis(d):
    x, axis = with_axis(d)
    return call(x, axis=axis)


def replaced(shape, axis, sizes):
    axis %= len(shape)
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def indices(d, shape, size):
    shape = shape if size else [0]
    return d.integers(shape, -size, max(size, 1), d.pick("int32", "int64"))


def arange(d):
    scale, low = (0.25 if d.dtype.kind == "f" else 1), (0 if d.dtype.kind == "u" else -9)
    start, step = d.randint(low, 9), d.pick(1, 2, 5, 3 if low == 0 else -3)
    stop = start + int(math.copysign(d.randint(0, 20), step))
    return call(*(np.array(value * scale, d.dtype) for value in (start, stop, step)))


def broadcast_to(d):
    shape = d.shape()
    return call(d.array(d.narrowed(shape)), shape=shape)


def broadcast_like(d):
    (x,), attrs = broadcast_to(d)
    return call(x, d.mask(attrs["shape"]))


def concat(d):
    x, axis = with_axis(d)
    others = [d.array(replaced(x.shape, axis, [d.size()])) for _ in range(d.randint(0, 3))]
    return call([x, *others], axis=axis)


def stack(d):
    shape = d.shape(0, 3)
    return call([d.array(shape) for _ in range(d.randint(1, 3))], axis=d.axis(len(shape) + 1))


def split(d):
    x, axis = with_axis(d)
    sizes, parts = d.sizes(d.randint(1, 3)), d.randint(1, 3)
    length, attrs = d.pick((sum(sizes), {"sizes": sizes}), (parts * sizes[0], {"parts": parts}))
    return call(d.array(replaced(x.shape, axis, [length])), axis=axis, **attrs)


def unstack(d):
    x, axis = with_axis(d, least=1)
    return call(x, axis=axis)


def some_axes(name, count=lambda x: None):
    def draw(d):
        x = d.any_array()
        return call(x, **{name: d.maybe(d.axes(x.ndim, count(x)))})

    return draw


def gather(d):
    x, axis = with_axis(d)
    return call(x, indices(d, d.shape(0, 2), x.shape[axis]), axis=axis)


def scatter(d):
    (x, index), attrs = gather(d)
    return call(x, index, d.array(replaced(x.shape, attrs["axis"], index.shape)), **attrs)


def places(x, index, axis):
    return index.long().flatten() % max(x.shape[axis], 1)


def torch_gather(x, index, axis):
    return x.index_select(axis, places(x, index, axis)).reshape(
        replaced(x.shape, axis, index.shape)
    )


def torch_scatter(write):
    """One index at a time, since PyTorch leaves the winner of repeated ones open."""

    def peer(x, index, updates, axis):
        updates = updates.reshape(replaced(x.shape, axis, [index.numel()]))
        for i, place in enumerate(places(x, index, axis)):
            x = write(x, axis % x.ndim, place[None], updates.narrow(axis, i, 1))
        return x

    return peer


def take_along_axis(d):
    x, axis = with_axis(d, least=1)
    shape = replaced(d.narrowed(x.shape, keep_rank=True), axis, [d.size()])
    return call(x, indices(d, shape, x.shape[axis]), axis=axis)


def masked_select(d):
    x, like = d.broadcasting(2)
    return call(x, d.mask(like.shape))


def one_hot(d):
    depth = d.size(1)
    return call(d.integers(d.shape(), 0, depth), depth=depth, dtype=d.dtype.name)


def pad(d):
    mode = d.pick("constant", "reflect", "edge")
    x = d.any_array() if mode == "constant" else d.any_array(1, 3, least=1)
    before, after = (
        [d.randrange(size if mode == "reflect" else 4) for size in x.shape] for _ in range(2)
    )
    return call(x, before=before, after=after, mode=mode, value=d.pick(0, 1))


def torch_pad(x, before, after, mode, value):
    widths = [width for pair in zip(before[::-1], after[::-1], strict=True) for width in pair]
    if mode == "constant":
        return F.pad(x, widths, value=value)
    wide = x.byte() if x.dtype == torch.bool else x
    return F.pad(wide[None], widths, "replicate" if mode == "edge" else mode)[0].to(x.dtype)


def reshape(d):
    x = d.any_array()
    shape = d.sample([math.prod(x.shape[:2]), *x.shape[2:], 1], max(x.ndim, 2))
    if d.flag():
        shape[d.randrange(len(shape))] = -1
    return call(x, shape=shape)


def slicing(d):
    x = d.any_array(1)
    axes = d.axes(x.ndim, d.randint(1, x.ndim))
    starts, stops = ([d.pick(d.randint(-6, 6), -(2**63), 2**63 - 1) for _ in axes] for _ in "ab")
    steps = [d.pick(1, 1, 2, 3, -1, -2) for _ in axes]
    return call(x, axes=axes, starts=starts, stops=stops, steps=steps)


def torch_slice(x, axes, starts, stops, steps):
    """PyTorch's slices have no negative steps."""
    for axis, *bounds in zip(axes, starts, stops, steps, strict=True):
        x = x.index_select(axis, torch.tensor(range(x.shape[axis])[slice(*bounds)]).long())
    return x


def squeeze(d):
    x = d.array(d.narrowed(d.shape()))
    return call(x, axis=d.maybe([axis for axis in d.axes(x.ndim) if x.shape[axis] == 1]))


def unsqueeze(d):
    x = d.any_array()
    return call(x, axis=d.axis(x.ndim + 1))


def triangle(d):
    return call(d.any_array(2), k=d.randint(-5, 5))


def fill_constant(d):
    return call(shape=d.shape(), value=d.pick(0, 1), dtype=d.dtype.name)


def all_axes(x, axes):
    return [*reversed(range(x.ndim))] if axes is None else axes


TABLE = {
    "arange": Row(
        arange,
        lambda *xs: torch.arange(*(x.item() for x in xs), dtype=xs[0].dtype),
    ),
    "broadcast_like": Row(broadcast_like, torch.Tensor.expand_as),
    "broadcast_to": Row(broadcast_to, lambda x, shape: x.broadcast_to(shape)),
    "concat": Row(concat, lambda xs, axis: torch.cat(xs, axis)),
    "constant": Row(lambda d: call(value=d.any_array()), lambda value: torch.tensor(value)),
    "fill_constant": Row(
        fill_constant,
        lambda shape, value, dtype: torch.full(shape, value, dtype=getattr(torch, dtype)),
    ),
    "flatnonzero": Row(
        lambda d: call(d.mask(d.shape()), size=d.size()),
        lambda mask, size: mask.flatten().nonzero_static(size=size, fill_value=0)[:, 0],
    ),
    "flatten": Row(
        named_calls.flatten, lambda x, start_axis, stop_axis: x.flatten(start_axis, stop_axis)
    ),
    "flip": Row(some_axes("axis"), lambda x, axis: x.flip(all_axes(x, axis))),
    "gather": Row(gather, torch_gather),
    "masked_select": Row(masked_select, torch.masked_select),
    "meshgrid": Row(named_calls.meshgrid, torch.meshgrid),
    "nonzero": Row(unary(), torch.nonzero),
    "one_hot": Row(one_hot, lambda x, depth, dtype: F.one_hot(x, depth).to(getattr(torch, dtype))),
    "ones_like": Row(unary(), torch.ones_like),
    "pad": Row(pad, torch_pad),
    "reshape": Row(reshape, torch.reshape),
    "roll": Row(named_calls.roll, lambda x, shift, axis: x.roll(shift, axis or [])),
    "scatter": Row(scatter, torch_scatter(torch.index_copy)),
    "scatter_add": Row(scatter, torch_scatter(torch.index_add)),
    "shape_of": Row(unary(), lambda x: torch.tensor(x.shape, dtype=torch.int64)),
    "size_of": Row(along_axis, lambda x, axis: torch.tensor(x.size(axis))),
    "slice": Row(slicing, torch_slice),
    "split": Row(
        split,
        lambda x, axis, parts=0, sizes=(): (
            x.tensor_split(parts, axis) if parts else x.split(sizes, axis)
        ),
    ),
    "squeeze": Row(squeeze, lambda x, axis: x.squeeze(all_axes(x, axis)), known_sizes=True),
    "stack": Row(stack, lambda xs, axis: torch.stack(xs, axis)),
    "take_along_axis": Row(
        take_along_axis, lambda x, index, axis: x.take_along_dim(index.long() % x.size(axis), axis)
    ),
    "tile": Row(
        lambda d: call(d.any_array(0, 3), reps=[d.randint(0, 3) for _ in d.shape()]),
        lambda x, reps: x.tile(reps),
    ),
    "transpose": Row(some_axes("axes", np.ndim), lambda x, axes: x.permute(all_axes(x, axes))),
    "tril": Row(triangle, lambda x, k: x.tril(k)),
    "triu": Row(triangle, lambda x, k: x.triu(k)),
    "unsqueeze": Row(unsqueeze, lambda x, axis: x.unsqueeze(axis)),
    "unstack": Row(unstack, lambda x, axis: x.unbind(axis), known_sizes=True),
    "zeros_like": Row(unary(), torch.zeros_like),
}
