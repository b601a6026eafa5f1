"""What annotations say of a stream's events: how to read them, and which columns they need."""

import collections.abc as abc
import dataclasses
import enum
import json
import types
import typing
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from . import _classes
from ._errors import UsageError

# A kind and its parts, as the engine takes them.
Outline = tuple[Any, ...]

_SCALARS: dict[object, str] = {
    bool: "bool", int: "int", float: "float", Decimal: "decimal", datetime: "time", UUID: "uuid",
    str: "text", bytes: "bytes", Any: "any", object: "any", None: "any", type(None): "any",
}  # fmt: skip
_SEQUENCES: dict[object, str] = {
    list: "list", abc.Sequence: "list", set: "set", frozenset: "frozenset", tuple: "tuple",
}  # fmt: skip


def hints(annotated: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(annotated)
    except (NameError, TypeError, AttributeError) as error:
        raise UsageError(f"the annotations of {annotated!r} cannot be read: {error}") from None


def fields_of(kind: Any) -> dict[str, Any] | None:
    """The fields of a record type, with their types."""
    kind = typing.get_origin(kind) or kind
    if isinstance(kind, abc.Mapping):
        return dict(kind)
    if typing.is_typeddict(kind):
        return hints(kind)
    if isinstance(kind, type) and (dataclasses.is_dataclass(kind) or _classes.is_named_tuple(kind)):
        known = hints(kind)
        return {name: known.get(name, Any) for name in _classes.field_names(kind)}
    return None


def _default(kind: Any, name: str, part: Outline) -> list[object]:
    """A list of none or one. A factory such as `uuid4` cannot be called for each record."""
    if dataclasses.is_dataclass(kind):
        field = next(field for field in dataclasses.fields(kind) if field.name == name)
        if field.default is not dataclasses.MISSING:
            return [field.default]
        if field.default_factory in (list, dict, set, tuple, frozenset):
            return [typing.cast(type, field.default_factory)()]
        if field.default_factory is not dataclasses.MISSING:
            return []
        if not field.init:
            return [None]
    elif name in getattr(kind, "_field_defaults", ()):
        return [kind._field_defaults[name]]
    may_be_absent = part[0] == "option" or name in getattr(kind, "__optional_keys__", ())
    return [None] if may_be_absent else []


def _one_of(values: abc.Sequence[object]) -> Outline:
    kinds = {_SCALARS.get(type(value), "any") for value in values}
    return ("one of", (kinds.pop() if len(kinds) == 1 else "any",), list(values))


def outline(kind: Any, enclosing: tuple[object, ...] = ()) -> Outline:
    """A type as the engine reads it."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if (fields := fields_of(kind)) is not None:
        if any(origin is outer for outer in enclosing):
            raise UsageError(
                f"{kind!r} holds itself, and cannot be read. Read that field as a dict"
            )
        if enclosing and hasattr(origin, "__post_init__"):
            raise UsageError(f"{kind!r} is within a record, where its __post_init__ would not run")
        is_dict = isinstance(origin, abc.Mapping) or typing.is_typeddict(origin)
        outlines = {name: outline(part, (*enclosing, origin)) for name, part in fields.items()}
        described = [(name, part, _default(origin, name, part)) for name, part in outlines.items()]
        return ("record", described, "" if is_dict else _classes.label(origin))
    if isinstance(kind, typing.TypeVar):
        return ("any",)
    if hasattr(kind, "__supertype__"):
        return outline(kind.__supertype__, enclosing)
    if origin in _SCALARS:
        return (_SCALARS[origin],)
    if origin is typing.Literal:
        return _one_of(parts)
    if origin in (typing.Union, types.UnionType):
        others = [part for part in parts if part is not type(None)]
        others = [Decimal] if set(others) == {Decimal, int} else others
        if len(others) > 1 and not {Decimal, datetime, date}.isdisjoint(others):
            raise UsageError(f"{kind!r} cannot be read exactly. Choose one type, or read a str")
        inner = outline(others[0], enclosing) if len(others) == 1 else ("any",)
        return ("option", inner) if len(others) < len(parts) else inner
    inside = [outline(part, enclosing) for part in parts if part is not Ellipsis]
    if origin is tuple and parts and Ellipsis not in parts:
        return ("tuple", inside)
    if origin in _SEQUENCES:
        return ("list", inside[0] if inside else ("any",), _SEQUENCES[origin])
    if origin in (dict, abc.Mapping):
        return ("map", *(inside or [("any",), ("any",)]))
    if origin in (date, timedelta):
        return ("wrapped", ("date" if origin is date else "decimal",), _classes.label(origin))
    if isinstance(origin, type) and issubclass(origin, enum.Enum):
        return ("wrapped", _one_of([member.value for member in origin]), _classes.label(origin))
    raise UsageError(
        f"{kind!r} cannot be read from a source. Use a dataclass, NamedTuple or TypedDict of plain "
        "types, or read dicts and convert them with map"
    )


def _shape(part: Outline) -> object:
    match part:
        case ("record", fields, _):
            return {"struct": [{"names": [name], "shape": _shape(of)} for name, of, _ in fields]}
        case ("option" | "list" as kind, inner, *_):
            return {kind: _shape(inner)}
        case ("tuple", parts):
            return {"tuple": [_shape(inner) for inner in parts]}
        case ("map", key, value):
            return {"map": [_shape(key), _shape(value)]}
        case ("wrapped", _, "=date"):
            return "text"
        case ("wrapped" | "one of", inner, _):
            return _shape(inner)
    return {"int": {"signed": 64}, "float": {"float": 64}, "any": "unknown"}.get(part[0], part[0])


def shape(kind: Any) -> str:
    """A sink's rows as JSON. If any part is unknown, the sink goes by the values."""
    try:
        known = json.dumps(_shape(outline(kind)))
    except UsageError:
        return '"unknown"'
    has_gap = any(
        f'{before}"unknown"' in known for before in (": ", ", ", '"map": [', '"tuple": [')
    )
    return '"unknown"' if has_gap else known


def returned_by(function: object) -> Any:
    """The type of a function's results, if it says."""
    if isinstance(function, type):
        return function
    try:
        return hints(function).get("return")
    except UsageError:
        return None


def item_of(kind: Any) -> Any:
    """The type of an iterable's items."""
    parts = typing.get_args(kind)
    is_fixed_tuple = typing.get_origin(kind) is tuple and Ellipsis not in parts
    return parts[0] if parts and not is_fixed_tuple else None


def common_type(values: abc.Sequence[object]) -> Any:
    """The type that all these values have. For dicts, that of each field."""
    kinds = {type(value) for value in values}
    if kinds == {dict}:
        rows = typing.cast(abc.Sequence[dict[Any, object]], values)
        names = {name: None for row in rows for name in row}
        if all(isinstance(name, str) for name in names):
            return {name: _column_type([row.get(name) for row in rows]) for name in names}
    return kinds.pop() if len(kinds) == 1 else None


def _column_type(values: list[object]) -> Any:
    kinds = {type(value) for value in values if value is not None}
    kind: Any = kinds.pop() if len(kinds) == 1 else Any
    return kind | None if kind is not Any and any(value is None for value in values) else kind


def arrow_types(columns: list[tuple[str, str, bool]]) -> dict[str, Any]:
    known = (bool, int, float, str, bytes, datetime, date, timedelta, Decimal, list, dict)
    by_name: dict[str, Any] = {kind.__name__: kind for kind in known}
    return {
        name: Any if kind not in by_name else by_name[kind] | None if nullable else by_name[kind]
        for name, kind, nullable in columns
    }
