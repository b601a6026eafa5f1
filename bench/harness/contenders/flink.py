"""Flink's DataStream API on each of its two state back ends."""

import os
import re
from functools import cache
from pathlib import Path

from .. import build
from ..model import Contender, Result, Work
from ..process import Crashed
from ..race import Race

JVM = (
    "-XX:+UseParallelGC",
    "-XX:+UseTransparentHugePages",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    # Only JDK 25 and later know compact headers.
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseCompactObjectHeaders",
)
SMALLER_HEAPS_MIB = (256, 384, 512, 768, 1024, 1536)


def heap(heap_mib: int = 2048) -> Contender:
    return _contender("flink-heap", heap_mib, "--backend", "hashmap")


def rocksdb() -> Contender:
    return _contender("flink-rocksdb", 1024, "--backend", "rocksdb", "--managed-memory", "2g")


def rocksdb_within(managed_mib: int) -> Contender:
    """For state that outgrows the cache, where whole-file bloom filters would evict each other."""
    return _contender(
        "flink-rocksdb",
        1024,
        *("--backend", "rocksdb", "--managed-memory", f"{managed_mib}m"),
        *("-Dstate.backend.rocksdb.memory.partitioned-index-filters", "true"),
        *("-Dstate.backend.rocksdb.memory.write-buffer-ratio", "0.25"),
    )


@cache
def _java() -> str:
    """`JAVA_HOME`, or else the newest JDK installed, since newer ones run Flink faster."""
    installed = [
        (int(found[1]), str(release.parent))
        for release in Path("/usr/lib/jvm").glob("*/release")
        if (found := re.search(r'JAVA_VERSION="(\d+)', release.read_text()))
    ]
    home = os.environ.get("JAVA_HOME") or max(installed, default=(0, ""))[1]
    java = str(Path(home, "bin", "java")) if home else "java"
    print(f"Flink runs on {build.call([java, '--version']).splitlines()[0]}", flush=True)
    return java


def _contender(name: str, heap_mib: int, *flags: str) -> Contender:
    def prepare(work: Work) -> list[str]:
        return [
            *(_java(), *JVM, f"-Xms{heap_mib}m", f"-Xmx{heap_mib}m", f"-Xmn{heap_mib // 3}m"),
            *("-cp", build.maven("flink"), "peer.Main", work.job),
            *work.arguments(),
            *("--workers", "2", "--commit-every", f"{work.commit_seconds}s"),
            *flags,
        ]

    return Contender(name, 2, prepare)


def run_both(race: Race) -> None:
    """Only the faster back end counts, so RocksDB is stopped once it has clearly lost."""
    race.run(heap())
    on_heap = race.results.get(heap().name)
    race.run(rocksdb(), give_up_after=max(1.5 * on_heap.seconds, 20) if on_heap else None)


def leanest(race: Race, roomy: Result) -> Result:
    """Bisects for the smallest heap on which heap state keeps 90% of its speed."""
    best = roomy
    low, high = 0, len(SMALLER_HEAPS_MIB)
    while low < high:
        middle = (low + high) // 2
        size = SMALLER_HEAPS_MIB[middle]
        contender = _contender(f"flink-heap-{size}m", size, "--backend", "hashmap")
        build.announce(f"{race.work.name}: {contender.name}")
        try:
            usage = race.trial(contender, roomy.startup + roomy.seconds / 0.9)
        except Crashed as crash:
            if "OutOfMemoryError" not in str(crash):
                raise
            usage = None
        if usage and usage.finished:
            best, high = Result(contender, roomy.startup, [usage]), middle
        else:
            low = middle + 1
    return best
