"""Several worker processes: kills, signals, rescaling and notebooks."""

import os
import signal
import threading
from collections import Counter
from pathlib import Path

import nbclient
import nbformat
import pytest
from support import (
    children_of,
    eventually,
    example,
    last_commit,
    make_events,
    published,
    run,
    script,
    start,
    write_lines,
)

from forebay import Control, Files, Job, StateError


def test_each_worker_is_a_process_with_keys_of_its_own(job):
    keyed = job.from_list("n", list(range(300)) * 2).key_by()
    results = keyed.stateful_map("pid", lambda key, *_: (key, os.getpid())).collect("out")
    job.run(workers=3)
    assert len({pid for _, pid in results}) == 3
    assert set(Counter(results).values()) == {2}


def test_spilled_state_follows_its_keys_through_rescales(tmp_path):
    def count(key, state, ctx):
        seen = state.or_insert_with(lambda: {"count": 0, "padding": "x" * 400})
        seen["count"] += 1
        ctx.emit(seen["count"])

    for turn, workers in enumerate([1, 2, 3, 2], start=1):
        job = Job()
        keys = job.from_list("keys", list(range(6000)) * turn).key_by()
        results = keys.apply("count", count).collect("out")
        job.run(state=tmp_path, workers=workers, memory="4MiB", at_end="pause", commit_every="50ms")
        assert Counter(results) == {turn: 6000}
        # Each name ends in its random part, which forks must not draw alike.
        drawn = [table.name[10:] for table in (tmp_path / "store" / "tables").iterdir()]
        assert len(set(drawn)) == len(drawn) > 0


def following(tmp_path, workers):
    write_lines(tmp_path / "in.jsonl", make_events(2000, 50))
    places = ["--input", tmp_path / "in.jsonl", "--output", tmp_path, "--state", tmp_path / "state"]
    command = [*example("totals"), "--every-event", *places]
    job = start([*command, "--workers", workers, "--at-end", "follow"], start_new_session=True)
    eventually(lambda: job.poll() is not None or len(published(tmp_path / "results")) == 2000)
    return command, job


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_pauses(tmp_path, workers, number):
    command, job = following(tmp_path, workers)
    os.killpg(job.pid, number)
    said = job.communicate()[1]
    assert (job.returncode, "Traceback" in said) == (0, False)
    assert "aused" in said
    write_lines(tmp_path / "in.jsonl", make_events(2010, 50)[2000:])
    run(command)
    assert len(published(tmp_path / "results")) == 2010


def test_a_killed_worker_stops_the_job_and_is_named(tmp_path):
    command, job = following(tmp_path, 3)
    os.kill(children_of(job)[-1], signal.SIGKILL)
    said = job.communicate()[1]
    assert (job.returncode, "panicked" in said) == (1, False)
    assert "worker process 2 is gone" in said
    run(command)
    assert len(published(tmp_path / "results")) == 2000


def test_no_worker_outlives_the_first(tmp_path):
    _, job = following(tmp_path, 3)
    others = children_of(job)
    job.kill()
    job.communicate()
    assert len(others) == 2

    def is_running(pid):
        stat = Path(f"/proc/{pid}/stat")
        return stat.exists() and stat.read_text().split()[2] != "Z"

    eventually(lambda: not any(map(is_running, others)))


def test_ctrl_c_makes_run_return_paused_and_then_works_as_before(tmp_path, workers):
    command = script(
        tmp_path,
        f"""
        import itertools, signal, forebay
        job = forebay.Job()
        results = job.from_list("n", itertools.count()).collect("out")
        summary = job.run(state={str(tmp_path / "state")!r}, workers={workers}, commit_every="9ms")
        assert sorted(results) == list(range(summary.counts("n").read))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        print(summary.outcome)
        """,
    )
    with start(command) as job:
        eventually(lambda: job.poll() is not None or last_commit(tmp_path / "state"))
        job.send_signal(signal.SIGINT)
        assert job.communicate() == ("paused\n", "")


def test_a_job_on_another_thread_is_paused_by_its_control_and_holds_its_state(tmp_path, workers):
    job, control, summaries = Job(), Control(), []
    path = write_lines(tmp_path / "in.jsonl", [{"n": 1}])
    results = job.read("in", Files(path, live=True)).collect("out")
    settings = {"state": tmp_path / "state", "workers": workers, "commit_every": "10ms"}
    thread = threading.Thread(target=lambda: summaries.append(job.run(control=control, **settings)))
    thread.start()
    try:
        eventually(lambda: len(results) == 1)
        with pytest.raises(StateError, match="in use"):
            job.run(**settings)
    finally:
        control.pause()
        thread.join()
    assert summaries[0].outcome == "paused"


def test_a_notebook_redefines_its_classes_and_goes_on(tmp_path):
    definitions = """
import asyncio, dataclasses, forebay
@dataclasses.dataclass
class Seen:
    count: int = 0
async def shout(word):
    await asyncio.sleep(0)
    return word.upper()
def count(key, word, state):
    state.or_insert_with(Seen).count += 1
    assert type(state.get()) is Seen
    return key, state.get().count
def go(words, workers):
    job = forebay.Job()
    words = job.from_list("words", words).key_by().call_outside("shout", shout)
    results = words.key_by().stateful_map("count", count).collect("out")
    job.run(state="state", at_end="pause", workers=workers)
    return sorted(results)
"""
    cells = [definitions, "go('ab', 1)", definitions, "go('abab', 2)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [out["data"]["text/plain"] for cell in notebook.cells for out in cell.outputs]
    assert shown == ["[('A', 1), ('B', 1)]", "[('A', 2), ('B', 2)]"]


@pytest.mark.parametrize("seconds_before", [0, 0.5])
def test_a_second_ctrl_c_ends_a_worker_that_is_stuck(tmp_path, seconds_before):
    command = script(
        tmp_path,
        f"""
        import os, signal, time, forebay
        first = os.getpid()
        def stall(*_):
            if os.getpid() != first:
                time.sleep({seconds_before})
            while os.getpid() != first:
                os.kill(first, signal.SIGINT)
                time.sleep(0.05)
        job = forebay.Job()
        job.from_list("n", range(50)).key_by().apply("stall", stall).collect("out")
        job.run(workers=2)
        """,
    )
    assert "KeyboardInterrupt" in run(command, status=-signal.SIGINT).stderr
