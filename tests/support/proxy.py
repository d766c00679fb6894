"""Loopback proxies that make network faults."""

from tests.support.api_proxy import ApiProxy, Request
from tests.support.tcp_proxy import TcpProxy

__all__ = ["ApiProxy", "Request", "TcpProxy"]
