"""Stateful stream processing in a library and a folder.

Write a function that sees one event and that key's state. Forebay makes it durable, exactly-once,
event-time aware and parallel. Start at `Job`, `Stream` and `Handler`. See `docs/python.md`.
"""

from . import aggregate, kafka, sketch
from ._connectors import Backfill, Files, FileSink, HttpSink, Stdout
from ._errors import (
    Error,
    InputError,
    OutputError,
    PassingError,
    RefusedError,
    StateError,
    UsageError,
)
from ._handlers import Batch, BroadcastHandler, Context, Handler, Output, Transform, WorkerHandler
from ._job import Job
from ._keyed import KeyedStream
from ._memory import MemorySink
from ._messages import (
    BatchFunction,
    Message,
    OutputCollector,
    RowFunction,
    RuntimeContext,
    StateAccessor,
    TimerMessage,
    Visit,
)
from ._outside import Policy
from ._program import Program, parse_duration
from ._records import Attempt, Failed, Frequent, Left, Revision, Right, Timer, Window, WorkerInfo
from ._running import Control
from ._settings import Settings
from ._sinks import PartId, Sink, SinkContext
from ._sources import Records, Source
from ._state import BroadcastState, ExpiringMap, ListState, MapState, ValueState, WorkerList
from ._stored import StoredState
from ._stream import Feedback, Stream, Watermark
from ._summary import Counts, Summary
from ._tables import ExternalState, JoinedState, Table
from ._windows import WindowedStream, Windows

__all__ = [
    "Attempt",
    "Backfill",
    "Batch",
    "BatchFunction",
    "BroadcastHandler",
    "BroadcastState",
    "Context",
    "Control",
    "Counts",
    "Error",
    "ExpiringMap",
    "ExternalState",
    "Failed",
    "Feedback",
    "FileSink",
    "Files",
    "Frequent",
    "Handler",
    "HttpSink",
    "InputError",
    "Job",
    "JoinedState",
    "KeyedStream",
    "Left",
    "ListState",
    "MapState",
    "MemorySink",
    "Message",
    "Output",
    "OutputCollector",
    "OutputError",
    "PartId",
    "PassingError",
    "Policy",
    "Program",
    "Records",
    "RefusedError",
    "Revision",
    "Right",
    "RowFunction",
    "RuntimeContext",
    "Settings",
    "Sink",
    "SinkContext",
    "Source",
    "StateAccessor",
    "StateError",
    "Stdout",
    "StoredState",
    "Stream",
    "Summary",
    "Table",
    "Timer",
    "TimerMessage",
    "Transform",
    "UsageError",
    "ValueState",
    "Visit",
    "Watermark",
    "Window",
    "WindowedStream",
    "Windows",
    "WorkerHandler",
    "WorkerInfo",
    "WorkerList",
    "aggregate",
    "kafka",
    "parse_duration",
    "sketch",
]
