"""State that Flow pipelines of earlier releases stored. Never change the spec or its input."""

import os
import shutil
from pathlib import Path

from conftest import ROOT, Folder
from specs import key, pipeline, reader, schema, sinks, states, timed, transform

ROWS = [{"word": f"wörd {n % 3}", "time": 1_700_000_000 + 10 * n} for n in range(21)]
STORED = 13


def write_fixture(place: Path) -> None:
    remind = transform(
        ["words"],
        ["counts", "reminders"],
        key(word="string"),
        parameters=states("count"),
        timer_streams={"later": {}},
        sinks=sinks("counts", "reminders"),
    )
    computations = {"reader": reader("words", watermark_strategy=timed("time")), "remind": remind}
    streams = {
        "words": schema(word="string", time="uint64"),
        "counts": schema(word="string", count="int64"),
        "reminders": schema(word="string", set_at="uint64", due="uint64"),
    }
    # A commit records its folder, so this is a path that says nothing about the machine.
    folder = Folder(Path("/tmp/forebay-fixture-flow"))
    folder.path.mkdir()
    try:
        folder.write("pipeline.yson", pipeline(computations, streams))
        folder.write_rows("words.jsonl", ROWS[:STORED])
        folder.run("stored", "--input", "words.jsonl", "--at-end", "pause")
        shutil.copytree(folder.path, place, ignore=shutil.ignore_patterns("lock", "log"))
    finally:
        shutil.rmtree(folder.path)


def test_a_paused_pipeline_goes_on_with_its_state_and_timers(tmp_path: Path) -> None:
    present = os.environ.get("FOREBAY_WRITE_FIXTURES")
    if present and not Path(present, "flow").exists():
        write_fixture(Path(present, "flow"))
    fixtures = list(ROOT.glob("tests/fixtures/format-*/flow"))
    assert fixtures, "there is no fixture. Run scripts/write-fixtures"

    counts = [(row["word"], n // 3 + 1) for n, row in enumerate(ROWS)]
    reminders = [(row["word"], row["time"], row["time"] + 60) for row in ROWS]
    for fixture in fixtures:
        folder = Folder(shutil.copytree(fixture, tmp_path / fixture.parent.name))
        assert len(folder.rows("out/remind.reminders")) < STORED
        folder.write_rows("words.jsonl", ROWS[STORED:], mode="a")
        folder.run("stored", "--input", "words.jsonl", workers=1)
        assert folder.tuples("out/remind.counts") == sorted(counts, key=repr)
        assert folder.tuples("out/remind.reminders") == sorted(reminders, key=repr)
