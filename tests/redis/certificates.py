from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlencode

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


@dataclass(frozen=True)
class Certificates:
    """A CA, and a certificate for 127.0.0.1 that servers and clients share."""

    ca: Path
    certificate: Path
    key: Path

    @property
    def query(self):
        return urlencode({"ssl_ca_certs": self.ca, "ssl_certfile": self.certificate, "ssl_keyfile": self.key})

    def config(self, port):
        files = [f'tls-ca-cert-file "{self.ca}"', f'tls-cert-file "{self.certificate}"', f'tls-key-file "{self.key}"']
        return ["port 0", f"tls-port {port}", "tls-replication yes", "tls-auth-clients yes", *files]


def issue(folder):
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def sign(name, subject_key, extension, critical):
        now = datetime.now(UTC)
        names = x509.Name.from_rfc4514_string("CN=test CA"), x509.Name.from_rfc4514_string(f"CN={name}")
        period = now - timedelta(days=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(*names, subject_key.public_key(), x509.random_serial_number(), *period)
        # Python 3.13 and later insist on key identifiers and a CA's key usage.
        signs = subject_key is ca_key
        for each, is_critical in [
            (extension, critical),
            (x509.KeyUsage(True, False, False, False, False, signs, False, False, False), True),
            (x509.SubjectKeyIdentifier.from_public_key(subject_key.public_key()), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), False),
        ]:
            builder = builder.add_extension(each, is_critical)
        return builder.sign(ca_key, SHA256()).public_bytes(Encoding.PEM)

    files = Certificates(folder / "ca.crt", folder / "tls.crt", folder / "tls.key")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    files.ca.write_bytes(sign("test CA", ca_key, x509.BasicConstraints(ca=True, path_length=0), True))
    files.certificate.write_bytes(sign("redis", key, loopback, False))
    files.key.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return files
