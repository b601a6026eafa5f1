"""Batch functions: one that passes rows on as they are, and one that counts each key's."""

from collections import defaultdict

from emitting import message_of
from yt.yt.flow.library.python.companion import Pipeline

pipeline = Pipeline()


@pipeline.computation("echo")
def echo(messages, output, ctx):
    for message in messages:
        columns = message.payload.to_dict()
        output.add_message(message_of(ctx, "echoes", hash=message.key["hash"], **columns))


@pipeline.computation("counter")
def compact(messages, output, ctx):
    by_word = defaultdict(list)
    for message in messages:
        by_word[message.key["word"]].append(message.message_id)
    for word, ids in by_word.items():
        output.set_parent_ids(ids).add_message(message_of(ctx, "counts", word=word, count=len(ids)))


pipeline.run()
