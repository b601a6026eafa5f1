"""`forebay rejected` and `--feed`: after a fix, totals are those of clean input."""

import json
import os
import signal
import uuid

import pytest

from conftest import service, wait_until
from jobs import DIVERT, FOLLOW, PAUSE, event, forebay, new_topic, run, start, totals_of
from test_faults import COUNTS, INPUT, prepare, running_counts

FEED = ["--feed", "feed.jsonl"]
GO_BACK = ["--restore", "before-finish", "--existing-output", "replace"]
# It makes a sum overflow, where 7 was meant.
HUGE = 2**63 - 1


def export(folder, state="state", mend=lambda row: None):
    lines = forebay(folder, "rejected", "export", state).splitlines()
    rows = [json.loads(line) for line in lines]
    for row in rows:
        mend(row)
    folder.write_rows("feed.jsonl", rows)
    return rows


def causes(folder, *flags):
    return json.loads(forebay(folder, "rejected", "list", "state", "--json", *flags))


def mend_amount(row):
    if "event" in row:
        row["event"]["amount"] = 7
    else:
        row["original"] = row["original"].replace(" EUR", "")


def write_csv(folder, lines):
    (folder.path / "in").mkdir(exist_ok=True)
    (folder.path / "in/a.csv").write_text("\n".join(["amount;User;time;id;item", *lines, ""]))


def as_csv(one):
    return f"{one['amount']};{one['user']};{one['time']};{one['id']};"


def spoilt_csv(folder, count=100):
    """Writes a file with unreadable rows and overflowing sums, and gives the clean events."""
    clean = [event(n, amount=7 if n in (50, 51) else n + 1) for n in range(count)]
    spoilt = [
        one | {"amount": f"{one['amount']} EUR"} if one["id"] % 10 == 9 else one for one in clean
    ]
    spoilt[50:52] = [one | {"amount": HUGE} for one in clean[50:52]]
    write_csv(folder, map(as_csv, spoilt))
    return clean


def test_records_are_listed_by_cause_and_one_by_one(folder):
    spoilt_csv(folder)
    run(folder, "totals", *DIVERT)
    unread, failed = causes(folder)
    assert (unread["step"], unread["records"], unread["waiting"]) == ("events", 10, 10)
    assert '"amount"' in unread["cause"] and " EUR" in unread["cause"]
    assert (failed["step"], failed["records"], failed["cause"]) == (
        "totals",
        2,
        "the sum overflows",
    )
    assert causes(folder, "--cause", "overflow") == causes(folder, "--step", "totals") == [failed]
    table = forebay(folder, "rejected", "list", "state").splitlines()
    assert [line.split()[:3] for line in table[1:]] == [
        ["10", "10", "events"],
        ["2", "2", "totals"],
    ]

    lines = forebay(folder, "rejected", "list", "state", "--each", "--json").splitlines()
    places = sorted(json.loads(line)["position"] for line in lines)
    assert places == sorted([*range(11, 102, 10), 52, 53])
    each = forebay(folder, "rejected", "list", "state", "--each")
    assert 'a.csv:11, step "events" (can be fed)' in each and "    10 EUR;u2;" in each

    (folder.path / "out").rename(folder.path / "moved")
    assert causes(folder) == []
    assert causes(folder, "--aside", "moved") == [unread, failed]


def test_a_finished_job_takes_mended_records_once_however_often_they_are_fed(folder):
    clean = spoilt_csv(folder)
    run(folder, "totals", *DIVERT)
    assert len(export(folder, mend=mend_amount)) == 12
    assert " ".join(GO_BACK) in run(folder, "totals", *FEED, status=2)
    for flags in (GO_BACK, GO_BACK, []):
        said = run(folder, "totals", *FEED, *flags)
        assert folder.tuples("out/results") == totals_of(clean)
    assert "12 of its records are left out: they have been fed before" in said
    assert [cause["fed"] for cause in causes(folder)] == [10, 2]
    assert export(folder) == []


def test_a_feed_that_is_killed_again_and_again_takes_effect_once(folder):
    clean = spoilt_csv(folder, count=30_000)
    run(folder, "totals", *DIVERT, *PAUSE)
    export(folder, mend=mend_amount)
    for _ in range(3):
        last = max((folder.path / "state/commits").glob("*[0-9]"))
        job = start(folder, "totals", *FEED, *FOLLOW, "--commit-every", "1ms")
        # The run's first commit only claims the state.
        wait_until(lambda last=last: not last.exists())
        job.kill()
        job.wait()
    run(folder, "totals", *FEED)
    assert folder.tuples("out/results") == totals_of(clean)


