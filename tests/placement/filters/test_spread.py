import pytest

from tests.placement.scenarios import refused, unbound
from tests.support.building import DRAIN, node, replicas, spread

NODES = [node("a", "a"), node("b", "b"), node("c", "c", taints=(DRAIN,))]


@pytest.mark.parametrize(
    ("placed", "constraint", "closed"),
    [
        pytest.param("", spread("web"), "", id="empty"),
        pytest.param("a", spread("web"), "a", id="one ahead"),
        pytest.param("a", spread("web", max_skew=2), "", id="within maxSkew"),
        pytest.param("abc", spread("web"), "", id="even"),
        pytest.param("ab", spread("web"), "ab", id="a tainted domain is the minimum"),
        pytest.param("ab", spread("web", honor_taints=True), "", id="unless taints are honored"),
        pytest.param("abc", spread("web", min_domains=4), "abc", id="too few domains"),
        pytest.param("aa", spread("web", hard=False), "", id="ScheduleAnyway"),
    ],
)
def test_a_domain_is_closed_where_one_more_pod_would_exceed_max_skew(placed, constraint, closed):
    refusals = refused(*NODES, *replicas("web", *placed), *unbound(spreads=(constraint,)))
    assert "".join(name for name, filters in refusals.items() if "TopologySpread" in filters) == closed


def test_a_node_without_the_topology_key_is_closed():
    assert refused(node("a", "a"), node("bare"), *unbound(spreads=(spread("web"),))) == {"bare": ["TopologySpread"]}


def test_terminating_pods_are_not_counted():
    leaving = replicas("web", "a", "a", pod={"terminating": True})
    assert refused(*NODES[:2], *leaving, *unbound(spreads=(spread("web"),))) == {}
