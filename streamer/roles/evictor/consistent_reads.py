"""Confirms what a command rests on with consistent reads. A watch can't: the API server's cache may lag."""

import asyncio

from streamer.kube.api import Api, ApiError, Call, find, one_line
from streamer.kube.eviction import CommandResult
from streamer.kube.pods import is_name, list_active
from streamer.kube.slimming.cluster import ApiNode
from streamer.model.facts import ABSENT, MOST_NODES_CONFIRMED, MOST_POD_SETS_CONFIRMED, node_hash, pods_hash
from streamer.model.records import Facts, PodSet
from streamer.roles.evictor.permissions import OptionalChecks

LONGEST_SELECTOR = 8192


def check_facts_form(facts: Facts | None) -> CommandResult | None:
    """Refuses malformed facts, and more of them than one command should make us read."""
    if facts is None:
        return None
    if len(facts.nodes) > MOST_NODES_CONFIRMED or len(facts.pods) > MOST_POD_SETS_CONFIRMED:
        return _invalid(f"name over {MOST_NODES_CONFIRMED} nodes or over {MOST_POD_SETS_CONFIRMED} sets of pods")
    for name in (*facts.nodes, *(pods.namespace for pods in facts.pods)):
        if not is_name(name):
            return _invalid(f"have {one_line(name)!r}, which can't be the name of a node or a namespace")
    if any(len(pods.selector) > LONGEST_SELECTOR for pods in facts.pods):
        return _invalid(f"have a selector of over {LONGEST_SELECTOR} characters")
    return None


async def check_facts(api: Api, facts: Facts | None, optional: OptionalChecks) -> CommandResult | None:
    """Refuses a command if one of its nodes or sets of pods has changed."""
    if facts is None:
        return None
    answers = await asyncio.gather(
        *(_check_node(api, name, seen, optional) for name, seen in facts.nodes.items()),
        *(_check_pods(api, pods) for pods in facts.pods),
        return_exceptions=True,  # So that no read outlives the check.
    )
    changes = [answer for answer in answers if isinstance(answer, str)]
    for answer in answers:
        if isinstance(answer, CommandResult):
            return answer
        if isinstance(answer, BaseException) and not changes:
            raise answer
    if not changes:
        return None
    return CommandResult("Refused", one_line(f"the processor's view is out of date: {'; '.join(changes)}"), "Outdated")


async def _check_node(api: Api, name: str, seen: str, optional: OptionalChecks) -> str | None:
    with optional.skip_if_forbidden("the nodes that a command rests on"):
        node = await find(api, Call("get", "Node", name=name), ApiNode)
        if node_hash(node.slim() if node else None) != seen:
            return f"node {name} " + ("is gone" if node is None else "exists" if seen == ABSENT else "has changed")
    return None


async def _check_pods(api: Api, seen: PodSet) -> str | CommandResult | None:
    try:
        pods = await list_active(api, seen.namespace, seen.selector)
    except ApiError as error:
        if error.status != 400:
            raise
        return _invalid(f"have a selector that the API server refuses: {error.detail}")
    if pods_hash((pod.metadata.uid, pod.node, pod.ready) for pod in pods) == seen.hash:
        return None
    matching = f" that match {seen.selector}" if seen.selector else ""
    return f"the pods of namespace {seen.namespace}{matching} have changed"


def _invalid(problem: str) -> CommandResult:
    return CommandResult("Refused", f"the command's facts {problem}", "Invalid")
