"""Works out what a new node would have to offer a pod that no node takes."""

from collections.abc import Iterable, Iterator
from itertools import islice, product

from streamer.index.cluster import Cluster
from streamer.index.entries import NodeInfo, PodGroup, PodInfo
from streamer.model.labels import HOSTNAME, Requirement, Selector, parse_int64
from streamer.model.pod import NodeTerm
from streamer.model.quantities import format_quantity
from streamer.model.records import Needs
from streamer.placement.claims import claims_to_place
from streamer.placement.filters import pod_affinity, pod_anti_affinity, spread, volume_conflicts, volume_topology

_MOST_ALTERNATIVES = 64
_MOST_HOSTS_LISTED = 100  # A new node has a name of its own, so a cut list of hosts to avoid misleads nobody.

Values = dict[str, set[str]]


def needs_of(cluster: Cluster, member: PodInfo, also: Iterable[Requirement] = ()) -> Needs | None:
    """Returns None where no new node could help. The pod must be out of the counts; `also` is what a rule asks."""
    pod, group = member.pod, member.group
    claims = claims_to_place(cluster, pod)
    if pod.pin is not None or volume_conflicts.single_pod_claim_taken(group, claims):
        return None
    if not all(map(volume_topology.can_be_scheduled, claims)):
        return None
    requirements = [*also, *pod.spec.node_selector, *_asked_by_other_pods(group)]
    for claim in claims:
        for key, values in volume_topology.zone_labels(claim.volume) if claim.volume else ():
            requirements.append(Requirement(volume_topology.present_form(key), "In", tuple(values)))
    choices = [terms for terms in (pod.spec.node_affinity, *map(volume_topology.terms_of, claims)) if terms is not None]
    offers = [
        offer
        for terms in islice(product(*choices), _MOST_ALTERNATIVES)
        if all(map(new_node_could_match, terms))
        and (offer := _solve(cluster, group, requirements + [r for term in terms for r in term.labels]))
    ]
    if not offers:
        return None
    labels, avoid = offers[0]
    for other_labels, other_avoid in offers[1:]:
        differing = [key for key in labels if labels[key] != other_labels.get(key)]
        if other_avoid == avoid and other_labels.keys() == labels.keys() and len(differing) == 1:
            labels[differing[0]] |= other_labels[differing[0]]
    return Needs(
        requests={name: format_quantity(name, amount) for name, amount in pod.spec.requests},
        labels={key: sorted(labels[key]) for key in sorted(labels)},
        avoid={key: sorted(avoid[key])[: _MOST_HOSTS_LISTED if key == HOSTNAME else None] for key in sorted(avoid)},
        features=list(pod.spec.features),
    )


def other_than(hosts: Iterable[NodeInfo]) -> Selector:
    return (Requirement(HOSTNAME, "NotIn", tuple(host.labels.get(HOSTNAME, host.name) for host in hosts)),)


def describe_needs(needs: Needs | None) -> str:
    if needs is None:
        return "a new node would not help"
    room = " and ".join(f"{amount} {name}" for name, amount in needs.requests.items()) or "one more pod"
    offers = [f"{key}={' or '.join(values[:5])}" for key, values in needs.labels.items()]
    offers += [
        f"a {key} other than {', '.join(values[:5])}{' and more' * (len(values) > 5)}"
        for key, values in needs.avoid.items()
        if key not in needs.labels and key != HOSTNAME
    ]
    offers += [f"the feature {feature}" for feature in needs.features]
    node = "another node" if HOSTNAME in needs.avoid else "a node"
    return f"it needs {node} with {', '.join(offers)}{', and ' * bool(offers)}room for {room}"


def _asked_by_other_pods(group: PodGroup) -> Iterator[Requirement]:
    for reading in group.readings:
        first = pod_affinity.is_first_of_its_kind(group, reading, with_terminating=False)
        for term in reading.affinity:
            yield Requirement(term.key, "Exists") if first else Requirement(term.key, "In", tuple(term.live))
        for key, values in pod_anti_affinity.closed_domains(group, reading):
            yield Requirement(key, "NotIn", tuple(values))
    for constraint, counter in group.spreads:
        yield Requirement(constraint.key, "NotIn", tuple(spread.crowded_domains(group, constraint, counter)))


def new_node_could_match(term: NodeTerm) -> bool:
    return bool(term.labels or term.fields) and all(field.operator == "NotIn" for field in term.fields)


def _solve(cluster: Cluster, group: PodGroup, requirements: list[Requirement]) -> tuple[Values, Values] | None:
    """Returns the labels and the values to avoid that meet all the requirements, if a new node can."""
    labels: Values = {}
    avoid: Values = {}
    spread_over = {constraint.key: counter.domains for constraint, counter in group.spreads}
    for key in {requirement.key for requirement in requirements}:
        asked = [requirement for requirement in requirements if requirement.key == key]
        named = [requirement.values for requirement in asked if requirement.operator == "In"]
        operators = {requirement.operator for requirement in asked}
        repelled = {value for requirement in asked if requirement.operator == "NotIn" for value in requirement.values}
        if "DoesNotExist" in operators:
            if key == HOSTNAME or key in spread_over or operators - {"DoesNotExist", "NotIn"}:
                return None
            repelled |= cluster.nodes.domains(key).keys()
        if repelled:
            avoid[key] = repelled
        if key == HOSTNAME:
            if named:
                return None
        elif named or operators & {"Gt", "Lt"}:
            labels[key] = _meeting(asked, named[0] if named else cluster.nodes.domains(key))
            labels[key] = labels[key] or _meeting(asked, _just_past_bounds(asked))
            if not labels[key]:
                return None
        elif key in spread_over or "Exists" in operators:
            # A value that no node has yet would do too, so that an empty choice here is no dead end.
            known = spread_over[key].values() if key in spread_over else cluster.nodes.domains(key)
            if values := _meeting(asked, known):
                labels[key] = values
    return labels, avoid


def _meeting(requirements: list[Requirement], values: Iterable[str]) -> set[str]:
    return {value for value in values if all(requirement.admits(value) for requirement in requirements)}


def _just_past_bounds(requirements: list[Requirement]) -> Iterator[str]:
    for requirement in requirements:
        if requirement.operator in ("Gt", "Lt") and (bound := parse_int64("".join(requirement.values))) is not None:
            yield str(max(0, bound + (1 if requirement.operator == "Gt" else -1)))
