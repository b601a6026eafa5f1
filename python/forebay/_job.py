"""The start of every chain: a job, what it reads, and how it runs."""

import dataclasses
import functools
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, NoReturn, TypeAlias, TypeVar, Unpack, overload

from . import _native, _running, _settings, _sources, _types
from ._connectors import Backfill, Files, Readable, StandardInput, StandardOutput
from ._errors import Error, UsageError
from ._plan import Plan, Run
from ._settings import Settings
from ._stream import Stream
from ._summary import Summary
from .kafka import KafkaSource, Message

T = TypeVar("T")

Schema: TypeAlias = Mapping[str, Any]
_MOST_WORKERS = 128


@dataclasses.dataclass
class _ArrowSource:
    _kind = "arrow"
    table: object


class Job:
    """A job being described. Each chain of steps starts with `read`, `from_list` or `from_arrow`.

    It can be run any number of times.
    """

    def __init__(self) -> None:
        self._plan = Plan()
        self._source_types: dict[str, Any] = {}
        self._reads_input = False

    def input(self, *, live: bool = False) -> StandardInput:
        """What the `input` setting names: a file, a folder, a URL, or `-` for standard input."""
        return StandardInput(live)

    def output(self) -> StandardOutput:
        """What the `output` setting names: a URL, or a folder for each step. Without, it prints."""
        return StandardOutput()

    @overload
    def read(self, name: str, source: Readable, schema: type[T]) -> Stream[T]: ...
    @overload
    def read(self, name: str, source: Readable, schema: Schema | None = None) -> Stream[Any]: ...
    def read(self, name: str, source: Readable, schema: Any = None) -> Stream[Any]:
        """Starts a stream from a source, whose positions are stored under `name`.

        Its records are read as `schema`: a dataclass, NamedTuple or TypedDict, a dict of fields and
        their types, or `str` for lines. Without, they are dicts of what the format says.
        """
        if not isinstance(source, Files | StandardInput | KafkaSource | Backfill | _sources.Source):
            raise UsageError(
                f"step {name!r}: a {type(source).__name__} is no source. "
                "Use Files for a path, from_list for values, and from_arrow for a table"
            )
        self._reads_input |= isinstance(source, StandardInput)
        if isinstance(source, KafkaSource) and source.messages:
            return self._source(name, lambda: source, schema, lambda: Message, rebuilds=False)
        return self._source(name, lambda: source, schema, lambda: schema)

    @overload
    def from_list(self, name: str, items: Iterable[T]) -> Stream[T]: ...
    @overload
    def from_list(self, name: str, items: Iterable[Any], schema: type[T] | Schema) -> Stream[T]: ...
    def from_list(self, name: str, items: Iterable[Any], schema: Any = None) -> Stream[Any]:
        """Starts a stream from any iterable, as one partition.

        A run that resumes skips as many items as were committed, so they must be the same again.
        """

        def found() -> Any:
            return schema or (_types.common_type(items) if isinstance(items, Sequence) else None)

        source = _sources.ReadOnce(items) if isinstance(items, Iterator) else items
        are_made = (
            isinstance(items, Sequence)
            and isinstance(schema, type)
            and all(type(item) is schema for item in items)
        )
        return self._source(
            name, lambda: _sources.Items(source), schema, found, rebuilds=not are_made
        )

    @overload
    def from_arrow(self, name: str, table: object, schema: type[T]) -> Stream[T]: ...
    @overload
    def from_arrow(self, name: str, table: object, schema: Schema | None = None) -> Stream[Any]: ...
    def from_arrow(self, name: str, table: object, schema: Any = None) -> Stream[Any]:
        """Starts a stream from the rows of a pandas, Polars or Arrow table, as `from_list` does."""
        if not hasattr(table, "__arrow_c_stream__"):
            raise UsageError(f"step {name!r}: a {type(table).__name__} has no __arrow_c_stream__")

        found = schema
        if not isinstance(table, Sized):
            table = _sources.ReadOnce(table)
        elif schema is None:
            # Here and not in the workers, since Polars hangs in a fork.
            found = _types.arrow_types(_native.arrow_columns(table))
        return self._source(name, lambda: _ArrowSource(table), schema, lambda: found)

    def _source(
        self,
        name: str,
        source: Callable[[], object],
        kind: Any,
        found: Callable[[], Any],
        *,
        rebuilds: bool = True,
    ) -> Stream[Any]:
        # The engine sets a record's fields and calls none of its code.
        initialized = kind if rebuilds and hasattr(kind, "__post_init__") else ()

        def add(run: Run) -> list[int]:
            return run.builder.read(
                name,
                _sources.adapted(source(), initialized),
                _native.RecordType(_types.outline(kind)),
            )

        _types.outline(kind)
        stream = Stream[Any](self, (self._plan.append(name, [], add), 0), functools.cache(found))
        self._source_types[name] = kind if rebuilds else None
        if initialized:
            return stream.map(f"{name}/init", dataclasses.replace).with_schema(kind)
        return stream

    def rename_step(self, old: str, new: str) -> None:
        """Gives what is stored under the name `old` to the step now named `new`."""
        self._plan.append(None, [], lambda run: run.builder.rename_step(old, new))

    def drop_step(self, name: str) -> None:
        """Deletes what is stored for a step that the job no longer has."""
        self._plan.append(None, [], lambda run: run.builder.drop_step(name))

    def drop_state(self, step: str, state: str) -> None:
        """Deletes a state that its step no longer has."""
        self._plan.append(None, [], lambda run: run.builder.drop_state(step, state))

    def migrate(self, step: str, state: str, label: str, convert: Callable[[Any], object]) -> None:
        """Converts every stored value of a state, once, when the job starts.

        `convert` gets dicts in place of dataclasses, whose classes may be gone. A step's only state
        is named `state`. The `label` is stored, to record that this migration is done.
        """
        self._plan.append(None, [], lambda run: run.builder.migrate(step, state, label, convert))

    def run(
        self, *, control: _running.Control | None = None, **settings: Unpack[Settings]
    ) -> Summary:
        """Runs the job to its end, by default in this process alone. Ctrl-C pauses it.

        Notices go to the logger `forebay`. A failure raises an `Error`.
        """
        parsed = _settings.parse(settings)
        if self._reads_input and settings.get("input") is None:
            raise UsageError(
                "there is nothing to read. Pass input= to run, or call main in its place, "
                "which reads --input from the command line"
            )
        return _running.run(
            self._plan, parsed, parsed.workers or 1, control or _running.Control(), as_program=False
        )

    def main(self, flags: Sequence[str] | None = None, **defaults: Unpack[Settings]) -> NoReturn:
        """Runs the job as the whole program, with the standard flags, and exits.

        SIGINT and SIGTERM pause it. The status is 1 if it fails, and 2 if its flags or steps are
        wrong. For flags of its own, see `Program`.
        """
        self._main(flags, defaults, {})

    def _main(
        self, flags: Sequence[str] | None, defaults: Settings, own: Mapping[str, str]
    ) -> NoReturn:
        flags = sys.argv[1:] if flags is None else flags
        if "--help" in flags or "-h" in flags:
            print(f"usage: {os.path.basename(sys.argv[0])} [options]\n\n{_native.Settings.help()}")
            sys.exit(0)
        parsed = None
        try:
            parsed = _settings.parse(defaults, flags)
            for name, value in own.items():
                parsed = parsed.must_agree(name, value)
            workers = parsed.workers or min(_cores(), _MOST_WORKERS)
            _running.run(self._plan, parsed, workers, _running.Control(), as_program=True)
        except Error as error:
            cause = error.__cause__
            trace = None if cause is None else "".join(traceback.format_exception(cause))
            if parsed and parsed.logs_json:
                parsed.log_error(str(error), isinstance(error, UsageError), trace)
            else:
                print(f"{trace or ''}error: {error}", file=sys.stderr)
            sys.exit(2 if isinstance(error, UsageError) else 1)
        sys.exit(0)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
