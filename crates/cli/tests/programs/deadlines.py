"""A batch function: at its timer, each key stores its number and says so.

It names no parents, so each output has all of its batch's timers for them.
"""

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline
from yt.yt.flow.library.python.companion.computation import BatchFunction


class Store(BatchFunction):
    def on_messages(self, messages, output, ctx):
        for message in messages:
            output.set_parent_ids([message.message_id]).add_timer(100)

    def on_timers(self, timers, output, ctx):
        for timer in timers:
            name = timer.key["name"]
            state = ctx.external_state("/numbers", timer)
            state.set(state.to_builder().set("number", int(name)).finish())
            output.add_message(message_of(ctx, "stored", name=name))


pipeline = Pipeline()
pipeline.add("store", Store())
pipeline.run()
