import pytest

from tests.rules.scenarios import violating
from tests.support.building import check, moves, node, replicas

NODES = [node("old", features=("A",)), node("new", features=("A", "B"))]


@pytest.mark.parametrize(("needed", "pods"), [((), []), (("A",), []), (("A", "B"), ["web-0"])])
def test_a_node_must_declare_every_feature_that_the_pod_needs(needed, pods):
    assert violating("NodeDeclaredFeatures", *NODES, *replicas("web", "old", "new", features=needed)) == pods


def test_the_pod_moves_and_the_message_names_only_the_missing_feature():
    report = check([*NODES, *replicas("web", "old", "new", features=("A", "B"))], only=("NodeDeclaredFeatures",))
    assert report.violations[0].message == "web-0 on old must have B, which status.declaredFeatures there lacks."
    assert moves(report) == [("web-0", "new")]
