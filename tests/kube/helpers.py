import json

DEFAULT_NAMESPACE = "/api/v1/namespaces/default"
# With no version, the server first waits seconds for its watch cache to catch up with etcd.
WATCH = {"watch": "true", "resourceVersion": "0"}
MERGE_PATCH = "application/merge-patch+json"


class LeaseLost(Exception):
    pass


def guard_until(condition):
    def guard():
        if condition():
            raise LeaseLost

    return guard


def whoami(client):
    review = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={})
    return review["status"]["userInfo"]["username"]


def token_of(cluster, user):
    return json.loads(cluster.kubeconfig_as(user).read_text())["users"][0]["user"]["token"]


def config_maps(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


def named(name, **fields):
    return {"metadata": {"name": name}, **fields}


def write_kubeconfig(path, cluster, user=None, **cluster_fields):
    """The cluster's kubeconfig with another `user` entry, or other fields in its cluster entry."""
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"].update({k.replace("_", "-"): v for k, v in cluster_fields.items()})
    if user is not None:
        config["users"][0]["user"] = user
    path.write_text(json.dumps(config))
    return str(path)
