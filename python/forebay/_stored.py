"""Committed state, read without the job's code."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from . import _native


class StoredState:
    """One commit of a job's state. Reading it is safe beside the running job.

    `place` is the job's `--state`. `at` names a savepoint, or a kept commit by number or time; by
    default it is the last commit. All reads see that one commit. If the job has deleted it
    meanwhile, they may raise `PassingError`: open the state again.

    A record comes as a dict and an enum's member as its value, so none of the job's classes is
    needed. See `docs/state-tools.md`.
    """

    def __init__(self, place: str | os.PathLike[str], *, at: str | int | None = None) -> None:
        self._state = _native.StoredState(os.fspath(place), None if at is None else str(at))

    @property
    def epoch(self) -> int:
        """The commit's number."""
        return self._state.epoch()

    @property
    def time(self) -> datetime:
        """When the commit was made."""
        return self._state.time()

    def get(self, step: str, key: Any, *, state: str = "state") -> Any:
        """One state of one key, or None if it is empty. A list is a list, and a map a dict."""
        return self._state.get(step, state, key)

    def scan(self, step: str, *, state: str = "state") -> Iterator[tuple[Any, Any]]:
        """Each key that has this state, with what `get` gives for it, in no useful order."""
        return self._state.scan(step, state)

    def describe_key(self, step: str, key_as_typed: str) -> str | None:
        """All of a key's values, expiries and timers, as the JSON of `forebay state get`."""
        return self._state.describe_key(step, key_as_typed)