def test_unmended_rows_are_rejected_anew_and_only_a_whole_record_is_taken(folder):
    clean = [event(n, amount=n) for n in range(4)]
    first, quote, long, wide = map(as_csv, clean)
    write_csv(folder, [first, f'{quote}"5" disk', f"{long}{'x' * 5000}", f"{wide};more"])
    flags = [*DIVERT, *PAUSE, "--max-record-size", "2KiB"]
    run(folder, "totals", *flags)
    rows = {row["position"]: row for row in export(folder)}
    assert rows[4]["original"] is None and rows[4]["start"].startswith(long)
    assert "the whole record" in run(folder, "totals", *flags, *FEED, status=2)

    folder.write_rows("feed.jsonl", [rows[3] | {"original": f"{first}\n{quote}"}])
    assert "holds 2 records" in run(folder, "totals", *flags, *FEED, status=1)
    folder.write_rows("feed.jsonl", [rows[3] | {"ticket": rows[3]["ticket"].replace("/", "/0", 1)}])
    assert "feed.jsonl:1: its ticket" in run(folder, "totals", *flags, *FEED, status=2)
    folder.write_rows("feed.jsonl", [rows[3], rows[5]])
    other = ["--state", "other", "--output", "elsewhere"]
    assert "another job" in run(folder, "totals", *flags, *FEED, *other, status=2)

    run(folder, "totals", *flags, *FEED)
    mended = {3: f'{quote}"5"" disk"', 4: long, 5: wide}
    again = export(folder, mend=lambda row: row.update(original=mended[row["position"]]))
    assert sorted((row["partition"], row["position"]) for row in again) == [
        ("a.csv", line) for line in mended
    ]
    run(folder, "totals", *FEED)
    assert folder.tuples("out/results") == totals_of(clean)


def test_a_cell_that_reads_like_a_cause_does_not_lose_its_record(folder):
    row = as_csv(event(0, amount="the record is longer than 5 bytes"))
    write_csv(folder, [row])
    run(folder, "totals", *DIVERT, *PAUSE)
    assert [it["original"] for it in export(folder)] == [row]


def test_a_fed_record_behind_a_windows_watermark_is_set_aside_as_late(folder):
    spoilt = [event(n, amount="1 EUR" if n in (3, 58) else 1, user="u") for n in range(60)]
    write_csv(folder, map(as_csv, spoilt))
    run(folder, "windows", "--tumble", "10s", *DIVERT, *PAUSE)
    export(folder, mend=mend_amount)
    run(folder, "windows", "--tumble", "10s", *FEED)
    windows = sorted(folder.rows("out/results"), key=lambda row: row["start"])
    assert [row["count"] for row in windows] == [9, 10, 10, 10, 10, 10]
    assert [(row["step"], row["event"]["id"]) for row in folder.rows("out/late")] == [
        ("windows", 3)
    ]


@pytest.mark.parametrize("source", ["jsonl", "array", "kafka"])
def test_json_records_are_fed_to_a_job_that_keeps_them_in_its_state_folder(folder, source):
    clean = [event(n, amount=n) for n in range(40)]
    spoilt = [one | {"amount": "\x1b[2J"} if one["id"] in (5, 6) else one for one in clean]
    folder.write_rows("in/a.json", [spoilt] if source == "array" else spoilt)
    flags = ["--output", "sqlite://tables.db?table=totals"]
    flags += ["--input", new_topic(spoilt)[1]] if source == "kafka" else []
    run(folder, "totals", *flags, *DIVERT, *PAUSE)
    assert "\x1b" not in forebay(folder, "rejected", "list", "state", "--each")
    export(
        folder,
        mend=lambda row: row.update(original=json.dumps(clean[json.loads(row["original"])["id"]])),
    )
    job = start(folder, "totals", *flags, *FEED, *FOLLOW)
    wait_until(lambda: causes(folder)[0]["fed"] == 2)
    job.send_signal(signal.SIGTERM)
    folder.finish(job)
    run(folder, "totals", *flags, *FEED, "--at-end", "finish")
    assert sorted(folder.query("select user, count, sum from totals")) == totals_of(clean)


def test_a_flow_companion_is_fed_what_its_source_and_its_handler_rejected(folder):
    words = ["one", "raise", "two", "raise", "one"]
    prepare(folder, words)
    with (folder.path / "words.jsonl").open("a") as file:
        file.write('{"word": two}\n')
    folder.run("faulty", *INPUT, *DIVERT, *PAUSE)

    def mend(row):
        if "original" in row:
            row["original"] = '{"word": "two"}'

    assert len(export(folder, mend=mend)) == 3
    for _ in range(2):
        folder.run("word_count", *INPUT, *FEED, *PAUSE)
        assert folder.tuples(COUNTS) == running_counts([*words, "two"])


def test_status_and_feeding_work_with_state_and_output_on_s3(folder, monkeypatch):
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", service("s3"))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "forebay")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "forebay-test-secret")
    state, aside = (f"s3://forebay/{uuid.uuid4().hex}" for _ in range(2))
    flags = ["--state", state, "--aside", aside]
    clean = spoilt_csv(folder)

    def status():
        return json.loads(forebay(folder, "status", state, "--json", status=None) or "{}")

    job = start(folder, "totals", *flags, *DIVERT, *FOLLOW)
    waiting = 'unless it has stopped, step "events" waits for more input.'
    wait_until(lambda: status().get("waiting_for") == waiting)
    assert status()["activity"] == "unknown"
    job.send_signal(signal.SIGTERM)
    folder.finish(job)
    assert status()["activity"] == "paused"

    assert len(export(folder, state=state, mend=mend_amount)) == 12
    run(folder, "totals", *flags, *FEED)
    assert folder.tuples("out/results") == totals_of(clean)
    assert status()["activity"] == "finished" and export(folder, state=state) == []
