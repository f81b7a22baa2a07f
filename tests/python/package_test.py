from pathlib import Path

import numpy as np
import pytest

import opgrad as og

BUILD = Path(og.__file__).parents[2]


def test_the_stubs_are_current(python, root):
    python(root / "tools/python_stubs.py", "--check")


def test_the_command_is_reached_through_the_package(python):
    assert python("-m", "opgrad", "--version") == f"opgrad {og.__version__}\n"


def test_a_plugins_operators_appear(program):
    assert "mish" not in dir(og.ops)
    assert "mish" in og.load_plugin(BUILD / "examples/custom_operators/libactivations.so")
    assert "mish" in dir(og.ops)
    y = og.ops.mish(program.constant(2.0))
    np.testing.assert_allclose(og.Executor(program).run({}, [y]), 1.943959, 1e-6)
    with pytest.raises(og.Error, match="no such file"):
        og.load_plugin("libmissing.so")
