"""A workload's training step in PyTorch."""

from collections.abc import Callable
from functools import reduce
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from workloads import Step, Workload


def onednn_linear() -> Callable[..., Any]:
    """A linear layer on PyTorch's private oneDNN operator: its default, MKL, is slow on AMD."""

    def product(x: Any, w: Any, b: Any = None) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, w.T, b, "none", [], "")

    class Linear(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, x: Any, w: Any, b: Any) -> Any:
            ctx.save_for_backward(x, w)
            return product(x, w, b)

        @staticmethod
        def backward(ctx: Any, dy: Any) -> Any:
            x, w = ctx.saved_tensors
            rows = dy.flatten(0, -2)
            dx = product(dy, w.T) if ctx.needs_input_grad[0] else None
            return dx, product(x.flatten(0, -2).T, rows), rows.sum(0)

    apply: Callable[..., Any] = Linear.apply
    return apply


def distribute(forward: Callable[..., Any], params: dict[str, Any]) -> Callable[..., Any]:
    """`forward` under DistributedDataParallel, in the process group that has been started."""

    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.values = torch.nn.ParameterList(params.values())

        def forward(self, _: Any) -> Any:
            return forward(params)

    model = torch.nn.parallel.DistributedDataParallel(Model(), gradient_as_bucket_view=True)
    return lambda _: model(None)


def torch_step(
    work: Workload, compiled: bool = False, onednn: bool = False, distributed: bool = False
) -> Step:
    def attention(q: Any, k: Any, v: Any) -> Any:
        heads_first = (part.transpose(1, 2) for part in (q, k, v))
        return F.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2)

    def derivatives(field: Any, points: Any) -> Any:
        if onednn:
            raise NotImplementedError("the oneDNN linear layer has no second derivative")
        points = points.detach().requires_grad_()
        u = field(points)
        (first,) = torch.autograd.grad(u.sum(), points, create_graph=True)
        (second,) = torch.autograd.grad(first[:, 1].sum(), points, create_graph=True)
        return u, first, second

    f = SimpleNamespace(
        tanh=torch.tanh,
        relu=F.relu,
        gelu=F.gelu,
        sigmoid=torch.sigmoid,
        softplus=F.softplus,
        zeros=torch.zeros,
        cross_entropy=F.cross_entropy,
        causal_attention=attention,
        derivatives=derivatives,
        linear=onednn_linear() if onednn else lambda x, w, b: F.linear(x, w.T, b),
        conv3x3=lambda x, w: F.conv2d(x, w.to(memory_format=torch.channels_last), padding=1),
        batch_norm=lambda x, scale, b: F.batch_norm(x, None, None, scale, b, training=True),
        layer_norm=lambda x, scale, b: F.layer_norm(x, x.shape[-1:], scale, b),
        max_pool2x2=lambda x: F.max_pool2d(x, 2),
        embedding=lambda table, ids: F.embedding(ids, table),
        split=lambda x, parts: x.chunk(parts, -1),
        fold=lambda cell, state, xs: reduce(cell, xs.unbind(0), state),
    )
    params = {name: torch.nn.Parameter(torch.tensor(value)) for name, value in work.params.items()}
    batch = {name: torch.tensor(value) for name, value in work.batch.items()}
    options = {"lr": work.learning_rate, "fused": not work.table}
    if work.optimizer == "adam":
        optimizer = torch.optim.Adam(params.values(), **options)
    else:
        momentum = 0.9 if work.optimizer == "momentum" else 0.0
        optimizer = torch.optim.SGD(params.values(), momentum=momentum, **options)

    def forward(p: Any) -> Any:
        return work.loss(f, p, batch)

    if compiled:
        forward = torch.compile(forward)
    if distributed:
        forward = distribute(forward, params)

    def step() -> float:
        optimizer.zero_grad()
        p = params
        if work.table:
            p = params | {"rows": F.embedding(batch["ids"], params[work.table], sparse=True)}
        loss = forward(p)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step
