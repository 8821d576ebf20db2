import pytest

from streamer.model.labels import ZONE
from tests.placement.scenarios import refused, unbound
from tests.support.building import node, replicas, term

NODES = [node("a1", "a"), node("b1", "b"), node("bare")]
LEAVING = {"terminating": True}


@pytest.mark.parametrize(
    ("others", "wanted", "closed"),
    [
        pytest.param(replicas("db", "a1"), ["db"], ["b1", "bare"], id="beside the match"),
        pytest.param([], ["db"], ["a1", "b1", "bare"], id="no match anywhere"),
        pytest.param([], ["web"], ["bare"], id="first of its kind"),
        pytest.param(replicas("web", "b1"), ["web"], ["a1", "bare"], id="second of its kind"),
        pytest.param(replicas("db", "a1", pod={"namespace": "other"}), ["db"], ["a1", "b1", "bare"], id="namespace"),
        pytest.param(replicas("db", "a1", pod=LEAVING), ["db"], ["b1", "bare"], id="terminating match"),
        pytest.param(
            [*replicas("db", "a1"), *replicas("api", "a1")],
            ["db", "api"],
            ["a1", "b1", "bare"],
            id="no one pod has both",
        ),
    ],
)
def test_a_pod_may_go_only_to_a_domain_with_a_matching_pod(others, wanted, closed):
    pod = unbound(affinity=tuple(term(app, ZONE) for app in wanted))
    assert refused(*NODES, *others, *pod) == {name: ["PodAffinity"] for name in closed}


def test_a_certain_fit_does_not_rely_on_a_terminating_pod():
    objects = [node("n1"), *replicas("db", "n1", pod=LEAVING), *unbound(affinity=(term("db"),))]
    assert refused(*objects, certain=True) == {"n1": ["PodAffinity"]}
