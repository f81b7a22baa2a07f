"""Random ONNX nodes, with the mixtures of attributes that ONNX's own cases leave out.

Each function makes a Node. An input that is an array is fed, and a list becomes an initializer.
"""

from typing import NamedTuple

import numpy as np


class Node(NamedTuple):
    inputs: tuple
    attrs: dict
    outputs: int
    opset: int


def node(*inputs, outputs=1, opset=22, **attrs):
    while inputs[-1] is None:  # ONNX Runtime can crash on an empty name at the end.
        inputs = inputs[:-1]
    return Node(inputs, {k: v for k, v in attrs.items() if v is not None}, outputs, opset)


def numbers(d, count, low, high):
    return [d.randint(low, high) for _ in range(count)]


def windows(d, axes, dilated=True):
    """An input's spatial sizes, and attributes of windows that fit it."""
    kernel, padding = numbers(d, axes, 1, 3), d.pick("", "", "SAME_UPPER", "SAME_LOWER", "VALID")
    attrs = {"kernel_shape": kernel, "strides": numbers(d, axes, 1, 3)}
    if padding:
        # ONNX Runtime pools with negative padding where a stride is longer than its window.
        attrs |= {"auto_pad": padding, "strides": [d.randint(1, size) for size in kernel]}
    else:
        attrs["pads"] = [d.randrange(size) for size in 2 * kernel]
        attrs["dilations"] = numbers(d, axes, 1, 2) if dilated and d.flag() else None
    return numbers(d, axes, 5, 8), attrs


def conv(d):
    (sizes, attrs), group = windows(d, d.randint(1, 3)), d.randint(1, 2)
    weight = d.plain([2 * group, 3, *attrs["kernel_shape"]])
    bias = d.maybe(d.plain([2 * group]))
    return node(d.plain([2, 3 * group, *sizes]), weight, bias, group=group, **attrs)


def conv_transpose(d):
    (sizes, attrs), group = windows(d, d.randint(1, 3)), d.randint(1, 2)
    if "pads" in attrs:
        attrs["output_padding"] = [d.randrange(stride) for stride in attrs["strides"]]
    weight = d.plain([3 * group, 2, *attrs["kernel_shape"]])
    bias = d.maybe(d.plain([2 * group]))
    return node(d.plain([2, 3 * group, *sizes]), weight, bias, group=group, **attrs)


