"""Small clusters, settings and questions that the rules' tests share."""

from msgspec.structs import replace

from streamer.model.pod import Containers
from streamer.model.records import moment
from tests.support.building import NOW, blocked, check, moves, node, replicas

HOUR = 3600
LOOPING = Containers(9, ("CrashLoopBackOff", "Error"), (2,))


def only(rule, **arguments):
    return {"only": (rule,), "rules": {rule: {"mode": "evict", **arguments}}}


def aged(*hours, **fields):
    pods = replicas("web", *["n1"] * len(hours), pod=fields)
    return [replace(pod, created=moment(NOW - age * HOUR)) for pod, age in zip(pods, hours, strict=True)]


def low(under=20, over=50, **arguments):
    limits = {"thresholds": {"cpu": under}, "targetThresholds": {"cpu": over}}
    rules = {"LowNodeUtilization": {"mode": "evict", **limits, **arguments}}
    return {"only": tuple(rules), "rules": rules, "lift": ("LastReplica",)}


def high(strategy="MostAllocated", **arguments):
    rules = {"HighNodeUtilization": {"mode": "evict", "thresholds": {"cpu": 20}, **arguments}}
    return {"only": tuple(rules), "rules": rules, "lift": ("LastReplica",), "fitStrategy": strategy}


def filled(*counts):
    """Nodes n0, n1 ... with that many pods, each of its own workload and a tenth of the node."""
    tenth = {"requests": (("cpu", 1000), ("memory", 2**36 // 10))}
    pods = [
        pod for n, count in enumerate(counts) for i in range(count) for pod in replicas(f"a{n}x{i}", f"n{n}", **tenth)
    ]
    return [*(node(f"n{n}", cpu=10) for n in range(len(counts))), *pods]


def violating(rule, *objects, **arguments):
    """Returns the names of the pods that break the rule."""
    report = check(objects, only=(rule,), rules={rule: arguments})
    return [pod.removeprefix("shop/") for violation in report.violations for pod in violation.pods]


def message(rule, *objects):
    [violation] = check(objects, only=(rule,)).violations
    return violation.message


def two_zones(*on, **spec):
    """web's pods are on the nodes named. Zone b has the red pool and the database."""
    nodes = [node("a1", "a"), node("a2", "a"), node("b1", "b", labels={"pool": "red"})]
    return [*nodes, *replicas("db", "b1"), *replicas("web", *on, **spec)]


def repair(rule, objects):
    """Returns the moves in evict mode, once it has checked that the rule only reports by default."""
    assert blocked(check(objects, only=(rule,))) == {("web", rule): "ReportOnly"}
    return moves(check(objects, only=(rule,), evict=(rule,)))
