"""An operator's record as a Python function."""

from collections.abc import Callable
from functools import cache
from typing import Any

from opgrad import _core
from opgrad._signatures import input_slots, python_name, signature


@cache
def function_of(op_type: str) -> Callable[..., Any]:
    record = _core.get_op(op_type)
    positions = {name: position for position, name in enumerate(input_slots(record))}
    attr_names = {python_name(attr.name): attr.name for attr in record.attrs}

    def function(*positional: object, program: _core.Program | None = None, **given: object) -> Any:
        inputs = [*positional, *[None] * (len(positions) - len(positional))]
        attrs = {}
        for name, value in given.items():
            if name not in positions:
                attrs[attr_names.get(name, name)] = value
            elif positions[name] < len(positional):
                raise TypeError(f"{op_type}() got multiple values for argument {name!r}")
            else:
                inputs[positions[name]] = value
        return _core.apply(op_type, inputs, attrs, program)

    function.__name__ = function.__qualname__ = op_type
    function.__module__ = "opgrad.ops"
    function.__doc__ = str(record)
    vars(function)["__signature__"] = signature(record)
    return function
