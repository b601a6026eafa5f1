"""Incremental aggregates, for windows and for `KeyedStream.aggregate`.

Each takes a field's name, which needs no Python for an event, or a function. A tuple of aggregates
gives a tuple of results, and a dict gives a dict: `{"count": count(), "sum": sum("amount")}`.
"""

from typing import Any

from ._folds import Aggregate, BuiltIn, Part

__all__ = ["Aggregate", "count", "max", "mean", "min", "sum", "top_k"]


def count() -> BuiltIn[int]:
    """The number of events."""
    return BuiltIn("count")


def sum(number: Part = None) -> BuiltIn[Any]:
    """The exact sum of integers, floats or decimals. Floats are rounded once, at the end."""
    return BuiltIn("sum", number)


def mean(number: Part = None) -> BuiltIn[float]:
    """The mean of integers or floats. For decimals, take the sum and the count."""
    return BuiltIn("mean", number)


def min(value: Part = None) -> BuiltIn[Any]:
    """The least value. None or NaN fails its event."""
    return BuiltIn("min", value)


def max(value: Part = None) -> BuiltIn[Any]:
    """The greatest value. None or NaN fails its event."""
    return BuiltIn("max", value)


def top_k(k: int, value: Part = None) -> BuiltIn[list[Any]]:
    """The `k` greatest values, greatest first. Give `("score", "name")` to rank by the first."""
    return BuiltIn("top_k", value, k)
