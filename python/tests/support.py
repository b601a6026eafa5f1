"""What many tests need: times, seeded events, programs as processes, and the real services."""

import json
import os
import random
import signal
import subprocess
import sys
import textwrap
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples" / "python"
START = datetime(2025, 1, 1, tzinfo=UTC)


def at(second):
    return START + timedelta(seconds=second)


def seconds(count):
    return timedelta(seconds=count)


def skip(advice):
    """`.ci/run` sets FOREBAY_NO_SKIPS, which makes a skip a failure."""
    (pytest.fail if os.environ.get("FOREBAY_NO_SKIPS") else pytest.skip)(advice)


def service(name):
    folder = ROOT / "target" / "services" / name
    if (
        not (folder / "address").exists()
        or not Path("/proc", (folder / "pid").read_text()).exists()
    ):
        skip(f"it needs {name}; run scripts/services start")
    return (folder / "address").read_text()


def s3_environment(endpoint):
    """Fixed keys and a loopback endpoint, so that no client looks for others."""
    assert endpoint.startswith("http://127.0.0.1:")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }
    keys = {"AWS_ACCESS_KEY_ID": "forebay", "AWS_SECRET_ACCESS_KEY": "forebay-test-secret"}
    return kept | keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1"}


def eventually(condition):
    """The limit only turns a hang into a failure."""
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def make_events(count, users, seed=1):
    """Ten a second, and up to two seconds out of order."""
    chance = random.Random(seed)
    return [
        {
            "id": number,
            "time": at(number / 10 + chance.randrange(2000) / 1000).isoformat(),
            "user": f"user-{chance.randrange(users)}",
            "item": chance.choice([None, "tea", "jam", "egg"]),
            "amount": chance.randrange(-50, 1000),
        }
        for number in range(count)
    ]


def write_lines(path, rows):
    with open(path, "a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def published(folder):
    parts = sorted(Path(folder).glob("part-*.jsonl"))
    return [json.loads(line) for part in parts for line in part.read_text().splitlines()]


def unordered(rows):
    return sorted(json.dumps(row, sort_keys=True, default=repr) for row in rows)


def script(folder, source):
    """The command of a program with this source."""
    path = folder / "job.py"
    path.write_text(textwrap.dedent(source))
    return [sys.executable, path]


def example(name):
    return [sys.executable, EXAMPLES / f"{name}.py"]


def in_rust(name):
    program = ROOT / "target" / "debug" / "examples" / name
    if not program.exists():
        skip("it needs the Rust examples; run scripts/test")
    return [program]


def outcome(folder):
    # A late row's event has the fields that each language's example reads.
    late = [row | {"event": None} for row in published(folder / "late")]
    return unordered(published(folder / "results")), unordered(late)


def run(command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def start(command, **options):
    words = list(map(str, command))
    return subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def last_commit(state):
    return max((it.name for it in Path(state, "commits").glob("[0-9]*")), default=None)


def children_of(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return sorted(int(child) for task in tasks for child in task.read_text().split())


def run_under_kills(command_for, state, kills, seed=1):
    """Kills each life soon after its first commit, and then lets one finish."""
    chance, killed = random.Random(seed), 0
    for life in range(kills):
        before = last_commit(state)
        with start(command_for(life)) as job:
            eventually(lambda: job.poll() is not None or last_commit(state) != before)  # noqa: B023
            time.sleep(chance.random() / 50)
            job.kill()
            # The pipes close when the other workers have ended too.
            said = job.communicate()[1]
        assert job.returncode in (0, -signal.SIGKILL), said
        killed += job.returncode != 0
    assert killed, "no kill came before the end"
    return run(command_for(kills))
