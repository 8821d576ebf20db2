"""What a command says that it rests on."""

from streamer.model.facts import ABSENT, MOST_NODES_CONFIRMED, node_hash, pods_hash
from tests.support.building import node, replicas, spread, term
from tests.support.driving import Driver, draining


def selectors(command):
    return {(each.namespace, each.selector) for each in command.facts.pods}


def test_a_command_names_its_node_its_target_and_its_workloads_pods():
    pods = replicas("web", "n1", "spare")
    driver = draining(*pods)
    [command] = driver.commands
    assert command.facts.nodes == {
        name: node_hash(driver.objects[f"Node//{name}".encode()]) for name in ("n1", "spare")
    }
    [own] = command.facts.pods
    assert (own.selector, own.hash) == (
        "app=web,pod-template-hash=r1",
        pods_hash((pod.uid, pod.node, True) for pod in pods),
    )


def test_it_names_the_pods_that_its_rules_count_and_those_that_repel_it():
    wary = replicas("wary", "n1", pod={"namespace": "bank"}, anti_affinity=(term("web", namespaces=("shop",)),))
    web = replicas("web", "n1", "n2", affinity=(term("db"),))
    driver = Driver([node("n1"), node("n2"), *replicas("db", "n1", "n2"), *wary, *web], only=("PodAntiAffinity",))
    assert {("shop", "app=db"), ("bank", "app=wary,pod-template-hash=r1")} < selectors(driver.commands[0])


def test_in_a_large_workload_a_node_that_was_never_seen_comes_first():
    nodes = [node(f"n{at}", "a") for at in range(50)]
    pods = replicas("web", *(each.name for each in nodes), "unseen", spreads=(spread("web"),))
    [command] = Driver([*nodes, node("b1", "b"), *pods], only=("TopologySpread",)).commands
    assert (len(command.facts.nodes), command.facts.nodes["unseen"]) == (MOST_NODES_CONFIRMED, ABSENT)


def test_pods_that_another_of_our_moves_is_about_to_change_are_left_out():
    fond = replicas("api", "n1", "spare", preferred_pods=(term("web", weight=1),))
    api, web = draining(*fond, *replicas("web", "n1", "spare")).commands
    assert (web.workload, selectors(api)) == ("Deployment/web", {("shop", "app=api,pod-template-hash=r1")})
