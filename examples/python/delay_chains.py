"""Finds planes that carried a delay from one flight to the next.

With no --input, it reads a bundled week of flights from New York.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from forebay import Context, Handler, Job, Program, Timer, ValueState

DELAYED = 15  # minutes
DAY = timedelta(hours=24)


@dataclass
class Flight:
    tailnum: str | None
    dep_delay: int | None
    time_hour: datetime
    minute: int


@dataclass
class Chain:
    tailnum: str
    first: datetime
    last: datetime
    flights: int = 0
    minutes: int = 0


class Chains(Handler[str, Flight, ValueState[Chain], Chain]):
    def on_event(self, flight: Flight, state: ValueState[Chain], ctx: Context[str, Chain]) -> None:
        if flight.dep_delay is None or flight.dep_delay < DELAYED:
            ctx.cancel_named_timer("quiet")
            end(state, ctx)
            return
        now = ctx.time
        chain = state.or_insert_with(lambda: Chain(ctx.key, now, now))
        chain.last = now
        chain.flights += 1
        chain.minutes += flight.dep_delay
        ctx.set_named_timer("quiet", now + DAY)

    def on_timer(self, timer: Timer, state: ValueState[Chain], ctx: Context[str, Chain]) -> None:
        end(state, ctx)


def end(state: ValueState[Chain], ctx: Context[str, Chain]) -> None:
    chain = state.take()
    if chain and chain.flights >= 2:
        ctx.emit(chain)


job = Job()
(
    job.read("flights", job.input(), Flight)
    .distribute_if("flown", lambda flight: None not in (flight.tailnum, flight.dep_delay))
    .event_time(lambda flight: flight.time_hour + timedelta(minutes=flight.minute), DAY)
    .key_by("tailnum")
    .in_time_order()
    .process("chains", Chains())
    .write("results", job.output())
)

if __name__ == "__main__":
    Program(__doc__).main(job, input=Path(__file__).parent.parent / "data" / "flights-week.csv")
