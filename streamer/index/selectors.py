"""Selects the pods that an affinity term or a spread constraint is about."""

from typing import NamedTuple

from streamer.model.labels import Selector, matches
from streamer.model.pod import PodTerm


class PodSelector(NamedTuple):
    """Selects pods by their labels, in the named namespaces and in those that `namespace_selector` matches."""

    labels: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @classmethod
    def of(cls, term: PodTerm, namespace: str) -> "PodSelector":
        own = not term.namespaces and term.namespace_selector is None
        return cls(term.selector, (namespace,) if own else term.namespaces, term.namespace_selector)

    def as_misread(self) -> "PodSelector":
        """Returns the selector as Kubernetes 1.34 to 1.36 apply a pod's own term."""
        # They also try the namespace selector on no labels. If that matches, the term covers every namespace.
        if self.namespace_selector and matches(self.namespace_selector, {}):
            return PodSelector(self.labels, (), ())
        return self
