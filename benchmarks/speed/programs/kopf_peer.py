"""The token cleaner in Kopf, written for speed.

An event handler with asyncio timers makes one request a deleted token and none a waiting one. Kopf's change
handlers, timers and daemons would add retries, and with them annotations or a finalizer on every Secret.
"""

import asyncio
import json
import os
import ssl
from base64 import b64decode
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp
import kopf

_config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
_cluster, _token = _config["clusters"][0]["cluster"], _config["users"][0]["user"]["token"]
_timers: dict[str, asyncio.Task[None]] = {}


@kopf.on.login()
def login(**_: Any) -> kopf.ConnectionInfo:
    return kopf.ConnectionInfo(server=_cluster["server"], ca_data=_cluster["certificate-authority-data"], token=_token)


@kopf.on.startup()
async def configure(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    settings.posting.enabled = False
    settings.scanning.disabled = True
    tls = ssl.create_default_context(cadata=b64decode(_cluster["certificate-authority-data"]).decode())
    memo.session = aiohttp.ClientSession(
        _cluster["server"],
        connector=aiohttp.TCPConnector(ssl=tls, limit=16),
        headers={"Authorization": f"Bearer {_token}"},
    )


@kopf.on.event("v1", "secrets", field="type", value="bootstrap.kubernetes.io/token")
async def on_token(type: str | None, body: kopf.Body, name: str, namespace: str, memo: kopf.Memo, **_: Any) -> None:
    if timer := _timers.pop(name, None):
        timer.cancel()
    if type != "DELETED":
        expires = datetime.fromisoformat(b64decode(body["data"]["expiration"]).decode())
        path = f"/api/v1/namespaces/{namespace}/secrets/{name}"
        _timers[name] = asyncio.create_task(_delete_at(expires, memo.session, path, body["metadata"]["uid"]))


async def _delete_at(expires: datetime, session: aiohttp.ClientSession, path: str, uid: str) -> None:
    while (left := (expires - datetime.now(UTC)).total_seconds()) > 0:
        await asyncio.sleep(left)
    # Shielded, since the token's own DELETED event can come first, and cancelling would cost the connection.
    await asyncio.shield(_delete(session, path, uid))


async def _delete(session: aiohttp.ClientSession, path: str, uid: str) -> None:
    async with session.delete(path, json={"preconditions": {"uid": uid}}) as response:
        await response.read()
