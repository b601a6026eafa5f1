"""Counts each user's events and sums their amounts."""

from dataclasses import dataclass

from events import Event, read_events

from forebay import Context, Handler, Job, Program, ValueState


@dataclass(slots=True)
class Total:
    count: int = 0
    sum: int = 0


@dataclass(slots=True)
class Report:
    user: str
    count: int
    sum: int


class Totals(Handler[str, Event, ValueState[Total], Report]):
    def __init__(self, every_event: bool):
        self.every_event = every_event

    def on_event(self, event: Event, state: ValueState[Total], ctx: Context[str, Report]) -> None:
        total = state.or_insert_with(Total)
        total.count += 1
        total.sum += event.amount
        if self.every_event:
            ctx.emit(Report(event.user, total.count, total.sum))

    def on_visit(self, state: ValueState[Total], ctx: Context[str, Report]) -> None:
        if total := state.get():
            ctx.emit(Report(ctx.key, total.count, total.sum))


if __name__ == "__main__":
    program = Program(__doc__)
    program.add_argument("--every-event", action="store_true", help="report after each event")
    every_event = program.parse().every_event

    job = Job()
    by_user = read_events(job).key_by("user")
    by_user = by_user if every_event else by_user.visit_at_end()
    by_user.process("totals", Totals(every_event)).write("results", job.output())
    program.main(job)
