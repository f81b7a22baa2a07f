"""Each optimizer and schedule follows PyTorch's, step by step."""

import numpy as np
import pytest
import torch
from differential import assert_agree
from draw import FLOATS, Draw
from torch import optim
from torch.optim import lr_scheduler

import opgrad as og

STEPS = 100
RATE = 0.01
DECAY = {"weight_decay": 0.1}
BETAS = {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-3}

# The operator that makes the step, opgrad's optimizer, PyTorch's, and the settings.
OPTIMIZERS = [
    ("sparse_sgd", og.Sgd, optim.SGD, {}),
    ("sgd", og.Sgd, optim.SGD, DECAY),
    ("momentum", og.Momentum, optim.SGD, {"momentum": 0.9}),
    ("momentum", og.Momentum, optim.SGD, {"momentum": 0.5, "nesterov": True, **DECAY}),
    ("sparse_adagrad", og.Adagrad, optim.Adagrad, {}),
    ("adagrad", og.Adagrad, optim.Adagrad, {"initial_squares": 0.1, "epsilon": 1e-3, **DECAY}),
    ("rmsprop", og.RMSProp, optim.RMSprop, {}),
    ("rmsprop", og.RMSProp, optim.RMSprop, {"alpha": 0.9, "epsilon": 1e-3, **DECAY}),
    ("adam", og.Adam, optim.Adam, {}),
    ("adam", og.Adam, optim.Adam, BETAS | DECAY),
    ("adamw", og.AdamW, optim.AdamW, {}),
    ("adamw", og.AdamW, optim.AdamW, BETAS | DECAY),
]
OPERATORS = {op for op, *_ in OPTIMIZERS}

SCHEDULES = {
    "step": (og.step_decay(RATE, 30, 0.5), lambda o: lr_scheduler.StepLR(o, 30, 0.5)),
    "exponential": (
        og.exponential_decay(RATE, 0.97),
        lambda o: lr_scheduler.ExponentialLR(o, 0.97),
    ),
    "cosine": (
        og.cosine_decay(RATE, STEPS, 1e-3),
        lambda o: lr_scheduler.CosineAnnealingLR(o, STEPS, 1e-3),
    ),
    "warm_up": (og.warm_up(10, RATE), lambda o: lr_scheduler.LinearLR(o, 0.1, total_iters=9)),
}


def in_torch_names(settings):
    names = {"epsilon": "eps", "initial_squares": "initial_accumulator_value"}
    renamed = {names.get(name, name): value for name, value in settings.items()}
    if "beta1" in renamed:
        renamed["betas"] = renamed.pop("beta1"), renamed.pop("beta2")
    return renamed


def follow(optimizer, make_peer, dtype, make_schedule=None, max_norm=None):
    """Trains an embedding, read with repeats, and a matrix. Returns the program."""
    d = Draw("optimizer", dtype, "plain", 0)
    start = {"table": d.plain([30, 5], -1, 1), "w": d.plain([5, 19], -1, 1)}

    program = og.Program()
    table, w = (program.parameter(name, value) for name, value in start.items())
    out = og.ops.tanh(og.ops.embedding(program.input("ids", [-1], "int64"), table) @ w)
    loss = og.ops.mse_loss(out, program.input("target", [-1, 19], dtype))
    og.minimize(loss, optimizer, max_gradient_norm=max_norm)
    executor = og.Executor(program)

    theirs = {name: torch.tensor(value, requires_grad=True) for name, value in start.items()}
    peer = make_peer(theirs.values())
    schedule = make_schedule and make_schedule(peer)
    for step in range(STEPS):
        ids, target = d.integers([12], 0, 30), d.plain([12, 19], -1, 1)
        executor.run({"ids": ids, "target": target})
        peer.zero_grad()
        out = torch.tanh(theirs["table"][ids] @ theirs["w"])
        torch.nn.functional.mse_loss(out, torch.tensor(target)).backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(theirs.values(), max_norm)
        peer.step()
        if schedule:
            schedule.step()
        for name, value in theirs.items():
            assert_agree(executor.scope[name], value.detach().numpy(), f"{name} at step {step}")
    assert all(np.abs(executor.scope[name] - start[name]).max() > 1e-3 for name in start)
    return program


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("op", "ours", "theirs", "settings"), OPTIMIZERS)
def test_optimizer_follows_pytorch(op, ours, theirs, settings, dtype):
    peer_settings = in_torch_names(settings)
    program = follow(ours(RATE, **settings), lambda p: theirs(p, RATE, **peer_settings), dtype)
    assert f'type: "{op}"' in str(program)


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedule_follows_pytorch(name):
    ours, theirs = SCHEDULES[name]
    follow(og.Adam(ours), lambda p: optim.Adam(p, RATE), "float64", theirs)


def test_clipping_follows_pytorch():
    follow(og.Sgd(1.0), lambda p: optim.SGD(p, 1.0), "float64", max_norm=0.05)
