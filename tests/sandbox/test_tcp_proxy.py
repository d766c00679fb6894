import select
import socket
import time

import pytest
import redis

from kuberq._sandbox import RedisServer
from tests.support.proxy import TcpProxy

PING, PONG = b"PING\r\n", b"+PONG\r\n"


@pytest.fixture
def proxy(redis_url):
    with TcpProxy(redis_url) as proxy:
        yield proxy


@pytest.fixture
def connection(proxy):
    with socket.create_connection(("127.0.0.1", proxy.port), timeout=30) as connection:
        connection.sendall(PING)
        assert connection.recv(100) == PONG
        yield connection


def client(url):
    return redis.Redis.from_url(url, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0))


def test_a_cut_closes_old_and_new_connections_until_resumed(proxy, connection):
    proxy.cut()
    assert connection.recv(100) == b""
    with pytest.raises(redis.ConnectionError):
        client(proxy.url).ping()
    proxy.resume()
    assert client(proxy.url).ping()


def test_a_stall_holds_data_back_and_loses_none(proxy, connection):
    proxy.stall(new_connections=False)
    connection.sendall(PING)
    assert client(proxy.url).ping()
    assert select.select([connection], [], [], 0.1)[0] == []
    proxy.resume()
    assert connection.recv(100) == PONG


def test_a_delayed_reply_comes_no_sooner(proxy, connection):
    proxy.delay(0.2)
    sent = time.monotonic()
    connection.sendall(PING)
    assert connection.recv(100) == PONG
    assert time.monotonic() - sent >= 0.2


def test_a_request_whose_reply_is_dropped_has_still_run_once(proxy):
    dropped = proxy.drop_reply_to(b"counter")
    assert client(proxy.url).ping()
    with pytest.raises(redis.ConnectionError):
        client(proxy.url).incr("counter")
    assert dropped.is_set()
    assert client(proxy.url).get("counter") == b"1"


def test_a_redirect_leads_to_the_other_server(proxy):
    with RedisServer() as other:
        proxy.redirect(other.port)
        assert client(proxy.url).info("server")["process_id"] == other.pid
