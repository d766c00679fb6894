import json

import pytest
import redis

from tests.controllers.credentials import ARN, AWS, FINALIZER, MARK, REQUEST, Requests
from tests.support.rbac import grant
from tests.support.wait import wait_for

AUDIENCE = "//iam.googleapis.com/projects/42/locations/global/workloadIdentityPools/pool/providers/oidc"
GCP = {"kind": "GCPProviderSpec", "serviceAccountEmail": "registry@project.iam.example", "audience": AUDIENCE}
AZURE = {
    "kind": "AzureProviderSpec",
    "azureClientID": "client",
    "azureTenantID": "tenant",
    "azureSubscriptionID": "subscription",
    "azureRegion": "westeurope",
}
AWS_FILE = (
    f"[default]\nsts_regional_endpoints = regional\nrole_arn = {ARN}\n"
    "web_identity_token_file = /var/run/secrets/kubernetes.io/serviceaccount/token"
)
AWS_ROOT = {"aws_access_key_id": "AKIAEXAMPLE", "aws_secret_access_key": "very-secret-key"}
MODE = "cloudcredential.openshift.io/mode"
FAILURE = "CredentialsProvisionFailure"


@pytest.fixture
def requests(sandbox):
    return Requests(sandbox)


def aws_root(requests, mode="passthrough"):
    annotations = {MODE: mode} if mode else {}
    return requests.make_secret(AWS_ROOT, name="aws-creds", namespace="kube-system", annotations=annotations)


# The failure that it came from: the short-lived path bumped lastSyncTimestamp in a loop.


@pytest.mark.parametrize(
    ("provider", "foreign_secret", "provisioned"),
    [
        pytest.param(AWS, None, True, id="plain"),
        pytest.param(AWS, {}, True, id="someone else's Secret"),
        pytest.param({"kind": "AWSProviderSpec"}, {}, True, id="someone else's Secret, no role"),
        pytest.param({"kind": "AWSProviderSpec"}, None, True, id="no Secret needed"),
        pytest.param(AWS | {"stsIAMRoleARN": 7}, None, False, id="bad spec"),
        pytest.param(AWS, {"immutable": True}, False, id="the write keeps failing"),
    ],
)
def test_a_request_is_written_twice_and_then_left_alone(requests, sandbox, provider, foreign_secret, provisioned):
    if foreign_secret is not None:
        requests.make_secret({"theirs": "x"}, fields=foreign_secret)
    requests.run(resync="5m")
    requests.create(provider)
    first, runs = requests.get(), sandbox.runs()

    sandbox.advance("59m", allow_failures=True)
    requests.run()
    sandbox.settle(allow_failures=True)

    assert first.status["provisioned"] is provisioned
    assert sandbox.runs() > runs + 10
    assert requests.get() == first
    assert requests.writes() == 2


def test_the_timestamp_moves_once_a_period(requests, sandbox):
    requests.run(sync_period="10m")
    requests.create()
    before = requests.get().status["lastSyncTimestamp"]
    sandbox.advance("35m")
    assert requests.get().status["lastSyncTimestamp"] > before
    assert requests.writes() == 2 + 3


# Short-lived credentials


def test_aws_gets_a_credentials_file_a_label_a_finalizer_and_a_status(requests):
    requests.run()
    key = requests.create().key
    request, secret = requests.get(), requests.secret()
    assert requests.data() == {"credentials": AWS_FILE}
    assert (secret["type"], secret.labels, secret.annotations) == ("Opaque", {MARK: "true"}, {MARK: key})
    assert "ownerReferences" not in secret.metadata
    assert request.metadata["finalizers"] == [FINALIZER]
    assert request.status == {
        "provisioned": True,
        "lastSyncGeneration": 1,
        "lastSyncTimestamp": request.status["lastSyncTimestamp"],
    }


