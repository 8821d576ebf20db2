"""Assigns topics to the members of a consumer group, evenly and stickily."""

from collections.abc import Collection, Mapping


def assign_visible(visible: Mapping[str, Collection[str]], held: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """Assigns each topic to one of its subscribers. Members may see different topics, by ACL or by stale metadata."""
    subscribers: dict[str, tuple[str, ...]] = {}
    for member in sorted(visible):
        for topic in visible[member]:
            subscribers[topic] = (*subscribers.get(topic, ()), member)
    shares: dict[str, list[str]] = {member: [] for member in visible}
    for members in sorted(set(subscribers.values())):
        topics = [topic for topic in subscribers if subscribers[topic] == members]
        for member, share in assign_evenly(topics, {member: held[member] for member in members}).items():
            shares[member] += share
    return shares


def assign_evenly(topics: Collection[str], held: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """Give each member an even share, and move no topic that need not move. `held` is what each says that it has."""
    free = set(topics)
    shares: dict[str, list[str]] = {}
    for member in sorted(held):
        shares[member] = sorted(free.intersection(held[member]))
        free.difference_update(shares[member])
    if not shares:
        return shares

    even, larger = divmod(len(topics), len(shares))
    fullest_first = sorted(shares, key=lambda member: -len(shares[member]))
    quotas = {member: even + (place < larger) for place, member in enumerate(fullest_first)}
    for member, quota in quotas.items():
        free.update(shares[member][quota:])
        del shares[member][quota:]
    waiting = sorted(free, reverse=True)
    for member, quota in quotas.items():
        shares[member] += [waiting.pop() for _ in range(quota - len(shares[member]))]
    return shares
