import socket
from pathlib import Path

import pytest
import redis

from kuberq._sandbox import RedisServer, StartupError, free_port, redis_server


def test_a_restart_comes_back_empty_on_the_same_port():
    with RedisServer() as server:
        url, pid = server.url, server.pid
        redis.Redis.from_url(url).set("key", 1)
        server.restart()
        assert server.pid != pid
        assert redis.Redis.from_url(url).dbsize() == 0


def test_any_password_is_required_and_stays_off_the_command_line():
    with RedisServer("--set-proc-title", "no", password='hunter2 "é@/\nport 1') as server:
        assert redis.Redis.from_url(server.url).ping()
        assert b"hunter2" not in Path(f"/proc/{server.pid}/cmdline").read_bytes()
        with socket.create_connection(("127.0.0.1", server.port)) as stranger:
            stranger.sendall(b"PING\r\n")
            assert stranger.recv(100).startswith(b"-NOAUTH")


def test_losing_the_race_for_a_port_costs_only_a_retry(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as winner:
        ports = [free_port(), winner.getsockname()[1]]
        monkeypatch.setattr(redis_server, "free_port", ports.pop)
        with RedisServer() as server:
            assert redis.Redis.from_url(server.url).ping()
    assert ports == []


def test_a_server_that_cannot_start_reports_its_log():
    with pytest.raises(StartupError, match="no-such-option"):
        RedisServer("--no-such-option", "1").start()
