"""Which values can be stored, and how records are read."""

import enum
from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal, NamedTuple, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from support import at, published, write_lines

from forebay import Error, Files, FileSink, InputError, Job, UsageError, aggregate


class Color(enum.Enum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: float


@dataclass(frozen=True, slots=True)
class Shape:
    corners: tuple[Point, ...]
    color: Color


@dataclass
class Holder:
    inner: object


VALUES = [
    *(True, 0, -(2**63), 2**64, -(2**127), 0.1, float("inf"), "", "\0é😀", b"\xff"),
    *(Decimal("1.50"), Decimal("-0.000000001"), at(0.000001), date(1, 1, 1), timedelta(-1, 0, 1)),
    *(bytearray(b"a"), UUID(int=7)),
    *([], (), [None, (1, [2])], {1, 2}, frozenset("a"), {}, {"b": 1, "a": {(1, 2): 3}}),
    *(Counter("aab"), deque([1], 3), Color.RED, Shape((Point(1, 2.0),), Color.RED), Holder(None)),
]  # fmt: skip


def keep(state_folder, items, workers=1):
    """Stores each key's first value, and emits the stored one for each later event."""

    def handle(event, state, ctx):
        if state.get() is None:
            state.set(event[1])
        else:
            ctx.emit((ctx.key, state.get()))

    job = Job()
    results = job.from_list("in", items).key_by(0).apply("keep", handle).collect("out")
    job.run(state=state_folder, at_end="pause", workers=workers)
    return dict(results)


def test_values_come_back_from_disk_as_they_were(tmp_path, workers):
    keep(tmp_path, list(enumerate(VALUES)), workers)
    found = keep(tmp_path, list(enumerate(VALUES)) * 2, 3 - workers)
    assert [repr(found[key]) for key in range(len(VALUES))] == list(map(repr, VALUES))


def test_a_time_in_any_zone_is_one_instant(tmp_path):
    berlin = datetime(2025, 7, 1, 2, tzinfo=ZoneInfo("Europe/Berlin"))
    assert keep(tmp_path, [(0, berlin)] * 2)[0].isoformat() == "2025-07-01T00:00:00+00:00"


def cycle():
    inner = []
    inner.append(inner)
    return inner


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (object, "it is a object"),
        (lambda: print, "builtin_function_or_method"),
        (lambda: datetime(2025, 1, 1), "has no time zone"),
        (lambda: 2**200, "127 bits"),
        (lambda: Decimal("NaN"), "NaN"),
        (lambda: "\ud800", "surrogate"),
        (cycle, "itself"),
    ],
)
@pytest.mark.parametrize("in_place", [False, True])
def test_a_value_that_cannot_be_stored_is_refused_by_step_and_field(tmp_path, make, said, in_place):
    def handle(event, state, ctx):
        holder = state.or_insert_with(lambda: Holder({}))
        if event == in_place:
            holder.inner["bad"] = make()

    job = Job()
    job.from_list("in", [0, 1]).key_by(lambda _: "k").apply("hold", handle).collect("out")
    with pytest.raises(Error) as refusal:
        job.run(state=tmp_path, at_end="pause")
    for part in ("hold", "inner", "bad", said):
        assert part in str(refusal.value)


def test_a_float_is_no_key(job):
    job.from_list("in", [1.5]).key_by().apply("step", print).collect("out")
    with pytest.raises(Error, match="float"):
        job.run()


@dataclass
class Sale:
    id: int
    price: Decimal
    time: datetime
    day: date
    color: Color
    size: Literal["s", "m"]
    note: str | None
    tags: list[str] = field(default_factory=list)


SALE = Sale(2**70, Decimal("0.10"), at(1), date(2025, 2, 3), Color.RED, "m", None)
SALES = {
    "sales.csv": "id,price,time,day,color,size,note,other\n"
    f"{2**70},0.10,2025-01-01T00:00:01Z,2025-02-03,red,m,,x\n",
    "sales.jsonl": f'{{"id":{2**70},"price":0.10,"time":1735689601000,"day":"2025-02-03",'
    '"color":"red","size":"m","other":[1]}\n',
}


