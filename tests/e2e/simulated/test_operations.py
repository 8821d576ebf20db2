"""Single things that people do in the middle of a move, with no fault of streamer's own."""

import asyncio
import random

import pytest

from tests.rigs.faults import operations
from tests.rigs.faults.operations import WORKLOADS, Timings
from tests.rigs.faults.operations.catalogue import Schedule, Step
from tests.rigs.faults.operations.workloads import RACKS
from tests.rigs.faults.simulated.twins import PREFIX
from tests.rigs.faults.simulated.world import simulate

TIMINGS = Timings()
MID_MOVE = TIMINGS.settle + 5  # A slow replacement is then on its way.


def play(name, *steps, during=None):
    """Each step is its time, its operation and that one's arguments. Returns the world if the judge acquits."""

    async def story(world):
        await world.start_all()
        await asyncio.sleep(TIMINGS.settle)
        await asyncio.gather(world.twins.play(), *([during(world)] if during else []))
        await world.check(patient=False)

    schedule = Schedule(TIMINGS, {name: WORKLOADS[name]}, [], [Step(at, what, rest) for at, what, *rest in steps])
    return simulate(story, settle=TIMINGS.settle, schedule=schedule, background=False)


def drift(name, start_up):
    return (0, "configure", name, start_up), (0, "move_pool", name)


def mend(name, at):
    return (at, "configure", name, "good"), (at + TIMINGS.slow_start, "delete_failing_pods", name)


def nodes_of(world):
    return {pod["spec"]["nodeName"].removeprefix(f"{PREFIX}-") for pod in world.cluster.list("Pod", PREFIX)}


@pytest.mark.parametrize("name", ["solo", "solo-warm", "bound", "quorum", "pair-warm", "pooled", "ordered", "parallel"])
def test_lasting_drift_is_repaired(name):
    assert nodes_of(play(name, *drift(name, "good"), *mend(name, 200))) <= set(RACKS[1])


@pytest.mark.parametrize("name", ["singleton", "exempt"])
def test_a_workload_that_allows_no_move_stays(name):
    assert play(name, *drift(name, "good"), *mend(name, 30)).twins.moves() == (set(), set())


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("solo", ("scale", "solo", 0)),
        ("bound", ("scale", "bound", 1)),
        ("bound", ("scale", "bound", 3)),
        ("solo", ("roll_out", "solo", "1", "good")),
        ("solo", ("delete_workload", "solo")),
        ("solo", ("opt_out_a_pod", "solo", False)),
        ("solo", ("restart",)),
        ("solo", ("uninstall",)),
        ("quorum", ("uninstall",)),
    ],
    ids=str,
)
def test_an_operation_during_a_surge_does_no_harm(name, step):
    _, released = play(name, *drift(name, "slow"), (MID_MOVE, *step), *mend(name, 60)).twins.moves()
    assert released


def test_the_only_ready_pod_outlives_two_bad_rollouts_during_its_surge():
    rollouts = [(MID_MOVE + number / 2, "roll_out", "solo", str(number), "never") for number in (1, 2)]
    world = play("solo", *drift("solo", "never"), *rollouts, *mend("solo", 400), (430, "roll_out", "solo", "3", "good"))
    evicted, released = world.twins.moves()
    assert released and not evicted


def test_flaky_replacements_cost_one_pod():
    world = play(
        "pair-warm", *drift("pair-warm", "flaky"), (100, "configure", "pair-warm", "good"), *mend("pair-warm", 100)
    )
    first, *later = world.cluster.evicted.values()
    assert all(time > first + 100 for time in later)


@pytest.mark.parametrize(
    ("story", "name"), [("label_accident", "pooled"), ("taint_accident", "spread"), ("flap", "pair-warm")]
)
def test_nothing_moves_for_what_is_soon_repaired(story, name):
    steps = operations.draw(random.Random(0), TIMINGS, [(story, name)]).steps
    assert not play(name, *((step.at, step.operation, *step.arguments) for step in steps)).cluster.evicted


def test_no_pod_is_evicted_for_a_label_that_a_lagging_watch_still_shows():
    async def lag(world):
        await asyncio.sleep(2)
        world.cluster.api_server.freeze_cache("Node")
        await asyncio.sleep(60)
        assert world.published()
        world.cluster.api_server.thaw_cache("Node")

    flap = (0, "label_pool_node", "pooled", 0, None), (4, "label_pool_node", "pooled", 0, "yes")
    assert not play("pooled", *flap, during=lag).cluster.evicted


@pytest.mark.parametrize("workload", ["solo", "bound", "quorum"])
def test_an_uninstall_after_two_bad_rollouts_neither_leaks_nor_loses_the_pod(workload):
    rollouts = [(MID_MOVE + number / 2, "roll_out", workload, str(number), "never") for number in (1, 2)]
    mended = *mend(workload, 60), (90, "roll_out", workload, "3", "good")
    play(workload, *drift(workload, "never"), *rollouts, (30, "uninstall"), *mended)
