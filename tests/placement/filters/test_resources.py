import pytest

from tests.placement.scenarios import refused, unbound
from tests.support.building import node, replicas


@pytest.mark.parametrize(
    ("other", "requests", "fits"),
    [
        pytest.param({}, {"cpu": 7000}, True, id="exactly full"),
        pytest.param({}, {"cpu": 7001}, False, id="one millicore over"),
        pytest.param({}, {"example.com/gpu": 1}, False, id="a resource that the node lacks"),
        pytest.param({"terminating": True}, {"cpu": 8000}, False, id="a terminating pod keeps its room"),
        pytest.param({"phase": "Failed"}, {"cpu": 8000}, True, id="a finished pod frees it"),
        pytest.param({"held": (("cpu", 2000),)}, {"cpu": 7000}, False, id="a resize"),
    ],
)
def test_the_requests_must_fit_beside_a_pod_of_one_cpu(other, requests, fits):
    objects = [node("n1", cpu=8), *replicas("db", "n1", pod=other), *unbound(requests=tuple(requests.items()))]
    assert refused(*objects) == ({} if fits else {"n1": ["Resources"]})


@pytest.mark.parametrize(("running", "fits"), [(109, True), (110, False)])
def test_a_node_takes_only_so_many_pods(running, fits):
    objects = [node("n1"), *replicas("db", *["n1"] * running, requests=()), *unbound(requests=())]
    assert refused(*objects) == ({} if fits else {"n1": ["Resources"]})
