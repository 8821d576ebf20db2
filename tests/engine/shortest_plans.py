"""Compares plans with an exhaustive search on small clusters: `python -m tests.engine.shortest_plans [CLUSTERS]`."""

import sys
from collections import Counter
from random import Random

from tests.engine.building import UNPROTECTED, check
from tests.engine.plain_model import HARD_RULES, World
from tests.engine.random_worlds import Dice


def plan_for(objects):
    return check(objects, only=sorted(HARD_RULES), evict=HARD_RULES, lift=UNPROTECTED)


def fewest_moves(world, violators_left, fewer_than):
    """The length of a shorter plan that leaves no more pods in violation, if there is one.

    The search may choose every target, which streamer may not: the scheduler does.
    """
    frontier = {frozenset(): world}
    for length in range(1, fewer_than):
        following = {}
        for made, state in frontier.items():
            for name in state.violators() - {name for name, _ in made}:
                for target in state.targets(pod := state.pod(name)):
                    if (moves := made | {(name, target)}) not in following:
                        following[moves] = after = state.moved(pod, target)
                        if len(after.violators()) <= violators_left:
                            return length
        frontier = following
    return None


def compare(clusters):
    """Counts the clusters with a plan by how many moves longer it is than the shortest."""
    surplus, seed = Counter(), 0
    while surplus.total() < clusters:
        objects = Dice(Random(seed := seed + 1), nodes=4, exotic=False).cluster(apps="abc")
        if evictions := plan_for(objects).evictions:
            world = end = World.of(objects)
            for eviction in evictions:
                end = end.moved(end.pod(eviction.pod), eviction.target)
            shorter = fewest_moves(world, len(end.violators()), len(evictions))
            surplus[len(evictions) - (shorter or len(evictions))] += 1
            if shorter and "-v" in sys.argv:
                print(seed, shorter, [(e.pod, e.rule, e.node, e.target) for e in evictions])
    return surplus


if __name__ == "__main__":
    surplus = compare(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
    print(f"{surplus[0]} of {surplus.total()} plans are the shortest ({surplus[0] / surplus.total():.1%})")
    for extra in sorted(surplus.keys() - {0}):
        print(f"{surplus[extra]} have {extra} more")
