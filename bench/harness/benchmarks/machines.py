"""What `--hosts` costs: speed, bytes between processes, and the time to rescale."""

import itertools
import statistics
from pathlib import Path

from .. import build, inputs, process
from ..contenders import forebay
from ..model import BenchError, Options, Work
from ..race import Race
from ..report import Report
from . import limits

# Processes and the threads of each, in the order in which one state goes through them.
LAYOUTS = [(1, 2), (1, 1), (2, 1), (3, 1), (2, 2), (1, 2)]


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def speed(options: Options, report: Report) -> None:
    """Two processes of one thread against one process of two, on the same two cores."""
    events = options.events or 20_000_000
    path = inputs.events(events, options.users or 1_000_000, per_second=100_000)
    race = Race(Work("machines", "totals", {"--input": path}, events), options)
    threads, processes = forebay.workers(2), forebay.processes(options.cores)
    race.enter([threads, processes])
    race.run(threads, processes)
    report.table(race)
    report.speed(race.results.get(processes.name), race.results.get(threads.name), target=0.8)
    if race.chosen(processes):
        before = loopback_bytes()
        race.trial(processes, None)
        sent, read = (loopback_bytes() - before) / events, path.stat().st_size / events
        print(f"{sent:.0f} bytes exchanged per event, which has {read:.0f} in the input")


def rescale(options: Options, report: Report) -> None:
    """A whole run on 1,000 more events: it opens the state, reads their keys, commits and exits."""
    keys = count = options.users or 20_000_000
    stress = [str(build.example("stress")), "--work", "keys", "--stored", str(keys)]
    with limits.fresh("keys", options) as job:
        places = ["--output", str(job.folder / "output"), "--state", str(job.folder / "state")]

        def run(processes: int, threads: int) -> tuple[float, int]:
            nonlocal count
            count += 1000
            command = [*stress, "--count", str(count), "--at-end", "pause", *places]
            command += ["--workers", str(threads)]
            if processes > 1:
                command = forebay.apart(command, [options.cores] * processes)
            usage = process.measure(command, options.cores, job.folder / "log", 1200)
            if not usage.finished:
                raise BenchError("a run took 20 minutes. Lower --users.")
            return usage.seconds, usage.written_bytes

        run(*LAYOUTS[0])
        print(f"{keys:,} keys in {job.disk()[0] / (1 << 20):,.0f} MiB")
        before = statistics.median(run(*LAYOUTS[0])[0] for _ in range(3))
        for old, new in itertools.pairwise(LAYOUTS):
            seconds, written = run(*new)
            finding = (
                f"{old[0]}x{old[1]} to {new[0]}x{new[1]}: {seconds:.2f} s and "
                f"{written / (1 << 20):,.1f} MiB written, against a restart's {before:.2f} s"
            )
            report.verdict(finding, "within 3x", seconds <= 3 * before)
            before = statistics.median(run(*new)[0] for _ in range(3))
        job.check(max(job.results()), 1 + (count - keys) // 1000)
