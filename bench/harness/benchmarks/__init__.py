"""Each name that `bench/run` takes, with the benchmarks that it runs."""

from collections.abc import Callable

from ..model import Options
from ..report import Report
from . import (
    beyond_memory,
    go,
    hot_key,
    instructions,
    interval_join,
    kafka,
    limits,
    machines,
    metrics,
    nexmark,
    nexmark_delay,
    python,
    python_kafka,
    s3_requests,
    totals,
    windows,
)

BENCHMARKS: dict[str, list[Callable[[Options, Report], None]]] = {
    "totals": [totals.run],
    "beyond-memory": [beyond_memory.run],
    "limits": [limits.memory, limits.large_state, limits.expiry, totals.growth],
    "limits-memory": [limits.memory],
    "limits-state": [limits.large_state],
    "limits-expiry": [limits.expiry],
    "growth": [totals.growth],
    "hot-key": [hot_key.run],
    "metrics": [metrics.run],
    "windows": [windows.tumbling, windows.sliding, interval_join.run],
    "tumbling": [windows.tumbling],
    "sliding": [windows.sliding],
    "interval-join": [interval_join.run],
    "nexmark": [nexmark.run],
    "nexmark-10s": [nexmark.long_commits],
    "nexmark-sql": [nexmark.sql],
    "nexmark-delay": [nexmark_delay.run],
    "instructions": [instructions.run],
    "kafka": [kafka.throughput, kafka.delay],
    "kafka-speed": [kafka.throughput],
    "kafka-delay": [kafka.delay],
    "python": [python.totals, python.windows],
    "python-totals": [python.totals],
    "python-windows": [python.windows],
    "python-kafka": [python_kafka.run],
    "python-memory": [python.memory],
    "go": [go.run],
    "machines": [machines.speed],
    "s3-requests": [s3_requests.run],
    "rescale": [machines.rescale],
}
