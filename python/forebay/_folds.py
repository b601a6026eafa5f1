"""Aggregates as the engine takes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from ._errors import UsageError

T = TypeVar("T")
A = TypeVar("A")
R = TypeVar("R")

# A part of an event: a field's name or place, a tuple of parts, a function, or None for all of it.
Part: TypeAlias = str | int | tuple[Any, ...] | Callable[[Any], Any] | None


class Aggregate(Generic[T, A, R]):
    """Folds events `T` into an accumulator `A`, for a result `R`.

    The result must not depend on the order in which events are added or accumulators merged.
    """

    def empty(self) -> A:
        raise NotImplementedError

    def add(self, accumulator: A, event: T, /) -> A:
        """Returns the accumulator with the event in it."""
        raise NotImplementedError

    def merge(self, accumulator: A, other: A, /) -> A:
        """Returns the accumulator with all the events of `other` in it."""
        raise NotImplementedError

    def result(self, accumulator: A, /) -> R:
        raise NotImplementedError


@dataclass(frozen=True)
class BuiltIn(Generic[R]):
    name: str
    part: Part = None
    detail: object = None


Fold: TypeAlias = BuiltIn[Any] | Aggregate[Any, Any, Any] | tuple[Any, ...] | Mapping[str, Any]


def outline(fold: Fold) -> tuple[str, Part, object]:
    if isinstance(fold, BuiltIn):
        return fold.name, fold.part, fold.detail
    if isinstance(fold, Aggregate):
        return "own", None, fold
    if isinstance(fold, Mapping):
        return "several", None, ([outline(part) for part in fold.values()], list(fold))
    if isinstance(fold, tuple):
        return "several", None, ([outline(part) for part in fold], None)
    raise UsageError(f"{fold!r} is no aggregate. Use one such as forebay.aggregate.count()")


def _fields_in(part: Part) -> str:
    if isinstance(part, tuple):
        return " ".join(map(_fields_in, part))
    return str(part) if isinstance(part, str | int) else ""


def setting(fold: Fold) -> str:
    """What gives a step's accumulators their meaning. It is stored, so it must not change."""
    if isinstance(fold, BuiltIn):
        size = "" if fold.detail is None or fold.name == "quantiles" else f" {fold.detail}"
        return f"{fold.name}{size}({_fields_in(fold.part)})"
    if isinstance(fold, Aggregate):
        return "an aggregate of its own"
    if isinstance(fold, Mapping):
        return f"[{', '.join(f'{name}: {setting(part)}' for name, part in fold.items())}]"
    return f"[{', '.join(map(setting, fold))}]"
