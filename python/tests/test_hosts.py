"""A job under `--hosts`, with its processes on loopback ports."""

import os
import signal
import socket
import time
import uuid
from contextlib import ExitStack

import pytest
from support import (
    eventually,
    example,
    in_rust,
    make_events,
    outcome,
    published,
    run,
    s3_environment,
    script,
    service,
    start,
    unordered,
    write_lines,
)


class Hosts(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.environment = folder, os.environ | {"FOREBAY_SECRET": "between us"}
        self.input = write_lines(folder / "in.jsonl", make_events(6000, 300))
        self.choose(2)

    def choose(self, count):
        with ExitStack() as held:
            servers = [
                held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in "x" * count
            ]
            self.ports = [server.getsockname()[1] for server in servers]
        (self.folder / "hosts").write_text("".join(f"127.0.0.1:{port}\n" for port in self.ports))

    def command(self, program, process, *flags):
        places = ["--input", self.input, "--output", "out", "--state", "state", "--workers", 1]
        return [*program, *places, "--hosts", "hosts", "--process", process, *flags]

    def start(self, program, process, *flags, **environment):
        command = self.command(program, process, *flags)
        job = self.enter_context(
            start(command, cwd=self.folder, env=self.environment | environment)
        )
        self.callback(job.kill)
        return job

    def alone(self, program):
        run([*program, "--input", self.input, "--output", self.folder / "alone", "--workers", 1])
        return outcome(self.folder / "alone")


@pytest.fixture
def hosts(tmp_path):
    with Hosts(tmp_path) as hosts:
        yield hosts


@pytest.fixture(params=[in_rust, example], ids=["rust", "python"])
def language(request):
    return request.param


def assert_ends(job, status, *parts):
    said = job.communicate()[1]
    assert job.returncode == status, said
    assert all(part in said for part in parts), said
    assert "panicked" not in said and "Traceback" not in said, said


@pytest.mark.parametrize("words", ["totals --every-event", "windows --session 30s"])
def test_any_counts_of_processes_and_workers_give_one_workers_answer(hosts, language, words):
    name, *flags = words.split()
    program, events = [*language(name), *flags], make_events(10_000, 300)[6000:]
    for turn, (count, workers) in enumerate([(2, 2), (1, 3), (3, 1), (2, 1)], start=1):
        write_lines(hosts.input, events[(turn - 1) * 1000 : turn * 1000])
        hosts.choose(count)
        own = ["--workers", workers, "--at-end", "finish" if turn == 4 else "pause"]
        for job in [hosts.start(program, process, *own) for process in reversed(range(count))]:
            assert_ends(job, 0, f"{6 + turn},000 read")
    assert outcome(hosts.folder / "out") == hosts.alone(program)


def test_worker_lists_are_shared_out_and_broadcast_state_is_copied_at_a_rescale(hosts):
    program = script(
        hosts.folder,
        """
        import forebay
        from datetime import timedelta

        class Hoard(forebay.WorkerHandler):
            def on_event(self, event, entries, out):
                entries.append(event["id"])

            def on_finish(self, entries, out):
                for entry in entries:
                    out.emit(entry)

        class Price(forebay.BroadcastHandler):
            def on_rule(self, rule, rules):
                rules["rate"] = rule["rate"]

            def on_event(self, event, rules, out):
                out.emit([event["id"], event["amount"] * rules["rate"]])

        job = forebay.Job()
        events = job.read("events", job.input()).event_time("time", timedelta(seconds=5))
        rules = job.from_list("rules", [{"rate": 3, "time": 0}]).event_time("time", timedelta(0))
        events.process_per_worker("hoard", Hoard()).write("hoarded", job.output())
        events.process_broadcast("price", rules, Price()).write("priced", job.output())
        job.main()
        """,
    )
    events = make_events(9000, 300)
    for turn, (count, workers) in enumerate([(2, 1), (3, 1), (2, 2)]):
        write_lines(hosts.input, events[6000 + turn * 1000 :][:1000])
        hosts.choose(count)
        own = ["--workers", workers, "--at-end", "finish" if turn == 2 else "pause"]
        for job in [hosts.start(program, process, *own) for process in range(count)]:
            assert_ends(job, 0)
    assert sorted(published(hosts.folder / "out" / "hoarded")) == list(range(9000))
    priced = [[event["id"], event["amount"] * 3] for event in events]
    assert sorted(published(hosts.folder / "out" / "priced")) == priced


def test_state_input_and_output_may_all_be_on_s3(hosts):
    hosts.environment = s3_environment(service("s3")) | {"FOREBAY_SECRET": "between us"}
    prefix = f"s3://forebay/{uuid.uuid4().hex}"
    copy = script(
        hosts.folder,
        """
        import forebay
        job = forebay.Job()
        job.read("copied", job.input()).write("rows", job.output())
        job.main(workers=1)
        """,
    )
    run([*copy, "--input", hosts.input, "--output", prefix], env=hosts.environment)
    flags = ["--input", f"{prefix}/rows", "--output", prefix, "--state", f"{prefix}/state"]
    for job in [hosts.start(example("totals"), it, *flags, "--workers", 2) for it in (0, 1)]:
        assert_ends(job, 0, "Finished")
    back = ["--input", f"{prefix}/results", "--output", hosts.folder / "back"]
    run([*copy, *back], env=hosts.environment)
    assert unordered(published(hosts.folder / "back" / "rows")) == hosts.alone(in_rust("totals"))[0]


def following(hosts, program, count, *flags):
    hosts.choose(count)
    flags = ["--every-event", "--at-end", "follow", "--commit-every", "50ms", *flags]
    jobs = [hosts.start(program, process, *flags) for process in range(count)]
    eventually(lambda: jobs[0].poll() or len(published(hosts.folder / "out" / "results")) == 6000)
    return jobs


@pytest.mark.parametrize("victim", [0, 2])
def test_the_others_name_a_process_that_dies(hosts, language, victim):
    jobs = following(hosts, language("totals"), 3)
    jobs.pop(victim).kill()
    for job in jobs:
        assert_ends(job, 1, f"process {victim} (127.0.0.1:{hosts.ports[victim]}) is gone")


def test_a_signal_to_any_process_pauses_all(hosts, language):
    jobs = following(hosts, language("totals"), 2, "--workers", 2)
    jobs[1].send_signal(signal.SIGTERM)
    for job in jobs:
        assert_ends(job, 0, "Paused", "6,000 read")


def test_bad_input_is_told_on_every_machine(hosts):
    write_lines(hosts.input, [{"id": 1, "time": 0, "user": "ann", "amount": "many"}])
    for job in [hosts.start(in_rust("totals"), process) for process in (0, 1)]:
        assert_ends(job, 1, "in.jsonl:6001", "amount", "--on-error divert")


@pytest.mark.parametrize(
    ("program", "flags", "cause"),
    [
        ("dedupe", [], "runs another job than process 0"),
        ("totals", ["--every-event"], "they differ in --every-event"),
        ("totals", ["--on-error", "divert"], "they differ in --on-error"),
        ("totals", ["--backfill", "in.jsonl"], "they differ in"),
        ("totals", ["--savepoint", "keep"], "they differ in --savepoint"),
        ("totals", ["--restore", "keep"], "they differ in --restore"),
        ("totals", ["--workers", 2], "as its number of --workers"),
        ("totals", ["--state", "own"], "own is not the state that process 0 has"),
    ],
)
def test_processes_that_differ_refuse_each_other(hosts, program, flags, cause):
    jobs = [hosts.start(in_rust("totals"), 0), hosts.start(in_rust(program), 1, *flags)]
    for job in jobs:
        assert_ends(job, 2, cause)
    assert not (hosts.folder / "state" / "commits").exists()


def test_a_python_jobs_own_flags_must_agree(hosts):
    flags = [["--tumble", "10s"], ["--tumble", "20s"]]
    for job in [hosts.start(example("windows"), it, *flags[it]) for it in (0, 1)]:
        assert_ends(job, 2, "they differ in --tumble")


def test_records_set_aside_on_s3_are_never_shown_as_none(tmp_path):
    prefix = f"s3://forebay/{uuid.uuid4().hex}"
    source = f"""
        import forebay
        job = forebay.Job()
        job.from_list("n", [0]).map("inverse", lambda n: 1 / n).collect("out")
        summary = job.run(aside={prefix!r}, on_error="divert")
        print(summary.aside)
        list(summary.rejected())
        """
    done = run(script(tmp_path, source), status=1, env=s3_environment(service("s3")))
    assert done.stdout.strip() == prefix
    assert f"Read {prefix}/rejected" in done.stderr


def test_an_output_folder_that_is_not_shared_is_refused_before_any_commit(hosts):
    (hosts.folder / "own" / "results").mkdir(parents=True)
    totals = [*in_rust("totals"), "--every-event"]
    first, second = hosts.start(totals, 0), hosts.start(totals, 1, "--output", "own")
    assert_ends(first, 1, "process 1", "own/results: it is not the folder that process 0 has")
    assert_ends(second, 1, "own/results: it is not the folder that process 0 has")
    assert not published(hosts.folder / "out" / "results")
    for job in [hosts.start(totals, process) for process in (0, 1)]:
        assert_ends(job, 0)
    assert outcome(hosts.folder / "out") == hosts.alone(totals)


def test_another_secret_is_refused_and_never_shown(hosts, language):
    jobs = [hosts.start(language("totals"), it, FOREBAY_SECRET=f"hush {it}") for it in (0, 1)]
    # A process that leaves before the other has started gives that one no chance to call.
    eventually(lambda: any(job.poll() is not None for job in jobs))
    first = min(jobs, key=lambda job: job.poll() is None)
    said = first.communicate()[1]
    assert (first.returncode, "hush" in said) == (2, False)
    assert "has another FOREBAY_SECRET" in said
    assert not (hosts.folder / "state").exists()


def call(port):
    found = []

    def connects():
        found.append(socket.socket())
        return found[-1].connect_ex(("127.0.0.1", port)) == 0 or found.pop().close()

    eventually(connects)
    return found[0]


def test_a_waiting_process_listens_on_its_address_alone_and_outlasts_strangers(hosts):
    first = hosts.start(in_rust("totals"), 0)
    with call(hosts.ports[0]) as silent, call(hosts.ports[0]) as noisy:
        noisy.sendall(b"forebay\n" + bytes(range(64)))
        assert noisy.makefile("rb").read()[40:] == bytes(32)
        with socket.socket() as elsewhere:
            assert elsewhere.connect_ex(("127.0.0.2", hosts.ports[0])) != 0
        second = hosts.start(in_rust("totals"), 1)
        assert_ends(first, 0, "A caller from 127.0.0.1 has another FOREBAY_SECRET")
        assert_ends(second, 0)
        assert silent.recv(1) == b""


def test_a_first_signal_does_not_end_a_process_that_another_has_asked_to_pause(hosts, language):
    hosts.choose(3)
    flags = ["--every-event", "--at-end", "follow"]
    jobs = [hosts.start(language("totals"), process, *flags) for process in range(3)]
    eventually(lambda: any((hosts.folder / "out").glob("results/part-*")))
    # While the third stands still, the pause cannot end.
    jobs[2].send_signal(signal.SIGSTOP)
    for job in (jobs[1], jobs[0]):
        job.send_signal(signal.SIGTERM)
        time.sleep(0.5)
    jobs[2].send_signal(signal.SIGCONT)
    for job in jobs:
        assert_ends(job, 0, "Paused")


def test_a_second_signal_ends_a_process_whose_pause_cannot_end(hosts, language):
    flags = ["--every-event", "--at-end", "follow"]
    first, second = (hosts.start(language("totals"), process, *flags) for process in range(2))
    eventually(lambda: any((hosts.folder / "out").glob("results/part-*")))
    second.send_signal(signal.SIGSTOP)
    for _ in range(2):
        assert first.poll() is None
        first.send_signal(signal.SIGTERM)
        time.sleep(0.5)
    assert first.wait() in (-signal.SIGTERM, 128 + signal.SIGTERM)


def test_a_process_may_go_and_come_again_while_the_others_wait(hosts, language):
    hosts.choose(3)
    program = language("totals")
    first, second = (hosts.start(program, process) for process in (0, 1))
    waited = f"Waiting for process 2 (127.0.0.1:{hosts.ports[2]})"
    assert any(waited in line for line in second.stderr)
    second.send_signal(signal.SIGTERM)
    assert_ends(second, 1, "stopped while waiting for process 2")
    for job in [hosts.start(program, 2), hosts.start(program, 1), first]:
        assert_ends(job, 0, "Finished")
    assert outcome(hosts.folder / "out") == hosts.alone(program)


@pytest.mark.parametrize(
    ("lines", "process", "cause"),
    [
        (b"127.0.0.1:1\n127.0.0.1\n", 0, 'hosts:2: "127.0.0.1" is no host:port'),
        (b"127.0.0.1:1\n\n127.0.0.1:1", 0, 'hosts:3: "127.0.0.1:1" is there twice'),
        (b"\xef\xbb\xbf# all\r\n127.0.0.1:1 # a\r\n[::1]:2\r\n", 2, "hosts has 2 addresses"),
        ("127.0.0.1:1".encode("utf-16"), 0, "hosts is not UTF-8"),
        (b"127.0.0.1:1\n127.0.0.1:2\n", 0, "--hosts needs FOREBAY_SECRET"),
    ],
)
def test_mistakes_in_the_hosts_name_their_place(hosts, lines, process, cause):
    (hosts.folder / "hosts").write_bytes(lines)
    assert_ends(hosts.start(in_rust("totals"), process, FOREBAY_SECRET=""), 2, cause)
