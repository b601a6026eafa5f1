"""Which classes can be stored, and which class a stored label means.

A label only ever selects among classes that the program has defined. Nothing is imported for it.
"""

import dataclasses
import enum
import functools
import operator
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from ._errors import StateError, UsageError

WRAPS = "="
_MICROSECOND = timedelta(microseconds=1)

Convert = Callable[[Any], Any]


def _to_timedelta(seconds: Decimal) -> timedelta:
    numerator, denominator = seconds.as_integer_ratio()
    return _MICROSECOND * (numerator * 1_000_000 // denominator)


# Each with the plain value that stands for it, and the way back.
WRAPPED: dict[type, tuple[Convert, Convert]] = {
    date: (date.isoformat, date.fromisoformat),
    timedelta: (lambda span: Decimal(f"{span // _MICROSECOND}e-6"), _to_timedelta),
    bytearray: (bytes, bytearray),
    Counter: (dict, Counter),
    OrderedDict: (dict, OrderedDict),
    deque: (
        lambda items: {"items": list(items), "maxlen": items.maxlen},
        lambda plain: deque(plain["items"], plain["maxlen"]),
    ),
}

_in_use: dict[str, type] = {}
# The classes of the objects that this run has taken in, by name and fields.
_taken: dict[tuple[str, ...], type] = {}


def forget() -> None:
    _in_use.clear()
    _taken.clear()


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def label(kind: type) -> str:
    """How values name their class."""
    if kind in WRAPPED:
        return WRAPS + kind.__name__
    _in_use[_name_of(kind)] = kind
    return WRAPS * issubclass(kind, enum.Enum) + _name_of(kind)


def field_names(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind._fields)


def _plain_datetime(time: datetime) -> datetime:
    return datetime.combine(time.date(), time.timetz())


def describe(kind: type) -> tuple[str | None, list[str], Convert | None]:
    """A class's label, and its fields or the function that gives an object's plain value."""
    if kind in WRAPPED:
        return label(kind), [], WRAPPED[kind][0]
    if issubclass(kind, enum.Enum):
        return label(kind), [], operator.attrgetter("value")
    if dataclasses.is_dataclass(kind) or is_named_tuple(kind):
        if _taken.setdefault((_name_of(kind), *field_names(kind)), kind) is not kind:
            raise UsageError(
                f"two classes are named {_name_of(kind)}, and their values cannot be told apart. "
                "Rename one. In a notebook, make the values again after their class"
            )
        return label(kind), field_names(kind), None
    plain: dict[type, Convert] = {
        int: int,
        float: float,
        str: str.__str__,
        datetime: _plain_datetime,
    }
    for base, convert in plain.items():
        if issubclass(kind, base):
            return None, [], convert
    if kind.__module__ == "numpy" and kind.__name__.startswith(("int", "uint", "float", "bool")):
        return None, [], operator.methodcaller("item")
    raise TypeError(
        f"it is a {kind.__qualname__}. Use None, a bool, number, str, bytes, datetime, date, "
        "timedelta, UUID or enum, or a list, tuple, set, dict or dataclass of those"
    )


def _all_classes() -> Iterator[type]:
    seen, waiting = set[int](), deque[type]([object])
    while waiting:
        children: list[type] = type.__subclasses__(waiting.popleft())
        for kind in children:
            if id(kind) not in seen:
                seen.add(id(kind))
                waiting.append(kind)
                yield kind


def _find(name: str, fits: Callable[[type], bool]) -> type:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    for known in (_in_use.get(name), found):
        if isinstance(known, type) and fits(known):
            return known
    # It is local to a function, or has moved. Of several of one full name, the newest counts.
    short = path.rpartition(".")[2]
    alike = {
        _name_of(kind): kind for kind in _all_classes() if kind.__name__ == short and fits(kind)
    }
    if name in alike or len(alike) == 1:
        return alike.get(name) or alike.popitem()[1]
    raise StateError(
        f"a stored value is a {name}, and the program has "
        f"{'several classes' if alike else 'no class'} named {short}. "
        "Define it as it was, or convert the state with Job.migrate"
    )


def _defaults(kind: Any) -> dict[str, Callable[[], Any]]:
    def constant(value: object) -> Callable[[], Any]:
        return lambda: value

    if not dataclasses.is_dataclass(kind):
        return {name: constant(value) for name, value in kind._field_defaults.items()}
    defaults = {}
    for field in dataclasses.fields(kind):
        if field.default is not dataclasses.MISSING:
            defaults[field.name] = constant(field.default)
        elif field.default_factory is not dataclasses.MISSING:
            defaults[field.name] = field.default_factory
    return defaults


def resolve(stored: str, fields: Sequence[str]) -> object:
    """A dataclass with the defaults of its new fields, or else a function that makes an object."""
    if stored.startswith(WRAPS):
        known = (back for kind, (_, back) in WRAPPED.items() if kind.__name__ == stored[1:])
        return next(known, None) or _find(stored[1:], lambda kind: issubclass(kind, enum.Enum))
    kind = _taken.get((stored, *fields)) or _find(
        stored, lambda kind: dataclasses.is_dataclass(kind) or is_named_tuple(kind)
    )
    names, defaults = field_names(kind), _defaults(kind)
    for name in (*fields, *names):
        if name not in names:
            cause = "is stored, but the class no longer has it. Keep the field"
        elif name not in fields and name not in defaults:
            cause = "is new, so stored values lack it. Give it a default"
        else:
            continue
        raise StateError(f"{kind.__name__}.{name} {cause}, or convert the state with Job.migrate")
    new: object = kind.__new__
    if new is object.__new__:
        return kind, [(name, defaults[name]) for name in names if name not in fields]
    return functools.partial(_construct, kind, fields)


def _construct(kind: type, names: Sequence[str], *values: object) -> object:
    return kind(**dict(zip(names, values, strict=True)))
