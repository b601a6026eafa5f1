"""A stream of events, and the steps that need no key."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from . import _hooks, _keyed, _messages, _types
from ._errors import UsageError
from ._handlers import BroadcastHandler, Handler, Output, Transform, WorkerHandler
from ._memory import MemorySink
from ._plan import Add, Port, Run
from ._sinks import Sink, SinkAdapter

if TYPE_CHECKING:
    from ._connectors import FileSink, HttpSink, StandardOutput, Stdout
    from ._job import Job
    from ._tables import TableSink
    from .kafka import KafkaSink

K = TypeVar("K")
R = TypeVar("R")
T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Watermark:
    """How events move their partition's mark. An event below that mark is late.

    The mark is the largest time read less `delay`, or what `rule` makes of each event and its
    time. `docs/time.md` explains the rest.
    """

    delay: timedelta = timedelta(0)
    _: KW_ONLY
    rule: Callable[[Any, datetime], datetime | None] | None = None
    idle_after: timedelta | None = None
    max_ahead: timedelta = timedelta(minutes=10)
    late_files: timedelta = timedelta(0)
    keep_late: bool = False


@dataclass(frozen=True)
class Feedback(Generic[T]):
    """The open end of a loop. Give it to `Stream.feed_back`."""

    _job: Job
    _number: int


class Stream(Generic[T]):
    """Events on their way from one step to the next. Any number of steps may follow it.

    Every step has a name, unique in its job, which identifies its state. Where a method takes a
    function of an event, a field's name will do too, and is faster.
    """

    def __init__(self, job: Job, port: Port, kind: Callable[[], Any]):
        self.job, self._port, self._kind = job, port, kind

    # A type checker must go on finding such a mistake itself.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(_keyed.KeyedStream, name):
                raise AttributeError(f"{name} needs a key. Call key_by on the stream first")
            return object.__getattribute__(self, name)

    @property
    def schema(self) -> dict[str, Any] | None:
        """The events' fields and their types, as far as sources and annotations tell.

        Events that are no records have the one field `value`.
        """
        kind = self._kind()
        return None if kind in (None, Any) else _types.fields_of(kind) or {"value": kind}

    def with_schema(self, schema: type[U] | Mapping[str, Any]) -> Stream[U]:
        """States the events' type, for tables and Parquet. It checks nothing."""
        return Stream(self.job, self._port, lambda: schema)

    def _step(
        self,
        name: str | None,
        add: Add,
        kind: Callable[[], Any] = lambda: None,
        *others: Stream[Any],
    ) -> Stream[Any]:
        for other in others:
            if not isinstance(other, Stream) or other.job is not self.job:
                raise UsageError(f"step {name!r}: the other stream is not one of the same job")
        place = self.job._plan.append(name, [it._port for it in (self, *others)], add)
        return Stream(self.job, (place, 0), kind)

    def _second(self, kind: Callable[[], Any]) -> Stream[Any]:
        """The other output of the step that gave this stream."""
        return Stream(self.job, (self._port[0], 1), kind)

    def map(self, name: str, function: Callable[[T], U] | str) -> Stream[U]:
        """Turns each event into one other."""
        return self._step(
            name,
            lambda run, it: run.builder.map(it, name, function),
            lambda: _types.returned_by(function),
        )

    def flat_map(self, name: str, function: Callable[[T], Iterable[U]]) -> Stream[U]:
        """Turns each event into any number of others."""
        return self._step(
            name,
            lambda run, it: run.builder.flat_map(it, name, function),
            lambda: _types.item_of(_types.returned_by(function)),
        )

    def map_batch(self, name: str, function: Callable[[list[T]], Iterable[U]]) -> Stream[U]:
        """Turns each batch of events into as many others, in the same order."""
        return self._step(
            name,
            lambda run, it: run.builder.map_batch(it, name, lambda events: list(function(events))),
            lambda: _types.item_of(_types.returned_by(function)),
        )

    def filter(self, name: str, test: Callable[[T], object] | str) -> Stream[T]:
        """Keeps the events that pass. Before `event_time`, the others do not move the mark."""
        return self._step(name, lambda run, it: run.builder.filter(it, name, test), self._kind)

    def inspect(self, name: str, look: Callable[[T], object] = print) -> Stream[T]:
        """Shows each event to `look`. After a crash, it sees the uncommitted ones again."""
        return self.filter(name, lambda event: (look(event), True))

    def sample_by(self, name: str, fraction: float, key: Callable[[T], object] | str) -> Stream[T]:
        """Keeps all events of a fraction of the keys, and the same keys in every run."""
        return self._step(
            name, lambda run, it: run.builder.sample_by(it, name, fraction, key), self._kind
        )

    def apply(self, name: str, function: Callable[[T, Output[U]], object]) -> Stream[U]:
        """Calls `function` with each event and an `Output`, which also has its time and id."""
        return self._step(
            name,
            lambda run, it: run.builder.transform(it, name, _hooks.Hooks(Output(), None, function)),
        )

    def transform(self, name: str, handler: Transform[T, U] | _messages.RowFunction) -> Stream[U]:
        """Runs a `Transform`, or a `RowFunction` that keeps no state."""

        def hooks() -> _hooks.Hooks:
            if isinstance(handler, _messages.RowFunction):
                return _messages.for_function(handler, (), _hooks.keyed_context({}))
            return _hooks.for_transform(handler)

        if not isinstance(handler, _messages.RowFunction):
            _hooks.expect(handler, Transform, "on_event")
        return self._step(
            name,
            lambda run, it: run.builder.transform(it, name, hooks()),
            lambda: _hooks.type_argument(handler, Transform, 1),
        )

    def union(self, name: str, other: Stream[U]) -> Stream[T | U]:
        """Merges two streams of one job. The watermark is the lower of theirs."""
        return self._step(
            name,
            lambda run, left, right: run.builder.union(left, right, name),
            lambda: self._kind() if self._kind() == other._kind() else None,
            other,
        )

    def split(self, name: str, test: Callable[[T], object] | str) -> tuple[Stream[T], Stream[T]]:
        """Parts the stream into the events that pass the test, and the rest."""
        passed = self._step(name, lambda run, it: run.builder.split(it, name, test), self._kind)
        return passed, passed._second(self._kind)

    def distribute_if(self, name: str, test: Callable[[T], object] | str) -> Stream[T]:
        """A source function: events that fail the test move the mark, but go no further."""
        return self._step(
            name, lambda run, it: run.builder.distribute_if(it, name, test), self._kind
        )

    def process_source(
        self,
        name: str,
        handler: Handler[int, T, Any, U] | _messages.Function,
        *,
        state: type | Sequence[str] | None = None,
    ) -> Stream[U]:
        """A source function with state. Its key is the partition's number, and it has no timers."""
        keyed = _keyed.KeyedStream[int, T](self, _keyed.KeySpec(None, source_function=name))
        return keyed.process(name, handler, state=state)

    def event_time(
        self, time: Callable[[T], datetime] | str, watermark: timedelta | Watermark
    ) -> Stream[T]:
        """Gives events their time, and the source a watermark. A timedelta is its `delay`."""
        return self._timed(time, watermark, with_late=False)

    def event_time_with_late(
        self, time: Callable[[T], datetime] | str, watermark: timedelta | Watermark
    ) -> tuple[Stream[T], Stream[T]]:
        """As `event_time`, but returns the on-time stream and the late stream."""
        on_time = self._timed(time, watermark, with_late=True)
        return on_time, on_time._second(self._kind)

    def _timed(
        self, time: object, watermark: timedelta | Watermark, *, with_late: bool
    ) -> Stream[T]:
        if not isinstance(watermark, timedelta | Watermark):
            raise UsageError(
                f"event_time takes a timedelta or a Watermark as its delay, and not {watermark!r}"
            )
        rule = watermark if isinstance(watermark, Watermark) else Watermark(watermark)
        return self._step(
            None, lambda run, it: run.builder.event_time(it, time, rule, with_late), self._kind
        )

    @overload
    def key_by(self, key: Callable[[T], K]) -> _keyed.KeyedStream[K, T]: ...
    @overload
    def key_by(
        self, key: str | int | tuple[str, ...] | None = None
    ) -> _keyed.KeyedStream[Any, T]: ...
    def key_by(self, key: Any = None) -> _keyed.KeyedStream[Any, T]:
        """Gives each event a key: a field, several, a function's result, or else the event itself.

        Floats and dicts are refused.
        """
        return _keyed.KeyedStream(self, _keyed.KeySpec(key))

    def key_local(self, key: Callable[[T], K] | str | tuple[str, ...]) -> _keyed.KeyedStream[K, T]:
        """Refines the last key or the source's partition, so that nothing is shuffled."""
        return _keyed.KeyedStream(self, _keyed.KeySpec(key, local=True))

    def feedback(self, name: str) -> tuple[Stream[T], Feedback[T]]:
        """Opens a loop. The returned stream has this one's events, and all that are fed back."""
        head = self._step(name, lambda run, it: run.builder.feedback(it, name), self._kind)
        self.job._plan.loops += 1
        return head, Feedback(self.job, self.job._plan.loops - 1)

    def feed_back(self, feedback: Feedback[T]) -> None:
        """Closes a loop: this stream's events enter it again."""
        if feedback._job is not self.job:
            raise UsageError("the loop is not one of the same job")
        self._step(None, lambda run, it: run.builder.feed_back(it, feedback._number))

    def process_per_worker(
        self,
        name: str,
        handler: WorkerHandler[T, Any, U],
        *,
        rescale: Literal["split", "union"] = "split",
    ) -> Stream[U]:
        """Runs a handler that keeps a durable list on each worker. No event is shuffled."""
        _hooks.expect(handler, WorkerHandler, "on_event")
        if rescale not in ("split", "union"):
            raise UsageError(f"rescale is split or union, not {rescale!r}")

        def add(run: Run, stream: int) -> list[int]:
            return run.builder.process_per_worker(
                stream, name, rescale == "union", _hooks.for_worker(handler)
            )

        return self._step(name, add, lambda: _hooks.type_argument(handler, WorkerHandler, 2))

    def process_broadcast(
        self, name: str, rules: Stream[R], handler: BroadcastHandler[T, R, U]
    ) -> Stream[U]:
        """Runs a handler with a map that `rules` builds. An event sees the rules up to its time."""
        _hooks.expect(handler, BroadcastHandler, "on_rule")

        def add(run: Run, events: int, rules: int) -> list[int]:
            return run.builder.process_broadcast(events, rules, name, _hooks.for_broadcast(handler))

        return self._step(
            name, add, lambda: _hooks.type_argument(handler, BroadcastHandler, 2), rules
        )

    def write(
        self,
        name: str,
        sink: StandardOutput
        | FileSink
        | Stdout
        | HttpSink
        | KafkaSink
        | TableSink
        | MemorySink[T]
        | Sink[T],
    ) -> None:
        """Ends the stream in a sink."""
        kind = getattr(sink, "_kind", None)
        if not isinstance(sink, Sink) and (kind is None or type(sink).__name__ in _SOURCES):
            raise UsageError(f"step {name!r}: {sink!r} is no sink. For a folder, use FileSink")

        def add(run: Run, stream: int) -> list[int]:
            taken: object = sink
            if isinstance(sink, Sink):
                taken = run.enter_context(contextlib.closing(SinkAdapter(sink)))
            elif isinstance(sink, MemorySink):
                with contextlib.suppress(UsageError):
                    sink._columns = list(self.schema or ())
            has_columns = kind in ("table", "files", "output")
            return run.builder.write(
                stream, name, taken, _types.shape(self._kind() if has_columns else None)
            )

        self._step(name, add)

    def collect(self, name: str) -> MemorySink[T]:
        """Ends the stream in a new `MemorySink`, which has the results once the job has run."""
        sink = MemorySink[T]()
        self.write(name, sink)
        return sink


_SOURCES = ("Files", "StandardInput", "KafkaSource", "Backfill")
