"""A Python function's signature as an operator's record."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, overload

from opgrad import _core
from opgrad._functions import function_of
from opgrad._typing import DTypeLike

Body = TypeVar("Body", bound=Callable[..., Any])
OwnDTypes = Mapping[str, Sequence[DTypeLike]]


@overload
def composite(body: Body, /, *, name: str = "", dtypes: OwnDTypes | None = None) -> Body: ...
@overload
def composite(*, name: str = "", dtypes: OwnDTypes | None = None) -> Callable[[Body], Body]: ...
def composite(body: Any = None, /, *, name: str = "", dtypes: OwnDTypes | None = None) -> Any:
    """Registers a function of Vars as an operator, and returns the function that applies it.

    Positional parameters are its inputs, and keyword-only ones its attributes. The body is called
    once, now, and recorded for every dtype, rank and size. Inputs share one dtype, but for those
    that `dtypes` names: {"index": ["int32", "int64"]}.
    """
    if body is None:
        return partial(composite, name=name, dtypes=dtypes)
    own = dict(dtypes or {})
    inputs, attrs = [], []
    for parameter in inspect.signature(body).parameters.values():
        required = parameter.default is parameter.empty
        default = None if required else parameter.default
        if parameter.kind is parameter.KEYWORD_ONLY:
            attrs.append((parameter.name, _attr_type(parameter), required, default))
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise _core.Error(f"a body cannot take {parameter}. For a list, annotate list[Var].")
        elif default is not None:
            raise _core.Error(f"the input {parameter} can only default to None. Put a * before it.")
        else:
            is_list = _is_list(parameter)
            inputs.append((parameter.name, is_list, not required, own.pop(parameter.name, ())))
    if own:
        raise _core.Error(f"dtypes names {', '.join(own)}, which the body does not take as input.")
    name = name or body.__name__
    _core.register_composite(name, inspect.getdoc(body) or "", body, inputs, attrs)
    return function_of(name)


def _words(parameter: inspect.Parameter) -> list[str]:
    """Of the annotation, which may be a string that cannot be evaluated here."""
    return re.findall(r"\w+", str(parameter.annotation))


def _is_list(parameter: inspect.Parameter) -> bool:
    return any(word in ("list", "tuple", "Sequence") for word in _words(parameter))


def _attr_type(parameter: inspect.Parameter) -> str:
    """The type that the annotation names. With none, the default's is taken."""
    elements = {"float": "float", "int": "int", "bool": "bool", "str": "string", "dtype": "dtype"}
    for word, element in elements.items():
        if word in _words(parameter):
            return f"{element} list" if _is_list(parameter) else element
    return ""
