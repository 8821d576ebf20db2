from msgspec.structs import replace

from tests.support.building import check, moves, node, replicas, spread
from tests.support.scenarios import HARD


def test_a_scope_limits_victims_and_never_counts():
    web = replicas("web", "a", "a", "a", "b", spreads=(spread("web"),))
    web[0] = replace(web[0], labels=web[0].labels | {"keep": "yes"})
    kept = {"match": {"labels": "keep=yes"}, "rules": {"TopologySpread": {"mode": "report"}}}
    report = check([node("a", "a"), node("b", "b"), *web], kept, **HARD)
    assert moves(report) == [("web-1", "b")]
    assert report.violations[0].counts == {"a": 3, "b": 1}
