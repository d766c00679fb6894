from base64 import b64encode
from datetime import timedelta

import pytest

from tests.support.rbac import grant
from tests.support.wait import wait_for

TOKEN_TYPE = "bootstrap.kubernetes.io/token"
PAST = "2020-01-02T03:04:05Z"

STAY = [
    None,
    "",
    "2130-01-02T03:04:05Z",
    "2130-01-02T3:04:05Z",
    "2130-01-02T03:04:05.123456789012Z",
    "2130-01-02T03:04:05,5Z",
    "2130-01-02T03:04:05-00:00",
    "2130-01-02T03:04:05+24:00",
    "2130-01-02T03:04:05+01:60",
    "2128-02-29T00:00:00Z",
    "9999-12-31T23:59:59.999999999-24:60",
]
GO = [
    PAST,
    "0000-02-29T00:00:00+24:00",
    "0001-01-01T00:00:00Z",
    "2130-01-02T03:04:05",
    "2130-01-02",
    "2130-01-02T03:04Z",
    "2130-01-02 03:04:05Z",
    "2130-01-02t03:04:05Z",
    "2130-01-02T03:04:05z",
    "2130-01-02T03:04:05+0100",
    "2130-01-02T03:04:05+01",
    "2130-01-02T03:04:05+25:00",
    "2130-01-02T03:04:05+01:61",
    "2130-01-02T03:04:60Z",
    "2130-01-02T03:4:05Z",
    "2130-01-02T24:00:00Z",
    "2130-02-30T03:04:05Z",
    "2100-02-29T00:00:00Z",
    "2130-00-02T03:04:05Z",
    "2130-1-02T03:04:05Z",
    "2130-01-2T03:04:05Z",
    "2130-01-02T03:04:05.Z",
    "21300102T030405Z",
    "12130-01-02T03:04:05Z",
    "2130-01-0\N{ARABIC-INDIC DIGIT TWO}T03:04:05Z",
    " 2130-01-02T03:04:05Z",
    "2130-01-02T03:04:05Z ",
    "2130-01-02T03:04:05Z\n",
    "5049000000",
    " ",
]


def expiring(expiration):
    text = expiration if isinstance(expiration, str) else expiration.isoformat()
    return {"data": {"expiration": b64encode(text.encode()).decode()}}


def token(name, expiration, type=TOKEN_TYPE, **metadata):
    data = {} if expiration is None else expiring(expiration)
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **metadata}, "type": type, **data}


def names(sandbox, namespace=None):
    return {secret.name for secret in sandbox.list("v1", "Secret", namespace=namespace)}


def run(sandbox, **arguments):
    sandbox.run("token-cleaner", options={"token-cleaner.namespace": sandbox.namespace}, **arguments)
    sandbox.settle()


def test_the_same_tokens_survive_as_under_kube_controller_manager(sandbox):
    def in_zone(hours, offset):
        return f"{sandbox.now() + timedelta(hours=hours):%Y-%m-%dT%H:%M:%S}{offset}"

    stay, go = [*STAY, in_zone(-1, "-02:00")], [*GO, in_zone(1, "+02:00")]
    cases = {f"case-{number}": expiration for number, expiration in enumerate(stay + go)}
    for namespace in (sandbox.namespace, "kube-system"):
        for name, expiration in cases.items():
            sandbox.create(token(name, expiration, namespace=namespace))

    run(sandbox)
    with sandbox._servers.cluster.controller_manager("token-cleaner-controller"):
        # It has one worker, so once a token made after its list has gone, it has seen every case.
        for name in ("listed", "last"):
            sandbox.create(token(name, PAST, namespace="kube-system"))
            wait_for(lambda name=name: name not in names(sandbox, "kube-system"), timeout=90)

    ours, theirs = ({cases[name] for name in names(sandbox, each) & set(cases)} for each in (None, "kube-system"))
    assert ours == theirs == set(stay)


