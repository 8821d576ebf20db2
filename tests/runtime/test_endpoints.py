import aiohttp
import pytest
from prometheus_client import CollectorRegistry, Counter

from streamer.model.errors import StreamerError
from streamer.runtime.endpoints import serve
from streamer.runtime.health import Health


async def get(port, path):
    async with aiohttp.ClientSession() as session, session.get(f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


async def test_ready_means_that_every_role_has_caught_up():
    health = Health()
    async with serve("127.0.0.1:0", CollectorRegistry(), health) as port:
        assert await get(port, "/readyz") == (503, "starting\n")
        health.probe("informer").ready()
        processor = health.probe("processor")
        processor.not_ready("replaying \x1b[2J")
        assert await get(port, "/readyz") == (503, "processor: replaying \\x1b[2J\n")
        assert await get(port, "/healthz") == (200, "ok\n")
        processor.ready()
        assert await get(port, "/readyz") == (200, "ok\n")


async def test_a_stuck_loop_is_unhealthy():
    now = 0
    health = Health(lambda: now)
    probe = health.probe("processor", stuck_after=60)
    health.probe("idle", stuck_after=None)
    async with serve("127.0.0.1:0", CollectorRegistry(), health) as port:
        now = 61
        assert await get(port, "/healthz") == (503, "processor: no progress for 1m1s\n")
        probe.progress()
        assert await get(port, "/healthz") == (200, "ok\n")


async def test_metrics():
    registry = CollectorRegistry()
    Counter("streamer_things", "Things.", registry=registry).inc(3)
    async with serve("127.0.0.1:0", registry, Health()) as port:
        assert "streamer_things_total 3.0" in (await get(port, "/metrics"))[1]


async def test_an_address_in_use():
    async with serve("127.0.0.1:0", CollectorRegistry(), Health()) as port:
        with pytest.raises(StreamerError, match=f"cannot listen on 127.0.0.1:{port}: Address already in use"):
            async with serve(f"127.0.0.1:{port}", CollectorRegistry(), Health()):
                pass
