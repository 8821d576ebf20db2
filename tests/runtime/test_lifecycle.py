import asyncio
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from streamer.model.errors import StreamerError
from streamer.runtime.lifecycle import run_roles
from streamer.settings.loading import Configuration

SCRIPT = """
import asyncio, pathlib, sys
from streamer.runtime import lifecycle, logs, reload
from streamer.settings.loading import Configuration

async def role(shared):
    shared.on_reload(lambda settings: print("settle", settings.policy[0].settle))
    try:
        print("started")
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(float(sys.argv[2]))
        print("cleaned up")

logs.set_up_logs()
reload.POLL_INTERVAL, lifecycle.SHUTDOWN_GRACE = 0.02, float(sys.argv[3])
lifecycle.run_roles(Configuration({}, pathlib.Path(sys.argv[1])), role)
"""


@contextmanager
def running(path, cleanup=0.01, grace=30):
    path.write_text("{}")
    command = [sys.executable, "-u", "-c", SCRIPT, path, str(cleanup), str(grace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "started\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_role_follows_its_file_until_a_signal_ends_it_cleanly(tmp_path, number):
    with running(tmp_path / "s.yaml") as process:
        (tmp_path / "s.yaml").write_text("policy: [settle: 7s]")
        assert process.stdout.readline() == "settle 7.0\n"
        process.send_signal(number)
        output, logs = process.communicate(timeout=30)
    assert (process.returncode, output) == (0, "cleaned up\n")
    assert "Traceback" not in logs


def test_a_cleanup_that_hangs_is_given_up(tmp_path):
    with running(tmp_path / "s.yaml", cleanup=3600, grace=0.1) as process:
        process.terminate()
        _, logs = process.communicate(timeout=30)
    assert process.returncode == 0
    assert "cleaning up took too long" in logs


def test_one_role_failing_stops_the_others():
    ended = []

    async def steady(runtime):
        try:
            await asyncio.Event().wait()
        finally:
            ended.append("steady")

    async def failing(runtime):
        raise StreamerError("no good")

    with pytest.raises(StreamerError, match="no good"):
        run_roles(Configuration({}), steady, failing)
    assert ended == ["steady"]


def test_roles_share_one_runtime_and_may_finish(tmp_path):
    seen = []

    async def role(runtime):
        seen.append(runtime)

    (tmp_path / "s.yaml").write_text("cluster: a")
    run_roles(Configuration({}, tmp_path / "s.yaml"), role, role)
    assert seen[0] is seen[1]
    assert seen[0].settings.cluster == "a"
