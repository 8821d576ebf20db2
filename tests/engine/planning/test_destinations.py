from tests.support.building import blocked, check, node, replicas, term
from tests.support.scenarios import HARD, check_draining


def test_a_terminating_pod_neither_draws_a_follower_nor_gives_up_its_room():
    follower = replicas("web", "n1", affinity=(term("db"),))
    leaving = replicas("db", "n2", pod={"terminating": True})
    assert not check([node("n1"), node("n2"), *follower, *leaving], **HARD).evictions
    staying = replicas("db", "n2", first=1)
    assert not check([node("n1"), node("n2", cpu=2), *follower, *leaving, *staying], **HARD).evictions
    assert check([node("n1"), node("n2", cpu=3), *follower, *leaving, *staying], **HARD).evictions


def test_a_target_must_have_room_however_a_resize_is_counted():
    resizing = replicas("db", "n2", pod={"disputed": (("cpu", 6500),)})
    assert blocked(check_draining(*resizing, *replicas("web", "n1"))) == {("web", "NodeTaints"): "NoFeasibleNode"}
