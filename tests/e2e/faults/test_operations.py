"""One short schedule of operations, with and without streamer. `python -m tests.rigs.faults` plays them all."""

import uuid

from tests.rigs.faults.operations import WORKLOADS
from tests.rigs.faults.operations.catalogue import Schedule, Step
from tests.rigs.faults.rounds import SHORT, Plan, Round
from tests.support.stack.control_plane import ControlPlane

STORIES = [("scale_to_zero", "solo"), ("uninstall", "bound"), ("lasting_drift", "ordered")]
# Moves begin after 4 s. Then `solo` and `bound` are surged, and wait for replacements that do not become Ready.
STEPS = [
    Step(0, "configure", ("solo", "never")),
    Step(0, "configure", ("bound", "never")),
    *(Step(0, "move_pool", (name,)) for _, name in STORIES),
    Step(8, "scale", ("solo", 0)),
    Step(11, "uninstall", ()),
    Step(15, "configure", ("solo", "good")),
    Step(15, "configure", ("bound", "good")),
    Step(16, "scale", ("solo", 1)),
    Step(16, "delete_failing_pods", ("bound",)),
]


def test_operations_leave_no_workload_worse_off(broker, streamer):
    schedule = Schedule(SHORT, {name: WORKLOADS[name] for _, name in STORIES}, STORIES, STEPS)
    # Other tests share the machine, so streamer has longer to react than in the long run.
    plan = Plan([schedule], component_faults=[], must_move=("bound", "ordered"), reaction=15)
    with ControlPlane(node_lifecycle=True) as cluster:
        outcomes = Round(f"round-{uuid.uuid4().hex[:8]}", plan, broker, cluster, streamer).play()

    assert [failure for outcome in outcomes for failure in outcome.failures] == []
    assert sum(outcome.surges for outcome in outcomes)
