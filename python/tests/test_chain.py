"""Steps that need no key, and how chains are put together."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import pytest
from support import at, seconds

import forebay
from forebay import Job, UsageError, aggregate


@dataclass
class Order:
    customer: str
    price: Decimal
    time: datetime


def test_stateless_steps_keep_their_order(job, workers):
    results = (
        job.from_list("numbers", range(1000))
        .filter("odd", lambda n: n % 2)
        .map("square", lambda n: n * n)
        .flat_map("signs", lambda n: (n, -n))
        .map_batch("text", lambda batch: map(str, batch))
        .collect("results")
    )
    summary = job.run(workers=workers)
    expected = [str(sign * n * n) for n in range(1, 1000, 2) for sign in (1, -1)]
    assert (list(results) if workers == 1 else sorted(results)) == (
        expected if workers == 1 else sorted(expected)
    )
    assert summary.outcome == "finished"
    assert (summary.counts("numbers").read, summary.counts("numbers").filtered) == (1000, 500)


def test_word_count(job, workers):
    lines = ["to be or not to be", "", "be quick"]
    words = job.from_list("lines", lines).flat_map("words", str.split)
    counts = words.key_by().aggregate("count", aggregate.count()).collect("results")
    job.run(workers=workers)
    assert dict(counts) == Counter(" ".join(lines).split())


def test_a_stream_feeds_several_steps_and_none_sees_anothers_changes(job, workers):
    rows = job.from_list("rows", [{"tags": ["a"]}, {"tags": []}])
    changed = rows.map("change", lambda row: (row["tags"].append("b"), row)[1]).collect("changed")
    first, second = rows.collect("first"), rows.collect("second")
    job.run(workers=workers)
    assert sorted(row["tags"] for row in changed) == [["a", "b"], ["b"]]
    assert sorted(row["tags"] for row in [*first, *second]) == [[], [], ["a"], ["a"]]


def test_split_and_union(job, workers):
    small, large = job.from_list("numbers", range(10)).split("size", lambda n: n < 3)
    both = small.map("negate", lambda n: -n).union("both", large)
    results = both.union("all", job.from_list("more", [100])).collect("results")
    job.run(workers=workers)
    assert sorted(results) == [-2, -1, 0, 3, 4, 5, 6, 7, 8, 9, 100]


def test_a_loop_runs_until_nothing_is_fed_back(job, workers):
    head, again = job.from_list("starts", [(6, 6, 0), (27, 27, 0)]).feedback("loop")
    done, going = head.split("at one", lambda walk: walk[1] == 1)
    going.map(
        "step", lambda it: (it[0], it[1] * 3 + 1 if it[1] % 2 else it[1] // 2, it[2] + 1)
    ).feed_back(again)
    results = done.collect("results")
    job.run(workers=workers)
    assert sorted(results) == [(6, 1, 8), (27, 1, 111)]


def test_samples_are_of_whole_keys(job):
    pairs = job.from_list("pairs", [(key, n) for key in range(1000) for n in range(3)])
    results = pairs.sample_by("tenth", 0.1, lambda pair: pair[0]).collect("results")
    job.run()
    counts = Counter(key for key, _ in results)
    assert set(counts.values()) == {3}
    assert 60 < len(counts) < 140


def test_a_stream_reports_its_schema(job):
    def price(order: Order) -> Decimal:
        return order.price

    orders = job.from_list("orders", [Order("ann", Decimal("1.50"), at(0))])
    assert orders.schema == {"customer": str, "price": Decimal, "time": datetime}
    assert orders.filter("some", bool).schema == orders.schema
    assert orders.map("prices", price).schema == {"value": Decimal}
    assert orders.map("unknown", lambda order: order).schema is None
    rows = job.from_list("rows", [{"a": 1, "b": None}, {"a": 2, "b": "x"}])
    assert rows.schema == {"a": int, "b": str | None}


def test_late_events_are_a_stream_or_are_set_aside(job, workers, tmp_path):
    rows = [{"t": at(second)} for second in (10, 20, 16, 14, 30)]
    on_time, late = job.from_list("a", rows).event_time_with_late("t", seconds(5))
    on_time, late = on_time.collect("on time"), late.collect("late ones")
    job.from_list("b", rows).event_time("t", seconds(5)).collect("others")
    summary = job.run(workers=workers, state=tmp_path)
    assert (len(on_time), list(late)) == (4, [{"t": at(14)}])
    assert [(row["step"], row["event"]) for row in summary.late()] == [
        ("b", {"t": "2025-01-01T00:00:14Z"})
    ]
    assert summary.counts("b").needed_delay == seconds(6)


def test_an_undistributed_event_moves_the_mark(job):
    rows = [{"t": at(100), "keep": False}, {"t": at(1), "keep": True}]
    source = job.from_list("rows", rows).distribute_if("kept", "keep")
    on_time, late = source.event_time_with_late("t", seconds(5))
    on_time, late = on_time.collect("on time"), late.collect("late ones")
    job.run()
    assert (list(on_time), list(late)) == ([], rows[1:])


def test_a_transform_is_opened_and_closed(job):
    calls = []

    class Stamp(forebay.Transform):
        def open(self, worker):
            calls.append(worker)

        def on_event(self, event, out):
            out.emit((event, out.time))

        def close(self):
            calls.append("close")

    results = (
        job.from_list("n", [3]).event_time(at, seconds(0)).transform("s", Stamp()).collect("r")
    )
    job.run()
    assert (list(results), calls) == ([(3, at(3))], [forebay.WorkerInfo(0, 1), "close"])


def test_a_job_runs_again_and_again(job, workers):
    sums = job.from_list("n", range(100)).key_by(lambda n: n % 2).aggregate("s", aggregate.sum())
    results = sums.collect("results")
    for _ in range(3):
        job.run(workers=workers)
        assert sorted(results.take()) == [(0, 2450), (1, 2500)]


def test_a_finished_state_adds_nothing(job, tmp_path):
    results = job.from_list("n", [1, 2]).collect("results")
    assert [job.run(state=tmp_path).outcome for _ in "12"] == ["finished", "already_finished"]
    assert list(results) == [1, 2]


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda job, n: n.map("n", str), "two steps are named 'n'"),
        (lambda job, n: n.map(str, "text"), "first argument is its name"),
        (lambda job, n: n.union("u", Job().from_list("m", [])), "not one of the same job"),
        (lambda job, n: n.write("w", "folder"), "For a folder, use FileSink"),
        (lambda job, n: job.read("r", "a.csv"), "Use Files for a path"),
        (lambda job, n: n.key_by().process("p", forebay.Handler), "pass an instance"),
        (lambda job, n: n.key_by().aggregate("a", sum), "is no aggregate"),
        (lambda job, n: (n.collect("c"), job.run(wokers=2)), "wokers is no setting"),
        (lambda job, n: (n.collect("c"), job.run(memory="lots")), "--memory"),
    ],
)
def test_mistakes_are_named(job, mistake, said):
    with pytest.raises(UsageError, match=said):
        mistake(job, job.from_list("n", [1]))
