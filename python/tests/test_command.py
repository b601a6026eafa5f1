"""The `forebay` command, as the package installs it."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal

import pytest

import forebay

COMMAND = [sys.executable, "-m", "forebay"]


@dataclass
class Order:
    user: str
    price: Decimal
    parts: int


def command(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def test_exit_statuses_are_the_programs(tmp_path):
    assert command("--version").stdout.startswith("forebay 0.")
    missing, mistaken = command("status", tmp_path), command("statue")
    assert (missing.returncode, mistaken.returncode) == (1, 2)
    assert "holds no state" in missing.stderr and "Usage: forebay" in mistaken.stderr


def test_an_interrupt_ends_a_command_that_waits(tmp_path):
    os.mkfifo(tmp_path / "spec")
    process = subprocess.Popen([*COMMAND, "run", tmp_path / "spec"])
    # This returns once the command has opened the other end.
    with open(tmp_path / "spec", "w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT


@pytest.mark.parametrize("workers", [1, 2])
def test_fed_events_come_back_as_their_classes_with_the_edits(tmp_path, workers):
    lines = [f"u{n % 3},{n}.10,{'x' if n == 4 else 0 if n % 5 == 0 else 2}" for n in range(12)]
    (tmp_path / "in.csv").write_text("\n".join(["user,price,parts", *lines, ""]))
    job = forebay.Job()
    orders = job.read("orders", job.input(), Order).key_by("user")
    shares = orders.stateful_map("share", lambda _, order, __: str(order.price / order.parts))
    shares.write("shares", job.output())
    state, feed = tmp_path / "state", tmp_path / "feed.jsonl"
    places = {"input": tmp_path / "in.csv", "output": tmp_path / "out", "state": state}
    job.run(**places, workers=workers, at_end="pause", on_error="divert")

    status = json.loads(command("status", state, "--json").stdout)
    assert status["activity"] == "paused"
    assert [step["rejected"] for step in status["steps"]] == [1, 3, 0]
    exported = command("rejected", "export", state).stdout
    feed.write_text(exported.replace('"parts":0', '"parts":2').replace(",x", ",2"))
    for _ in range(2):
        job.run(**places, workers=workers, at_end="pause", feed=feed)
    files = (tmp_path / "out/shares").glob("*.jsonl")
    shares = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert sorted(shares) == sorted(str(Decimal(f"{n}.10") / 2) for n in range(12))
