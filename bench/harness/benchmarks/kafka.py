"""`totals --every-event` from Kafka to Kafka, exactly once, against Kafka Streams."""

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from .. import build, inputs, process
from ..contenders import java
from ..model import CACHE, ROOT, BenchError, Options, Usage
from ..race import HUNG_SECONDS
from ..report import Report

PEER = "kafka-streams"
DELAY_COMMIT_MILLIS, DELAY_PER_SECOND, DELAY_SECONDS = 100, 5_000, 40


@dataclass(frozen=True)
class Run:
    broker: str
    input: str
    output: str
    state: Path
    commit_millis: int
    events: int | None
    """It ends after so many, or else follows its input."""


Command = Callable[[Run], list[str]]


def forebay(run: Run) -> list[str]:
    return [
        str(build.example("totals", features="kafka")),
        *("--every-event", "--workers", "2", "--state", str(run.state)),
        *("--input", f"kafka://{run.broker}/{run.input}"),
        *("--output", f"kafka://{run.broker}/{run.output}?key=user"),
        *("--commit-every", f"{run.commit_millis}ms"),
        *("--at-end", "follow" if run.events is None else "pause"),
    ]


def streams(cache: bool) -> Command:
    return lambda run: [
        *java.command(PEER, 2048),
        *(f"-Dcache={cache}", "peer.Totals", run.broker, run.input, run.output, str(run.state)),
        *map(str, filter(None, (run.commit_millis, run.events))),
    ]


CONTENDERS = {"forebay": forebay, "streams": streams(False), "streams-cached": streams(True)}


class Broker:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = (folder / "kafka" / "address").read_text()
        self.numbers = count()

    def drive(self, action: str, *words: object) -> str:
        driver = [*java.command(PEER, 1024), "peer.Driver", action, self.address]
        return build.call([*driver, *map(str, words)]).strip()

    def topic(self) -> str:
        name = f"topic-{next(self.numbers)}"
        self.drive("create", name)
        return name

    def load(self, path: Path) -> tuple[str, str]:
        """A topic with a file's events, and the digest of the right results."""
        topic = self.topic()
        return topic, self.drive("load", topic, path)

    def plan(self, source: str, commit_millis: int, events: int | None) -> Run:
        output = self.topic()
        return Run(self.address, source, output, self.folder / output, commit_millis, events)


@contextmanager
def own_broker() -> Iterator[Broker]:
    CACHE.mkdir(parents=True, exist_ok=True)
    os.environ["KAFKA_JVM_OPTIONS"] = "-Xms1g -Xmx1g -XX:+UseParallelGC"
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as folder:
        script = ROOT / "scripts" / "services"
        try:
            build.call([script, "start", "kafka", "--folder", folder])
            yield Broker(Path(folder))
        finally:
            build.call([script, "remove", "kafka", "--folder", folder])


def chosen(options: Options) -> dict[str, Command]:
    if unknown := options.only - CONTENDERS.keys():
        raise BenchError(
            f"--only: kafka has no contender {', '.join(sorted(unknown))}. "
            f"Choose from {', '.join(CONTENDERS)}."
        )
    build.maven(PEER)
    build.example("totals", features="kafka")
    return {name: each for name, each in CONTENDERS.items() if name in (options.only or CONTENDERS)}


def catch_up(broker: Broker, name: str, loaded: tuple[str, str], options: Options) -> Usage:
    """One checked run over a whole topic."""
    topic, expected = loaded
    run = broker.plan(topic, 1000, int(expected.split()[0]))
    os.sync()
    usage = process.measure(
        CONTENDERS[name](run), options.cores, broker.folder / "log", HUNG_SECONDS
    )
    if not usage.finished:
        raise BenchError(f"{name} ran for an hour. Lower --events.")
    if (found := broker.drive("digest", run.output)) != expected:
        raise BenchError(f"{name} gave the rows and digest {found}, and not {expected}.")
    return usage


def throughput(options: Options, report: Report) -> None:
    events, names = options.events or 10_000_000, chosen(options)
    path = inputs.events(events, options.users or 100_000, per_second=100_000)
    with own_broker() as broker:
        build.announce("kafka: filling the topic")
        first, whole = broker.load(inputs.events(1, 1, 1)), broker.load(path)
        startups = {name: catch_up(broker, name, first, options) for name in names}
        runs: dict[str, list[Usage]] = {name: [] for name in names}
        for _ in range(options.runs or 2):
            for name in names:
                build.announce(f"kafka: {name}")
                runs[name].append(catch_up(broker, name, whole, options))

    print(f"\nkafka: {events:,} events, a commit every 1 s. All results are right.")
    cpu = {}
    for name, usages in runs.items():
        startup = startups[name]
        each = sorted(max(usage.cpu_seconds - startup.cpu_seconds, 0.001) for usage in usages)
        cpu[name] = statistics.median(each)
        seconds = statistics.median(usage.seconds for usage in usages) - startup.seconds
        print(
            f"{name}: {cpu[name]:.1f} CPU s ({each[0]:.1f}-{each[-1]:.1f}), {seconds:.1f} s, "
            f"{max(usage.peak_mib for usage in usages):,.0f} MiB at the peak, "
            f"after a start-up of {startup.cpu_seconds:.1f} CPU s"
        )
    if (ours := cpu.pop("forebay", None)) and cpu:
        ratio = min(cpu.values()) / ours
        report.verdict(f"forebay / {PEER}: {ratio:.2f}x the events per CPU s", "2x", ratio >= 2)
        report.record("kafka", PEER, ratio)


def delay(options: Options, _: Report) -> None:
    names = chosen(options)
    print(
        f"\nkafka: from input to committed output, at {DELAY_PER_SECOND:,} events/s, "
        f"a commit every {DELAY_COMMIT_MILLIS} ms"
    )
    with own_broker() as broker:
        for name, command in names.items():
            run = broker.plan(broker.topic(), DELAY_COMMIT_MILLIS, None)
            with subprocess.Popen(command(run), stdin=subprocess.DEVNULL) as job:
                try:
                    said = broker.drive(
                        "delay", run.input, run.output, DELAY_PER_SECOND, DELAY_SECONDS
                    )
                finally:
                    job.kill()
            p50, p99 = map(float, said.split())
            print(f"{name}: p50 {p50:.0f} ms, p99 {p99:.0f} ms", flush=True)
