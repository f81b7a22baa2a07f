"""The benchmark's training workloads, each defined once over a small set of array functions.

A workload takes its sizes as keyword arguments and returns a `Workload`. Its `loss(f, p, b)` gets
the array functions `f` (see *_peer.py), the parameters and the batch. Everything is float32.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

Arrays = dict[str, np.ndarray]
Step = Callable[[], float]  # Trains once on the batch, and returns the loss from before.


@dataclass
class Workload:
    params: Arrays
    batch: Arrays
    loss: Callable[..., Any]
    optimizer: str  # "adam" (0.9, 0.999, 1e-8), "momentum" (0.9) or "sgd"
    learning_rate: float
    matrix_flops: float  # matmul and convolution work in one step, forward and backward
    table: str = ""  # a parameter whose rows batch["ids"] selects; `loss` gets them as p["rows"]


def normal(rng: Generator, *shape: int, scale: float = 1.0) -> np.ndarray:
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def dense(rng: Generator, name: str, rows: int, columns: int) -> Arrays:
    weight = normal(rng, rows, columns, scale=rows**-0.5)
    return {f"{name}.w": weight, f"{name}.b": np.zeros(columns, np.float32)}


def norm(name: str, size: int) -> Arrays:
    return {f"{name}.scale": np.ones(size, np.float32), f"{name}.b": np.zeros(size, np.float32)}


def stack(rng: Generator, widths: list[int]) -> Arrays:
    layers = [dense(rng, f"fc{i}", *pair) for i, pair in enumerate(pairwise(widths))]
    return {name: value for layer in layers for name, value in layer.items()}


def stack_flops(batch: int, widths: list[int]) -> float:
    """Three products a layer, less the first layer's input gradient."""
    return batch * (6 * sum(a * b for a, b in pairwise(widths)) - 2 * widths[0] * widths[1])


def apply_dense(f: Any, p: Any, name: str, x: Any) -> Any:
    return f.linear(x, p[f"{name}.w"], p[f"{name}.b"])


def apply_stack(f: Any, p: Any, x: Any, widths: list[int], activation: Any) -> Any:
    for i in range(len(widths) - 2):
        x = activation(apply_dense(f, p, f"fc{i}", x))
    return apply_dense(f, p, f"fc{len(widths) - 2}", x)


def tiny_mlp(rng: Generator, batch: int = 32, width: int = 64) -> Workload:
    """A control-loop sized regressor: per-operator overhead decides."""
    widths = [16, width, width, 1]

    def loss(f: Any, p: Any, b: Any) -> Any:
        return ((apply_stack(f, p, b["x"], widths, f.tanh) - b["y"]) ** 2).mean()

    data = {"x": normal(rng, batch, 16), "y": normal(rng, batch, 1)}
    return Workload(stack(rng, widths), data, loss, "adam", 1e-3, stack_flops(batch, widths))


