"""A source that numbers its rows and withholds repeats, and a reminder for each of the rest."""

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline
from yt.yt.flow.library.python.companion.computation import RowFunction

pipeline = Pipeline()


@pipeline.computation("parser", source=True)
def parse(message, output, ctx):
    state = ctx.state("rows", message)
    number = state.get_or_default({"rows": 0})["rows"] + 1
    state.set({"rows": number})
    name, time = message.payload["name"], message.payload["time"]
    hit = message_of(ctx, "hits", name=name, time=time, number=number)
    output.add_message(hit, distribute=name != "repeat")


class Remind(RowFunction):
    def on_message(self, message, output, ctx):
        output.add_timer(message.event_timestamp + 100)

    def on_timer(self, timer, output, ctx):
        times = {"set_at": timer.event_timestamp, "due": timer.trigger_timestamp}
        output.add_message(message_of(ctx, "reminders", name=timer.key["name"], **times))


pipeline.add("remind", Remind())
pipeline.run()
