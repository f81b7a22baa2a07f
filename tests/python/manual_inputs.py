"""The files that a page of the manual takes its reader to have."""

import shutil

import numpy as np
from manual import BUILD, ROOT

import opgrad as og


def save_a_classifier():
    program = og.Program()
    features = og.layers.conv2d(program.input("pixels", (-1, 3, 8, 8)), 4, kernel_size=3).mean(
        (2, 3)
    )
    logits = og.layers.linear(og.ops.relu(features), 10).named("logits")
    scope = og.Scope()
    images = np.random.default_rng(0).normal(size=(20, 3, 8, 8)).astype("float32")
    og.Executor(program, scope).run({"pixels": images}, [logits])
    og.save_program("model.pbtxt", program)
    np.save("images.npy", images)
    np.savez("data.npz", pixels=images, label=np.arange(20) % 10)
    return program, scope, logits


def provide(page):
    if page == "docs/onnx.md":
        program, scope, logits = save_a_classifier()
        og.save_checkpoint("model.safetensors", scope)
        og.to_onnx("model.onnx", program, scope, [logits])
        cases = "/usr/share/libonnx-testdata/data/node"
        shutil.copy(f"{cases}/test_strnormalizer_nostopwords_nochangecase/model.onnx", "text.onnx")
    elif page == "docs/several-machines.md":
        save_a_classifier()
    elif page == "docs/testing-operators.md":
        shutil.copy(BUILD / "examples/custom_operators/libactivations.so", ".")
        shutil.copy(ROOT / "examples/custom_operators/cases.pbtxt", ".")