def deform_conv(d):
    kernel, stride, pad = numbers(d, 2, 1, 3), d.randint(1, 2), d.randint(0, 1)
    group, movers, sizes = d.randint(1, 2), d.randint(1, 2), numbers(d, 2, 4, 6)
    out = [(size + 2 * pad - k) // stride + 1 for size, k in zip(sizes, kernel, strict=True)]
    taps = movers * kernel[0] * kernel[1]
    inputs = [d.plain([2, 4, *sizes]), d.plain([6, 4 // group, *kernel])]
    inputs += [d.plain([2, 2 * taps, *out]), d.plain([6]), d.maybe(d.plain([2, taps, *out]))]
    return node(*inputs, strides=[stride] * 2, pads=[pad] * 4, group=group, offset_group=movers)


def pool(d, outputs=1, **own):
    sizes, attrs = windows(d, d.randint(1, 3), dilated=not own.get("count_include_pad"))
    ceil_mode = int("pads" in attrs and d.flag())
    return node(d.plain([2, 2, *sizes]), outputs=outputs, ceil_mode=ceil_mode, **attrs, **own)


def resize(d):
    x = d.plain([2, 2, *numbers(d, 2, 2, 7)])
    mode = d.pick("nearest", "linear", "cubic")
    mappings = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric")
    attrs = {"mode": mode, "coordinate_transformation_mode": d.pick(*mappings, "align_corners")}
    if mode == "nearest":
        attrs["nearest_mode"] = d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        attrs |= {"exclude_outside": d.randint(0, 1), "cubic_coeff_a": d.pick(-0.5, -0.75)}
    if d.flag():
        return node(x, None, None, [2, 2, *numbers(d, 2, 2, 11)], **attrs)
    # Unlike ONNX's reference, ONNX Runtime ignores a scale that leaves the size as it is.
    return node(x, None, [1.0, 1.0, d.pick(0.5, 2.0, 1.75), d.pick(1.0, 3.0, 0.75)], **attrs)


def pad(d):
    x, mode = d.plain(numbers(d, 3, 4, 6)), d.pick("constant", "reflect", "edge", "wrap")
    pads = numbers(d, 6, -1 if mode == "constant" else 0, 3)
    return node(x, pads, d.maybe(d.plain([])) if mode == "constant" else None, mode=mode)


def slice_(d):
    x = d.plain(numbers(d, 3, 1, 6))
    axes = d.axes(3, d.randint(1, 3))
    ends = [d.pick(d.randint(-8, 8), 2**63 - 2, -(2**63)) for _ in axes]
    return node(x, numbers(d, len(axes), -1, 8), ends, axes, [d.pick(1, 2, -1, -3) for _ in axes])


def reshape(d):
    a, b, c = numbers(d, 3, 1, 4)
    return node(d.plain([a, b, c]), d.pick([0, -1], [-1, 0, 1], [0, c, b], [a * b, -1]))


def expand(d):
    shape = numbers(d, d.randint(1, 4), 1, 3)
    return node(d.plain(d.narrowed(shape)), d.narrowed(shape, keep_rank=True))


def reduction(d):
    x, axes = d.plain(numbers(d, 3, 1, 4), 0.5, 2), d.axes(3)
    return node(x, axes or None, keepdims=d.randint(0, 1))


def scatter_elements(d):
    axis, how = d.axis(2), d.pick("add", "mul", "max", "min")
    index = d.integers([3, 3], -4, 4)
    return node(d.plain([4, 4]), index, d.plain([3, 3]), axis=axis, reduction=how)


def gather_nd(d):
    batch, length = d.randint(0, 1), d.randint(1, 2)
    return node(d.plain([2, 3, 3, 2]), d.integers([2, 4, length], -2, 2), batch_dims=batch)


def softmax(d):
    return node(d.plain(numbers(d, 3, 1, 4)), axis=d.axis(3), opset=d.pick(11, 13))


def recurrent(gates, functions):
    def draw(d):
        direction = d.pick("forward", "reverse", "bidirectional")
        ways = 2 if direction == "bidirectional" else 1
        inputs = [d.plain([4, 2, 5]), *(d.plain([ways, 3 * gates, n], -1, 1) for n in (5, 3))]
        inputs += [d.maybe(d.plain([ways, 6 * gates])), d.pick(None, None, np.int32([4, 2]))]
        inputs += [d.maybe(d.plain([ways, 2, 3])) for _ in range(2 if gates == 4 else 1)]
        attrs = {"direction": direction, "hidden_size": 3, "clip": d.pick(None, None, 1.5)}
        if gates == 4:
            inputs.append(d.pick(None, None, d.plain([ways, 9])))
        if gates == 3:
            attrs["linear_before_reset"] = d.randint(0, 1)
        if d.flag():
            attrs["activations"] = ["HardSigmoid", "Softsign", "Tanh"][:functions] * ways
            attrs |= {"activation_alpha": [0.25] * ways, "activation_beta": [0.375] * ways}
        return node(*inputs, outputs=3 if gates == 4 else 2, **attrs)

    return draw


def regions(d, count):
    corner = d.plain([count, 2], 0, 12)
    return np.concatenate([corner, corner + d.plain([count, 2], 0.5, 8)], 1)


def roi_align(d):
    attrs = {"output_height": d.randint(1, 3), "output_width": d.randint(1, 3)}
    attrs |= {"sampling_ratio": d.randint(0, 2), "spatial_scale": 0.5, "mode": d.pick("avg", "max")}
    attrs["coordinate_transformation_mode"] = d.pick("half_pixel", "output_half_pixel")
    return node(d.plain([2, 3, 7, 8]), regions(d, 4), d.integers([4], 0, 2), opset=16, **attrs)


def max_roi_pool(d):
    rois = np.concatenate([d.integers([4, 1], 0, 2, d.dtype), regions(d, 4)], 1)
    shape = numbers(d, 2, 1, 3)
    return node(
        d.plain([2, 3, 7, 8]), rois.tolist(), opset=16, pooled_shape=shape, spatial_scale=0.5
    )


def suppression(d):
    boxes, scores = regions(d, 60).reshape(2, 30, 4), d.plain([2, 3, 30])
    settings = [d.pick(0, 3, 2**40)], [d.pick(0.0, 0.3)], d.maybe([0.5])
    return node(boxes, scores, *settings, center_point_box=d.randint(0, 1))


def attention(d):
    # Unlike ONNX's reference, ONNX Runtime lets a lone causal query see the keys after it.
    queries, keys, past = d.randint(2, 4), d.randint(1, 4), d.pick(0, 3)
    inputs = [d.plain([2, 4, queries, 8]), d.plain([2, 2, keys, 8]), d.plain([2, 2, keys, 8])]
    inputs.append(d.maybe(d.plain([*d.narrowed([2, 4]), queries, keys + past])))
    inputs += [d.plain([2, 2, past, 8]) for _ in range(2 if past else 0)]
    attrs = {"is_causal": d.randint(0, 1), "scale": d.maybe(0.25), "softcap": d.pick(None, 2.0)}
    return node(*inputs, outputs=3 if past else 1, opset=23, **attrs)


def layer_norm(d):
    shape, axis = numbers(d, 3, 2, 4), d.axis(3)
    return node(d.plain(shape), d.plain(shape[axis:]), d.maybe(d.plain(shape[axis:])), axis=axis)


REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")

NODES = {
    **{f"Reduce{name}": reduction for name in REDUCTIONS},
    "Attention": attention,
    "AveragePool": lambda d: pool(d, count_include_pad=d.randint(0, 1)),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "DeformConv": deform_conv,
    "Expand": expand,
    "GRU": recurrent(3, 2),
    "GatherND": gather_nd,
    "LRN": lambda d: node(d.plain([2, 5, 2, 3]), size=d.pick(1, 3, 5), alpha=0.5),
    "LSTM": recurrent(4, 3),
    "LayerNormalization": layer_norm,
    "LogSoftmax": softmax,
    "LpPool": lambda d: pool(d, p=d.randint(1, 3)),
    "MaxPool": lambda d: pool(d, 2, storage_order=d.randint(0, 1)),
    "MaxRoiPool": max_roi_pool,
    "NonMaxSuppression": suppression,
    "Pad": pad,
    "RNN": recurrent(1, 1),
    "Reshape": reshape,
    "Resize": resize,
    "RoiAlign": roi_align,
    "ScatterElements": scatter_elements,
    "Slice": slice_,
    "Softmax": softmax,
}
