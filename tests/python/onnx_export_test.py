"""to_onnx. tests/peers holds its models to ONNX Runtime."""

import numpy as np
import pytest

import opgrad as og


@pytest.fixture
def trained():
    program, scope = og.Program(), og.Scope()
    x = program.input("x", (-1, 2), "float32")
    y = (x @ program.parameter("w", np.zeros((2, 1), "float32"))).named("y")
    og.grad(og.ops.sum(y * y), [x])
    scope["w"] = np.array([[3], [4]], "float32")
    return program, scope


def test_a_file_holds_the_scopes_weights_and_gradients(trained, tmp_path):
    program, scope = trained
    og.to_onnx(program, scope, [program.var("y"), "x@GRAD"], tmp_path / "model.onnx")
    executor = og.Executor(*og.from_onnx(tmp_path / "model.onnx"))
    y, dx = executor.run({"x": [[1, 2]]}, ["y", "x@GRAD"])
    assert (y.tolist(), dx.tolist()) == ([[11]], [[66, 88]])


def test_without_a_path_it_gives_the_files_bytes(trained, tmp_path):
    og.to_onnx(*trained, ["y"], str(tmp_path / "model.onnx"))
    assert og.to_onnx(*trained, ["y"]) == (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("outputs", "message"),
    [("y", "must be a list"), (["z"], '"z"'), ([1], "a Var or a name"), ([], "no output")],
)
def test_bad_outputs_write_nothing(trained, outputs, message, tmp_path):
    with pytest.raises(og.Error, match=message):
        og.to_onnx(*trained, outputs, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
