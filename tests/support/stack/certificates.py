"""A throwaway certificate authority whose certificates are files."""

from pathlib import Path
from typing import NamedTuple

import trustme
from cryptography.hazmat.primitives import serialization

from tests.support.stack.processes import LOOPBACK, scratch_folder


class Identity(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    def __init__(self):
        self._authority = trustme.CA()
        self.file = scratch_folder("authority") / "ca.pem"
        self._authority.cert_pem.write_to_path(self.file)

    def issue(self, name) -> Identity:
        """A certificate with this common name, good for a client and for a server on loopback."""
        issued = self._authority.issue_cert(LOOPBACK, "localhost", common_name=name)
        folder = scratch_folder("identity")
        identity = Identity(folder / "certificate.pem", folder / "key.pem")
        issued.cert_chain_pems[0].write_to_path(identity.certificate)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), password=None)
        pkcs8 = serialization.PrivateFormat.PKCS8  # The only form that Java reads.
        identity.key.write_bytes(key.private_bytes(serialization.Encoding.PEM, pkcs8, serialization.NoEncryption()))
        return identity
