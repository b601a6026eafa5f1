"""Counts each user's events and sums their amounts, in windows."""

from typing import Any

from events import read_events

from forebay import Job, Program, Window, Windows, aggregate, parse_duration


def report(window: Window[str, tuple[int, int]]) -> dict[str, Any]:
    count, total = window.value
    return {
        "user": window.key,
        "start": window.start,
        "end": window.end,
        "count": count,
        "sum": total,
    }


def chosen_windows(program: Program) -> Windows:
    kinds = program.add_mutually_exclusive_group(required=True)
    kinds.add_argument("--tumble", type=parse_duration, help="windows of this length, back to back")
    kinds.add_argument(
        "--length", type=parse_duration, help="windows of this length, one every --slide"
    )
    kinds.add_argument(
        "--session", type=parse_duration, help="sessions, which end after such a gap"
    )
    kinds.add_argument("--day", metavar="ZONE", help="local days in a zone, such as Europe/Berlin")
    program.add_argument(
        "--slide", type=parse_duration, help="the time between two starts of --length"
    )
    flags = program.parse()
    if (flags.length is None) != (flags.slide is None):
        program.error("--length and --slide go together, as in --length 1m --slide 1s")
    if flags.length is not None:
        return Windows.sliding(flags.length, flags.slide)
    if flags.session is not None:
        return Windows.sessions(flags.session)
    return Windows.tumbling(flags.tumble) if flags.day is None else Windows.days(flags.day)


if __name__ == "__main__":
    program, job = Program(__doc__), Job()
    (
        read_events(job)
        .key_by("user")
        .window(chosen_windows(program))
        .aggregate("windows", (aggregate.count(), aggregate.sum("amount")))
        .map("reports", report)
        .write("results", job.output())
    )
    program.main(job)
