"""What the tests of service-account-tokens share."""

import json
from base64 import b64decode, b64encode, urlsafe_b64decode
from contextlib import closing

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.api import Api
from tests.support.rbac import grant

NAME = "service-account-tokens"
TOKEN_TYPE = "kubernetes.io/service-account-token"
ACCOUNT_NAME = "kubernetes.io/service-account.name"
ACCOUNT_UID = "kubernetes.io/service-account.uid"


def grant_roles(servers, *, auto_generate=False):
    return grant(servers.cluster, "-c", NAME, "--set", f"{NAME}.auto-generate={auto_generate}")


class Tokens:
    """Runs the controller in the sandbox's namespace, with exactly the rights that `kuberq rbac` gives it."""

    def __init__(self, sandbox, roles):
        self.sandbox = sandbox
        self.cluster = sandbox._servers.cluster
        self.roles = roles

    def start(self, *, kubeconfig=None, auto_generate=False, **options):
        options = {"signing_key_file": self.cluster.service_account_key_file, "auto_generate": auto_generate} | options
        self.sandbox.run(
            NAME,
            options={f"{NAME}.{option}": value for option, value in options.items()},
            namespaces=[self.sandbox.namespace],
            kubeconfig=kubeconfig or self.roles.both,
        )

    def run(self, **options):
        self.start(**options)
        self.sandbox.settle()

    def flags(self, kubeconfig):
        """For a process that generates tokens."""
        options = {"signing-key-file": self.cluster.service_account_key_file, "auto-generate": "true", "lease": "3s"}
        return [
            *("-c", NAME, "-n", self.sandbox.namespace, "--redis-url", self.sandbox.redis_url),
            *("--kubeconfig", kubeconfig, "--set", "service-account-token-cleanup.lease=3s"),
            *(f"--set={NAME}.{option}={value}" for option, value in options.items()),
        ]

    def account(self, name="robot", **fields):
        return self.sandbox.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}, **fields})

    def secret(self, name="token", account="robot", uid=None, data=None, **fields):
        annotations = {ACCOUNT_NAME: account} | ({ACCOUNT_UID: uid} if uid else {})
        return self.sandbox.create(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "type": TOKEN_TYPE,
                "metadata": {"name": name, "annotations": annotations},
                "data": {key: b64encode(value.encode()).decode() for key, value in (data or {}).items()},
                **fields,
            }
        )

    def get(self, name="token"):
        return self.sandbox.get("v1", "Secret", name)

    def all(self):
        return self.sandbox.list("v1", "Secret")

    def listed(self, account="robot"):
        return [each["name"] for each in self.sandbox.get("v1", "ServiceAccount", account).get("secrets", [])]

    def requests(self):
        """Those about this test's objects, like "patch secrets", but for the watchers' and the 409s of a slow watch."""
        return [
            f"{event['verb']} {event['objectRef']['resource']}"
            for event in self.roles.requests()
            if event.get("objectRef", {}).get("namespace") == self.sandbox.namespace
            and event["verb"] not in ("list", "watch")
            and event["responseStatus"]["code"] != 409
        ]

    def user_of(self, token):
        with closing(Api(self.cluster, token)) as api:
            return api.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]


def contents(secret):
    return {key: b64decode(value).decode() for key, value in secret.get("data", {}).items()}


def header_and_claims(token):
    return [json.loads(urlsafe_b64decode(part + "==")) for part in token.split(".")[:2]]


def pem(key, format=PrivateFormat.PKCS8):
    return key.private_bytes(Encoding.PEM, format, NoEncryption())
