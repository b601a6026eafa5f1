"""Each connector from Python, against the real thing and an independent client."""

import csv
import json
import sqlite3
import threading
import time
import uuid
from contextlib import closing
from dataclasses import astuple, dataclass
from datetime import datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import confluent_kafka
import psycopg
import pyarrow.parquet
import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from support import at, seconds, service, write_lines

import forebay
from forebay import Backfill, Files, FileSink, HttpSink, Job, PassingError, Table
from forebay.kafka import Avro, KafkaSink, KafkaSource, Message


@dataclass
class Sale:
    id: int
    shop: str | None
    price: Decimal
    time: datetime


SALES = [Sale(1, 'o\'neil, "the"', Decimal("0.10"), at(1)), Sale(2, None, Decimal("12.35"), at(2))]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "yson"])
def test_files_are_written_and_read_back(job, tmp_path, form, workers):
    job.from_list("sales", SALES).write("out", FileSink(tmp_path, form, decimal_scale=2))
    job.run(workers=workers)
    reader = Job()
    results = reader.read("sales", Files(tmp_path), Sale).collect("out")
    reader.run(workers=workers)
    assert sorted(results, key=lambda sale: sale.id) == SALES
    parts = sorted(tmp_path.glob("part-*"))
    if form == "parquet":
        rows = pyarrow.parquet.read_table(parts).sort_by("id").to_pylist()
        assert [Sale(**row) for row in rows] == SALES
    elif form == "csv":
        rows = [row for part in parts for row in csv.DictReader(part.read_text().splitlines())]
        assert sorted(row["shop"] for row in rows) == ["", SALES[0].shop]


def test_sqlite_rows_are_upserted_and_deleted(job, tmp_path, workers):
    rows = [{"k": "a", "n": 1}, {"k": "b", "n": 1}, {"k": "a", "n": 2}, {"k": "b", "n": 0}]
    table = Table(tmp_path / "out.db", "latest", key="k")
    job.from_list("rows", rows).write("out", table.upsert(delete_if=lambda row: not row["n"]))
    job.run(workers=workers)
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert database.execute("select k, n from latest").fetchall() == [("a", 2)]


def test_postgres_gets_typed_rows_once(tmp_path, workers):
    url, name = service("postgres"), f"sales_{uuid.uuid4().hex}"
    for count in (1, 2, 2):
        job = Job()
        job.from_list("sales", SALES[:count], Sale).write("out", Table(url, name).append())
        job.run(state=tmp_path, workers=workers, at_end="pause")
    with psycopg.connect(url) as database:
        rows = database.execute(f"select id, shop, price, time from {name} order by id").fetchall()
    assert rows == list(map(astuple, SALES))


def test_http_posts_each_result(job, workers):
    bodies = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            bodies.append((body["n"], self.headers["X-Shop"]))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        sink = HttpSink(f"http://127.0.0.1:{server.server_port}/", headers={"X-Shop": "a"})
        job.from_list("rows", [{"n": 1}, {"n": 2}]).write("out", sink)
        try:
            job.run(workers=workers)
        finally:
            server.shutdown()
    assert sorted(bodies) == [(1, "a"), (2, "a")]


class Topic:
    def __init__(self):
        self.client, self.name = {"bootstrap.servers": service("kafka")}, uuid.uuid4().hex
        self.url = f"kafka://{service('kafka')}/{self.name}"
        admin = AdminClient(self.client)
        admin.create_topics([NewTopic(self.name, 2)])[self.name].result()

    def send(self, values, **details):
        producer = confluent_kafka.Producer(self.client)
        for value in values:
            producer.produce(self.name, value, **details)
        assert producer.flush(60) == 0

    def committed(self):
        settings = {"group.id": "test", "enable.partition.eof": True, "enable.auto.commit": False}
        with closing(confluent_kafka.Consumer(self.client | settings)) as consumer:
            consumer.assign([confluent_kafka.TopicPartition(self.name, n, 0) for n in (0, 1)])
            found, ends = [], 0
            while ends < 2:
                message = consumer.poll(60)
                ends += bool(message.error())
                found += [] if message.error() else [message]
        return found


def test_kafka_to_kafka_resumes_with_other_workers(tmp_path):
    source, sink = Topic(), Topic()

    def count(key, row, seen):
        seen.set(seen.get_or_default(0) + row["n"])
        return {"user": key, "seen": seen.get()}

    for workers in (2, 1, 3):
        source.send(json.dumps({"user": f"u{n % 10}", "n": 1}) for n in range(3000))
        job = Job()
        rows = job.read("in", KafkaSource(source.url), {"user": str, "n": int})
        rows.key_by("user").stateful_map("count", count).write("o", KafkaSink(sink.url, key="user"))
        job.run(state=tmp_path, workers=workers, at_end="pause")
    found = [(it.key().decode(), json.loads(it.value())["seen"]) for it in sink.committed()]
    assert sorted(found) == [(f"u{user}", n) for user in range(10) for n in range(1, 901)]


