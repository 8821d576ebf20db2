"""Small clusters that the tests of the stream and of evictions share."""

from msgspec.structs import replace

from streamer.model.objects import Deployment, ReplicaSet
from tests.support.building import node, replicas, term
from tests.support.driving import Driver

APART = {"anti_affinity": (term("web"),)}
ONLY = {"only": ("PodAntiAffinity",)}


def owners(wanted, min_ready_seconds=0):
    same = {"namespace": "shop", "replicas": wanted, "min_ready_seconds": min_ready_seconds}
    return [Deployment(name="web", strategy="RollingUpdate", **same), ReplicaSet(name="web-r1", **same)]


def surging(lands_on="n2"):
    web = replicas("web", "n1", affinity=(term("db"),))
    driver = Driver([node("n1"), node("n2"), *owners(1), *replicas("db", "n2"), *web], surge=True)
    driver.put(released := replace(web[0], released=True))
    return driver, web[0], released, driver.successor(web[0], lands_on, ready=False)


def stacked(*spare, count=2):
    return [node("n1"), *map(node, spare), *replicas("web", *["n1"] * count, **APART)]


def story(driver):
    return [(violation.state, violation.blocked) for violation in driver.published]
