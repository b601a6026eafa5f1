"""pandas, Polars and Arrow tables, in and out."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pandas
import polars
import pyarrow
import pytest
from support import at

from forebay import InputError

ROWS = [
    {
        **{"n": 1, "x": 0.5, "ok": True, "text": "é", "raw": b"\xff", "price": Decimal("1.25")},
        **{"time": at(0.5), "day": date(2025, 2, 3), "span": timedelta(seconds=90)},
        **{"tags": ["a", None], "inner": {"a": 1}},
    },
    dict.fromkeys("n x ok text raw price time day span tags inner".split()),  # noqa: SIM905
]


@pytest.mark.parametrize("make", [pyarrow.Table.from_pylist, polars.DataFrame])
def test_each_type_goes_in_and_comes_out(job, make):
    results = job.from_arrow("rows", make(ROWS)).collect("out")
    job.run()
    assert list(results) == ROWS
    assert results.to_arrow().to_pylist() == ROWS
    assert results.to_polars().to_dicts() == ROWS


@dataclass
class Sale:
    shop: str
    amount: int
    time: datetime


def test_a_pandas_frame_is_read_as_a_dataclass(job, workers):
    frame = pandas.DataFrame(
        {
            "shop": pandas.Categorical(["a", "b"] * 5000),
            "amount": pandas.array(range(10_000), dtype="int16"),
            "time": pandas.date_range(at(0), periods=10_000, freq="s").tz_convert("Asia/Tokyo"),
        }
    )
    sales = job.from_arrow("sales", frame, Sale)
    results = sales.filter("last", lambda sale: sale.amount >= 9998).collect("out")
    job.run(workers=workers)
    assert results.to_pandas().sort_values("shop").to_dict("records") == [
        {"shop": "a", "amount": 9998, "time": at(9998)},
        {"shop": "b", "amount": 9999, "time": at(9999)},
    ]


def test_a_table_reports_its_schema_and_keeps_its_columns_when_empty(job):
    rows = job.from_arrow("rows", polars.DataFrame({"n": [1], "text": ["a"]}))
    assert rows.schema == {"n": int | None, "text": str | None}
    results = rows.filter("none", lambda _: False).collect("out")
    job.run()
    assert results.to_polars().columns == ["n", "text"]


def test_a_query_goes_in_and_another_reads_the_results(job):
    results = job.from_arrow("rows", duckdb.sql("from range(5000) t(n)")).collect("out")
    job.run()
    assert duckdb.sql("select sum(n) from results").fetchall() == [(sum(range(5000)),)]
    assert len(results) == 5000


def test_a_row_of_the_wrong_type_is_named(job):
    job.from_arrow("rows", pyarrow.table({"n": [1, None]}), {"n": int}).collect("out")
    with pytest.raises(InputError, match=r'"rows".*\bn\b'):
        job.run()


def test_a_column_of_mixed_types_is_refused_by_name(job):
    results = job.from_list("rows", [{"mixed": 1}, {"mixed": "a"}]).collect("out")
    job.run()
    with pytest.raises(TypeError, match="mixed"):
        results.to_arrow()


def test_times_without_a_zone_are_in_the_jobs(job):
    results = job.from_arrow("rows", pyarrow.table({"t": [datetime(2025, 1, 1, 1)]})).collect("o")
    job.run(time_zone="Europe/Berlin")
    assert list(results) == [{"t": at(0)}]


def test_tuples_give_a_column_for_each_place(job):
    results = job.from_list("rows", [("a", (7, 1.5))]).collect("out")
    job.run()
    assert repr(results.to_arrow().to_pylist()) == repr([{"0": "a", "1": {"0": 7, "1": 1.5}}])


def test_a_frame_of_many_chunks_feeds_two_workers(job):
    frame = polars.concat([polars.DataFrame({"n": range(1000)})] * 8, rechunk=False)
    results = job.from_arrow("rows", frame.filter(polars.col("n") % 2 == 0)).collect("out")
    job.run(workers=2)
    assert len(results) == 4000
