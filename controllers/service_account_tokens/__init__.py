"""Keeps service accounts' token Secrets. A port of kube-controller-manager's tokens controller.

Like upstream it has two queues. An account's key fills in and generates its tokens. A Secret's key cleans up, since
an orphan has no account whose key could run.
"""

from ._accounts import service_account_tokens
from ._cleanup import service_account_token_cleanup

__all__ = ["service_account_token_cleanup", "service_account_tokens"]
