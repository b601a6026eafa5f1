"""A count and a sum per user and window."""

from .. import inputs
from ..model import Options, Work
from ..report import Report
from .against_flink import compare


def tumbling(options: Options, report: Report) -> None:
    """By default, ten events fall in each window of each user."""
    events = options.events or 20_000_000
    path = inputs.events(events, options.users or 100_000, per_second=100_000)
    work = Work("tumbling", "windows", {"--input": path}, events, ("--tumble", "10s"))
    compare(work, options, report, target=3)


def sliding(options: Options, report: Report) -> None:
    """Each event is in 60 windows. By default, a user has five events to each slide."""
    events = options.events or 3_000_000
    path = inputs.events(events, options.users or 1_000, per_second=5_000)
    flags = ("--length", "1m", "--slide", "1s")
    compare(Work("sliding", "windows", {"--input": path}, events, flags), options, report, target=3)
