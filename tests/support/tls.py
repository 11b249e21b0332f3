"""A certificate for 127.0.0.1 that nobody trusts unless told to."""

import shutil
import ssl
import subprocess

import pytest

REQUEST = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"


def self_signed(folder):
    """A server's context, and the file of its certificate."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = folder / "key", folder / "certificate"
    command = ["openssl", *REQUEST.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    return context, certificate
