import pytest

from streamer.model.labels import ZONE
from tests.placement.scenarios import refused, unbound
from tests.support.building import node, replicas, term

NODES = [node("a1", "a"), node("a2", "a"), node("b1", "b"), node("bare")]


@pytest.mark.parametrize(
    ("others", "terms", "closed"),
    [
        pytest.param(replicas("db", "a1"), (term("db"),), ["a1"], id="by host"),
        pytest.param(replicas("db", "a1"), (term("db", ZONE),), ["a1", "a2"], id="by zone"),
        pytest.param(replicas("db", "bare"), (term("db", ZONE),), [], id="a node without the label"),
        pytest.param(replicas("db", "a1", pod={"terminating": True}), (term("db"),), ["a1"], id="terminating"),
        pytest.param(replicas("db", "a1", pod={"phase": "Succeeded"}), (term("db"),), [], id="finished"),
        pytest.param(replicas("db", "b1", anti_affinity=(term("web"),)), (), ["b1"], id="the other pod's term"),
        pytest.param(replicas("db", "a1", pod={"namespace": "other"}), (term("db"),), [], id="another namespace"),
    ],
)
def test_a_pod_may_not_join_a_domain_with_a_pod_that_it_repels_or_that_repels_it(others, terms, closed):
    assert refused(*NODES, *others, *unbound(anti_affinity=terms)) == {name: ["PodAntiAffinity"] for name in closed}
