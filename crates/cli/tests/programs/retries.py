"""A cycle: each job goes to a server, which answers at its second timer of the clock."""

import time

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline
from yt.yt.flow.library.python.companion.computation import RowFunction


class Client(RowFunction):
    def on_message(self, message, output, ctx):
        if message.stream_id == "jobs":
            output.add_message(message_of(ctx, "requests", **message.payload.to_dict()))
        else:
            state = ctx.state("total", message)
            total = state.get_or_default({"total": 0})["total"] + message.payload["answer"]
            state.set({"total": total})

    def on_visit(self, visit, output, ctx):
        total = ctx.state("total", visit).get()
        output.add_message(message_of(ctx, "totals", user=visit.key["user"], **total))


class Server(RowFunction):
    def on_message(self, message, output, ctx):
        ctx.state("request", message).set({"user": message.payload["user"], "tries": 1})
        output.add_timer(int(time.time()) + 1)

    def on_timer(self, timer, output, ctx):
        state = ctx.state("request", timer)
        request = state.get()
        if request["tries"] < 2:
            state.set({**request, "tries": request["tries"] + 1})
            output.add_timer(int(time.time()) + 1)
            return
        answer = timer.key["job"] ** 2
        output.add_message(message_of(ctx, "responses", user=request["user"], answer=answer))
        state.clear()


pipeline = Pipeline()
pipeline.add("client", Client())
pipeline.add("server", Server())
pipeline.run()
