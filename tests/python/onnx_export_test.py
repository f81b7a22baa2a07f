"""to_onnx and `opgrad export`. tests/peers holds their models to ONNX Runtime."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import opgrad as og

COMMAND = Path(og.__file__).parents[2] / "opgrad"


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
    og.to_onnx(tmp_path / "model.onnx", program, scope, [program.var("y"), "x@GRAD"])
    executor = og.Executor(*og.from_onnx(tmp_path / "model.onnx"))
    y, dx = executor.run({"x": [[1, 2]]}, ["y", "x@GRAD"])
    assert (y.tolist(), dx.tolist()) == ([[11]], [[66, 88]])


def test_without_a_path_it_gives_the_files_bytes(trained, tmp_path):
    og.to_onnx(str(tmp_path / "model.onnx"), *trained, ["y"])
    assert og.to_onnx(*trained, ["y"]) == (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("outputs", "message"),
    [("y", "must be a list"), (["z"], '"z"'), ([1], "a Var or a name"), ([], "no output")],
)
def test_bad_outputs_write_nothing(trained, outputs, message, tmp_path):
    with pytest.raises(og.Error, match=message):
        og.to_onnx(tmp_path / "model.onnx", *trained, outputs)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def opgrad(tmp_path):
    """Runs the command beside a program with dropout and its checkpoint, and gives its errors."""
    program, scope = og.Program(), og.Scope()
    x = program.input("x", (-1, 2), "float32")
    (og.ops.dropout(x) @ program.parameter("w", np.ones(2, "float32"))).named("y")
    scope["w"] = np.array([3, 4], "float32")
    og.save_program(tmp_path / "model.pb", program)
    og.save_checkpoint(tmp_path / "trained.safetensors", scope)

    def run(line):
        done = subprocess.run(
            [COMMAND, *line.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == (1 if done.stderr else 0)
        return done.stderr

    return run


def predict(path):
    return og.Executor(*og.from_onnx(path)).run({"x": [[1, 2]]}, ["y"])[0].tolist()


@pytest.mark.parametrize(
    ("flag", "y"), [("--inference", 3), ("--checkpoint=trained.safetensors", 11)]
)
def test_the_command_exports_in_test_mode(opgrad, flag, y, tmp_path):
    assert opgrad(f"export model.pb model.onnx --fetch=y {flag}") == ""
    assert predict(tmp_path / "model.onnx") == [y]


def test_the_command_says_what_is_missing(opgrad, tmp_path):
    assert "the MODEL to write" in opgrad("export model.pb --fetch=y")
    assert "--fetch=NAME" in opgrad("export model.pb model.onnx")
    assert "--inference" in opgrad("export model.pb model.onnx --fetch=y")
    assert not (tmp_path / "model.onnx").exists()


def test_weights_that_were_imported_apart_must_be_given(opgrad, tmp_path):
    assert opgrad("export model.pb a.onnx --fetch=y --checkpoint=trained.safetensors") == ""
    assert opgrad("import a.onnx bare.pb --weights_out=w.npz") == ""
    assert '"w" are not in the program' in opgrad("export bare.pb b.onnx --fetch=y")
    assert opgrad("export bare.pb b.onnx --fetch=y --checkpoint=w.npz") == ""
    assert predict(tmp_path / "b.onnx") == [11]
