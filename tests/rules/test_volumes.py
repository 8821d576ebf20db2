import pytest

from tests.support.building import check, node, replicas
from tests.support.scenarios import storage


@pytest.mark.parametrize("rule", ["SingleNode", "SingleZone", "Duplicates"])
def test_a_message_blames_volumes_only_where_they_are_the_cause(rule):
    objects = [node("n1", "a"), node("n2", "b"), *replicas("web", "n1", "n1", pod={"claims": ("data",)})]
    for mode, blamed in (("ReadWriteOnce", True), ("ReadWriteMany", False)):
        [violation] = check([*objects, *storage(mode)], only=(rule,)).violations
        assert ("volumes" in violation.message) == blamed
