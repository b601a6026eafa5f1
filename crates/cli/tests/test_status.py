"""`forebay status`, beside real jobs."""

import json
import os
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from conftest import FOREBAY, wait_until
from jobs import (
    DIVERT,
    FOLLOW,
    PAUSE,
    event,
    forebay,
    moment,
    new_topic,
    run,
    start,
    status_of,
)
from test_faults import INPUT, prepare

WINDOWS = ["windows", "--tumble", "10s"]


def status_that_says(folder, words):
    def look():
        status = status_of(folder)
        return status and words in status["waiting_for"] and status

    return wait_until(look)


def step(status, name):
    return next(step for step in status["steps"] if step["name"] == name)


def test_a_paused_job_shows_counts_positions_and_marks_and_nothing_is_written(folder):
    folder.write_rows("in/a.jsonl", [*map(event, range(30)), event(3), {"id": "bad"}])
    folder.write_rows("in/b.jsonl", map(event, range(10, 50)))
    run(folder, *WINDOWS, *PAUSE, *DIVERT)

    def tree():
        return {path: path.stat().st_mtime_ns for path in folder.path.rglob("*")}

    before, status = tree(), status_of(folder)
    assert status["activity"] == "paused"
    assert status["epoch"] == max(map(int, os.listdir(folder.path / "state/commits")))
    assert 'with step "windows" waiting for the watermark' in status["waiting_for"]
    source = step(status, "events")
    assert [source[count] for count in ("read", "published", "late", "rejected")] == [72, 70, 1, 1]
    assert source["watermark"] == step(status, "windows")["watermark"] == moment(44)
    # Four windows have closed, each with all seven users.
    assert step(status, "results")["written"] == len(folder.rows("out/results")) == 28
    for partition, name, lines, mark in zip(
        source["partitions"], "ab", (32, 40), (24, 44), strict=True
    ):
        size = (folder.path / f"in/{name}.jsonl").stat().st_size
        assert (partition["name"], partition["mark"]) == (f"{name}.jsonl", moment(mark))
        assert partition["position"] == {
            "kind": "file",
            "lines": lines,
            "bytes": size,
            "size": size,
        }

    lines = [line.split() for line in forebay(folder, "status", "state").splitlines()]
    assert lines[0][0] == "Paused." and lines[1][:4] == ["The", "job", "is", "paused"]
    assert ["events", "source", "72", "0", "1", "1", moment(44)] in lines
    assert lines[-2][:5] == ["a.jsonl", "line", "32", moment(24), "no"]
    assert tree() == before

    run(folder, *WINDOWS)
    status = status_of(folder)
    assert (status["activity"], step(status, "results")["written"]) == ("finished", 35)
    assert "has finished" in status["waiting_for"]


def test_a_following_job_is_running_then_stopped_by_a_kill_and_paused_by_a_signal(folder):
    folder.write_rows("in/a.jsonl", map(event, range(30)))
    job = start(folder, *WINDOWS, *FOLLOW)
    status = status_that_says(folder, 'step "windows" waits for more input to "events"')
    assert status["activity"] == "running" and moment(24) in status["waiting_for"]
    job.kill()
    job.wait()
    assert status_of(folder)["activity"] == "stopped"

    job = start(folder, *WINDOWS, *FOLLOW)
    status_that_says(folder, "waits for more input")
    job.send_signal(signal.SIGTERM)
    folder.finish(job)
    assert status_of(folder)["activity"] == "paused"


def test_a_run_that_fails_after_a_pause_is_not_shown_as_paused(folder):
    folder.write_rows("in/a.jsonl", [event(0)])
    run(folder, "totals", *PAUSE)
    folder.write_rows("in/a.jsonl", [{"id": "bad"}], mode="a")
    run(folder, "totals", *PAUSE, status=1)
    assert status_of(folder)["activity"] == "stopped"


