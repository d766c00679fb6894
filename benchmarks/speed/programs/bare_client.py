"""`bare_client.py KUBECONFIG PATH_FORMAT COUNT`: as fast as 16 connections can delete, which is the server's limit.

The requests are built beforehand, and of an answer only its status and its end are looked for.
"""

import json
import socket
import ssl
import sys
import threading
from base64 import b64decode
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import httptools

THREADS = 16


class _Answer:
    complete = False

    def on_message_complete(self) -> None:
        self.complete = True


def send_all(connection: ssl.SSLSocket, requests: Iterator[bytes]) -> None:
    answer = _Answer()
    parser = httptools.HttpResponseParser(answer)
    for request in requests:
        answer.complete = False
        connection.sendall(request)
        while not answer.complete:
            if not (data := connection.recv(1 << 16)):
                raise ConnectionError("the server hung up")
            parser.feed_data(data)
        if parser.get_status_code() != 200:
            raise ConnectionError(f"the server answered {parser.get_status_code()}")


def main(kubeconfig: str, path_format: str, count: str) -> None:
    config = json.loads(Path(kubeconfig).read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    server = urlsplit(cluster["server"])
    tls = ssl.create_default_context(cadata=b64decode(cluster["certificate-authority-data"]).decode())
    headers = f"HTTP/1.1\r\nHost: {server.netloc}\r\nAuthorization: Bearer {token}\r\n\r\n"
    requests = iter([f"DELETE {path_format.format(number)} {headers}".encode() for number in range(int(count))])
    connections = [
        tls.wrap_socket(socket.create_connection((server.hostname, server.port)), server_hostname=server.hostname)
        for _ in range(THREADS)
    ]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda connection: send_all(connection, requests), connections))
    threading.Event().wait()  # like the controllers, until it is killed


if __name__ == "__main__":
    main(*sys.argv[1:])
