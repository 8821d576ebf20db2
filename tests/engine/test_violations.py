from msgspec.structs import replace

from tests.support.building import check, node, replicas, select, spread
from tests.support.scenarios import HARD


def test_an_id_lasts_through_a_rollout_and_tells_of_the_worst_revision():
    def revision(name, *nodes, first):
        constraint = replace(spread("web"), selector=select(**{"app": "web", "pod-template-hash": name}))
        return replicas("web", *nodes, revision=name, first=first, spreads=(constraint,))

    nodes, old, new = (
        [node("a", "a"), node("b", "b")],
        revision("r1", "a", "a", first=0),
        revision("r2", *"bbb", first=2),
    )
    [before], [during] = (check([*nodes, *pods], **HARD).violations for pods in (old, old + new))
    assert (during.id, during.pod_count, during.counts, during.blocked) == (
        before.id,
        5,
        {"b": 3, "a": 0},
        "RollingOut",
    )
