"""A function for each registered operator. Inputs are positional and attributes are keywords.

They are made when first asked for, so the operators of plug-ins and program files are here too.
"""

import typing as _typing

from opgrad import _core, _functions


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        return __dir__()
    try:
        return _functions.function_of(name)
    except _core.Error as error:
        raise AttributeError(str(error)) from None


def __dir__() -> list[str]:
    return _core.op_types()
