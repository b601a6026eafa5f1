"""Two streams joined by user, the right event 0 to 10 seconds after the left."""

from .. import inputs
from ..model import Options, Work
from ..report import Report
from .against_flink import compare


def run(options: Options, report: Report) -> None:
    """By default, a left event has one match on average."""
    events = options.events or 3_000_000
    users = options.users or 100_000
    files = {
        "--input": inputs.events(events, users, per_second=10_000, seed=1),
        "--right": inputs.events(events, users, per_second=10_000, seed=2),
    }
    compare(Work("interval-join", "interval_join", files, 2 * events), options, report, target=3)