def test_gcp_gets_an_external_account(requests):
    requests.run(platform="gcp")
    requests.create(GCP, cloudTokenPath='/token "quoted"')
    account = {
        "type": "external_account",
        "audience": AUDIENCE,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "service_account_impersonation_url": "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"
        "registry@project.iam.example:generateAccessToken",
        "credential_source": {"file": '/token "quoted"', "format": {"type": "text"}},
    }
    assert requests.data() == {"service_account.json": json.dumps(account, indent=2)}


def test_azure_gets_its_identity_and_token_path(requests):
    requests.run(platform="azure")
    requests.create(AZURE)
    assert requests.data() == {
        "azure_client_id": "client",
        "azure_tenant_id": "tenant",
        "azure_subscription_id": "subscription",
        "azure_region": "westeurope",
        "azure_federated_token_file": "/var/run/secrets/openshift/serviceaccount/token",
    }


@pytest.mark.parametrize(
    ("platform", "good", "bad", "spec", "complaint"),
    [
        ("aws", AWS, AWS | {"stsIAMRoleARN": f"{ARN}\ncredential_process = x"}, {}, "stsIAMRoleARN must be one line"),
        ("aws", AWS, AWS | {"stsIAMRoleARN": f"{ARN}\u2028x"}, {}, "stsIAMRoleARN must be one line"),
        ("aws", AWS, AWS, {"cloudTokenPath": "/token\r[other]"}, "cloudTokenPath must be one line"),
        ("aws", AWS, {"stsIAMRoleARN": ARN}, {}, "cannot be decoded"),
        ("aws", AWS, AWS, {"secret": "../x"}, "secretRef needs a legal"),
        ("gcp", GCP, GCP | {"audience": "nonsense"}, {}, "audience must be"),
        ("gcp", GCP, GCP | {"serviceAccountEmail": "a/../b?c"}, {}, "not an e-mail address"),
        ("azure", AZURE, AZURE | {"azureRegion": ""}, {}, "azureRegion must be set"),
    ],
)
def test_a_bad_request_is_told_why_and_holds_up_no_other(requests, sandbox, platform, good, bad, spec, complaint):
    requests.run(platform=platform)
    request = requests.create(bad, **spec)
    requests.create(good, name="other", secret="other")
    assert requests.secret() is None
    assert complaint in requests.conditions()[FAILURE]["message"]
    assert [complaint in event["message"] for event in sandbox.events(request)] == [True]
    assert requests.get("other").status["provisioned"]


def test_mending_a_request_turns_its_condition_false(requests, sandbox):
    requests.run(platform="azure")
    request = requests.create(AZURE | {"azureRegion": ""})
    sandbox.patch(request, {"spec": {"providerSpec": AZURE}})
    sandbox.settle()
    condition = requests.conditions()[FAILURE]
    assert (condition["status"], condition["reason"]) == ("False", "CredentialsProvisionSuccess")
    assert requests.get().status["lastSyncGeneration"] == 2


# The target


def test_an_edited_unlabelled_or_deleted_target_is_repaired_at_once(requests, sandbox):
    requests.run()
    requests.create()
    for damage in (
        {"stringData": {"credentials": "edited"}},
        {"metadata": {"labels": None, "annotations": None}},
        None,
    ):
        sandbox.patch(requests.secret(), damage) if damage else sandbox.delete(requests.secret())
        sandbox.settle()
        assert requests.data() == {"credentials": AWS_FILE}
        assert requests.secret().labels == {MARK: "true"}


def test_a_request_waits_for_its_namespace(requests, sandbox):
    later = f"{sandbox.namespace}-later"
    requests.run()
    requests.create(target_namespace=later)
    assert requests.conditions()["MissingTargetNamespace"]["status"] == "True"
    sandbox.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": later}})
    sandbox.settle()
    assert requests.conditions()["MissingTargetNamespace"]["reason"] == "NamespaceExists"
    assert requests.data(namespace=later) == {"credentials": AWS_FILE}


