"""A running count of each word, in internal state."""

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline


def count(message, output, ctx):
    state = ctx.state("count", message)
    seen = state.get_or_default({"count": 0})["count"] + 1
    state.set({"count": seen})
    output.add_message(message_of(ctx, "counts", word=message.payload["word"], count=seen))


if __name__ == "__main__":
    pipeline = Pipeline()
    pipeline.add("counter", count)
    pipeline.run()
