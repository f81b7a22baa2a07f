#!/usr/bin/env python3
"""Measures what opgrad costs beside its kernels: dispatch, planning and attention's memory."""

import re
import time
from collections.abc import Callable

import numpy as np

import opgrad as og
from opgrad import ops


def chain(length: int, link: Callable[[og.Var], og.Var]) -> tuple[og.Program, og.Var]:
    program = og.Program()
    y = program.input("x", (2, 2), "float32")
    for _ in range(length):
        y = link(y)
    return program, y


def dispatch() -> None:
    """Ops on four elements, so that a step's time is nearly all the cost of getting to it."""
    feeds = {"x": np.eye(2, dtype=np.float32)}
    links: dict[str, Callable[[og.Var], og.Var]] = {
        "add, fused": lambda x: x + 1,
        "cumsum": lambda x: ops.cumsum(x, axis=0),
        "gemm": lambda x: ops.gemm(x, x),
    }
    length, runs = 1000, 200
    for name, link in links.items():
        program, y = chain(length, link)
        executor = og.Executor(program)
        steps = len(executor.profile(feeds, [y]))
        seconds = min(executor.time(feeds, [y], runs) for _ in range(9)) / runs
        print(f"{name}: {seconds / max(steps, length) * 1e9:.0f} ns an op")


def planning() -> None:
    """A deep stack of small layers that share a weight, with its gradient."""
    feeds = {"x": np.eye(2, dtype=np.float32)}
    for layers in (125, 1250, 12500):
        start = time.perf_counter()
        program, y = chain(layers, lambda x: ops.tanh(ops.gemm(x, x.program.var("x"))))
        (gradient,) = og.grad(y.sum(), [program.var("x")])
        built = time.perf_counter()
        og.Executor(program).run(feeds, [gradient])
        ran = time.perf_counter()
        count = len(re.findall(r"^ops \{", str(program), re.MULTILINE))
        print(f"{count:,} ops: built in {built - start:.3f} s, first run in {ran - built:.3f} s")


def attention_memory() -> None:
    for length in (1024, 4096, 16384):
        program = og.Program()
        x = program.input("x", (1, 2, length, 64), "float32")
        (gradient,) = og.grad(ops.attention(x, x, x, is_causal=True).sum(), [x])
        executor = og.Executor(program)
        executor.run({"x": np.ones(x.shape, np.float32)}, [gradient])
        size = int(re.findall(r"arena of (\d+)", executor.describe_last_plan())[0])
        print(f"attention and its gradient at length {length:,}: an arena of {size / 1e6:.1f} MB")


if __name__ == "__main__":
    dispatch()
    planning()
    attention_memory()
