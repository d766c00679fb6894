"""A token Secret's sync: delete it once its account is gone, and unlist it once it is gone itself."""

from kuberq import Context, Controller, Indexed, Object, Requeue

from ._secrets import OWNER_FIELDS, TOKEN_TYPE, account_key, account_name, belongs, is_listed, references

service_account_token_cleanup = Controller(
    "service-account-token-cleanup",
    "v1",
    "Secret",
    fields={"type": TOKEN_TYPE},
    changes=OWNER_FIELDS,
    keep=OWNER_FIELDS,
    metadata_only=True,
    status=False,
)
service_account_token_cleanup.uses("v1", "Secret", "get", "delete")
service_account_token_cleanup.uses("v1", "ServiceAccount", "get", "patch")
service_account_token_cleanup.index("account")(account_key)


@service_account_token_cleanup.watches(
    "v1", "ServiceAccount", changes="metadata.uid", keep="metadata.uid", metadata_only=True
)
def _tokens_of(account: Object) -> Indexed:
    return Indexed("account", account.key)


@service_account_token_cleanup.sync
def _delete_if_orphaned(secret: Object, ctx: Context) -> Requeue | None:
    if secret.deleting:
        return None
    name = account_name(secret)
    if name and belongs(secret, ctx.get_cached("v1", "ServiceAccount", name)):
        return None
    if name and belongs(secret, ctx.get("v1", "ServiceAccount", name)):
        # The cache is behind. Should it catch up by a list, it may never hear of an account that came and went.
        return Requeue(after=10)
    ctx.delete(secret)
    return None


@service_account_token_cleanup.on_gone
def _unlist(secret: Object, ctx: Context) -> None:
    name = account_name(secret)
    account = ctx.get("v1", "ServiceAccount", name) if name else None
    if account is None or not belongs(secret, account) or not is_listed(secret, account):
        return
    if ctx.get("v1", "Secret", secret.name) is None:  # or else it was made anew, and the reference is to that one
        ctx.patch(account, {"secrets": [each for each in references(account) if each.get("name") != secret.name]})
