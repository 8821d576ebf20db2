"""streamer as it is installed for a round of operations, and what can happen to it meanwhile."""

import json
import math
import threading
import time
from datetime import datetime

from tests.rigs.faults import rbac
from tests.rigs.faults.operations import POLICY
from tests.rigs.faults.roles import PATIENCE, ROLES, Roles, broker_in_use
from tests.support.stack import manifests, wait_until

TWINS = "without"  # Their namespaces begin with this.
TIMINGS = {
    "heartbeat": 1,
    "staleAfter": 10,
    "commandLifetime": 16,
    "replacementDeadline": 20,
    "backoff": 3,
    "breakerCooldown": 2,
    "lease": 8,
}
RULES_ON_BY_DEFAULT = ("PodAffinity", "PodAntiAffinity", "TopologySpread", "NodeAffinity", "NodeTaints", "SingleNode")
# What a role logs once it is at work.
AT_WORK = {"informer": "in step with the cluster", "processor": "deciding for a cluster", "evictor": "leading"}
GIVE_BACK_PATIENCE = 20  # For Kubernetes to undo every surge after an uninstall.


class Installation(Roles):
    """The roles on the service accounts that their build ships. It notes when each was out of action."""

    def __init__(self, name, broker, cluster, runner, settle):
        self.cluster = cluster
        self._changing = threading.Lock()
        self._started = {role: [] for role in ROLES}
        self._stopped = {role: [] for role in ROLES}  # When, each time.
        policy = [
            POLICY | {"settle": f"{settle}s", "limits": {"window": "10s"}},  # No cap is to hide a bad move.
            {"match": {"namespaces": [f"{TWINS}-*"]}, "rules": dict.fromkeys(RULES_ON_BY_DEFAULT, "off")},
        ]
        timings = {timing: f"{seconds}s" for timing, seconds in TIMINGS.items()}
        settings = {"timings": timings, "evictor": {"ceilings": {"window": "1s"}}, "policy": policy}
        super().__init__(name, broker, runner, settings)

    def install(self):
        self.cluster.create(manifests.namespace(rbac.NAMESPACE))
        rbac.grant(self.cluster, self.runner.build)
        with broker_in_use:
            self.start_all()

    def start(self, role):
        # The processor is given credentials that it does not use.
        process = self.start_with(role, rbac.kubeconfig_of(self.cluster, role.replace("processor", "informer")))
        self._started[role].append(process)
        return process

    def kill(self, role):
        with self._changing:
            self.check_running()
            self._stopped[role].append(time.time())
            self.roles[role].kill()
            self.roles[role] = self.start(role)

    def restart(self, roles=ROLES):
        with self._changing:
            self._note_stop(roles)
            self._terminate(roles)
            self.roles |= {role: self.start(role) for role in roles}

    def uninstall_and_reinstall(self, released_pods):
        """The rights go first, as with `helm uninstall`. `released_pods()` must then empty without streamer."""
        with self._changing:
            self._note_stop(ROLES)
            rbac.revoke(self.cluster, self.runner.build)
            try:
                self._terminate(ROLES)
                wait_until(lambda: not released_pods(), GIVE_BACK_PATIENCE)
            except TimeoutError:
                raise AssertionError(f"leaked: {released_pods()} stayed released after the uninstall") from None
            finally:
                rbac.grant(self.cluster, self.runner.build)
                self.roles |= {role: self.start(role) for role in ROLES}

    def restart_a_broker(self):
        with broker_in_use:
            self.broker.restart()

    def absences(self) -> list[tuple[float, float]]:
        """When no evictor could act."""
        return self._outages("evictor")

    def blind_spells(self) -> list[tuple[float, float]]:
        """When changes did not reach a processor. Another cluster's faults may have restarted a broker too."""
        return [*self._outages("informer"), *self._outages("processor"), *map(tuple, self.broker.outages)]

    def _note_stop(self, roles):
        self.check_running()
        for role in roles:
            self._stopped[role].append(time.time())

    def _terminate(self, roles):
        for role in roles:
            self.roles[role].ask_to_stop()
        codes = {role: self.roles[role].wait(PATIENCE) for role in roles}
        # A role that is still importing its modules has no signal handler yet.
        unclean = {role: code for role, code in codes.items() if code and self.roles[role].stderr}
        assert not unclean, f"crash: SIGTERM ended roles with {unclean}"

    def _outages(self, role):
        """From each stop until a later process logged that it was at work."""
        at_work = [
            datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp()
            for process in self._started[role]
            for line in process.stderr.split("\n")[:-1]
            if f'"event": "{AT_WORK[role]}"' in line
        ]
        return [(stop, min((at for at in at_work if at > stop), default=math.inf)) for stop in self._stopped[role]]
