"""What the programs here share."""


def message_of(ctx, stream, **columns):
    builder = ctx.message_builder(stream)
    for name, value in columns.items():
        builder.set(name, value)
    return builder.finish()