def test_by_default_only_the_bootstrap_tokens_of_kube_system_are_cleaned(sandbox):
    sandbox.create(token("expired", PAST, namespace="kube-system"))
    sandbox.create(token("opaque", PAST, type="Opaque", namespace="kube-system"))
    sandbox.create(token("elsewhere", PAST))
    sandbox.run("token-cleaner")
    sandbox.settle()
    assert names(sandbox, "kube-system") & {"expired", "opaque"} == {"opaque"}
    assert names(sandbox) == {"elsewhere"}


def test_a_token_goes_when_it_expires_and_not_before(sandbox):
    sandbox.create(token("a", sandbox.now() + timedelta(hours=1)))
    run(sandbox)
    sandbox.advance("58m")
    assert (names(sandbox), sandbox.runs()) == ({"a"}, 1)
    sandbox.advance("2m")
    assert names(sandbox) == set()


def test_an_edit_moves_or_drops_the_timer(sandbox):
    now = sandbox.now()
    tokens = {name: sandbox.create(token(name, now + timedelta(hours=2))) for name in ("sooner", "later", "never")}
    run(sandbox)
    sandbox.patch(tokens["sooner"], expiring(now + timedelta(hours=1)))
    sandbox.patch(tokens["later"], expiring(now + timedelta(hours=3)))
    sandbox.patch(tokens["never"], {"data": None})
    for left in ({"later", "never"}, {"later", "never"}, {"never"}):
        sandbox.advance("1h")
        assert names(sandbox) == left
    assert {sandbox.state(each.key).state for each in tokens.values()} == {"idle"}


def test_deleting_for_an_unreadable_date_says_why_without_quoting_it(sandbox, caplog):
    sandbox.create(token("a", "abcdef.0123456789abcdef"))
    run(sandbox)
    assert names(sandbox) == set()
    assert "deleting the token, because its expiration is not an RFC 3339 time" in caplog.text
    assert "0123456789abcdef" not in caplog.text


def test_a_token_held_by_a_finalizer_is_deleted_once(sandbox, proxy):
    sandbox.create(token("a", PAST, finalizers=["example.com/hold"]))
    run(sandbox, kubeconfig=proxy.kubeconfig)
    assert sandbox.get("v1", "Secret", "a").deleting
    assert len(proxy.seen("DELETE")) == 1


def test_a_failed_delete_is_retried(sandbox, proxy):
    sandbox.create(token("a", PAST))
    proxy.respond("DELETE", 500, {"kind": "Status", "code": 500, "reason": "InternalError"}, times=3)
    run(sandbox, kubeconfig=proxy.kubeconfig)
    assert (names(sandbox), len(proxy.seen("DELETE"))) == (set(), 4)


@pytest.mark.parametrize("how", ["extended", "replaced", "only-relabelled"])
def test_a_token_that_changes_while_its_delete_is_on_the_way_is_looked_at_again(sandbox, proxy, how):
    expired, later = sandbox.create(token("a", PAST)), sandbox.now() + timedelta(hours=1)

    def change(request):
        if how == "replaced":
            sandbox.delete(expired)
            sandbox.create(token("a", later))
        else:
            sandbox.patch(expired, expiring(later) if how == "extended" else {"metadata": {"labels": {"a": "b"}}})

    race = proxy.before("DELETE", change)
    run(sandbox, kubeconfig=proxy.kubeconfig)
    assert (race.hits, names(sandbox)) == (1, set() if how == "only-relabelled" else {"a"})
    sandbox.advance("1h")
    assert names(sandbox) == set()


def test_it_needs_no_more_than_its_own_roles(sandbox):
    granted = grant(
        sandbox._servers.cluster, "-c", "token-cleaner", "--set", f"token-cleaner.namespace={sandbox.namespace}"
    )
    sandbox.create(token("expired", PAST))
    sandbox.create(token("waiting", sandbox.now() + timedelta(hours=1)))
    run(sandbox, kubeconfig=granted.both)
    assert names(sandbox) == {"waiting"}
    sandbox.advance("1h")
    assert (names(sandbox), granted.refused()) == (set(), [])
