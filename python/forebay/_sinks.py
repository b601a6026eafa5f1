"""Users' own sinks."""

import dataclasses
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, Literal, TypeVar

from ._errors import UsageError
from ._hooks import refuse_lazy

T = TypeVar("T")
R = TypeVar("R")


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
