"""Which objects a run may own, and which it may apply to."""

from typing import TYPE_CHECKING

from kuberq._api.object import Object
from kuberq._api.results import OwnershipError
from kuberq._json import Json

if TYPE_CHECKING:
    from .run import Run


def with_owner(run: "Run", metadata: Json, child: str, namespace: str | None) -> Json:
    """`metadata`, with the run's object as its controlling owner."""
    owner, (api_version, kind) = run.subject, run.host.plan.primary.kind
    if not owner.exists:
        raise OwnershipError(f"{kind} {run.claim.key} is gone, so it cannot own {child}; pass owned=False")
    if owner.namespace is not None and namespace != owner.namespace:
        raise OwnershipError(
            f"{kind} {run.claim.key} cannot own {child}, since ownership does not reach outside a namespace; "
            "pass owned=False, and clean up in a finalizer"
        )
    reference = {
        "apiVersion": api_version,
        "kind": kind,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    others = [other for other in metadata.get("ownerReferences") or () if other.get("uid") != owner.uid]
    return {**metadata, "ownerReferences": [*others, reference]}


def check_may_apply(run: "Run", existing: Object, *, adopt: bool) -> None:
    """An object is ours if the run's object controls it, or if nothing does and this controller applied it."""
    described = f"{existing.kind} {existing.key}"
    references = existing.metadata.get("ownerReferences") or ()
    if controller := next((reference for reference in references if reference.get("controller")), None):
        is_namesake = (controller["kind"], controller["name"]) == (
            run.host.plan.primary.kind[1],
            run.subject.name,
        )
        if controller["uid"] == run.subject.uid or (adopt and is_namesake):
            return
        if is_namesake:
            raise OwnershipError(
                f"{described} belongs to an earlier {controller['kind']} of the same name; "
                "it will be garbage-collected, or pass adopt=True to take it over"
            )
        raise OwnershipError(f"{described} is controlled by {controller['kind']} {controller['name']}")
    applied_by_us = any(
        (entry.get("manager"), entry.get("operation")) == (run.host.field_manager, "Apply")
        for entry in existing.metadata.get("managedFields") or ()
    )
    if not (applied_by_us or adopt):
        raise OwnershipError(f"{described} exists and is not ours; delete it, or pass adopt=True to take it over")
