"""The names that the stubs use for what a function accepts."""

import os
from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from opgrad._core import Arithmetic, LearningRate, Size, Var


class DLPackArray(Protocol):
    def __dlpack__(self) -> Any: ...


class Message(Protocol):
    def SerializeToString(self) -> bytes: ...


Array: TypeAlias = npt.NDArray[Any]
ArrayLike: TypeAlias = npt.ArrayLike | DLPackArray
DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = npt.DTypeLike
Path: TypeAlias = str | os.PathLike[str]
OnnxModel: TypeAlias = Path | bytes | Message

Operand: TypeAlias = Arithmetic | ArrayLike
Sizes: TypeAlias = int | Size | Var | Sequence[int | Size | Var]
Rate: TypeAlias = float | Var | LearningRate | Callable[[Var], Var]

# A Mapping's keys are invariant, so `str | Var` would refuse a dict that has only one kind.
Feeds: TypeAlias = Mapping[Any, ArrayLike]

IndexItem: TypeAlias = SupportsIndex | slice | EllipsisType | Operand | None
Index: TypeAlias = IndexItem | tuple[IndexItem, ...]
