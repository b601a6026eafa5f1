"""The built-in sources and sinks for files, standard output and HTTP."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, ClassVar, Literal, TypeAlias

if TYPE_CHECKING:
    from ._sources import Source
    from .kafka import KafkaSource

Path: TypeAlias = str | os.PathLike[str]
Readable: TypeAlias = "Files | StandardInput | KafkaSource | Backfill | Source"


@dataclass(frozen=True)
class Files:
    """A file, every file under a folder, or standard input if the path is `-`.

    What is not set here comes from the settings, and else is worked out from the file. `live`
    follows the files as logs that are being written. See `docs/files.md`.
    """

    _kind: ClassVar[str] = "files"
    path: Path
    _: KW_ONLY
    live: bool = False
    format: Literal["csv", "tsv", "jsonl", "json", "text", "parquet", "yson"] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    time_format: str | None = None
    time_zone: str | None = None
    decimal_mark: str | None = None
    missing: Sequence[str] | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    max_record_size: int | None = None
    max_depth: int | None = None

    def __post_init__(self) -> None:
        for name in ("missing", "include", "exclude"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])


@dataclass(frozen=True)
class StandardInput:
    _kind: ClassVar[str] = "input"
    live: bool


@dataclass(frozen=True)
class StandardOutput:
    _kind: ClassVar[str] = "output"


@dataclass(frozen=True)
class Backfill:
    """Reads `history` to its end, and then `live`. See `docs/connectors.md`.

    With `until`, the events before that time come from the history, and the rest from `live`.
    Without, both are read whole, and the watermark waits for `live` beyond `watermark_up_to`.
    """

    _kind: ClassVar[str] = "backfill"
    history: Readable
    live: Readable
    _: KW_ONLY
    until: datetime | None = None
    watermark_up_to: datetime | None = None


@dataclass(frozen=True)
class FileSink:
    """Writes files named `part-*` to a folder, exactly once."""

    _kind: ClassVar[str] = "files"
    folder: Path
    format: Literal["jsonl", "csv", "parquet", "yson", "yson-binary", "text"] = "jsonl"
    _: KW_ONLY
    decimal_scale: int | None = None


@dataclass(frozen=True)
class Stdout:
    """Prints committed results, one a line. As `text`, a str is printed as it is."""

    _kind: ClassVar[str] = "stdout"
    format: Literal["jsonl", "text"] = "jsonl"


@dataclass(frozen=True)
class HttpSink:
    """Posts each committed result as JSON, at least once, with an idempotency key.

    See `docs/connectors.md`.
    """

    _kind: ClassVar[str] = "http"
    url: str = field(repr=False)
    _: KW_ONLY
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    key_header: str = "Idempotency-Key"
    timeout: timedelta = timedelta(seconds=30)
    concurrency: int = 1
    batch: int | None = None
    accept: Sequence[int] = ()
