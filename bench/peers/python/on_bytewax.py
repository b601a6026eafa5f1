"""Bytewax with recovery on. Its set-up is the number of processes."""

import os
import socket
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from common import DELAY_SECONDS, WINDOW_SECONDS, flags, results_in, total_row, window_row

EPOCH = datetime.fromtimestamp(0, UTC)
Total = tuple[int, int]


class Totals(op.StatefulBatchLogic):  # type: ignore[misc]
    """Takes all of a key's amounts in a batch at once, which is faster than `fold_final`."""

    def __init__(self, stored: Total | None):
        self.count, self.sum = stored or (0, 0)

    def on_batch(self, amounts: list[int]) -> tuple[Iterable[Total], bool]:
        self.count += len(amounts)
        self.sum += sum(amounts)
        return (), self.RETAIN

    def on_eof(self) -> tuple[Iterable[Total], bool]:
        return [self.snapshot()], self.DISCARD

    def snapshot(self) -> Total:
        return self.count, self.sum


def amounts(lines: list[str]) -> list[tuple[str, int]]:
    return [(event["user"], event["amount"]) for event in map(orjson.loads, lines)]


def timed_amounts(lines: list[str]) -> list[tuple[str, tuple[datetime, int]]]:
    return [
        (event["user"], (datetime.fromisoformat(event["time"]), event["amount"]))
        for event in map(orjson.loads, lines)
    ]


def totals(lines: Any) -> Any:
    keyed = op.stateful_batch("totals", op.flat_map_batch("parse", lines, amounts), Totals)
    return op.map("rows", keyed, lambda it: total_row(it[0], *it[1]))


def windows(lines: Any) -> Any:
    # A clock that stands still keeps the watermark to the data, so that no event is dropped.
    clock = EventClock(
        lambda timed: timed[0], timedelta(seconds=DELAY_SECONDS), lambda: EPOCH, lambda _: None
    )
    folded = fold_window(
        "windows",
        op.flat_map_batch("parse", lines, timed_amounts),
        clock,
        TumblingWindower(timedelta(seconds=WINDOW_SECONDS), EPOCH),
        lambda: (0, 0),
        lambda total, timed: (total[0] + 1, total[1] + timed[1]),
        lambda total, other: (total[0] + other[0], total[1] + other[1]),
        ordered=False,
    )
    return op.map(
        "rows", folded.down, lambda it: window_row(it[0], it[1][0] * WINDOW_SECONDS, *it[1][1])
    )


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


asked, flow = flags(), Dataflow("peer")
lines = op.input("lines", flow, FileSource(asked.input, batch_size=20_000))
rows = totals(lines) if asked.job == "totals" else windows(lines)
text = op.map("text", rows, lambda row: ("all", orjson.dumps(row).decode()))
op.output("results", text, FileSink(results_in(asked.output) / "rows.jsonl"))

processes = int(asked.setup)
asked.state.mkdir()
init_db_dir(asked.state, processes)
addresses = [free_address() for _ in range(processes)] if processes > 1 else None
child = os.fork() if addresses else None
cli_main(
    flow,
    process_id=None if child is None else int(child == 0),
    addresses=addresses,
    epoch_interval=timedelta(seconds=asked.commit_seconds),
    recovery_config=RecoveryConfig(asked.state, timedelta(0)),
)
if child:
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
