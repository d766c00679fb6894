"""The part that both proxies share: a stream that can be held back."""

import socket
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread


class Relay:
    """Hands on data in order, each piece `lag()` seconds after it was put in, unless stalled."""

    def __init__(self, lag):
        self._lag = lag
        self._pieces = SimpleQueue()
        self._flowing = Event()
        self._flowing.set()
        self._aborted = Event()

    def put(self, data):
        """Empty data ends the stream."""
        self._pieces.put((time.monotonic() + self._lag(), data))

    def stall(self):
        self._flowing.clear()

    def resume(self):
        self._flowing.set()

    def abort(self):
        """End the stream now, and drop what is held back."""
        self._aborted.set()
        self._flowing.set()
        self._pieces.put((0, b""))

    def __iter__(self):
        while True:
            due, data = self._pieces.get()
            self._aborted.wait(max(0, due - time.monotonic()))
            while not (self._flowing.wait(1) or self._aborted.is_set()):
                pass
            if not data or self._aborted.is_set():
                return
            yield data


def in_background(function, *args):
    thread = Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def hang_up(connection):
    """Unlike `close`, this also wakes a thread that is blocked on the socket."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # A TLS socket's own would confuse its reader.