def test_a_silent_kafka_partition_is_named_with_the_windows_that_wait_for_it(folder):
    name, url = new_topic(map(event, range(100)), map(event, range(60)), [event(20), event(21)])
    start(folder, *WINDOWS, *FOLLOW, "--input", url)
    # The first commit only claims the state, and has no steps.
    wait_until(lambda: (status := status_of(folder)) and status["steps"])
    wait_until(lambda: (status := status_of(folder)) and status["steps"][0]["read"] == 162)
    status = status_that_says(folder, f'step "windows" waits for partition "{name}/2" of "events"')
    status = status_that_says(folder, "has been silent for")
    assert [
        (it["name"], it["position"]["next_offset"], it["mark"], it["holds_watermark"])
        for it in step(status, "events")["partitions"]
    ] == [
        (f"{name}/0", 100, moment(94), True),
        (f"{name}/1", 60, moment(54), True),
        (f"{name}/2", 2, moment(16), True),
    ]


@pytest.mark.parametrize("keeping", [[], ["--keep-commits", "1h"]])
def test_a_sink_that_does_not_take_its_output_is_named_until_it_does(folder, keeping):
    is_up = threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if is_up.is_set() else 503)
            self.send_header("Content-Length", "0")
            self.end_headers()

    folder.write_rows("in/a.jsonl", [event(0)])
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        start(folder, "totals", "--every-event", *FOLLOW, *keeping, "--output", url)
        status_that_says(folder, 'waits for step "results" to take the output of commit')
        is_up.set()
        status_that_says(folder, 'step "events" waits for more input')
        server.shutdown()


def test_a_flow_queue_shows_as_the_file_that_it_is_mapped_to(folder):
    prepare(folder, ["one", "two", "one"])
    folder.run("word_count", *INPUT)
    [source] = [step for step in status_of(folder)["steps"] if step["kind"] == "source"]
    [partition] = source["partitions"]
    assert (partition["name"], partition["position"]["lines"]) == ("words.jsonl", 3)


def test_names_cannot_steer_the_terminal_and_many_partitions_are_cut_short(folder):
    names = ["\x1b[2J\x9b\u202e.jsonl", *(f"{number:02}.jsonl" for number in range(24))]
    for number, name in enumerate(names):
        folder.write_rows(f"in/{name}", [event(number)])
    run(folder, "totals")
    table, text = (forebay(folder, "status", "state", *flag) for flag in ([], ["--json"]))
    assert not set("\x1b\x9b\u202e") & set(table + text)
    assert "\\u{1b}[2J" in table and table.endswith("and 5 more, which --all shows\n")
    assert [it["name"] for it in json.loads(text)["steps"][0]["partitions"]] == names
    assert forebay(folder, "status", "state", "--all").count(".jsonl") == 25


def test_a_missing_or_damaged_state_is_named_and_a_closed_pipe_is_no_error(folder):
    assert "nowhere holds no state" in forebay(folder, "status", "nowhere", status=1)
    assert not (folder.path / "nowhere").exists()
    run(folder, "running_total")
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (["status", "state"], ["completions", "bash"]):
        command = [FOREBAY, *arguments]
        done = subprocess.run(command, cwd=folder.path, stdout=writer, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (0, b"")
    os.close(writer)

    commit = max((folder.path / "state/commits").iterdir())
    commit.write_bytes(commit.read_bytes()[:-1])
    assert f"{commit.name} is damaged" in forebay(folder, "status", "state", status=1)


def test_bash_completes_commands_and_flags(folder):
    script = forebay(folder, "completions", "bash")
    for words, completed in (("forebay rej", "rejected"), ("forebay status --j", "--json")):
        *_, before, last = words.split()
        ask = (
            f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _forebay forebay {last} {before}"
        )
        lines = f"{script}\n{ask}\necho $COMPREPLY"
        assert subprocess.check_output(["bash"], input=lines, text=True).strip() == completed
