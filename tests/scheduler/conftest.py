from tests.queue.conftest import bench, redis
from tests.workers.rig import rig

__all__ = ["bench", "redis", "rig"]
