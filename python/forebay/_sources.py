"""Users' own sources, and iterables as sources."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from . import _native
from ._connectors import Backfill
from ._errors import InputError, UsageError
from ._hooks import refuse_lazy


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
