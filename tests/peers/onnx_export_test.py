"""Exports of every operator and its gradient are valid, and ONNX Runtime agrees with them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from differential import DRAWS, assert_agree, cases, leaves, map_leaves
from draw import Draw
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors
from torch_test import TABLE

import opgrad as og

# ONNX leaves open what most operators do with NaN, and runtimes differ on empty tensors.
KINDS = ("plain", "whole")
CASES = [(op, dtype) for op, dtype in cases(TABLE) if "max_pool" not in op or dtype != "int64"]
# These or their gradients are loops, which need to know their length.
UNROLLED = {"cofactors", "cumprod", "det", "gru", "logcumsumexp", "lstm", "prod"}


def run(path, feeds):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {each.name: feeds[each.name] for each in session.get_inputs()})


def build(op, call, draw, unknown):
    """The op's outputs and its inputs' gradients, with their feeds."""
    program, feeds = og.Program(), {}

    def feed(array):
        name = f"input{len(feeds)}"
        feeds[name] = np.array(array, order="C")
        return program.input(name, [-1 if unknown else size for size in array.shape], array.dtype)

    inputs = map_leaves(feed, call.inputs)
    attrs = {name: value for name, value in call.attrs.items() if value is not None}
    outputs = leaves(getattr(og.ops, op)(*inputs, program=program, **attrs))
    values = og.Executor(program).run(feeds, outputs)
    ends = [i for i, value in enumerate(values[: TABLE[op].outputs]) if value.dtype.kind == "f"]
    sources = [var for var in leaves(inputs) if np.dtype(var.dtype).kind == "f"]
    if ends and sources:
        seeds = [
            feed(draw.numpy.uniform(-1, 1, values[i].shape).astype(values[i].dtype)) for i in ends
        ]
        outputs += og.grad([outputs[i] for i in ends], sources, seeds)
    return program, feeds, [og.ops.identity(output) for output in outputs]


def check(op, draw, unknown, path):
    """Whether there was something to check."""
    call = TABLE[op].draw(draw)
    try:
        program, feeds, outputs = build(op, call, draw, unknown)
    except og.Error:
        return False
    try:
        og.to_onnx(path, program, og.Scope(), outputs)
    except og.Error as error:
        assert ("needs to know" if op != "dropout" else "ForInference") in str(error)
        assert op == "dropout" or (unknown and op in UNROLLED), error
        return False
    try:
        ours = og.Executor(program).run(feeds, outputs)
        for index, pair in enumerate(zip(ours, run(path, feeds), strict=True)):
            assert_agree(*pair, f"result {index}", "float32")
    except (runtime_errors.NotImplemented, runtime_errors.RuntimeException) as error:
        # The model is valid, but the runtime lacks many kernels for float64.
        assert draw.dtype == "float64" or "pool" in op and draw.dtype.kind != "f", error
        assert "NOT_IMPLEMENTED" in str(error) or "not support double" in str(error)
    except Exception as error:
        error.add_note(f"{op} of {map_leaves(np.shape, call.inputs)} with {call.attrs}, {unknown=}")
        raise
    return True


@pytest.mark.parametrize(("op", "dtype"), CASES)
def test_onnx_runtime_agrees(op, dtype, tmp_path):
    row = TABLE[op]
    checked = [
        check(op, Draw(op, dtype, kind, seed, 1), seed % 2 and not row.known_sizes, tmp_path / "m")
        for kind in KINDS
        if kind in row.kinds
        for seed in range(DRAWS // 2)
    ]
    assert any(checked)


@pytest.mark.parametrize("cell", [og.layers.lstm, og.layers.gru])
def test_a_recurrent_layer_runs_at_any_length(cell, tmp_path):
    program = og.Program()
    outputs = list(cell(program.input("x", [-1, -1, 3], "float32"), 4))
    og.to_onnx(tmp_path / "m", program, og.Scope(), outputs)
    for shape in ((1, 2, 3), (7, 5, 3)):
        feeds = {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}
        ours = og.Executor(program).run(feeds, outputs)
        for pair in zip(ours, run(tmp_path / "m", feeds), strict=True):
            assert_agree(*pair, str(shape))
