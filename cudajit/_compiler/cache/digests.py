"""SHA-256. Importing hashlib loads OpenSSL, and those 3 ms pay only for long data."""

import sys
from importlib import import_module

_LONG = 1 << 19  # bytes
_PYTHONS_OWN = "_sha2" if sys.version_info >= (3, 12) else "_sha256"


def sha256(data: bytes = b"") -> bytes:
    wants_openssl = len(data) > _LONG or "hashlib" in sys.modules
    try:
        module = import_module("hashlib" if wants_openssl else _PYTHONS_OWN)
    except ImportError:  # some builds of Python leave their own out
        module = import_module("hashlib")
    return bytes(module.sha256(data).digest())
