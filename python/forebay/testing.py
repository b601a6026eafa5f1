"""Runs a handler or a job in memory, with the watermark, clock and crashes in a test's hands."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar, Unpack

from . import _messages, _native, _settings, _state, _types
from ._errors import with_causes
from ._folds import Part
from ._handlers import Handler
from ._job import Job
from ._keyed import KeyedStream
from ._plan import Run
from ._settings import AllButState
from ._summary import Counts

__all__ = ["Emitted", "HandlerRig", "Rig"]

_R = TypeVar("_R")


@dataclass(frozen=True)
class Emitted:
    """One output of a step. `parent` is the id of the event, timer or visit that caused it."""

    value: Any
    time: datetime
    id: str
    parent: str
    distribute: bool


def _caused(call: Callable[..., _R], *arguments: object) -> _R:
    with with_causes():
        return call(*arguments)


class Rig:
    """Runs a job with the real engine and one worker.

    Each source gives what the test pushes under its name, and each sink collects into memory. The
    clock starts at 1970 and moves only by hand. Every call returns once the job has handled all
    that follows from it.
    """

    def __init__(self, job: Job, **settings: Unpack[AllButState]):
        self._job, self._held = job, Run(in_rig=True)
        describe = functools.partial(job._plan.describe, self._held)
        self._rig = _caused(_native.Rig, _settings.parse(settings), describe)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the thread of the job's outside calls, if it has any."""
        self._rig.close()
        self._held.close()

    def _as_read(self, source: str, events: Iterable[object]) -> list[object]:
        kind = _native.RecordType(_types.outline(self._job._source_types.get(source)))
        return [kind.conform(event) for event in events]

    def push(self, source: str, event: object, time: datetime | None = None) -> None:
        """Gives a source a record. A `time` is for a job that has no `event_time` step."""
        if time is None:
            self.push_all(source, [event])
        else:
            _caused(self._rig.push_at, source, time, *self._as_read(source, [event]))

    def push_all(self, source: str, events: Iterable[object]) -> None:
        """Gives a source several records, as one batch."""
        _caused(self._rig.push_all, source, self._as_read(source, events))

    def set_watermark(self, source: str, time: datetime) -> None:
        _caused(self._rig.set_watermark, source, time)

    def advance_clock(self, by: timedelta) -> None:
        _caused(self._rig.advance_clock, by)

    def commit(self) -> None:
        """The rig commits only here, in `output` and its kin, and to finish."""
        _caused(self._rig.commit)

    def crash(self) -> None:
        """Loses all that is not committed, and starts again. The input since then is replayed."""
        _caused(self._rig.crash)

    def upgrade(self, job: Job) -> None:
        """Commits, and starts a new version of the job on the same state."""
        self._job = job
        _caused(self._rig.upgrade, functools.partial(job._plan.describe, self._held))

    def finish(self) -> None:
        """Ends the input, and finishes as `at_end="finish"` does."""
        _caused(self._rig.finish)

    def output(self, sink: str) -> list[Any]:
        """Commits, and takes what a sink has received since the last call."""
        return _caused(self._rig.output, sink)

    def late(self) -> list[dict[str, Any]]:
        """Commits, and takes the rows set aside as late since the last call."""
        return [json.loads(row) for row in _caused(self._rig.aside, True)]

    def rejected(self) -> list[dict[str, Any]]:
        """Commits, and takes the rows set aside as rejected since the last call."""
        return [json.loads(row) for row in _caused(self._rig.aside, False)]

    def emitted(self, step: str) -> list[Emitted]:
        """Takes what a step has emitted since the last call, undistributed events too."""
        return [Emitted(*fields) for fields in _caused(self._rig.emitted, step)]

    def state(self, step: str, key: object) -> Any:
        """A copy of a key's state in a handler's step: a value, list or dict, or those by name."""
        states = dict(_caused(self._rig.state, step, key))
        return states[_state.SOLE_STATE] if list(states) == [_state.SOLE_STATE] else states

    def key_count(self, step: str) -> int:
        """How many keys have state or timers in a step."""
        return _caused(self._rig.key_count, step)

    def counts(self, step: str) -> Counts:
        return Counts(*_caused(self._rig.counts, step))

    def put_row(self, table: str, key: object, row: object) -> None:
        """Puts a row into a table of external or joined state, as another program would."""
        _caused(self._rig.put_row, table, key, row)

    def row(self, table: str, key: object) -> dict[str, Any] | None:
        """Commits, and gives a key's row in a table of external or joined state."""
        return _caused(self._rig.row, table, key)


class HandlerRig:
    """Runs one handler or function. Its `rig` has the steps `input`, `handler` and `output`."""

    def __init__(
        self,
        key: Part,
        handler: Handler[Any, Any, Any, Any] | _messages.Function,
        *,
        state: type | Sequence[str] | None = None,
        options: Callable[[KeyedStream[Any, Any]], KeyedStream[Any, Any]] = lambda keyed: keyed,
        **settings: Unpack[AllButState],
    ):
        """`state` is as for `KeyedStream.process`."""
        job = Job()
        keyed = options(job.read("input", job.input()).key_by(key))
        keyed.process("handler", handler, state=state).write("output", job.output())
        self.rig = Rig(job, **settings)

    def push(self, time: datetime, event: object) -> None:
        """Gives the handler an event at a time. One before the watermark is late."""
        self.rig.push("input", event, time)

    def set_watermark(self, time: datetime) -> None:
        self.rig.set_watermark("input", time)

    def output(self) -> list[Any]:
        """Commits, and takes the output since the last call."""
        return self.rig.output("output")

    def state(self, key: object) -> Any:
        return self.rig.state("handler", key)
