"""The handler API in Flow's shape: row and batch functions, and states by name."""

import sqlite3
from contextlib import closing

import pytest
from google.protobuf.timestamp_pb2 import Timestamp
from support import at, seconds

from forebay import BatchFunction, Job, RowFunction, Table, UsageError, aggregate
from forebay.testing import HandlerRig, Rig


class Probe(RowFunction):
    """Does to one state what each message says, and emits what it then reads."""

    def __init__(self, open_state, default):
        self.open_state, self.default = open_state, default

    def on_message(self, message, output, ctx):
        state, action = self.open_state(ctx, message), message.payload[1]
        if action == "set":
            state.set(self.default)
        elif action == "clear":
            state.clear()
        output.add_message((state.get() == self.default, state.get_or_default(0) == 0))


@pytest.mark.parametrize(
    ("open_state", "value"),
    [
        (lambda ctx, message: ctx.state("s", message), {"count": 1}),
        (lambda ctx, message: ctx.raw_state("s", message), b"\0\xff"),
        (lambda ctx, message: ctx.raw_state("s", message), b""),
        (lambda ctx, message: ctx.proto_state("s", message, Timestamp), Timestamp(seconds=5)),
        (lambda ctx, message: ctx.proto_state("s", message, Timestamp), Timestamp()),
    ],
)
def test_each_accessor_gets_sets_and_clears(open_state, value):
    test = HandlerRig(0, Probe(open_state, value), state=["s"])
    absent, present = (False, True), (True, False)
    for event, expected in [
        (("a", "get"), absent),
        (("a", "set"), present),
        (("b", "get"), absent),
        (("a", "get"), present),
        (("a", "clear"), absent),
        (("a", "get"), absent),
    ]:
        test.push(at(0), event)
        assert test.output() == [expected]
        test.rig.crash()
    assert test.rig.key_count("handler") == 0


def test_an_unknown_state_lists_the_declared_ones():
    probe = Probe(lambda ctx, message: ctx.state("typo", message), 1)
    with pytest.raises(UsageError, match=r"no state named 'typo'. It has \['a', 'b'\]"):
        HandlerRig(0, probe, state=["b", "a"], on_error="divert").push(at(0), ("a", "get"))


class WaitForClick(RowFunction):
    def on_message(self, message, output, ctx):
        state = ctx.state("visit", message)
        if state.get() is None:
            output.add_timer(message.event_time + seconds(10))
        state.set({"clicks": state.get_or_default({"clicks": -1})["clicks"] + 1})

    def on_timer(self, timer, output, ctx):
        state = ctx.state("visit", timer)
        output.add_message({"key": timer.key, "time": timer.time, **state.get()})
        state.clear()


def test_both_apis_mix_in_one_job(job, workers):
    hits = job.from_list("hits", [("a", at(0)), ("b", at(1)), ("a", at(2)), ("a", at(30))])
    keyed = hits.event_time(lambda hit: hit[1], seconds(0)).key_by(0).in_time_order()
    visits = keyed.process("visits", WaitForClick(), state=["visit"])
    rows = visits.collect("rows")
    clicks = visits.key_by("key").aggregate("clicks", aggregate.sum("clicks")).collect("sums")
    job.run(workers=workers)
    assert sorted(tuple(row.values()) for row in rows) == [
        ("a", at(10), 1),
        ("a", at(40), 0),
        ("b", at(11), 0),
    ]
    assert dict(clicks) == {"a": 1, "b": 0}


class CountAll(BatchFunction):
    def on_messages(self, messages, output, ctx):
        for message in reversed(messages):
            count = ctx.state("count", message)
            count.set(count.get_or_default(0) + 1)
            output.add_message((message.key, len(messages)), parent=message)
            if message.payload == "bad":
                raise ValueError("a bad one")


def test_a_batch_function_sees_many_keys_at_once():
    test = HandlerRig(None, CountAll(), state=["count"])
    test.rig.push_all("input", "aba")
    assert test.output() == [("a", 3), ("b", 3), ("a", 3)]
    assert (test.state("a"), test.state("b")) == ({"count": 2}, {"count": 1})


def test_a_failed_batch_is_undone_and_only_its_bad_message_is_set_aside():
    test = HandlerRig(None, CountAll(), state=["count"], on_error="divert")
    test.rig.push_all("input", ["a", "bad", "a"])
    assert test.output() == [("a", 1), ("a", 1)]
    assert (test.state("a"), test.state("bad")) == ({"count": 2}, {"count": None})
    assert [row["key"] for row in test.rig.rejected()] == ["bad"]


def test_a_source_function_has_the_distribute_flag_and_state(job):
    class EveryOther(RowFunction):
        def on_message(self, message, output, ctx):
            seen = ctx.state("seen", message)
            seen.set(seen.get_or_default(0) + 1)
            output.add_message(message.payload, distribute=seen.get() % 2 == 1)

    source = job.read("in", job.input()).process_source("parse", EveryOther(), state=["seen"])
    source.event_time(at, seconds(0)).write("out", job.output())
    rig = Rig(job)
    rig.push_all("in", [1, 50, 3, 60, 70])
    assert rig.output("out") == [1, 70]
    assert [row["event"] for row in rig.late()] == [3]


def test_only_a_source_function_may_hold_back_a_message():
    class Holding(RowFunction):
        def on_message(self, message, output, ctx):
            output.add_message(1, distribute=False)

    with pytest.raises(UsageError, match="source"):
        HandlerRig(None, Holding()).push(at(0), "a")


class Bill(RowFunction):
    def on_message(self, message, output, ctx):
        rate = ctx.joined_state("/rates", message).get_or_default({"rate": 1})["rate"]
        bill = ctx.external_state("/bills", message)
        if message.payload["units"] is None:
            bill.clear()
        else:
            owed = bill.get_or_default({"owed": 0})["owed"]
            bill.set_column("owed", owed + rate * message.payload["units"])


def test_external_and_joined_state_are_rows_of_real_tables(tmp_path, workers):
    path, hostile = tmp_path / "shop.db", "x'; drop table bills; --"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            """create table rates (user text primary key, rate integer);
            create table bills (user text primary key, owed integer, note text);
            insert into rates values ('ann', 10);
            insert into bills values ('ann', 5, 'kept'), ('gone', 1, null);"""
        )
    uses = [("ann", 1), (hostile, 2), ("gone", None), ("ann", 3)]
    for count in (2, 4):
        job = Job()
        (
            job.from_list("uses", [{"user": user, "units": n} for user, n in uses[:count]])
            .key_by("user")
            .external_state("/bills", Table(path, "bills"))
            .joined_state("/rates", Table(path, "rates"), seconds(60))
            .process("bill", Bill())
        )
        job.run(state=tmp_path / "state", at_end="pause", workers=workers)
    with closing(sqlite3.connect(path)) as database:
        assert sorted(database.execute("select * from bills")) == [
            ("ann", 45, "kept"),
            (hostile, 2, None),
        ]
