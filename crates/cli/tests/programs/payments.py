"""A cycle: an order is paid after as many seconds as its amount, and a report is due after 50."""

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline
from yt.yt.flow.library.python.companion.computation import RowFunction


def total(ctx, cause):
    return ctx.state("sum", cause).get_or_default({"sum": 0})["sum"]


class Sum(RowFunction):
    def on_message(self, message, output, ctx):
        user, amount = message.payload["user"], message.payload["amount"]
        if message.stream_id == "orders":
            output.add_message(message_of(ctx, "unpaid", user=user, amount=amount))
            output.add_timer(message.event_timestamp + 50)
        else:
            ctx.state("sum", message).set({"sum": total(ctx, message) + amount})

    def on_timer(self, timer, output, ctx):
        output.add_message(message_of(ctx, "reports", at="timer", sum=total(ctx, timer)))

    def on_visit(self, visit, output, ctx):
        output.add_message(message_of(ctx, "reports", at="visit", sum=total(ctx, visit)))


class Wait(RowFunction):
    def on_message(self, message, output, ctx):
        output.add_timer(message.event_timestamp + message.payload["amount"])

    def on_timer(self, timer, output, ctx):
        user, amount = timer.key["user"], timer.key["amount"]
        output.add_message(message_of(ctx, "paid", user=user, amount=amount))


pipeline = Pipeline()
pipeline.add("sum", Sum())
pipeline.add("wait", Wait())
pipeline.run()
