"""Requests, Secrets and OpenShift objects for the credentials-request tests."""

from base64 import b64decode
from pathlib import Path

CRD = Path(__file__).parents[2] / "deploy/crds/credentialsrequests.yaml"
REQUEST = ("cloudcredential.openshift.io/v1", "CredentialsRequest")
MARK = "cloudcredential.openshift.io/credentials-request"
FINALIZER = "cloudcredential.openshift.io/deprovision"
ARN = "arn:aws:iam::123456789012:role/registry"
AWS = {"kind": "AWSProviderSpec", "stsIAMRoleARN": ARN}


class Requests:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        sandbox.install_crds(CRD)

    def run(self, *, kubeconfig=None, **options):
        options = {"namespace": self.sandbox.namespace, "platform": "aws", "mode": "short-lived", **options}
        named = {f"credentials-request.{name}": value for name, value in options.items()}
        self.sandbox.run("credentials-request", options=named, kubeconfig=kubeconfig)

    def create(self, *arguments, **keywords):
        request = self.submit(*arguments, **keywords)
        self.sandbox.settle(allow_failures=True)
        return request

    def submit(self, provider=AWS, *, name="registry", secret="creds", target_namespace=None, namespace=None, **spec):
        reference = {"namespace": target_namespace or self.sandbox.namespace, "name": secret}
        return self.sandbox.create(
            {
                "apiVersion": REQUEST[0],
                "kind": REQUEST[1],
                "metadata": {"name": name, "namespace": namespace or self.sandbox.namespace},
                "spec": {"secretRef": reference, "providerSpec": provider, **spec},
            }
        )

    def get(self, name="registry"):
        return self.sandbox.get(*REQUEST, name)

    def conditions(self, name="registry"):
        return {each["type"]: each for each in self.get(name).status.get("conditions", [])}

    def secret(self, name="creds", namespace=None):
        return self.sandbox.get("v1", "Secret", name, namespace=namespace)

    def data(self, name="creds", namespace=None):
        return {key: b64decode(value).decode() for key, value in self.secret(name, namespace).get("data", {}).items()}

    def make_secret(self, data, *, name="creds", fields=None, **metadata):
        manifest = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **metadata}, "stringData": data}
        return self.sandbox.create(manifest | (fields or {}))

    def writes(self, name="registry"):
        """Those that reached the request after its creation, by the audit log."""
        return sum(
            event["verb"] in ("patch", "update")
            and event["objectRef"].get("resource") == "credentialsrequests"
            and (event["objectRef"].get("namespace"), event["objectRef"].get("name")) == (self.sandbox.namespace, name)
            for event in self.sandbox._servers.cluster.audit_events()
            if "objectRef" in event
        )

    def openshift(self, api_version, kind, **fields):
        group, plural = api_version.split("/")[0], f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        self.sandbox.install_crds(crd | {"metadata": {"name": f"{plural}.{group}"}})
        return self.sandbox.apply({"apiVersion": api_version, "kind": kind, "metadata": {"name": "cluster"}, **fields})
