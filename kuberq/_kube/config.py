"""Where the API server is and how to prove who we are, from a kubeconfig or from inside a pod."""

import os
import re
import ssl
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies
from kubernetes.config import ConfigException, incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from kuberq._usage import UsageError, suggest
from kuberq.errors import Unauthorized

from .credentials import REREAD_INTERVAL, Credentials, Identity, token_file
from .exec_plugin import ExecPlugin

_PLUGIN_REJECTION_PAUSE = 5.0


def load(kubeconfig: str | None, context: str | None) -> tuple[Any, Credentials]:
    """The official `Configuration`, with no token, and the credentials. Makes no request, runs no plugin."""
    configuration = Configuration()
    listed = kubeconfig or os.environ.get("KUBECONFIG")
    if not listed and not context and os.environ.get(incluster_config.SERVICE_HOST_ENV_NAME):
        origin = "the pod's service account"
        credentials = _load_in_cluster(configuration)
    else:
        paths = _existing([kubeconfig] if kubeconfig else (listed or "~/.kube/config").split(os.pathsep))
        origin = f"kubeconfig {os.pathsep.join(paths)}"
        try:
            credentials = _load_kubeconfig(paths, context, configuration)
        except UsageError as error:
            raise UsageError(f"{origin}: {error}") from None
        except Exception as error:
            raise UsageError(f"{origin}: {_what_is_wrong(error)}") from None
    try:
        _check_server(configuration)
        _choose_proxy(configuration)
    except UsageError as error:
        raise UsageError(f"{origin}: {error}") from None
    configuration.keep_alive = True
    configuration.retries = False
    return configuration, credentials


def _existing(paths: list[str]) -> list[str]:
    found = [path for path in map(os.path.expanduser, paths) if os.path.exists(path)]
    if not found:
        raise UsageError(f"no kubeconfig at {os.pathsep.join(paths)}; name one with --kubeconfig FILE")
    return found


def _load_in_cluster(configuration: Any) -> Credentials:
    token, authority = incluster_config.SERVICE_TOKEN_FILENAME, incluster_config.SERVICE_CERT_FILENAME
    loader = incluster_config.InClusterConfigLoader(token, authority, try_refresh_token=False)
    try:
        loader.load_and_set(configuration)
    except (ConfigException, OSError) as error:
        raise UsageError(
            f"cannot use the pod's service account ({str(error).rstrip('.')}); "
            "set automountServiceAccountToken: true, or pass --kubeconfig FILE"
        ) from None
    configuration.api_key.clear()
    return Credentials(token_file(token))


def _load_kubeconfig(paths: list[str], context: str | None, configuration: Any) -> Credentials:
    merger = KubeConfigMerger("")
    for path in paths:
        if os.path.getsize(path):
            merger.load_config(path)
    if merger.config is None:
        raise UsageError("it is empty; name another with --kubeconfig FILE")
    # As in kubectl, the first file to name a current context wins. The official merger takes the last.
    current = (file.get("current-context") for file in merger.config_files.values())
    context = context or next(filter(None, current), None)
    known = [str(entry["name"]) for entry in merger.config.value["contexts"]]
    if not context:
        raise UsageError(f"it has no current-context, so pass --context NAME; {suggest('', known)}")
    if context not in known:
        raise UsageError(f"it has no context {context!r}; {suggest(context, known)}")
    loader = _Loader(merger.config, context, config_base_path=None)
    loader.load_and_set(configuration)
    if loader.names_proxy():
        configuration.no_proxy = "none.invalid"  # were it empty, websockets would read NO_PROXY
    elif _is_loopback(configuration.host):
        configuration.no_proxy = "*"  # as in kubectl: a proxy's loopback is not ours
    return loader.credentials()


class _Loader(KubeConfigLoader):  # type: ignore[misc]
    """The official loader, with authentication put off until a request needs it."""

    def _load_authentication(self) -> None:
        pass

    def names_proxy(self) -> bool:
        return bool(self._cluster.safe_get("proxy-url"))

    def credentials(self) -> Credentials:
        if not self._cluster.safe_get("server"):
            raise UsageError("its cluster has no server; add the API server's URL")
        user = self._user
        if not user:
            return Credentials(Identity)
        if user.safe_get("as"):
            # The official loader ignores it, and would act with the wider rights of the real user.
            raise UsageError("impersonation ('as') is not supported; use that user's own credentials")
        directory = self._get_base_path(user.path)
        if user.safe_get("tokenFile"):
            source = token_file(os.path.join(directory, user["tokenFile"]))
            source()
            return Credentials(source)
        if user.safe_get("exec") and not user.safe_get("token"):
            plugin = ExecPlugin(user["exec"], self._cluster, directory)
            return Credentials(plugin, rejection_pause=_PLUGIN_REJECTION_PAUSE)
        if "auth-provider" not in user:
            self._identity()
        return Credentials(self._identity)

    def _identity(self) -> Identity:
        self._load_auth_provider_token() or self._load_user_token() or self._load_user_pass_token()
        return Identity(getattr(self, "token", "").strip() or None, renew_at=monotonic() + REREAD_INTERVAL)


def _what_is_wrong(error: Exception) -> str:
    """The loader's and the parser's own messages quote the file, tokens and all, so pick from them."""
    if isinstance(error, Unauthorized):
        return str(error)
    if isinstance(error, OSError):
        return f"cannot read {error.filename} ({error.strerror}); check the path and its permissions"
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not valid YAML; correct it"
    if isinstance(error, ConfigException):
        if missing := re.match(r"File does not exist: (.{1,300})$", str(error)):
            return f"it names {missing[1]}, which does not exist; correct the path"
        if missing := re.search(r"(?:Expected key|object with name|missing key) '?([^\s']+)", str(error)):
            return f"{missing[1]!r} is missing; check it with `kubectl config view`"
    return "it is not a valid kubeconfig; check it with `kubectl config view`"


def _is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    return False


def _check_server(configuration: Any) -> None:
    try:
        url = urllib3.util.parse_url(configuration.host)
    except ValueError:
        url = urllib3.util.Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth:
        raise UsageError("the server must be a URL like https://host:6443")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if configuration.ssl_ca_cert:
            tls.load_verify_locations(configuration.ssl_ca_cert)
        if configuration.cert_file:
            tls.load_cert_chain(configuration.cert_file, configuration.key_file, password="")
    except OSError:
        raise UsageError(
            "its certificate authority, client certificate or key is not readable PEM; fetch it again"
        ) from None


def _choose_proxy(configuration: Any) -> None:
    """Settle the proxy once, so that requests, watches and websockets all take the same way."""
    proxy = configuration.proxy
    if not proxy:
        return
    if should_bypass_proxies(configuration.host, configuration.no_proxy or ""):
        configuration.no_proxy = "*"
        return
    try:
        url = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        if url.auth and url.scheme in ("http", "https"):  # urllib3 ignores a password in the URL
            configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=unquote(url.auth))
            url = url._replace(auth=None)
        configuration.proxy = url.url
        RESTClientObject(configuration)
    except ImportError:
        raise UsageError("a SOCKS proxy needs one more package: pip install PySocks") from None
    except ValueError:
        raise UsageError("proxy-url or HTTPS_PROXY must be a URL like http://host:3128") from None
