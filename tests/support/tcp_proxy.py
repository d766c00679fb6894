"""A TCP proxy that breaks connections on request."""

import socket
from contextlib import suppress
from threading import Event, RLock
from urllib.parse import urlsplit

from tests.support.relay import Relay, hang_up, in_background

LOOPBACK = "127.0.0.1"


class TcpProxy:
    """Stands in front of a loopback server, given as a URL or a port. Listens at once; a context manager.

    `url` is the given URL with the proxy's port.
    """

    def __init__(self, target):
        self._target_url = urlsplit(f"tcp://{LOOPBACK}:{target}" if isinstance(target, int) else target)
        assert self._target_url.hostname == LOOPBACK, "only for the tests' own servers"
        self._target_port = self._target_url.port
        self._lock = RLock()
        self._links = set()
        self._is_cut = False
        self._stalls_new_links = False
        self._delay = 0
        self._doomed_requests = []
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self._acceptor = in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()

    @property
    def url(self):
        netloc = f"{self._target_url.netloc.rpartition(':')[0]}:{self.port}"
        return self._target_url._replace(netloc=netloc).geturl()

    def close(self):
        self.cut()
        hang_up(self._listener)
        self._acceptor.join()
        self._listener.close()

    def disconnect(self):
        """Close the open connections. New ones work."""
        with self._lock:
            for link in self._links:
                link.abort()

    def cut(self):
        """Close the open connections, and every new one until `resume`."""
        with self._lock:
            self._is_cut = True
            self.disconnect()

    def stall(self, *, new_connections=True):
        """Keep connections open but pass nothing on until `resume`."""
        with self._lock:
            self._stalls_new_links = new_connections
            for link in self._links:
                link.stall()

    def resume(self):
        """End a cut or a stall."""
        with self._lock:
            self._is_cut = self._stalls_new_links = False
            for link in self._links:
                link.resume()

    def delay(self, seconds):
        """Make every reply this much later."""
        self._delay = seconds

    def redirect(self, port):
        """Disconnect, and lead to another server from now on, as after a failover."""
        with self._lock:
            self._target_port = port
            self.disconnect()

    def drop_reply_to(self, marker):
        """The next request that holds `marker` reaches the server, but its connection closes in place
        of the reply. Returns an Event that is set when that has happened."""
        dropped = Event()
        with self._lock:
            self._doomed_requests.append((marker.encode() if isinstance(marker, str) else marker, dropped))
        return dropped

    def _accept(self):
        with suppress(OSError):
            while True:
                in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with client, socket.socket() as server:
            link = _Link(client, server, lambda: self._delay, self._doom)
            with self._lock:
                if self._is_cut or server.connect_ex((LOOPBACK, self._target_port)):
                    return
                if self._stalls_new_links:
                    link.stall()
                self._links.add(link)
            link.run()
            with self._lock:
                self._links.remove(link)

    def _doom(self, earlier, data):
        with self._lock:
            for index, (marker, dropped) in enumerate(self._doomed_requests):
                overlap = earlier[max(0, len(earlier) - len(marker) + 1) :]  # A marker may span two reads.
                if marker in overlap + data:
                    del self._doomed_requests[index]
                    return dropped
        return None


class _Link:
    """One client's connection and its twin to the server."""

    def __init__(self, client, server, delay, doom):
        self._client, self._server = client, server
        self._requests, self._replies = Relay(lambda: 0), Relay(delay)
        self._doom = doom
        self._reply_dropped = None
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def run(self):
        threads = [
            in_background(self._read_requests),
            in_background(self._read_replies),
            in_background(self._write, self._requests, self._server),
        ]
        self._write(self._replies, self._client)
        self.abort()
        for thread in threads:
            thread.join()

    def stall(self):
        self._requests.stall()
        self._replies.stall()

    def resume(self):
        self._requests.resume()
        self._replies.resume()

    def abort(self):
        for relay, end in ((self._requests, self._server), (self._replies, self._client)):
            relay.abort()
            hang_up(end)

    def _read_requests(self):
        earlier = b""
        with suppress(OSError):
            while data := self._client.recv(65536):
                self._reply_dropped = self._reply_dropped or self._doom(earlier, data)
                self._requests.put(data)
                earlier = data
        self._requests.put(b"")

    def _read_replies(self):
        with suppress(OSError):
            while data := self._server.recv(65536):
                if self._reply_dropped:
                    self._reply_dropped.set()
                    break
                self._replies.put(data)
        self._replies.put(b"")

    def _write(self, relay, end):
        with suppress(OSError):
            for data in relay:
                end.sendall(data)
            end.shutdown(socket.SHUT_WR)
