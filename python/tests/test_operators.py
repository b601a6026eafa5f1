"""Windows, joins, aggregates and sketches, against SQL or a plain loop."""

import math
import random
import statistics
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pytest
from support import START, at, seconds

from forebay import (
    InputError,
    Job,
    Left,
    Revision,
    StateError,
    Watermark,
    Window,
    Windows,
    aggregate,
    sketch,
)
from forebay.testing import Rig


def ticks(seed, count=600):
    """A key, a second and a number, in time order."""
    chance = random.Random(seed)
    times = sorted(chance.sample(range(count * 4), count))
    return [(chance.randrange(5), second, chance.randrange(100)) for second in times]


def keyed(job, name, rows):
    return job.from_list(name, rows).event_time(lambda row: at(row[1]), seconds(0)).key_by(0)


def sql(query, **tables):
    with duckdb.connect() as database:
        for name, rows in tables.items():
            database.sql(f"create table {name} as from (values {str(rows)[1:-1]}) t(k, t, n)")
        return Counter(database.sql(query).fetchall())


def second_of(time):
    return int((time - START).total_seconds())


@pytest.mark.parametrize(
    ("windows", "query"),
    [
        (Windows.tumbling(seconds(60)), "select k, t // 60 * 60 s, s + 60 e, n from a"),
        (
            Windows.sliding(seconds(60), seconds(20)),
            """select k, s, s + 60 e, n from a, range(-60, 2400, 20) r(s)
            where s <= t and t < s + 60""",
        ),
        (
            Windows.sessions(seconds(15)),
            """select k, min(t) over w s, max(t) over w + 15 e, n from (
                select *, count_if(gap >= 15) over (partition by k order by t) run from (
                select *, t - lag(t, 1, -99) over (partition by k order by t) gap from a))
            window w as (partition by k, run)""",
        ),
    ],
    ids=["tumbling", "sliding", "sessions"],
)
def test_windows_agree_with_sql(job, workers, windows, query):
    folds = (
        aggregate.count(),
        aggregate.sum(2),
        aggregate.min(lambda row: row[2]),
        aggregate.max(2),
    )
    results = keyed(job, "a", ticks(1)).window(windows).aggregate("w", folds).collect("out")
    job.run(workers=workers)
    assert Counter((w.key, second_of(w.start), second_of(w.end), *w.value) for w in results) == sql(
        f"select k, s, e, count(*), sum(n), min(n), max(n) from ({query}) group by all", a=ticks(1)
    )


def test_a_local_day_may_have_23_hours(job):
    noon = datetime(2025, 3, 30, 12, tzinfo=UTC)
    days = job.from_list("t", [noon]).event_time(lambda time: time, seconds(0)).key_by(lambda _: 0)
    results = (
        days.window(Windows.days("Europe/Berlin")).aggregate("w", aggregate.count()).collect("o")
    )
    job.run()
    start, end = datetime(2025, 3, 29, 23, tzinfo=UTC), datetime(2025, 3, 30, 22, tzinfo=UTC)
    assert list(results) == [Window(0, start, end, 1)]


def test_a_window_function_gets_its_events_in_time_order(job, workers):
    rows = job.from_list("t", [3, 1, 2, 5, 4]).event_time(at, seconds(9)).key_by(lambda _: "k")
    results = (
        rows.window(Windows.count(2))
        .process(
            "w", lambda window, events: (window.value, list(events)), aggregate=aggregate.sum()
        )
        .collect("out")
    )
    job.run(workers=workers)
    assert [window.value for window in results] == [(3, [1, 2]), (7, [3, 4]), (5, [5])]


def test_a_late_event_revises_its_window(job):
    rows = job.read("in", job.input()).event_time(at, Watermark(keep_late=True)).key_by(lambda _: 0)
    windows = rows.window(Windows.tumbling(seconds(10))).allow_lateness(seconds(60), at)
    windows.aggregate("w", aggregate.count()).write("out", job.output())
    rig = Rig(job)
    for second in (1, 15, 2, 16):
        rig.push("in", second)
    first, second = rig.output("out")
    assert first == Revision(0, at(0), at(10), first.version, "on_time", 1)
    assert second == Revision(0, at(0), at(10), first.version + 1, "late", 2)


@pytest.mark.parametrize("how", ["inner", "left", "full"])
def test_an_interval_join_agrees_with_sql(job, workers, how):
    left, right = keyed(job, "a", ticks(1)), keyed(job, "b", ticks(2))
    results = left.interval_join("j", right, (seconds(-5), seconds(20)), how=how).collect("out")
    job.run(workers=workers)
    assert Counter((a and a[1], b and b[1]) for a, b in results) == sql(
        f"select a.t, b.t from a {how} join b on a.k = b.k and b.t - a.t between -5 and 20",
        a=ticks(1),
        b=ticks(2),
    )


