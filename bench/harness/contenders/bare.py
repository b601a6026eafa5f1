"""A plain Rust loop with no durability: what one core can do with Forebay's parser."""

from .. import build
from ..model import Contender


def loop(runs: int = 3) -> Contender:
    return Contender(
        "bare", 1, lambda work: [str(build.crate("bare-peer")), *work.arguments()], runs
    )
