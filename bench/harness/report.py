"""The table and the verdicts, printed as each race ends, and the ratios kept for `--json`."""

import json
from pathlib import Path

from .model import Result
from .race import Race

HEADINGS = ("contender", "cores", "seconds", "spread", "events/s", "start-up", "peak MiB", "CPU s")


def cells(result: Result, events: int) -> tuple[str, ...]:
    times = result.times
    spread = f"{min(times):.2f}-{max(times):.2f}" if len(times) > 1 else "one run"
    above, below = ("", "") if result.finished else (">", "<")
    return (
        result.contender.name,
        str(result.contender.cores),
        f"{above}{result.seconds:.2f}",
        spread if result.finished else "stopped",
        f"{below}{events / result.seconds:,.0f}",
        f"{result.startup:.2f}",
        f"{above}{result.peak_mib:,.0f}",
        f"{above}{result.cpu_seconds:.1f}",
    )


class Report:
    def __init__(self) -> None:
        self._work = ""
        self._ratios: list[dict[str, str | float]] = []

    def table(self, race: Race) -> None:
        """Opens a race's section. The verdicts that follow belong to it."""
        work = race.work
        self._work = work.name
        if not race.results:
            return
        print(f"\n{work.name}: {work.events:,} events, a commit every {work.commit_seconds} s")
        rows = [HEADINGS, *(cells(result, work.events) for result in race.results.values())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *figures in rows:
            print(name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), sep="  ")
        if not race.digests:
            return
        count, digest = next(iter(race.digests.values())).split()
        verdict = "Results agree" if len(race.digests) > 1 else "Results not compared"
        print(f"{verdict}: {int(count):,} rows, digest {digest}.", flush=True)

    def speed(
        self, ours: Result | None, other: Result | None, target: float | None, peer: str = ""
    ) -> None:
        """Forebay's speed over another contender's, if both ran."""
        if not ours or not other:
            return
        ratio = other.seconds / ours.seconds
        bound = "" if other.finished else "at least "
        line = f"{ours.contender.name} / {other.contender.name}: {bound}{ratio:.2f}x the speed"
        if target is None:
            print(line, flush=True)
        else:
            self.verdict(line, f"{target:g}x", ratio >= target)
        if other.contender.system != ours.contender.system:
            self.record(self._work, peer or other.contender.system, ratio)

    def record(self, work: str, peer: str, ratio: float) -> None:
        self._ratios.append({"work": work, "peer": peer, "ratio": round(ratio, 3)})

    def verdict(self, finding: str, target: str, met: bool) -> None:
        print(f"{finding} (target {target}: {'met' if met else 'MISSED'})", flush=True)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self._ratios, indent=2) + "\n")
