"""The pods that an affinity term or a spread constraint is about."""

from typing import NamedTuple

from streamer.model.labels import Selector, matches
from streamer.model.pod import PodTerm


class PodSelector(NamedTuple):
    """Selects pods by their labels, in the named namespaces and in those that `namespace_selector` matches."""

    selector: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @classmethod
    def of(cls, term: PodTerm, namespace: str) -> "PodSelector":
        own = not term.namespaces and term.namespace_selector is None
        return cls(term.selector, (namespace,) if own else term.namespaces, term.namespace_selector)

    def as_misread(self) -> "PodSelector":
        """Kubernetes 1.34 to 1.36 also try a pod's own namespace selector on no labels, and then it may cover all."""
        if self.namespace_selector and matches(self.namespace_selector, {}):
            return PodSelector(self.selector, (), ())
        return self
