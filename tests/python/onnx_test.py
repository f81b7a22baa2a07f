"""from_onnx and `opgrad import`, on a linear layer from Debian's libonnx-testdata."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import opgrad as og

# Its input "0" is [4, 10], its weight "1" and its bias "2", and its output "3".
MODEL = Path("/usr/share/libonnx-testdata/data/pytorch-converted/test_Linear/model.onnx")
COMMAND = Path(og.__file__).parents[2] / "opgrad"
X = np.linspace(-1, 1, 30, dtype="float32").reshape(3, 10)


def expected():
    _, scope = og.from_onnx(MODEL)
    return X @ scope["1"].T + scope["2"]


@pytest.mark.parametrize("source", [MODEL, str(MODEL), MODEL.read_bytes()], ids=type)
def test_an_imported_model_runs_and_differentiates(source):
    program, scope = og.from_onnx(source, shapes={"0": (-1, 10)})
    y = program.var("3")
    gradients = og.grad(og.ops.sum(y), [program.var("1")])
    value, gradient = og.Executor(program, scope).run({"0": X}, [y, *gradients])
    np.testing.assert_allclose(value, expected(), atol=1e-6)
    np.testing.assert_allclose(gradient, np.tile(X.sum(0), (8, 1)), atol=1e-6)


def test_a_frozen_weight_is_no_parameter():
    program, _ = og.from_onnx(MODEL, freeze=["1"])
    assert [var.name for var in program.parameters()] == ["2"]


def test_unfreezing_a_prefix_needs_something_frozen():
    with pytest.raises(og.Error, match="nothing is frozen"):
        og.from_onnx(MODEL, unfreeze=[""])


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(og.Error, match="a path, bytes or a ModelProto"):
        og.from_onnx(3)
    with pytest.raises(og.Error, match=r"missing\.onnx"):
        og.from_onnx(tmp_path / "missing.onnx")


@pytest.mark.parametrize("apart", [False, True])
def test_the_command_writes_a_program_that_runs(apart, tmp_path):
    def opgrad(*arguments):
        return subprocess.check_output([COMMAND, *arguments], cwd=tmp_path, text=True)

    np.save(tmp_path / "x.npy", X)
    weights = ["--weights_out=w.safetensors"] * apart
    report = opgrad("import", MODEL, "m.pb", "--shapes=0=-1x10", *weights)
    assert 'output "3" float32 [-1, 8]\n2 parameters hold 88 values' in report
    opgrad("run", "m.pb", "0=x.npy", "--out=.", *["--checkpoint=w.safetensors"] * apart)
    np.testing.assert_allclose(np.load(tmp_path / "3.npy"), expected(), atol=1e-6)