def test_deleting_a_request_deletes_its_secret(requests, sandbox):
    requests.run()
    sandbox.delete(requests.create())
    sandbox.settle()
    assert (requests.get(), requests.secret()) == (None, None)


@pytest.mark.parametrize(
    ("provider", "theirs"),
    [(AWS, {"theirs": "x"}), (AWS, {"credentials": AWS_FILE}), ({"kind": "AWSProviderSpec"}, {"credentials": "x"})],
)
def test_data_that_we_did_not_write_outlives_the_request(requests, sandbox, provider, theirs):
    requests.make_secret(theirs, labels={"team": "a"})
    requests.run()
    request = requests.create(provider)
    assert requests.secret().labels == {"team": "a", MARK: "true"}
    sandbox.delete(request)
    sandbox.settle()
    assert requests.get() is None
    assert (requests.data(), requests.secret().labels) == (theirs, {"team": "a"})


def test_a_second_request_for_one_secret_neither_fights_for_it_nor_deletes_it(requests, sandbox):
    requests.run()
    first = requests.create()
    secret = requests.secret()
    second = requests.create(AWS | {"stsIAMRoleARN": "another"}, name="second")
    assert f"belongs to the request {first.key}" in requests.conditions("second")[FAILURE]["message"]
    sandbox.delete(second)
    sandbox.settle()
    assert requests.get("second") is None
    assert requests.secret() == secret


@pytest.mark.parametrize("moves", [False, True])
def test_a_secret_passes_to_the_second_request_once_the_first_is_gone_or_aims_elsewhere(requests, sandbox, moves):
    requests.run()
    first = requests.create()
    requests.create(AWS | {"stsIAMRoleARN": "another"}, name="second")
    sandbox.patch(first, {"spec": {"secretRef": {"name": "elsewhere"}}}) if moves else sandbox.delete(first)
    sandbox.settle()
    assert "role_arn = another" in requests.data()["credentials"]


# Which requests are served


def test_a_request_in_another_namespace_is_not_served(requests):
    requests.run()
    requests.create(namespace="default")
    assert requests.secret() is None


def test_a_request_for_another_platform_is_ignored_without_a_finalizer(requests):
    requests.run()
    requests.create(GCP)
    assert requests.conditions()["Ignored"]["reason"] == "InfrastructureMismatch"
    assert "finalizers" not in requests.get().metadata


def test_manual_mode_writes_nothing_not_even_to_let_a_request_go(requests, sandbox):
    requests.run()
    old = requests.create(name="old", secret="old")
    requests.run(mode="manual")
    requests.create()
    sandbox.delete(old)
    sandbox.settle()
    assert (requests.writes(), requests.secret()) == (0, None)
    assert requests.get("old").metadata["finalizers"] == [FINALIZER]


# Passthrough


def test_aws_passthrough_copies_the_root_keys_and_follows_their_rotation(requests, sandbox, caplog):
    caplog.set_level("DEBUG", "kuberq")
    root = aws_root(requests)
    requests.run(mode="passthrough")
    requests.create()
    file = "[default]\naws_access_key_id = AKIAEXAMPLE\naws_secret_access_key = very-secret-key"
    assert requests.data() == AWS_ROOT | {"credentials": file}
    assert requests.secret().annotations["cloudcredential.openshift.io/aws-policy-last-applied"] == ""

    root = sandbox.patch(root, {"stringData": {"aws_access_key_id": "AKIAROTATED"}})
    sandbox.settle()
    assert requests.data()["aws_access_key_id"] == "AKIAROTATED"
    assert requests.get().status["lastSyncCloudCredsSecretResourceVersion"] == root.resource_version

    with redis.Redis.from_url(sandbox.redis_url) as store:
        stored = repr([store.hgetall(key) for key in store.scan_iter(_type="hash")])
    for form in ("very-secret-key", root["data"]["aws_secret_access_key"]):
        assert form not in stored + caplog.text


