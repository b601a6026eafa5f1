"""Nexmark: two workers against the faster of Flink's back ends, query by query."""

import statistics

from ..contenders import flink_warm, forebay
from ..model import Options, Result
from ..race import Race
from ..report import Report
from . import nexmark_work
from .totals import LONG_COMMIT_SECONDS

MEAN_TARGET, LEAST_TARGET, MEMORY_TARGET = 5, 2, 1 / 4
# A state back end has nothing to do in these.
STATELESS = (0, 1, 2)
IN_SQL = (0, 1, 2, 3, 5, 7, 8, 11, 20)
OURS, HEAP, ROCKSDB = "forebay-2", "flink-heap", "flink-rocksdb"


def run(options: Options, report: Report, commit_seconds: int = 1) -> None:
    events = options.events or 5_000_000
    mib = nexmark_work.memory_mib(events)
    two = forebay.workers(2, f"{mib}MiB")
    heap, rocksdb = flink_warm.heap(mib), flink_warm.rocksdb(mib)
    queries = nexmark_work.chosen(options)
    Race(nexmark_work.work(queries[0], events), options).enter([two, heap, rocksdb])
    races = nexmark_work.races(queries, events, options, commit_seconds)

    print(f"\nnexmark: {events:,} events, a commit every {commit_seconds} s")
    print("Each column has median seconds, their spread, and peak MiB.")
    print(_row("query", "rows", OURS, HEAP, ROCKSDB, "ratio"), flush=True)
    ratios: dict[int, float] = {}
    on_heap: dict[int, flink_warm.Session] = {}
    for query, race in races.items():
        race.run(two)
        if race.chosen(heap):
            on_heap[query] = flink_warm.run(race, heap)
            race.results[HEAP] = on_heap[query].result
        cells = {name: _cell(result) for name, result in race.results.items()}
        if race.chosen(rocksdb) and not (query in STATELESS and race.chosen(heap)):
            result = flink_warm.run(race, rocksdb, on_heap.get(query)).result
            cells[ROCKSDB] = _cell(result) if result.runs else "stopped"
            if result.runs:
                race.results[ROCKSDB] = result
        if (ours := race.results.get(OURS)) and (theirs := race.fastest("flink")):
            ratios[query] = theirs.seconds / ours.seconds
            report.record(race.work.name, "flink", ratios[query])
        rows = f"{int(race.digests['duckdb'].split()[0]):,}"
        figures = (cells.get(name, "") for name in (OURS, HEAP, ROCKSDB))
        ratio = f"{ratios[query]:.2f}x" if query in ratios else ""
        print(_row(f"q{query}", rows, *figures, ratio), flush=True)
    print("Every finished run gave DuckDB's answer.")

    if ratios:
        _speed(ratios, report, commit_seconds)
    if ratios and on_heap:
        hungriest = max(ratios, key=lambda query: races[query].results[OURS].peak_mib)
        _memory(races[hungriest], on_heap[hungriest], mib, report)


def long_commits(options: Options, report: Report) -> None:
    """A checkpoint of heap state writes every key, so Flink gains from a longer interval."""
    run(options, report, LONG_COMMIT_SECONDS)


def sql(options: Options, report: Report) -> None:
    """Which of Flink's APIs is the faster, on the queries that SQL can write as final rows."""
    events = options.events or 2_000_000
    mib = nexmark_work.memory_mib(events)
    apis = flink_warm.heap(mib), flink_warm.sql(mib)
    queries = nexmark_work.chosen(options, IN_SQL)
    Race(nexmark_work.work(queries[0], events), options).enter(apis)
    print(f"\nnexmark-sql: {events:,} events, on heap state")
    print(_row("query", "", *(each.name for each in apis), "ratio"), flush=True)
    ratios = []
    for query, race in nexmark_work.races(queries, events, options).items():
        by_hand, in_sql = (flink_warm.run(race, each).result for each in apis)
        ratios.append(in_sql.seconds / by_hand.seconds)
        cells = _cell(by_hand), _cell(in_sql)
        print(_row(f"q{query}", "", *cells, f"{ratios[-1]:.2f}x"), flush=True)
    print("Every run gave DuckDB's answer.")
    finding = f"SQL takes at least {min(ratios):.2f}x the time of the DataStream API"
    report.verdict(finding, "1x, or `nexmark` has the wrong peer", min(ratios) >= 1)


def _row(query: str, rows: str, *figures: str) -> str:
    *times, ratio = figures
    return f"{query:5} {rows:>11}" + "".join(f"{each:>29}" for each in times) + f"{ratio:>9}"


def _cell(result: Result) -> str:
    times = result.times
    spread = f"{min(times):.2f}-{max(times):.2f}" if len(times) > 1 else "one run"
    return f"{result.seconds:.2f} ({spread}) {result.peak_mib:6,.0f}"


def _speed(ratios: dict[int, float], report: Report, commit_seconds: int) -> None:
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
    finding = f"geometric mean of {len(ratios)} of {len(nexmark_work.QUERIES)} queries: {mean:.2f}x"
    report.verdict(finding, f"{MEAN_TARGET}x", mean >= MEAN_TARGET)
    finding = f"lowest ratio: {ratios[worst]:.2f}x, on q{worst}"
    report.verdict(finding, f"{LEAST_TARGET}x", ratios[worst] >= LEAST_TARGET)
    if len(ratios) == len(nexmark_work.QUERIES):
        suffix = f"-{commit_seconds}s" if commit_seconds != 1 else ""
        report.record(f"nexmark{suffix}", "flink", mean)


def _memory(race: Race, roomy: flink_warm.Session, mib: int, report: Report) -> None:
    """Finding Flink's smallest heap is slow, so it is done where Forebay's peak is highest."""
    setups = [each for name, each in race.results.items() if name != OURS]
    setups.append(flink_warm.leanest(race, roomy, mib))
    slowest = min(each.seconds for each in setups if each.contender.name in race.results) / 0.9
    lean = min((each for each in setups if each.seconds <= slowest), key=lambda it: it.peak_mib)
    ours = race.results[OURS].peak_mib
    share = ours / lean.peak_mib
    finding = (
        f"highest peak memory: {ours:,.0f} MiB on {race.work.name}, "
        f"{share:.2f}x the {lean.peak_mib:,.0f} MiB of {lean.contender.name}"
    )
    report.verdict(finding, "at most a quarter", share <= MEMORY_TARGET)
