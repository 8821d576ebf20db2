"""What happened, as told by the API server and by Kafka. Stories share these, so that none polls a server."""

import threading
from collections import defaultdict

from tests.support.stack.api import Unreachable
from tests.support.stack.kubelet import WATCH_SECONDS


class PodWatch:
    """Every state that each namespace's pods go through."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._states = defaultdict(lambda: [{}])
        self._stopped = False

    def __enter__(self):
        version = self._cluster.request("GET", self._cluster.path("Pod"))["metadata"]["resourceVersion"]
        threading.Thread(target=self._watch, args=[version], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped = True

    def states(self, namespace) -> list[dict[str, dict]]:
        """Oldest first, each with the pods by name."""
        return self._states[namespace]

    def _watch(self, version):
        try:
            while not self._stopped:
                for change, pod in self._cluster.watch("Pod", resourceVersion=version, timeoutSeconds=WATCH_SECONDS):
                    if self._stopped:
                        return
                    metadata = pod["metadata"]
                    version, states = metadata["resourceVersion"], self._states[metadata["namespace"]]
                    state = states[-1] | {metadata["name"]: pod}
                    if change == "DELETED":
                        del state[metadata["name"]]
                    states.append(state)
        except Unreachable:
            if not self._stopped:
                raise


class Journal:
    """The JSON values on some topics, in order, without tombstones."""

    def __init__(self, broker, topics):
        self._readers = {topic: broker.follow(topic) for topic in topics}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self.records = {topic: [] for topic in topics}
        self.listener = lambda record: None

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()
        for reader in self._readers.values():
            reader.close()

    def _read(self):
        while not self._stopped.wait(0.1):
            for topic, reader in self._readers.items():
                for record in reader.catch_up():
                    if record.value:
                        self.listener(record.json)
                        self.records[topic].append(record.json)
