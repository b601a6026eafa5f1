"""Flink's DataStream API on each of its two state back ends."""

from .. import build
from ..model import Contender, Result, Work
from ..process import Crashed
from ..race import Race
from . import java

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


def _contender(name: str, heap_mib: int, *flags: str) -> Contender:
    def prepare(work: Work) -> list[str]:
        return [
            *java.command("flink", heap_mib),
            *("peer.Main", work.job),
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
