"""Runs `forebay` on a spec in a folder of the test's own."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from yt import yson

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
FOREBAY = Path(os.environ.get("FOREBAY_BIN", ROOT / "target/debug/forebay"))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def service(name):
    """The address of a server that `scripts/services start` runs."""
    address = ROOT / "target/services" / name / "address"
    if not address.exists():
        assert "FOREBAY_NO_SKIPS" not in os.environ, f"{name} is not running"
        pytest.skip(f"{name} is not running. Run scripts/services start")
    return address.read_text().strip()


class Folder:
    def __init__(self, path):
        self.path = path
        self.started = []

    def write(self, name, content):
        (self.path / name).write_bytes(yson.dumps(content, yson_format="pretty"))

    def write_rows(self, name, rows, mode="w"):
        (self.path / name).parent.mkdir(exist_ok=True)
        with (self.path / name).open(mode) as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)

    def spawn(self, command, log_mode="w", **environment):
        with (self.path / "log").open(log_mode) as log:
            environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", **environment}
            process = subprocess.Popen(command, cwd=self.path, stderr=log, env=environment)
        self.started.append(process)
        return process

    def start(self, program, *flags, workers=2, **how):
        places = ["--output", "out", "--state", "state", "--workers", str(workers)]
        companion = ["--", sys.executable, HERE / "programs" / f"{program}.py"]
        return self.spawn([FOREBAY, "run", "pipeline.yson", *places, *flags, *companion], **how)

    def finish(self, process, status=0):
        """Gives what it said."""
        assert process.wait(60) == status, self.log()
        return self.log()

    def run(self, program, *flags, status=0, workers=2):
        return self.finish(self.start(program, *flags, workers=workers), status)

    def run_as_two(self, program, *flags):
        """Runs two processes of one worker each, on loopback."""
        with ExitStack() as held:
            servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
            hosts = "".join(f"127.0.0.1:{server.getsockname()[1]}\n" for server in servers)
        (self.path / "hosts").write_text(hosts)
        how = {"workers": 1, "log_mode": "a", "FOREBAY_SECRET": "a secret of this test alone"}
        flags = [*flags, "--hosts", "hosts", "--process"]
        for process in [self.start(program, *flags, number, **how) for number in "01"]:
            self.finish(process)

    def log(self):
        return (self.path / "log").read_text()

    def rows(self, folder):
        files = sorted((self.path / folder).glob("*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]

    def tuples(self, folder):
        return sorted((tuple(row.values()) for row in self.rows(folder)), key=repr)

    def query(self, statement, database="tables.db"):
        with closing(sqlite3.connect(self.path / database)) as connection, connection:
            return connection.execute(statement).fetchall()


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path)
    yield folder
    for process in folder.started:
        process.kill()
        process.wait()
