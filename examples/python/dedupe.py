"""Drops each user's repeats of an item within ten minutes."""

from datetime import timedelta

from events import Event, read_events

from forebay import Context, ExpiringMap, Job, Program


def dedupe(
    event: Event, seen: ExpiringMap[str | None, None], ctx: Context[str, dict[str, int]]
) -> None:
    if event.item not in seen:
        seen.insert(event.item, None, event.time + timedelta(minutes=10))
        ctx.emit({"id": event.id})


if __name__ == "__main__":
    job = Job()
    read_events(job).key_by("user").apply("dedupe", dedupe).write("results", job.output())
    Program(__doc__).main(job)
