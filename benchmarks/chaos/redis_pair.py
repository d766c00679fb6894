"""A master, its replica and a Sentinel."""

from contextlib import ExitStack, suppress
from threading import Lock

from redis import Redis, ResponseError
from redis.backoff import NoBackoff
from redis.retry import Retry

from kuberq._sandbox import RedisServer
from kuberq._sandbox.startup import LOOPBACK
from tests.support.wait import wait_for

_SERVICE = "chaos"


def connect(server: RedisServer) -> Redis:
    return Redis(LOOPBACK, server.port, socket_timeout=20, retry=Retry(NoBackoff(), 0), protocol=2)


class RedisPair:
    def __init__(self, cleanup: ExitStack) -> None:
        self.master, self.replica = (
            cleanup.enter_context(RedisServer("--repl-diskless-sync-delay", "0")) for _ in range(2)
        )
        self.steady = Lock()  # held while it is unclear which one is the master
        sentinel = cleanup.enter_context(RedisServer("--sentinel", binary="redis-sentinel"))
        self.sentinel_url = f"redis+sentinel://{LOOPBACK}:{sentinel.port}/{_SERVICE}"
        self._sentinel = cleanup.enter_context(connect(sentinel))
        self.replicate()
        # Sentinel learns quickly, but fails over only when told to, so that the journal has every failover.
        self._tell("DEBUG", "info-period", 500, "ping-period", 300, "publish-period", 300, "tilt-trigger", 600_000)
        self._tell("MONITOR", _SERVICE, LOOPBACK, self.master.port, 1)
        self._tell("SET", _SERVICE, "down-after-milliseconds", 600_000)

    def replicate(self) -> None:
        """Returns once the replica has the master's data."""
        with connect(self.replica) as replica, connect(self.master) as master:
            replica.replicaof(LOOPBACK, self.master.port)
            history = master.info("replication")
            wait_for(lambda: _follows(replica.info("replication"), master.info("replication")), 60, str(history))

    def wait_until_sentinel_knows_replica(self) -> None:
        def is_known() -> bool:
            replicas = self._sentinel.sentinel_slaves(_SERVICE)
            return any(each["flags"] == "slave" and each["role-reported"] == "slave" for each in replicas)

        wait_for(is_known, 60)

    def promote_replica(self) -> None:
        def is_promoted() -> bool:
            state = self._sentinel.sentinel_master(_SERVICE)
            if state["port"] != self.replica.port and "failover_in_progress" not in state["flags"]:
                with suppress(ResponseError):  # it has yet to hear from the replica
                    self._tell("FAILOVER", _SERVICE)
            return bool(state["port"] == self.replica.port)

        wait_for(is_promoted, 60)
        self.master, self.replica = self.replica, self.master

    def _tell(self, *words: object) -> None:
        self._sentinel.execute_command("SENTINEL", *words)


def _follows(replica: dict[str, object], master: dict[str, object]) -> bool:
    return replica.get("master_link_status") == "up" and replica["master_replid"] == master["master_replid"]
