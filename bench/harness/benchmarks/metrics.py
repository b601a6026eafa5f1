"""What it costs to be watched: `totals` with `--http` and a scrape each second, and without."""

import http.client
import socket
import threading
from contextlib import closing, suppress
from dataclasses import replace

from .. import inputs
from ..contenders import forebay
from ..model import BenchError, Options, Work
from ..race import Race
from ..report import Report

RUNS = 7
MOST_COST = 0.03


def scrape(port: int, stop: threading.Event, scrapes: list[bytes]) -> None:
    while not stop.wait(1):
        # Nothing listens while the other contender runs.
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
            client.request("GET", "/metrics")
            scrapes.append(client.getresponse().read())


def run(options: Options, report: Report) -> None:
    events = options.events or 20_000_000
    path = inputs.events(events, options.users or 1_000_000, per_second=100_000)
    race = Race(Work("metrics", "totals", {"--input": path}, events), options)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    plain = forebay.workers(2, runs=RUNS)
    watched = replace(
        plain,
        name=f"{plain.name}-http",
        prepare=lambda work: [*plain.prepare(work), "--http", str(port)],
    )
    race.enter([plain, watched])

    stop, scrapes = threading.Event(), list[bytes]()
    scraper = threading.Thread(target=scrape, args=(port, stop, scrapes))
    scraper.start()
    try:
        race.run(plain, watched)
    finally:
        stop.set()
        scraper.join()

    report.table(race)
    if len(race.results) < 2:
        return
    count = sum(b"forebay_records_in_total{" in text for text in scrapes)
    if count == 0:
        raise BenchError("no run lasted until a scrape. Raise --events.")
    cost = 1 - race.results[plain.name].seconds / race.results[watched.name].seconds
    finding = f"--http with {count} scrapes: costs {cost:.1%} of the throughput"
    report.verdict(finding, f"under {MOST_COST:.0%}", cost < MOST_COST)
