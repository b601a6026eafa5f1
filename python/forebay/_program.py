"""The command line of a job that has flags of its own."""

import argparse
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import NoReturn, Unpack

from . import _native
from ._job import Job
from ._settings import Settings


def parse_duration(text: str) -> timedelta:
    """Reads a time span as the standard flags do, such as `10s` or `24h`."""
    return _native.parse_duration(text)


class Program(argparse.ArgumentParser):
    """An `ArgumentParser` that leaves the standard flags to the job. Its own flags win."""

    def __init__(self, description: str | None = None):
        super().__init__(description=description, allow_abbrev=False)
        self._standard: list[str] | None = None
        self._own: dict[str, str] = {}

    def format_help(self) -> str:
        return f"{super().format_help()}\n{_native.Settings.help()}"

    def parse(self, arguments: Sequence[str] | None = None) -> argparse.Namespace:
        """The program's own flags."""
        own, self._standard = self.parse_known_args(arguments)
        # An object's address differs from one machine to the next.
        self._own = {
            f"--{name.replace('_', '-')}": re.sub(r" at 0x[0-9a-f]+", "", repr(value))
            for name, value in vars(own).items()
        }
        return own

    def main(self, job: Job, **defaults: Unpack[Settings]) -> NoReturn:
        """Runs the job as `Job.main` does, with the flags that were not the program's own."""
        if self._standard is None:
            self.parse()
        job._main(self._standard, defaults, self._own)
