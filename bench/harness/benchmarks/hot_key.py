"""A combiner under skew: `url_counts` with nine requests in ten for one path."""

import random
import time
from pathlib import Path

from .. import build, inputs
from ..contenders import forebay
from ..model import Options, Work
from ..race import Race
from ..report import Report

LINES_PER_SECOND = 10_000


def access_log(lines: int, paths: int) -> Path:
    path = inputs.FOLDER / f"{lines}-requests-{paths}-paths.log"
    if not path.exists():
        build.announce(f"making {lines:,} requests")
        inputs.FOLDER.mkdir(parents=True, exist_ok=True)
        draw, partial = random.Random(1), path.with_suffix(".partial")
        with partial.open("w") as log:
            for first in range(0, lines, LINES_PER_SECOND):
                moment = time.gmtime(1_767_225_600 + first // LINES_PER_SECOND)
                head = time.strftime('192.0.2.1 - - [%d/%b/%Y:%H:%M:%S +0000] "GET', moment)
                for _ in range(min(LINES_PER_SECOND, lines - first)):
                    page = "/" if draw.random() < 0.9 else f"/page/{draw.randrange(paths)}"
                    log.write(f'{head} {page} HTTP/1.1" 200 512 "-" "bench"\n')
        partial.rename(path)
    return path


def run(options: Options, report: Report) -> None:
    lines = options.events or 10_000_000
    log = access_log(lines, options.users or 100_000)
    race = Race(Work("hot-key", "url_counts", {"--input": log}, lines), options)
    one, two = forebay.workers(1, runs=5), forebay.workers(2, runs=5)
    race.enter([one, two])
    race.run(one, two)
    report.table(race)
    report.speed(race.results.get(two.name), race.results.get(one.name), target=1.5)
