"""Runs contenders on one piece of work, and refuses any result that differs from the first."""

import os
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import build, inputs, process
from .model import CACHE, BenchError, Contender, Options, Result, Usage, Work

STARTUP_RUNS, STARTUP_SECONDS = 3, 12
HUNG_SECONDS = 3600.0


class Race:
    def __init__(self, work: Work, options: Options) -> None:
        self.work = work
        self.options = options
        self.results: dict[str, Result] = {}
        self.digests: dict[str, str] = {}
        self.startups: dict[str, float] = {}

    def again(self, name: str, commit_seconds: int) -> "Race":
        """The same work at another commit interval, held to the same results."""
        race = Race(replace(self.work, name=name, commit_seconds=commit_seconds), self.options)
        race.digests = self.digests
        # On one event Flink may idle for a whole interval, so the shorter one's start-up counts.
        race.startups = {name: result.startup for name, result in self.results.items()}
        return race

    def chosen(self, contender: Contender) -> bool:
        only = self.options.only
        return not only or contender.name in only or contender.system in only

    def enter(self, contenders: Sequence[Contender]) -> None:
        """Checks `--only` and builds everything, so that a mistake shows before any long run."""
        known = {name for each in contenders for name in (each.name, each.system)}
        if unknown := self.options.only - known:
            raise BenchError(
                f"--only: {self.work.name} has no contender {', '.join(sorted(unknown))}. "
                f"Choose from {', '.join(sorted(known))}."
            )
        for contender in filter(self.chosen, contenders):
            contender.prepare(self.work)

    def run(self, *contenders: Contender, give_up_after: float | None = None) -> None:
        """Records each chosen contender. `give_up_after` leaves start-up out.

        Contenders take turns, so that a machine whose speed drifts favors none of them.
        """
        chosen = list(filter(self.chosen, contenders))
        startups = {each: self.startups.get(each.name) or self._startup(each) for each in chosen}
        runs: dict[Contender, list[Usage]] = {each: [] for each in chosen}
        while chosen:
            for each in chosen:
                build.announce(f"{self.work.name}: {each.name}")
                limit = None if give_up_after is None else give_up_after + startups[each]
                runs[each].append(self.trial(each, limit))
                self.results[each.name] = Result(each, startups[each], runs[each])
            chosen = [
                each
                for each in chosen
                if runs[each][-1].finished and len(runs[each]) < (self.options.runs or each.runs)
            ]

    def trial(self, contender: Contender, limit: float | None) -> Usage:
        """One checked run that is not recorded."""
        return self._once(contender, self.work, limit)

    def fastest(self, system: str) -> Result | None:
        results = [each for each in self.results.values() if each.contender.system == system]
        finished = [each for each in results if each.finished]
        return min(finished, key=lambda each: each.seconds, default=None)

    def _startup(self, contender: Contender) -> float:
        first, seconds = inputs.first_event(self.work), list[float]()
        while len(seconds) < STARTUP_RUNS and sum(seconds) < STARTUP_SECONDS:
            seconds.append(self._once(contender, first, None).seconds)
        return statistics.median(seconds)

    def _once(self, contender: Contender, work: Work, limit: float | None) -> Usage:
        command = contender.prepare(work)
        inputs.warm(work)
        # In the cache, since the system's temporary folder may be memory, where a sync is free.
        with tempfile.TemporaryDirectory(prefix="run-", dir=CACHE) as name:
            folder = Path(name)
            command += ["--output", str(folder / "output"), "--state", str(folder / "state")]
            cores = self.options.cores[: contender.cores]
            os.sync()
            usage = process.measure(command, cores, folder / "log", limit or HUNG_SECONDS)
            if not usage.finished and limit is None:
                raise BenchError(f"{contender.name} ran for an hour. Lower --events.")
            if usage.finished and work is self.work:
                self.check(contender, folder / "output" / "results")
        return usage

    def check(self, contender: Contender, results: Path) -> None:
        files = [path.name for path in results.glob("[!.]*.jsonl")]
        tool = build.crate("bench-tools")
        digest = build.call([tool, "digest", *files], results if files else CACHE).strip()
        for other, expected in self.digests.items():
            if digest != expected:
                raise BenchError(
                    f"results differ on {self.work.name}, so no time counts. Rows and digest: "
                    f"{expected} from {other}, {digest} from {contender.name}."
                )
        self.digests[contender.name] = digest
