"""The certificate authority that a token stands for, as in services/auth/token_authority.cpp."""

import hashlib
import hmac
from datetime import datetime
from functools import lru_cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_SALT = b"farside token"
_LONG_TOKEN = 32


@lru_cache(maxsize=16)
def authority_of(token: str) -> tuple[str, str]:
    """Its certificate in PEM, and the server name to ask for."""
    if len(token) >= _LONG_TOKEN:
        secret = hmac.digest(_SALT, token.encode(), "sha256")
    else:
        secret = hashlib.scrypt(token.encode(), salt=_SALT, n=1 << 15, r=8, p=1, maxmem=64 << 20,
                                dklen=32)
    server_name = hmac.digest(secret, b"server name", "sha256").hex()[:32] + ".farside.invalid"
    number = int.from_bytes(hmac.digest(secret, b"authority", "sha256"), "big")
    key = ec.derive_private_key(number % (1 << 255) | 1, ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, server_name)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(1970, 1, 1),
                                datetime(9999, 12, 31, 23, 59, 59))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256()))
    return certificate.public_bytes(serialization.Encoding.PEM).decode(), server_name
