from tests.api.conftest import proxy

__all__ = ["proxy"]
