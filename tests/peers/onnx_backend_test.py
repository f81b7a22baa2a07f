"""The cases of the installed onnx package, through its own runner and opgrad.onnx_backend.

A case passes, or is refused with an opgrad.Error. With -s, each refusal is printed.
"""

import unittest

import numpy as np
import onnx.backend.test
import pytest
from onnx.backend.test.loader import load_model_tests

import opgrad as og
from opgrad import onnx_backend

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # From the making of the cases.

# Their stored outputs come from a float32 transform, and hold up to 2e-7 where the true value is 0.
# The runner allows 1e-7. They do not count as passed, and have a test of their own.
INEXACT = ("test_dft_inverse", "test_dft_inverse_opset19")


@pytest.fixture(scope="module")
def suites():
    return onnx.backend.test.BackendTest(onnx_backend, __name__).test_cases


@pytest.mark.parametrize(("kind", "least"), [("Node", 2067), ("Simple", 15), ("Real", 9)])
def test_each_case_passes_or_is_refused(suites, kind, least, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNX_HOME", str(tmp_path))
    suite = suites[f"OnnxBackend{kind}ModelTest"]
    names = [name for name in dir(suite) if name.startswith("test_") and name.endswith("_cpu")]
    passed, wrong = 0, []
    for name in names:
        try:
            getattr(suite(name), name)()
            passed += 1
        except (og.Error, unittest.SkipTest) as refusal:
            print(f"refused {name}: {refusal}")
        except AssertionError as difference:
            if name.removesuffix("_cpu") not in INEXACT:
                wrong.append(f"{name}: {difference}")
    print(f"{passed} of {len(names)} pass")
    assert not wrong, "\n".join(wrong)
    assert passed >= least


@pytest.mark.parametrize("name", INEXACT)
def test_an_inverse_transform_is_the_exact_one(name):
    (case,) = (case for case in load_model_tests(kind="node") if case.name == name)
    inputs = case.data_sets[0][0]
    exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    (y,) = onnx_backend.run_model(case.model, inputs)
    np.testing.assert_allclose(y, np.stack([exact.real, exact.imag], -1), rtol=1e-6, atol=1e-12)


def test_a_single_node_runs_and_names_its_outputs():
    node = onnx.helper.make_node("TopK", ["x", "k"], ["values", "places"])
    result = onnx_backend.run_node(node, {"k": np.array([1]), "x": np.float16([1, 3, 2])})
    assert (result["values"].dtype, result.values[0], result[1][0]) == (np.float16, 3, 1)


def test_a_random_model_needs_a_seed_and_follows_it():
    node = onnx.helper.make_node("RandomNormal", [], ["y"], shape=[8])
    with pytest.raises(og.Error, match="Give a seed"):
        onnx_backend.run_node(node, [])
    first, again, other = (onnx_backend.run_node(node, [], seed=seed).y for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
