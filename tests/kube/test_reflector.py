import asyncio
import json
import math
from contextlib import asynccontextmanager

import pytest

from streamer.kube.reflector import Reflector
from streamer.kube.slimming import Slimmer
from tests.support.stack import manifests

EVENT = json.dumps({"type": "MODIFIED", "object": manifests.node("n1")}).encode()


class Server:
    """Has an event whenever one is wanted, ten a second at most, and ends each watch on time all the same."""

    async def send(self, call):
        return b'{"metadata": {"resourceVersion": "1"}, "items": []}'

    @asynccontextmanager
    async def watch(self, call):
        clock = asyncio.get_running_loop().time

        async def events():
            due, end = clock(), clock() + int(call.query["timeoutSeconds"])
            while clock() < end:
                await asyncio.sleep((due := due + 0.1) - clock())
                yield [EVENT]

        yield events()


class Sink:
    def __init__(self, seconds_an_event):
        self.seconds_an_event = seconds_an_event

    async def replace(self, kind, snapshot):
        async for _ in snapshot:
            pass

    async def change(self, *_):
        await asyncio.sleep(self.seconds_an_event)

    def health_changed(self, kind, failure):
        assert failure is None

    def confirmed(self):
        pass


@pytest.mark.looptime
@pytest.mark.parametrize(("seconds_an_event", "watches_confirmed"), [(0.01, 3), (0.2, 0)])
async def test_a_watch_whose_reader_is_behind_confirms_nothing(seconds_an_event, watches_confirmed):
    began = asyncio.get_running_loop().time()
    reflector = Reflector(Server(), Slimmer(), "Node", Sink(seconds_an_event), confirm_every=3)
    running = asyncio.create_task(reflector.run())
    await asyncio.sleep(11)
    running.cancel()
    assert math.floor((reflector.confirmed_until - began + 0.5) / 3) == watches_confirmed
