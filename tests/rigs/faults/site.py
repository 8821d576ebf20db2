"""A real cluster with the workloads in it, and a record of every change to its pods and nodes."""

from tests.rigs.faults import workloads
from tests.rigs.faults.judge import Judgement, Terms
from tests.rigs.faults.proxy import Proxy
from tests.rigs.faults.recorder import Recorder
from tests.support.stack import manifests, wait_until

STOP_DELAY = 0.7


class Site:
    """`cluster` must be empty."""

    def __init__(self, cluster, limits, command_lifetime):
        self.cluster, self.proxy, self.terms = cluster, Proxy(cluster), Terms(limits, command_lifetime)
        cluster.kubelet.stop_delay = STOP_DELAY
        cluster.create_all(*workloads.everything())
        self._recorder = Recorder(cluster, ("Pod", "Node"))
        self.changes = self._recorder.changes
        wait_until(lambda: not self.unrest(), 180, "the workloads to start")

    def close(self):
        self._recorder.close()
        self.proxy.close()

    def unrest(self) -> list[str]:
        """What has yet to happen: pods to start or go, and violations to be repaired."""
        pods, nodes = self._recorder.present("Pod"), self._recorder.present("Node")
        found = [f"{pod['metadata']['name']} is not ready" for pod in pods if not manifests.is_ready(pod)]
        for workload in () if found else workloads.WORKLOADS.values():
            own = [pod for pod in pods if pod["metadata"]["labels"]["app"] == workload.name]
            placement = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in own}
            if len(own) < workload.replicas:
                found.append(f"{workload.name} is short of pods")
            elif workload.movable:
                broken = workload.violators(placement, workloads.domains_of(workload, nodes))
                found += [f"{pod} is in violation" for pod in sorted(broken)]
        return found

    def judge(self) -> Judgement:
        evicted = self._recorder.evicted()
        return Judgement(self.changes.copy(), evicted, self.terms)
