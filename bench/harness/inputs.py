"""Input files, made once and kept under a name that says what is in them."""

import hashlib
from dataclasses import replace
from pathlib import Path

from . import build
from .model import BENCH, CACHE, Work

FOLDER = CACHE / "input"
# The generator's first event is at this second since 1970.
NEXMARK_START, NEXMARK_PER_SECOND = 1_735_689_600, 10_000


def events(count: int, users: int, per_second: int, seed: int = 1, distinct: bool = False) -> Path:
    """Events of users drawn at random, `per_second` to each second of event time.

    With `distinct`, exactly `users` appear, and each other event revisits an earlier one.
    """
    draw = "distinct" if distinct else "random"
    flags = f"--events {count} --users {users} --per-second {per_second} --seed {seed}".split()
    return _generated(
        f"{count}-events-{users}-{draw}-{per_second}-hz-{seed}",
        f"{count:,} events over {users:,} users",
        "generate",
        [*flags, *(["--distinct"] if distinct else [])],
    )


def nexmark(count: int) -> Path:
    """People, auctions and bids, in time order."""
    name = f"{count}-nexmark-{NEXMARK_PER_SECOND}-hz"
    flags = f"--events {count} --per-second {NEXMARK_PER_SECOND} --seed 1".split()
    return _generated(name, f"{count:,} Nexmark events", "nexmark", flags)


def _generated(name: str, description: str, generator: str, flags: list[str]) -> Path:
    # A changed generator must not be served its older self's files.
    version = hashlib.sha256((BENCH / f"tools/src/{generator}.rs").read_bytes()).hexdigest()[:8]
    path = FOLDER / f"{name}-{version}.jsonl"
    if not path.exists():
        tool = build.crate("bench-tools")
        build.announce(f"making {description}")
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        build.call([tool, generator, *flags, partial])
        partial.rename(path)
    return path


def first_event(work: Work) -> Work:
    """The same work on one event of each input, which times start-up."""
    inputs = {}
    for flag, path in work.inputs.items():
        inputs[flag] = path.with_suffix(".first" + path.suffix)
        with path.open("rb") as whole:
            inputs[flag].write_bytes(whole.readline())
    return replace(work, inputs=inputs, events=len(inputs))


def warm(work: Work) -> None:
    """Reads the input into the page cache, so that no contender pays for the disk."""
    buffer = bytearray(1 << 20)
    for path in work.inputs.values():
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
