from contextlib import ExitStack, contextmanager

import pytest
from redis import ConnectionError

from kuberq._sandbox import free_port
from tests.redis.rig import IN_URL, PASSWORD, connect, documented_rules, serve


@contextmanager
def monitored(*, users=(), sentinel_users=(), tls=None):
    """A master, its replica, and a Sentinel that knows both."""
    common = [f"masterauth {PASSWORD}", 'save ""', "repl-diskless-sync-delay 0", *users]
    with ExitStack() as stack:
        master = stack.enter_context(serve(*common, tls=tls))
        replica = stack.enter_context(serve(*common, f"replicaof 127.0.0.1 {master.port}", tls=tls))
        replica.child.wait_for_output("Finished with success")
        watching = [
            f"sentinel monitor main 127.0.0.1 {master.port} 1",
            f"sentinel auth-pass main {PASSWORD}",
            "sentinel down-after-milliseconds main 2000",
            "sentinel failover-timeout main 5000",
        ]
        sentinel = stack.enter_context(serve(*watching, *sentinel_users, binary="redis-sentinel", tls=tls))
        sentinel.child.wait_for_output("+slave")
        yield master, replica, sentinel


def test_running_roles_follow_a_failover_when_the_master_dies(roles):
    with monitored() as (master, replica, sentinel):
        sentinels = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"  # the first is down
        roles.start(f"redis+sentinel://{sentinels}/main/2?sentinel_password={IN_URL}")
        roles.do_their_job("before")
        master.child.kill()
        roles.do_their_job("during")
        roles.do_their_job("after")
        with connect(f"{replica.url}/2") as redis:
            assert redis.info()["role"] == "master"
            assert redis.hexists("kuberq:controllers", "stamper")


def test_running_roles_leave_a_demoted_master_with_tls_and_acl_users_throughout(roles, certificates):
    users = [f"user kuberq on >{PASSWORD} {' '.join(documented_rules('kuberq'))}"]
    finders = [f"user finder on >other-w0rd {' '.join(documented_rules('finder'))}"]
    with monitored(users=users, sentinel_users=finders, tls=certificates) as (master, replica, sentinel):
        login = "sentinel_username=finder&sentinel_password=other-w0rd"
        roles.start(f"rediss+sentinel://kuberq@127.0.0.1:{sentinel.port}/main?{login}&{certificates.query}")
        roles.do_their_job("before")
        roles.spawn("doctor", *roles.arguments).wait_for_output("the user kuberq has every right")
        with connect(sentinel.url) as admin, connect(replica.url) as new:
            admin.execute_command("SENTINEL", "FAILOVER", "main")
            sentinel.child.wait_for_output("+switch-master")
            roles.create("during")
            master.child.wait_for_output("Connecting to MASTER", 90)
            roles.await_stamp("during")
            roles.do_their_job("after")
            assert new.info()["role"] == "master"


def test_a_wrong_sentinel_password_or_service_is_explained_in_one_short_line():
    with monitored() as (_, _, sentinel):
        for rest, reason in [
            ("main?sentinel_password=wrong", "invalid username-password pair"),
            (f"mian?sentinel_password={IN_URL}", "a Sentinel knows only main"),
        ]:
            with connect(f"redis+sentinel://127.0.0.1:{sentinel.port}/{rest}") as redis:
                with pytest.raises(ConnectionError, match=reason) as failure:
                    redis.ping()
                assert len(str(failure.value)) < 120
