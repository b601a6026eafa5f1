"""The Python package against a bare loop, Bytewax and PyFlink, and beyond its memory."""

from collections.abc import Iterator

from .. import inputs
from ..contenders import python
from ..model import Options, Result, Work
from ..race import Race
from ..report import Report

TARGETS = {"bytewax": 3, "pyflink": 5}
# A peer is stopped once it has clearly lost, but never before a small run can end and be checked.
CLEAR_LEAD, PATIENCE_SECONDS = 1.25, 25
BUDGET_MIB = 128


def works(job: str, options: Options, events: int, *flags: str) -> Iterator[Work]:
    flags += ("--tumble", "10s") if job == "windows" else ()
    events = options.events or events
    for users in [options.users] if options.users else [1_000, 1_000_000]:
        path = inputs.events(events, users, per_second=100_000)
        yield Work(f"python-{job}-{users}", job, {"--input": path}, events, flags)


def best(results: list[Result]) -> Result | None:
    """One that was stopped may be the best, and then gives a bound."""
    return min(results, key=lambda each: each.seconds, default=None)


def compare(work: Work, options: Options, report: Report) -> None:
    race = Race(work, options)
    loop, one, two = python.peer("bare", cores=1, runs=3), python.forebay(1), python.forebay(2)
    peers = [python.peer("bytewax", "1"), python.peer("bytewax", "2")]
    peers += [python.peer("pyflink", "thread"), python.peer("pyflink", "process")]
    in_sql = [python.peer("pyflink", "sql")] * (work.job == "windows")
    race.enter([loop, one, two, *peers, *in_sql])
    race.run(loop, one, two)
    results, ours = race.results, race.results.get(two.name)
    for peer in peers + in_sql:
        lead = CLEAR_LEAD * TARGETS[peer.system] * ours.seconds if ours else None
        race.run(peer, give_up_after=lead and max(lead, PATIENCE_SECONDS))

    report.table(race)
    report.speed(results.get(one.name), results.get(loop.name), target=1)
    report.speed(ours, results.get(one.name), target=1.6)
    for system, target in TARGETS.items():
        ran = [results[it.name] for it in peers if it.system == system and it.name in results]
        report.speed(ours, best(ran), target)
    for peer in in_sql:
        report.speed(ours, results.get(peer.name), TARGETS[peer.system], peer.name)


def totals(options: Options, report: Report) -> None:
    for work in works("totals", options, 3_000_000):
        compare(work, options, report)


def windows(options: Options, report: Report) -> None:
    for work in works("windows", options, 3_000_000):
        compare(work, options, report)


def memory(options: Options, report: Report) -> None:
    """The run with room shows how large the state is, and checks the other's results."""
    users = options.users or 6_000_000
    events = options.events or users * 6 // 5
    path = inputs.events(events, users, per_second=100_000, distinct=True)
    work = Work("python-memory", "totals", {"--input": path}, events)
    roomy = python.forebay(1, runs=1, name="roomy")
    tight = python.forebay(1, f"{BUDGET_MIB}MiB", runs=1, name="tight")
    race, empty = Race(work, options), Race(inputs.first_event(work), options)
    race.enter([roomy, tight])
    race.run(roomy, tight)
    report.table(race)
    if len(race.results) == 2:
        interpreter = empty.trial(tight, None).peak_mib
        state, peak = (race.results[it.name].peak_mib - interpreter for it in (roomy, tight))
        report.verdict(
            f"beyond the interpreter's {interpreter:.0f} MiB: {peak:.0f} MiB at the peak, "
            f"for a job that takes {state / BUDGET_MIB:.1f}x the budget with room",
            f"under {2 * BUDGET_MIB} MiB at 10x",
            peak < 2 * BUDGET_MIB and state >= 10 * BUDGET_MIB,
        )
