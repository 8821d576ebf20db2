import pytest

from tests.rules.scenarios import message, violating
from tests.support.building import node, replicas, spread


@pytest.mark.parametrize(
    ("zones", "constraint", "pods"),
    [
        ("a", spread("web"), ["web-0", "web-1"]),
        ("ab", spread("web"), []),
        ("a", spread("web", max_skew=2), []),
        ("a", spread("web", min_domains=2), []),
        ("a", spread("web", hard=False), []),
    ],
)
def test_a_hard_spread_that_sees_one_domain_keeps_nothing_apart(zones, constraint, pods):
    nodes = [node(zone, zone) for zone in zones]
    assert violating("IneffectiveSpread", *nodes, *replicas("web", "a", "a", spreads=(constraint,))) == pods


def test_the_message_names_the_fix():
    web = replicas("web", "a", "a", spreads=(spread("web"),))
    assert "Add `minDomains: 2`" in message("IneffectiveSpread", node("a", "a"), *web)
