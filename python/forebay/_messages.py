"""The handler API in the shape of YTsaurus Flow's: messages, an output, and states by name.

It is another face on `Handler`: the same steps, state and timers are behind it.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Generic, Protocol, Self, TypeVar

from . import _native, _state
from ._errors import UsageError
from ._handlers import Context, Hosted
from ._hooks import Hooks, overridden
from ._records import Timer
from ._tables import ExternalState, JoinedState

T = TypeVar("T")


class _Proto(Protocol):
    def SerializeToString(self) -> bytes: ...
    @classmethod
    def FromString(cls, data: bytes, /) -> Self: ...


P = TypeVar("P", bound=_Proto)


class _Call:
    """One call of a function. In a batch, it binds the context to the input that is asked about."""

    __slots__ = ("batch", "context", "is_over", "parent")

    def __init__(self, context: Context[Any, Any], batch: _native.Batch | None):
        self.context, self.batch, self.is_over = context, batch, False
        self.parent: _Input | None = None


class _Input:
    __slots__ = ("_call", "_index")

    def __init__(self, call: _Call, index: int):
        self._call, self._index = call, index

    def _select(self) -> Context[Any, Any]:
        call = self._call
        if call.is_over:
            raise UsageError("a message or timer was used after the call that it was given to")
        if call.batch is not None:
            call.batch.select(self._index)
        return call.context

    @property
    def key(self) -> Any:
        return self._select().key

    @property
    def id(self) -> str:
        """It is the same on replay, and with any number of workers."""
        return self._select().id

    @property
    def event_time(self) -> datetime:
        return self._select().time


class Message(_Input, Generic[T]):
    """An event, with its key, id and event time."""

    __slots__ = ("payload",)

    def __init__(self, call: _Call, index: int, payload: T):
        self._call, self._index, self.payload = call, index, payload


class TimerMessage(_Input):
    """A timer that has fallen due, with its key. `time` is what it was set for."""

    __slots__ = ("by_clock", "name", "time")

    def __init__(self, call: _Call, timer: Timer):
        super().__init__(call, 0)
        self.name, self.time, self.by_clock = timer.name, timer.time, timer.by_clock


class Visit(_Input):
    """A visit to a key that has state or timers."""

    __slots__ = ()


class OutputCollector:
    """Takes a call's messages and timers.

    In a batch, `parent` is the input that they follow from, which gives them its key and time.
    """

    __slots__ = ("_call",)

    def __init__(self, call: _Call):
        self._call = call

    def add_message(
        self,
        payload: object,
        *,
        time: datetime | None = None,
        distribute: bool = True,
        parent: _Input | None = None,
    ) -> None:
        """Emits an event. A source function's may be undistributed: it only moves the mark."""
        context = self._context_of(parent)
        if distribute:
            context.emit(payload, time)
        elif time is None:
            context.emit_undistributed(payload)
        else:
            raise UsageError("an undistributed message gets its time from event_time. Pass none")

    def add_timer(
        self,
        time: datetime,
        *,
        name: str | None = None,
        by_clock: bool = False,
        parent: _Input | None = None,
    ) -> None:
        """Sets a timer for the parent's key. It replaces a pending one of the same name."""
        context = self._context_of(parent)
        if by_clock:
            context.set_clock_timer(time.isoformat() if name is None else name, time)
        elif name is None:
            context.set_timer(time)
        else:
            context.set_named_timer(name, time)

    def cancel_timer(
        self, name: str, *, by_clock: bool = False, parent: _Input | None = None
    ) -> None:
        context = self._context_of(parent)
        (context.cancel_clock_timer if by_clock else context.cancel_named_timer)(name)

    def _context_of(self, parent: _Input | None) -> Context[Any, Any]:
        parent = parent or self._call.parent
        if parent is None:
            raise UsageError("a batch has several keys and times, so pass parent=message")
        return parent._select()


class StateAccessor(Generic[T]):
    """One named state of an input's key."""

    __slots__ = ("_input", "_state")

    def __init__(self, state: _state.ValueState[Any], of: _Input):
        self._state, self._input = state, of

    def get(self) -> T | None:
        self._input._select()
        value: T | None = self._state.get()
        return value

    def get_or_default(self, default: T) -> T:
        """The value, or else `default`, which is not stored."""
        value = self.get()
        return default if value is None else value

    def set(self, value: T) -> None:
        self._input._select()
        self._state.set(value)

    def clear(self) -> None:
        self._input._select()
        self._state.clear()


class _RawAccessor(StateAccessor[Any]):
    __slots__ = ()

    def set(self, value: Any) -> None:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise TypeError(f"raw state holds bytes, and not a {type(value).__name__}")
        super().set(bytes(value))


