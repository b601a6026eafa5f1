"""Gives each order its customer's row of a table."""

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline

pipeline = Pipeline()


@pipeline.computation("join")
def join(message, output, ctx):
    customer = ctx.joined_external_state("/customers", message)
    found = {name: customer.get(name) for name in ("name", "is_member", "discount")}
    output.add_message(message_of(ctx, "enriched", order=message.payload["order"], **found))


pipeline.run()
