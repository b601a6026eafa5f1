"""Companions and workers that crash, hang, fail or are killed."""

import os
import random
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from conftest import FOREBAY, wait_until
from specs import key, pipeline, reader, schema, sinks, table, transform, word_count
from test_programs import retries, running_counts, some_words, wait_click_join

INPUT = ("--input", "words.jsonl")
COUNTS = "out/counter.counts"


def prepare(folder, words):
    folder.write("pipeline.yson", word_count())
    folder.write_rows("words.jsonl", ({"word": word} for word in words))


def pids(folder):
    """Those that the test's companions have announced."""
    return {int(file.name.removeprefix("pid-")) for file in folder.path.glob("pid-*")}


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def parts(folder, output=COUNTS):
    return len(list((folder.path / output).glob("*.jsonl")))


def test_a_crashed_companion_is_restarted_and_its_batch_replayed(folder):
    words = [*some_words(500), "crash-once", *some_words(500)]
    prepare(folder, words)
    log = folder.run("faulty", *INPUT)
    assert "ended (exit status: 3) before it answered a batch" in log
    assert folder.tuples(COUNTS) == running_counts(words)
    assert not any(map(is_running, pids(folder)))


def test_companions_killed_at_random_lose_and_double_nothing(folder):
    words, pick = some_words(20_000), random.Random()
    prepare(folder, words)
    worker = folder.start("faulty", *INPUT, "--commit-every", "50ms")
    for kill in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        seen = parts(folder)
        wait_until(lambda seen=seen: parts(folder) > seen + 1 or worker.poll() is not None)
        time.sleep(pick.random() / 20)
        for pid in list(filter(is_running, pids(folder)))[:1]:
            os.kill(pid, kill)
    assert "Starting it again" in folder.finish(worker)
    assert folder.tuples(COUNTS) == running_counts(words)


def test_a_companion_that_always_crashes_stops_the_job_even_under_divert(folder):
    prepare(folder, ["crash"])
    log = folder.run("faulty", *INPUT, "--on-error", "divert", status=1, workers=1)
    assert '(exit status: 3) before it answered a batch of 1 for "counter", 8 times' in log
    assert folder.rows(COUNTS) == folder.rows("out/rejected") == []


def test_a_hung_companion_is_reported_and_replaced_once(folder):
    prepare(folder, ["a", "hang-once", "a"])
    flags = [*INPUT, "--companion-timeout", "2s", "--at-end", "pause"]
    assert "is hung: it has not answered a batch" in folder.run("faulty", *flags, workers=1)
    assert folder.tuples(COUNTS) == running_counts(["a", "hang-once", "a"])

    folder.write_rows("words.jsonl", [{"word": "hang"}], mode="a")
    log = folder.run("faulty", *flags, status=1, workers=1)
    assert "within 2s, for the second time" in log
    assert not any(map(is_running, pids(folder)))


def test_no_companion_or_child_of_one_outlives_a_killed_worker(folder):
    prepare(folder, ["spawn"])
    worker = folder.start("faulty", *INPUT)
    wait_until(lambda: len(pids(folder)) == 3)
    assert all(map(is_running, pids(folder)))
    worker.kill()
    wait_until(lambda: not any(map(is_running, pids(folder))), seconds=5)


def test_a_killed_worker_resumes_with_its_timers_and_tables(folder):
    joined, minutes = wait_click_join(folder, 5000)
    for _ in range(3):
        seen = parts(folder, "out/join.joined")
        worker = folder.start("wait_click_join", "--commit-every", "50ms")
        wait_until(
            lambda seen=seen, worker=worker: (
                parts(folder, "out/join.joined") > seen + 1 or worker.poll() is not None
            )
        )
        worker.kill()
        worker.wait()
    assert 0 < len(folder.rows("out/join.joined")) < len(joined)
    folder.run("wait_click_join", "--memory", "1MiB", workers=1)
    assert folder.tuples("out/join.joined") == joined
    assert folder.tuples("out/per_minute.minutes") == minutes


def test_a_worker_killed_with_messages_in_a_cycle_resumes(folder):
    totals = retries(folder, 2000)
    flags = ["--input", "jobs.jsonl", "--commit-every", "10ms"]
    for _ in range(2):
        worker = folder.start("retries", *flags)
        time.sleep(1.2)
        worker.kill()
        worker.wait()
    folder.run("retries", *flags)
    assert folder.tuples("out/client.totals") == totals


