"""`dramatiq_peer.py URL add COUNT` or `dramatiq_peer.py URL work THREADS`. One process, with the default middleware."""

import itertools
import signal
import sys
import threading
import time

import dramatiq
from dramatiq.brokers.redis import RedisBroker

broker = RedisBroker(url=sys.argv[1])
dramatiq.set_broker(broker)
_calls = itertools.count()


@dramatiq.actor
def noop(key: str) -> None:
    next(_calls)


def add(count: int) -> None:
    keys = [f"kube-system/bootstrap-token-{number:07}" for number in range(count)]
    broker.client.ping()
    start = time.perf_counter()
    for key in keys:
        noop.send(key)
    print(f"seconds={time.perf_counter() - start}")


def work(threads: int) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    broker.emit_after("process_boot")
    worker = dramatiq.Worker(broker, worker_threads=threads)
    # At the default of two messages a thread, the consumer sleeps whenever it has fetched them.
    worker.queue_prefetch = 100 * threads
    worker.start()
    stopping.wait()
    worker.stop()
    print(f"calls={next(_calls)}")


if __name__ == "__main__":
    if sys.argv[2] == "add":
        add(int(sys.argv[3]))
    else:
        work(int(sys.argv[3]))
