"""Published models against ONNX Runtime's outputs and PyTorch's gradients."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import opgrad as og

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tools" / "bench"))
from real_models import EXPORTED, EXPORTERS, FILES, feeds_of, onnx_file, torch_twin  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

# Batches, with an image's side or a text's length. One import serves them all.
SIZES = {
    "resnet18": [(1, 224), (3, 65)],
    "minilm": [(1, 5), (3, 70)],
    "distilgpt2": [(1, 1), (3, 19)],
}


def imported(name, by):
    program, scope = og.from_onnx(onnx_file(name, by))
    return program, scope, program.var("last_hidden_state" if name == "minilm" else "logits")


def assert_close(ours, theirs, what, scale=None):
    assert ours.shape == theirs.shape, what
    error = np.abs(ours - theirs).max() / (scale or np.abs(theirs).max())
    print(f"{what}: {error:.1e}")
    assert error <= 1e-4, what


@pytest.mark.parametrize(("name", "by"), FILES)
def test_outputs_match_onnx_runtime(name, by):
    program, scope, output = imported(name, by)
    executor = og.Executor(program, scope)
    session = onnxruntime.InferenceSession(onnx_file(name, by))
    for sizes in SIZES[name]:
        feeds = feeds_of(name, by, *sizes)
        assert_close(
            executor.run(feeds, [output])[0], session.run(None, feeds)[0], f"output {sizes}"
        )


@pytest.mark.parametrize(("name", "by"), [file for file in FILES if file[0] != "resnet18"])
def test_transformers_run_on_the_fused_kernels(name, by):
    program, scope, output = imported(name, by)
    steps = og.Executor(program, scope).profile(feeds_of(name, by, 2, 9), [output])
    ops = " ".join(step.label.split("->")[0] for step in steps)
    assert [ops.count(op) for op in ("attention", "gelu", "layer_norm")] == [6, 6, 13]


def pair_up(program, scope, module):
    """For each of the module's parameters: its name, ours, and whether ours is its transpose.

    An exporter may rename a weight, so they are told by their values.
    """
    ours = {var: scope[var.name] for var in program.parameters()}
    pairs = []
    for name, parameter in module.named_parameters():
        wanted = parameter.detach().numpy()
        ((var, transposed),) = [
            (var, transposed)
            for var, value in ours.items()
            for transposed in (False, True)[: 1 + (value.ndim == 2)]
            if (seen := value.T if transposed else value).shape == wanted.shape
            and np.allclose(seen[:8], wanted[:8], rtol=1e-4, atol=1e-5)
        ]
        pairs.append((name, var, transposed))
    assert len(pairs) == len(ours)
    return pairs


@pytest.mark.parametrize(("name", "by"), EXPORTED)
def test_parameter_gradients_match_pytorch(name, by):
    program, scope, output = imported(name, by)
    module = torch_twin(name, by)
    pairs = pair_up(program, scope, module)
    seed = program.input("seed", output.shape, "float32")
    gradients = og.grad([output], [var for _, var, _ in pairs], [seed])
    executor = og.Executor(program, scope)
    for sizes in SIZES[name]:
        feeds = feeds_of(name, by, *sizes)
        result = module(*map(torch.from_numpy, feeds.values()))
        dy = np.random.default_rng(1).standard_normal(result.shape, np.float32)
        found = torch.autograd.grad(result, list(module.parameters()), torch.from_numpy(dy))
        theirs = {pair[0]: each.numpy() for pair, each in zip(pairs, found, strict=True)}
        ours = executor.run(feeds | {"seed": dy}, gradients)
        for (key, _, transposed), gradient in zip(pairs, ours, strict=True):
            # A softmax ignores the keys' bias, so its gradient is nothing but rounding.
            scale = np.abs(theirs[key.replace("key.bias", "query.bias")]).max()
            assert_close(
                gradient.T if transposed else gradient, theirs[key], f"{key} {sizes}", scale
            )


@pytest.mark.parametrize("name", SIZES)
def test_onnx_runtime_runs_the_exported_gradient_program(name, tmp_path):
    program, scope, output = imported(name, "default")
    first = next(var for var in program.parameters() if len(var.shape) == 1)
    outputs = [output, *og.grad(og.ops.sum(og.ops.sin(output / 64)), [first])]
    og.to_onnx(tmp_path / "model.onnx", program, scope, outputs)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for sizes in SIZES[name]:
        feeds = feeds_of(name, "default", *sizes)
        ours = og.Executor(program, scope).run(feeds, outputs)
        for var, *pair in zip(outputs, ours, session.run(None, feeds), strict=True):
            assert_close(*pair, f"{var.name} {sizes}")


@pytest.mark.parametrize("by", EXPORTERS)
def test_onnx_runtime_runs_what_the_example_tuned(by, tmp_path):
    source, tuned = onnx_file("resnet18", by), tmp_path / "tuned.onnx"
    flags = ["--images=1200", "--epochs=3", f"--predictions={tmp_path}/test.npz"]
    subprocess.run([ROOT / "build/examples/fine_tune", source, tuned, *flags], check=True)
    test = np.load(tmp_path / "test.npz")
    (scores,) = onnxruntime.InferenceSession(tuned).run(None, {"pixels": test["images"]})
    assert_close(test["scores"], scores, "scores")
    assert np.mean(scores.argmax(1) == test["labels"]) > 0.65

    before, after = (
        {each.name: each.raw_data for each in onnx.load(path).graph.initializer}
        for path in (source, tuned)
    )
    assert {name for name in after if after[name] != before[name]} == {"fc.weight", "fc.bias"}
