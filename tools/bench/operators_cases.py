"""The calls that operators.py times: each operator, in each of its common uses, at a given size."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F


class Values(NamedTuple):
    """A random array, uniform in [low, high). Its dtype is the sweep's unless it names one."""

    shape: Sequence[int]
    low: float = -3
    high: float = 3
    dtype: str = ""


class Case(NamedTuple):
    """`peer` takes the inputs. Without one, the counterpart in tests/peers is fast enough."""

    op: str
    use: str
    inputs: tuple[Any, ...]
    attrs: dict[str, Any]
    peer: Callable[..., Any] | None
    fixed: tuple[int, ...]  # The positions of inputs that get no gradient,
    state: tuple[int, ...]  # and of those that the outputs replace.
    same: bool  # Whether both sides give the same values.


def case(
    name: str,
    *inputs: Any,
    peer: Callable[..., Any] | None = None,
    fixed: tuple[int, ...] = (),
    state: tuple[int, ...] = (),
    same: bool = True,
    **attrs: Any,
) -> Case:
    op, _, use = name.partition(" ")
    return Case(op, use, inputs, attrs, peer, fixed, state, same and not state)


class Size(NamedTuple):
    rows: int
    columns: int
    images: tuple[int, int, int, int]  # [N, C, H, W]
    product: tuple[int, int, int]  # m, k, n
    sequences: tuple[int, int, int]  # Batch, length, width.

    def matrix(self, low: float = -3, high: float = 3) -> Values:
        return Values((self.rows, self.columns), low, high)

    def mask(self) -> Values:
        return Values((self.rows, self.columns), dtype="bool")


SIZES = {
    "small": Size(8, 32, (2, 8, 8, 8), (8, 32, 16), (2, 8, 16)),
    "large": Size(1024, 1024, (16, 64, 32, 32), (256, 512, 512), (16, 64, 128)),
    "odd": Size(3001, 67, (5, 19, 45, 47), (131, 67, 259), (5, 37, 45)),
    "tall": Size(40000, 10, (1, 3, 224, 224), (1, 768, 1000), (3, 100, 20)),
    "wide": Size(12, 5003, (32, 200, 7, 7), (2000, 24, 40), (40, 9, 200)),
}


def indices(shape: Sequence[int], count: int) -> Values:
    return Values(shape, 0, count, "int64")


def math(s: Size) -> Iterator[Case]:
    x, positive, mask = s.matrix(), s.matrix(0.1, 4), s.mask()
    small = indices(x.shape, 30)._replace(dtype="int32")
    for values, ops in (
        (x, "abs asinh atan ceil cos cosh erf erfc exp expm1 floor identity isfinite isinf isnan"),
        (x, "negative round sin sinh square stop_gradient tan tanh trunc"),
        (s.matrix(-0.9, 0.9), "acos asin atanh log1p"),
        (positive, "log reciprocal rsqrt sqrt"),
        (s.matrix(1.1, 4), "acosh"),
        (mask, "logical_not"),
    ):
        yield from (case(op, values) for op in ops.split())
    for left, right, ops in (
        (x, x, "add subtract multiply maximum minimum atan2"),
        (x, x, "equal not_equal less less_equal greater greater_equal"),
        (x, positive, "divide remainder floor_divide fmod"),
        (small, small, "bitwise_and bitwise_or bitwise_xor left_shift right_shift"),
        (positive, x, "pow"),
        (mask, mask, "logical_and logical_or logical_xor"),
    ):
        yield from (case(op, left, right) for op in ops.split())
    yield case("add row", x, Values([s.columns]))
    yield case("multiply column", x, Values([s.rows, 1]))
    yield case("pow square", x, 2)
    yield case("pow constant", positive, 1.5)
    yield case("sign", x, peer=torch.sign)
    yield case("add_n", [x, x, x], peer=partial(reduce, torch.add))
    yield case("clip", x, -1, 1)
    yield case("where", mask, x, x)
    single = x._replace(dtype="float32")
    yield case("bit_cast", single, dtype="int32", peer=lambda x: x.view(torch.int32))
    for name in ("float16", "bfloat16"):
        narrow = getattr(torch, name)
        yield case(
            f"round_to_format {name}",
            x,
            fixed=(0,),
            format=name,
            peer=lambda x, narrow=narrow: x.to(narrow).to(x.dtype),
        )
    yield case("cast to int64", x, dtype="int64", peer=torch.Tensor.long)
    yield case("cast to bool", x, dtype="bool", peer=torch.Tensor.bool)
    yield case("cast from uint8", x._replace(low=0, dtype="uint8"), dtype="float32")


