"""Times a program on given cores, with the kernel's own account of its CPU and memory."""

import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .model import BenchError, Usage


class Crashed(BenchError):
    """The process ended with an error."""


def measure(command: Sequence[str], cores: Sequence[int], log: Path, limit: float) -> Usage:
    """Runs `command`, and stops it after `limit` seconds."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]
    with log.open("wb") as output:
        began = time.perf_counter()
        child = subprocess.Popen(
            pinned, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
    finished = False
    try:
        # Popen.wait would reap the child and discard its resource usage.
        with open(os.pidfd_open(child.pid), "rb", buffering=0) as exited:
            finished = bool(select.select([exited], [], [], limit)[0])
        seconds = time.perf_counter() - began
    finally:
        if not finished:
            os.killpg(child.pid, signal.SIGKILL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if finished and child.returncode != 0:
        shown = shlex.join(word if len(word) < 300 else "..." for word in pinned)
        ending = log.read_text(errors="replace")[-3000:]
        raise Crashed(f"`{shown}` ended with status {child.returncode}:\n{ending}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Usage(seconds, cpu_seconds, usage.ru_maxrss / 1024, usage.ru_oublock * 512, finished)
