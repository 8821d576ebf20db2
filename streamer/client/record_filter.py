"""Selects records by namespace, workload and rule."""

from typing import NamedTuple

from streamer.model.records import Eviction, Landing, Result, Violation


class RecordFilter(NamedTuple):
    """Matches records on every part that is given. A workload is `[namespace/]Kind/name`, in lower case."""

    namespaces: tuple[str, ...] = ()
    workloads: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()

    def covers(self, record: Violation | Eviction | Result | Landing) -> bool:
        """Whether the record passes. Results and landings name no rule or workload, so pass their command if known."""
        namespace = record.namespace if isinstance(record, Violation) else (record.pod or "").partition("/")[0]
        if self.namespaces and namespace not in self.namespaces:
            return False
        if isinstance(record, Result | Landing):
            return not self.workloads and not self.rules
        names = {record.workload.lower(), f"{namespace}/{record.workload}".lower()}
        if self.workloads and names.isdisjoint(self.workloads):
            return False
        return not self.rules or record.rule in self.rules
