"""Commands as another program would write them, with only the contract's fields unless more are given."""

import uuid
from datetime import UTC, datetime, timedelta

COMMANDS = "streamer.evictions.Prod_1"
RESULTS = "streamer.results.Prod_1"


def command(pod, lifetime=120, now=None, **fields):
    now = now or datetime.now(UTC)
    return {
        "id": uuid.uuid4().hex,
        "cluster": "Prod_1",
        "rule": "PodAffinity",
        "violation": "v1",
        "workload": "Deployment/web",
        "pod": f"{pod['metadata']['namespace']}/{pod['metadata']['name']}",
        "uid": pod["metadata"]["uid"],
        "node": pod["spec"].get("nodeName"),
        "target": None,
        "message": "it is far from its anchor",
        "issued": now.isoformat(),
        "expires": (now + timedelta(seconds=lifetime)).isoformat(),
    } | fields


def send(broker, order):
    if COMMANDS not in broker.topics():
        broker.create_topic(COMMANDS)
    broker.produce(COMMANDS, order["pod"], order)
    return order


def answer(broker, order):
    """The outcome and the reason."""
    result = broker.wait_for(RESULTS, lambda record: record.key == order["id"]).json
    return result["outcome"], result["reason"]


def ask(broker, pod, **fields):
    return answer(broker, send(broker, command(pod, **fields)))
