"""Instructions per event, which show a slowdown on a machine whose speed drifts."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from .. import build, inputs
from ..contenders import forebay
from ..model import CACHE, BenchError, Options, Work
from ..report import Report
from . import nexmark_work

# One each of output, sliding windows, timers, large state and a join.
USUAL_QUERIES = [0, 5, 9, 18, 20]
# Longer than any run, so that the number of commits does not follow the machine's speed.
ONE_COMMIT_SECONDS = 86_400


def run(options: Options, _: Report) -> None:
    events = options.events or 200_000
    if events < 2:
        raise BenchError("one event is all start-up. Raise --events.")
    queries = nexmark_work.chosen(options) if options.queries else USUAL_QUERIES
    path = inputs.events(events, options.users or max(events // 20, 1), per_second=100_000)
    works = [Work("totals", "totals", {"--input": path}, events)]
    works += [nexmark_work.work(query, events) for query in queries]
    print(f"\ninstructions per event: {events:,} events, one worker, without start-up", flush=True)
    for work in works:
        startup = _count(inputs.first_event(work))
        counts = [(_count(work) - startup) / (events - 1) for _ in range(options.runs or 1)]
        spread = f"  (up to {max(counts):,.0f})" if len(counts) > 1 else ""
        print(f"{work.name:12} {min(counts):9,.0f}{spread}", flush=True)


def _count(work: Work) -> int:
    """Those of all threads, outside the kernel. Valgrind needs no counters in the hardware."""
    command = forebay.workers(1).prepare(replace(work, commit_seconds=ONE_COMMIT_SECONDS))
    with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
        counts = Path(name, "counts")
        valgrind = ["valgrind", "--quiet", "--tool=cachegrind", "--cache-sim=no"]
        places = ["--output", f"{name}/output", "--state", f"{name}/state"]
        build.call([*valgrind, f"--cachegrind-out-file={counts}", *command, *places], quiet=True)
        return int(re.findall(r"^summary: (\d+)", counts.read_text(), re.MULTILINE)[0])
