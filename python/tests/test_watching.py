"""`http` and `log` with forks and several hosts, as Prometheus's own parser reads the metrics."""

import json
import logging
import re
import signal
import socket
import sqlite3
import urllib.error
import urllib.request
import uuid
from contextlib import ExitStack, closing

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import (
    ROOT,
    eventually,
    example,
    in_rust,
    make_events,
    run,
    s3_environment,
    script,
    service,
    start,
    write_lines,
)
from test_connectors import Topic
from test_hosts import Hosts

import forebay

NAME = 'a "step"\\\n# {x="y"} 1 é'
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url):
    """The status and the text, or 0 if nothing listens."""
    try:
        with DIRECT.open(url, timeout=30) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError:
        return 0, ""


def families(url):
    return list(text_string_to_metric_families(get(url + "metrics")[1]))


def metric(url, name, **labels):
    samples = (sample for family in families(url) for sample in family.samples)
    return next(
        (s.value for s in samples if (s.name, s.labels) == (f"forebay_{name}", labels)), None
    )


def verdict(url):
    return (json.loads(get(url + "view.json")[1])["verdict"] or {}).get("sentence", "")


def address_of(job):
    while (line := json.loads(job.stderr.readline()))["event"] != "listening":
        pass
    return line["url"]


@pytest.fixture
def watched(tmp_path):
    """Starts a program with two workers, and gives it with its address."""
    with ExitStack() as stack:

        def begin(source, *flags, **options):
            standard = ["--http", 0, "--log", "json", "--workers", 2, "--at-end", "follow"]
            command = [*script(tmp_path, source), *standard, "--output", "out", *flags]
            job = stack.enter_context(start(command, cwd=tmp_path, **options))
            stack.callback(job.kill)
            return job, address_of(job)

        yield begin


def test_the_first_fork_serves_the_figures_of_all(tmp_path, watched):
    write_lines(tmp_path / "in.jsonl", make_events(3000, 100))
    source = f"""
        import forebay
        def count(key, row, seen):
            seen.set(seen.get_or_default(0) + 1)
            return 1 / (row["id"] % 100)
        job = forebay.Job()
        rows = job.read("in", job.input(), dict(id=int, user=str)).key_by("user")
        rows.stateful_map({NAME!r}, count).write("results", job.output())
        job.main()
    """
    job, url = watched(source, "--input", "in.jsonl", "--on-error", "divert")
    eventually(lambda: metric(url, "records_in_total", step=NAME) == 3000)
    assert metric(url, "records_rejected_total", step=NAME) == 30
    assert metric(url, "records_out_total", step="results") == 2970
    assert metric(url, "workers") == 2
    assert metric(url, "exchanged_bytes_total") > 3000

    manual = (ROOT / "docs" / "watching.md").read_text()
    listed = set(re.findall(r"^\| `(forebay_\w+?)(?:_total)?` \|", manual, re.M))
    assert {family.name for family in families(url)} == listed
    assert all(family.type != "unknown" and family.documentation for family in families(url))

    job.send_signal(signal.SIGTERM)
    rest = [json.loads(line) for line in job.stderr]
    assert [line["event"] for line in rest if line["event"] != "commit"] == ["summary"]
    assert rest[-1]["steps"][NAME]["rejected"] == 30
    assert (job.wait(), get(url)[0]) == (0, 0)


def test_a_handler_that_hangs_in_another_fork_is_named(tmp_path, watched):
    write_lines(tmp_path / "in.jsonl", make_events(500, 50))
    source = """
        import os, time, forebay
        first = os.getpid()
        job = forebay.Job()
        rows = job.read("in", job.input(), dict(user=str)).key_by("user")
        rows = rows.stateful_map("spread", lambda key, row, state: row)
        rows = rows.inspect("hang", lambda _: os.getpid() == first or time.sleep(600))
        rows.key_by("user").stateful_map("after", lambda *_: 1).write("results", job.output())
        job.main()
    """
    _, url = watched(source, "--input", "in.jsonl")
    eventually(lambda: 'worker 1 is still in step "hang"' in verdict(url))


def test_slow_outside_calls_hold_back_the_source(tmp_path, watched):
    write_lines(tmp_path / "in.jsonl", ({"id": number} for number in range(50_000)))
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        database.execute("create table asked (id integer primary key)")
    source = """
        import asyncio, forebay
        async def ask(row):
            await asyncio.sleep(0.02)
            return row
        job = forebay.Job()
        rows = job.read("in", job.input(), dict(id=int)).key_by("id")
        rows = rows.call_outside("ask", ask, forebay.Policy(concurrency=1, backlog=100))
        rows.write("table", forebay.Table("out.db", "asked", key="id").upsert())
        job.main(input="in.jsonl")
    """
    _, url = watched(source)
    eventually(lambda: '"ask" has more due than it can handle' in verdict(url))
    assert metric(url, "backpressure_seconds_total", cause="step", step="ask") > 0
    counts = {step["name"]: step for step in json.loads(get(url + "view.json")[1])["steps"]}
    assert 0 < counts["ask"]["given"] == counts["table"]["taken"] == counts["table"]["given"]


