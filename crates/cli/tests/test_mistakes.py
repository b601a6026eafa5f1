"""A wrong or unsupported spec is refused before anything runs. `src/spec/tests.rs` has more."""

import pytest

from specs import word_count
from test_programs import shuffle, some_amounts


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("input_stream_ids", "words", "it must be a list, and is words"),
        ("state_joiners", {"/a": {"state_name": "b"}}, "Forebay does not support state_joiners"),
        (
            "computation_class_name",
            "My::TCounter",
            'Forebay does not support "My::TCounter"',
        ),
    ],
)
def test_it_is_refused_by_line_and_key(folder, key, value, complaint):
    spec = word_count()
    spec["spec"]["computations"]["counter"][key] = value
    folder.write("pipeline.yson", spec)
    lines = (folder.path / "pipeline.yson").read_text().splitlines()
    start = next(n for n, line in enumerate(lines) if '"counter"' in line)
    line = next(n for n, line in enumerate(lines, 1) if n > start and f'"{key}"' in line)

    log = folder.run("faulty", "--input", "pipeline.yson", status=2)
    assert f"pipeline.yson:{line}: spec.computations.counter.{key}: {complaint}" in log
    assert sorted(file.name for file in folder.path.iterdir()) == ["log", "pipeline.yson"]


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--state", "s3://bucket/state"], "--state on S3"),
        (["--hosts", "hosts", "--process", "0"], "--hosts"),
    ],
)
def test_a_job_that_may_run_elsewhere_gets_no_local_table_by_default(folder, flags, named):
    shuffle(folder, some_amounts(1))
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    worker = folder.start("shuffle", *flags, AWS_ENDPOINT_URL="http://127.0.0.1:1", **keys)
    complaint = f"tables.//tables/sums: with {named}, it needs a database"
    assert complaint in folder.finish(worker, status=2)
    made = sorted(file.name for file in folder.path.iterdir())
    assert made == ["log", "mapping.yson", "pipeline.yson", "raw.jsonl"]
