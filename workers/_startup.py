"""Controllers' start-up hooks."""

import inspect
import logging
from contextlib import ExitStack, contextmanager

from kuberq._api.results import PermanentError
from kuberq._kube import describe_error
from kuberq._model.plan import Plan
from kuberq._runtime.services import Services
from kuberq._sync.host import Host
from kuberq._usage import UsageError

log = logging.getLogger("kuberq.worker")


def start_host(services: Services, plan: Plan, cleanup: ExitStack) -> Host:
    assert services.kube is not None
    hook, state = plan.declared.on_startup, None
    try:
        if inspect.isgeneratorfunction(hook):
            state = cleanup.enter_context(contextmanager(hook)(plan.options))
        elif hook is not None:
            state = hook(plan.options)
    except PermanentError as error:
        raise UsageError(f"{plan.name}: {error}") from None
    except Exception as error:
        log.exception("its start-up hook failed", extra={"controller": plan.name})
        raise UsageError(f"the start-up hook of {plan.name} raised {describe_error(error)}") from None
    return Host(plan, services.kube, services.redis, services.now, services.settings.dry_run, state)