@pytest.mark.parametrize(
    ("platform", "name", "provider", "keys"),
    [
        ("gcp", "gcp-credentials", GCP, "service_account.json"),
        (
            "azure",
            "azure-credentials",
            AZURE,
            "azure_client_id azure_client_secret azure_region azure_resourcegroup azure_resource_prefix "
            "azure_subscription_id azure_tenant_id",
        ),
    ],
)
def test_gcp_and_azure_passthrough_copy_only_their_keys(requests, platform, name, provider, keys):
    data = {key: f"{key} value\n" for key in keys.split()}
    requests.make_secret(data | {"unrelated": "x"}, name=name, namespace="kube-system")
    requests.run(platform=platform, mode="passthrough")
    requests.create(provider)
    assert requests.data() == data


@pytest.mark.parametrize(
    ("mode", "condition", "complaint"),
    [
        ("mint", FAILURE, "mint mode is unsupported"),
        ("insufficient", "InsufficientCloudCreds", "insufficient"),
        ("other", FAILURE, "needs the annotation"),
    ],
)
def test_a_root_secret_that_is_not_for_passthrough_is_not_copied(requests, mode, condition, complaint):
    aws_root(requests, mode)
    requests.run(mode="passthrough")
    requests.create()
    assert complaint in requests.conditions()[condition]["message"]
    assert requests.secret() is None


def test_a_missing_root_secret_is_waited_for(requests, sandbox):
    requests.run(mode="passthrough")
    requests.create()
    assert "kube-system/aws-creds does not exist" in requests.conditions()[FAILURE]["message"]
    aws_root(requests)
    sandbox.settle()
    assert requests.get().status["provisioned"]


# Options from OpenShift's objects


def test_a_plain_cluster_without_options_says_which_to_set(requests, sandbox):
    requests.run(mode=None, platform=None)
    request = requests.create()
    assert "--set credentials-request.mode" in sandbox.state(request.key).error


def test_openshift_objects_choose_the_mode_and_a_change_takes_effect_at_once(requests, sandbox):
    aws_root(requests)
    infrastructure = requests.openshift("config.openshift.io/v1", "Infrastructure", status={"platform": "AWS"})
    config = requests.openshift("operator.openshift.io/v1", "CloudCredential", spec={"credentialsMode": "Mint"})
    requests.openshift("config.openshift.io/v1", "Authentication", spec={"serviceAccountIssuer": "https://issuer"})
    requests.run(mode=None, platform=None)
    requests.create()
    assert "mint mode is unsupported" in requests.conditions()[FAILURE]["message"]

    sandbox.patch(config, {"spec": {"credentialsMode": ""}})
    sandbox.settle()
    assert requests.data().keys() == {*AWS_ROOT, "credentials"}

    legacy = {"metadata": {"name": "cloud-credential-operator-config"}, "data": {"disabled": "true"}}
    sandbox.create({"apiVersion": "v1", "kind": "ConfigMap", **legacy})
    sandbox.settle()
    assert requests.data() == {"credentials": AWS_FILE}  # and the root's keys are gone

    infrastructure = sandbox.patch(infrastructure, {"metadata": {"labels": {"changed": "yes"}}})
    sandbox.settle()
    assert requests.get().status["lastSyncInfrastructureResourceVersion"] == infrastructure.resource_version


def test_gcp_uses_the_universe_domain_of_the_infrastructure(requests):
    status = {"platformStatus": {"type": "GCP", "gcp": {"universeDomain": "cloud.example"}}}
    requests.openshift("config.openshift.io/v1", "Infrastructure", status=status)
    requests.run(platform=None)
    requests.create(GCP)
    account = json.loads(requests.data()["service_account.json"])
    assert (account["token_url"], account["universe_domain"]) == ("https://sts.cloud.example/v1/token", "cloud.example")