def test_a_topics_lag_is_what_is_left_to_read(tmp_path, watched):
    topic = Topic()
    topic.send(json.dumps({"n": n}) for n in range(5000))
    source = """
        import os, time, forebay
        job = forebay.Job()
        rows = job.read("in", job.input(), dict(n=int))
        rows = rows.inspect("slow", lambda _: os.path.exists("hurry") or time.sleep(0.02))
        rows.write("results", job.output())
        job.main()
    """
    _, url = watched(source, "--input", topic.url)
    eventually(lambda: metric(url, "records_in_total", step="in"))
    assert 0 < metric(url, "source_lag_records", step="in") < 5000
    (tmp_path / "hurry").touch()
    eventually(lambda: metric(url, "records_in_total", step="in") == 5000)
    assert metric(url, "source_lag_records", step="in") == 0


def test_state_on_s3_has_its_requests_counted_and_its_keys_looked_up(tmp_path, watched):
    write_lines(tmp_path / "in.jsonl", [{"user": "ann"}] * 5)
    source = """
        import forebay
        job = forebay.Job()
        rows = job.read("in", job.input(), dict(user=str)).key_by("user")
        rows = rows.stateful_map("count", lambda key, row, n: n.set(n.get_or_default(0) + 1) or key)
        rows.write("results", job.output())
        job.main(input="in.jsonl", commit_every="100ms")
    """
    state, environment = f"s3://forebay/{uuid.uuid4().hex}", s3_environment(service("s3"))
    _, url = watched(source, "--state", state, "--cache", "cache", env=environment)
    eventually(lambda: '"state":5' in get(url + "key?step=count&key=ann")[1])
    eventually(lambda: metric(url, "s3_requests_total", kind="put") >= 2)
    assert metric(url, "s3_bytes_total", direction="sent") > 0
    assert metric(url, "state_store_bytes") is None


@pytest.mark.parametrize("program", [example, in_rust], ids=["python", "rust"])
def test_every_host_answers_health_checks_and_the_first_shows_the_job(tmp_path, program):
    with Hosts(tmp_path) as hosts:
        hosts.choose(4)
        *_, first, second = (f"http://127.0.0.1:{port}/" for port in hosts.ports)
        (tmp_path / "hosts").write_text("".join(f"127.0.0.1:{port}\n" for port in hosts.ports[:2]))
        flags = ["--at-end", "follow", "--workers", 2, "--http"]
        hosts.start(program("totals"), 1, *flags, hosts.ports[3])
        eventually(lambda: get(second + "healthz") == (200, "ok\n"))
        assert get(second + "readyz") == (503, "starting\n")

        hosts.start(program("totals"), 0, *flags, hosts.ports[2])
        eventually(lambda: metric(first, "records_in_total", step="totals") == 6000)
        assert metric(first, "workers") == 4
        assert [get(url + "readyz")[0] for url in (first, second)] == [200, 200]
        assert metric(second, "ready") == 1
        assert metric(second, "records_in_total", step="totals") is None


def test_a_failure_is_logged_with_its_trace(tmp_path):
    source = """
        import forebay
        job = forebay.Job()
        job.from_list("in", [0]).map("divide", lambda n: 1 / n).write("results", job.output())
        job.main(log="json")
    """
    said = run(script(tmp_path, source), status=1).stderr
    start_line, *_, error = map(json.loads, said.splitlines())
    assert (start_line["event"], error["event"], error["status"]) == ("start", "error", 1)
    assert 'step "divide"' in error["message"]
    assert "ZeroDivisionError" in error["trace"]


def test_run_takes_both_as_keywords_and_frees_its_port(job, workers, caplog, capfd):
    job.from_list("in", [1, 2]).collect("out")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(forebay.UsageError, match=f"port {port} is in use"):
            job.run(http=port, workers=workers)
    with caplog.at_level(logging.WARNING, "forebay"):
        job.run(http=port, workers=workers)
    assert caplog.messages == [f"watch the job at http://127.0.0.1:{port}/"]
    job.run(http=port, workers=workers, log="json")
    assert json.loads(capfd.readouterr().err.splitlines()[-1])["outcome"] == "finished"
