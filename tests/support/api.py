"""An admin's REST client that shares no code with the client under test."""

import json
from urllib.parse import urlencode

import urllib3

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(Exception):
    def __init__(self, method, path, status, body):
        super().__init__(f"{method} {path}: {status} {body}")
        self.status = status
        self.body = body


class Api:
    """Objects by URL path. Keyword arguments become the query: `api.list(path, labelSelector="a=b")`."""

    def __init__(self, cluster, token=None):
        self._server = cluster.server
        self._authorization = {"Authorization": f"Bearer {token or cluster.token}"}
        self._pool = urllib3.PoolManager(ca_certs=str(cluster.ca_file), maxsize=16, retries=False, timeout=60)

    def close(self):
        self._pool.clear()

    def get(self, path, **query):
        return self.request("GET", path, **query)

    def find(self, path):
        """The object, or None if there is none."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, path, **query):
        """The collection's items."""
        return self.get(path, **query)["items"]

    def create(self, path, body, **query):
        return self.request("POST", path, body, **query)

    def replace(self, path, body, **query):
        return self.request("PUT", path, body, **query)

    def patch(self, path, body, type="merge", **query):
        return self.request("PATCH", path, body, content_type=PATCH_TYPES[type], **query)

    def delete(self, path, body=None, **query):
        return self.request("DELETE", path, body, **query)

    def request(self, method, path, body=None, content_type="application/json", **query):
        if query:
            path += ("&" if "?" in path else "?") + urlencode(query)
        response = self._pool.request(
            method,
            self._server + path,
            body=None if body is None else json.dumps(body),
            headers={**self._authorization, "Content-Type": content_type},
        )
        if response.status >= 400:
            raise ApiError(method, path, response.status, response.data.decode(errors="replace"))
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        return response.json() if is_json else response.data.decode()
