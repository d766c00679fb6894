"""The target Secret: what must change in it, and how much of it is ours."""

from base64 import b64encode
from typing import Any

from kuberq import Object

from ._credentials import Data

MARK = "cloudcredential.openshift.io/credentials-request"  # a label, and an annotation that names the request
AWS_POLICY = "cloudcredential.openshift.io/aws-policy-last-applied"

_FIELD_MANAGER = "kuberq/credentials-request"


def changes(secret: Object | None, data: Data | None, annotations: dict[str, str]) -> dict[str, Any]:
    """A merge patch, empty if all is well. Others' keys, labels and annotations stay."""
    secret = secret or Object({})
    # What we wrote in another mode, such as the root's keys, must not linger.
    wanted: dict[str, str | None] = dict.fromkeys(keys_we_wrote(secret))
    wanted |= {key: b64encode(value).decode() for key, value in (data or {}).items()}
    metadata = {
        "labels": _differing({MARK: "true"}, secret.labels),
        "annotations": _differing(annotations, secret.annotations),
    }
    return _non_empty({"metadata": _non_empty(metadata), "data": _differing(wanted, secret.get("data") or {})})


def keys_we_wrote(secret: Object) -> set[str]:
    """By the server's own record of who last changed each field."""
    return {
        field.removeprefix("f:")
        for entry in secret.metadata.get("managedFields") or ()
        if entry.get("manager") == _FIELD_MANAGER
        for field in entry.get("fieldsV1", {}).get("f:data", {})
        if field.startswith("f:")
    }


def withdrawal(secret: Object) -> dict[str, Any]:
    """A merge patch that takes out all that we put in."""
    metadata = {"labels": {MARK: None}, "annotations": {MARK: None, AWS_POLICY: None}}
    return _non_empty({"metadata": metadata, "data": dict.fromkeys(keys_we_wrote(secret))})


def _differing(wanted: dict[str, Any], present: dict[str, str]) -> dict[str, Any]:
    return {name: value for name, value in wanted.items() if present.get(name) != value}


def _non_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
