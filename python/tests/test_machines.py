"""Three hosts in network namespaces, with state on S3, under every kind of fault.

`FOREBAY_FAULTS=N` adds so many faults, drawn at random.
"""

import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from network import Network
from support import (
    ROOT,
    eventually,
    in_rust,
    make_events,
    outcome,
    published,
    run,
    s3_environment,
    service,
    start,
    write_lines,
)

JOBS = {"totals": ["--every-event"], "windows": ["--length", "20s", "--slide", "10s"]}
USERS = 20_000


class Cluster(ExitStack):
    """Runs both jobs side by side, on one input that grows."""

    def __init__(self, folder, network, faults):
        super().__init__()
        self.folder, self.network, self.chance = folder, network, random.Random(8)
        self.events, self.given = make_events(20_000 + 3000 * faults, USERS), 0
        self.events[5000]["time"] = self.events[0]["time"]
        self.running = {}
        self.callback(self.s3, "remove")
        self.s3("start")
        endpoint = (folder / "s3" / "address").read_text()
        network.relay(int(endpoint.rpartition(":")[2]))
        self.environment = s3_environment(endpoint) | {"FOREBAY_SECRET": "between us"}

    def s3(self, action):
        run([ROOT / "scripts" / "services", action, "s3", "--folder", self.folder])

    def start(self, count, at_end="follow"):
        """A process begins with an empty cache, as on a new machine."""
        places = [(name, host) for name in JOBS for host in range(count)]
        self.running, workers = {}, self.chance.choice([1, 2])
        for port, name in enumerate(JOBS, start=7400):
            lines = [f"{address}:{port}\n" for address in self.network.addresses[:count]]
            (self.folder / f"{name}.hosts").write_text("".join(lines))
        for name, host in self.chance.sample(places, len(places)):
            command = [
                *(*self.network.on(host), *in_rust(name), *JOBS[name], "--input", "in.jsonl"),
                *("--hosts", f"{name}.hosts", "--process", host, "--workers", workers),
                *("--state", f"s3://forebay/{name}", "--output", name, "--at-end", at_end),
                *("--memory", "1MiB", "--commit-every", "100ms", "--peer-timeout", "3s"),
            ]
            job = self.enter_context(start(command, cwd=self.folder, env=self.environment))
            self.callback(job.kill)
            self.running[name, host] = job

    def give(self, count):
        write_lines(self.folder / "in.jsonl", self.events[self.given : self.given + count])
        self.given += count

    def work(self):
        """Waits for new results of both jobs, and leaves them in the middle of more."""
        before = {name: set((self.folder / name).glob("results/part-*")) for name in JOBS}
        self.give(1000)

        def has_more():
            for job in self.running.values():
                assert job.poll() is None, job.communicate()[1]
            return all(set((self.folder / it).glob("results/part-*")) - before[it] for it in JOBS)

        eventually(has_more)
        self.give(1000)
        time.sleep(self.chance.random() / 5)

    def take(self, host):
        return [self.running.pop((name, host)) for name in JOBS]

    def expect_ends(self, status, *words, jobs=None):
        for job in jobs or self.running.values():
            said = job.communicate(timeout=60)[1]
            assert job.returncode == status and "panicked" not in said, said
            assert any(part in said for part in words), said

    def named(self, host):
        return f"process {host} ({self.network.addresses[host]}:"

    def kill(self, host):
        for job in self.take(host):
            job.kill()
        self.expect_ends(1, self.named(host))
        self.start(3)

    def freeze(self, host):
        frozen = self.take(host)
        for job in frozen:
            job.send_signal(signal.SIGSTOP)
        self.expect_ends(1, self.named(host))
        self.start(3)
        self.work()
        for job in frozen:
            job.send_signal(signal.SIGCONT)
        self.expect_ends(1, "error: ", jobs=frozen)

    def cut(self, host):
        self.network.cut(host)
        alone = self.take(host)
        self.expect_ends(1, self.named(host))
        self.network.heal()
        self.expect_ends(1, "error: ", jobs=alone)
        self.start(3)

    def part_followers(self, _):
        self.network.part(1, 2)
        self.expect_ends(1, self.named(1), self.named(2))
        self.network.heal()
        self.start(3)

    def restart_s3(self, _):
        self.s3("kill")
        self.s3("start")

    def pause(self):
        for job in self.running.values():
            job.send_signal(signal.SIGTERM)
        self.expect_ends(0, "Paused")


@pytest.mark.timeout(300 + 60 * int(os.environ.get("FOREBAY_FAULTS", 0)))
def test_the_output_is_a_single_workers_through_faults_and_rescales(tmp_path):
    service("s3")
    faults = [("kill", 1), ("freeze", 0), ("cut", 2), ("part_followers", 0), ("restart_s3", 0)]
    chance, kinds = random.Random(1), [kind for kind, _ in faults]
    for _ in range(int(os.environ.get("FOREBAY_FAULTS", 0))):
        faults.append((chance.choice(kinds), chance.randrange(3)))
    with Network(3) as network, Cluster(tmp_path, network, 2 * len(faults)) as cluster:
        cluster.give(10_000)
        cluster.start(1)
        cluster.work()
        cluster.pause()
        cluster.start(3)
        for kind, host in faults:
            cluster.work()
            getattr(cluster, kind)(host)
        cluster.work()
        cluster.pause()
        cluster.give(2000)
        cluster.start(2, at_end="finish")
        cluster.expect_ends(0, "Finished")
    assert network.has_fetched_tables
    for name, flags in JOBS.items():
        alone = ["--input", tmp_path / "in.jsonl", "--output", tmp_path / "alone" / name]
        run([*in_rust(name), *flags, *alone, "--workers", 1])
        assert outcome(tmp_path / name) == outcome(tmp_path / "alone" / name)
    assert len(published(tmp_path / "totals" / "late")) == 1
    counts = Counter(event["user"] for event in cluster.events[: cluster.given])
    counts[cluster.events[5000]["user"]] -= 1
    assert Counter(row["user"] for row in published(tmp_path / "totals" / "results")) == +counts
