"""A step's code as the engine calls it."""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native, _state
from ._errors import UsageError
from ._handlers import Batch, BroadcastHandler, Context, Handler, Output, Transform, WorkerHandler

Hook = Callable[..., object]


@dataclass
class Hooks:
    context: Output[Any]
    state: object
    on_event: Hook
    on_batch: Hook | None = None
    on_timer: Hook | None = None
    on_visit: Hook | None = None
    on_change: Hook | None = None
    open: Hook | None = None
    close: Hook | None = None


def refuse_lazy(result: Any) -> None:
    """The engine calls it with whatever a handler returns, other than None."""
    if inspect.iscoroutine(result):
        result.close()
        raise UsageError("a handler cannot be async. Make outside calls with call_outside")
    if inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise UsageError("a handler cannot yield. Pass its output to emit")


def overridden(code: object, base: type, name: str) -> Hook | None:
    """The method, unless it is still that of `base`."""
    method: Hook = getattr(code, name)
    return None if getattr(method, "__func__", None) is getattr(base, name) else method


def expect(code: object, base: type, *methods: str) -> None:
    if isinstance(code, type):
        raise UsageError(f"pass an instance, as in {code.__name__}(), and not the class")
    if not isinstance(code, base):
        raise UsageError(f"{code!r} is no forebay.{base.__name__}")
    if not any(overridden(code, base, method) for method in methods):
        raise UsageError(f"{type(code).__name__} has no {' or '.join(methods)}")


def type_argument(code: object, base: type, position: int) -> Any:
    """What a class has said for one of its generic base's parameters."""
    for stated in getattr(type(code), "__orig_bases__", ()):
        if typing.get_origin(stated) is base:
            argument = typing.get_args(stated)[position]
            return None if isinstance(argument, typing.TypeVar) or argument is Any else argument
    return None


def state_of(handler: Handler[Any, Any, Any, Any]) -> Any:
    stated = type_argument(handler, Handler, 2)
    on_event = overridden(handler, Handler, "on_event")
    return stated or (_state.annotated_state(on_event, 1) if on_event else _state.ValueState)


def keyed_context(row_types: Mapping[str, _native.RecordType]) -> Context[Any, Any]:
    context = Context[Any, Any]()
    context._row_types = row_types
    return context


def for_function(function: Hook, state: Any, context: Context[Any, Any]) -> Hooks:
    bound = _state.bind(_state.declared(state), context)
    state = typing.get_origin(state) or state
    if state in _state.KINDS:
        return Hooks(context, bound[_state.SOLE_STATE], function)

    def refuse(_: object, name: str, value: object) -> None:
        raise UsageError(
            f"assigning to {name} would store nothing. Change the state by its methods"
        )

    # As attributes of the class, they cost no more to look up, and cannot be replaced by mistake.
    holder: Any = type(state.__name__, (state,), {**bound, "__setattr__": refuse})
    return Hooks(context, object.__new__(holder), function)


def for_handler(
    handler: Handler[Any, Any, Any, Any], state: Any, context: Context[Any, Any]
) -> Hooks:
    hooks = for_function(handler.on_event, state, context)
    if on_batch := overridden(handler, Handler, "on_batch"):
        hooks.on_batch = lambda events, batch: on_batch(Batch(events, batch, hooks.state, context))
    hooks.on_timer = overridden(handler, Handler, "on_timer")
    hooks.on_visit = overridden(handler, Handler, "on_visit")
    hooks.open, hooks.close = handler.open, handler.close
    return hooks


def for_transform(transform: Transform[Any, Any]) -> Hooks:
    return Hooks(Output(), None, transform.on_event, open=transform.open, close=transform.close)


def for_worker(handler: WorkerHandler[Any, Any, Any]) -> Hooks:
    out = Output[Any]()
    hooks = Hooks(out, _state.WorkerList(out), handler.on_event, open=handler.open)
    hooks.on_visit, hooks.on_change = handler.on_finish, handler.on_rescale
    return hooks


def for_broadcast(handler: BroadcastHandler[Any, Any, Any]) -> Hooks:
    out = Output[Any]()
    return Hooks(out, _state.BroadcastState(out), handler.on_event, on_change=handler.on_rule)
