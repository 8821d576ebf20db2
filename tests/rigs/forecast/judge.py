"""Whether a move helped, worked out from the API's own objects with none of the product's code."""

import math

from tests.support.stack.manifests import ZONE

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def helped(rule, pod, target, nodes, pods) -> bool:
    """`nodes` are each node's labels, and `pods` are as they were before `pod` was replaced on `target`."""
    spec, source = pod["spec"], pod["spec"]["nodeName"]

    def beside(node, key, labels):
        """How many other pods with these labels are in the node's domain."""
        others = (each for each in pods if each is not pod and labels.items() <= each["metadata"]["labels"].items())
        return sum(nodes[other["spec"]["nodeName"]][key] == nodes[node][key] for other in others)

    def near(node, kind):
        terms = [(each["weight"], each["podAffinityTerm"]) for each in spec["affinity"][kind][PREFERRED]]
        return sum(
            weight for weight, term in terms if beside(node, term["topologyKey"], term["labelSelector"]["matchLabels"])
        )

    def liking(node):
        terms = spec["affinity"]["nodeAffinity"][PREFERRED]
        wishes = [(each["weight"], *each["preference"]["matchExpressions"]) for each in terms]
        return sum(weight for weight, wish in wishes if nodes[node].get(wish["key"]) in wish["values"])

    def evens_out(spread):
        where = spread["topologyKey"], spread["labelSelector"]["matchLabels"]
        return beside(source, *where) - beside(target, *where) >= spread["maxSkew"]

    match rule:
        case "SingleNode":
            return target != source
        case "SingleZone":
            return nodes[target][ZONE] != nodes[source][ZONE]
        case "Duplicates":
            hosts = [
                each["spec"]["nodeName"] for each in pods if each["metadata"]["labels"] == pod["metadata"]["labels"]
            ]
            return hosts.count(target) < math.ceil(len(hosts) / len(nodes))
        case "SoftTopologySpread":
            return any(map(evens_out, spec["topologySpreadConstraints"]))
        case "PreferredNodeAffinity":
            return liking(target) > liking(source)
        case "PreferredPodAffinity":
            return near(target, "podAffinity") > near(source, "podAffinity")
        case "PreferredPodAntiAffinity":
            return near(target, "podAntiAffinity") < near(source, "podAntiAffinity")
    raise ValueError(f"no judge for {rule}")
