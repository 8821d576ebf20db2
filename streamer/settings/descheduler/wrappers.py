"""Finds the policy in a file: bare, in its ConfigMap, or in the chart's values."""

from streamer.settings.convert import to_mapping
from streamer.settings.descheduler.differences import Differences
from streamer.settings.document import parse_document
from streamer.settings.given import Given

_KIND = "DeschedulerPolicy"
_VERSION = "descheduler/v1alpha2"
_IN_VALUES = "deschedulerPolicy"


def is_descheduler_file(document: Given) -> bool:
    entries = _entries(document)
    is_policy = _has_kind(entries, _KIND) or "profiles" in entries or "strategies" in entries
    return is_policy or bool(_in_config_map(entries)) or _values_of(document) is not None


def policy_in(document: Given, notes: Differences) -> Given:
    entries = _entries(document)
    if (values := _values_of(document)) is not None:
        return _from_values(_entries(values), notes)
    if found := _in_config_map(entries):
        if len(found) > 1:
            raise found[1].error(f"a second {_KIND}, after {found[0].key}; keep one")
        document = parse_document(str(found[0].value).encode(), f"{found[0].origin}: {found[0].key}")
        entries = to_mapping(document)
    _check_version(entries.get("apiVersion"), document)
    return document


def _from_values(values: dict[str, Given], notes: Differences) -> Given:
    policy = values[_IN_VALUES]
    if f"{_IN_VALUES}APIVersion" in values:
        _check_version(values[f"{_IN_VALUES}APIVersion"], policy)
    if not {"profiles", "strategies"} & to_mapping(policy).keys():
        raise policy.error("has no profiles, so the chart's own apply; give the output of `helm get values --all`")
    if values.keys() - {_IN_VALUES, f"{_IN_VALUES}APIVersion"}:
        notes.unused("the rest of the chart's values", "streamer has no schedule, and is a dry run without --execute")
    return policy


def _check_version(version: Given | None, policy: Given) -> None:
    if version is None or version.value != _VERSION:
        raise (version or policy).error(f"streamer reads only a {_KIND} with `apiVersion: {_VERSION}`")


def _values_of(document: Given) -> Given | None:
    """The chart's own values, or a parent chart's."""
    for values in (document, _entries(document).get("descheduler")):
        if values is not None and _IN_VALUES in _entries(values):
            return values
    return None


def _in_config_map(entries: dict[str, Given]) -> list[Given]:
    if not _has_kind(entries, "ConfigMap") or "data" not in entries:
        return []
    return [file for file in _entries(entries["data"]).values() if isinstance(file.value, str) and _KIND in file.value]


def _has_kind(entries: dict[str, Given], kind: str) -> bool:
    return "kind" in entries and entries["kind"].value == kind


def _entries(given: Given) -> dict[str, Given]:
    return given.value if isinstance(given.value, dict) else {}
