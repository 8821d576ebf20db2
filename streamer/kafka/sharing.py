"""How a group's members share out topics."""

from collections.abc import Collection, Mapping


def share_visible(visible: Mapping[str, Collection[str]], held: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """Share each topic among the members that stand for it. Views also differ for a moment when one comes or goes."""
    audiences: dict[str, tuple[str, ...]] = {}
    for member in sorted(visible):
        for topic in visible[member]:
            audiences[topic] = (*audiences.get(topic, ()), member)
    shares: dict[str, list[str]] = {member: [] for member in visible}
    for audience in sorted(set(audiences.values())):
        topics = [topic for topic in audiences if audiences[topic] == audience]
        for member, share in share_out(topics, {member: held[member] for member in audience}).items():
            shares[member] += share
    return shares


def share_out(topics: Collection[str], held: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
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
