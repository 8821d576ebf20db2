"""A pod moves without a fit only if its replacement would stay Pending, so that an autoscaler adds a node."""

from streamer.model.labels import OS
from tests.placement.scenarios import filler, stranded
from tests.support.building import check, moves, node, replicas, term
from tests.support.outcomes import detail

WITHOUT_FIT = {"only": ("NodeTaints",), "rules": {"NodeTaints": {"mode": "evict", "withoutFit": True}}}


def test_one_pod_goes_without_a_fit_when_its_replacement_would_wait():
    assert moves(check([*stranded(), *filler("n2")], **WITHOUT_FIT)) == [("web-0", None)]


def test_no_pod_goes_without_a_fit_if_its_replacement_would_preempt():
    assert "preempt" in detail(check([*stranded(priority=10), *filler("n2")], **WITHOUT_FIT))
    assert moves(check([*stranded(priority=10, never_preempts=True), *filler("n2")], **WITHOUT_FIT))


def test_a_lower_pod_whose_leaving_would_not_help_is_no_obstacle():
    repelled = stranded(priority=10, anti_affinity=(term("db"),))
    assert moves(check([*repelled, *replicas("db", "n2", priority=10), *replicas("low", "n2")], **WITHOUT_FIT))


def test_no_pod_goes_without_a_fit_while_room_is_about_to_be_freed():
    assert "terminating" in detail(check([*stranded(), *filler("n2", pod={"terminating": True})], **WITHOUT_FIT))


def test_no_pod_goes_without_a_fit_beside_a_node_that_could_not_run_it():
    objects = [*stranded(), *filler("n2"), node("win", labels={OS: "windows"})]
    assert "would put the replacement on win" in detail(check(objects, **WITHOUT_FIT))
