"""Finds the declared node features that a pod's spec needs."""

from collections.abc import Iterable, Sequence
from typing import Any

from streamer.kube.slimming.decoding import load_as_text
from streamer.settings.roles import Feature, FieldTest

BUILT_IN_FEATURES = (
    *(
        Feature(
            "RestartAllContainersOnContainerExits",
            (FieldTest(f"{containers}.restartPolicyRules.action", "RestartAllContainers"),),
        )
        for containers in ("containers", "initContainers")
    ),
    Feature("UserNamespacesHostNetworkSupport", (FieldTest("hostNetwork", True), FieldTest("hostUsers", False))),
    *(
        Feature("VolumeBindMountOptions", (FieldTest(f"{containers}.volumeMounts.bindMountOptions"),))
        for containers in ("containers", "initContainers", "ephemeralContainers")
    ),
)


class FeatureTable:
    """Tests pods against the built-in features and those from the settings."""

    def __init__(self, extra: Iterable[Feature]) -> None:
        self._features = (*BUILT_IN_FEATURES, *extra)
        self._markers = tuple({_marker(feature) for feature in self._features})

    def needed_by(self, raw_pod: bytes) -> tuple[str, ...]:
        for marker in self._markers:
            if marker in raw_pod:
                break
        else:
            return ()  # Nearly every pod, which is spared a full parse.
        spec = load_as_text(raw_pod).get("spec")
        needed = {
            feature.name
            for feature in self._features
            if all(_holds(condition, spec, condition.path.split(".")) for condition in feature.when)
        }
        return tuple(sorted(needed))


def _marker(feature: Feature) -> bytes:
    """Returns a field name that occurs in every pod that needs the feature. The longest is likely the rarest."""
    return f'"{max(feature.when[-1].path.split("."), key=len)}"'.encode()


def _holds(condition: FieldTest, value: Any, path: Sequence[str]) -> bool:
    if isinstance(value, list):
        return any(_holds(condition, item, path) for item in value)
    if path:
        return isinstance(value, dict) and _holds(condition, value.get(path[0]), path[1:])
    if condition.equals is None:
        return bool(value)
    if isinstance(condition.equals, bool):
        return str(value).lower() == str(condition.equals).lower()
    return bool(value == str(condition.equals))
