"""Running roles outlive the token that they started with."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.wait import wait_for
from tests.watchers.rig import Collection, status

EXEC_API = "client.authentication.k8s.io/v1"
USERS = {
    "file": {"tokenFile": "token"},
    "plugin": {"exec": {"apiVersion": EXEC_API, "command": "sh", "args": ["-c", "echo >>runs; cat reply"]}},
}


def issue(folder, token):
    ends = (datetime.now(UTC) + timedelta(minutes=3)).isoformat()
    reply = {"apiVersion": EXEC_API, "status": {"token": token, "expirationTimestamp": ends}}
    for name, text in (("token", token), ("reply", json.dumps(reply))):
        (folder / "next").write_text(text)
        (folder / "next").replace(folder / name)


@pytest.mark.parametrize("source", USERS)
def test_the_watcher_and_the_worker_carry_on_with_the_next_token(
    api, proxy, spawn, redis_url, namespace, tmp_path, source
):
    config = json.loads(proxy.kubeconfig.read_text())
    config["users"][0]["user"] = USERS[source]
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    secrets = Collection(api, namespace, "secrets")

    def clean_five_tokens():
        for name in "abcde":
            secrets.create(name, type="bootstrap.kubernetes.io/token", stringData={"expiration": "expired"})
        wait_for(lambda: not api.list(secrets.path), timeout=60)

    issue(tmp_path, "first")
    flags = ("-c", "token-cleaner", "--set", f"token-cleaner.namespace={namespace}", "--redis-url", redis_url)
    for role in ("watcher", "worker"):
        spawn(role, *flags, "--kubeconfig", tmp_path / "kubeconfig", cwd=tmp_path)
    clean_five_tokens()

    issue(tmp_path, "second")
    revoked = proxy.respond(
        lambda request: request.headers["Authorization"] != "Bearer second",
        401,
        status(401, "Unauthorized"),
        times=None,
    )
    wait_for(proxy.open_watches)
    proxy.close_watches()
    clean_five_tokens()
    assert revoked.hits >= 2
    if source == "plugin":
        assert len((tmp_path / "runs").read_text()) == 4  # once for each process and token
