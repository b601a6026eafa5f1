"""Kafka topics as sources and sinks. See `docs/kafka.md`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, Literal, TypeVar

__all__ = ["Avro", "KafkaSink", "KafkaSource", "Message"]

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Message(Generic[_T]):
    """A record with all that Kafka keeps beside its value. A `value` of None is a tombstone."""

    value: _T | None
    _: KW_ONLY
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    timestamp: datetime | None = None
    origin: tuple[int, int] | None = None
    """The partition and offset that it was read from. A sink ignores them."""


class Avro:
    """Avro of one schema, given as JSON, or behind a registry's five bytes, with schemas by id.

    A source reads all of them, and a sink writes the last. The registry itself is not asked.
    """

    def __init__(self, schema: str | Mapping[int, str]):
        self._schemas: Sequence[tuple[int | None, str]] = (
            [(None, schema)] if isinstance(schema, str) else list(schema.items())
        )


@dataclass(frozen=True)
class KafkaSource:
    """Reads the topic at `kafka://host:port/topic`, or the one that `input` names.

    The format is raw for `bytes`, text for `str`, and else JSON. With `messages`, each event is a
    `Message`. `settings` has any that a URL can have.
    """

    _kind: ClassVar[str] = "kafka"
    url: str | None = field(default=None, repr=False)
    _: KW_ONLY
    format: Literal["json", "text", "raw"] | Avro | None = None
    start: Literal["earliest", "latest"] | datetime | dict[int, int] = "earliest"
    on_gap: Literal["stop", "skip", "restart"] = "stop"
    messages: bool = False
    settings: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class KafkaSink:
    """Writes to a topic exactly once, by default as JSON.

    `key` is a field's name or a function. With `messages`, each event is a `Message`.
    """

    _kind: ClassVar[str] = "kafka"
    url: str | None = field(default=None, repr=False)
    _: KW_ONLY
    format: Literal["json", "text", "raw"] | Avro | None = None
    key: str | Callable[[Any], bytes | str] | None = None
    at_least_once: bool = False
    messages: bool = False
    settings: dict[str, str] = field(default_factory=dict, repr=False)
