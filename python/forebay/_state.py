"""The kinds of state. Each is bound to the key of the call under way."""

import inspect
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native
from ._errors import UsageError

K = TypeVar("K")
T = TypeVar("T")
V = TypeVar("V")

# A step's only state is stored under this name.
SOLE_STATE = "state"
_PAGE = 256
_ABSENT: Any = object()


class ValueState(_native.ValueState, Generic[T]):
    """One value for the key. It is a live object: change it in place, or `set` another."""

    if TYPE_CHECKING:

        def get(self) -> T | None:
            """The value, if there is one."""

        def get_or_default(self, default: T) -> T:
            """The value, or else `default`, which is not stored."""

        def or_insert_with(self, make: Callable[[], T]) -> T:
            """The value, made and stored if there is none."""

        def set(self, value: T | None) -> None:
            """Replaces the value. None clears it."""

    def take(self) -> T | None:
        """Removes the value and returns it."""
        value = self.get()
        self.clear()
        return value


class ListState(_native.ListState, Generic[T]):
    """A list for the key. An append costs the same at any length."""

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...
        def append(self, value: T) -> None: ...

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def extend(self, values: Iterable[T]) -> None:
        for value in values:
            self.append(value)

    def replace(self, values: Iterable[T]) -> None:
        """Replaces all entries. `values` may be made from the list itself."""
        values = list(values)
        self.clear()
        self.extend(values)


class _Sorted(_native.MapState, Mapping[K, V]):
    def __getitem__(self, key: K) -> V:
        value: V = self.get(key, _ABSENT)
        if value is _ABSENT:
            raise KeyError(key)
        return value

    def __delitem__(self, key: K) -> None:
        if not self._remove(key):
            raise KeyError(key)

    def __iter__(self) -> Iterator[K]:
        return self.between()

    def __reversed__(self) -> Iterator[K]:
        return self.between(reverse=True)

    def __bool__(self) -> bool:
        return bool(self._keys([], False, [], False, 1))

    def between(
        self, start: K = _ABSENT, stop: K = _ABSENT, *, reverse: bool = False
    ) -> Iterator[K]:
        """The keys from `start` to before `stop`, in order. The map may change meanwhile."""
        lower, upper = ([] if key is _ABSENT else [key] for key in (start, stop))
        after, most = False, 1
        while True:
            keys = self._keys(lower, after, upper, reverse, most)
            yield from (key for key in keys if key in self)
            if len(keys) < most:
                return
            most = min(most * 4, _PAGE)
            if reverse:
                upper = keys[-1:]
            else:
                lower, after = keys[-1:], True

    def pop(self, key: K, default: V = _ABSENT) -> V:
        value: V = self[key] if default is _ABSENT else self.get(key, default)
        self._remove(key)
        return value


class MapState(_Sorted[K, V], MutableMapping[K, V]):  # type: ignore[misc]
    """A sorted map for the key, which works as a dict does. It may be larger than memory."""

    def __setitem__(self, key: K, value: V) -> None:
        self._insert(key, value)


class ExpiringMap(_Sorted[K, V]):
    """A map whose entries expire in event time. It reads as a `MapState` does.

    An entry is visible while its expiry is later than the time of the input being handled.
    """

    def insert(self, key: K, value: V, expiry: datetime) -> None:
        """Sets an entry's value and expiry, replacing both."""
        self._insert(key, value, expiry)

    def expiry(self, key: K) -> datetime | None:
        """When the visible entry expires."""
        return self._expiry(key)


class WorkerList(_native.WorkerList, Generic[T]):
    """The entries that one worker keeps for a step. They go in and come out as copies."""

    if TYPE_CHECKING:

        def append(self, entry: T) -> None: ...

        def take(self) -> list[T]:
            """Removes all entries, and returns them."""

    def __iter__(self) -> Iterator[T]:
        return iter(self.copy())

    def extend(self, entries: Iterable[T]) -> None:
        for entry in entries:
            self.append(entry)


class BroadcastState(_native.BroadcastState, MutableMapping[K, V]):
    """The map that a step builds from its rules. Values go in and come out as copies."""

    def __getitem__(self, key: K) -> V:
        found: list[V] = self._find(key)
        if not found:
            raise KeyError(key)
        return found[0]

    def __setitem__(self, key: K, value: V) -> None:
        self._insert(key, value)

    def __delitem__(self, key: K) -> None:
        if key not in self:
            raise KeyError(key)
        self._remove(key)

    def __iter__(self) -> Iterator[K]:
        return iter(self._keys())


KINDS: dict[type, str] = {
    ValueState: "value", ListState: "list", MapState: "map", ExpiringMap: "expiring",
}  # fmt: skip


def _class_in(annotation: Any, namespace: dict[str, Any]) -> Any:
    """An annotation without its parameters, which may name classes that cannot be looked up."""
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation.partition("[")[0], namespace)
        except (NameError, AttributeError) as error:
            raise UsageError(f"{annotation} cannot be looked up: {error}. Pass state=") from None
    return typing.get_origin(annotation) or annotation


def annotated_state(function: Callable[..., object], position: int) -> Any:
    """The class that a function's parameter is annotated with, or else a value."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return ValueState
    if len(parameters) <= position or parameters[position].annotation is inspect.Parameter.empty:
        return ValueState
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    kind = _class_in(parameters[position].annotation, namespace)
    return ValueState if kind in (Any, object) else kind


def declared(state: Any) -> dict[str, type]:
    """The states of a kind of state, or of a class whose attributes are annotated with kinds."""
    state = typing.get_origin(state) or state
    if state in KINDS:
        return {SOLE_STATE: state}
    states = {}
    for base in reversed(getattr(state, "__mro__", ())):
        namespace = getattr(inspect.getmodule(base), "__dict__", {})
        for name, annotation in inspect.get_annotations(base).items():
            states[name] = _class_in(annotation, namespace)
    if not states or any(kind not in KINDS for kind in states.values()):
        raise UsageError(
            f"{state!r} is no kind of state. Use ValueState, ListState, MapState, ExpiringMap, "
            "or a class whose attributes are annotated with those"
        )
    return states


def bind(states: Mapping[str, type], context: _native.Context) -> dict[str, Any]:
    """The engine knows a step's states by the order of their names."""
    names = sorted(states, key=str.encode)
    return {name: states[name](context, index) for index, name in enumerate(names)}
