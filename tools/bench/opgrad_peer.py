"""A workload's training step in opgrad, through its public Python API."""

from functools import reduce
from types import SimpleNamespace
from typing import Any

from workloads import Step, Workload

import opgrad as og
from opgrad import ops


def derivatives(field: Any, points: og.Var) -> tuple[og.Var, og.Var, og.Var]:
    u = field(points)
    (first,) = og.grad(u.sum(), [points])
    (second,) = og.grad(first[:, 1].sum(), [points])
    return u, first, second


def build(work: Workload) -> tuple[og.Program, og.Var]:
    """The program with its optimizer, and its loss."""
    program = og.Program()
    f = SimpleNamespace(
        tanh=ops.tanh,
        relu=ops.relu,
        gelu=ops.gelu,
        sigmoid=ops.sigmoid,
        softplus=ops.softplus,
        cross_entropy=ops.cross_entropy,
        layer_norm=ops.layer_norm,
        derivatives=derivatives,
        zeros=lambda *shape: ops.fill_constant(shape=shape, program=program),
        linear=lambda x, w, b: x @ w + b,
        conv3x3=lambda x, w: ops.conv2d(x, w, padding=[1]),
        batch_norm=lambda x, scale, b: ops.batch_norm(x, scale, b)[0],
        max_pool2x2=lambda x: ops.max_pool2d(x, kernel_size=[2]),
        causal_attention=lambda q, k, v: ops.attention(q, k, v, is_causal=True, length_axis=-3),
        embedding=lambda table, ids: ops.embedding(ids, table),
        split=lambda x, parts: ops.split(x, parts=parts, axis=-1),
        fold=lambda cell, state, xs: reduce(cell, ops.unstack(xs), state),
    )
    params = {name: program.parameter(name, value) for name, value in work.params.items()}
    batch = {name: program.input(name, x.shape, x.dtype) for name, x in work.batch.items()}
    if work.table:
        params["rows"] = f.embedding(params[work.table], batch["ids"])
    loss = work.loss(f, params, batch)
    optimizers: dict[str, Any] = {"adam": og.Adam, "momentum": og.Momentum, "sgd": og.Sgd}
    og.minimize(loss, optimizers[work.optimizer](learning_rate=work.learning_rate))
    return program, loss


def opgrad_step(work: Workload) -> Step:
    program, loss = build(work)
    executor = og.Executor(program)
    fetches = [loss]
    return lambda: float(executor.run(work.batch, fetches)[0])
