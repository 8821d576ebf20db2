"""Whether a schema still promises what a released one did.

Both directions count: a narrower schema refuses records that are still on the topics, and a wider one admits records
that surprise a consumer of the released one. So only wording, optional fields and definitions may be added.
"""

WORDING = {"title", "description"}
BY_NAME = {"properties", "definitions"}


def breaks(released, current, place=""):
    """A line for each incompatible change."""
    if not isinstance(released, dict) or not isinstance(current, dict):
        if isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
            for old, new in zip(released, current, strict=True):
                yield from breaks(old, new, place)
        elif released != current:
            yield f"{place} changed from {released} to {current}"
        return
    for keyword in sorted((released.keys() | current.keys()) - WORDING):
        if keyword in BY_NAME:
            for name, old in released.get(keyword, {}).items():
                if name in current.get(keyword, {}):
                    yield from breaks(old, current[keyword][name], f"{place}/{name}")
                else:
                    yield f"{place}/{name} was removed"
        elif keyword == "required":
            old, new = set(released.get(keyword, ())), set(current.get(keyword, ()))
            yield from (f"{place}/{name} is newly required" for name in sorted(new - old))
            yield from (f"{place}/{name} is no longer required" for name in sorted(old - new))
        else:
            yield from breaks(released.get(keyword, "nothing"), current.get(keyword, "nothing"), f"{place}: {keyword}")
