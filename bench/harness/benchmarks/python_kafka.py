"""The Python package against Quix Streams, from Kafka to Kafka and exactly once."""

import json
import os
import zlib
from itertools import count
from pathlib import Path

from .. import build, inputs, process
from ..contenders import python
from ..model import BenchError, Options, Usage, Work
from ..race import HUNG_SECONDS
from ..report import Report
from .kafka import Broker, own_broker
from .python import CLEAR_LEAD, PATIENCE_SECONDS, works

TARGET = 3


def topics(broker: Broker, action: str, topic: str, path: str | Path) -> None:
    script = python.PEERS / "topics.py"
    build.call([python.interpreter("quix"), script, action, broker.address, topic, path])


def digest(path: Path) -> str:
    return build.call([build.crate("bench-tools"), "digest", path]).strip()


def closing_events() -> str:
    """One much later event for each partition closes all windows but its own."""
    users = {zlib.crc32(user.encode()) % 2: user for user in map(str, range(9))}
    event = {"id": 0, "time": "2025-06-01T00:00:00Z", "amount": 0}
    return "".join(json.dumps(event | {"user": user}) + "\n" for user in users.values())


class Loaded:
    """A topic with a work's events, and the digest of the bare loop's results."""

    names = count()

    def __init__(self, broker: Broker, work: Work) -> None:
        self.broker, self.work, self.topic = broker, work, f"events-{next(self.names)}"
        folder = broker.folder / self.topic
        build.call([*python.program("bare"), work.job, *work.arguments(), "--output", folder])
        self.expected = digest(folder / "results" / "rows.jsonl")
        ending = closing_events() if work.job == "windows" else ""
        (folder / "events").write_text(work.inputs["--input"].read_text() + ending)
        topics(broker, "load", self.topic, folder / "events")

    def run(self, name: str, options: Options, limit: float = HUNG_SECONDS) -> Usage:
        broker, work, output = self.broker, self.work, f"results-{next(self.names)}"
        topics(broker, "load", output, os.devnull)
        url = f"kafka://{broker.address}"
        if name == "quix":
            command = [*python.program(name), work.job, "--output", f"{url}/{output}"]
            command += ["--commit-seconds", "1", "--setup", self.expected.split()[0]]
        else:
            command = [*python.example(work.job), "--output", f"{url}/{output}?key=user"]
            command += ["--workers", "1", "--memory", python.ROOMY, "--at-end", "pause"]
        command += [*work.flags, "--input", f"{url}/{self.topic}"]
        command += ["--state", str(broker.folder / output)]
        usage = process.measure(command, options.cores, broker.folder / "log", limit)
        if usage.finished:
            topics(broker, "dump", output, broker.folder / "dump")
            if (found := digest(broker.folder / "dump")) != self.expected:
                raise BenchError(f"{name} gave the rows and digest {found}, not {self.expected}.")
        return usage


def compare(broker: Broker, work: Work, options: Options, report: Report) -> None:
    build.announce(f"{work.name}: filling the topic")
    first, whole = Loaded(broker, inputs.first_event(work)), Loaded(broker, work)
    print(f"\n{work.name} from Kafka: {work.events:,} events, a commit every 1 s")
    cpu, limit = {}, HUNG_SECONDS
    for name in ("forebay", "quix"):
        startup = first.run(name, options)
        usage = whole.run(name, options, startup.seconds + limit)
        cpu[name] = max(usage.cpu_seconds - startup.cpu_seconds, 0.001)
        # A job that waits for the broker uses less CPU than time.
        limit = max(2 * CLEAR_LEAD * TARGET * cpu[name], PATIENCE_SECONDS)
        ending = "its results are right" if usage.finished else "stopped"
        print(f"{name}: {cpu[name]:.1f} CPU s, {usage.seconds - startup.seconds:.1f} s, {ending}")
    ratio, bound = cpu["quix"] / cpu["forebay"], "" if usage.finished else "at least "
    finding = f"forebay / quix: {bound}{ratio:.2f}x the events per CPU s"
    report.verdict(finding, f"{TARGET}x", ratio >= TARGET)
    report.record(work.name, "quix", ratio)


def run(options: Options, report: Report) -> None:
    totals = works("totals", options, 1_000_000, "--every-event")
    all_works = [*totals, *works("windows", options, 1_000_000)]
    with own_broker() as broker:
        for work in all_works:
            compare(broker, work, options, report)
