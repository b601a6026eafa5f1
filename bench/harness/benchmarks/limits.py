"""How cost follows size, on the jobs of the `stress` example. Each result is checked."""

import os
import statistics
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .. import build, process
from ..model import CACHE, BenchError, Options, Usage
from ..report import Report

BUDGET_MIB = 256
HUNG_SECONDS = 1200


@dataclass(frozen=True)
class Stress:
    """One job on one state folder, over any number of runs."""

    work: str
    folder: Path
    options: Options

    def run(self, count: int, *flags: str, memory_mib: int = BUDGET_MIB) -> Usage:
        command = [
            str(build.example("stress")),
            *("--work", self.work, "--count", str(count), "--workers", "2"),
            *("--memory", f"{memory_mib}MiB", *flags),
            *("--output", str(self.folder / "output"), "--state", str(self.folder / "state")),
        ]
        os.sync()
        usage = process.measure(command, self.options.cores, self.folder / "log", HUNG_SECONDS)
        if not usage.finished:
            raise BenchError(f"{self.work} ran for {HUNG_SECONDS} s. Lower --events.")
        return usage

    def results(self) -> list[int]:
        files = (self.folder / "output" / "results").glob("*.jsonl")
        return [int(line) for file in files for line in file.read_text().split()]

    def check(self, found: int, expected: int) -> None:
        if found != expected:
            raise BenchError(f"{self.work} gave {found}, and not {expected}, so nothing counts.")

    def disk(self) -> tuple[int, int]:
        """The state folder's bytes and files."""
        sizes = []
        for folder, _, names in os.walk(self.folder / "state"):
            for name in names:
                with suppress(FileNotFoundError):
                    sizes.append(Path(folder, name).stat().st_size)
        return sum(sizes), len(sizes)


@contextmanager
def fresh(work: str, options: Options) -> Iterator[Stress]:
    build.announce(f"limits: {work}")
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
        yield Stress(work, Path(name), options)


def memory(options: Options, report: Report) -> None:
    """Peak memory when one kind of thing far outgrows the budget."""
    count = options.events or 20_000_000
    entries = count // 2
    works = {
        "timers": (count, -(-count // 1000)),
        "buffer": (count, count),
        "list": (entries, entries * (entries - 1) // 2),
        "slow-sink": (entries, entries),
    }
    for work, (events, expected) in works.items():
        if options.only and work not in options.only:
            continue
        with fresh(work, options) as job:
            usage = job.run(events)
            job.check(sum(job.results()), expected)
        finding = (
            f"{work}, {events:,}: {usage.seconds:.1f} s, {usage.peak_mib:,.0f} MiB at the peak"
        )
        report.verdict(finding, f"under {2 * BUDGET_MIB} MiB", usage.peak_mib < 2 * BUDGET_MIB)


def large_state(options: Options, report: Report) -> None:
    """A restart, and commits of 1,000 changed keys, at two sizes of state."""
    large = options.users or 50_000_000
    hot_events, restarts, commits = 2_000_000, [], []
    for keys in (max(large // 100, 1000), large):
        with fresh("keys", options) as job:
            flags = ("--stored", str(keys), "--at-end", "pause")
            job.run(keys, *flags)
            # A whole run on one more event: it opens the state, reads a key, commits and exits.
            seconds = [job.run(keys + more, *flags).seconds for more in range(1, 6)]
            before, total = last_commit(job), keys + 5 + hot_events
            usage = job.run(total, *flags, "--commit-every", "10ms")
            count = last_commit(job) - before
            job.check(max(job.results()), 1 + len(range(-(-keys // 1000) * 1000, total, 1000)))
        restarts.append(statistics.median(seconds))
        commits.append(usage.written_bytes / count)
        print(
            f"{keys:,} keys: a restart takes {restarts[-1]:.2f} s, and "
            f"a commit writes {commits[-1] / 1024:,.0f} KiB (the mean of {count})",
            flush=True,
        )
    restart, commit = restarts[1] / restarts[0], commits[1] / commits[0]
    report.verdict(f"restart: {restart:.2f}x the time at 100x the keys", "3x", restart <= 3)
    report.verdict(f"commit: {commit:.2f}x the bytes at 100x the keys", "3x", commit <= 3)


def last_commit(job: Stress) -> int:
    return max(int(path.name) for path in (job.folder / "state" / "commits").glob("[0-9]*"))


def expiry(options: Options, report: Report) -> None:
    """The cost of expiring beside entries that stay, and disk use over a long run."""
    count, cpu = (options.events or 20_000_000) // 4, []
    # By default the first size fits in memory, and the others spill.
    for stored in (count // 100, count * 2 // 5, count * 4):
        with fresh("expiry", options) as job:
            flags = ("--stored", str(stored), "--at-end", "pause")
            job.run(stored, *flags)
            cpu.append(job.run(stored + count, *flags).cpu_seconds)
        print(f"{count:,} expiries beside {stored:,} lasting entries: {cpu[-1]:.1f} CPU s")
    cost = cpu[2] / cpu[1]
    report.verdict(f"expiry: {cost:.2f}x the CPU beside 10x the entries", "2x", cost <= 2)

    # In so little memory, every entry passes through the LSM store before it expires.
    with fresh("expiry", options) as job:
        samples, done = [job.disk()], threading.Event()

        def watch() -> None:
            while not done.wait(0.2):
                samples.append(job.disk())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            job.run(count // 2, "--at-end", "pause", memory_mib=32)
        finally:
            done.set()
            watcher.join()
    half = len(samples) // 2
    for index, (what, unit) in enumerate((("MiB on disk", 1 << 20), ("files", 1))):
        early, late = (
            max(sample[index] for sample in part or samples) / unit
            for part in (samples[:half], samples[half:])
        )
        finding = (
            f"long run: at most {early:,.0f} {what} in its first half, {late:,.0f} in its second"
        )
        report.verdict(finding, "within 1.5x", late <= 1.5 * early)
