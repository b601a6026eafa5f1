"""The Nexmark example gives DuckDB's answers, on events that are full of ties and edges."""

import json
import random
from datetime import datetime

import duckdb
import pytest
from support import ROOT, at, in_rust, published, run, unordered, write_lines

QUERIES = [0, 1, 2, 3, 4, 5, 7, 8, 9, 11, 15, 17, 18, 19, 20]


def auction_events(count, seed=1):
    """Times on a coarse grid that crosses midnight, out of order, with few prices and people."""
    chance = random.Random(seed)

    def spelled(second):
        return at(second).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def text():
        return chance.choice(["", "tea", 'a "b" \\ c', "é" * 30])

    def price():
        return chance.choice([1, 9_999, 10_000, 999_999, 1_000_000, 10**15 + 1])

    def near(newest):
        return newest + chance.choice([0, 0, 1, 3, -1, -chance.randrange(30)])

    for number in range(count):
        second = (number // 15 + chance.randrange(8)) / 2 - 60
        person, auction = 1000 + number // 20, 1100 + number // 5
        shared = {"date_time": spelled(second), "extra": text()}
        if number % 5 == 0:
            item = {"item_name": text(), "description": text(), "initial_bid": price()}
            terms = {"reserve": price(), "expires": spelled(second + chance.randrange(12) / 2)}
            origin = {"seller": near(person), "category": chance.randrange(10, 13)}
            yield {"auction": {"id": auction} | item | terms | origin | shared}
        elif number % 20 == 1:
            contact = {"name": f"Ada {person}", "email_address": text(), "credit_card": text()}
            place = {"city": text(), "state": chance.choice(["OR", "ID", "CA", "WA", "AZ"])}
            yield {"person": {"id": person} | contact | place | shared}
        else:
            bid = {
                "auction": chance.choice([near(auction), auction - auction % 41]),
                "bidder": chance.choice([near(person), near(person), 900 + chance.randrange(60)]),
            }
            yield {"bid": bid | {"price": price(), "channel": text(), "url": text()} | shared}


def comparable(rows):
    def parsed(name, value):
        return datetime.fromisoformat(value) if name.endswith(("time", "expires")) else value

    return unordered({name: parsed(name, value) for name, value in row.items()} for row in rows)


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("nexmark") / "events.jsonl", auction_events(4000))


@pytest.fixture(scope="module")
def answers(events):
    with duckdb.connect() as oracle:
        oracle.execute("SET VARIABLE input = ?", [str(events)])
        oracle.execute((ROOT / "bench" / "nexmark" / "queries.sql").read_text())
        rows = {n: oracle.sql(f"SELECT to_json(q{n}) FROM q{n}").fetchall() for n in QUERIES}
    return {n: comparable(json.loads(row) for (row,) in rows[n]) for n in QUERIES}


@pytest.mark.parametrize("query", QUERIES)
def test_the_answer_is_that_of_duckdb(tmp_path, events, answers, query, workers):
    flags = ["--query", query, "--workers", workers, "--input", events, "--output", tmp_path]
    run([*in_rust("nexmark"), *flags, "--max-late", "0%"])
    assert answers[query]
    assert comparable(published(tmp_path / "results")) == answers[query]


def test_an_unknown_query_lists_the_known_ones(events):
    done = run([*in_rust("nexmark"), "--query", 6, "--input", events], status=2)
    assert "0 to 5, 7, 8, 9, 11, 15 or 17 to 20" in done.stderr
