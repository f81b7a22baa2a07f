"""What `Var.shape` holds for a size that is known only at run time."""

import operator
from typing import Any

from opgrad._core import Arithmetic, Var


class UnknownSize:
    """It prints as -1 and equals it, but computes as `var.size(axis)`.

    It is no int, since `x / x.shape[0]` would then divide by -1. It is no Size either, since that
    is an op, and looking at a shape must not change the program.
    """

    __array_ufunc__ = None

    def __init__(self, var: Var, axis: int) -> None:
        self.var, self.axis = var, axis

    def __repr__(self) -> str:
        return "-1"

    def __eq__(self, other: object) -> Any:
        if isinstance(other, Arithmetic):
            return as_size(self) == other
        return isinstance(other, UnknownSize) or other == -1

    def __ne__(self, other: object) -> Any:
        return as_size(self) != other if isinstance(other, Arithmetic) else not self == other

    def __hash__(self) -> int:
        return hash(-1)

    def __neg__(self) -> Any:
        return -as_size(self)


def as_size(value: Any) -> Any:
    """`value` with a Size for each UnknownSize that it is or lists."""
    if isinstance(value, UnknownSize):
        return value.var.size(value.axis)
    if isinstance(value, list | tuple) and UnknownSize in map(type, value):
        return [as_size(item) for item in value]
    return value


def _define(stem: str) -> None:
    apply = getattr(operator, stem)
    setattr(UnknownSize, f"__{stem}__", lambda self, other: apply(as_size(self), as_size(other)))
    if hasattr(int, f"__r{stem}__"):
        setattr(UnknownSize, f"__r{stem}__", lambda self, other: apply(other, as_size(self)))


for _stem in ("lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    _define(_stem)
