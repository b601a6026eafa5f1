"""A count and a sum per user, with state that fits in memory."""

from .. import inputs
from ..contenders import bare, flink, forebay, malstrom
from ..model import Options, Work
from ..race import Race
from ..report import Report

# A checkpoint of heap state writes every key, so Flink gains from a longer interval.
LONG_COMMIT_SECONDS = 10


def run(options: Options, report: Report) -> None:
    events = options.events or 20_000_000
    path = inputs.events(events, options.users or 1_000_000, per_second=100_000)
    race = Race(Work("totals", "totals", {"--input": path}, events), options)
    one, two, loop, heap = forebay.workers(1), forebay.workers(2), bare.loop(), flink.heap()
    malstroms = [malstrom.workers(1), malstrom.workers(2)]
    race.enter([loop, one, two, *malstroms, heap, flink.rocksdb()])
    race.run(loop, one, two, *malstroms)
    flink.run_both(race)

    results = race.results
    lean = flink.leanest(race, results[heap.name]) if heap.name in results else None
    if lean:
        results[lean.contender.name] = lean

    report.table(race)
    ours = results.get(two.name)
    report.speed(ours, race.fastest("flink"), target=3)
    report.speed(ours, race.fastest("malstrom"), target=2)
    report.speed(results.get(one.name), results.get(loop.name), target=0.5)
    report.speed(ours, results.get(one.name), target=1.6)
    if ours and lean:
        share = ours.peak_mib / lean.peak_mib
        finding = f"{two.name} / {lean.contender.name}: {share:.2f}x the peak memory"
        report.verdict(finding, "at most a third", share <= 1 / 3)

    # Without a peer there is nothing to be fair to.
    if race.chosen(heap):
        relaxed = race.again(f"totals-{LONG_COMMIT_SECONDS}s", LONG_COMMIT_SECONDS)
        relaxed.run(two, heap)
        report.table(relaxed)
        report.speed(relaxed.results.get(two.name), relaxed.fastest("flink"), target=None)


def growth(options: Options, report: Report) -> None:
    """Time at ten times the events and users, with state that fits in memory."""
    two, seconds = forebay.workers(2), []
    for share in (10, 1):
        events = max((options.events or 20_000_000) // share, 1)
        users = max((options.users or 1_000_000) // share, 1)
        path = inputs.events(events, users, per_second=100_000)
        race = Race(Work("growth", "totals", {"--input": path}, events), options)
        race.run(two)
        report.table(race)
        seconds += [result.seconds for result in race.results.values()]
    if seconds:
        times = seconds[1] / seconds[0]
        report.verdict(f"{two.name}: {times:.1f}x the time", "at most 12x", times <= 12)
