"""Which move the planner chooses, and when it moves a pod though no node has room."""

from streamer.model.labels import HOSTNAME
from tests.support.building import blocked, check, moves, node, replicas, spread, term
from tests.support.scenarios import HARD, RED


def without_fit(*objects, **options):
    rules = {rule: {"withoutFit": True} for rule in ("NodeAffinity", "PodAffinity")}
    return check([node("n1"), *objects], only=tuple(rules), rules=rules, **options)


def test_the_three_move_where_the_one_is_protected():
    loner = replicas("x", "n1", anti_affinity=(term("web"),), pod={"opt_out": "streamer.io/do-not-evict"})
    report = check([node("n1"), node("n2"), *loner, *replicas("web", "n1", "n1", "n1")], **HARD)
    assert [pod for pod, _ in moves(report)] == ["web-0", "web-1", "web-2"]


def test_a_move_that_cures_two_constraints_beats_two_moves():
    nodes = [node("a1", "a"), node("a2", "a"), node("b1", "b"), node("b2", "b")]
    web = replicas("web", "a1", "a2", "a2", "b1", spreads=(spread("web"), spread("web", HOSTNAME)))
    assert moves(check([*nodes, *web], **HARD)) == [("web-1", "b2")]


def test_a_move_that_serves_a_hard_rule_and_another_goes_by_the_hard_one():
    report = check([node("a1", "a"), node("b1", "b"), *replicas("web", "a1", "a1", spreads=(spread("web"),))])
    assert blocked(report)["web", "SingleNode"] is None
    assert [eviction.rule for eviction in report.evictions] == ["TopologySpread"]


def test_without_a_fit_one_pod_moves_at_a_time():
    report = without_fit(*replicas("a", "n1", "n1", node_selector=RED), *replicas("b", "n1", "n1", node_selector=RED))
    assert [(e.pod, e.target, e.without_fit) for e in report.evictions] == [("shop/a-0", None, True)]
    assert blocked(report) == {("a", "NodeAffinity"): None, ("b", "NodeAffinity"): "NoFeasibleNode"}


def test_without_a_fit_a_last_ready_pod_moves_only_by_surge():
    single = replicas("web", "n1", node_selector=RED)
    assert not without_fit(*single, lift=("LastReplica",)).evictions
    assert [eviction.method for eviction in without_fit(*single, surge=True).evictions] == ["surge"]


def test_without_a_fit_nothing_moves_where_no_new_node_could_help():
    objects = [node("n2", cpu=1), *replicas("db", "n2"), *replicas("web", "n1", "n1", affinity=(term("db"),))]
    assert blocked(without_fit(*objects)) == {("web", "PodAffinity"): "NoFeasibleNode"}
