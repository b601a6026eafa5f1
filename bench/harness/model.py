"""The words of the harness: a contender does a piece of work, and that gives a result."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "bench"
CACHE = ROOT / "target" / "bench"


class BenchError(Exception):
    """A failure to show to the user, without a traceback."""


@dataclass(frozen=True)
class Options:
    """What the user chose. `None` leaves the choice to the benchmark."""

    cores: tuple[int, ...]
    events: int | None
    users: int | None
    runs: int | None
    only: frozenset[str]
    queries: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Work:
    """A job with its input, the same for every contender."""

    name: str
    job: str
    inputs: dict[str, Path]
    """Each input file under its flag."""
    events: int
    flags: tuple[str, ...] = ()
    commit_seconds: int = 1

    def arguments(self) -> list[str]:
        named = [word for flag, path in self.inputs.items() for word in (flag, str(path))]
        return [*named, *self.flags]


@dataclass(frozen=True)
class Contender:
    """One system with one set-up."""

    name: str
    """The system, then a hyphen and the set-up if it has several: `flink-heap`."""
    cores: int
    prepare: Callable[[Work], list[str]]
    """Builds the program, and gives its command without `--output` and `--state`."""
    runs: int = 1

    @property
    def system(self) -> str:
        return self.name.partition("-")[0]


@dataclass(frozen=True)
class Usage:
    """What one process took."""

    seconds: float
    cpu_seconds: float
    peak_mib: float
    written_bytes: int
    finished: bool
    """False if it was stopped at a time limit, which makes `seconds` a lower bound."""


@dataclass(frozen=True)
class Result:
    contender: Contender
    startup: float
    runs: Sequence[Usage]

    @property
    def finished(self) -> bool:
        return all(run.finished for run in self.runs)

    @property
    def times(self) -> list[float]:
        """Each run's seconds without start-up, kept positive for inputs lost in its noise."""
        return [max(run.seconds - self.startup, 0.001) for run in self.runs]

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    @property
    def cpu_seconds(self) -> float:
        return statistics.median(run.cpu_seconds for run in self.runs)

    @property
    def peak_mib(self) -> float:
        return max(run.peak_mib for run in self.runs)
