"""PyTorch's counterparts of activations, losses, norms, attention and recurrent cells."""

import math

import named_calls
import numpy as np
import torch
import torch.nn.functional as F
from differential import Row
from draw import FINITE, call
from torch_math import unary
from torch_shape import along_axis

REDUCTIONS = ("mean", "sum", "none")


def with_attrs(**choices):
    return lambda d: call(d.any_array(), **{name: d.choice(v) for name, v in choices.items()})


def gelu(x, approximate):
    """With its limits at the infinities, where PyTorch gives NaN."""
    return torch.where(x.isinf(), x.relu(), F.gelu(x, approximate=approximate))


def gelu_slope(x, approximate):
    x = torch.where(x.isinf(), x.sign() * 100, x)
    return torch.ops.aten.gelu_backward(torch.ones_like(x), x, approximate=approximate)


def prelu(d):
    x = d.any_array()
    return call(x, d.array([d.pick(1, x.shape[1]) if x.ndim > 1 else 1]))


def regression(**choices):
    def draw(d):
        (x,), attrs = with_attrs(reduction=REDUCTIONS, **choices)(d)
        return call(x, d.array(x.shape), **attrs)

    return draw


def binary_cross_entropy(d):
    x = d.any_array()
    weights = (d.maybe(d.plain(d.narrowed(x.shape), 0.5, 2)) for _ in range(2))
    return call(x, d.array(x.shape, 0, 1), *weights, reduction=d.choice(REDUCTIONS))


def cross_entropy(d):
    shape, classes = d.shape(0, 3), d.size(1)
    axis, ignored = d.randint(0, len(shape)), d.pick(-100, 0)
    labels = np.where(d.mask(shape) | d.flag(), d.integers(shape, 0, classes), ignored)
    return call(
        d.array([*shape[:axis], classes, *shape[axis:]]),
        labels.astype(d.pick("int32", "int64")),
        d.maybe(d.plain([classes], 0.5, 2)),
        axis=axis,
        ignore_index=ignored,
        reduction=d.choice(REDUCTIONS),
        label_smoothing=d.pick(0, 0, 0.2, 1),
    )


def torch_cross_entropy(logits, label, weight, axis, **attrs):
    if (label == attrs["ignore_index"]).all() and attrs["reduction"] == "mean":
        attrs["reduction"] = "sum"  # 0, rather than 0 / 0.
    return F.cross_entropy(logits.movedim(axis, min(1, label.ndim)), label.long(), weight, **attrs)


def embedding(d):
    rows = d.size(1)
    ids = d.integers(d.shape(0, 3), 0, rows, d.pick("int32", "int64"))
    return call(ids, d.array([rows, d.size()]), padding_idx=d.maybe(d.axis(rows)))


def torch_embedding(ids, weight, padding_idx):
    if padding_idx is not None:
        weight = weight.index_fill(0, torch.tensor(padding_idx), 0)
    return F.embedding(ids, weight) if ids.numel() and weight.numel() else weight[ids]


def affine(d, x, shape, **attrs):
    """PyTorch's second gradients fail for a bias without a scale."""
    scale = d.maybe(d.finite(shape))
    bias = None if scale is None else d.maybe(d.array(shape))
    return call(x, scale, bias, epsilon=d.pick(1e-2, 0.5), **attrs)


def trailing_norm(d):
    x = d.any_array(1)
    axis = d.axis(x.ndim)
    return affine(d, x, x.shape[axis:], axis=axis)


def group_norm(d):
    groups = d.randint(1, 3)
    x = d.array([d.size(), groups * d.randint(1, 3), *d.shape(0, 2, least=1)])
    return affine(d, x, x.shape[1:2], num_groups=groups)


def instance_norm(d):
    x = d.array([d.size(1), d.size(1), d.size(2), *d.shape(0, 1, least=1)])
    return affine(d, x, x.shape[1:2])


def torch_batch_norm(x, scale, bias, mean, variance, axis, epsilon, momentum, training):
    """PyTorch's running statistics are updated in place and have no gradients."""
    x = x.movedim(axis, 1)
    running = mean.clone(), variance.clone()
    y = F.batch_norm(x, *running, scale, bias, training, 1 - momentum, epsilon)
    return y.movedim(1, axis), *running


def attention(d):
    batch, (queries, keys), size = d.shape(0, 2), d.sizes(2), d.size(1)
    length_axis = d.pick(-2, -3) if batch else -2
    shared = d.narrowed(batch, keep_rank=True)
    shapes = [*batch, queries, size], [*shared, keys, size], [*shared, keys, d.size()]
    scores = d.narrowed([*batch, queries, keys])
    return call(
        *(d.array(shape, -2, 2).swapaxes(-2, length_axis) for shape in shapes),
        d.maybe(d.mask(scores)),
        d.maybe(d.array(scores)),
        is_causal=d.flag(),
        scale=d.maybe(0.3),
        length_axis=length_axis,
    )


