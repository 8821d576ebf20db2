"""One processor, and an informer and an evictor for each cluster: separate processes, with only the shipped RBAC."""

import contextlib
import json

from tests.support import shipped_rbac as shipped
from tests.support.stack.runner import Runner
from tests.support.stories.stage import HELD_WHILE_STAGING, PATIENCE, SETTLE, Stage, topics_of
from tests.support.stories.witnesses import Journal, PodWatch

# The caps would spread a story of many moves over half an hour.
BRIEF_CAPS = {"limits": {"window": "1s"}}
BRIEF_CEILINGS = {"STREAMER_EVICTOR_CEILINGS_WINDOW": "1s"}


class Fleet(contextlib.ExitStack):
    """`clusters` are by name. `policy` is the processor's list of scopes."""

    def __init__(self, broker, clusters, folder, policy=()):
        super().__init__()
        self.broker, self.clusters = broker, clusters
        self.roles = {}  # By (role, cluster).
        self._folder, self._policy = folder, policy

    def start(self):
        self.runner = self.enter_context(Runner(self._folder))
        file = self._folder / "settings.json"
        file.write_text(json.dumps({"policy": [*self._policy, HELD_WHILE_STAGING]}))
        for name, cluster in self.clusters.items():
            shipped.grant(cluster, "informer", "evictor", "surge")
            self.roles["informer", name] = self._start_in(name, "informer")
            self.start_evictor(name)
        flags = ["--brokers", self.broker.brokers, "--config", file, "--settle", f"{SETTLE}s"]
        processor = self.roles["processor", None] = self.runner.start("processor", *flags)
        self._watches = {name: self.enter_context(PodWatch(cluster)) for name, cluster in self.clusters.items()}
        self.journal = self.enter_context(Journal(self.broker, topics_of(*self.clusters)))
        stages = [self.stage(name, "default") for name in self.clusters]
        processor.wait_until(lambda: all(map(Stage.heard_at, stages)), PATIENCE, "every cluster is fresh")

    def start_evictor(self, name):
        self.roles["evictor", name] = self._start_in(name, "evictor", "--execute", "--surge", env=BRIEF_CEILINGS)

    def stage(self, name, namespace) -> Stage:
        return Stage(namespace, self.clusters[name], self._watches[name], self.journal, name)

    def logs(self) -> str:
        return "\n".join(f"--- {process.name}\n{process.tail(15)}" for process in self.runner.processes)

    def _start_in(self, name, role, *flags, env=None):
        kubeconfig = self.clusters[name].service_account_kubeconfig(f"streamer-{role}", shipped.NAMESPACE)
        access = ["--cluster", name, "--brokers", self.broker.brokers, "--kubeconfig", kubeconfig]
        return self.runner.start(role, *access, *flags, env=env)
