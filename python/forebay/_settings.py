"""How a job is run."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

from . import _native
from ._connectors import Path
from ._errors import UsageError


class AllButState(TypedDict, total=False):
    """A test keeps its state in memory, so there the word is free for a handler's states."""

    input: Path | None
    output: Path | None
    aside: Path | None
    feed: Path | None
    workers: int | None
    hosts: Path | None
    process: int | None
    peer_timeout: timedelta | str | None
    cache: Path | None
    http: int | str | None
    log: Literal["text", "json"] | None
    delay: timedelta | str | None
    commit_every: timedelta | str | None
    memory: int | str | None
    batch_size: int | None
    at_end: Literal["finish", "pause", "follow"] | None
    on_error: Literal["stop", "divert"] | None
    max_late: float | None
    max_rejected: float | None
    output_format: Literal["jsonl", "csv", "parquet", "yson", "yson-binary"] | None
    decimal_scale: int | None
    savepoint: str | None
    keep_commits: timedelta | str | None
    restore: str | int | datetime | None
    existing_output: Literal["refuse", "replace", "append"] | None
    format: str | None
    delimiter: str | None
    encoding: str | None
    time_format: str | None
    time_zone: str | None
    decimal_mark: str | None
    missing: Sequence[str] | None
    include: Sequence[str] | None
    exclude: Sequence[str] | None
    max_record_size: int | str | None
    max_depth: int | None
    backfill: Path | None
    backfill_until: datetime | str | None
    backfill_watermark: datetime | str | None
    post_header: Sequence[str] | None
    post_timeout: timedelta | str | None
    post_concurrency: int | None
    post_batch: int | None
    post_accept: Sequence[int] | None


class Settings(AllButState, total=False):
    """`docs/running.md` explains each under its flag. A time span or size may be text, as there."""

    state: Path | None


def _spelled(name: str, value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, datetime):
        return value.isoformat()
    if name in ("max_late", "max_rejected") and isinstance(value, int | float):
        return f"{value * 100:.10f}%"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def parse(settings: Mapping[str, Any], flags: Sequence[str] = ()) -> _native.Settings:
    """The settings, and then the flags, which override them."""
    spelled = []
    for name, value in settings.items():
        if name not in Settings.__annotations__:
            raise UsageError(
                f"{name} is no setting. There are: {', '.join(Settings.__annotations__)}"
            )
        if value is not None and name != "batch_size":
            for one in value if isinstance(value, list | tuple) else [value]:
                spelled.append(f"--{name.replace('_', '-')}={_spelled(name, one)}")
    return _native.Settings([*spelled, *flags], settings.get("batch_size"))
