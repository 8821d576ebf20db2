"""Runs the installed `streamer` command as its users do."""

import os
import subprocess

from tests.support.stack.builds import THIS_BUILD
from tests.support.stack.processes import Process

COMMAND = THIS_BUILD.command[0]


class Runner:
    """Starts `streamer` processes, keeps their output in `folder`, and stops them all on exit.

    `build` is the build of streamer to run, unless `start` names another.
    """

    def __init__(self, folder, build=THIS_BUILD):
        self.folder = folder
        self.build = build
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.stop()

    def start(self, *arguments, env=None, build=None) -> Process:
        """Start `streamer ARGUMENTS...` in the background. `env` adds variables."""
        name = f"{arguments[0]}-{len(self.processes) + 1}"
        command = [*(build or self.build).command, *arguments]
        self.processes.append(Process(name, command, self.folder, self.environment(env)))
        return self.processes[-1]

    def run(self, *arguments, input=None, env=None, timeout=120) -> subprocess.CompletedProcess[str]:
        """Run `streamer ARGUMENTS...` to its end."""
        command = [*self.build.command, *map(str, arguments)]
        environment = self.environment(env)
        return subprocess.run(
            command, input=input or "", env=environment, capture_output=True, text=True, timeout=timeout
        )

    def environment(self, extra=None):
        # A test must never pick up the developer's own settings or reach their cluster.
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("STREAMER_", "KUBERNETES_"))}
        added = {name: str(value) for name, value in (extra or {}).items()}
        return kept | {"KUBECONFIG": str(self.folder / "no-kubeconfig"), "PYTHONUNBUFFERED": "1"} | added
