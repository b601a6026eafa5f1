"""The input that several examples share."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import forebay


@dataclass(slots=True)
class Event:
    id: int
    time: datetime
    user: str
    item: str | None
    amount: int


def read_events(job: forebay.Job) -> forebay.Stream[Event]:
    """The events of `--input`, which may be up to five seconds out of order."""
    return job.read("events", job.input(), Event).event_time("time", timedelta(seconds=5))
