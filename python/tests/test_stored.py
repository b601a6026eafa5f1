"""A Python job's state, read by a program and edited by the `forebay` command."""

import asyncio
import json
import shutil
import sys
import uuid
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import pytest
from support import (
    at,
    eventually,
    published,
    run,
    s3_environment,
    script,
    seconds,
    service,
    start,
    write_lines,
)

import forebay
from forebay import Control, Job, MapState, StoredState, Windows, aggregate


@dataclass
class Cart:
    total: Decimal = Decimal("0.00")
    days: set = field(default_factory=set)


def command(*words, status=0, **options):
    return run([sys.executable, "-m", "forebay", *words], status, **options)


def carts(folder, sales, at_end="pause"):
    def add(sale, state, ctx):
        cart = state.or_insert_with(Cart)
        cart.total += sale[1]
        cart.days.add(date(2025, 1, 1))
        ctx.emit((sale[0], cart.total, len(cart.days)))

    def index(sale, state: MapState, ctx):
        state[sale[0], 1] = sale[1]

    job = Job()
    stream = job.from_list("sales", sales)
    results = stream.key_by(0).apply("carts", add).collect("results")
    job.from_list("again", sales).key_by(lambda it: (it[0], 7)).apply("index", index).collect("no")
    job.run(state=folder, at_end=at_end)
    return sorted(results)


SALES = [("42", Decimal("0.10")), ("ann", Decimal("2.50")), ("42", Decimal("0.20"))]


def test_a_program_reads_values_and_maps_without_the_classes(tmp_path):
    carts(tmp_path, SALES)
    state = StoredState(tmp_path)
    assert state.get("carts", "42") == {"total": Decimal("0.30"), "days": {date(2025, 1, 1)}}
    assert (state.get("carts", 42), state.describe_key("carts", "bob")) == (None, None)
    assert dict(state.scan("index")) == {
        ("42", 7): {("42", 1): Decimal("0.20")},
        ("ann", 7): {("ann", 1): Decimal("2.50")},
    }
    assert json.loads(state.describe_key("index", '["ann", 7]'))["states"] == {
        "state": [{"entry": ["ann", 1], "value": {"$decimal": "2.50"}}]
    }
    assert StoredState(tmp_path, at=state.epoch).time == state.time
    with pytest.raises(forebay.UsageError, match='no state "cart"'):
        state.get("carts", "42", state="cart")
    with pytest.raises(forebay.StateError, match="holds no state"):
        StoredState(tmp_path / "nowhere")


def test_an_edit_keeps_a_class_and_the_type_of_a_key(tmp_path):
    carts(tmp_path, SALES)
    cart = json.loads(command("state", "get", tmp_path, "carts", "42").stdout)["states"]["state"]
    refused = command("state", "set", tmp_path, "carts", "42", '{"total": 1}', status=1)
    assert "has no such tag" in refused.stderr
    cart["$value"]["total"] = {"$decimal": "9.00"}
    command("state", "set", tmp_path, "carts", "43", json.dumps(cart))
    results = carts(tmp_path, [*SALES, ("43", Decimal("0.01"))], "finish")
    assert results == [("43", Decimal("9.01"), 1)]


class Hold(forebay.WorkerHandler):
    def on_event(self, event, entries, out):
        entries.append(event)

    def on_finish(self, entries, out):
        for entry in entries:
            out.emit(entry)


class Price(forebay.BroadcastHandler):
    def on_rule(self, rule, rules):
        rules[rule % 3] = rule
        rules.pop((rule + 1) % 3, None)

    def on_event(self, event, rules, out):
        out.emit((event, sorted(rules.items())))


def mixed(count, **settings):
    def timed(name, step):
        return job.from_list(name, range(0, count, step)).event_time(at, seconds(10))

    def tally(number, state, ctx):
        state.set((state.get() or 0) + number)
        ctx.emit((number, state.get()))

    job = Job()
    windows = timed("a", 1).key_by(lambda n: n % 3).window(Windows.tumbling(seconds(7)))
    streams = [
        windows.aggregate("windows", aggregate.count()),
        timed("b", 1).process_broadcast("priced", timed("rules", 4), Price()),
        timed("c", 1).process_per_worker("held", Hold()),
        timed("d", 1).key_local(lambda n: n % 2).apply("local", tally),
    ]
    results = [stream.collect(f"out{index}") for index, stream in enumerate(streams)]
    job.run(**settings)
    return [f"{index} {row}" for index, rows in enumerate(results) for row in rows]


@pytest.mark.parametrize("export", ["all.jsonl", "all.parquet"])
def test_windows_and_operator_state_survive_an_export(tmp_path, export):
    state = tmp_path / "state"
    first = mixed(50, state=state, at_end="pause", workers=2)
    steps = json.loads(command("state", "list", state, "--json").stdout)["steps"]
    assert [it["step"] for it in steps if it["bytes"]] == ["held", "local", "priced", "windows"]
    command("state", "export", state, tmp_path / export)
    shutil.rmtree(state)
    command("state", "import", state, tmp_path / export)
    assert sorted(first + mixed(100, state=state, workers=1)) == sorted(mixed(100))


