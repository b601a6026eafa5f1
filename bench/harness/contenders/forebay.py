"""Forebay, as the example that has the job's name."""

from .. import build
from ..model import Contender, Work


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
