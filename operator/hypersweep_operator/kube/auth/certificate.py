"""The operator's TLS certificate, which it makes once and keeps in its Secret."""

import base64
import ipaddress
import ssl
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hypersweep_operator.api.base import UserError
from hypersweep_operator.kube import names
from hypersweep_operator.kube.client import Api, ApiError

_LIFE = timedelta(days=3650)
_RENEW_BEFORE = timedelta(days=365)
_ISSUER = "HyperSweep authority"
_KEYS = ("ca.crt", "tls.crt", "tls.key")


@dataclass(frozen=True, slots=True)
class Certificate:
    """All three are in PEM. The certificate authority's private key signs once and is then discarded."""

    authority: str
    certificate: str
    key: str

    def serves(self, host: str, now: datetime) -> bool:
        try:
            self.server_context()
            parsed = x509.load_pem_x509_certificate(self.certificate.encode())
            hosts = parsed.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        except (ValueError, ssl.SSLError, x509.ExtensionNotFound):
            return False
        needed_until = now if self.is_foreign else now + _RENEW_BEFORE
        return bool(self.authority) and _subject(host) in hosts and needed_until < parsed.not_valid_after_utc

    @property
    def is_foreign(self) -> bool:
        """Someone else put it there, such as cert-manager or another program whose Secret has the same name."""
        try:
            return x509.load_pem_x509_certificate((self.certificate or self.authority).encode()).issuer != _name(
                _ISSUER
            )
        except ValueError:
            return any((self.authority, self.certificate, self.key))

    def server_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.num_tickets = 0  # No agent resumes a TLS session, and after a restart all of them connect at once.
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(f"{self.certificate}\n{self.key}")
            file.flush()
            context.load_cert_chain(file.name)
        return context


async def stored_certificate(api: Api, namespace: str, name: str, host: str) -> Certificate:
    """Makes or renews it if need be. Raises UserError if the Secret holds an unusable one from another issuer."""
    path = names.path("secrets", namespace, name)
    while True:
        secret, now = await api.get(path), datetime.now(UTC)
        data = secret.get("data") or {}
        found = Certificate(*(base64.b64decode(data.get(key, "")).decode(errors="replace") for key in _KEYS))
        if found.serves(host, now):
            return found
        if found.is_foreign:
            raise UserError(
                f"The Secret {namespace}/{name} holds a certificate that HyperSweep did not make, and that cannot "
                f"serve {host}. Give it a valid ca.crt, tls.crt and tls.key for that name, or remove those three keys."
            )
        new = make_certificate(host, now)
        texts = dict(zip(_KEYS, (new.authority, new.certificate, new.key), strict=True))
        try:
            await api.call("PUT", path, {**secret, "stringData": texts})
        except ApiError as error:
            if error.status != 409:
                raise
        else:
            return new


def make_certificate(host: str, now: datetime) -> Certificate:
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())

    def begin(name: str, public: ec.EllipticCurvePublicKey, *, signs: bool) -> x509.CertificateBuilder:
        # Python 3.13 and later refuse a chain without the key identifiers and usages.
        usage = x509.KeyUsage(not signs, False, False, False, False, signs, signs, False, False)
        return (
            x509.CertificateBuilder()
            .subject_name(_name(name))
            .issuer_name(_name(_ISSUER))
            .public_key(public)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + _LIFE)
            .add_extension(x509.BasicConstraints(ca=signs, path_length=0 if signs else None), critical=True)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
        )

    authority = begin(_ISSUER, signer.public_key(), signs=True)
    server = (
        begin("HyperSweep operator", key.public_key(), signs=False)
        .add_extension(x509.SubjectAlternativeName([_subject(host)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    pem = serialization.Encoding.PEM
    return Certificate(
        authority.sign(signer, hashes.SHA256()).public_bytes(pem).decode(),
        server.sign(signer, hashes.SHA256()).public_bytes(pem).decode(),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _subject(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