def test_a_handlers_error_names_its_row_or_sets_it_aside(folder):
    good = some_words(40)
    prepare(folder, [*good[:20], "raise", *good[20:]])
    log = folder.run("faulty", *INPUT, status=1, workers=1).splitlines()[-1]
    assert 'words.jsonl:21: step "counter"' in log and "no such word: 100%" in log

    folder.run("faulty", *INPUT, "--on-error", "divert")
    assert folder.tuples(COUNTS) == running_counts(good)
    [rejected] = folder.rows("out/rejected")
    assert (rejected["position"], rejected["event"]["row"]) == (21, {"word": "raise"})


def test_a_row_that_its_table_refuses_takes_only_its_own_timers_output_along(folder):
    store = transform(
        ["names"],
        ["stored"],
        key(name="string"),
        timer_streams={"due": {}},
        external_state_managers=table("numbers"),
        sinks=sinks("stored"),
    )
    streams = {"names": schema(name="string"), "stored": schema(name="string")}
    folder.write("pipeline.yson", pipeline({"reader": reader("names"), "store": store}, streams))
    tables = {"//tables/numbers": {"schema": schema(number="uint64")}}
    folder.write("mapping.yson", {"tables": tables})
    too_large_for_sqlite = 2**63
    numbers = [1, too_large_for_sqlite, 2, 3]
    folder.write_rows("names.jsonl", ({"name": str(number)} for number in numbers))
    folder.run("deadlines", "--input", "names.jsonl", "--on-error", "divert", workers=1)
    assert folder.tuples("out/store.stored") == [("1",), ("2",), ("3",)]
    assert sorted(folder.query("SELECT * FROM numbers")) == [("1", 1), ("2", 2), ("3", 3)]
    [rejected] = folder.rows("out/rejected")
    assert rejected["key"] == str(too_large_for_sqlite)


def test_an_output_to_a_foreign_stream_stops_the_job_even_under_divert(folder):
    prepare(folder, ["stray"])
    log = folder.run("faulty", *INPUT, "--on-error", "divert", status=2, workers=1)
    assert 'a stream that is not among its outputs ["counts"]' in log


def test_a_row_that_does_not_fit_its_schema_is_named(folder):
    prepare(folder, ["a", 7])
    log = folder.run("word_count", *INPUT, status=1, workers=1)
    assert "words.jsonl:2" in log and '"word"' in log


def test_the_companion_listens_on_loopback_alone_or_the_user_is_told(folder):
    prepare(folder, ["devices"])
    is_told = "cannot be confined" in folder.run("faulty", *INPUT, workers=1)
    assert set((folder.path / "devices").read_text().split()) == {"all" if is_told else "lo"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps the port")
def test_a_companions_port_is_kept_for_it_until_it_listens(folder):
    prepare(folder, ["a"])
    take_port = (
        "import os, re, socket;"
        "port = re.search(r'port=(\\d+)', os.environ['YT_FLOW_COMPANION_CONFIG'])[1];"
        "socket.socket().bind(('127.0.0.1', int(port)))"
    )
    companion = [sys.executable, "-c", take_port]
    worker = folder.spawn([FOREBAY, "run", "pipeline.yson", *INPUT, "--", *companion])
    assert "Address already in use" in folder.finish(worker, status=1)


def test_the_companion_has_the_workers_environment_but_for_the_secret(folder):
    prepare(folder, ["environment"])
    folder.finish(folder.start("faulty", *INPUT, workers=1, FOREBAY_SECRET="hush", OWN="1"))
    names = (folder.path / "environment").read_text().split()
    assert "OWN" in names and "FOREBAY_SECRET" not in names


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("./missing", 'the companion "./missing" cannot be started'),
        ("false", 'the companion "false" ended before it answered (exit status: 1)'),
    ],
)
def test_a_companion_that_cannot_start_is_reported_at_once(folder, command, complaint):
    prepare(folder, ["a"])
    worker = folder.spawn([FOREBAY, "run", "pipeline.yson", *INPUT, "--", command])
    assert complaint in folder.finish(worker, status=1)


def test_a_companion_without_the_computation_lists_those_it_has(folder):
    prepare(folder, ["a"])
    log = folder.run("lookup_join", *INPUT, status=2, workers=1)
    assert 'step "counter": the companion has no computation of this id. It has ["join"]' in log
