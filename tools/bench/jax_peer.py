"""A workload's training step in JAX."""

from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from workloads import Step, Workload


def jax_step(work: Workload) -> Step:
    def normalize(x: Any, axes: Any) -> Any:
        centered = x - x.mean(axes, keepdims=True)
        return centered * jax.lax.rsqrt((centered**2).mean(axes, keepdims=True) + 1e-5)

    def cross_entropy(logits: Any, label: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), label[:, None], 1).mean()

    def max_pool2x2(x: Any) -> Any:
        n, c, h, w = x.shape
        return x[:, :, : h - h % 2, : w - w % 2].reshape(n, c, h // 2, 2, w // 2, 2).max((3, 5))

    def derivatives(field: Any, points: Any) -> Any:
        def value_and_slope(z: Any) -> Any:
            u, back = jax.vjp(field, z)
            return u, back(jnp.ones_like(u))[0]

        along_x = jnp.zeros_like(points).at[:, 1].set(1)
        (u, first), (_, second) = jax.jvp(value_and_slope, (points,), (along_x,))
        return u, first, second

    f = SimpleNamespace(
        tanh=jnp.tanh,
        relu=jax.nn.relu,
        sigmoid=jax.nn.sigmoid,
        softplus=lambda x: jnp.where(x > 20, x, jnp.log1p(jnp.exp(x))),  # faster than jax.nn's
        cross_entropy=cross_entropy,
        max_pool2x2=max_pool2x2,
        derivatives=derivatives,
        gelu=lambda x: jax.nn.gelu(x, approximate=False),
        zeros=lambda *shape: jnp.zeros(shape),
        linear=lambda x, w, b: (x.reshape(-1, len(w)) @ w + b).reshape(*x.shape[:-1], -1),
        conv3x3=lambda x, w: jax.lax.conv(x, w, (1, 1), "SAME"),
        batch_norm=lambda x, s, b: normalize(x, (0, 2, 3)) * s[:, None, None] + b[:, None, None],
        layer_norm=lambda x, scale, b: normalize(x, -1) * scale + b,
        causal_attention=lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True),
        embedding=lambda table, ids: table[ids],
        split=lambda x, parts: jnp.split(x, parts, -1),
        fold=lambda cell, state, xs: jax.lax.scan(lambda s, x: (cell(s, x), None), state, xs)[0],
    )
    rate = work.learning_rate

    def update(value: Any, grad: Any, moments: Any, count: Any) -> Any:
        if work.optimizer == "sgd":
            return value - rate * grad, ()
        if work.optimizer == "momentum":
            velocity = 0.9 * moments[0] + grad
            return value - rate * velocity, (velocity,)
        m, v = 0.9 * moments[0] + 0.1 * grad, 0.999 * moments[1] + 0.001 * grad**2
        change = m / (1 - 0.9**count) / (jnp.sqrt(v / (1 - 0.999**count)) + 1e-8)
        return value - rate * change, (m, v)

    def train(state: Any, batch: Any) -> Any:
        params, moments, count = state
        p = {name: value for name, value in params.items() if name != work.table}
        if work.table:
            p["rows"] = params[work.table][batch["ids"]]
        loss, grads = jax.value_and_grad(lambda p: work.loss(f, p, batch))(p)
        if work.table:
            params[work.table] = params[work.table].at[batch["ids"]].add(-rate * grads.pop("rows"))
        for name, grad in grads.items():
            params[name], moments[name] = update(params[name], grad, moments[name], count)
        return (params, moments, count + 1), loss

    train = jax.jit(train, donate_argnums=0)
    kept = {"sgd": 0, "momentum": 1, "adam": 2}[work.optimizer]
    params, batch = jax.tree.map(jnp.array, (work.params, work.batch))
    moments = {name: tuple(jnp.zeros_like(x) for _ in range(kept)) for name, x in params.items()}
    state = (params, moments, jnp.float32(1))

    def step() -> float:
        nonlocal state
        state, loss = train(state, batch)
        return float(loss)

    return step