class _ProtoAccessor(StateAccessor[Any]):
    __slots__ = ("_kind",)

    def __init__(self, state: _state.ValueState[Any], of: _Input, kind: type[_Proto]):
        super().__init__(state, of)
        self._kind = kind

    def get(self) -> Any:
        data = super().get()
        return None if data is None else self._kind.FromString(data)

    def set(self, value: Any) -> None:
        if not isinstance(value, self._kind):
            raise TypeError(
                f"the state holds a {self._kind.__name__}, not a {type(value).__name__}"
            )
        super().set(value.SerializeToString())


class RuntimeContext:
    """Gives a function the states of its inputs' keys."""

    def __init__(self, context: Context[Any, Any], states: dict[str, _state.ValueState[Any]]):
        self._context, self._states = context, states

    def _named(self, name: str) -> _state.ValueState[Any]:
        if name not in self._states:
            raise UsageError(
                f"the step has no state named {name!r}. It has {sorted(self._states)}. "
                "Declare it with state=[...], in a keyed step or a source function"
            )
        return self._states[name]

    def state(self, name: str, message: _Input) -> StateAccessor[Any]:
        """Any value that can be stored, such as a dict. It stays a live object between calls."""
        return StateAccessor(self._named(name), message)

    def raw_state(self, name: str, message: _Input) -> StateAccessor[bytes]:
        return _RawAccessor(self._named(name), message)

    def proto_state(self, name: str, message: _Input, kind: type[P]) -> StateAccessor[P]:
        """A Protobuf message, stored as its bytes. `get` gives a copy."""
        return _ProtoAccessor(self._named(name), message, kind)

    def external_state(self, name: str, message: _Input) -> ExternalState:
        """The key's row in a table that `KeyedStream.external_state` declared."""
        return ExternalState(lambda: message._select()._row(name, True), self._row_type(name))

    def joined_state(self, name: str, message: _Input) -> JoinedState:
        """The key's row in a table that `KeyedStream.joined_state` declared."""
        return JoinedState(lambda: message._select()._row(name, False), self._row_type(name))

    def _row_type(self, name: str) -> _native.RecordType | None:
        return self._context._row_types.get(name)

    @property
    def watermark(self) -> datetime:
        return self._context.watermark

    @property
    def clock(self) -> datetime:
        return self._context.clock


class Function(Hosted):
    def on_timer(
        self, timer: TimerMessage, output: OutputCollector, ctx: RuntimeContext, /
    ) -> None:
        raise NotImplementedError

    def on_visit(self, visit: Visit, output: OutputCollector, ctx: RuntimeContext, /) -> None:
        raise NotImplementedError


class RowFunction(Function):
    """Handles one message at a time. If a call raises, nothing of it is kept."""

    def on_message(
        self, message: Message[Any], output: OutputCollector, ctx: RuntimeContext, /
    ) -> None:
        raise NotImplementedError


class BatchFunction(Function):
    """Handles many messages at once, of mixed keys.

    Under `on_error="divert"`, a batch that raises is undone, and tried one message at a time.
    """

    def on_messages(
        self, messages: list[Message[Any]], output: OutputCollector, ctx: RuntimeContext, /
    ) -> None:
        raise NotImplementedError


def for_function(function: Function, names: Sequence[str], context: Context[Any, Any]) -> Hooks:
    ctx = RuntimeContext(context, _state.bind(dict.fromkeys(names, _state.ValueState), context))

    def hook(method: Callable[..., object], make: Callable[..., _Input]) -> Callable[..., object]:
        def run(first: object, *_: object) -> object:
            call = _Call(context, None)
            call.parent = make(call, first)
            try:
                return method(call.parent, OutputCollector(call), ctx)
            finally:
                # This also breaks the cycle, so that the message is freed at once.
                call.is_over, call.parent = True, None

        return run

    def on_batch(events: list[object], batch: _native.Batch) -> object:
        assert isinstance(function, BatchFunction)
        call = _Call(context, batch)
        messages = [Message(call, *numbered) for numbered in enumerate(events)]
        on_messages: Callable[..., object] = function.on_messages
        try:
            return on_messages(messages, OutputCollector(call), ctx)
        finally:
            call.is_over = True

    hooks = Hooks(context, None, on_batch, on_batch, open=function.open, close=function.close)
    if isinstance(function, RowFunction):
        hooks.on_event = hook(function.on_message, lambda call, event: Message(call, 0, event))
        hooks.on_batch = None
    if on_timer := overridden(function, Function, "on_timer"):
        hooks.on_timer = hook(on_timer, TimerMessage)
    if on_visit := overridden(function, Function, "on_visit"):
        hooks.on_visit = hook(on_visit, lambda call, _: Visit(call, 0))
    return hooks
