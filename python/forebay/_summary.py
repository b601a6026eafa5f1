"""The closing account of a run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._errors import UsageError


@dataclass(frozen=True)
class Counts:
    """What became of a step's input, over all runs of its state.

    For a source, `read == published + filtered + late + rejected`.
    """

    read: int
    published: int
    filtered: int
    late: int
    rejected: int
    written: int
    timers_cut_off: int
    needed_delay: timedelta | None


class Summary:
    """The account of a job as of a run's last commit. It prints as a few lines for people."""

    def __init__(self, native: _native.Summary):
        self._native = native
        self.outcome: Literal["finished", "paused", "already_finished"] = native.outcome()
        aside = native.aside()
        self.aside = aside if aside is None or aside.startswith("s3://") else Path(aside)
        """The folder or URL that holds `late/` and `rejected/`, if anything was set aside."""

    def __repr__(self) -> str:
        return self._native.text()

    def counts(self, step: str) -> Counts:
        counts = self._native.counts(step)
        if counts is None:
            raise KeyError(step)
        return Counts(*counts)

    def late(self) -> Iterator[dict[str, Any]]:
        """The records that were set aside as late, each with its place."""
        return self._set_aside("late")

    def rejected(self) -> Iterator[dict[str, Any]]:
        """The records that were set aside as bad, each with its place and cause."""
        return self._set_aside("rejected")

    def _set_aside(self, folder: str) -> Iterator[dict[str, Any]]:
        if isinstance(self.aside, str):
            raise UsageError(
                f"the {folder} records are on S3. Read {self.aside}/{folder} with a job of its own"
            )
        for part in sorted((self.aside / folder).glob("part-*.jsonl")) if self.aside else ():
            with part.open("rb") as lines:
                yield from map(json.loads, lines)