def reduction(s: Size) -> Iterator[Case]:
    x, near_one = s.matrix(), s.matrix(0.999, 1.001)
    for use, axis in (("rows", 1), ("columns", 0), ("whole", None)):
        axes = (0, 1) if axis is None else axis
        for op, values, peer in (
            ("sum", x, torch.sum),
            ("mean", x, torch.mean),
            ("max", x, torch.amax),
            ("min", x, torch.amin),
            ("logsumexp", x, torch.logsumexp),
            ("norm", x, torch.linalg.vector_norm),
            ("var", x, partial(torch.var, correction=0)),
            ("any", s.mask(), torch.any),
            ("all", s.mask(), torch.all),
        ):
            yield case(f"{op} {use}", values, axis=axis, peer=partial(peer, dim=axes))
        for op, values in (("argmax", x), ("argmin", x), ("prod", near_one)):
            along = {} if axis is None else {"dim": axis}
            yield case(f"{op} {use}", values, axis=axis, peer=partial(getattr(torch, op), **along))
        if axis is not None:
            for op, values in (("cumsum", x), ("cumprod", near_one), ("logcumsumexp", x)):
                yield case(
                    f"{op} {use}", values, axis=axis, peer=partial(getattr(torch, op), dim=axis)
                )
    yield case("norm 1", x, axis=1, ord=1, peer=lambda x: torch.linalg.vector_norm(x, 1, 1))
    yield case("sum_to_like", x, Values([s.columns], dtype="bool"))
    yield case("top_k", x, k=5, peer=lambda x: x.topk(5))
    yield case("arg_top_k", x, k=5, peer=lambda x: x.topk(5)[1])
    yield case("arg_top_k sort", x, k=s.columns, same=False, peer=lambda x: x.argsort(1, True))


