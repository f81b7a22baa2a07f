"""NumPy's indexing, spelled with slice, unsqueeze and gather.

Items after an ellipsis name their axes from the end, so most keys need no rank, and work in the
body of a composite too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrad import ops
from opgrad._core import Arithmetic, Error, Var

_END = 2**63 - 1


@dataclass(eq=False)
class _Masked:
    """One axis of a bool mask."""

    mask: Var
    axis: int

    def places(self, x: Var, axis: int) -> Any:
        size, expected = self.mask.shape[self.axis], x.shape[axis]
        if size != expected and -1 not in (size, expected):
            raise Error(f"a mask of shape {self.mask.shape} cannot index an axis of {expected}.")
        return ops.nonzero(self.mask)[:, self.axis]


def subscript(x: Any, key: Any) -> Any:
    items = [
        part for item in (key if isinstance(key, tuple) else (key,)) for part in _read(x, item)
    ]
    ellipses = [place for place, item in enumerate(items) if item is ...]
    used = sum(item is not None and item is not ... for item in items)
    if len(ellipses) > 1:
        raise Error("an index can have only one ellipsis.")
    if isinstance(x, Var) and used > x.ndim:
        raise Error(f"{x!r} has {x.ndim} axes, but {used} are indexed.")

    # Once the new axes are in, each item has an axis of its own.
    split = ellipses[0] if ellipses else len(items)
    by_axis = {i if i < split else i - len(items): it for i, it in enumerate(items) if i != split}
    if new_axes := [axis for axis, item in by_axis.items() if item is None]:
        x = ops.unsqueeze(x, axis=new_axes)
    x = _slice(x, {axis: item for axis, item in by_axis.items() if isinstance(item, slice)})
    indices = {a: i for a, i in by_axis.items() if i is not None and not isinstance(i, slice)}
    for axis, index in indices.items():
        size = x.shape[axis] if isinstance(x, Var) else -1
        if isinstance(index, _Masked):
            indices[axis] = index.places(x, axis)
        elif isinstance(index, int) and size != -1 and not -size <= index < size:
            raise Error(f"index {index} is out of range for an axis of size {size}.")
    if len(indices) > 1 and not all(isinstance(index, int) for index in indices.values()):
        return _gather_together(x, indices)
    for axis in sorted(indices, key=abs, reverse=True):  # From the middle outward.
        x = ops.gather(x, indices[axis], axis=axis)
    return x


def _read(x: Any, item: Any) -> Iterator[Any]:
    """The item as None, an ellipsis, a slice or indices. A mask gives indices for each axis."""
    if isinstance(item, bool | np.bool_ | float | str):
        raise Error(f"{item!r} is not an index. Use integers, slices, None, ... or arrays.")
    if isinstance(item, int | np.integer):
        yield int(item)
    elif item is None or item is ... or isinstance(item, slice):
        yield item
    elif not isinstance(item, Arithmetic):
        array = np.asarray(item) if np.size(item) else np.zeros(np.shape(item), np.int64)
        yield from _read(x, ops.constant(value=array, program=x.program))
    elif isinstance(item, Var) and item.dtype == np.bool_:
        if item.ndim == 0:
            raise Error("a mask needs at least one axis.")
        yield from (_Masked(item, axis) for axis in range(item.ndim))
    else:
        yield item


def _slice(x: Any, slices: dict[int, slice]) -> Any:
    axes, starts, stops, steps = [], [], [], []
    for axis, part in slices.items():
        if part.start is None and part.stop is None and part.step is None:
            continue
        step = 1 if part.step is None else part.step
        axes.append(axis)
        starts.append((0 if step > 0 else -1) if part.start is None else part.start)
        stops.append((_END if step > 0 else -_END) if part.stop is None else part.stop)
        steps.append(step)
    return ops.slice(x, axes=axes, starts=starts, stops=stops, steps=steps) if axes else x


def _gather_together(x: Any, indices: dict[int, Any]) -> Any:
    """Indices that broadcast with each other become one, into their axes flattened."""
    flat: Any = None
    for axis, index in indices.items():
        size = x.size(axis)
        # Gathering from a range wraps negative indices, and refuses those out of range.
        places = ops.gather(ops.arange(0, size, 1, program=x.program), index)
        flat = places if flat is None else flat * size + places
    axes = list(indices)
    if axes != list(range(axes[0], axes[0] + len(axes))):
        moved = [axis % x.ndim for axis in axes]
        x = ops.transpose(x, axes=moved + [axis for axis in range(x.ndim) if axis not in moved])
        axes = list(range(len(axes)))
    x = ops.flatten(x, start_axis=axes[0], stop_axis=axes[-1])
    return ops.gather(x, flat, axis=axes[0] if axes[0] >= 0 else axes[-1])
