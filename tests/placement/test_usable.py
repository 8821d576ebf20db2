import pytest

from streamer.model.labels import OS
from tests.support.building import blocked, check, node, replicas


@pytest.mark.parametrize("rule", ["SingleNode", "SingleZone", "Duplicates"])
@pytest.mark.parametrize("other", [node("n2", "b", cpu=1), node("n2", "b", labels={OS: "windows"})])
def test_a_node_that_could_never_run_the_pod_is_not_usable(rule, other):
    web = [node("n1", "a"), *replicas("web", "n1", "n1", requests=(("cpu", 2000),))]
    assert blocked(check([*web, other], only=(rule,))) == {}
    assert ("web", rule) in blocked(check([*web, node("n2", "b", cpu=2)], only=(rule,)))
