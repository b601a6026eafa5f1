"""`totals` with many times more state than memory."""

from .. import inputs
from ..contenders import bare, flink, forebay
from ..model import Options, Work
from ..race import Race
from ..report import Report

BUDGET_MIB = 256
FLINK_LIMIT_SECONDS = 900
# Flink is stopped once it has taken this many times as long, which makes the ratio a lower bound.
CLEAR_LEAD = 2.2


def run(options: Options, report: Report) -> None:
    # Either size implies the other, so that a sixth of the events revisit a user.
    events = options.events or (options.users or 50_000_000) * 6 // 5
    users = options.users or max(events * 5 // 6, 1)
    path = inputs.events(events, users, per_second=100_000, distinct=True)
    race = Race(Work("beyond-memory", "totals", {"--input": path}, events), options)
    two = forebay.workers(2, memory=f"{BUDGET_MIB}MiB", runs=1)
    rocksdb = flink.rocksdb_within(BUDGET_MIB)
    # The bare loop has no budget. It vouches for the results if Flink is stopped.
    loop = bare.loop(runs=1)
    race.enter([loop, two, rocksdb])
    race.run(loop, two)
    ours = race.results.get(two.name)
    race.run(rocksdb, give_up_after=CLEAR_LEAD * ours.seconds if ours else FLINK_LIMIT_SECONDS)

    report.table(race)
    report.speed(ours, race.results.get(rocksdb.name), target=2)
    if ours:
        finding = f"{two.name}: {ours.peak_mib:,.0f} MiB at its peak"
        report.verdict(finding, f"under {2 * BUDGET_MIB} MiB", ours.peak_mib < 2 * BUDGET_MIB)

        tenth = inputs.events(max(events // 10, 1), max(users // 10, 1), 100_000, distinct=True)
        small = Race(Work("a tenth", "totals", {"--input": tenth}, events // 10), options)
        small.run(two)
        growth = ours.seconds / small.results[two.name].seconds
        finding = f"{two.name}: {growth:.1f}x the time of a tenth of the events and users"
        report.verdict(finding, "at most 12x", growth <= 12)