def test_as_of_and_window_joins_agree_with_sql(job, workers):
    left, right = keyed(job, "a", ticks(1)), keyed(job, "b", ticks(2))
    latest = left.as_of_join("as of", right).collect("latest")
    pairs = left.window_join("window", right, Windows.tumbling(seconds(30))).collect("pairs")
    job.run(workers=workers)
    tables = {"a": ticks(1), "b": ticks(2)}
    assert Counter((a[1], b and b[1]) for a, b in latest) == sql(
        "select a.t, b.t from a asof left join b on a.k = b.k and a.t >= b.t", **tables
    )
    assert Counter((pair.value[0][1], pair.value[1][1]) for pair in pairs) == sql(
        "select a.t, b.t from a join b on a.k = b.k and a.t // 30 = b.t // 30", **tables
    )


def test_connected_streams_share_a_state(job, workers):
    def balance(event, state, ctx):
        state.set(state.get_or_default(0) + (1 if isinstance(event, Left) else -1) * event.value[2])
        ctx.emit(state.get())

    both = keyed(job, "in", [(0, 1, 10), (0, 3, 5)]).connect("both", keyed(job, "out", [(0, 2, 4)]))
    results = both.in_time_order().apply("balance", balance).collect("results")
    job.run(workers=workers)
    assert list(results) == [10, 6, 11]


def folded(items, fold, workers=1):
    job = Job()
    results = job.from_list("in", items).key_by(lambda _: 0).aggregate("a", fold).collect("out")
    job.run(workers=workers)
    return list(results)[0][1]  # noqa: RUF015


def test_sums_are_exact(workers):
    floats = [1e100, 0.1, -1e100] * 500
    assert folded(floats, aggregate.sum(), workers) == math.fsum(floats)
    assert str(folded([Decimal("0.10")] * 1000, aggregate.sum(), workers)) == "100.00"
    assert folded([2**63 - 1] * 4, aggregate.sum(), workers) == 4 * (2**63 - 1)


def test_a_sum_of_text_names_the_field():
    with pytest.raises(InputError, match='field "n"'):
        folded([{"n": "1"}], aggregate.sum("n"))


class Letters(aggregate.Aggregate):
    def empty(self):
        return set()

    def add(self, letters, row):
        return letters | set(row["word"])

    def merge(self, letters, other):
        return letters | other

    def result(self, letters):
        return "".join(sorted(letters))


def test_aggregates_combine_under_names(workers):
    rows = [{"word": word, "n": n} for n, word in enumerate(["ab", "bc", "d"] * 100)]
    folds = {
        "mean": aggregate.mean("n"),
        "top": aggregate.top_k(2, ("n", "word")),
        "own": Letters(),
    }
    expected = {"mean": 149.5, "top": [(299, "d"), (298, "bc")], "own": "abcd"}
    assert folded(rows, folds, workers) == expected


def test_sketches_keep_their_bounds(workers):
    chance = random.Random(1)
    items = [chance.choice([7, chance.randrange(1, 5000)]) for _ in range(20_000)]
    folds = (sketch.distinct_count(), sketch.lossy_counts(0.01), sketch.quantiles([0.9]))
    distinct, frequent, [ninetieth] = folded(items, folds, workers)
    assert distinct == pytest.approx(len(set(items)), rel=0.03)
    assert ninetieth == pytest.approx(statistics.quantiles(items, n=10)[-1], rel=0.01)
    assert frequent[0].item == 7
    assert frequent[0].count <= items.count(7) <= frequent[0].count + frequent[0].error
    sample = folded(range(999), sketch.reservoir(10), workers)
    assert len(set(sample)) == 10
    assert sample == folded(range(999), sketch.reservoir(10))


def test_a_float_among_decimals_fails_alone(job):
    amounts = job.from_list("in", [Decimal(1), 0.5, Decimal(2)]).key_by(lambda _: 0)
    results = amounts.aggregate("a", aggregate.sum()).collect("out")
    job.run(on_error="divert")
    assert list(results) == [(0, Decimal(3))]


def test_decimals_that_follow_a_float_into_its_window_stop_the_job_before_a_commit(tmp_path):
    def run(*amounts):
        job = Job()
        timed = job.from_list("in", amounts).event_time(lambda _: START, seconds(1))
        windows = timed.key_by(lambda _: 0).window(Windows.tumbling(seconds(10)))
        windows.aggregate("sums", aggregate.sum()).collect("out")
        job.run(state=tmp_path, at_end="pause")

    run(0.5)
    with pytest.raises(InputError, match="floats and decimals"):
        run(0.5, *map(Decimal, range(50)))


def test_reordered_aggregates_do_not_get_each_others_state(tmp_path):
    def run(*names):
        job, folds = Job(), {name: aggregate.sum(abs) for name in names}
        job.from_list("in", [1]).key_by().aggregate("a", folds).collect("out")
        job.run(state=tmp_path, at_end="pause")

    run("paid", "refunded")
    with pytest.raises(StateError, match="refunded"):
        run("refunded", "paid")
