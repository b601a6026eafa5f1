"""Joins each show with a click that comes soon enough, and then counts the results by minute."""

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline
from yt.yt.flow.library.python.companion.computation import RowFunction


class Join(RowFunction):
    def on_message(self, message, output, ctx):
        shown = message.key["shown"]
        closes = shown + ctx.parameters["wait"]
        if not ctx.min_watermark <= message.event_timestamp < closes:
            return
        state = ctx.external_state("/waiting", message)
        row = state.to_builder()
        if message.stream_id == "shows":
            row.set("page", message.payload["page"])
        else:
            row.set("clicked", message.payload["clicked"])
        state.set(row.finish())
        output.add_timer(closes, shown)

    def on_timer(self, timer, output, ctx):
        state = ctx.external_state("/waiting", timer)
        if state.get("page") is not None:
            columns = {"page": state.get("page"), "clicked": state.get("clicked")}
            minute = timer.event_timestamp // 60
            output.add_message(
                message_of(ctx, "joined", ad=timer.key["ad"], minute=minute, **columns)
            )
        state.clear()


class PerMinute(RowFunction):
    def on_message(self, message, output, ctx):
        if message.event_timestamp < ctx.min_watermark:
            return
        state = ctx.state("shows", message)
        state.set({"shows": state.get_or_default({"shows": 0})["shows"] + 1})
        output.add_timer((message.event_timestamp // 60 + 1) * 60)

    def on_timer(self, timer, output, ctx):
        state = ctx.state("shows", timer)
        output.add_message(message_of(ctx, "minutes", minute=timer.key["minute"], **state.get()))
        state.clear()


pipeline = Pipeline()
pipeline.add("join", Join())
pipeline.add("per_minute", PerMinute())
pipeline.run()
