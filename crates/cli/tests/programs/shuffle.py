"""Parses JSON at the source, and sums it by value in an external table."""

import json

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline

pipeline = Pipeline()


@pipeline.computation("parser", source=True)
def parse(message, output, ctx):
    output.add_message(message_of(ctx, "parsed", **json.loads(message.payload["data"])))


@pipeline.computation("reducer")
def reduce(message, output, ctx):
    state = ctx.external_state("/sums", message)
    if message.payload["amount"] == 0:
        state.clear()
        return
    row = state.to_builder()
    row.set("count", (state.get("count") or 0) + 1)
    row.set("sum", (state.get("sum") or 0) + message.payload["amount"])
    state.set(row.finish())


pipeline.run()
