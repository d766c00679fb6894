from tests.workers.rig import rig

__all__ = ["rig"]
