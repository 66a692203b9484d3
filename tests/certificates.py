"""Certificates for tests of TLS.  NAME.crt and NAME.key are also together in NAME.pem."""

from harness.system import run

SIGNED = {"server": "IP:127.0.0.1", "misnamed": "DNS:other.invalid",
          "client": "DNS:client.invalid"}


def _certify(directory, name, *arguments):
    key, certificate = directory / f"{name}.key", directory / f"{name}.crt"
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "2", "-keyout", key,
        "-out", certificate, "-subj", f"/CN={name}", *arguments)
    key.chmod(0o644)
    (directory / f"{name}.pem").write_text(key.read_text() + certificate.read_text())


def create(directory):
    """There are also two authorities, of which the stranger has signed none."""
    for name in ["authority", "stranger"]:
        _certify(directory, name)
    for name, host in SIGNED.items():
        _certify(directory, name, "-CA", directory / "authority.crt",
                 "-CAkey", directory / "authority.key", "-addext", f"subjectAltName={host}")
