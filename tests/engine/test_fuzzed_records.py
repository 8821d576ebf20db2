"""Whatever others write to a cluster's topics, with whatever fields, the engine neither raises nor stalls."""

import contextlib
import json
import random

import msgspec
import pytest

from streamer.kafka.cloudevents import Unreadable, decode
from streamer.kafka.log import Message
from streamer.model.records import Eviction, Landing, Pause, Result, Status, moment
from tests.support.building import DRAIN, NOW, node, replicas
from tests.support.driving import Driver

TIMES = ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:00", "2026-03-02T12:00:00"]
WORDS = ["", "/", "a/b/c", "n1", "spare", "shop/web-1", "surge", "Evicted", "Refused", "StatefulSet/x", "SingleNode"]
ODD = [None, True, -1, 2**70, [], ["n1"], {}, *TIMES, *WORDS]


def mutated(chance, record):
    """The record with a few fields changed, or None if that made it unreadable."""
    fields = json.loads(msgspec.json.encode(record))
    for name in chance.sample(sorted(fields), chance.randint(0, 2)):
        fields[name] = chance.choice(TIMES if str(fields[name]).endswith("Z") else ODD)
    with contextlib.suppress(Unreadable):
        return decode(Message(b"", json.dumps(fields).encode()), type(record))
    return None


def run(seed):
    chance = random.Random(seed)
    objects = [node("n1", taints=(DRAIN,)), node("spare", cpu=1000), *replicas("web", "n1", "n1", "n1")]
    driver = Driver(objects, only=("NodeTaints",), evict=("NodeTaints",))
    for step in range(30):
        command = msgspec.structs.replace(driver.commands[-1], id=f"theirs-{step // 4}")
        about = {"eviction": command.id, "cluster": "test", "pod": command.pod, "time": moment(driver.now)}
        choices = [
            command,
            Result(**about, outcome=chance.choice(["Evicted", "Refused", "Failed", "DryRun"]), message=""),
            Landing(**about, node=None, helped=chance.random() < 0.5),
            Pause(id="theirs", since=moment(NOW), until=moment(driver.now + 5)),
            msgspec.structs.replace(driver.status(), degraded="theirs", degraded_until=moment(driver.now)),
        ]
        match record := mutated(chance, chance.choice(choices)):
            case Eviction():
                driver.engine.apply_eviction(record)
            case Result():
                driver.engine.apply_result(record)
            case Landing():
                driver.engine.apply_landing(record)
            case Pause():
                driver.engine.see_pauses([record])
            case Status():
                driver.engine.inherit(record)
        if step == 20:
            driver.delete(driver.objects[b"Pod/shop/web-1"])
        driver.wait(chance.choice([0.5, 5, 130]))
    return driver


@pytest.mark.parametrize("seed", range(8))
def test_violations_are_still_told_truly(seed):
    driver = run(seed)
    [violation] = driver.open.values()
    assert violation.pod_count == 2
