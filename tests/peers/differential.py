"""Runs one call in opgrad and in a peer, and compares values and two orders of gradient.

A peer has `variable(array, constant)`, `numpy(value)`, `varies(value)`, `errors`, with which it
refuses a call, and `grad(outputs, inputs, seeds, again)`, which may give None for a zero.
"""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from draw import FLOATS, INTEGERS, KINDS, Draw

import opgrad as og

DRAWS = int(os.environ.get("OPGRAD_PEER_DRAWS", 12))
TOLERANCES = {"float64": 1e-10, "float32": 1e-4}
ORDERS = ("value", "first gradient", "second gradient")


class Row(NamedTuple):
    """`draw` makes a Call, and `peer` takes the same arguments as opgrad's operator."""

    draw: Callable
    peer: Callable
    kinds: tuple = KINDS
    orders: int = 2  # Of gradient.
    orders_at_kinks: int = 2  # For "whole" values.
    dtypes: tuple = ()  # By default, those of the record.
    constants: tuple = ()  # The positions of inputs for which the peer has no gradient.
    outputs: int | None = None  # If only this many of the first have gradients in the peer.
    least_size: int = 0
    known_sizes: bool = False  # Otherwise some are declared as -1.


def record_dtypes(op):
    listed = re.search(r", for ([\w\s,]*)\.\s+Gradient:", getattr(og.ops, op).__doc__)[1]
    return [name for name in (*FLOATS, *INTEGERS, "bool") if name in listed or "any" in listed]


def cases(table):
    return [(op, dtype) for op, row in table.items() for dtype in row.dtypes or record_dtypes(op)]


def leaves(tree):
    if isinstance(tree, list | tuple):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return [] if tree is None else [tree]


def map_leaves(function, tree):
    if isinstance(tree, list | tuple):
        return [map_leaves(function, branch) for branch in tree]
    return None if tree is None else function(tree)


def floats_among(values, arrays):
    return [value for value, array in zip(values, arrays, strict=True) if array.dtype.kind == "f"]


def sources_among(inputs, call, row):
    varying = [i for i in range(len(inputs)) if i not in row.constants]
    return floats_among(*(leaves([each[i] for i in varying]) for each in (inputs, call.inputs)))


def run_peer(peer, row, call, draw):
    """The results of each order, and the uneven seeds that led from each to the next.

    Seeds are differentiated too, so the second order also covers the transposed rule.
    """
    inputs = [
        map_leaves(partial(peer.variable, constant=position in row.constants), arrays)
        for position, arrays in enumerate(call.inputs)
    ]
    values = leaves(row.peer(*inputs, **call.attrs))
    results, seeds = [[peer.numpy(value) for value in values]], []
    sources = sources_among(inputs, call, row)
    values, arrays = values[: row.outputs], results[0][: row.outputs]
    values, arrays = floats_among(values, arrays), floats_among(arrays, arrays)
    orders = min(row.orders, {"whole": row.orders_at_kinks, "extreme": 0}.get(draw.kind, 2))
    for order in range(1, orders + 1):
        if not arrays or not sources:
            break
        seeds.append([np.asarray(draw.numpy.uniform(-1, 1, a.shape), a.dtype) for a in arrays])
        variables = [peer.variable(seed, constant=False) for seed in seeds[-1]]
        live = [i for i, value in enumerate(values) if value is not None and peer.varies(value)]
        ends, end_seeds = [values[i] for i in live], [variables[i] for i in live]
        values = (
            peer.grad(ends, sources, end_seeds, order < orders) if live else [None] * len(sources)
        )
        arrays = [
            np.zeros_like(peer.numpy(source)) if value is None else peer.numpy(value)
            for value, source in zip(values, sources, strict=True)
        ]
        results.append(arrays)
        sources = sources + variables
    return results, seeds


def run_opgrad(op, row, call, seeds, unknown_sizes):
    """For each back end, the results of each order. Each order has a plan of its own."""
    program, feeds = og.Program(), {}

    def feed(array):
        shape = [-1 if unknown_sizes() else size for size in array.shape]
        name = f"input{len(feeds)}"
        feeds[name] = array
        return program.input(name, shape, array.dtype)

    inputs = map_leaves(feed, call.inputs)
    attrs = {name: value for name, value in call.attrs.items() if value is not None}
    fetches = [leaves(getattr(og.ops, op)(*inputs, program=program, **attrs))]
    sources = sources_among(inputs, call, row)
    outputs = [var for var in fetches[0][: row.outputs] if np.dtype(var.dtype).kind == "f"]
    for arrays in seeds:
        variables = [feed(array) for array in arrays]
        outputs = og.grad(outputs, sources, variables)
        fetches.append(outputs)
        sources = sources + variables
    for backend in ("cpu", "reference"):
        executor = og.Executor(program, backend=backend)
        yield backend, [executor.run(feeds, order) for order in fetches]


def assert_agree(ours, theirs, what, dtype=None):
    """Floats must agree relative to the largest, and NaN and infinities exactly."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), what
    if ours.dtype.kind != "f":
        np.testing.assert_array_equal(ours, theirs, what)
        return
    tolerance = max(TOLERANCES[ours.dtype.name], TOLERANCES.get(dtype, 0))
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale, err_msg=what)


def check_call(peer, op, row, draw):
    """Whether there was a result to compare. Otherwise both refused the call."""
    call = row.draw(draw)
    unknown = 0 if row.known_sizes else draw.pick(0, 0.5, 1)
    try:
        try:
            expected, seeds = run_peer(peer, row, call, draw)
        except peer.errors as refusal:
            try:
                list(run_opgrad(op, row, call, [], lambda: False))
            except og.Error:
                return False
            raise AssertionError(f"only the peer refuses: {refusal}") from None
        for backend, results in run_opgrad(op, row, call, seeds, lambda: draw.random() < unknown):
            for order, ours, theirs in zip(ORDERS, results, expected, strict=False):
                for index, pair in enumerate(zip(ours, theirs, strict=True)):
                    assert_agree(*pair, f"{order} {index} on {backend}", draw.dtype.name)
    except Exception as error:
        shapes = map_leaves(np.shape, call.inputs)
        error.add_note(f"{op} of {draw.kind} {shapes} with {call.attrs}\n{call.inputs}")
        raise
    return True


def check_row(peer, op, row, dtype):
    draws = [
        Draw(op, dtype, kind, seed, row.least_size)
        for kind in row.kinds
        for seed in range(DRAWS // 4 if kind == "large" else DRAWS)
    ]
    compared = sum(check_call(peer, op, row, draw) for draw in draws)
    assert compared >= len(draws) / 2, "most of the calls drawn are invalid"
