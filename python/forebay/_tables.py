"""Tables in SQLite and PostgreSQL: as sinks, as a step's external state, and for lookups."""

import os
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

from . import _native


@dataclass(frozen=True)
class Table:
    """A table at a `postgres://` or `sqlite://` URL, or in the SQLite file at a path.

    `key` defaults to the primary key, and `columns` to all that are not generated.
    """

    database: str | os.PathLike[str] = field(repr=False)
    name: str
    _: KW_ONLY
    schema: str | None = None
    key: Sequence[str] = ()
    columns: Sequence[str] = ()
    existing_output: Literal["refuse", "replace", "append"] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "database", os.fspath(self.database))
        if isinstance(self.key, str):
            object.__setattr__(self, "key", [self.key])

    def append(self) -> "TableSink":
        """A sink that inserts a row for each event."""
        return TableSink(self, upserts=False, delete_if=None)

    def upsert(self, *, delete_if: str | Callable[[Any], object] | None = None) -> "TableSink":
        """A sink that keeps each key's last row, or deletes it if the event passes `delete_if`."""
        return TableSink(self, upserts=True, delete_if=delete_if)


@dataclass(frozen=True)
class TableSink:
    _kind: ClassVar[str] = "table"
    table: Table
    upserts: bool
    delete_if: str | Callable[[Any], object] | None


class JoinedState:
    """The key's row in a table, to read. A row is a dict, or of the type that the step declared."""

    def __init__(self, row: Callable[[], _native.TableRow], kind: _native.RecordType | None):
        self._row, self._kind = row, kind
        row()

    def get(self) -> Any:
        """A copy of the row, or None."""
        return self._row().get(self._kind)

    def get_or_default(self, default: object) -> Any:
        row = self.get()
        return default if row is None else row


class ExternalState(JoinedState):
    """The key's row in a table that the job owns. Changes reach the table with the commit."""

    def set(self, row: object) -> None:
        """Replaces all columns that the job knows. One that `row` lacks becomes null."""
        self._row().set(row)

    def set_column(self, name: str, value: object) -> None:
        self._row().set_column(name, value)

    def clear(self) -> None:
        """Deletes the row."""
        self._row().clear()
