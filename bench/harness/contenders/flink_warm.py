"""Flink on a Nexmark query. One JVM warms up and then times its own runs."""

import os
import tempfile
from bisect import bisect_left
from dataclasses import dataclass, replace
from pathlib import Path

from .. import build, inputs, process
from ..model import CACHE, BenchError, Contender, Result, Work
from ..race import HUNG_SECONDS, Race
from . import flink, java

RUNS = 3


@dataclass(frozen=True)
class Session:
    """One JVM's life. Its result has no runs if it was stopped before the first had ended."""

    result: Result
    whole_seconds: float


def heap(mib: int, name: str = "flink-heap") -> Contender:
    return _contender(name, mib, "--backend", "hashmap")


def rocksdb(mib: int) -> Contender:
    return _contender("flink-rocksdb", 1024, "--backend", "rocksdb", "--managed-memory", f"{mib}m")


def sql(mib: int) -> Contender:
    """On heap state. Its windows gather their input in managed memory."""
    managed = ("-Dtaskmanager.memory.managed.size", "512m")
    return _contender("flink-sql", mib, "--backend", "hashmap", "--api", "sql", *managed)


def _contender(name: str, heap_mib: int, *flags: str) -> Contender:
    def prepare(work: Work) -> list[str]:
        return [
            *java.command("flink", heap_mib),
            *("peer.nexmark.Main", *work.arguments()),
            *("--first", str(inputs.first_event(work).inputs["--input"])),
            *("--workers", "2", "--commit-every", f"{work.commit_seconds}s", *flags),
        ]

    return Contender(name, 2, prepare, RUNS)


def run(race: Race, contender: Contender, rival: Session | None = None) -> Session:
    """Checks each timed run's output. It is stopped once it has clearly lost to `rival`."""
    build.announce(f"{race.work.name}: {contender.name}")
    command = [*contender.prepare(race.work), "--runs", str(race.options.runs or contender.runs)]
    limit = HUNG_SECONDS
    if rival:
        command += ["--lost-after", str(1.2 * max(rival.result.times))]
        limit = max(1.5 * rival.whole_seconds, 30)
    inputs.warm(race.work)
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
        folder = Path(name)
        command += ["--output", str(folder), "--state", str(folder / "state")]
        os.sync()
        usage = process.measure(command, race.options.cores, folder / "log", limit)
        if not usage.finished and not rival:
            raise BenchError(f"{contender.name} ran for an hour. Lower --events.")
        times = (folder / "seconds").read_text().split() if (folder / "seconds").exists() else []
        for number in range(len(times)):
            race.check(contender, folder / str(number) / "results")
    runs = [replace(usage, seconds=float(seconds), finished=True) for seconds in times]
    return Session(Result(contender, 0, runs), usage.seconds)


def leanest(race: Race, roomy: Session, roomy_mib: int) -> Result:
    """Bisects for the smallest heap on which heap state keeps 90% of its speed."""
    best = roomy.result

    def suffices(mib: int) -> bool:
        nonlocal best
        try:
            result = run(race, heap(mib, f"flink-heap-{mib}m"), roomy).result
        except process.Crashed as crash:
            if "OutOfMemoryError" not in str(crash):
                raise
            return False
        if not result.runs or result.seconds > roomy.result.seconds / 0.9:
            return False
        best = result
        return True

    sizes = [*flink.SMALLER_HEAPS_MIB, *range(2048, roomy_mib, 1024)]
    bisect_left(sizes, True, key=suffices)
    return best
