"""A job's steps, kept until a run describes them to the engine."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import _classes, _native
from ._errors import UsageError
from ._outside import Loop

# A step's place in the plan, and one of its outputs.
Port = tuple[int, int]


class Run(contextlib.ExitStack):
    """What one process holds for one run, and lets go at its end."""

    builder: _native.Builder

    def __init__(self, *, in_rig: bool = False):
        super().__init__()
        self.in_rig = in_rig

    @functools.cached_property
    def loop(self) -> Loop:
        return self.enter_context(contextlib.closing(Loop()))


# Given the run and the engine's numbers for its inputs, it returns those of its outputs.
Add = Callable[..., list[int]]


@dataclass
class _Step:
    name: str
    inputs: Sequence[Port]
    add: Add


class Plan:
    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._names: set[str] = set()
        self.loops = 0

    def append(self, name: str | None, inputs: Sequence[Port], add: Add) -> int:
        """A step without a name is part of the one before it."""
        if name is not None:
            if not isinstance(name, str):
                raise UsageError(f"a step's first argument is its name, and not {name!r}")
            if name in self._names:
                raise UsageError(
                    f"two steps are named {name!r}. A name is a step's durable identity, so give "
                    "each its own. In a notebook, make the Job again"
                )
            self._names.add(name)
        self._steps.append(
            _Step(name or (self._steps[inputs[0][0]].name if inputs else ""), inputs, add)
        )
        return len(self._steps) - 1

    def describe(self, run: Run, builder: _native.Builder) -> None:
        _classes.forget()
        run.builder = builder
        try:
            self._add_steps(run)
        finally:
            # It belongs to this thread, and a traceback could carry it to another.
            del run.builder, builder

    def _add_steps(self, run: Run) -> None:
        """The engine's streams are used once, so one that is used more often is forked."""
        uses = Counter(port for step in self._steps for port in step.inputs)
        streams: dict[Port, int] = {}

        def take(port: Port) -> int:
            uses[port] -= 1
            if not uses[port]:
                return streams[port]
            name = f"{self._steps[port[0]].name}/fork {port[0]}.{port[1]}.{uses[port]}"
            taken, streams[port] = run.builder.fork(streams[port], name)
            return taken

        for place, step in enumerate(self._steps):
            try:
                outputs = step.add(run, *map(take, step.inputs))
            except (TypeError, ValueError, OverflowError) as error:
                raise UsageError(f"step {step.name!r}: {error.__cause__ or error}") from error
            streams.update({(place, side): stream for side, stream in enumerate(outputs)})