@pytest.mark.parametrize("name", SALES)
def test_records_are_read_as_their_annotations_say(job, tmp_path, name, workers):
    (tmp_path / name).write_text(SALES[name])
    results = job.read("sales", Files(tmp_path / name), Sale).collect("results")
    job.run(workers=workers)
    assert repr(list(results)) == repr([SALE])


class Row(TypedDict):
    x: int
    y: float


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (Row, {"x": 1, "y": 2.0}),
        (Point, Point(1, 2.0)),
        ({"y": Decimal}, {"y": Decimal(2)}),
        (None, {"x": 1, "y": 2}),
    ],
)
def test_other_kinds_of_record(job, tmp_path, kind, expected):
    (tmp_path / "in.jsonl").write_text('{"x":1,"y":2}\n')
    results = job.read("rows", Files(tmp_path / "in.jsonl"), kind).collect("results")
    job.run()
    assert repr(list(results)) == repr([expected])


def test_a_bad_field_is_named_with_its_line(job, tmp_path, workers):
    (tmp_path / "in.csv").write_text("x,y\n1,2\noops,3\n")
    job.read("rows", Files(tmp_path / "in.csv"), Point).collect("results")
    with pytest.raises(InputError, match=r"in\.csv.*3.*\bx\b.*oops"):
        job.run(workers=workers)


def test_post_init_may_reject_a_record(job, tmp_path):
    @dataclass
    class Positive:
        x: int

        def __post_init__(self):
            assert self.x > 0

    (tmp_path / "in.csv").write_text("x\n1\n-1\n")
    results = job.read("rows", Files(tmp_path / "in.csv"), Positive).collect("results")
    summary = job.run(state=tmp_path / "state", on_error="divert")
    assert (list(results), len(list(summary.rejected()))) == ([Positive(1)], 1)


def test_output_is_plain_json(job, tmp_path):
    job.from_list("sales", [SALE]).write("results", FileSink(tmp_path))
    job.run()
    assert published(tmp_path) == [
        {
            **{"id": 2**70, "price": "0.10", "time": "2025-01-01T00:00:01Z", "day": "2025-02-03"},
            **{"color": "red", "size": "m", "note": None, "tags": []},
        }
    ]


def test_dates_are_checked_and_have_one_spelling(job, tmp_path):
    days = ["2025-01-02", "2025-01-02T10:00", "02/01/2025", "banana", "2025-02-30"]
    path = write_lines(tmp_path / "in.jsonl", [{"day": day} for day in days])
    rows = job.read("rows", Files(path), {"day": date})
    results = rows.key_by("day").aggregate("days", aggregate.count()).collect("out")
    summary = job.run(on_error="divert", state=tmp_path / "state")
    assert (list(results), summary.counts("rows").rejected) == ([("2025-01-02", 2)], 3)


def test_money_in_a_union_never_passes_through_a_float(job, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"price":12345678901234567.89}\n')
    results = job.read("rows", Files(tmp_path / "in.jsonl"), {"price": Decimal | int}).collect("o")
    job.run()
    assert list(results) == [{"price": Decimal("12345678901234567.89")}]
    with pytest.raises(UsageError, match="cannot be read exactly"):
        job.read("more", Files(tmp_path), {"price": Decimal | str})


@dataclass
class Cents:
    amount: int

    def __post_init__(self):
        self.amount *= 100


def test_post_init_runs_once_or_is_refused(job):
    made = job.from_list("made", [Cents(1)], Cents).collect("a")
    read = job.from_list("read", [{"amount": 1}], Cents).collect("b")
    job.run()
    assert [cents.amount for cents in [*made, *read]] == [100, 100]
    with pytest.raises(UsageError, match="would not run"):
        job.from_list("nested", [], {"price": Cents})
    job.from_list("twice", iter([Cents(1)]), Cents).collect("c")
    with pytest.raises(UsageError, match="would run twice"):
        job.run()


def test_a_source_may_reuse_its_dict_but_an_iterator_is_read_once(job):
    def rows(row):
        for row["n"] in range(3):
            yield row

    results = job.from_list("rows", rows({})).collect("out")
    job.run()
    assert list(results) == [{"n": 0}, {"n": 1}, {"n": 2}]
    with pytest.raises(UsageError, match="an earlier run has read"):
        job.run()
