"""`forebay run` as the Python package's command."""

import signal
import sys

from conftest import HERE, ROOT, wait_until
from test_faults import COUNTS, INPUT, is_running, pids, prepare
from test_programs import running_counts, some_words


def test_it_runs_companions_pauses_at_an_interrupt_and_leaves_none_behind(folder):
    package = folder.path / "forebay"
    package.mkdir()
    for module in (ROOT / "python/forebay").glob("*.py"):
        (package / module.name).symlink_to(module)
    (package / "_native.so").symlink_to(ROOT / "target/debug/libforebay_native.so")
    words = some_words(100)
    prepare(folder, words)
    flags = [*INPUT, "--output", "out", "--state", "state", "--at-end", "follow"]
    command = [sys.executable, "-m", "forebay", "run", "pipeline.yson", *flags]
    worker = folder.spawn([*command, "--", sys.executable, HERE / "programs/faulty.py"])
    wait_until(lambda: len(folder.rows(COUNTS)) == len(words) or worker.poll() is not None)
    worker.send_signal(signal.SIGINT)
    assert "Paused." in folder.finish(worker)
    assert folder.tuples(COUNTS) == running_counts(words)
    assert pids(folder) and not any(map(is_running, pids(folder)))
