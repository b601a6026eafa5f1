"""What the engine gives to functions, and what its own steps emit."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Literal, TypeVar

K = TypeVar("K")
T = TypeVar("T")
V = TypeVar("V")


@dataclass(frozen=True, slots=True)
class Timer:
    """A timer that has fallen due. `by_clock` says whether `time` is of the wall clock."""

    name: str | None
    time: datetime
    by_clock: bool


@dataclass(frozen=True, slots=True)
class WorkerInfo:
    """Which worker this is, from 0, and how many the job has."""

    index: int
    count: int


@dataclass(frozen=True, slots=True)
class Window(Generic[K, V]):
    """One key's result for the times from `start` to before `end`."""

    key: K
    start: datetime
    end: datetime
    value: V


@dataclass(frozen=True, slots=True)
class Revision(Generic[K, V]):
    """A window's result so far. It replaces any with the same bounds and a lower version.

    A `value` of None deletes a session that has become part of a longer one.
    """

    key: K
    start: datetime
    end: datetime
    version: int
    timing: Literal["early", "on_time", "late"]
    value: V | None


@dataclass(frozen=True, slots=True)
class Left(Generic[T]):
    """An event of the stream whose `connect` was called."""

    value: T


@dataclass(frozen=True, slots=True)
class Right(Generic[T]):
    """An event of the stream that `connect` was given."""

    value: T


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at an outside call. The event's `id` is the same in every try, and after a crash."""

    id: str
    time: datetime
    number: int


@dataclass(frozen=True, slots=True)
class Failed(Generic[T]):
    """An event whose outside call has failed for good."""

    event: T
    cause: str
    attempts: int


@dataclass(frozen=True, slots=True)
class Frequent(Generic[T]):
    """An item that occurred from `count` to `count + error` times."""

    item: T
    count: int
    error: int


# Stored values name their class by its module, so that must be the one that lasts.
for _kind in (Timer, WorkerInfo, Window, Revision, Left, Right, Attempt, Failed, Frequent):
    _kind.__module__ = "forebay"
