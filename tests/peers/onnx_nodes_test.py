"""Imported nodes: their values against ONNX Runtime, their gradients against differences."""

import numpy as np
import onnxruntime
import pytest
from differential import DRAWS, assert_agree
from draw import Draw
from onnx import helper, numpy_helper
from onnx_nodes import NODES

import opgrad as og

# The axes whose sizes the import needs, for some attributes.
FIXED = {"GRU": [0], "LSTM": [0], "RNN": [0], "GatherND": [2], "ScatterElements": [0, 1]}


def model_of(op, node, dtype, unknown):
    """A model of one node, whose floats have `dtype`, and its feeds."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(node.inputs)]
    feeds, inputs, constants = {}, [], []
    for name, value in zip(names, node.inputs, strict=True):
        array = np.asarray(value, dtype if np.asarray(value).dtype.kind == "f" else None)
        if isinstance(value, list):
            constants.append(numpy_helper.from_array(array, name))
        elif name:
            feeds[name] = array
            fixed = FIXED.get(op, ()) if unknown else range(array.ndim)
            shape = [size if axis in fixed else None for axis, size in enumerate(array.shape)]
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            inputs.append(helper.make_tensor_value_info(name, element, shape))
    outputs = [helper.make_empty_tensor_value_info(f"y{i}") for i in range(node.outputs)]
    made = helper.make_node(op, names, [output.name for output in outputs], **node.attrs)
    graph = helper.make_graph([made], op, inputs, outputs, constants)
    opsets = [helper.make_opsetid("", node.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def imported(op, node, dtype, unknown):
    model, feeds = model_of(op, node, dtype, unknown)
    program, scope = og.from_onnx(model)
    outputs = [program.var(output.name) for output in model.graph.output]
    return program, og.Executor(program, scope), outputs, feeds


def check_values(op, node, unknown):
    _, executor, outputs, feeds = imported(op, node, "float32", unknown)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = model_of(op, node, "float32", False)[0].SerializeToString()
    expected = onnxruntime.InferenceSession(model, options).run(None, feeds)
    for index, pair in enumerate(zip(executor.run(feeds, outputs), expected, strict=True)):
        assert_agree(*pair, f"output {index}", "float32")


def check_gradients(op, node, unknown, random):
    program, executor, (y, *_), feeds = imported(op, node, "float64", unknown)
    if np.dtype(y.dtype).kind != "f":
        return
    weights = random.uniform(0.5, 1.5, executor.run(feeds, [y])[0].shape)
    loss = og.ops.sum(y * weights)
    for name in (name for name, array in feeds.items() if array.dtype.kind == "f"):
        step = 1e-7 * random.uniform(-1, 1, feeds[name].shape)
        (gradient,) = executor.run(feeds, og.grad(loss, [program.var(name)]))
        above, below = (
            executor.run(feeds | {name: feeds[name] + sign * step}, [y])[0] for sign in (1, -1)
        )
        scale = np.abs(gradient * step).sum() + 1e-9
        difference = np.sum((above - below) / 2 * weights)
        assert np.sum(gradient * step) == pytest.approx(difference, abs=1e-5 * scale), name


@pytest.mark.parametrize("op", NODES)
def test_a_node_agrees(op):
    for seed in range(2 * DRAWS):
        draw = Draw(op, "float32", "plain", seed)
        node, unknown = NODES[op](draw), seed % 2 == 1
        try:
            check_values(op, node, unknown)
            check_gradients(op, node, unknown, draw.numpy)
        except Exception as error:
            inputs = [getattr(value, "shape", value) for value in node.inputs]
            error.add_note(f"{op} of {inputs} with {node.attrs}, {seed=}")
            raise
