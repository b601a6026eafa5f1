"""Committed results in memory, as Python values or as a table."""

import importlib
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from . import _native

T = TypeVar("T")


class MemorySink(Generic[T]):
    """A sink that keeps committed results in memory. It is exactly once for as long as it lives.

    It is an Arrow stream, so `polars.DataFrame(sink)` and `pyarrow.table(sink)` work.
    """

    _kind: ClassVar[str] = "memory"

    def __init__(self) -> None:
        self._collected = _native.Collected()
        self._columns: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self._collected)

    def __iter__(self) -> Iterator[T]:
        return iter(self._collected.events(False))

    def __repr__(self) -> str:
        return f"<forebay.MemorySink of {len(self)} results>"

    def take(self) -> list[T]:
        """Removes the results so far, and returns them."""
        return self._collected.events(True)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._collected.export([] if len(self) else self._columns)

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`."""
        return importlib.import_module("pyarrow").table(self)

    def to_polars(self) -> Any:
        """A `polars.DataFrame`."""
        return importlib.import_module("polars").DataFrame(self)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. It needs pyarrow too."""
        return self.to_arrow().to_pandas()
