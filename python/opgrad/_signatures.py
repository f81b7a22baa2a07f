"""An operator's record as a Python signature."""

import keyword
import re
from inspect import Parameter, Signature

from opgrad._core import AttrDef, OpDef, SlotDef

_ATTR_TYPES = {"string": "str", "dtype": "DTypeLike", "tensor": "ArrayLike"}


class _Annotation(str):
    """Shows in a signature without quotes."""

    def __repr__(self) -> str:
        return self


def python_name(name: str) -> str:
    """`name`, changed if need be so that it can be a parameter or a function."""
    if name[0].isdigit():
        return f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) else name


def input_slots(record: OpDef) -> dict[str, SlotDef]:
    """The slots that are positional, by their parameters' names: BatchSum is batch_sum."""
    taken = {python_name(attr.name) for attr in record.attrs} | {"program"}
    slots: dict[str, SlotDef] = {}
    for slot in record.inputs:
        if not slot.sizes_attr:
            name = python_name(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", slot.name).lower())
            while name in taken or name in slots:
                name += "_"
            slots[name] = slot
    return slots


def _parameter(name: str, annotation: str, *, by_keyword: bool, default: object) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if by_keyword else Parameter.POSITIONAL_OR_KEYWORD
    if default is None:
        annotation += " | None"
    return Parameter(name, kind, default=default, annotation=_Annotation(annotation))


def _attr_annotation(attr: AttrDef, record: OpDef) -> str:
    if any(slot.sizes_attr == attr.name for slot in record.inputs):
        return "Sizes"
    element, _, is_list = attr.type.partition(" ")
    element = _ATTR_TYPES.get(element, element)
    if attr.choices:
        element = f"Literal[{', '.join(map(repr, attr.choices))}]"
    return f"{element} | Sequence[{element}]" if is_list else element


def signature(record: OpDef) -> Signature:
    slots = input_slots(record)
    parameters = []
    default: object = Parameter.empty
    for name, slot in slots.items():
        if slot.optional:
            default = None
        annotation = "Sequence[Operand]" if slot.duplicable else "Operand"
        parameters.append(_parameter(name, annotation, by_keyword=False, default=default))
    for attr in record.attrs:
        default = Parameter.empty if attr.required else attr.default
        annotation = _attr_annotation(attr, record)
        name = python_name(attr.name)
        parameters.append(_parameter(name, annotation, by_keyword=True, default=default))
    if all(slot.optional or slot.static for slot in slots.values()):
        parameters.append(_parameter("program", "Program", by_keyword=True, default=None))

    results = ["list[Var]" if s.duplicable else "Var" for s in record.outputs if not s.intermediate]
    result = results[0] if len(results) == 1 else f"tuple[{', '.join(results)}]"
    return Signature(parameters, return_annotation=_Annotation(result))
