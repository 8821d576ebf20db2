"""Builds every scenario in one cluster, and lets one of the two programs loose on them."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import yaml

from tests.rigs.comparison.scenarios import SCENARIOS
from tests.rigs.comparison.sites import Site
from tests.support.stack import wait_until

PATIENCE = 240
QUIET_SECONDS = 3  # Longer than a move and a tick take: time for an eviction too many to show.
PACKING = {
    "profiles": [
        {"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]}
    ]
}


def evictions_by(act, cluster, folder):
    """By scenario. `act` takes the cluster and a list of (scenario, site, policy file)."""
    cluster.kubelet.stop_delay = 0.2
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        stages = list(pool.map(lambda scenario: _build(scenario, cluster, folder), SCENARIOS))
    act(cluster, [stage for stage in stages if not stage[0].packs])
    with _scheduler(cluster, PACKING):
        act(cluster, [stage for stage in stages if stage[0].packs])
    return {scenario.name: site.evictions() for scenario, site, _ in stages}


def with_streamer(runner):
    def act(cluster, stages):
        access = ["--kubeconfig", cluster.kubeconfig, "--execute", "--settle", "0"]
        runs = [runner.start("run", "--cluster", site.name, "--config", file, *access) for _, site, file in stages]
        with suppress(TimeoutError):  # The caller shows what is missing.
            wait_until(lambda: all(_total(site.evictions()) >= _total(each.ours) for each, site, _ in stages), PATIENCE)
        time.sleep(QUIET_SECONDS)
        assert all(run.running for run in runs)
        for run in runs:
            run.terminate()
        for run in runs:
            run.stop()

    return act


def with_descheduler(binary):
    def act(cluster, stages):
        for _, _, file in stages:
            # One cycle, with no server of its own and no environment that could name another cluster.
            flags = ["--secure-port=0", "--bind-address=127.0.0.1", "--disable-metrics"]
            command = [binary, f"--client-connection-kubeconfig={cluster.kubeconfig}", f"--policy-config-file={file}"]
            done = subprocess.run([*command, *flags], env={}, capture_output=True, text=True, timeout=PATIENCE)
            assert done.returncode == 0, done.stderr

    return act


def _build(scenario, cluster, folder):
    scenario.build(site := Site(cluster, scenario.name))
    file = folder / f"{scenario.name}.yaml"
    file.write_text(yaml.safe_dump(scenario.policy()))
    return scenario, site, file


@contextmanager
def _scheduler(cluster, config):
    def restart(config):
        cluster.processes["kube-scheduler"].kill()
        cluster.start_scheduler(config)

    restart(config)
    try:
        yield
    finally:
        restart({})


def _total(evictions):
    return sum(evictions.values())
