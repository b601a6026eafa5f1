"""Windows, and a keyed stream that is divided into them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _folds
from ._records import Revision, Window

if TYPE_CHECKING:
    from ._keyed import KeyedStream
    from ._stream import Stream

K = TypeVar("K")
T = TypeVar("T")
W = TypeVar("W")


class Windows:
    """How a key's events are divided into windows. All are `[start, end)`."""

    def __init__(self, layout: tuple[str, object, object]):
        self._layout = layout

    @staticmethod
    def tumbling(length: timedelta) -> Windows:
        """Windows of one length, back to back, aligned to 1970."""
        return Windows(("sliding", length, length))

    @staticmethod
    def sliding(length: timedelta, slide: timedelta) -> Windows:
        """Windows of one length, one starting every `slide`."""
        return Windows(("sliding", length, slide))

    @staticmethod
    def sessions(gap: timedelta) -> Windows:
        """Runs of events less than `gap` apart. A session ends one gap after its last event."""
        return Windows(("sessions", gap, None))

    @staticmethod
    def count(events: int) -> Windows:
        """Runs of this many events, in time order."""
        return Windows(("count", events, None))

    @staticmethod
    def days(zone: str) -> Windows:
        """Local days in a time zone, such as `Europe/Berlin`."""
        return Windows(("days", str(zone), None))

    @staticmethod
    def weeks(zone: str) -> Windows:
        """Local weeks in a time zone, from Monday."""
        return Windows(("weeks", str(zone), None))

    @staticmethod
    def months(zone: str) -> Windows:
        return Windows(("months", str(zone), None))


@dataclass(frozen=True)
class WindowSpec:
    layout: object
    early_every: timedelta | None = None
    lateness: tuple[timedelta, object] | None = None


class WindowedStream(Generic[K, T, W]):
    """A keyed stream in windows. Each gives a `Window` when the watermark reaches its end.

    After `early_every` or `allow_lateness`, each gives any number of `Revision`s.
    """

    def __init__(self, keyed: KeyedStream[K, T], spec: WindowSpec):
        self._keyed, self._spec = keyed, spec

    def early_every(self, period: timedelta) -> WindowedStream[K, T, Revision[K, Any]]:
        """Also reports an open window that has changed, within `period` on the wall clock."""
        return WindowedStream(self._keyed, replace(self._spec, early_every=period))

    def allow_lateness(
        self, lateness: timedelta, time: Callable[[T], datetime] | str
    ) -> WindowedStream[K, T, Revision[K, Any]]:
        """Corrects closed windows for events up to this late. The `Watermark` must `keep_late`."""
        return WindowedStream(self._keyed, replace(self._spec, lateness=(lateness, time)))

    def aggregate(self, name: str, aggregate: _folds.Fold) -> Stream[W]:
        """Folds each window's events as they come, and stores none of them."""
        return self._step(name, aggregate, None)

    def process(
        self,
        name: str,
        function: Callable[[Window[K, Any], Iterator[T]], object],
        *,
        aggregate: _folds.Fold = (),
    ) -> Stream[W]:
        """Calls `function` with each window and its events in time order, for the window's value.

        The window that it is given has the result of `aggregate`.
        """
        return self._step(name, aggregate, function)

    def _step(self, name: str, fold: _folds.Fold, function: object) -> Stream[W]:
        spec, outline = self._spec, _folds.outline(fold)
        kind: Any = Window if spec.early_every is None and spec.lateness is None else Revision
        keyed = self._keyed.state_depends_on(_folds.setting(fold))
        return keyed._step(
            name, lambda run, by: run.builder.window(by, name, spec, outline, function), kind
        )
