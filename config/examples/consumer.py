"""Follows streamer's topics with confluent-kafka and the CloudEvents SDK. It needs nothing of streamer itself.

pip install 'cloudevents>=2' confluent-kafka
python consumer.py localhost:9092 streamer.violations streamer.evictions.prod streamer.results.prod
"""

import argparse
import contextlib
import json
import sys

from cloudevents.core.bindings.kafka import KafkaMessage, from_binary_event
from cloudevents.core.exceptions import BaseCloudEventException
from confluent_kafka import Consumer, Message


def handle(message: Message, open_keys: set[bytes]) -> str | None:
    """Delivery is at least once, so whatever is done here must be safe to repeat."""
    key = message.key()
    if message.value() is None:  # A tombstone resolves a violation, with or without a resolved record before it.
        if key not in open_keys:
            return None
        open_keys.remove(key)
        return f"resolved {key.decode()}"

    event = from_binary_event(KafkaMessage(dict(message.headers() or ()), key, message.value()))
    data = event.get_data()
    match event.get_type():
        case "io.streamer.violation.v1" if data["state"] == "open":
            open_keys.add(key)
            return f"open {key.decode()} {data['rule']} {data['namespace']}/{data['workload']}: {data['message']}"
        case "io.streamer.eviction.v1":
            return f"evict {data['cluster']} {data['pod']} from {data['node']} for {data['rule']}"
        case "io.streamer.result.v1":
            return f"result {data['cluster']} {data['pod']}: {data['outcome']}"
        case "io.streamer.landing.v1":
            return f"landing {data['cluster']} {data['pod']} on {data['node']}"
    return None  # Later releases may add types, as they may add fields.


def main() -> None:
    parser = argparse.ArgumentParser(description="Print streamer's records as they come.")
    parser.add_argument("brokers", metavar="HOST:PORT")
    parser.add_argument("topics", metavar="TOPIC", nargs="*", default=["streamer.violations"])
    arguments = parser.parse_args()

    # No offset is committed, so each start reads the compacted topic from its beginning and learns what is open.
    consumer = Consumer(
        {
            "bootstrap.servers": arguments.brokers,
            "group.id": "streamer-example",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
        }
    )
    open_keys: set[bytes] = set()
    with contextlib.closing(consumer), contextlib.suppress(KeyboardInterrupt):
        consumer.subscribe(arguments.topics)
        while True:
            message = consumer.poll(1)
            if message is None:
                continue
            if message.error():
                print(message.error().str(), file=sys.stderr)
                continue
            try:
                line = handle(message, open_keys)
            except (BaseCloudEventException, ValueError, KeyError, TypeError) as error:
                print(f"skipped offset {message.offset()} of {message.topic()}: {error!r}", file=sys.stderr)
                continue
            if line:
                print(json.dumps(line)[1:-1], flush=True)  # Escaped: names come from the cluster.


if __name__ == "__main__":
    main()
