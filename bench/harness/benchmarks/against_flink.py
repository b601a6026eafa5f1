"""The race that operators share: two workers against the faster of Flink's back ends."""

from ..contenders import flink, forebay
from ..model import Options, Work
from ..race import Race
from ..report import Report


def compare(work: Work, options: Options, report: Report, target: float) -> None:
    race = Race(work, options)
    two = forebay.workers(2)
    race.enter([two, flink.heap(), flink.rocksdb()])
    race.run(two)
    flink.run_both(race)
    report.table(race)
    report.speed(race.results.get(two.name), race.fastest("flink"), target)
