"""A loopback proxy in front of a test's API server, which can swallow chosen answers."""

import asyncio
import contextlib
import re
import ssl
import threading
from dataclasses import dataclass

from tests.stack.processes import LOOPBACK, free_port

REQUEST_LINE = re.compile(rb"(GET|PUT|POST|PATCH) \S+")


@dataclass(eq=False)
class _Connection:
    request: str = ""
    silent: bool = False
    answered: threading.Event | None = None


class Proxy:
    def __init__(self, cluster):
        port, identity = free_port(), cluster.authority.issue("proxy")
        self.kubeconfig = cluster.write_kubeconfig(cluster.token, server=f"https://{LOOPBACK}:{port}")
        self._port, self._trust = cluster.port, ssl.create_default_context(cafile=cluster.authority.file)
        self._connections, self._trap = {}, None
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(identity.certificate, identity.key)
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, LOOPBACK, port, ssl=serving))
        threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True).start()

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)

    def silence(self, pattern) -> list:
        """Pass on nothing more of the answers now under way to matching requests, and keep their connections open."""
        found = [one for one in self._connections.copy() if re.search(pattern, one.request)]
        for connection in found:
            connection.silent = True
        return found

    def is_open(self, connection):
        return connection in self._connections

    def lose_next_answer(self, pattern) -> threading.Event:
        """The next matching request is served, but its answer is lost. The event is set at that moment."""
        self._trap = pattern, (sprung := threading.Event())
        return sprung

    async def _serve(self, from_client, to_client):
        connection = _Connection()
        self._connections[connection] = asyncio.current_task()
        with contextlib.closing(to_client), contextlib.suppress(OSError):
            from_server, to_server = await asyncio.open_connection(LOOPBACK, self._port, ssl=self._trust)
            answering = asyncio.create_task(self._answer(connection, from_server, to_client))
            with contextlib.closing(to_server), contextlib.suppress(OSError):
                while chunk := await from_client.read(1 << 16):
                    to_server.write(chunk)
                    if line := REQUEST_LINE.match(chunk):
                        self._note(connection, line[0].decode())
            answering.cancel()
        del self._connections[connection]

    def _note(self, connection, request):
        connection.request = request
        if self._trap and re.search(self._trap[0], request):
            (_, connection.answered), self._trap, connection.silent = self._trap, None, True

    async def _answer(self, connection, from_server, to_client):
        with contextlib.suppress(OSError):
            while chunk := await from_server.read(1 << 16):
                if connection.answered:
                    connection.answered.set()
                if not connection.silent:
                    to_client.write(chunk)
        if not connection.silent:
            to_client.close()
