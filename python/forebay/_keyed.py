"""A stream with a key, and the steps that keep state by it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from . import _folds, _hooks, _messages, _native, _outside, _state, _types
from ._errors import UsageError
from ._handlers import Context, Handler
from ._plan import Run
from ._records import Failed, Left, Right, Window
from ._tables import Table
from ._windows import WindowedStream, Windows, WindowSpec

if TYPE_CHECKING:
    from ._stream import Stream

K = TypeVar("K")
R = TypeVar("R")
S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")

_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class KeySpec:
    key: object
    local: bool = False
    source_function: str | None = None
    in_time_order: bool = False
    visit_every: timedelta | None = None
    visit_at_end: bool = False
    output_lag: timedelta = timedelta(0)
    settings: tuple[str, ...] = ()
    tables: tuple[tuple[str, Table, timedelta | None], ...] = ()
    row_types: tuple[tuple[str, object], ...] = ()


class KeyedStream(Generic[K, T]):
    """A stream whose events have a key. The next step keeps state by that key."""

    def __init__(self, stream: Stream[T], spec: KeySpec):
        self._stream, self._spec = stream, spec

    def _with(self, **options: Any) -> KeyedStream[K, T]:
        return KeyedStream(self._stream, replace(self._spec, **options))

    def _step(self, name: str, add: Callable[..., list[int]], kind: Any = None) -> Stream[Any]:
        return self._stream._step(name, lambda run, it: add(run, (it, self._spec)), lambda: kind)

    def _join(
        self, name: str, right: KeyedStream[K, Any], add: Callable[..., list[int]], kind: Any = None
    ) -> Stream[Any]:
        def both(run: Run, left: int, other: int) -> list[int]:
            return add(run, (left, self._spec), (other, right._spec))

        if not isinstance(right, KeyedStream):
            raise UsageError(f"step {name!r}: the other stream needs a key. Call key_by on it")
        return self._stream._step(name, both, lambda: kind, right._stream)

    def in_time_order(self) -> KeyedStream[K, T]:
        """Has the step see events and timers sorted by time, as the watermark passes them."""
        return self._with(in_time_order=True)

    def visit_every(self, period: timedelta) -> KeyedStream[K, T]:
        """Has the step visit every stored key, with this long between two passes."""
        return self._with(visit_every=period)

    def visit_at_end(self) -> KeyedStream[K, T]:
        """Has the step visit every stored key when the job finishes."""
        return self._with(visit_at_end=True)

    def output_lag(self, lag: timedelta) -> KeyedStream[K, T]:
        """Lets the step date an output up to `lag` before its input."""
        return self._with(output_lag=lag)

    def state_depends_on(self, setting: str) -> KeyedStream[K, T]:
        """Names what gives the step's state its meaning. State made under another is refused."""
        return self._with(settings=(*self._spec.settings, setting))

    def external_state(
        self, name: str, table: Table, *, row: type | None = None
    ) -> KeyedStream[K, T]:
        """Keeps a row of `table` for each key. The name begins with `/`.

        With a record type as `row`, the job knows only its columns, and gets rows of that type.
        """
        return self._with_table(name, table, row, None)

    def joined_state(
        self, name: str, table: Table, fresh_for: timedelta, *, row: type | None = None
    ) -> KeyedStream[K, T]:
        """Lets the step read each key's row of `table`, again once it is older than `fresh_for`."""
        return self._with_table(name, table, row, fresh_for)

    def _with_table(
        self, name: str, table: Table, row: type | None, fresh_for: timedelta | None
    ) -> KeyedStream[K, T]:
        spec = self._spec
        if row is not None:
            table = replace(table, columns=list(_types.fields_of(row) or ()))
        row_types = spec.row_types if row is None else (*spec.row_types, (name, row))
        return self._with(tables=(*spec.tables, (name, table, fresh_for)), row_types=row_types)

    def _process(
        self, name: str, states: dict[str, type], hooks: Callable[..., _hooks.Hooks], kind: Any
    ) -> Stream[Any]:
        for state in states:
            if not state or state.startswith(("$", "/")):
                raise UsageError(
                    f"step {name!r}: the state name {state!r} is empty, or starts with $ or /"
                )
        kinds = [(state, _state.KINDS[of]) for state, of in states.items()]

        def add(run: Run, by: object) -> list[int]:
            rows = {
                name: _native.RecordType(_types.outline(row)) for name, row in self._spec.row_types
            }
            return run.builder.process(by, name, hooks(_hooks.keyed_context(rows)), kinds)

        return self._step(name, add, kind)

    def process(
        self,
        name: str,
        handler: Handler[K, T, Any, U] | _messages.Function,
        *,
        state: type | Sequence[str] | None = None,
    ) -> Stream[U]:
        """Runs a `Handler`, `RowFunction` or `BatchFunction`, with state, timers and visits.

        For a `Handler`, `state` is a kind of state, or a class with an attribute for each of
        several. For a function, it is the names that `ctx.state` and its kin may open.
        """
        if isinstance(handler, _messages.Function):
            if isinstance(state, type):
                raise UsageError(
                    f'step {name!r}: give a function\'s states by name, as in state=["count"]'
                )
            names = [state] if isinstance(state, str) else list(state or ())
            values: dict[str, type] = dict.fromkeys(names, _state.ValueState)
            return self._process(
                name, values, lambda ctx: _messages.for_function(handler, names, ctx), None
            )
        _hooks.expect(handler, Handler, "on_event", "on_batch")
        kind, output = state or _hooks.state_of(handler), _hooks.type_argument(handler, Handler, 3)
        return self._process(
            name, _state.declared(kind), lambda ctx: _hooks.for_handler(handler, kind, ctx), output
        )

    def apply(
        self,
        name: str,
        function: Callable[[T, S, Context[K, U]], object],
        *,
        state: type | None = None,
    ) -> Stream[U]:
        """Calls `function` with each event, its key's state and a `Context`."""
        return self._apply(name, function, state or _state.annotated_state(function, 1), None)

    def _apply(
        self, name: str, function: Callable[..., object], kind: Any, output: Any
    ) -> Stream[Any]:
        return self._process(
            name,
            _state.declared(kind),
            lambda ctx: _hooks.for_function(function, kind, ctx),
            output,
        )

    def stateful_map(
        self, name: str, function: Callable[[K, T, _state.ValueState[S]], U]
    ) -> Stream[U]:
        """Turns each event into one other, given its key and its key's value."""

        def call(event: T, state: _state.ValueState[S], ctx: Context[K, U]) -> None:
            ctx.emit(function(ctx.key, event, state))

        return self._apply(name, call, _state.ValueState, _types.returned_by(function))

    def ttl_map(
        self, name: str, function: Callable[[K, T, datetime, _state.ExpiringMap[Any, Any]], U]
    ) -> Stream[U]:
        """Turns each event into one other, given its key, its time and its key's `ExpiringMap`."""

        def call(event: T, state: _state.ExpiringMap[Any, Any], ctx: Context[K, U]) -> None:
            ctx.emit(function(ctx.key, event, ctx.time, state))

        return self._apply(name, call, _state.ExpiringMap, _types.returned_by(function))

    def update_by_key(
        self, name: str, update: Callable[[list[T], S | None], S | None]
    ) -> Stream[tuple[K, S | None]]:
        """Calls `update` once per key and batch, with the new events and the old state.

        It returns the new state, or None to drop it. Each call emits `(key, new state)`.
        """
        return self._step(name, lambda run, by: run.builder.update_by_key(by, name, update))

    def deduplicate(self, name: str, within: timedelta) -> Stream[T]:
        """Passes an event unless one with its key has passed less than `within` from it."""
        passed = self._step(name, lambda run, by: run.builder.deduplicate(by, name, within))
        passed._kind = self._stream._kind
        return passed

    def aggregate(self, name: str, aggregate: _folds.Fold) -> Stream[tuple[K, Any]]:
        """Aggregates each key's events, and emits `(key, result)` at the end of input."""
        return self._aggregate(name, aggregate, running=False)

    def running_aggregate(self, name: str, aggregate: _folds.Fold) -> Stream[tuple[K, Any]]:
        """As `aggregate`, but emits a key's result so far whenever it takes in events."""
        return self._aggregate(name, aggregate, running=True)

    def _aggregate(self, name: str, fold: _folds.Fold, *, running: bool) -> Stream[Any]:
        outline, keyed = _folds.outline(fold), self.state_depends_on(_folds.setting(fold))
        return keyed._step(name, lambda run, by: run.builder.aggregate(by, name, outline, running))

    def window(self, windows: Windows) -> WindowedStream[K, T, Window[K, Any]]:
        """Divides each key's events into windows."""
        if not isinstance(windows, Windows):
            raise UsageError(
                f"window takes Windows, such as Windows.tumbling(...), not {windows!r}"
            )
        return WindowedStream(self, WindowSpec(windows._layout))

    def connect(self, name: str, right: KeyedStream[K, R]) -> KeyedStream[K, Left[T] | Right[R]]:
        """Merges two keyed streams, so that the next step sees both with one state per key."""
        merged = self._join(
            name, right, lambda run, left, other: run.builder.connect(left[0], other[0], name)
        )
        own, other = self._spec, right._spec
        if own.local or other.local:
            raise UsageError(f"step {name!r} joins a stream that has key_local. Use key_by on both")
        spec = KeySpec(
            {"left": own.key, "right": other.key},
            in_time_order=own.in_time_order or other.in_time_order,
            visit_every=other.visit_every if own.visit_every is None else own.visit_every,
            visit_at_end=own.visit_at_end or other.visit_at_end,
            output_lag=max(own.output_lag, other.output_lag),
            settings=own.settings + other.settings,
            tables=own.tables + other.tables,
            row_types=own.row_types + other.row_types,
        )
        return KeyedStream(merged, spec)

    def interval_join(
        self,
        name: str,
        right: KeyedStream[K, R],
        between: tuple[timedelta, timedelta],
        *,
        how: Literal["inner", "left", "full"] = "inner",
    ) -> Stream[tuple[Any, Any]]:
        """Pairs each event with every right event of its key that is `between` these much later.

        Both bounds are included, and may be negative. An outer join has None for a missing side.
        """
        bounds = (between[0] // _MICROSECOND, between[1] // _MICROSECOND)
        if bounds[0] > bounds[1] or how not in ("inner", "left", "full"):
            raise UsageError(
                f"step {name!r}: put the lesser bound first, and join inner, left or full"
            )
        return self._join(
            name, right, lambda run, *both: run.builder.interval_join(*both, name, bounds, how)
        )

    def as_of_join(
        self, name: str, right: KeyedStream[K, R], tolerance: timedelta | None = None
    ) -> Stream[tuple[T, R | None]]:
        """Gives each event its key's latest right event up to its time, within `tolerance`."""
        return self._join(
            name, right, lambda run, *both: run.builder.as_of_join(*both, name, tolerance)
        )

    def window_join(
        self, name: str, right: KeyedStream[K, R], windows: Windows
    ) -> Stream[Window[K, tuple[T, R]]]:
        """Pairs each event with every right event of its key, in each window that has both."""
        return self._join(
            name,
            right,
            lambda run, *both: run.builder.window_join(*both, name, windows._layout),
            Window,
        )

    def call_outside(
        self,
        name: str,
        function: Callable[..., Awaitable[U]],
        policy: _outside.Policy | None = None,
    ) -> Stream[U]:
        """Awaits `function(event)`, or `function(event, attempt)`, and emits its result.

        A key's calls run one at a time. After a restart the unfinished ones are made again, but
        each result is emitted once. An exception is retried, unless it is `RefusedError`.
        """
        return self._call_outside(name, function, policy or _outside.Policy(), with_failures=False)

    def call_outside_with_failures(
        self,
        name: str,
        function: Callable[..., Awaitable[U]],
        policy: _outside.Policy | None = None,
    ) -> tuple[Stream[U], Stream[Failed[T]]]:
        """As `call_outside`, but also returns the events whose calls failed for good."""
        results = self._call_outside(
            name, function, policy or _outside.Policy(), with_failures=True
        )
        return results, results._second(lambda: Failed)

    def _call_outside(
        self,
        name: str,
        function: Callable[..., Awaitable[U]],
        policy: _outside.Policy,
        *,
        with_failures: bool,
    ) -> Stream[U]:
        def add(run: Run, by: object) -> list[int]:
            start = _outside.starter(function, run.loop, policy.timeout if run.in_rig else None)
            return run.builder.call_outside(by, name, policy, start, with_failures)

        return self._step(name, add, _types.returned_by(function))
