"""The examples give the answers of their Rust twins, also under kills and changes of workers."""

import os
from pathlib import Path

import pytest
from support import (
    EXAMPLES,
    ROOT,
    example,
    in_rust,
    make_events,
    outcome,
    published,
    run,
    run_under_kills,
    skip,
    write_lines,
)

WEEK = ROOT / "examples" / "data" / "flights-week.csv"


def places(folder):
    return ["--output", folder, "--state", folder / "state"]


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    rows = make_events(30_000, 200)
    rows[20_000]["time"] = rows[0]["time"]
    return write_lines(tmp_path_factory.mktemp("events") / "events.jsonl", rows)


@pytest.mark.parametrize(
    "words",
    [
        "delay_chains",
        "totals",
        "totals --every-event",
        "dedupe",
        "windows --tumble 10s",
        "windows --length 1m --slide 20s",
        "windows --session 30s",
        "windows --day Europe/Berlin",
    ],
)
def test_the_answer_is_that_of_rust(tmp_path, events, words):
    name, *flags = words.split()
    flags += ["--input", WEEK if name == "delay_chains" else events]
    run([*in_rust(name), *flags, *places(tmp_path / "rust")])
    expected = outcome(tmp_path / "rust")
    assert expected[0]

    def life(number):
        changing = ["--workers", [2, 1, 3][number % 3], "--commit-every", "1ms"]
        return [*example(name), *flags, *places(tmp_path / "killed"), *changing]

    run_under_kills(life, tmp_path / "killed" / "state", kills=6)
    assert outcome(tmp_path / "killed") == expected


def chains(folder):
    rows = published(folder / "results")
    return len(rows), sum(row["flights"] for row in rows), sum(row["minutes"] for row in rows)


def test_delay_chains_on_the_week(tmp_path, workers):
    said = run([*example("delay_chains"), *places(tmp_path), "--workers", workers]).stderr
    assert chains(tmp_path) == (159, 373, 21_668)
    assert "6,099 read" in said
    assert "35 filtered" in said


def test_delay_chains_on_the_year(tmp_path):
    if "FOREBAY_FLIGHTS" not in os.environ:
        skip("it needs the year of flights; run scripts/get-flights and set FOREBAY_FLIGHTS")
    [year] = Path(os.environ["FOREBAY_FLIGHTS"]).glob("flights.csv*")
    said = run([*example("delay_chains"), *places(tmp_path), "--input", year]).stderr
    assert chains(tmp_path) == (2687, 6149, 393_726)
    assert all(part in said for part in ("336,776 read", "8,255 filtered", "219,240 late"))


def test_word_count_is_short_and_reads_standard_input():
    done = run([*example("word_count"), "--input", "-"], input="a b\nb\n")
    assert sorted(done.stdout.splitlines()) == ['["a",1]', '["b",2]']
    assert len((EXAMPLES / "word_count.py").read_text().splitlines()) <= 12
