"""ONNX's standard backend interface. It needs the `onnx` package.

outputs = opgrad.onnx_backend.prepare(model).run([x])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from opgrad._core import Error, OnnxRunner
from opgrad._typing import Array, ArrayLike, OnnxModel

Inputs = Array | Sequence[ArrayLike] | Mapping[str, ArrayLike]

# By how the name of a dtype that opgrad lacks starts.
_CARRIERS = {
    ("float16", "bfloat16", "float8", "float4"): "float32",
    ("int2", "uint2", "int4", "uint4", "int8", "int16", "uint16"): "int32",
    ("uint32",): "int64",
}


def _to_array(value: Any) -> Array:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    return np.asarray(value)


def _widen(array: Array) -> Array:
    for names, carrier in _CARRIERS.items():
        if array.dtype.name.startswith(names):
            return array.astype(carrier)
    return array


def _by_name(inputs: Inputs, names: Sequence[str]) -> dict[str, Array]:
    if isinstance(inputs, Mapping):
        return {name: _to_array(value) for name, value in inputs.items()}
    values = [inputs] if isinstance(inputs, np.ndarray) else inputs
    if len(values) != len(names):
        raise Error(f"the model has the inputs {list(names)}, but was given {len(values)}.")
    return {name: _to_array(value) for name, value in zip(names, values, strict=True)}


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, runner: OnnxRunner) -> None:
        self._runner = runner
        self._inputs = runner.input_names
        self._outputs = base.namedtupledict("Outputs", runner.output_names)

    def run(self, inputs: Inputs, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order or by name. The outputs can be read either way too."""
        feeds = {name: _widen(value) for name, value in _by_name(inputs, self._inputs).items()}
        outputs: tuple[Any, ...] = self._outputs(
            *(
                array.astype(onnx.helper.tensor_dtype_to_np_dtype(element), copy=False)
                for array, element in self._runner.run(feeds)
            )
        )
        return outputs


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: OnnxModel, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device, and all of the model's operators and types, are supported."""
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def prepare(cls, model: OnnxModel, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Also takes `threads`, and `seed`, which a model that draws random numbers needs."""
        if not cls.supports_device(device):
            raise Error(f'opgrad runs on the device "CPU", not on "{device}".')
        return BackendRep(OnnxRunner(model, kwargs.get("seed"), kwargs.get("threads", 0)))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Inputs,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, as of `opset_version` or else the latest."""
        helper = onnx.helper
        feeds = _by_name(inputs, [name for name in node.input if name])
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        graph = helper.make_graph([node], "node", declared, results)
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(
            feeds
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
