"""The requests that an epoch costs with state and output on S3, counted on their way to it."""

import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .. import build, inputs
from ..contenders import forebay
from ..model import CACHE, ROOT, BenchError, Options
from ..report import Report

SECONDS, WARM_UP, PER_SECOND = 20, 5, 20_000
SERVER_HOLDS_WRITES = 15
REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) /forebay(?:/|\?\S*prefix=)?(\w*)(\S*) HTTP/1")
# Dollars for 1,000 requests to S3 Standard in us-east-1. A DELETE is free.
PRICES = {"PUT": 0.005, "POST": 0.005, "LIST": 0.005, "GET": 0.0004, "HEAD": 0.0004}


class Relay:
    """Passes connections on to a server, and notes each epoch's requests by place and kind."""

    def __init__(self, port: int) -> None:
        self.port, self.server = port, socket.create_server(("127.0.0.1", 0))
        self.epochs = [Counter[tuple[str, str]]()]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        with suppress(OSError):
            while True:
                ends = self.server.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                threading.Thread(target=self._pipe, args=ends, daemon=True).start()

    def _pipe(self, near: socket.socket, far: socket.socket) -> None:
        with near, far, suppress(OSError):
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 20):
                if ready is near and (request := REQUEST.match(data)):
                    kind, place, rest = (part.decode() for part in request.groups())
                    self.epochs[-1][place, "LIST" if b"list-type" in request[0] else kind] += 1
                    if kind == "PUT" and rest.startswith("/commits/"):
                        self.epochs.append(Counter())
                (far if ready is near else near).sendall(data)


def follow(events: Path, folder: Path, cores: list[tuple[int, ...]], port: int) -> None:
    """Runs `totals --every-event` on a file that grows at a steady rate."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }
    keys = {"AWS_ACCESS_KEY_ID": "forebay", "AWS_SECRET_ACCESS_KEY": "forebay-test-secret"}
    environment = kept | keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}
    growing, totals = folder / f"{len(cores)}.jsonl", str(build.example("totals", "s3"))
    command = [totals, "--every-event", "--input", str(growing), "--at-end", "follow"]
    for place in ("state", "output"):
        command += [f"--{place}", f"s3://forebay/{place}{len(cores)}"]
    command = forebay.apart([*command, "--workers", "1"], cores)
    with growing.open("wb", buffering=0) as written, events.open("rb") as lines:
        job = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, process_group=0)
        try:
            for _ in range(SECONDS * 10):
                written.write(b"".join(islice(lines, PER_SECOND // 10)))
                time.sleep(0.1)
            if job.poll() is not None:
                raise BenchError(f"the job on S3 ended with status {job.returncode}.")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
            job.wait()


def run(options: Options, _: Report) -> None:
    events = inputs.events(SECONDS * PER_SECOND, options.users or 100_000, PER_SECOND)
    build.example("totals", "s3")
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
        services: list[str | Path] = [ROOT / "scripts" / "services", "--folder", name]
        try:
            port = int(build.call([*services, "start", "s3"]).rpartition(":")[2])
            time.sleep(SERVER_HOLDS_WRITES)
            for processes in (1, 2, 3):
                relay = Relay(port)
                with relay.server:
                    cores = [options.cores] * processes
                    follow(events, Path(name), cores, relay.server.getsockname()[1])
                show(processes, relay.epochs[WARM_UP:-1])
        finally:
            build.call([*services, "remove", "s3"])


def show(processes: int, epochs: list[Counter[tuple[str, str]]]) -> None:
    if not epochs:
        raise BenchError("the job on S3 made too few commits.")
    total = sum(epochs, Counter[tuple[str, str]]())
    print(f"\n{processes} of one worker each, the mean of {len(epochs)} epochs of 1 s")
    for place in sorted({place for place, _ in total}):
        means = {kind: n / len(epochs) for (at, kind), n in sorted(total.items()) if at == place}
        day = sum(PRICES.get(kind, 0) * mean for kind, mean in means.items()) * 86.4
        counts = ", ".join(f"{mean:.1f} {kind}" for kind, mean in means.items())
        print(f"{place.rstrip('0123456789') or 'the bucket'}: {counts}: ${day:.2f} a day")