def test_it_needs_no_right_beyond_its_printed_roles(requests, sandbox):
    aws_root(requests)
    requests.openshift("config.openshift.io/v1", "Infrastructure", status={"platform": "AWS"})
    requests.openshift("operator.openshift.io/v1", "CloudCredential", spec={"credentialsMode": "Passthrough"})
    option = f"credentials-request.namespace={sandbox.namespace}"
    granted = grant(sandbox._servers.cluster, "-c", "credentials-request", "--set", option)
    requests.run(mode=None, platform=None, kubeconfig=granted.both)

    request = requests.create(target_namespace="default")
    sandbox.patch(requests.secret(namespace="default"), {"data": None})
    rival = requests.create(name="rival", target_namespace="default")
    assert requests.data(namespace="default").keys() == {*AWS_ROOT, "credentials"}
    assert sandbox.events(rival)
    for each in (rival, request):
        sandbox.delete(each)
        sandbox.settle()
    assert (requests.get(), requests.secret(namespace="default")) == (None, None)
    assert granted.refused() == []


def test_the_root_keys_go_from_a_target_that_no_longer_needs_any(requests, sandbox):
    aws_root(requests)
    requests.run(mode="passthrough")
    requests.create({"kind": "AWSProviderSpec"})
    assert "aws_secret_access_key" in requests.data()
    requests.run(mode="short-lived")
    sandbox.settle()
    assert requests.data() == {}


def test_a_request_stays_provisioned_without_the_root_secret_until_a_write_is_needed(requests, sandbox):
    root = aws_root(requests)
    requests.run(mode="passthrough")
    requests.create()
    sandbox.delete(root)
    sandbox.advance("2h")
    assert (requests.get().status["provisioned"], requests.writes()) == (True, 2)
    sandbox.delete(requests.secret())
    sandbox.settle()
    assert requests.conditions()[FAILURE]["status"] == "True"


def test_a_failed_read_is_retried_and_changes_no_status(requests, sandbox, proxy):
    requests.run(kubeconfig=proxy.kubeconfig)
    request = requests.create()
    proxy.respond(f"GET /api/v1/namespaces/{sandbox.namespace}/secrets/creds", 500)
    sandbox.patch(request, {"metadata": {"labels": {"wake": "up"}}})
    sandbox.settle(allow_failures=True)
    sandbox.advance("1m", allow_failures=True)
    assert len(proxy.seen(f"GET /api/v1/namespaces/{sandbox.namespace}/secrets/creds")) >= 3
    assert (sandbox.state(request.key).failures, requests.conditions()) == (0, {})


def test_several_workers_write_each_request_twice_and_give_each_secret_to_one(requests, sandbox, spawn):
    options = {"namespace": sandbox.namespace, "platform": "aws", "mode": "short-lived"}
    arguments = [f"--set=credentials-request.{name}={value}" for name, value in options.items()]
    arguments += ["-c", "credentials-request", "--kubeconfig", sandbox.kubeconfig, "--redis-url", sandbox.redis_url]
    for process in [spawn(role, *arguments) for role in ("run", "worker", "worker")]:
        process.wait_for_output("started as")
    for number in range(40):
        requests.submit(AWS | {"stsIAMRoleARN": f"role-{number}"}, name=f"r{number}", secret=f"s{number // 2}")

    def provisioned():
        listed = sandbox.list(*REQUEST)
        return all(each.status for each in listed) and [each for each in listed if each.status["provisioned"]]

    winners = wait_for(provisioned, timeout=90)
    assert sorted(each.spec["secretRef"]["name"] for each in winners) == sorted(f"s{number}" for number in range(20))
    for winner in winners:
        role = winner.spec["providerSpec"]["stsIAMRoleARN"]
        assert f"role_arn = {role}\n" in requests.data(winner.spec["secretRef"]["name"])["credentials"]
    assert {requests.writes(f"r{number}") for number in (0, 1, 38, 39)} == {2}
