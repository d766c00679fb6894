import pytest

from tests.queue.bench import Bench, connect


@pytest.fixture
def redis(redis_url):
    with connect(redis_url) as redis:
        yield redis


@pytest.fixture
def bench(redis):
    return Bench(redis)
