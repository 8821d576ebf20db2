"""helm, promtool and docker-compose, and where the files that they read are."""

import functools
import os
import shutil
import subprocess

import yaml

from tests.support import ROOT
from tests.support.stack import tools
from tests.support.stack.processes import scratch_folder

CHART = ROOT / "config" / "chart"
ALERTS = ROOT / "config" / "monitoring" / "alerts.yaml"
DASHBOARD = ROOT / "config" / "monitoring" / "dashboard.json"
NAMESPACE = "streamer"


class Failed(Exception):
    pass


def output(*command, **options) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=600, **options)
    if done.returncode:
        raise Failed(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def helm(*arguments, values=None, cluster=None) -> str:
    """`values` is a dict, or YAML as a user types it. The developer's own cluster and plugins are out of reach."""
    environment = {"HOME": str(_home()), "KUBECONFIG": str(cluster.kubeconfig) if cluster else os.devnull}
    text = values if isinstance(values, str) else yaml.safe_dump(values or {})
    given = [] if values is None else ["--values=-"]
    return output(tools.program("helm"), *arguments, f"--namespace={NAMESPACE}", *given, input=text, env=environment)


def render(values) -> list[dict]:
    return list(filter(None, yaml.safe_load_all(helm("template", "streamer", CHART, values=values))))


def promtool(*arguments, **options) -> str:
    """conda-forge's Prometheus comes without it, so unless it is on PATH it is unpacked from Debian's package."""
    program = shutil.which("promtool") or tools.fetched("promtool", _unpack_promtool) / "promtool"
    return output(program, *arguments, **options)


def _unpack_promtool(folder):
    if not shutil.which("apt-get"):
        raise FileNotFoundError("promtool is not on PATH: install Prometheus, which has it")
    work = folder / "apt"
    (work / "lists" / "partial").mkdir(parents=True)
    own_lists = ["-o", f"Dir::State::Lists={work / 'lists'}", "-o", f"Dir::Cache={work}"]  # So no root is needed.
    output("apt-get", *own_lists, "update")
    has_its_own = output("apt-cache", *own_lists, "search", "--names-only", "^promtool$")
    output("apt-get", *own_lists, "download", "promtool" if has_its_own else "prometheus", cwd=work)
    output("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "root")
    (work / "root" / "usr" / "bin" / "promtool").rename(folder / "promtool")
    shutil.rmtree(work)


@functools.cache
def _home():
    return scratch_folder("helm")
