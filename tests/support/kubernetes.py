"""A real Kubernetes API server on loopback. It has no nodes or controllers, so nothing runs."""

import secrets
import subprocess

import trustme

from tests.support.network import HOST, free_port
from tests.support.programs import find
from tests.support.server import Server


class Etcd(Server):
    """The store behind an API server."""

    def __init__(self):
        super().__init__()
        self.url = f"http://{HOST}:{self.port}"

    def _launch(self):
        peer = f"http://{HOST}:{free_port()}"
        return self._spawn(
            find("etcd"),
            f"--data-dir={self.data}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            env={},
        )


class ApiServer(Server):
    """An API server, and a `kubectl` that knows no other."""

    def __init__(self, etcd: Etcd):
        super().__init__()
        self._etcd = etcd
        self._token = secrets.token_hex()
        authority = trustme.CA()
        certificate = authority.issue_cert(HOST)
        authority.cert_pem.write_to_path(self.directory / "ca.pem")
        certificate.cert_chain_pems[0].write_to_path(self.directory / "server.pem")
        certificate.private_key_pem.write_to_path(self.directory / "server.key")
        (self.directory / "tokens").write_text(f"{self._token},admin,1,system:masters\n")

    def kubectl(self, *arguments, input: str = "") -> subprocess.CompletedProcess:
        """Run kubectl to its end. With its own home, it reads no configuration of the user's."""
        connection = [
            f"--server=https://{HOST}:{self.port}",
            f"--certificate-authority={self.directory / 'ca.pem'}",
            f"--token={self._token}",
        ]
        return subprocess.run(
            [find("kubectl"), *connection, *map(str, arguments)],
            input=input,
            env={"HOME": str(self.directory)},
            capture_output=True,
            text=True,
        )

    def _launch(self):
        return self._spawn(
            find("kube-apiserver"),
            f"--etcd-servers={self._etcd.url}",
            f"--bind-address={HOST}",
            f"--secure-port={self.port}",
            # It would otherwise look for an outside address to publish for pods.
            f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://test.invalid",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            env={},
        )

    def _answers(self):
        return super()._answers() and self.kubectl("get", "--raw=/readyz").returncode == 0
