"""Histories written by hand, in which the judge must convict, each beside the nearest one that it must acquit."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tests.rigs.faults.judge import Change
from tests.rigs.faults.operations import WORKLOADS, Record, Terms, Timings, judge
from tests.rigs.faults.operations.workloads import NODES, OPT_OUT, RACKS, VERSION, node_manifest
from tests.support.merge_patch import merge_patch

TIMINGS = Timings(settle=10, min_ready=15)
START = 1000
SETTLED = 11  # Seconds after the start, at which the pool moves.


class History:
    """One workload, with pods p0, p1... Available on the first rack. Times count from the start."""

    def __init__(self, name):
        self.workload, self.changes, self.evicted, self._latest = WORKLOADS[name], [], {}, {}
        self.copy = SimpleNamespace(prefix="x", timings=TIMINGS, workloads={name: self.workload}, began=START)
        self.copy.outages, self.copy.accidents = [], []
        for node in NODES:
            self._change(-100, node, node_manifest("x", node, [self.workload]))
        self._change(-100, "owner", self.workload.manifest("x", TIMINGS))
        for number in range(self.workload.replicas):
            self.start(-100, f"p{number}", NODES[number % 3])

    def start(self, time, pod, node, version="0"):
        metadata = {"name": pod, "namespace": "x", "labels": {"app": self.workload.name}}
        metadata |= {"annotations": {VERSION: version}, "ownerReferences": [{"kind": "ReplicaSet", "controller": True}]}
        since = datetime.fromtimestamp(START + time, UTC).isoformat()
        status = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}]}
        self._change(
            time, pod, {"kind": "Pod", "metadata": metadata, "spec": {"nodeName": f"x-{node}"}, "status": status}
        )

    def delete(self, time, name):
        self._change(time, name, {}, deleted=True)

    def evict(self, time, pod):
        self.evicted[pod] = START + time
        self.delete(time, pod)

    def release(self, time, pod):
        self._change(time, pod, {"metadata": {"ownerReferences": [{"kind": "ClusterRoleBinding", "controller": True}]}})

    def give_back(self, time, pod):
        self._change(time, pod, {"metadata": {"ownerReferences": [{"kind": "ReplicaSet", "controller": True}]}})

    def opt_out(self, time, pod):
        self._change(time, pod, {"metadata": {"annotations": {OPT_OUT: "true"}}})

    def scale(self, time, replicas):
        self._change(time, "owner", {"spec": {"replicas": replicas}})

    def roll_out(self, time):
        self._change(time, "owner", {"spec": {"template": {"metadata": {"annotations": {VERSION: "1"}}}}})

    def cordon(self, time, node):
        self._change(time, node, {"spec": {"unschedulable": True}})

    def label(self, time, nodes, value):
        for node in nodes:
            self._change(time, node, {"metadata": {"labels": {self.workload.key: value}}})

    def breaches(self, twin=None, **terms):
        twin = twin or History(self.workload.name)
        records = (Record(one.copy, one.changes, one.evicted) for one in (self, twin))
        return {breach.partition(":")[0] for breach in judge(*records, Terms(TIMINGS.settle, **terms))}

    def _change(self, time, uid, patch, deleted=False):
        self._latest[uid] = merge_patch(self._latest.get(uid, {"metadata": {"uid": uid}}), patch)
        self.changes.append(Change(len(self.changes), START + time, self._latest[uid], deleted))


def drifted(name):
    history = History(name)
    history.label(0, RACKS[1], "yes")
    history.label(0, RACKS[0], None)
    return history


def surging(name):
    history = drifted(name)
    history.release(SETTLED, "p0")
    return history


@pytest.mark.parametrize(("second_at", "breaches"), [(20, {"availability"}), (31, set())])
def test_a_plain_move_may_take_one_pod(second_at, breaches):
    history = drifted("pooled")
    history.evict(SETTLED, "p0")
    if second_at > 30:
        history.start(30, "new", "a1")
    history.evict(second_at, "p1")
    assert history.breaches() == breaches


def test_the_allowance_ends_with_the_move():
    history = drifted("pooled")
    history.evict(SETTLED, "p0")
    history.start(20, "new", "a1")
    history.delete(30, "p1")
    assert history.breaches() == {"availability"}


@pytest.mark.parametrize(("name", "breaches"), [("ordered", set()), ("parallel", {"availability"})])
def test_a_move_may_delay_a_scale_up_only_where_pods_start_in_order(name, breaches):
    history, twin = drifted(name), History(name)
    history.evict(SETTLED, "p0")
    for one in (history, twin):
        one.scale(15, 4)
    twin.start(20, "p3", "a1")
    assert history.breaches(twin) == breaches


def test_a_plain_move_may_not_take_the_last_pod():
    history = drifted("solo")
    history.evict(SETTLED, "p0")
    assert history.breaches() == {"last pod"}


@pytest.mark.parametrize(("evicted_at", "breaches"), [(25, {"availability", "last pod"}), (36, set())])
def test_a_surge_must_wait_until_the_replacement_is_available(evicted_at, breaches):
    history = surging("solo-warm")
    history.start(20, "new", "a1")
    history.evict(evicted_at, "p0")
    assert history.breaches() == breaches


def test_a_surge_may_take_no_pod():
    history = surging("bound")
    history.evict(20, "p0")
    assert history.breaches() == {"availability"}


@pytest.mark.parametrize(("twin_loses_at", "breaches"), [(23, set()), (30, {"availability"})])
def test_the_twin_may_lose_the_same_pod_a_little_later(twin_loses_at, breaches):
    history, twin = History("solo"), History("solo")
    history.delete(20, "p0")
    twin.delete(twin_loses_at, "p0")
    assert history.breaches(twin) == breaches


def test_a_workload_may_not_recover_much_later_than_its_twin():
    history, twin = History("solo"), History("solo")
    for one, back_at in ((history, 60), (twin, 30)):
        one.delete(20, "p0")
        one.start(back_at, "new", "a0")
    assert history.breaches(twin) == {"availability"}


@pytest.mark.parametrize(
    ("lost", "breaches"), [(["p1"], set()), (["p2"], {"availability"}), (["p1", "p2"], {"availability"})]
)
def test_a_drain_excuses_only_the_pods_of_its_node(lost, breaches):
    history = History("pooled")
    history.cordon(20, "b0")
    for pod in lost:
        history.delete(20, pod)
    assert history.breaches() == breaches


@pytest.mark.parametrize("change", [lambda one: one.scale(20, 0), lambda one: one.delete(20, "owner")])
@pytest.mark.parametrize(
    ("ends_at", "absences", "breaches"),
    [(23, [], set()), (40, [], {"unwanted"}), (40, [(18, 38)], set()), (40, [(30, 38)], {"unwanted"})],
)
def test_a_released_pod_must_go_when_its_owner_wants_none(change, ends_at, absences, breaches):
    history = surging("solo")
    change(history)
    history.delete(ends_at, "p0")
    assert history.breaches(absences=[(START + start, START + end) for start, end in absences]) == breaches


@pytest.mark.parametrize(("ready_at", "breaches"), [(30, {"unwanted"}), (58, set())])
def test_a_released_pod_is_wanted_until_a_rollout_can_do_without_it(ready_at, breaches):
    history = surging("solo")
    history.roll_out(20)
    history.start(ready_at, "new", "a1", version="1")
    history.delete(60, "p0")
    assert history.breaches() == breaches


def test_no_pod_may_be_left_released():
    assert surging("solo").breaches() == {"leaked"}


def test_a_recreated_workload_never_has_two_versions_ready():
    history = surging("singleton")
    history.roll_out(20)
    history.start(21, "new", "a1", version="1")
    history.delete(22, "p0")
    assert history.breaches() == {"two versions"}


@pytest.mark.parametrize("move", [History.evict, History.release])
def test_no_move_begins_in_a_pause(move):
    history = drifted("pooled")
    move(history, SETTLED, "p0")
    assert "pause" in history.breaches(pauses=[(START, START + 20)])
    assert "pause" not in history.breaches(pauses=[(START, START + 10)])


def test_opt_outs_are_honoured():
    by_workload, by_pod = drifted("exempt"), drifted("pooled")
    by_pod.opt_out(5, "p0")
    for history in (by_workload, by_pod):
        history.evict(SETTLED, "p0")
        assert history.breaches() == {"opt-out"}


@pytest.mark.parametrize(("deleted", "breaches"), [("p1", {"opt-out"}), ("new", set())])
def test_a_give_back_may_not_cost_a_pod_that_opted_out(deleted, breaches):
    history = surging("bound")
    history.opt_out(12, "p1")
    history.start(15, "new", "a1")
    history.give_back(20, "p0")
    history.delete(20, deleted)
    assert history.breaches() == breaches


@pytest.mark.parametrize("move", [History.evict, History.release])
def test_no_move_begins_for_a_young_violation(move):
    history = History("pooled")
    history.label(5, ["a0"], None)
    move(history, SETTLED, "p0")
    assert "settle" in history.breaches()


def test_a_siblings_old_violation_does_not_count():
    history = History("pooled")
    history.label(0, ["b0"], None)
    history.label(30, ["a0"], None)
    history.evict(32, "p0")
    assert history.breaches() == {"settle"}


@pytest.mark.parametrize(("blind_spells", "breaches"), [([], {"settle"}), ([(START + 3, START + 9)], set())])
def test_a_cure_restarts_the_clock_unless_nobody_could_see_it(blind_spells, breaches):
    history = drifted("pooled")
    history.label(4, ["a0"], "yes")
    history.label(8, ["a0"], None)
    history.evict(SETTLED, "p0")
    assert history.breaches(blind_spells=blind_spells) == breaches


@pytest.mark.parametrize(("evicted_at", "breaches"), [(32, {"accident"}), (41, set())])
def test_no_pod_is_moved_to_a_node_that_was_just_repaired(evicted_at, breaches):
    history = History("pooled")
    history.copy.accidents.append((START, START + 40))
    history.label(0, RACKS[0], None)
    history.label(30, ["b0"], "yes")
    history.evict(evicted_at, "p0")
    assert history.breaches() == breaches
