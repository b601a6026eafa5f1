"""A wrong or unsupported spec is refused before anything runs. `src/spec/tests.rs` has more."""

import pytest

from specs import word_count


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
