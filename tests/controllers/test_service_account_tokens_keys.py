import subprocess
import sys

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    PublicFormat,
)

from kuberq import _sandbox
from kuberq._usage import UsageError
from kuberq.testing import Sandbox
from tests.controllers.service_account_tokens import Tokens, contents, grant_roles, header_and_claims, pem
from tests.support.wait import wait_for

KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "ES384": ec.generate_private_key(ec.SECP384R1()),
    "ES512": ec.generate_private_key(ec.SECP521R1()),
}
PUBLIC = {
    algorithm: key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    for algorithm, key in KEYS.items()
}
BROKEN = b"-----BEGIN RSA PRIVATE KEY-----\nc2VjcmV0\n-----END RSA PRIVATE KEY-----\n"
ENCRYPTED = KEYS["RS256"].private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, BestAvailableEncryption(b"x"))


@pytest.fixture(scope="module")
def trusting_servers(tmp_path_factory):
    public = tmp_path_factory.mktemp("keys") / "public.pem"
    public.write_bytes(b"".join(PUBLIC.values()))
    servers = _sandbox.Sandbox()
    servers.cluster = _sandbox.Cluster(audit=True, extra_public_keys=[public])
    with servers:
        yield servers


@pytest.fixture(scope="module")
def roles(trusting_servers):
    return grant_roles(trusting_servers)


@pytest.fixture
def tokens(trusting_servers, roles):
    sandbox = Sandbox(trusting_servers)
    yield Tokens(sandbox, roles)
    sandbox._close()


@pytest.mark.parametrize(
    ("algorithm", "format"),
    [
        ("RS256", PrivateFormat.TraditionalOpenSSL),
        ("ES256", PrivateFormat.TraditionalOpenSSL),
        ("ES384", PrivateFormat.PKCS8),
        ("ES512", PrivateFormat.PKCS8),
    ],
)
def test_the_first_usable_key_in_the_file_signs_tokens_that_the_server_accepts(tokens, tmp_path, algorithm, format):
    file = tmp_path / "key.pem"
    file.write_bytes(PUBLIC["ES256"] + BROKEN + pem(KEYS[algorithm], format) + pem(KEYS["ES384"]))
    account = tokens.account()
    tokens.secret()
    tokens.run(signing_key_file=file)

    token = contents(tokens.get())["token"]
    assert header_and_claims(token)[0]["alg"] == algorithm
    assert tokens.user_of(token)["uid"] == account.uid


def test_an_ecdsa_token_has_the_header_and_claims_of_kube_controller_managers(tokens, tmp_path):
    file = tmp_path / "key.pem"
    file.write_bytes(pem(KEYS["ES512"]))
    tokens.account()
    secret = tokens.secret()
    with tokens.cluster.controller_manager(
        "serviceaccount-token-controller", extra_args=[f"--service-account-private-key-file={file}"]
    ):
        theirs = wait_for(lambda: contents(tokens.get()).get("token"), timeout=90)
    tokens.sandbox.patch(secret, {"data": None})
    tokens.run(signing_key_file=file)
    assert header_and_claims(contents(tokens.get())["token"]) == header_and_claims(theirs)


@pytest.mark.parametrize(
    ("option", "content", "complaint"),
    [
        pytest.param("signing_key_file", pem(ed25519.Ed25519PrivateKey.generate()), "use RSA, or ECDSA", id="Ed25519"),
        pytest.param("signing_key_file", pem(ec.generate_private_key(ec.SECP256K1())), "P-256", id="another curve"),
        pytest.param("signing_key_file", PUBLIC["RS256"] + BROKEN, "holds no private key", id="no key"),
        pytest.param("signing_key_file", ENCRYPTED, "unencrypted", id="encrypted"),
        pytest.param("signing_key_file", None, "No such file|does not exist|no such file", id="no file"),
        pytest.param("root_ca_file", b"text", "not a list of certificates", id="no certificate"),
        pytest.param("root_ca_file", pem(KEYS["RS256"]), "holds a private key", id="key for a CA"),
    ],
)
def test_a_bad_file_stops_the_worker_with_one_line(tokens, tmp_path, option, content, complaint):
    file = tmp_path / "bad.pem"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(UsageError, match=complaint) as raised:
        tokens.run(**{option: file})
    assert str(file) in str(raised.value)
    assert "\n" not in str(raised.value)


def test_loading_the_controller_imports_no_cryptography():
    code = "import sys, kuberq.controllers.service_account_tokens; print({'jwt', 'cryptography'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