def export_and_import(state):
    """Gives the export."""
    export = command("state", "export", state).stdout
    shutil.rmtree(state)
    command("state", "import", state, "-", input=export)
    return export


def test_events_in_a_loop_survive_an_export(tmp_path):
    def walk(pauses):
        def step(it):
            if pauses:
                control.pause()
            return it[0], it[1] + 1

        job, control = Job(), Control()
        head, again = job.from_list("starts", [("a", 0), ("b", 5)]).feedback("loop")
        done, going = head.split("at the end", lambda it: it[1] == 2000)
        going.map("step", step).feed_back(again)
        results = done.collect("results")
        job.run(state=tmp_path / "state", control=control, workers=1)
        return sorted(results)

    assert walk(pauses=True) == []
    assert '"step":"loop","state":"$events"' in export_and_import(tmp_path / "state")
    assert walk(pauses=False) == [("a", 2000), ("b", 2000)]


def test_unfinished_outside_calls_survive_an_export(tmp_path):
    def double(hangs):
        async def call(number):
            if hangs:
                control.pause()
                await asyncio.Event().wait()
            return number * 2

        job, control = Job(), Control()
        results = job.from_list("n", range(5)).key_by().call_outside("call", call).collect("out")
        job.run(state=tmp_path / "state", control=control, workers=1)
        return sorted(results)

    assert double(hangs=True) == []
    assert '"step":"call","state":"$events"' in export_and_import(tmp_path / "state")
    assert double(hangs=False) == [0, 2, 4, 6, 8]


COUNTING = """
    import forebay

    def count(row, state, ctx):
        state.set((state.get() or 0) + 1)
        ctx.emit([row["key"], state.get()])

    job = forebay.Job()
    job.read("rows", job.input()).key_by("key").apply("count", count).write("out", job.output())
    job.main(workers=2, commit_every=forebay.parse_duration("50ms"))
"""


def test_on_s3_a_running_job_is_read_and_then_fenced_by_an_edit(tmp_path):
    state, on_s3 = f"s3://forebay/{uuid.uuid4().hex}", {"env": s3_environment(service("s3"))}
    rows = write_lines(tmp_path / "rows.jsonl", ({"key": n} for n in range(12_000)))
    places = ["--input", rows, "--output", tmp_path / "out", "--state", state]
    counting = [*script(tmp_path, COUNTING), *places]
    run([*counting, "--at-end", "pause", "--memory", "1MiB"], **on_s3)
    write_lines(rows, [{"key": 7}])
    with start([*counting, "--at-end", "follow"], **on_s3) as job:
        try:
            eventually(lambda: [7, 2] in published(tmp_path / "out/out"))
            got = command("state", "get", state, "count", 7, **on_s3).stdout
            assert json.loads(got)["states"] == {"state": 2}
            # The job may win the race for a commit's number, and then the edit changes nothing.
            setting = [sys.executable, "-m", "forebay", "state", "set", state, "count", 8, 80]
            eventually(lambda: start(setting, **on_s3).communicate()[0].startswith("Set 1 key"))
            write_lines(rows, [{"key": 8}])
            assert "another process has committed" in job.communicate()[1]
        finally:
            job.kill()
    run([*counting, "--at-end", "pause"], **on_s3)
    assert [row for row in published(tmp_path / "out/out") if row[0] == 8] == [[8, 1], [8, 81]]
    assert json.loads(command("verify", state, "--json", **on_s3).stdout)["tables"] > 0
    scanned = command("state", "scan", state, "count", "--json", **on_s3).stdout.splitlines()
    assert sorted(json.loads(line)["key"] for line in scanned) == list(range(12_000))


def test_on_s3_a_reader_that_the_job_overtakes_says_so_and_a_savepoint_stays(tmp_path):
    state, on_s3 = f"s3://forebay/{uuid.uuid4().hex}", {"env": s3_environment(service("s3"))}
    rows = write_lines(tmp_path / "rows.jsonl", [{"key": 0}])
    places = ["--input", rows, "--output", tmp_path / "out", "--state", state, "--memory", "1MiB"]
    counting = [*script(tmp_path, COUNTING), *places, "--at-end", "pause"]
    run([*counting, "--savepoint", "early"], **on_s3)
    write_lines(rows, [{"key": 0}])
    run(counting, **on_s3)
    write_lines(rows, ({"key": n} for n in range(12_000)))
    reading = f"""if True:
        import forebay, subprocess
        last, early = forebay.StoredState({state!r}), forebay.StoredState({state!r}, at="early")
        subprocess.run({list(map(str, counting))}, check=True)
        assert dict(early.scan("count")) == {{0: 1}}
        last.get("count", 0)
    """
    said = run([sys.executable, "-c", reading], status=1, **on_s3).stderr.splitlines()[-1]
    assert "PassingError" in said and "has moved on" in said
