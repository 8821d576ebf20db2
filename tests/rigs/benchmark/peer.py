"""One dry run of the Kubernetes descheduler, on the benchmark's own cluster."""

import json
import re
from datetime import datetime
from typing import NamedTuple

from tests.rigs.benchmark.commands import timed
from tests.support.stack.processes import LOOPBACK

SPREAD, APART = "RemovePodsViolatingTopologySpreadConstraint", "RemovePodsViolatingInterPodAntiAffinity"
POLICY = {
    "apiVersion": "descheduler/v1alpha2",
    "kind": "DeschedulerPolicy",
    "profiles": [
        {
            "name": "benchmark",
            "pluginConfig": [{"name": "DefaultEvictor", "args": {"nodeFit": True}}, {"name": SPREAD}, {"name": APART}],
            "plugins": {"balance": {"enabled": [SPREAD]}, "deschedule": {"enabled": [APART]}},
        }
    ],
}


class PeerRun(NamedTuple):
    seconds: float
    cpu: float
    cycle: float  # With its caches already filled.
    peak: int


def run(program, control_plane) -> PeerRun:
    policy = control_plane.folder / "descheduler-policy.json"
    policy.write_text(json.dumps(POLICY))
    done = timed(
        program,
        "--dry-run",
        f"--client-connection-kubeconfig={control_plane.kubeconfig}",
        f"--policy-config-file={policy}",
        "--disable-metrics",
        "--secure-port=0",
        f"--bind-address={LOOPBACK}",
        "--vmodule=descheduler=3",
    )
    began, ended = (_time_of(text, done.stderr) for text in ("Resetting pod evictor counters", "totalEvicted="))
    evictions = int(re.search(r"totalEvicted=(\d+)", done.stderr)[1])
    assert evictions, f"the descheduler found no fault:\n{done.stderr[-2000:]}"
    cycle = (ended - began).total_seconds() % 86_400  # The log has no dates.
    return PeerRun(done.seconds, done.cpu, cycle, done.peak)


def _time_of(text, log) -> datetime:
    line = re.search(rf"^I\d{{4}} (\S+) .*{text}", log, re.MULTILINE)
    assert line, f"the descheduler did not log {text!r}:\n{log[-2000:]}"
    return datetime.strptime(line[1], "%H:%M:%S.%f")
