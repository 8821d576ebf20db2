"""No pod is moved to an operating system, architecture or kind of node that it is not known to run on."""

import pytest
from msgspec.structs import replace

from streamer.model.labels import ARCH, OS
from tests.support.building import DRAIN, check, moves, node, replicas, select
from tests.support.outcomes import held
from tests.support.scenarios import DRAINING_ONE, leaving

BUILD = "node.kubernetes.io/windows-build"


@pytest.mark.parametrize(
    ("own", "other", "spec", "why"),
    [
        ({OS: "linux"}, {OS: "windows"}, {}, f"{OS}=linux"),
        ({OS: "windows"}, {OS: "linux"}, {}, f"{OS}=windows"),
        ({}, {OS: "windows"}, {}, f"{OS}=linux"),
        ({}, {OS: "linux"}, {"os": "windows"}, f"{OS}=windows"),
        ({ARCH: "amd64"}, {ARCH: "arm64"}, {}, f"{ARCH}=amd64"),
        ({BUILD: "10.0.17763"}, {BUILD: "10.0.20348"}, {}, f"{BUILD}=10.0.17763"),
        ({}, {"type": "virtual-kubelet"}, {}, "virtual node"),
    ],
)
def test_a_pod_stays_on_the_platform_that_it_is_known_to_run_on(own, other, spec, why):
    violation = held(check(leaving(own, other, **spec), **DRAINING_ONE))
    assert (violation.blocked, why in violation.blocked_detail) == ("NoFeasibleNode", True)
    assert moves(check(leaving(own, own, **spec), **DRAINING_ONE)) == [("web-0", "n2")]


def test_a_like_node_is_not_enough_if_the_scheduler_might_choose_another():
    objects = [*leaving({OS: "linux"}, {OS: "linux"}), node("win", labels={OS: "windows"})]
    violation = held(check(objects, **DRAINING_ONE))
    assert (violation.blocked, "on win" in violation.blocked_detail) == ("WouldReturn", True)
    assert moves(check([*objects[:-1], replace(objects[-1], taints=(DRAIN,))], **DRAINING_ONE)) == [("web-0", "n2")]


def test_a_ready_sibling_or_the_spec_vouches_for_an_architecture():
    platforms = {ARCH: "amd64"}, {ARCH: "arm64"}
    assert moves(check([*leaving(*platforms), *replicas("web", "n2", first=1)], **DRAINING_ONE))
    assert not moves(
        check([*leaving(*platforms), *replicas("web", "n2", first=1, pod={"ready": False})], **DRAINING_ONE)
    )
    assert moves(check(leaving(*platforms, node_selector=select(**{ARCH: "arm64"})), **DRAINING_ONE))
    assert held(check(leaving(*platforms), **DRAINING_ONE)).needs.labels == {ARCH: ["amd64"]}
