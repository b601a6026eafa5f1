"""`totals` in Go, whose handler runs in companion processes, against Flink on RocksDB."""

import os
from functools import cache
from pathlib import Path

from .. import build, inputs
from ..contenders import flink
from ..model import CACHE, ROOT, Contender, Options, Work
from ..race import Race
from ..report import Report


@cache
def program(job: str) -> Path:
    build.announce(f"building the worker, and {job} in Go")
    build.call(["cargo", "build", "--quiet", "--release", "-p", "forebay-cli"])
    build.call(["go", "build", "-o", CACHE / "go" / job, f"./examples/{job}"], ROOT / "go")
    return CACHE / "go" / job


def prepare(work: Work) -> list[str]:
    return [
        *("env", f"PATH={ROOT / 'target' / 'release'}:{os.environ['PATH']}"),
        *(str(program(work.job)), *work.arguments()),
        *("--workers", "2", "--commit-every", f"{work.commit_seconds}s"),
    ]


def run(options: Options, report: Report) -> None:
    events = options.events or 5_000_000
    path = inputs.events(events, options.users or 1_000_000, per_second=100_000)
    race = Race(Work("go-totals", "totals", {"--input": path}, events), options)
    ours, rocksdb = Contender("forebay-go", 2, prepare, runs=3), flink.rocksdb()
    race.enter([ours, rocksdb])
    race.run(ours, rocksdb)
    report.table(race)
    report.speed(race.results.get(ours.name), race.results.get(rocksdb.name), 1, rocksdb.name)
