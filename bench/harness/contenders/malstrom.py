"""The published Malstrom crate."""

from .. import build
from ..model import Contender, Work


def workers(count: int) -> Contender:
    """`count` workers. Even one gets both cores, since its coordinator is a thread."""

    def prepare(work: Work) -> list[str]:
        return [
            str(build.crate("malstrom-peer")),
            *work.arguments(),
            *("--workers", str(count), "--commit-seconds", str(work.commit_seconds)),
        ]

    return Contender(f"malstrom-{count}", 2, prepare)
