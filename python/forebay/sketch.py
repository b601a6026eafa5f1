"""Aggregates that take little memory. `docs/sketches.md` gives their bounds."""

from collections.abc import Sequence
from typing import Any

from ._folds import BuiltIn, Part
from ._records import Frequent

__all__ = ["distinct_count", "lossy_counts", "quantiles", "reservoir"]


def distinct_count(item: Part = None) -> BuiltIn[int]:
    """How many distinct items there are: exact up to 1,024, and then within about 1%."""
    return BuiltIn("distinct_count", item)


def lossy_counts(epsilon: float, item: Part = None) -> BuiltIn[list[Frequent[Any]]]:
    """Every item that is more than the share `epsilon` of all, the most counted first."""
    return BuiltIn("lossy_counts", item, epsilon)


def quantiles(shares: Sequence[float], number: Part = None) -> BuiltIn[list[float]]:
    """The quantiles at these shares, from 0 to 1, each within 0.4%."""
    return BuiltIn("quantiles", number, list(shares))


def reservoir(size: int, identity: Part = None) -> BuiltIn[list[Any]]:
    """`size` events, drawn uniformly by the hash of their identity, and so the same on replay."""
    return BuiltIn("reservoir", identity, size)
