"""What the API server's own audit log says of evictions."""

import json
from datetime import datetime
from typing import NamedTuple

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Request", "resources": [{"group": "", "resources": ["pods/eviction"]}]}],
}


class EvictionRequest(NamedTuple):
    pod: str  # namespace/name
    uid: str | None  # the precondition that was sent
    user: str
    status: int
    dry_run: bool
    time: datetime

    @property
    def carried_out(self) -> bool:
        return self.status < 300 and not self.dry_run


class AuditLog:
    def __init__(self, file):
        self.file = file
        self.file.touch()
        self._start = 0

    def forget(self):
        self._start = len(self._lines())

    def eviction_requests(self) -> list[EvictionRequest]:
        return [_request(json.loads(line)) for line in self._lines()[self._start :]]

    def _lines(self):
        return self.file.read_text().split("\n")[:-1]  # What follows the last newline is still being written.


def _request(event) -> EvictionRequest:
    options = event.get("requestObject", {}).get("deleteOptions") or {}
    return EvictionRequest(
        pod=f"{event['objectRef']['namespace']}/{event['objectRef']['name']}",
        uid=options.get("preconditions", {}).get("uid"),
        user=event["user"]["username"],
        status=event["responseStatus"]["code"],
        dry_run="dryRun=All" in event["requestURI"] or bool(options.get("dryRun")),
        time=datetime.fromisoformat(event["requestReceivedTimestamp"]),
    )
