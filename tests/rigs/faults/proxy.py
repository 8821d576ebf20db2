"""A loopback proxy in front of a test's API server, which can swallow chosen answers and make watches lag."""

import asyncio
import contextlib
import re
import ssl
import threading
from dataclasses import dataclass

from tests.support.stack.processes import LOOPBACK, free_port

REQUEST_LINE = re.compile(rb"(GET|PUT|POST|PATCH|DELETE) \S+")
LAST_CHUNK = b"0\r\n\r\n"


class WatchAnswer:
    """The chunked answer to one watch. It can hold back whole events, and still end when the server ends it."""

    def __init__(self):
        self._unparsed, self._held = b"", b""
        self._in_headers, self._chunked, self._between_events = True, True, True

    def relay(self, received, lagging) -> bytes:
        """Take what the server has sent, and return what the client gets now."""
        self._unparsed += received
        passed = b""
        if not lagging:
            passed, self._held = self._held, b""
        if self._in_headers:
            headers, end, rest = self._unparsed.partition(b"\r\n\r\n")
            if not end:
                return passed
            passed, self._unparsed = headers + end, rest
            self._in_headers, self._chunked = False, b"transfer-encoding: chunked" in headers.lower()
        if not self._chunked:  # An error, and no stream of events.
            passed, self._unparsed = passed + self._unparsed, b""
        while chunk := self._next_chunk():
            if chunk == LAST_CHUNK:  # The client's next watch starts from the last event that it was given.
                passed, self._held = passed + chunk, b""
            elif lagging and self._between_events:
                self._held += chunk
            else:
                passed, self._between_events = passed + chunk, chunk.endswith(b"\n\r\n")
        return passed

    def _next_chunk(self) -> bytes:
        size, found, _ = self._unparsed.partition(b"\r\n")
        if not found or len(self._unparsed) < (end := len(size) + int(size, 16) + 4):
            return b""
        chunk, self._unparsed = self._unparsed[:end], self._unparsed[end:]
        return chunk


@dataclass(eq=False)
class _Connection:
    to_client: asyncio.StreamWriter
    watch: WatchAnswer | None = None
    request: str = ""
    silent: bool = False
    answered: threading.Event | None = None


class Proxy:
    def __init__(self, cluster):
        port, identity = free_port(), cluster.authority.issue("proxy")
        self.url = f"https://{LOOPBACK}:{port}"
        self.kubeconfig = cluster.write_kubeconfig(cluster.token, server=self.url)
        self._port, self._trust = cluster.port, ssl.create_default_context(cafile=cluster.authority.file)
        self._connections, self._trap, self._lagging = {}, None, None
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

    @contextlib.contextmanager
    def lag(self, resource):
        """Meanwhile, watches of a resource such as `nodes` bring no events but end on time, as from a lagging cache.

        Reads are answered truly, and the events follow afterwards.
        """
        self._lagging = f"/{resource}?"
        try:
            yield
        finally:
            self._lagging = None
            self._loop.call_soon_threadsafe(self._catch_up)

    def is_watching(self, resource) -> bool:
        return any(one.watch and f"/{resource}?" in one.request for one in self._connections.copy())

    def is_open(self, connection):
        return connection in self._connections

    def lose_next_answer(self, pattern) -> threading.Event:
        """The next matching request is served, but its answer is lost. The event is set at that moment."""
        self._trap = pattern, (sprung := threading.Event())
        return sprung

    async def _serve(self, from_client, to_client):
        connection = _Connection(to_client)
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
        connection.watch = WatchAnswer() if "watch=true" in request else None
        if self._trap and re.search(self._trap[0], request):
            (_, connection.answered), self._trap, connection.silent = self._trap, None, True

    async def _answer(self, connection, from_server, to_client):
        with contextlib.suppress(OSError):
            while chunk := await from_server.read(1 << 16):
                if connection.answered:
                    connection.answered.set()
                self._relay(connection, chunk)
        if not connection.silent:
            to_client.close()

    def _relay(self, connection, received):
        if connection.watch:
            lagging = self._lagging
            received = connection.watch.relay(received, bool(lagging and lagging in connection.request))
        if received and not connection.silent:
            connection.to_client.write(received)

    def _catch_up(self):
        for connection in self._connections:
            self._relay(connection, b"")