def mlp(rng: Generator, batch: int = 128, width: int = 512) -> Workload:
    """A Fashion-MNIST sized classifier: matrix products and the optimizer decide."""
    widths = [784, width, width // 2, 10]

    def loss(f: Any, p: Any, b: Any) -> Any:
        return f.cross_entropy(apply_stack(f, p, b["x"], widths, f.relu), b["label"])

    data = {"x": normal(rng, batch, 784), "label": rng.integers(0, 10, batch)}
    return Workload(stack(rng, widths), data, loss, "adam", 1e-4, stack_flops(batch, widths))


def convnet(rng: Generator, batch: int = 64, width: int = 32, side: int = 28) -> Workload:
    """Two blocks of 3x3 convolution (padding 1), batch norm, relu and 2x2 max pooling, in NCHW."""
    channels = [1, width, 2 * width]
    params = dense(rng, "fc", channels[2] * (side // 4) ** 2, 10)
    for i, (inner, outer) in enumerate(pairwise(channels)):
        params[f"conv{i}.w"] = normal(rng, outer, inner, 3, 3, scale=(9 * inner) ** -0.5)
        params |= norm(f"bn{i}", outer)

    def loss(f: Any, p: Any, b: Any) -> Any:
        x = b["x"]
        for i in range(2):
            x = f.batch_norm(f.conv3x3(x, p[f"conv{i}.w"]), p[f"bn{i}.scale"], p[f"bn{i}.b"])
            x = f.max_pool2x2(f.relu(x))
        return f.cross_entropy(apply_dense(f, p, "fc", x.reshape(batch, -1)), b["label"])

    data = {"x": normal(rng, batch, 1, side, side), "label": rng.integers(0, 10, batch)}
    flops = 9 * batch * (4 * side**2 * width + 6 * (side // 2) ** 2 * width * 2 * width)
    return Workload(params, data, loss, "momentum", 1e-3, flops)


def transformer(
    rng: Generator,
    batch: int = 8,
    width: int = 256,
    length: int = 128,
    heads: int = 4,
    layers: int = 2,
    vocabulary: int = 256,
) -> Workload:
    """A pre-norm causal language model with exact gelu."""
    if width % heads:
        raise ValueError("heads must divide width")
    params = {"tokens": normal(rng, vocabulary, width), "places": normal(rng, length, width)}
    for i in range(layers):
        params |= norm(f"ln{i}a", width) | norm(f"ln{i}b", width)
        params |= dense(rng, f"qkv{i}", width, 3 * width) | dense(rng, f"proj{i}", width, width)
        params |= dense(rng, f"up{i}", width, 4 * width) | dense(rng, f"down{i}", 4 * width, width)
    params |= dense(rng, "head", width, vocabulary)

    def loss(f: Any, p: Any, b: Any) -> Any:
        x = f.embedding(p["tokens"], b["ids"]) + p["places"]
        for i in range(layers):
            h = f.layer_norm(x, p[f"ln{i}a.scale"], p[f"ln{i}a.b"])
            qkv = f.split(apply_dense(f, p, f"qkv{i}", h), 3)
            q, k, v = (part.reshape(batch, length, heads, -1) for part in qkv)
            x = x + apply_dense(f, p, f"proj{i}", f.causal_attention(q, k, v).reshape(x.shape))
            h = f.layer_norm(x, p[f"ln{i}b.scale"], p[f"ln{i}b.b"])
            x = x + apply_dense(f, p, f"down{i}", f.gelu(apply_dense(f, p, f"up{i}", h)))
        logits = apply_dense(f, p, "head", x).reshape(-1, vocabulary)
        return f.cross_entropy(logits, b["label"].reshape(-1))

    data = {name: rng.integers(0, vocabulary, (batch, length)) for name in ("ids", "label")}
    per_token = layers * (12 * width**2 + length * width) + width * vocabulary
    return Workload(params, data, loss, "adam", 1e-4, 6 * batch * length * per_token)


def recurrent(rng: Generator, batch: int = 32, width: int = 128, length: int = 32) -> Workload:
    """An LSTM cell written from plain operators, as the author of a new cell would write it."""
    params = dense(rng, "input", 32, 4 * width) | dense(rng, "head", width, 10)
    params["hidden.w"] = normal(rng, width, 4 * width, scale=width**-0.5)

    def loss(f: Any, p: Any, b: Any) -> Any:
        def cell(state: Any, projected: Any) -> Any:
            h, c = state
            keep, write, read, update = f.split(projected + h @ p["hidden.w"], 4)
            c = f.sigmoid(keep) * c + f.sigmoid(write) * f.tanh(update)
            return f.sigmoid(read) * f.tanh(c), c

        zero = f.zeros(batch, width)
        h, _ = f.fold(cell, (zero, zero), apply_dense(f, p, "input", b["x"]))
        return f.cross_entropy(apply_dense(f, p, "head", h), b["label"])

    data = {"x": normal(rng, length, batch, 32), "label": rng.integers(0, 10, batch)}
    flops = length * batch * 4 * width * (6 * width + 4 * 32)
    return Workload(params, data, loss, "adam", 1e-3, flops)


def click_model(
    rng: Generator, batch: int = 512, width: int = 256, slots: int = 26, rows: int = 1_000_000
) -> Workload:
    """Click prediction over a large table: only the rows that were read may be touched."""
    widths = [slots * 16, width, width // 2, 1]
    params = stack(rng, widths) | {"table": normal(rng, rows, 16, scale=0.1)}

    def loss(f: Any, p: Any, b: Any) -> Any:
        logit = apply_stack(f, p, p["rows"].reshape(batch, -1), widths, f.relu)
        return (f.softplus(logit) - b["clicked"] * logit).mean()

    clicked = rng.integers(0, 2, (batch, 1)).astype(np.float32)
    data: Arrays = {"ids": rng.integers(0, rows, (batch, slots)), "clicked": clicked}
    flops = 6 * batch * sum(a * b for a, b in pairwise(widths))
    return Workload(params, data, loss, "sgd", 0.5, flops, table="table")


def burgers(rng: Generator, batch: int = 1024, width: int = 64) -> Workload:
    """A physics-informed network: the loss holds second derivatives, so the step needs third."""
    widths = [2, width, width, width, 1]

    def loss(f: Any, p: Any, b: Any) -> Any:
        def field(points: Any) -> Any:
            return apply_stack(f, p, points, widths, f.tanh)[:, 0]

        u, first, second = f.derivatives(field, b["points"])  # columns: t, x
        residual = first[:, 0] + u * first[:, 1] - 0.01 * second[:, 1]
        return (residual**2).mean() + ((u - b["u"]) ** 2).mean()

    data = {"points": normal(rng, batch, 2), "u": normal(rng, batch)}
    return Workload(stack(rng, widths), data, loss, "adam", 1e-3, 4 * stack_flops(batch, widths))


def custom_activation(rng: Generator, batch: int = 2048, width: int = 1024) -> Workload:
    """A user's own elementwise operator with learned per-column constants: fusion decides."""
    params = {"gain": 1 + normal(rng, width, scale=0.1), "shift": normal(rng, width, scale=0.1)}

    def loss(f: Any, p: Any, b: Any) -> Any:
        z = b["x"] * p["gain"] + p["shift"]
        return ((z * f.tanh(f.softplus(z)) - b["y"]) ** 2).mean()

    data = {"x": normal(rng, batch, width), "y": normal(rng, batch, width)}
    return Workload(params, data, loss, "sgd", 30.0, 0)


WORKLOADS: dict[str, Callable[..., Workload]] = {
    make.__name__: make
    for make in (
        tiny_mlp,
        mlp,
        convnet,
        transformer,
        recurrent,
        click_model,
        burgers,
        custom_activation,
    )
}
