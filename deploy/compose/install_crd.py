"""Waits for the API server and installs the Widget CRD. The roles start once this has exited."""

import sys
import time
from pathlib import Path

import urllib3

CRD = Path(__file__).with_name("widgets-crd.yaml")
CRD_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.load.example.com"
PATIENCE = 180

token = Path("/credentials/tokens.csv").read_text().partition(",")[0]
api = urllib3.HTTPSConnectionPool(
    "kube-apiserver",
    6443,
    ca_certs="/credentials/ca.crt",
    server_hostname="localhost",
    headers={"Authorization": f"Bearer {token}", "Content-Type": "application/apply-patch+yaml"},
    retries=False,
    timeout=10,
)


def insist(method: str, path: str, body: bytes | None = None) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            response = api.request(method, path, body=body)
            if response.status < 300:
                return
            problem = f"{response.status} {response.data.decode()}"
        except urllib3.exceptions.HTTPError as error:
            problem = str(error)
        if time.monotonic() > deadline:
            sys.exit(f"{method} {path} still fails after {PATIENCE} s; see kube-apiserver's log: {problem}")
        time.sleep(0.25)


insist("GET", "/readyz")
insist("PATCH", f"{CRD_PATH}?fieldManager=compose", CRD.read_bytes())
insist("GET", "/apis/load.example.com/v1/widgets?limit=1")
print("The API server is ready and serves Widgets.")
