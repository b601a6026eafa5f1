"""`Files`, `FileSink` and state at s3:// URLs."""

import uuid

from support import make_events, published, run, s3_environment, script, service, write_lines


def test_runs_in_one_program_pass_rows_through_s3_with_and_without_forks(tmp_path):
    environment, events = s3_environment(service("s3")), make_events(2000, 50)
    write_lines(tmp_path / "in.jsonl", events)
    program = script(
        tmp_path,
        """
        import sys
        from forebay import Files, FileSink, Job

        def copy(source, sink, state, workers):
            job = Job()
            ids = job.read("in", Files(source)).map("id", lambda row: {"id": row["id"]})
            ids.write("out", sink)
            job.run(state=state, workers=workers)

        first, prefix, last = sys.argv[1:]
        copy(first, FileSink(f"{prefix}/a", "parquet"), f"{prefix}/state-a", 1)
        copy(f"{prefix}/a", FileSink(f"{prefix}/b", "csv"), f"{prefix}/state-b", 3)
        copy(f"{prefix}/b", FileSink(last), f"{prefix}/state-c", 2)
        """,
    )
    prefix = f"s3://forebay/{uuid.uuid4().hex}"
    run([*program, tmp_path / "in.jsonl", prefix, tmp_path / "out"], env=environment)
    ids = sorted(row["id"] for row in published(tmp_path / "out"))
    assert ids == sorted(event["id"] for event in events)