def torch_attention(query, key, value, mask, bias, is_causal, scale, length_axis):
    query, key, value = (x.swapaxes(-2, length_axis) for x in (query, key, value))
    seen = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool)
    seen = (seen.tril() if is_causal else seen) & (True if mask is None else mask)
    seen = seen if bias is None else torch.where(seen, bias, -math.inf)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        out = F.scaled_dot_product_attention(query, key, value, seen, scale=scale)
    return out.swapaxes(-2, length_axis)


def recurrent(gates, states):
    def draw(d):
        steps, batch, inputs, hidden = d.randint(1, 4), d.size(), d.size(1), d.size(1)
        batch_first = d.flag()
        return call(
            d.array([batch, steps, inputs] if batch_first else [steps, batch, inputs]),
            *(d.plain([rows, gates * hidden], -0.5, 0.5) for rows in (inputs, hidden)),
            *(d.maybe(d.plain([gates * hidden])) for _ in range(2)),
            *(d.maybe(d.plain([batch, hidden])) for _ in range(states)),
            batch_first=batch_first,
        )

    return draw


def torch_recurrent(cell):
    def peer(x, w_ih, w_hh, b_ih, b_hh, *states, batch_first):
        zeros = x.new_zeros(x.shape[0 if batch_first else 1], len(w_hh))
        states = [(zeros if state is None else state)[None] for state in states]
        biases = [x.new_zeros(w_hh.shape[1]) if b is None else b for b in (b_ih, b_hh)]
        states, weights = states if len(states) > 1 else states[0], [w_ih.T, w_hh.T, *biases]
        out, *last = cell(x, states, weights, True, 1, 0.0, True, False, batch_first)
        return out, *(state[0] for state in last)

    return peer


FORMS = {"approximate": ("none", "tanh")}

TABLE = {
    **{op: Row(unary(), getattr(F, op)) for op in ("hardswish", "relu", "sigmoid", "silu")},
    "hardsigmoid": Row(unary(), lambda x: F.relu6(x + 3) / 6),
    "elu": Row(with_attrs(alpha=(1, 0.3, -2)), F.elu, orders_at_kinks=1),
    "gelu": Row(with_attrs(**FORMS), gelu),
    "gelu_slope": Row(with_attrs(**FORMS), gelu_slope),
    "leaky_relu": Row(with_attrs(negative_slope=(0.01, 0, 3, -1)), F.leaky_relu),
    "prelu": Row(prelu, F.prelu, orders_at_kinks=1),
    "softplus": Row(unary(), lambda x: F.softplus(x, threshold=40)),
    "softmax": Row(along_axis, lambda x, axis: x.softmax(axis)),
    "log_softmax": Row(along_axis, lambda x, axis: x.log_softmax(axis)),
    "dropout": Row(
        lambda d: call(d.any_array(), **d.pick({"p": 0}, {"p": 1}, {"training": False})),
        F.dropout,
        FINITE,
    ),
    "embedding": Row(embedding, torch_embedding),
    "binary_cross_entropy_with_logits": Row(
        binary_cross_entropy,
        lambda x, target, weight, pos_weight, reduction: F.binary_cross_entropy_with_logits(
            x, target, weight, reduction=reduction, pos_weight=pos_weight
        ),
        FINITE,
        constants=(2, 3),
    ),
    "cross_entropy": Row(cross_entropy, torch_cross_entropy, constants=(2,)),
    "huber_loss": Row(regression(delta=(1, 0.5, 3)), F.huber_loss, orders_at_kinks=1),
    "mse_loss": Row(regression(), F.mse_loss),
    "batch_norm": Row(named_calls.batch_norm, torch_batch_norm, constants=(3, 4), outputs=1),
    "group_norm": Row(
        group_norm,
        lambda x, scale, bias, epsilon, num_groups: torch.group_norm(
            x, num_groups, scale, bias, epsilon
        ),
    ),
    "instance_norm": Row(
        instance_norm,
        lambda x, scale, bias, epsilon: F.instance_norm(x, weight=scale, bias=bias, eps=epsilon),
    ),
    "layer_norm": Row(
        trailing_norm,
        lambda x, scale, bias, epsilon, axis: F.layer_norm(x, x.shape[axis:], scale, bias, epsilon),
    ),
    "rms_norm": Row(
        trailing_norm,
        lambda x, scale, bias, epsilon, axis: (
            F.rms_norm(x, x.shape[axis:], scale, epsilon) + (0 if bias is None else bias)
        ),
    ),
    "attention": Row(attention, torch_attention, FINITE),
    "gru": Row(recurrent(3, 1), torch_recurrent(torch.gru)),
    "lstm": Row(recurrent(4, 2), torch_recurrent(torch.lstm)),
}
