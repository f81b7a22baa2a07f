"""PyTorch's counterparts of convolution, pooling and resizing."""

import torch
import torch.nn.functional as F
from differential import Row
from draw import FINITE, call
from torch_math import widened


def some(d, rank, low, high):
    return [d.randint(low, high) for _ in range(rank)]


def in_layout(d, *inputs, images=1, **attrs):
    """A call whose first inputs are images, in either layout."""
    last = d.flag()
    moved = [x.transpose(0, *range(2, x.ndim), 1) if last else x for x in inputs[:images]]
    return call(*moved, *inputs[images:], channels_last=last, **attrs)


def channels_first(function, images=1, gives_images=True):
    def peer(*inputs, channels_last, **attrs):
        moved = [x.movedim(-1, 1).contiguous() if channels_last else x for x in inputs[:images]]
        out = function(*moved, *inputs[images:], **attrs)
        return out.movedim(1, -1) if channels_last and gives_images else out

    return peer


def convolution_parts(d, rank):
    """Images, weights, a result of the right shape, and the attributes."""
    groups, kernel = d.pick(1, 1, 2, 3), some(d, rank, 1, 3)
    attrs = {
        "stride": some(d, rank, 1, 3),
        "padding": some(d, rank, 0, 2),
        "dilation": some(d, rank, 1, 2),
    }
    sizes, results = [], []
    for taps, stride, padding, dilation in zip(kernel, *attrs.values(), strict=True):
        span = dilation * (taps - 1) + 1 - 2 * padding
        sizes.append(max(span, 1) + d.size() % 24)
        results.append((sizes[-1] - span) // stride + 1)
    batch, inputs, outputs = d.pick(0, 1, 2, 2, 3, 3), d.size(1), d.size(1)
    x, y = d.array([batch, groups * inputs, *sizes]), d.array([batch, groups * outputs, *results])
    return x, d.plain([groups * outputs, inputs, *kernel]), y, {**attrs, "groups": groups}


def conv(rank):
    def draw(d):
        x, w, _, attrs = convolution_parts(d, rank)
        return in_layout(d, x, w, d.maybe(d.array([len(w)])), **attrs)

    return draw


def conv_transpose(rank):
    def draw(d):
        x, w, y, attrs = convolution_parts(d, rank)
        windows = zip(
            w.shape[2:], attrs["stride"], attrs["padding"], attrs["dilation"], strict=True
        )
        extra = [  # What gives back the size of x.
            (size + 2 * padding - dilation * (taps - 1) - 1) % stride
            for size, (taps, stride, padding, dilation) in zip(x.shape[2:], windows, strict=True)
        ]
        return in_layout(d, y, w, d.maybe(d.array(x.shape[1:2])), output_padding=extra, **attrs)

    return draw


def convolution(d):
    x, w, _, attrs = convolution_parts(d, d.randint(1, 2))
    return in_layout(d, x, w, **attrs)


def input_gradient(d):
    x, w, y, attrs = convolution_parts(d, d.randint(1, 2))
    return in_layout(d, y, w, size=x.shape[2:], **attrs)


def weight_gradient(d):
    x, w, y, attrs = convolution_parts(d, d.randint(1, 2))
    return in_layout(d, x, y, images=2, size=w.shape[2:], **attrs)


def of_rank(module, name, x):
    return getattr(module, name.format(x.ndim - 2))


def torch_input_gradient(y, w, size, **attrs):
    shape = [len(y), w.shape[1] * attrs["groups"], *size]
    return of_rank(torch.nn.grad, "conv{}d_input", y)(shape, w, y, **attrs)


def torch_weight_gradient(x, y, size, **attrs):
    shape = [y.shape[1], x.shape[1] // attrs["groups"], *size]
    return of_rank(torch.nn.grad, "conv{}d_weight", x)(x, shape, y, **attrs)


def pool(ranks, average=False):
    def draw(d):
        rank = d.choice(ranks)
        kernel = some(d, rank, 1, 4)
        x = d.array([d.size(), d.size(1), *(2 * taps - 1 + d.size() % 24 for taps in kernel)])
        own = {"count_include_pad": d.flag()} if average else {"dilation": some(d, rank, 1, 2)}
        return in_layout(
            d,
            x,
            kernel_size=kernel,
            stride=d.maybe(some(d, rank, 1, 3)),
            padding=[d.randint(0, taps // 2) for taps in kernel],
            ceil_mode=d.flag(),
            **own,
        )

    return draw


def pooled(name, x, stride, **attrs):
    return of_rank(F, name, x)(x, stride=stride or attrs["kernel_size"], **attrs)


@channels_first
def avg_pool(x, **attrs):
    return pooled("avg_pool{}d", x, **attrs)


@channels_first
def max_pool(x, **attrs):
    return pooled("max_pool{}d", widened(x), return_indices=True, **attrs)[0].to(x.dtype)


@channels_first
def max_pool_indices(x, **attrs):
    return pooled("max_pool{}d", widened(x), return_indices=True, **attrs)[1]


def images(d):
    return d.array([d.size(), d.size(1), *d.shape(1, 3, least=1)])


def global_pool(d):
    return in_layout(d, images(d))


def global_max_pool(x):
    return x.flatten(2).max(2).values.reshape(*x.shape[:2], *[1] * (x.ndim - 2))


def resize(d):
    x, mode = images(d), d.pick("nearest", "bilinear") if d.dtype.kind == "f" else "nearest"
    factors = [d.pick(2, 2.5, 3, 0.75 if size > 1 else 2) for size in x.shape[2:]]
    target = d.pick({"size": d.sizes(x.ndim - 2, least=1)}, {"scale_factor": factors})
    return in_layout(d, x, mode=mode, align_corners=mode != "nearest" and d.flag(), **target)


def interpolate(x, mode, align_corners, **target):
    if mode == "nearest":
        return F.interpolate(x.double(), **target).to(x.dtype)
    mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
    return F.interpolate(x, mode=mode, align_corners=align_corners, **target)


def grid_sample(d):
    mode = d.pick("bilinear", "nearest", "bicubic")
    axes = 2 if mode == "bicubic" else d.pick(2, 3)
    x = d.array([d.size(1), d.size(1), *d.sizes(axes, least=1)])
    grid = d.plain([len(x), *d.sizes(axes, least=1), axes], -1.5, 1.5)
    padding = d.pick("zeros", "border", "reflection")
    return call(x, grid, mode=mode, padding_mode=padding, align_corners=d.flag())


TABLE = {
    "conv1d": Row(conv(1), channels_first(F.conv1d)),
    "conv2d": Row(conv(2), channels_first(F.conv2d)),
    "conv_transpose1d": Row(conv_transpose(1), channels_first(F.conv_transpose1d)),
    "conv_transpose2d": Row(conv_transpose(2), channels_first(F.conv_transpose2d)),
    "convolution": Row(
        convolution, channels_first(lambda x, w, **attrs: of_rank(F, "conv{}d", x)(x, w, **attrs))
    ),
    "convolution_input_gradient": Row(input_gradient, channels_first(torch_input_gradient)),
    "convolution_weight_gradient": Row(
        weight_gradient, channels_first(torch_weight_gradient, 2, gives_images=False), FINITE
    ),
    "avg_pool1d": Row(pool([1], average=True), avg_pool),
    "avg_pool2d": Row(pool([2], average=True), avg_pool),
    "max_pool1d": Row(pool([1]), max_pool),
    "max_pool2d": Row(pool([2]), max_pool),
    "max_pool_indices": Row(pool([1, 2]), max_pool_indices, FINITE),
    "global_avg_pool": Row(
        global_pool, channels_first(lambda x: of_rank(F, "adaptive_avg_pool{}d", x)(x, 1))
    ),
    "global_max_pool": Row(global_pool, channels_first(global_max_pool)),
    "grid_sample": Row(grid_sample, F.grid_sample, FINITE, orders=1),
    "resize": Row(resize, channels_first(interpolate), FINITE),
}
