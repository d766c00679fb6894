"""`rq_peer.py URL add COUNT` or `rq_peer.py URL work`. No fork, no stored results, no log lines, bulk adds."""

import itertools
import sys
import time

from redis import Redis
from rq import Queue, SimpleWorker

_BATCH = 250
_calls = itertools.count()


def noop(key: str) -> None:
    next(_calls)


def add(queue: Queue, count: int) -> None:
    keys = [f"kube-system/bootstrap-token-{number:07}" for number in range(count)]
    queue.get_redis_server_version()
    start = time.perf_counter()
    for first in range(0, count, _BATCH):
        batch = keys[first : first + _BATCH]
        queue.enqueue_many([Queue.prepare_data("__main__.noop", (key,), result_ttl=0) for key in batch])
    print(f"seconds={time.perf_counter() - start}")


class Worker(SimpleWorker):
    def unsubscribe(self) -> None:
        """Called only on the way out, where RQ's own can wait a minute for its listener thread."""


def work(queue: Queue) -> None:
    Worker([queue], connection=queue.connection, log_job_description=False).work(logging_level="WARNING")
    print(f"calls={next(_calls)}")


if __name__ == "__main__":
    default = Queue(connection=Redis.from_url(sys.argv[1]))
    if sys.argv[2] == "add":
        add(default, int(sys.argv[3]))
    else:
        work(default)
