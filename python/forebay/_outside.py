"""Outside calls: each process runs them on one asyncio loop, in a thread of its own."""

import asyncio
import concurrent.futures
import inspect
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from . import _native
from ._records import Attempt


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The limits on a step's outside calls. See `docs/outside-calls.md`."""

    concurrency: int = 64
    """The most calls that run at once, over all workers."""
    timeout: timedelta = timedelta(seconds=30)
    retries: int = 3
    first_wait: timedelta = timedelta(milliseconds=100)
    """The wait before the first retry, which then doubles up to `longest_wait`."""
    longest_wait: timedelta = timedelta(seconds=30)
    backlog: int = 100_000
    """How many events may wait on a worker before the sources stop reading."""


class Loop:
    def __init__(self) -> None:
        started = concurrent.futures.Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]]()

        async def serve() -> None:
            stop = asyncio.Event()
            started.set_result((asyncio.get_running_loop(), stop))
            await stop.wait()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
        self._thread.start()
        self.loop, self._stop = started.result()

    def close(self) -> None:
        """Cancels what still runs. A pause must not wait long for a call that blocks."""
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(timeout=2)


def _takes_attempt(function: Callable[..., object]) -> bool:
    kinds = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    return sum(it.kind in kinds and it.default is it.empty for it in parameters) > 1


def starter(
    function: Callable[..., Awaitable[Any]], loop: Loop, wait: timedelta | None
) -> Callable[[object, Attempt, _native.Reply], Callable[[], object]]:
    """The test rig waits for each call, up to `wait`, so that no result races the test."""
    takes_attempt = _takes_attempt(function)

    async def call(event: object, attempt: Attempt, reply: _native.Reply) -> None:
        try:
            result = await (function(event, attempt) if takes_attempt else function(event))
        except (Exception, asyncio.CancelledError) as error:
            reply.fail(error)
        else:
            reply.succeed(result)

    def start(event: object, attempt: Attempt, reply: _native.Reply) -> Callable[[], object]:
        running = asyncio.run_coroutine_threadsafe(call(event, attempt, reply), loop.loop)
        if wait is not None:
            concurrent.futures.wait([running], wait.total_seconds())
        return running.cancel

    return start
