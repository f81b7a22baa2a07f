"""An operator's record as a Python function."""

from collections.abc import Callable
from functools import cache
from typing import Any

from opgrad import _core
from opgrad._shape import as_size
from opgrad._signatures import input_slots, python_name, signature


@cache
def function_of(op_type: str) -> Callable[..., Any]:
    record = _core.get_op(op_type)
    positions = {name: position for position, name in enumerate(input_slots(record))}
    attr_names = {python_name(attr.name): attr.name for attr in record.attrs}
    is_random = any(slot.name == "Key" and slot.optional for slot in record.inputs)

    def function(*positional: object, program: _core.Program | None = None, **given: object) -> Any:
        inputs = [*map(as_size, positional), *[None] * (len(positions) - len(positional))]
        if is_random and isinstance(inputs[positions["key"]], int | float):
            hint = f"Give attributes by keyword: {', '.join(attr_names)}."
            raise TypeError(f"{op_type}() was given a number for its random key. {hint}")
        attrs = {}
        for name, value in given.items():
            if name not in positions:
                attrs[attr_names.get(name, name)] = as_size(value)
            elif positions[name] < len(positional):
                raise TypeError(f"{op_type}() got multiple values for argument {name!r}")
            else:
                inputs[positions[name]] = as_size(value)
        return _core.apply(op_type, inputs, attrs, program)

    function.__name__ = function.__qualname__ = op_type
    function.__module__ = "opgrad.ops"
    function.__doc__ = str(record)
    vars(function)["__signature__"] = signature(record)
    return function