def test_kafka_messages_keep_keys_headers_and_tombstones(job, workers):
    source, sink = Topic(), Topic()
    now = time.time_ns() // 10**6
    details = {
        "key": b"k",
        "headers": [("h", b"1")],
        "timestamp": now,
        "partition": 1,
    }
    source.send([b"\xff", None], **details)
    messages = job.read("in", KafkaSource(source.url, messages=True), bytes)
    messages.write("copy", KafkaSink(sink.url, format="raw", messages=True))
    results = messages.collect("out")
    job.run(workers=workers, at_end="finish")
    assert all(isinstance(message, Message) for message in results)
    assert [(it.value, it.origin) for it in results] == [(b"\xff", (1, 0)), (None, (1, 1))]
    assert [(it.value(), it.key(), it.headers(), it.timestamp()[1]) for it in sink.committed()] == [
        (value, b"k", [("h", b"1")], now) for value in (b"\xff", None)
    ]


def test_avro_is_read_and_written(job):
    fields = [{"name": "n", "type": "long"}, {"name": "word", "type": "string"}]
    avro = Avro({7: json.dumps({"type": "record", "name": "Row", "fields": fields})})
    source, sink, encoded = Topic(), Topic(), b"\0\0\0\0\x07\x03\x04hi"
    source.send([encoded])
    rows = job.read("in", KafkaSource(source.url, format=avro))
    rows.write("copy", KafkaSink(sink.url, format=avro))
    results = rows.collect("out")
    job.run(at_end="finish")
    assert list(results) == [{"n": -2, "word": "hi"}]
    assert [message.value() for message in sink.committed()] == [encoded]


def test_a_backfill_takes_each_side_of_its_seam_once(job, tmp_path, workers):
    def rows(side, times):
        return [{"side": side, "t": at(second).isoformat()} for second in times]

    history = Files(write_lines(tmp_path / "old.jsonl", rows("old", range(6))))
    live = Files(write_lines(tmp_path / "new.jsonl", rows("new", range(3, 8))))
    source = job.read("in", Backfill(history, live, until=at(5)), {"side": str, "t": datetime})
    results = source.event_time("t", seconds(0)).collect("out")
    job.run(workers=workers, at_end="finish")
    found = sorted((row["t"], row["side"]) for row in results)
    assert found == [(at(n), "old" if n < 5 else "new") for n in range(8)]


class Pages(forebay.Source):
    def __init__(self, size):
        self.size, self.stumbles = size, True

    def partitions(self):
        return ["a", "b"]

    def read(self, partition, position, out):
        if self.stumbles:
            self.stumbles = False
            raise PassingError("not yet")
        number = position["next"] if position else 0
        while number < self.size and not out.is_full:
            if number == 3:
                out.reject("unlucky", b"three")
            else:
                out.push({"page": partition, "n": number}, at(number))
            number += 1
        if number == self.size:
            out.end()
        return {"next": number}


class Ledger(forebay.Sink):
    """Its client, as many do, works only on the thread that made it."""

    guarantee = "exactly_once"

    def __init__(self, path):
        self.path = path

    def open(self, context):
        self.database = sqlite3.connect(self.path)
        self.database.executescript(
            "create table if not exists parts (e, n, primary key (e, n));"
            "create table if not exists rows (page, n)"
        )

    def publish(self, part, events):
        with self.database as database:
            if database.execute(
                "insert or ignore into parts values (?, ?)", astuple(part)
            ).rowcount:
                taken = [event for event in events if event["n"] != 4]
                database.executemany("insert into rows values (:page, :n)", taken)
        return [(event, "refused") for event in events if event["n"] == 4]

    def close(self):
        self.database.close()


def test_own_sources_and_sinks_resume(tmp_path, workers):
    for size in (2000, 5000):
        job = Job()
        job.read("pages", Pages(size)).write("ledger", Ledger(tmp_path / "ledger.db"))
        state = tmp_path / "state"
        summary = job.run(state=state, workers=workers, at_end="pause", on_error="divert")
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        rows = sorted(database.execute("select * from rows"))
    assert rows == [(page, n) for page in "ab" for n in range(5000) if n not in (3, 4)]
    assert sorted(row["cause"] for row in summary.rejected()) == ["refused"] * 2 + ["unlucky"] * 2
