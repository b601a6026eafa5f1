"""Nexmark from input to committed output, at half of each query's top rate."""

import fcntl
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import Path
from typing import IO

from .. import build, inputs
from ..contenders import forebay, python
from ..model import CACHE, BenchError, Contender, Options
from ..race import HUNG_SECONDS, Race
from ..report import Report
from . import nexmark_work

COMMIT_MILLIS = 100
# The time of the event that completes a row. A deadline passes with the watermark, 4 s behind.
CAUSES = {
    0: "date_time",
    9: "expires + INTERVAL 4 SECONDS",
    11: "end_time + INTERVAL 4 SECONDS",
    20: "greatest(bid_date_time, auction_date_time)",
}
# This leaves out start-up, and the end of input, which brings a commit forward.
MEASURED_SHARES = (0.2, 0.9)


def run(options: Options, report: Report) -> None:
    events = options.events or 10_000_000
    two = forebay.workers(2, f"{nexmark_work.memory_mib(events)}MiB", runs=1)
    queries = nexmark_work.chosen(options, list(CAUSES))
    Race(nexmark_work.work(queries[0], events), options).enter([two])
    races = nexmark_work.races(queries, events, options)
    print(f"\nnexmark-delay: {events:,} events, a commit every {COMMIT_MILLIS} ms", flush=True)
    for query, race in races.items():
        race.run(two)
        rate = events / race.results[two.name].seconds / 2
        for _ in range(options.runs or 2):
            rows, p50, p99 = _delays(race, two, CAUSES[query], rate)
            finding = (
                f"q{query} at {rate:,.0f} events/s, over {rows:,} rows: "
                f"p50 {p50 * 1000:.0f} ms, p99 {p99 * 1000:.0f} ms"
            )
            report.verdict(finding, f"under {3 * COMMIT_MILLIS} ms", p99 * 1000 < 3 * COMMIT_MILLIS)
    print("Every run gave DuckDB's answer.")


def _delays(race: Race, contender: Contender, cause: str, rate: float) -> tuple[int, float, float]:
    work = race.work
    build.announce(f"{work.name}: at half the top rate")
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
        folder = Path(name)
        command = [
            *("taskset", "--cpu-list", ",".join(map(str, race.options.cores))),
            *(str(build.example(work.job)), *work.flags, "--input", "-", "--format", "jsonl"),
            *("--workers", "2", "--commit-every", f"{COMMIT_MILLIS}ms"),
            *("--memory", f"{nexmark_work.memory_mib(work.events)}MiB"),
            *("--output", str(folder), "--state", str(folder / "state")),
        ]
        files = _appearances(command, work.inputs["--input"], rate, folder)
        race.check(contender, folder / "results")
        facts = {
            "files": files,
            "cause": cause,
            "columns": re.findall(r"\w+_time|expires", cause),
            "start": inputs.NEXMARK_START,
            "speed": rate / inputs.NEXMARK_PER_SECOND,
            "between": [share * work.events / rate for share in MEASURED_SHARES],
        }
        (folder / "facts").write_text(json.dumps(facts))
        script = [python.interpreter("duckdb"), str(nexmark_work.FOLDER / "delays.py")]
        rows, p50, p99 = json.loads(build.call([*script, folder / "facts"])) if files else (0, 0, 0)
    if not rows:
        raise BenchError(f"{work.name} gave no row while its input ran. Raise --events.")
    return rows, p50, p99


def _appearances(command: list[str], events: Path, rate: float, folder: Path) -> dict[str, float]:
    """Feeds the job, and gives the second at which each file of results was first seen."""
    step = max(round(rate / 1000), 1)
    with events.open("rb") as file:
        ends = list(islice(accumulate(map(len, file)), step - 1, None, step))
    ends.append(events.stat().st_size)
    os.sync()
    seen: dict[str, float] = {}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as job,
        ThreadPoolExecutor(1) as thread,
    ):
        assert job.stdin
        began = time.perf_counter()
        feeding = thread.submit(_feed, events, ends, job.stdin, began, step / rate)
        try:
            running = True
            while running and time.perf_counter() < began + HUNG_SECONDS:
                time.sleep(0.005)
                running = job.poll() is None
                with suppress(FileNotFoundError):
                    for name in os.listdir(folder / "results"):
                        seen.setdefault(name, time.perf_counter() - began)
        finally:
            job.kill()
    if job.returncode != 0:
        said = (folder / "log").read_text(errors="replace")[-3000:]
        raise BenchError(f"the job ended with status {job.returncode}:\n{said}")
    feeding.result()
    published = (name for name in seen if name.endswith(".jsonl") and not name.startswith("."))
    return {str(folder / "results" / name): seen[name] for name in published}


def _feed(events: Path, ends: list[int], pipe: IO[bytes], began: float, period: float) -> None:
    """Sends each piece when its last event is due. A job that lags does not move that time."""
    with pipe, events.open("rb") as file:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        sent = 0
        for number, end in enumerate(ends, 1):
            time.sleep(max(began + number * period - time.perf_counter(), 0))
            while sent < end:
                sent += os.sendfile(pipe.fileno(), file.fileno(), sent, end - sent)
