"""The code that users give to steps, and what its calls are given."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native
from ._records import Timer, WorkerInfo
from ._state import BroadcastState, WorkerList
from ._tables import ExternalState, JoinedState

# The engine has one class for both, but an Output promises no key and no timers.
if TYPE_CHECKING:
    from ._native import Output as _Output
else:
    _Output = _native.Context

K = TypeVar("K")
T = TypeVar("T")
S = TypeVar("S")
U = TypeVar("U")
R = TypeVar("R")
V = TypeVar("V")


class Output(_Output, Generic[U]):
    """Takes a call's output, and tells about its input."""

    if TYPE_CHECKING:

        def emit(self, value: U, time: datetime | None = None) -> None:
            """Emits a copy of `value`, at the input's time unless another is given."""

        def emit_undistributed(self, value: U) -> None:
            """In a source function: an event that moves the mark, but goes no further."""


class Context(Output[U], _native.Context, Generic[K, U]):
    """The setting of a keyed call: its output, key, timers and tables."""

    _row_types: Mapping[str, _native.RecordType]

    if TYPE_CHECKING:

        @property
        def key(self) -> K:
            """The input's key, as plain values and tuples."""

    def external_state(self, name: str) -> ExternalState:
        """The key's row in a table that `KeyedStream.external_state` declared."""
        return ExternalState(lambda: self._row(name, True), self._row_types.get(name))

    def joined_state(self, name: str) -> JoinedState:
        """The key's row in a table that `KeyedStream.joined_state` declared."""
        return JoinedState(lambda: self._row(name, False), self._row_types.get(name))


class Batch(Generic[K, T, S, U]):
    """The events of one `on_batch` call. Iterate for each with its key's state and context."""

    def __init__(self, events: list[T], batch: _native.Batch, state: S, context: Context[K, U]):
        self.events = events
        self._batch, self._state, self._context = batch, state, context

    def __len__(self) -> int:
        return len(self.events)

    def __iter__(self) -> Iterator[tuple[T, S, Context[K, U]]]:
        """The state and context are bound to each event's key only until the next is taken."""
        for index, event in enumerate(self.events):
            self._batch.select(index)
            yield event, self._state, self._context
        self._batch.select(len(self.events))


class Hosted:
    """Each worker process has its own copy. Its attributes are not stored."""

    def open(self, worker: WorkerInfo) -> None:
        """Runs once on each worker, before any input."""

    def close(self) -> None:
        """Runs once on each worker, after the last commit of a run that did not fail."""


class Handler(Hosted, Generic[K, T, S, U]):
    """The code of a keyed step: keys `K`, events `T`, state `S` and output `U`.

    A call sees its input's state and no other. If it raises, nothing of it is kept. The kind of
    state is the one that `on_event`'s parameter is annotated with, or else a `ValueState`.
    """

    def on_event(self, event: T, state: S, ctx: Context[K, U], /) -> None:
        """Handles one event."""
        raise NotImplementedError

    def on_batch(self, batch: Batch[K, T, S, U], /) -> None:
        """Handles many events, of mixed keys, in place of `on_event`."""
        raise NotImplementedError

    def on_timer(self, timer: Timer, state: S, ctx: Context[K, U], /) -> None:
        """Handles a timer that has fallen due."""
        raise NotImplementedError

    def on_visit(self, state: S, ctx: Context[K, U], /) -> None:
        """Handles a visit to a key that has state or timers."""
        raise NotImplementedError


class Transform(Hosted, Generic[T, U]):
    """The code of a step that keeps no state."""

    def on_event(self, event: T, out: Output[U], /) -> None:
        raise NotImplementedError


class WorkerHandler(Generic[T, V, U]):
    """The code of a step with a durable list of `V` on each worker."""

    def on_event(self, event: T, entries: WorkerList[V], out: Output[U], /) -> None:
        raise NotImplementedError

    def on_rescale(self, entries: WorkerList[V], worker: WorkerInfo, /) -> None:
        """Runs before any event if the list was stored by another number of workers."""

    def on_finish(self, entries: WorkerList[V], out: Output[U], /) -> None:
        """Runs once on each worker when the job finishes."""

    def open(self, worker: WorkerInfo) -> None:
        """Runs once on each worker, before any other call."""


class BroadcastHandler(Generic[T, R, U]):
    """The code of a step that judges events `T` by a map built from rules `R`."""

    def on_rule(self, rule: R, rules: BroadcastState[Any, Any], /) -> None:
        """Applies a rule. It runs on every worker, so it must go by the rule and the map alone."""
        raise NotImplementedError

    def on_event(self, event: T, rules: Mapping[Any, Any], out: Output[U], /) -> None:
        """Handles one event, with the map as of the event's time."""
        raise NotImplementedError
