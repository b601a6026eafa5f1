"""The command line."""

import argparse
import os
import shutil
import signal
import sys
from pathlib import Path

from .benchmarks import BENCHMARKS
from .model import BenchError, Options
from .report import Report


def positive(text: str) -> int:
    number = int(text)
    if number < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def numbers(text: str) -> frozenset[int]:
    return frozenset(int(word.removeprefix("q")) for word in text.split(","))


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        prog="bench/run", description="Compares Forebay with its peers on the same cores."
    )
    flags.add_argument("name", choices=BENCHMARKS)
    flags.add_argument("--json", type=Path, metavar="FILE", help="write the ratios here")
    flags.add_argument("--events", type=positive, metavar="N", help="events per input file")
    flags.add_argument("--users", type=positive, metavar="N", help="users among those events")
    flags.add_argument(
        "--runs",
        type=positive,
        metavar="N",
        help="runs of each contender (default: 3, slow ones 1)",
    )
    flags.add_argument(
        "--only", metavar="A,B", help="contenders, by name (forebay-2) or system (flink)"
    )
    flags.add_argument(
        "--queries", type=numbers, default=frozenset(), metavar="N,N", help="Nexmark's, by number"
    )
    return flags


def two_cores() -> tuple[int, ...]:
    if not shutil.which("taskset"):
        raise BenchError("taskset is missing. Run on Linux, with util-linux installed.")
    cores = tuple(sorted(os.sched_getaffinity(0))[:2])
    if len(cores) < 2:
        raise BenchError("this process may use only one core. Give it two.")
    return cores


def main() -> int:
    args = parser().parse_args()
    # Unwind on a plain kill too, so that no contender is left running.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    report = Report()
    try:
        only = frozenset(args.only.split(",")) if args.only else frozenset()
        options = Options(two_cores(), args.events, args.users, args.runs, only, args.queries)
        for benchmark in BENCHMARKS[args.name]:
            benchmark(options, report)
        if args.json:
            report.save(args.json)
    except (BenchError, OSError) as error:
        print(f"bench/run {args.name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
