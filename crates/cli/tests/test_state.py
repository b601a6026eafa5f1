"""`forebay state`, `savepoint` and `verify`, on the state of a Flow job."""

import json
import shlex
import shutil
import signal
import subprocess

import pytest
from yt import yson

from conftest import FOREBAY, wait_until
from specs import word_count
from test_programs import wait_click_join

HOSTILE = "\x1b[2J\x9b\u202e\n"
WORDS = ["tea", "jam", "tea", "42", HOSTILE]


def forebay(folder, *words, status=0, given=None):
    """Gives what it printed, or after a failure what it complained of."""
    command = [FOREBAY, *words]
    done = subprocess.run(command, cwd=folder.path, input=given, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert not set(done.stdout + done.stderr) & set(HOSTILE.strip("\n")) - set("[2J")
    return done.stdout + done.stderr if status else done.stdout


def count(folder, words):
    """Runs the job on more words, and gives its new results."""
    before = folder.tuples("out/counter.counts")
    folder.write("pipeline.yson", word_count())
    folder.write_rows("words.jsonl", ({"word": word} for word in words), mode="a")
    folder.run("word_count", "--input", "words.jsonl", "--at-end", "pause", workers=1)
    return [row for row in folder.tuples("out/counter.counts") if row not in before]


def counts(folder, *flags):
    lines = forebay(folder, "state", "scan", "state", "counter", "--json", *flags).splitlines()
    states = {it["key"]: it["states"]["count"] for it in map(json.loads, lines)}
    return {key: yson.loads(text.encode())["count"] for key, text in states.items()}


@pytest.fixture
def counted(folder):
    count(folder, WORDS)
    return folder


def test_keys_are_listed_found_and_shown_as_text(counted):
    assert counts(counted) == {"tea": 2, "jam": 1, "42": 1, HOSTILE: 1}
    got = json.loads(forebay(counted, "state", "get", "state", "counter", "42"))
    assert got == {"key": "42", "states": {"count": '{"count"=1;}'}}
    listed = json.loads(forebay(counted, "state", "list", "state", "counter", "--json"))["steps"]
    assert (listed[0]["keys"], json.loads(listed[0]["largest"][0]["key"])) == (4, HOSTILE)
    assert "Largest keys" in forebay(counted, "state", "list", "state")
    assert "more keys" in forebay(counted, "state", "scan", "state", "counter", "--limit", "3")
    assert "no state" in forebay(counted, "state", "get", "state", "counter", HOSTILE * 2, status=1)
    assert '"counter"' in forebay(counted, "state", "get", "state", "count", "tea", status=2)
    assert "holds no state" in forebay(counted, "state", "delete", "typo", "a", "b", status=1)
    assert not (counted.path / "typo").exists()


def test_a_repair_reaches_the_job_and_says_how_to_undo_it(counted):
    assert "$yson" in forebay(counted, "state", "set", "state", "counter", "tea", "10", status=1)
    forebay(counted, "state", "set", "state", "counter", "tea", '"{count=10}"')
    forebay(counted, "state", "delete", "state", "counter", "42")
    said = forebay(counted, "state", "delete", "state", "counter", "jam")
    assert counts(counted) == {"tea": 10, HOSTILE: 1}
    forebay(counted, *shlex.split(said.split("To undo this: forebay")[1]))
    assert count(counted, ["tea", "jam"]) == [("jam", 2), ("tea", 11)]


def test_an_export_takes_the_place_of_the_state(counted):
    export = "all.parquet"
    forebay(counted, "state", "export", "state", export)
    assert "exists" in forebay(counted, "state", "export", "state", export, status=2)
    shutil.rmtree(counted.path / "state")
    assert "4 keys" in forebay(counted, "state", "import", "state", export)
    assert count(counted, ["tea", HOSTILE]) == [(HOSTILE, 2), ("tea", 3)]


def test_timers_still_hold_the_watermark_after_an_export(folder):
    joined, minutes = wait_click_join(folder, 200)
    folder.run("wait_click_join", "--at-end", "pause")
    export = forebay(folder, "state", "export", "state")
    assert '"state":"$holds"' in export
    shutil.rmtree(folder.path / "state")
    forebay(folder, "state", "import", "state", "-", given=export)
    folder.run("wait_click_join", workers=1)
    assert folder.tuples("out/join.joined") == joined
    assert folder.tuples("out/per_minute.minutes") == minutes


def test_rows_come_from_standard_input_or_by_their_own_names(counted):
    lines = forebay(counted, "state", "export", "state").splitlines(keepends=True)
    kept = "".join(line for line in lines if '"jam"' not in line)
    forebay(counted, "state", "import", "state", "-", given=kept)
    rows = [{"word": "egg", "note": 1, "seen": "{count=5}"}, {"word": "ham"}]
    flags = ["--step", "counter", "--key", "word", "--value", "seen"]
    counted.write_rows("batch.jsonl", rows)
    said = forebay(counted, "state", "import", "state", "batch.jsonl", *flags, status=1)
    assert 'batch.jsonl:2: it has no field "seen"' in said
    counted.write_rows("batch.jsonl", rows[:1])
    forebay(counted, "state", "import", "state", "batch.jsonl", *flags)
    assert counts(counted) == {"tea": 2, "egg": 5, "42": 1, HOSTILE: 1}


def test_savepoints_are_made_read_restored_and_deleted(counted):
    def names():
        listed = json.loads(forebay(counted, "savepoint", "list", "state", "--json"))
        return [savepoint["name"] for savepoint in listed]

    forebay(counted, "savepoint", "make", "state", "early")
    assert "exists" in forebay(counted, "savepoint", "make", "state", "early", status=2)
    assert "a letter" in forebay(counted, "savepoint", "make", "state", "../up", status=2)
    count(counted, ["tea"])
    assert (counts(counted, "--at", "early")["tea"], counts(counted)["tea"]) == (2, 3)
    assert "--existing-output" in forebay(counted, "savepoint", "restore", "state", "early")
    assert counts(counted)["tea"] == 2
    forebay(counted, "savepoint", "delete", "state", "early")
    assert "no savepoint" in forebay(counted, "savepoint", "delete", "state", "../lock", status=2)
    (undo,) = names()
    forebay(counted, "savepoint", "restore", "state", undo)
    assert count(counted, ["tea"]) == [("tea", 4)]


def test_verify_exits_with_1_and_names_the_damaged_file(counted):
    assert "Every checksum matches" in forebay(counted, "verify", "state")
    (file,) = (counted.path / "state/journal").iterdir()
    file.write_bytes(file.read_bytes().replace(b"tea", b"tee"))
    assert f"{file.name} is damaged" in forebay(counted, "verify", "state", status=1)
    assert "is damaged" in forebay(counted, "state", "get", "state", "counter", "tea", status=1)


def test_a_running_job_is_read_but_not_edited(counted):
    job = counted.start("word_count", "--input", "words.jsonl", "--at-end", "follow", workers=1)
    counted.write_rows("words.jsonl", [{"word": "tea"}], mode="a")
    wait_until(lambda: counts(counted)["tea"] == 3)
    forebay(counted, "verify", "state")
    assert "Stop the job" in forebay(counted, "state", "delete", "state", "counter", "42", status=1)
    job.send_signal(signal.SIGTERM)
    counted.finish(job)
