"""Counts each word, and reminds of it a minute later. A fixture has its state: never change it."""

from typing import Any

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline
from yt.yt.flow.library.python.companion.computation import RowFunction


class Remind(RowFunction):
    def on_message(self, message: Any, output: Any, ctx: Any) -> None:
        state = ctx.state("count", message)
        count = state.get_or_default({"count": 0})["count"] + 1
        state.set({"count": count})
        output.add_message(message_of(ctx, "counts", word=message.key["word"], count=count))
        output.add_timer(message.event_timestamp + 60, message.event_timestamp)

    def on_timer(self, timer: Any, output: Any, ctx: Any) -> None:
        times = {"set_at": timer.event_timestamp, "due": timer.trigger_timestamp}
        output.add_message(message_of(ctx, "reminders", word=timer.key["word"], **times))


pipeline = Pipeline()
pipeline.add("remind", Remind())
pipeline.run()
