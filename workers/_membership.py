"""Tells the fleet which code this worker runs, so that a finished rollout can start its resync."""

import logging
from contextlib import suppress

from redis import RedisError

from kuberq._config.fingerprint import worker_fingerprint
from kuberq._runtime.services import Services, policy_of
from kuberq._store.fleet import Fleet

_TTL = 10.0

log = logging.getLogger("kuberq.worker")


class Membership:
    def __init__(self, services: Services, worker: str) -> None:
        self._services = services
        self._fleet = Fleet(services.redis)
        self._members = {
            plan.name: (plan.name, f"{worker_fingerprint(plan)}:{worker}", policy_of(plan)) for plan in services.plans
        }

    def member(self, controller: str) -> str:
        return self._members[controller][1]

    def join(self) -> bool:
        """To be repeated well within the TTL. Returns whether Redis heard it."""
        try:
            resynced = self._fleet.join(list(self._members.values()), _TTL)
        except RedisError as error:
            self._services.redis_failed("worker", error)
            return False
        for controller in resynced:
            log.info("its code or options have changed, so every key runs again", extra={"controller": controller})
        return True

    def leave(self) -> None:
        with suppress(RedisError):
            self._fleet.leave(self._members.values())
