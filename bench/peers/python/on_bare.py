"""A loop of `json.loads` and a dict, with no durability."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime

from common import WINDOW_SECONDS, flags, results_in, total_row, window_row


def totals(lines: Iterable[str], every_event: bool) -> Iterator[dict[str, object]]:
    by_user: dict[str, list[int]] = {}
    for line in lines:
        event = json.loads(line)
        total = by_user.get(event["user"])
        if total is None:
            total = by_user[event["user"]] = [0, 0]
        total[0] += 1
        total[1] += event["amount"]
        if every_event:
            yield total_row(event["user"], *total)
    if not every_event:
        yield from (total_row(user, *total) for user, total in by_user.items())


def windows(lines: Iterable[str]) -> Iterator[dict[str, object]]:
    by_window: dict[tuple[str, float], list[int]] = {}
    for line in lines:
        event = json.loads(line)
        key = event["user"], datetime.fromisoformat(event["time"]).timestamp() // WINDOW_SECONDS
        total = by_window.get(key)
        if total is None:
            total = by_window[key] = [0, 0]
        total[0] += 1
        total[1] += event["amount"]
    for (user, number), total in by_window.items():
        yield window_row(user, number * WINDOW_SECONDS, *total)


asked = flags()
with open(asked.input) as lines, open(results_in(asked.output) / "rows.jsonl", "w") as out:
    rows = totals(lines, asked.every_event) if asked.job == "totals" else windows(lines)
    out.writelines(json.dumps(row) + "\n" for row in rows)
