"""Forebay, as the example that has the job's name."""

import secrets
import socket
from collections.abc import Sequence
from contextlib import ExitStack

from .. import build
from ..model import CACHE, Contender, Work


def workers(count: int, memory: str | None = None, runs: int = 3) -> Contender:
    """`count` workers on as many cores, background threads included."""

    def prepare(work: Work) -> list[str]:
        return [
            str(build.example(work.job)),
            *work.arguments(),
            *("--workers", str(count), "--commit-every", f"{work.commit_seconds}s"),
            *(("--memory", memory) if memory else ()),
        ]

    return Contender(f"forebay-{count}", count, prepare, runs)


def apart(command: list[str], cores: Sequence[Sequence[int]]) -> list[str]:
    """The command as one process of `--hosts` on each set of cores. More flags may follow it."""
    with ExitStack() as held:
        free = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in cores]
        lines = [f"127.0.0.1:{server.getsockname()[1]}\n" for server in free]
    hosts = CACHE / "hosts"
    hosts.write_text("".join(lines))
    starts = [
        f'taskset -c {",".join(map(str, own))} "$@" --process {process} & all="$all $!"; '
        for process, own in enumerate(cores)
    ]
    script = "".join(starts) + "for one in $all; do wait $one || exit; done"
    secret = f"FOREBAY_SECRET={secrets.token_hex()}"
    return ["env", secret, "sh", "-c", script, "sh", *command, "--hosts", str(hosts)]


def processes(cores: Sequence[int]) -> Contender:
    """One process of one worker on each core, as if each were a machine."""

    def prepare(work: Work) -> list[str]:
        return apart(workers(1).prepare(work), [[core] for core in cores])

    return Contender(f"forebay-{len(cores)}-processes", len(cores), prepare, runs=3)
