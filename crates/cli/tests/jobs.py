"""The example jobs, and the `forebay` command beside them."""

import json
import subprocess
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from conftest import FOREBAY, service

START = datetime(2026, 3, 4, tzinfo=UTC)
PLACES = ["--input", "in", "--output", "out", "--state", "state"]
PAUSE = ["--at-end", "pause"]
FOLLOW = ["--at-end", "follow", "--commit-every", "20ms"]
DIVERT = ["--on-error", "divert"]


def moment(second):
    return f"{START + timedelta(seconds=second):%Y-%m-%dT%H:%M:%SZ}"


def event(second, amount=1, user=None):
    user = user or f"u{second % 7}"
    return {"id": second, "time": moment(second), "user": user, "item": None, "amount": amount}


def totals_of(events):
    counts, sums = Counter(), Counter()
    for one in events:
        counts[one["user"]] += 1
        sums[one["user"]] += one["amount"]
    return sorted(((user, counts[user], sums[user]) for user in counts), key=repr)


def start(folder, example, *flags):
    program = FOREBAY.parent / "examples" / example
    return folder.spawn([program, *PLACES, "--workers", "2", *flags])


def run(folder, example, *flags, status=0):
    return folder.finish(start(folder, example, *flags), status)


def forebay(folder, *arguments, status=0):
    """Gives what it printed, and with any other status what it said."""
    done = subprocess.run([FOREBAY, *arguments], cwd=folder.path, capture_output=True, text=True)
    assert status in (None, done.returncode), done.stderr
    return done.stderr if status else done.stdout


def status_of(folder):
    """None until the job has made a commit."""
    return json.loads(forebay(folder, "status", "state", "--json", status=None) or "null")


def new_topic(*partitions):
    """The name and URL of a topic with these values in its partitions."""
    broker, name = {"bootstrap.servers": service("kafka")}, f"orders-{uuid.uuid4().hex}"
    admin = AdminClient(broker)
    admin.create_topics([NewTopic(name, len(partitions))])[name].result()
    producer = Producer(broker)
    for number, values in enumerate(partitions):
        for value in values:
            producer.produce(name, json.dumps(value), partition=number)
    assert producer.flush(30) == 0
    return name, f"kafka://{service('kafka')}/{name}"
