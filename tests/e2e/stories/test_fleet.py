"""The stories on real servers. They play at the same time, in two clusters, through one processor."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
import yaml

from tests.rigs import convergence
from tests.support import ROOT
from tests.support.stack import hold_for
from tests.support.stories import drift, loops, repairs
from tests.support.stories.fleet import BRIEF_CAPS, Fleet
from tests.support.stories.stage import QUIET

RECOMMENDED = yaml.safe_load((ROOT / "config" / "recommended.yaml").read_text())["policy"]
KILLED_WHEN = ["ordered", "released", "replaced", "evicted"]


class Story(NamedTuple):
    cluster: str
    play: Callable
    scope: dict = {}

    @property
    def namespace(self):
        return self.play.__name__.replace("_", "-")


STORIES = [
    Story("east", drift.follower),
    Story("east", drift.racks),
    Story("east", drift.lone_node),
    Story("east", drift.zone_returns),
    Story("east", drift.doubled_up, {"rules": {"Duplicates": "evict"}}),
    # Every node and workload of this one has a namesake in the other cluster.
    Story("west", drift.follower),
    Story("west", repairs.add_ons),
    Story("west", repairs.lone_follower, {"surge": True}),
    Story("west", repairs.without_fit, {"rules": {"PodAntiAffinity": {"withoutFit": True}}}),
    Story("east", convergence.random_cluster, BRIEF_CAPS),
    *(Story("east", story, loops.EVERY_RULE_EVICTS | BRIEF_CAPS) for story in loops.STORIES),
]


def policy():
    """East has the defaults and west the recommended settings, apart from what a story asks for."""
    for scope in (*RECOMMENDED, BRIEF_CAPS):
        yield scope | {"match": scope.get("match", {}) | {"clusters": ["west"]}}
    for story in STORIES:
        yield story.scope | {"match": {"clusters": [story.cluster], "namespaces": [story.namespace]}}
    yield {"match": {"namespaces": KILLED_WHEN}, "surge": True}


@pytest.fixture(scope="module")
def fleet(kafka, control_plane, second_control_plane, tmp_path_factory):
    for server in (kafka, control_plane, second_control_plane):
        server.reset()
    clusters = {"east": control_plane, "west": second_control_plane}
    with Fleet(kafka, clusters, tmp_path_factory.mktemp("fleet"), policy()) as fleet:
        fleet.start()
        yield fleet


@pytest.fixture(scope="module")
def played(fleet):
    """Each story's stage and outcome, once all have ended and the fleet has had time to evict more."""
    stages = [fleet.stage(story.cluster, story.namespace) for story in STORIES]
    with ThreadPoolExecutor(len(STORIES)) as threads:
        outcomes = [threads.submit(story.play, stage) for story, stage in zip(STORIES, stages, strict=True)]
    hold_for(lambda: all(role.running for role in fleet.roles.values()), QUIET, "that every role runs")
    return list(zip(stages, outcomes, strict=True))


@pytest.mark.parametrize("number", range(len(STORIES)), ids=[f"{s.cluster}-{s.namespace}" for s in STORIES])
def test_a_story_takes_just_the_evictions_that_it_needs(fleet, played, number):
    stage, outcome = played[number]
    print(stage.account(), fleet.logs(), sep="\n")
    assert outcome.result() == len(stage.evictions())


def test_a_surge_survives_the_evictor_being_killed_at_each_step(fleet):
    """Four moves are each brought to another step, so that one kill catches them all."""
    followers = [repairs.LoneFollower(fleet.stage("west", step)) for step in KILLED_WHEN]
    ordered, released, replaced, evicted = followers
    evictor = fleet.roles["evictor", "west"]
    for follower in (released, replaced, evicted):
        follower.lose_anchor()
    for follower in (released, replaced, evicted):
        follower.wait_released()
    evicted.start_replacement()
    evicted.stage.wait(evicted.stage.evictions, "the eviction")
    evictor.suspend()
    replaced.start_replacement()
    ordered.lose_anchor()
    ordered.stage.wait(ordered.stage.commands, "the command")

    evictor.kill()
    assert [len(follower.stage.evictions()) for follower in followers] == [0, 0, 0, 1]
    fleet.start_evictor("west")

    for follower in (ordered, released):
        follower.start_replacement()
    for follower in followers:
        follower.check_that_it_followed()


def test_sigterm_ends_each_role_cleanly(fleet):
    assert {role: process.terminate() for role, process in fleet.roles.items()} == dict.fromkeys(fleet.roles, 0)
    assert not [process.name for process in fleet.runner.processes if "Traceback" in process.stderr]
