"""The flags and the output rows that the peers in Python share."""

import argparse
from datetime import UTC, datetime
from pathlib import Path

WINDOW_SECONDS = 10
DELAY_SECONDS = 5


def flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("job", choices=["totals", "windows"])
    parser.add_argument("--input")
    parser.add_argument("--output")
    parser.add_argument("--state", type=Path)
    parser.add_argument("--tumble", choices=[f"{WINDOW_SECONDS}s"])
    parser.add_argument("--every-event", action="store_true")
    parser.add_argument("--commit-seconds", type=int)
    parser.add_argument("--setup", help="one of the peer's own")
    return parser.parse_args()


def results_in(output: str) -> Path:
    folder = Path(output, "results")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def total_row(user: str, count: int, total: int) -> dict[str, object]:
    return {"user": user, "count": count, "sum": total}


def window_row(user: str, start: float, count: int, total: int) -> dict[str, object]:
    return {
        "user": user,
        "start": datetime.fromtimestamp(start, UTC).isoformat(),
        "end": datetime.fromtimestamp(start + WINDOW_SECONDS, UTC).isoformat(),
        "count": count,
        "sum": total,
    }
