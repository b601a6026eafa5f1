"""State that Python jobs of earlier releases stored. Never change the job or its input."""

import os
import shutil
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import forebay
from forebay import (
    Context,
    ExpiringMap,
    Handler,
    Job,
    ListState,
    MapState,
    Timer,
    ValueState,
    Windows,
    aggregate,
    sketch,
)

FIXTURES = Path(__file__).resolve().parents[2] / "tests" / "fixtures"
START = datetime(2025, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


class Size(Enum):
    SMALL = "s"


class Point(NamedTuple):
    x: int
    y: float


@dataclass
class Sale:
    shop: str
    number: int
    price: Decimal
    time: datetime


SALES = [Sale("ab"[n % 3 == 0], n, Decimal(f"{n}.10"), START + n * MINUTE) for n in range(30)]
STORED = 17

EVERY_TYPE = [
    *(None, True, -(2**100), 0.1, "é", b"\x00\xff", Decimal("-1.50"), UUID(int=7), Size.SMALL),
    *(START, date(1969, 12, 31), timedelta(days=-1, microseconds=5)),
    *([1], (1, "a"), {2}, frozenset({3}), {(1, 2): None}, Point(1, 2.0), SALES[0]),
    *(Counter("aab"), OrderedDict(b=1, a=2), deque([1, 2])),
]


class Kept:
    types: ValueState[list[Any]]
    sales: ListState[Sale]
    prices: MapState[tuple[str, int], Decimal]
    recent: ExpiringMap[int, int]


class Keep(Handler[Any, Sale, Kept, Any]):
    def on_event(self, sale: Sale, kept: Kept, ctx: Context[Any, Any]) -> None:
        if kept.types.get() is None:
            kept.types.set(list(EVERY_TYPE))
            ctx.set_named_timer("report", START + 40 * MINUTE)
        kept.sales.append(sale)
        kept.prices["price", sale.number] = sale.price
        kept.recent.insert(sale.number, 0, sale.time + 35 * MINUTE)

    def on_timer(self, timer: Timer, kept: Kept, ctx: Context[Any, Any]) -> None:
        states = (kept.types.get(), list(kept.sales), dict(kept.prices), list(kept.recent))
        ctx.emit((ctx.key, states))


class Count(forebay.RowFunction):
    def on_message(self, message: Any, output: Any, ctx: Any) -> None:
        count, trail = ctx.state("count", message), ctx.raw_state("trail", message)
        count.set(count.get_or_default(0) + 1)
        trail.set(trail.get_or_default(b"") + b"\xff")
        output.add_message((message.key, count.get(), trail.get()))


class Numbers(aggregate.Aggregate[Sale, set[int], list[int]]):
    def empty(self) -> set[int]:
        return set()

    def add(self, numbers: set[int], sale: Sale) -> set[int]:
        return numbers | {sale.number}

    def merge(self, numbers: set[int], other: set[int]) -> set[int]:
        return numbers | other

    def result(self, numbers: set[int]) -> list[int]:
        return sorted(numbers)


def run(sales: list[Sale], **settings: Any) -> dict[str, list[Any]]:
    """Each step's results in this run. No window closes, and no timer fires, before the pause."""
    job = Job()
    timed = job.from_list("sales", sales).event_time("time", 5 * MINUTE)
    folds = {
        "count": aggregate.count(),
        "sums": (aggregate.sum("number"), aggregate.sum("price")),
        "halves": aggregate.sum(lambda sale: sale.number / 2),
        "mean": aggregate.mean("number"),
        "ends": (aggregate.min("time"), aggregate.max(lambda sale: -sale.number)),
        "top": aggregate.top_k(15, "number"),
        "distinct": sketch.distinct_count(lambda sale: sale.number % 18),
        "least": sketch.quantiles([0.0], "number"),
        "frequent": sketch.lossy_counts(0.001, "shop"),
        "sample": sketch.reservoir(50, "number"),
        "own": Numbers(),
    }
    evens, odds = timed.split("sides", lambda sale: sale.number % 2 == 0)
    hour = timed.key_by("shop").window(Windows.tumbling(60 * MINUTE))
    within = (10 * MINUTE, 20 * MINUTE)
    steps = {
        "keep": timed.key_by("shop").in_time_order().process("keep", Keep()),
        "count": timed.key_by("shop").process("count", Count(), state=["count", "trail"]),
        "totals": timed.key_by("shop").aggregate("totals", folds),
        "hour": hour.aggregate("hour", aggregate.sum("price")),
        "pairs": evens.key_by("shop").interval_join("pairs", odds.key_by("shop"), within),
    }
    results = {name: stream.collect(f"{name}-results") for name, stream in steps.items()}
    job.run(**settings)
    return {name: list(rows) for name, rows in results.items()}


def copies(name: str, write: Callable[[Path], object], folder: Path) -> list[Path]:
    """A copy of the fixture from each format. scripts/write-fixtures first has it written."""
    present = os.environ.get("FOREBAY_WRITE_FIXTURES")
    if present and not Path(present, name).exists():
        # A commit records its folder, so this is a path that says nothing about the machine.
        site = Path(f"/tmp/forebay-fixture-{name}")
        site.mkdir()
        try:
            write(site)
            shutil.copytree(site, Path(present, name), ignore=shutil.ignore_patterns("lock"))
        finally:
            shutil.rmtree(site)
    found = list(FIXTURES.glob(f"format-*/{name}"))
    assert found, "there is no fixture. Run scripts/write-fixtures"
    return [shutil.copytree(fixture, folder / fixture.parent.name) for fixture in found]


def check(shop: str, results: dict[str, list[Any]]) -> None:
    sales = [sale for sale in SALES if sale.shop == shop]
    numbers, price = [sale.number for sale in sales], sum(sale.price for sale in sales)

    types, listed, prices, recent = dict(results["keep"])[shop]
    assert [(type(it), it) for it in types] == [(type(it), it) for it in EVERY_TYPE]
    assert (listed, prices) == (sales, {("price", it.number): it.price for it in sales})
    assert recent == [number for number in numbers if number + 35 > 40]

    counts = [(shop, n, b"\xff" * n) for n, it in enumerate(sales, 1) if it.number >= STORED]
    assert [row for row in results["count"] if row[0] == shop] == counts

    totals = dict(results["totals"])[shop]
    assert sorted(totals.pop("sample"), key=lambda sale: sale.number) == sales
    assert [(it.item, it.count) for it in totals.pop("frequent")] == [(shop, len(sales))]
    assert totals == {
        "count": len(sales),
        "sums": (sum(numbers), price),
        "halves": sum(numbers) / 2,
        "mean": sum(numbers) / len(numbers),
        "ends": (sales[0].time, -numbers[0]),
        "top": numbers[::-1][:15],
        "distinct": len({number % 18 for number in numbers}),
        "least": [numbers[0]],
        "own": numbers,
    }
    assert [(it.start, it.value) for it in results["hour"] if it.key == shop] == [(START, price)]

    pairs = [pair for pair in results["pairs"] if pair[0].shop == shop]
    assert sorted(pairs, key=lambda pair: (pair[0].number, pair[1].number)) == [
        (left, right)
        for left in sales
        for right in sales
        if (left.number % 2, right.number % 2) == (0, 1)
        and 10 <= right.number - left.number <= 20
        and right.number >= STORED
    ]


def test_a_paused_job_goes_on_with_all_its_state(tmp_path: Path) -> None:
    def write(site: Path) -> None:
        run(SALES[:STORED], state=site / "state", at_end="pause", workers=2)

    for site in copies("python", write, tmp_path):
        results = run(SALES, state=site / "state", workers=1)
        check("a", results)
        check("b", results)