def shape(s: Size) -> Iterator[Case]:
    x, images, rows, columns = s.matrix(), Values(s.images), s.rows, s.columns
    both, row = [rows, columns], Values([columns])
    yield case("arange", 0, rows * columns, 1, peer=torch.arange)
    yield case("broadcast_to", row, shape=both, peer=lambda x: x.expand(both))
    yield case("broadcast_like", Values([rows, 1]), s.mask())
    yield case("constant", value=torch.ones(both).numpy(), peer=torch.ones(both).clone)
    full = partial(torch.full, both, 2.0, dtype=torch.float32)
    yield case("fill_constant", shape=both, value=2, peer=full)
    yield from (case(op, x) for op in ("zeros_like", "ones_like"))
    # torch.tensor does its work above the dispatcher, where a replay would not see it.
    sizes, first_size = torch.tensor(both), torch.tensor(rows)
    yield case("shape_of", x, peer=lambda _: sizes.clone())
    yield case("size_of", x, axis=0, peer=lambda _: first_size.clone())
    yield case("flatten", images, peer=torch.flatten)
    yield case("reshape", x, shape=[columns, rows])
    yield case("squeeze", Values([1, *both]), peer=torch.squeeze)
    yield case("unsqueeze", x, axis=0)
    yield case("meshgrid", [Values([rows]), row], indexing="ij")
    yield case("tile", Values([rows // 2, columns // 2]), reps=[2, 2])
    yield case("tril", x, peer=torch.tril)
    yield case("triu", x, peer=torch.triu)
    yield case("transpose matrix", x, peer=torch.t)
    for use, axes in (("last", (0, 2, 3, 1)), ("first", (0, 3, 1, 2)), ("heads", (0, 2, 1, 3))):
        yield case(f"transpose {use}", images, axes=axes, peer=partial(torch.permute, dims=axes))
    for use, axis in (("rows", 0), ("columns", 1)):
        dim, size = {"dim": axis}, both[axis]
        halves, part = [size // 2, size - size // 2], Values([n // 2 for n in both])
        yield case(f"concat {use}", [part] * 4, axis=axis, peer=partial(torch.cat, **dim))
        yield case(f"stack {use}", [part] * 4, axis=2 * axis)
        yield case(f"split {use}", x, sizes=halves, axis=axis)
        yield case(f"flip {use}", x, axis=axis, peer=partial(torch.flip, dims=[axis]))
        yield case(f"roll {use}", x, shift=3, axis=[axis])
        index = indices([size], size)
        yield case(
            f"gather {use}", x, index, axis=axis, peer=lambda x, i, a=axis: x.index_select(a, i)
        )
        yield case(
            f"take_along_axis {use}",
            *(x, indices(both, size)),
            axis=axis,
            peer=lambda x, i, a=axis: x.gather(a, i),
        )
        for op, write in (("scatter", torch.index_copy), ("scatter_add", torch.index_add)):
            yield case(
                f"{op} {use}",
                *(x, index, x),
                axis=axis,
                same=op == "scatter_add",  # PyTorch leaves the winner of repeated indices open.
                peer=lambda x, i, updates, a=axis, write=write: write(x, a, i, updates),
            )
    flat, places = Values([rows * columns]), indices([rows * columns], rows * columns)
    yield case("gather elements", flat, places, peer=lambda x, i: x.index_select(0, i))
    yield case(
        "scatter_add elements", flat, places, flat, peer=lambda x, i, u: x.scatter_add(0, i, u)
    )
    yield case("unstack", Values([4, rows // 4, columns]), axis=0)
    yield case("slice", x, axes=[1], starts=[1], stops=[-1], peer=lambda x: x[:, 1:-1])
    yield case(
        "slice step", x, axes=[1], starts=[0], stops=[columns], steps=[2], peer=lambda x: x[:, ::2]
    )
    margins = [0, 0, 2, 2]
    for mode, theirs in (("constant", "constant"), ("reflect", "reflect"), ("edge", "replicate")):
        pad = partial(F.pad, pad=[2] * 4, mode=theirs)
        yield case(f"pad {mode}", images, before=margins, after=margins, mode=mode, peer=pad)
    yield case("one_hot", indices([rows], columns), depth=columns, dtype="int64")
    yield case("nonzero", s.mask())
    yield case("flatnonzero", s.mask(), size=rows * columns // 2)
    yield case("masked_select", x, s.mask())


def random(s: Size) -> Iterator[Case]:
    both = [s.rows, s.columns]
    for op, peer in (("uniform", torch.rand), ("normal", torch.randn)):
        yield case(op, shape=both, same=False, peer=partial(peer, both, dtype=torch.float32))
    yield case("bernoulli", s.matrix(0, 1), fixed=(0,), same=False, peer=torch.bernoulli)
    yield case("dropout", s.matrix(), p=0.1, same=False)


def activation(s: Size) -> Iterator[Case]:
    x = s.matrix()
    for op in ("relu", "leaky_relu", "elu", "sigmoid", "silu", "softplus", "hardsigmoid"):
        yield case(op, x, peer=getattr(F, op))
    yield case("hardswish", x)
    yield case("prelu", Values(s.images), Values([s.images[1]], 0, 1))
    ones = torch.ones(()).expand(s.rows, s.columns).contiguous()
    for form in ("none", "tanh"):
        yield case(f"gelu {form}", x, approximate=form, peer=partial(F.gelu, approximate=form))
        slope = partial(torch.ops.aten.gelu_backward.default, ones, approximate=form)
        yield case(f"gelu_slope {form}", x, approximate=form, peer=slope)
    for op in ("softmax", "log_softmax"):
        for use, axis in (("rows", 1), ("columns", 0)):
            yield case(f"{op} {use}", x, axis=axis, peer=partial(getattr(torch, op), dim=axis))


def loss(s: Size) -> Iterator[Case]:
    x, (n, c, h, w) = s.matrix(), s.images
    for op in ("mse_loss", "huber_loss", "binary_cross_entropy_with_logits"):
        yield case(op, x, s.matrix(0, 1), fixed=(1,), peer=getattr(F, op))
    yield case("cross_entropy", x, indices([s.rows], s.columns), peer=F.cross_entropy)
    few = Values([s.rows, 10])
    yield case("cross_entropy 10 classes", few, indices([s.rows], 10), peer=F.cross_entropy)
    yield case(
        "cross_entropy pixels", Values(s.images), indices([n, h, w], c), peer=F.cross_entropy
    )
    yield case("embedding", indices([s.rows], s.rows), x, peer=F.embedding)


def layouts(
    name: str, s: Size, *more: Any, peer: Callable[..., Any], **options: Any
) -> Iterator[Case]:
    """With channels first, and last. PyTorch takes the latter as a view with other strides."""
    n, c, h, w = s.images

    def last(x: Any, *rest: Any) -> Any:
        return peer(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)

    yield case(name, Values(s.images), *more, peer=peer, **options)
    options |= {"axis": -1} if name.startswith("batch_norm") else {"channels_last": True}
    yield case(f"{name} last", Values([n, h, w, c]), *more, peer=last, **options)


def norm(s: Size) -> Iterator[Case]:
    x, row, images, channels = s.matrix(), Values([s.columns]), Values(s.images), s.images[1]
    each, variance = Values([channels]), Values([channels], 0.5, 2)
    yield case("layer_norm", x, row, row, peer=lambda x, *p: F.layer_norm(x, [s.columns], *p))
    yield case("rms_norm", x, row, peer=lambda x, w: F.rms_norm(x, [s.columns], w, 1e-5))
    groups = 1 if channels % 4 else 4
    yield case("group_norm", images, each, each, num_groups=groups, epsilon=1e-5)
    yield case("instance_norm", images, each, each, epsilon=1e-5)

    def batch_norm(x: Any, scale: Any, bias: Any, *running: Any, training: bool = True) -> Any:
        return F.batch_norm(x, *running, scale, bias, training)

    for use, training in (("training", True), ("inference", False)):
        yield from layouts(
            f"batch_norm {use}",
            *(s, each, each, each, variance),
            fixed=(3, 4),
            training=training,
            peer=partial(batch_norm, training=training),
        )
    positive = Values([s.columns], 0.5, 2)
    yield case("batch_norm matrix", x, row, row, row, positive, fixed=(3, 4), peer=batch_norm)


def image(s: Size) -> Iterator[Case]:
    n, c, h, w = s.images
    overlapping = {"kernel_size": 3, "stride": 2, "padding": 1}
    for use, window in (("2x2", {"kernel_size": 2}), ("3x3", overlapping)):
        for op in ("max_pool2d", "avg_pool2d"):
            yield from layouts(f"{op} {use}", s, peer=partial(getattr(F, op), **window), **window)
    for op in ("max_pool1d", "avg_pool1d"):
        yield case(
            op, Values([n, c, h * w]), kernel_size=2, peer=partial(getattr(F, op), kernel_size=2)
        )
    yield from layouts(
        "max_pool_indices", s, kernel_size=2, peer=lambda x: F.max_pool2d_with_indices(x, 2)[1]
    )
    yield from layouts("global_avg_pool", s, peer=partial(F.adaptive_avg_pool2d, output_size=1))
    yield from layouts("global_max_pool", s, peer=partial(F.adaptive_max_pool2d, output_size=1))
    for mode in ("nearest", "bilinear", "bicubic"):
        yield case(
            f"grid_sample {mode}", Values(s.images), Values([n, h, w, 2], -1.1, 1.1), mode=mode
        )
    smaller = s._replace(images=(n, c, h // 2, w // 2))
    for mode in ("nearest", "bilinear"):
        for use, source, size in (("up", smaller, [h + 2, w + 2]), ("down", s, [h // 2, w // 2])):
            resize = partial(F.interpolate, size=size, mode=mode)
            yield from layouts(f"resize {mode} {use}", source, size=size, mode=mode, peer=resize)


def product(s: Size) -> Iterator[Case]:
    (m, k, n), (batch, length, width) = s.product, s.sequences
    x, y, steps = Values([m, k]), Values([k, n]), Values(s.sequences, -1, 1)
    yield case("matmul", x, y)
    yield case("matmul vector", s.matrix(), Values([s.columns]))
    yield case("gemm", x, Values([n, k]), transpose_y=True, peer=F.linear)
    yield case("addmm", Values([n]), x, y)
    yield case("bmm", steps, Values([batch, width, length]))
    for op in ("det", "cofactors"):
        yield case(f"{op} 3x3", Values([s.rows, 3, 3]))
        yield case(op, Values([batch, length, length], -0.5, 0.5))
    einsum = partial(torch.einsum, "bik,bjk->bij")
    yield case("einsum", [steps, steps], subscripts="bik,bjk->bij", peer=einsum)
    heads = Values([batch, 2, length, width // 2], -1, 1)
    attention = partial(F.scaled_dot_product_attention, is_causal=True)
    yield case("attention", heads, heads, heads, is_causal=True, peer=attention)

    def recurrent(cell: Any, states: int, x: Any, *weights: Any) -> Any:
        start = [x.new_zeros(1, length, width)] * states
        weights = (weights[0].T, weights[1].T, *weights[2:])
        return cell(x, start if states > 1 else start[0], weights, True, 1, 0.0, True, False, False)

    for op, gates, states in (("lstm", 4, 2), ("gru", 3, 1)):
        w, b = Values([width, gates * width], -0.1, 0.1), Values([gates * width], -0.1, 0.1)
        cell = partial(recurrent, getattr(torch, op), states)
        yield case(op, steps, w, w, b, b, peer=lambda *xs, cell=cell: cell(*xs)[0])


def convolution(s: Size) -> Iterator[Case]:
    n, c, h, w = s.images
    s = s._replace(images=(n, c, h // 2, w // 2))
    x, line, bias = Values(s.images), Values([n, c, h * w // 4]), Values([c])
    square, taps, same = Values([c, c, 3, 3], -1, 1), Values([c, c, 3], -1, 1), {"padding": 1}
    for op in ("conv2d", "conv_transpose2d"):
        yield from layouts(op, s, square, bias, padding=1, peer=partial(getattr(F, op), **same))
    for op in ("conv1d", "conv_transpose1d"):
        yield case(op, line, taps, bias, padding=1, peer=partial(getattr(F, op), **same))
    depthwise = partial(F.conv2d, groups=c, **same)
    yield from layouts(
        "conv2d depthwise", s, Values([c, 1, 3, 3]), padding=1, groups=c, peer=depthwise
    )
    yield from layouts("conv2d 1x1", s, Values([c, c, 1, 1]), peer=F.conv2d)
    yield case("convolution", x, square, stride=2, peer=partial(F.conv2d, stride=2))
    attrs: dict[str, Any] = {"padding": 1, "groups": 1, "channels_last": False}
    yield case("convolution_input_gradient", x, square, size=s.images[2:], **attrs)
    yield case("convolution_weight_gradient", x, x, size=[3, 3], **attrs)


def optimizer(s: Size) -> Iterator[Case]:
    """Against PyTorch's fused kernels themselves, without torch.optim's Python around them."""
    x, squares, index = s.matrix(), s.matrix(0.1, 1), indices([s.rows], s.rows)
    step = [torch.ones((), dtype=torch.float32)]
    plain = {"lr": 0.01, "weight_decay": 0.0, "maximize": False}

    def adam(kernel: Any, p: Any, g: Any, rate: float, mean: Any, squares: Any, _: int) -> None:
        settings = plain | {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
        kernel([p], [g], [mean], [squares], [], step, **settings)

    def momentum(p: Any, g: Any, rate: float, velocity: Any) -> None:
        settings = {"momentum": 0.9, "dampening": 0.0, "nesterov": False, "is_first_step": False}
        torch._fused_sgd_([p], [g], [velocity], **plain, **settings)

    def adagrad(p: Any, g: Any, rate: float, squares: Any) -> None:
        torch._fused_adagrad_([p], [g], [squares], step, lr_decay=0.0, eps=1e-10, **plain)

    def rmsprop(p: Any, g: Any, rate: float, squares: Any) -> None:
        p.addcdiv_(g, squares.mul_(0.99).addcmul_(g, g, value=0.01).sqrt().add_(1e-8), value=-rate)

    def sparse_adagrad(p: Any, index: Any, rows: Any, rate: float, squares: Any) -> None:
        ids, inverse = index.unique(return_inverse=True)
        g = rows.new_zeros(len(ids), s.columns).index_add_(0, inverse, rows)
        root = squares.index_add_(0, ids, g * g).index_select(0, ids).sqrt_().add_(1e-10)
        p.index_add_(0, ids, g / root, alpha=-rate)

    yield case("sgd", x, x, 0.01, state=(0,), peer=lambda p, g, rate: p.sub_(g, alpha=rate))
    for update in (momentum, adagrad, rmsprop):
        yield case(update.__name__, x, x, 0.01, squares, state=(0, 3), peer=update)
    for op, kernel in (("adam", torch._fused_adam_), ("adamw", torch._fused_adamw_)):
        yield case(op, x, x, 0.01, x, squares, 1, state=(0, 3, 4), peer=partial(adam, kernel))
    yield case(
        "sparse_sgd",
        *(x, index, x, 0.01),
        state=(0,),
        peer=lambda p, index, rows, rate: p.index_add_(0, index, rows, alpha=-rate),
    )
    yield case("sparse_adagrad", x, index, x, 0.01, squares, state=(0, 4), peer=sparse_adagrad)


FAMILIES = (
    *(math, reduction, shape, random, activation, loss),
    *(norm, image, product, convolution, optimizer),
)
