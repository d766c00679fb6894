"""`kuberq dashboard`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from kuberq._config.settings import Settings, variable_for
from kuberq._runtime.logs import configure_logging
from kuberq._usage import UsageError

from .flags import with_settings


def _option(name: str, help: str, **details: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    variable = variable_for(f"dashboard-{name}")
    return click.option(f"--{name}", envvar=variable, help=f"{help} [{variable}]", **details)


@click.command()
@_option("host", "The address to listen on. Default: 127.0.0.1.", default="127.0.0.1", metavar="ADDRESS")
@_option("port", "Default: 9181; 0 picks a free one.", default=9181, metavar="N", type=click.IntRange(0, 65535))
@_option("read-only", "Show no buttons, and refuse every change.", is_flag=True)
@_option("auth-proxy", "A proxy in front authenticates, so any --host will do without a password.", is_flag=True)
@_option("username", "The name to sign in with. Default: kuberq.", default="kuberq", metavar="NAME")
@_option("password-file", "Holds the password, in place of KUBERQ_DASHBOARD_PASSWORD.", metavar="FILE", type=Path)
@_option("url-prefix", "Serve under this path, such as /kuberq.", default="", metavar="PATH")
@with_settings("redis-url", "log-level", "log-format")
def dashboard(
    settings: Settings,
    host: str,
    port: int,
    read_only: bool,
    auth_proxy: bool,
    username: str,
    password_file: Path | None,
    url_prefix: str,
) -> None:
    """Serve rq-dashboard, set up for kuberq's keys and workers."""
    # Not at the top, where `kuberq --help` would wait for Flask.
    from kuberq._dashboard.guards import Access
    from kuberq._dashboard.server import serve

    password = _read_password(password_file) if password_file else os.environ.get("KUBERQ_DASHBOARD_PASSWORD", "")
    access = Access(username, password.strip() or None, auth_proxy=auth_proxy, read_only=read_only)
    configure_logging(settings.log_level, settings.log_format)
    serve(settings.redis_address(), access, host, port, url_prefix)


def _read_password(file: Path) -> str:
    try:
        password = file.expanduser().read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UsageError(f"cannot read --password-file {file}: {cause}; name a file that holds the password") from None
    if not password.strip():
        raise UsageError(f"--password-file {file} is empty; write the password in it")
    return password
