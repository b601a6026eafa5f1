"""Fills and empties topics of two partitions: `topics.py load|dump BROKER TOPIC FILE`."""

import sys
import zlib

import orjson
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

PARTITIONS = (0, 1)
action, broker, topic, path = sys.argv[1:]
client = {"bootstrap.servers": broker}

if action == "load":
    admin = AdminClient(client)
    admin.create_topics([NewTopic(topic, len(PARTITIONS))])[topic].result()
    producer = Producer(client | {"linger.ms": 50, "queue.buffering.max.messages": 0})
    with open(path, "rb") as lines:
        for line in lines:
            key = orjson.loads(line)["user"].encode()
            producer.produce(topic, line.rstrip(), key, zlib.crc32(key) % len(PARTITIONS))
    producer.flush()
else:
    consumer = Consumer(client | {"group.id": "dump", "enable.partition.eof": True})
    consumer.assign([TopicPartition(topic, partition, 0) for partition in PARTITIONS])
    with open(path, "wb") as out:
        ends = 0
        while ends < len(PARTITIONS):
            for message in consumer.consume(10_000, 1):
                ends += bool(message.error())
                out.write(b"" if message.error() else message.value() + b"\n")
