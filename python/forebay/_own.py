"""Users' own sources and sinks."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from . import _native
from ._connectors import Backfill
from ._errors import InputError, UsageError
from ._hooks import refuse_lazy

T = TypeVar("T")
R = TypeVar("R")


class Records:
    """Takes the records that a source reads."""

    def __init__(self, room: int, initialized: type | tuple[()] = ()):
        self._room, self._initialized = room, initialized
        self._records: list[tuple[object, datetime | None, str | None]] = []
        self._mark: datetime | None = None
        self._ended = False

    @property
    def is_full(self) -> bool:
        """Whether the source should return now."""
        return len(self._records) >= self._room or self._mark is not None

    def push(self, event: object, time: datetime | None = None) -> None:
        """Adds a copy of a record, with its event time if the source knows that."""
        if isinstance(event, self._initialized):
            raise UsageError(
                f"{type(event).__name__}.__post_init__ would run twice. "
                "Give the source no type, or have it give dicts"
            )
        try:
            self._records.append((_native.Taken(event), time, None))
        except TypeError as error:
            self.reject(error.__cause__ or error, repr(event).encode(errors="backslashreplace"))

    def reject(self, cause: object, original: bytes) -> None:
        """Adds a record that cannot be decoded. It follows `on_error`."""
        self._records.append((bytes(original), None, str(cause)))

    def mark(self, time: datetime) -> None:
        """Moves the partition's mark up to `time` after these records, and makes this full."""
        self._mark = max(time, self._mark or time)

    def end(self) -> None:
        """Says that the partition has no records after these."""
        self._ended = True


class Source:
    """Input that can be read again from a stored position. Only the first process reads.

    Results are exactly once if reading from a position always gives the same records. A method
    that raises `PassingError` is called again, with backoff.
    """

    is_live = False
    """Whether its events happen now, so that the job follows it and checks their times."""

    def partitions(self) -> Iterable[str]:
        """The names of the partitions. While following, this is asked again now and then."""
        return ["main"]

    def read(self, partition: str, position: Any, out: Records, /) -> Any:
        """Adds the records after `position` until `out` is full, and returns the new position.

        A position is any JSON value, and None at the start. It must not block for long.
        """
        raise NotImplementedError


class SourceAdapter:
    _kind = "own"

    def __init__(self, source: Source, initialized: type | tuple[()]):
        self._source, self.is_live, self._initialized = source, source.is_live, initialized

    def partitions(self) -> list[str]:
        return list(self._source.partitions())

    def read(self, partition: str, stored: str | None, room: int) -> tuple[object, ...]:
        out = Records(room, self._initialized)
        position = self._source.read(partition, json.loads(stored or "null"), out)
        refuse_lazy(position)
        if position is None and out._records:
            raise UsageError("the source gave records, and no position. Return the one after them")
        reached = stored or "null" if position is None else json.dumps(position, allow_nan=False)
        return out._records, out._mark, reached, out._ended


class Items(Source):
    """An iterable's items. On resuming, it skips as many as were committed."""

    def __init__(self, items: Iterable[object]):
        self._items = items
        self._rest: Iterator[object] | None = None

    def partitions(self) -> list[str]:
        return ["items"]

    def read(self, partition: str, position: int | None, out: Records, /) -> int:
        position = position or 0
        if self._rest is None:
            self._rest = iter(self._items)
            if sum(1 for _ in itertools.islice(self._rest, position)) < position:
                raise InputError(
                    f"{position} items were read before, but there are now fewer. "
                    "Give it the same items, or use another state"
                )
        for item in itertools.islice(self._rest, out._room):
            out.push(item)
        if not out.is_full:
            out.end()
        return position + len(out._records)


class ReadOnce:
    """An iterator or Arrow stream. A second run would miss what the first took from it."""

    def __init__(self, items: Any):
        self._items = [items]

    def _take(self) -> Any:
        if not self._items:
            raise UsageError(
                "an earlier run has read from this iterator. Make the Job again with a new one, "
                "or give it a list or table"
            )
        return self._items.pop()

    def __iter__(self) -> Iterator[Any]:
        items: Iterable[Any] = self._take()
        return iter(items)

    def __arrow_c_stream__(self) -> object:
        return self._take().__arrow_c_stream__()


def adapted(source: Any, initialized: type | tuple[()]) -> object:
    """A source as the engine takes it. A later step runs the `__post_init__` of `initialized`."""
    if isinstance(source, Backfill):
        parts: Any = {it: adapted(getattr(source, it), initialized) for it in ("history", "live")}
        return dataclasses.replace(source, **parts)
    return SourceAdapter(source, initialized) if isinstance(source, Source) else source


@dataclasses.dataclass(frozen=True, order=True)
class PartId:
    """Identifies a committed part among all of its sink's. Epochs only grow."""

    epoch: int
    number: int


@dataclasses.dataclass(frozen=True)
class SinkContext:
    """The state that a sink is about to serve. Output after `epoch` is ahead of that state."""

    job: int
    generation: int
    epoch: int
    existing_output: Literal["refuse", "replace", "append"]


class Sink(Generic[T]):
    """Where results go, once they are committed.

    After a crash, the last commit's parts are published again. So a sink is exactly once if it
    publishes each `PartId` of a generation only once. All its methods run in the first process, on
    one thread of their own. One that raises `PassingError` is called again, with backoff.
    """

    guarantee: Literal["exactly_once", "at_least_once"] = "at_least_once"
    """What its readers can count on. It is exactly once if it knows a part that comes again."""
    keeps_order = False
    """Whether one part must have all of a partition's or key's events of an epoch, in order."""

    def check(self, context: SinkContext, /) -> None:
        """Raises if the sink holds output that does not fit this state. It must not write."""

    def open(self, context: SinkContext, /) -> None:
        """Runs once, before any part is published."""

    def publish(self, part: PartId, events: list[T], /) -> Iterable[tuple[T, object]] | None:
        """Makes a part visible. It may return the events that it will never take, with causes."""
        raise NotImplementedError

    def flush(self) -> None:
        """Runs after a commit's last part."""

    def close(self) -> None:
        """Runs at the end of a run that opened it, however that ends."""


class SinkAdapter:
    """The engine commits on a new thread each time, which many clients do not allow."""

    _kind = "own"

    def __init__(self, sink: Sink[Any]):
        if sink.guarantee not in ("exactly_once", "at_least_once"):
            raise UsageError(
                f"a guarantee is exactly_once or at_least_once, and not {sink.guarantee!r}"
            )
        self._sink, self._is_open = sink, False
        self._thread = ThreadPoolExecutor(1, "forebay-sink")
        self.exactly_once, self.keeps_order = sink.guarantee == "exactly_once", sink.keeps_order

    def _call(self, method: Callable[..., R], *arguments: object) -> R:
        return self._thread.submit(method, *arguments).result()

    def check(self, *context: Any) -> None:
        refuse_lazy(self._call(self._sink.check, SinkContext(*context)))

    def open(self, *context: Any) -> None:
        refuse_lazy(self._call(self._sink.open, SinkContext(*context)))
        self._is_open = True

    def publish(self, epoch: int, number: int, events: list[object]) -> list[tuple[object, str]]:
        def publish() -> list[tuple[object, str]]:
            refused = self._sink.publish(PartId(epoch, number), events)
            return [(event, str(cause)) for event, cause in refused or ()]

        return self._call(publish)

    def flush(self) -> None:
        refuse_lazy(self._call(self._sink.flush))

    def close(self) -> None:
        with self._thread:
            if self._is_open:
                self._call(self._sink.close)
