"""How a command reaches a fleet's Redis, and what it says when it cannot."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, exceptions

from kuberq._keys import is_key
from kuberq._store.connection import RedisAddress
from kuberq._store.fleet import Fleet
from kuberq._usage import UsageError, suggest


@contextmanager
def open_redis(address: RedisAddress) -> Iterator[Redis]:
    """A database in a format that we read. Any failure of Redis within the block becomes a UsageError."""
    try:
        with address.connect() as redis:
            Fleet(redis).check_format()
            yield redis
    except exceptions.RedisError as error:
        raise UsageError("; ".join(diagnose(address, error))) from None


def diagnose(address: RedisAddress, error: exceptions.RedisError) -> tuple[str, str]:
    """The cause and the fix."""
    said = str(error).rstrip(".")
    match error:
        case exceptions.AuthenticationError():
            return (
                f"Redis at {address} refused the login",
                "check the user and password in the URL, or KUBERQ_REDIS_PASSWORD",
            )
        case exceptions.NoPermissionError():
            return f"Redis at {address} refused a command: {said}", "widen this user's ACL"
        case exceptions.OutOfMemoryError():
            return f"Redis at {address} is out of memory", "raise its maxmemory, or let the queue drain"
        case exceptions.ReadOnlyError():
            return f"Redis at {address} is a read-only replica", "name its master in --redis-url"
        case exceptions.ConnectionError() | exceptions.TimeoutError():
            return f"cannot reach Redis at {address}: {said}", "check that it runs, and --redis-url"
    return f"Redis at {address} failed: {said}", "check that --redis-url names kuberq's database"


def check_controller(redis: Redis, name: str) -> None:
    known = Fleet(redis).controllers()
    if name not in known:
        hint = suggest(name, known) if known else "none does yet; check the database number in --redis-url"
        raise UsageError(f"no controller named {name!r} uses this Redis; {hint}")


def check_key(key: str) -> None:
    if not is_key(key):
        raise UsageError(f"{key!r} is not a key; write it as namespace/name, or name when cluster-scoped")
