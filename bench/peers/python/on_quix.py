"""Quix Streams from one topic to another, exactly once. Its set-up is how many results to await."""

from datetime import datetime
from typing import Any

from common import DELAY_SECONDS, WINDOW_SECONDS, flags, total_row, window_row
from quixstreams import Application, State
from quixstreams.dataframe.windows import Count, Sum
from quixstreams.state.rocksdb import RocksDBOptions


def add(event: dict[str, Any], state: State) -> dict[str, object]:
    count, total = state.get("total", (0, 0))
    count, total = count + 1, total + event["amount"]
    state.set("total", (count, total))
    return total_row(event["user"], count, total)


def event_time(event: dict[str, Any], *_: object) -> int:
    return int(datetime.fromisoformat(event["time"]).timestamp() * 1000)


def report(window: dict[str, int], key: bytes, *_: object) -> dict[str, object]:
    return window_row(key.decode(), window["start"] / 1000, window["count"], window["sum"])


asked = flags()
broker, source = asked.input.removeprefix("kafka://").split("/")
sink = asked.output.rpartition("/")[2]
app = Application(
    broker,
    consumer_group=sink,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=asked.commit_seconds,
    state_dir=asked.state,
    rocksdb_options=RocksDBOptions(compression_type="none"),
    producer_extra_config={"linger.ms": 100, "queue.buffering.max.messages": 1_000_000},
    loglevel="ERROR",
)
if asked.job == "totals":
    rows = app.dataframe(app.topic(source)).apply(add, stateful=True)
else:
    events = app.dataframe(app.topic(source, timestamp_extractor=event_time))
    windows = events.tumbling_window(WINDOW_SECONDS * 1000, DELAY_SECONDS * 1000)
    closed = windows.agg(count=Count(), sum=Sum("amount")).final(closing_strategy="partition")
    rows = closed.apply(report, metadata=True)
rows.to_topic(app.topic(sink))
app.run(count=int(asked.setup), collect=False)
